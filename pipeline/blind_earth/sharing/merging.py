"""Joining another atlas to ours: a folder, a store, or a published one. No map of ours is lost."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from blind_earth.analysis.updating import copy_results
from blind_earth.answers.records import Status
from blind_earth.atlas import published
from blind_earth.atlas.drawn_maps import complete_maps
from blind_earth.atlas.folder import Atlas, suffix_of
from blind_earth.atlas.maps import Map, readable
from blind_earth.atlas.naming import map_id, names_of_map
from blind_earth.atlas.own_files import MAP_SUFFIXES, is_own
from blind_earth.atlas.tags import EDITABLE, FORMAT_VERSION, Tags
from blind_earth.errors import InputError
from blind_earth.execution.interrupts import deferred_interrupts
from blind_earth.grid import Bands, Mask
from blind_earth.ledger.ledger import Ledger
from blind_earth.ledger.merging import Joined, merge_ledger
from blind_earth.sharing.store import Store, is_sound
from blind_earth.spec.experiment import with_home
from blind_earth.system import urls
from blind_earth.system.files import check_name
from blind_earth.system.paths import is_http, is_url


@dataclass
class Merged:
    cells: int = 0
    """Answers that are new, or have taken the place of ours."""
    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def merge_source(source: str, atlas: Atlas) -> Merged:
    merged = Merged()
    for other in _atlases_at(source):
        if other.root.resolve() == atlas.root.resolve():
            raise InputError(f"{source} is the atlas itself. Name the other one's folder.")
        merge_atlas(other, checked_maps(other.map_paths()), atlas, merged)
    return merged


def merge_atlas(
    other: Atlas, maps: list[Map], atlas: Atlas, merged: Merged, is_own_store: bool = False
) -> None:
    """Add what happened to `merged`."""
    has_answers = other.ledger.exists()
    is_new = not atlas.ledger.exists()
    with deferred_interrupts():
        try:
            with Ledger(atlas.ledger, write=has_answers) as ledger:
                joined = (
                    merge_ledger(ledger, other.ledger, merged.notes.append, is_own_store)
                    if has_answers
                    else {}
                )
                is_new = False
                added, changed = merge_maps(atlas, ledger, maps, joined)
        finally:
            if is_new:
                atlas.ledger.unlink(missing_ok=True)
        copy_results(other, atlas, is_own_store)
    merged.cells += sum(one.cells for one in joined.values())
    merged.added += added.values()
    merged.changed += changed
    merged.notes += [
        f"The other atlas asked {one.method.model} with other pins ({', '.join(one.conflicts)}), "
        f"so its answers are kept apart as the edition {one.method.edition}."
        for one in joined.values()
        if one.conflicts
    ]
    merged.notes += [f"Its map {old} is {new} here." for old, new in added.items() if old != new]
    if not has_answers:
        merged.notes.append("It has no ledger, so its maps came without their answers.")


def _atlases_at(source: str) -> Iterator[Atlas]:
    if is_http(source):
        yield _published(source)
        return
    store = Store(source if is_url(source) else str(with_home(source)))
    is_folder = not is_url(source)
    if not (names := [] if is_folder and not with_home(source).is_dir() else store.copies()):
        yield Atlas.existing(with_home(source)) if is_folder else _downloaded(source)
    for name in names:
        with store.unpacked(name) as copy:
            if copy is None:
                raise InputError(f"A run has just saved to {source}. Run this command again.")
            yield copy


def _published(url: str) -> Atlas:
    if not (path := published.fetch(url)).is_dir():
        raise InputError(f"{urls.shown(url)} is one map. Use `blind-earth import` for that.")
    return Atlas(path)


def _downloaded(url: str) -> Atlas:
    """An atlas's folder that was copied there as it is, or else a published one."""
    files, root = urls.filesystem(url)
    atlas = Atlas(published.new_folder())
    with urls.explained(url, InputError):
        if not files.exists(f"{root}/{atlas.ledger.name}"):
            if not files.exists(f"{root}/{published.INDEX}"):
                raise InputError(f"{url} holds no atlas, published or stored. Check the address.")
            return _published(url)
        found = map(Path, files.glob(f"{root}/maps/*"))
        maps = [f"maps/{one.name}" for one in found if one.suffix in MAP_SUFFIXES]
        ledger = [Path(one).name for one in files.glob(f"{root}/{atlas.ledger.name}*")]
    for name in (*ledger, *maps):
        urls.download(urls.below(url, name), atlas.root / name)
    return atlas


def merge_maps(
    atlas: Atlas, ledger: Ledger, maps: Sequence[Map], joined: Mapping[str, Joined]
) -> tuple[dict[str, str], list[str]]:
    """Returns our name for each map that was added, by its own, and our maps that have changed."""
    ours, added, changed = readable(atlas.map_paths()), {}, []
    twins: dict[str, Map] = {}
    for theirs in maps:
        found = joined.get(theirs.tags.fingerprint or "") if theirs.tags.kind == "drawn" else None
        if not found and _contradicts(theirs, twin_of(theirs, ours), ledger):
            theirs = as_import(theirs)
        name, tags = _under_our_method(theirs, found)
        is_moved = tags.fingerprint != theirs.tags.fingerprint
        if (own := twin_of(replace(theirs, tags=tags), ours, any_name=is_moved)) is None:
            ours.append(own := _add(atlas, theirs, name, tags))
            added[theirs.name] = own.name
        elif not found and theirs.tags.answered > own.tags.answered and is_own(own.path):
            kept = {key: getattr(own.tags, key) for key in (*EDITABLE, "position", "former_names")}
            theirs.copy(own.path, theirs.tags.model_copy(update=kept))
            changed.append(own.name)
        elif found:
            twins[own.name] = theirs
        if found and own.name != theirs.name:
            method_id = ledger.enter(found.method).id
            for run in (run for run, its_map in found.runs.items() if its_map == theirs.name):
                ledger.assign_run(method_id, run, own.name)
    # Also those that gained nothing now, as an earlier merge may have been killed before this.
    methods = {one.method.fingerprint for one in joined.values()}
    methods |= {one.tags.fingerprint or "" for one in ours if one.name in changed}
    changed += complete_maps(atlas.map_paths(), ledger, methods, twins)
    return added, [name for name in dict.fromkeys(changed) if name not in added.values()]


def checked_maps(paths: Iterable[Path]) -> list[Map]:
    """Another atlas's, read to their ends, so that damage is found before anything changes."""
    maps = [Map.open(path) for path in paths]
    for one in maps:
        check_name(one.name)
        if not is_sound(one):
            raise InputError(
                f"{one.path} is damaged: its cells or dates are not those of a map. Nothing was "
                "taken. Get a sound copy of it, or move it out of that atlas."
            )
    return maps


def twin_of(theirs: Map, ours: Sequence[Map], any_name: bool = False) -> Map | None:
    """Our own state of the same map: one that has had a name in common with it."""
    names = names_of_map(theirs)
    linked = (one for one in ours if any_name or names & names_of_map(one))
    alike = (one for one in linked if map_id(one) == map_id(theirs))
    return next((one for one in alike if not _conflict(one.tags, theirs.tags)), None)


def as_import(map_: Map) -> Map:
    """So that no ledger's answers are ever laid over its own."""
    return replace(map_, tags=map_.tags.model_copy(update={"kind": "imported"}))


def _contradicts(theirs: Map, own: Map | None, ledger: Ledger) -> bool:
    """Whether a map that came without its answers differs from what we have under its method.

    Its tags cannot tell: they lack the private pins, such as the path of the model that answered.
    """
    if theirs.tags.kind != "drawn":
        return False
    kind, grid, pins = theirs.answer_kind, theirs.grid, theirs.tags.pins
    entry = ledger.find(theirs.tags.fingerprint or "")
    if entry and theirs.tags.format < FORMAT_VERSION and theirs.tags.created == entry.created:
        # It is of our own answers, as an earlier release read them.
        return False
    # The same answers give other means on another scale.
    own = own if own and own.answer_kind == kind else None
    for rows, bands in theirs.windows():
        known: list[Bands] = [own.read_bands(own.bands, rows)] if own else []
        if entry and not (pins and pins.conflicts(entry.pins)):
            known.append(kind.bands(ledger.read(entry.id, grid.points(grid.cells_of(rows)))))
        for other in known:
            both = _answered(bands) & _answered(other)
            for band in kind.value_bands:
                if not np.allclose(bands[band].ravel()[both], other[band].ravel()[both], atol=1e-6):
                    return True
    return False


def _answered(bands: Bands) -> Mask:
    return np.isin(bands["status"].ravel(), (Status.MEASURED, Status.BOUNDED))


def unused_name(atlas: Atlas, name: str, map_: Map) -> str:
    """The name itself, or else with an ending that the map always gets."""
    taken, free = {path.stem.casefold() for path in atlas.map_paths()}, name
    if name.casefold() in taken:
        free = f"{name.encode()[:130].decode(errors='ignore')}-{map_id(map_)[:6]}"
        while free.casefold() in taken:
            free += "_"
    return free


def _add(atlas: Atlas, theirs: Map, name: str, tags: Tags) -> Map:
    if (free := unused_name(atlas, name, theirs)) != name:
        tags = tags.model_copy(update={"former_names": (*(tags.former_names or ()), name)})
    theirs.copy(path := atlas.maps / f"{free}{suffix_of(theirs.grid)}", tags)
    return Map.open(path)


def _under_our_method(theirs: Map, found: Joined | None) -> tuple[str, Tags]:
    name, tags = theirs.name, theirs.tags
    if found and tags.method and found.method.fingerprint != tags.fingerprint:
        changes: dict[str, Any] = {
            "method": found.method.shareable(),
            "fingerprint": found.method.fingerprint,
        }
        if found.method.is_merged and found.method.edition != tags.method.edition:
            ending = "-".join((found.method.edition or "").split("-")[-2:])
            name, changes["title"] = f"{name}-{ending}", f"{tags.title} · {ending}"
        tags = tags.model_copy(update=changes)
    return name, tags


def _conflict(one: Tags, other: Tags) -> bool:
    return bool(one.pins and one.pins.conflicts(other.pins))
