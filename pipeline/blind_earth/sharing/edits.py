"""Editing and deleting maps with all that belongs to them, here or after another copy has."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from blind_earth.analysis.updating import update_results
from blind_earth.atlas.folder import Atlas, without_suffix
from blind_earth.atlas.maps import Map, readable
from blind_earth.atlas.own_files import check_free, is_own
from blind_earth.atlas.tags import EDITABLE
from blind_earth.errors import InputError
from blind_earth.execution.interrupts import deferred_interrupts
from blind_earth.ledger.ledger import Ledger
from blind_earth.sharing.merging import twin_of, unused_name


def apply_edit(atlas: Atlas, path: Path, name: str | None, changes: dict[str, Any]) -> Path:
    """The map gets its new name last, so that a killed command can be run again as it was."""
    with deferred_interrupts():
        old = Map.open(path)
        target = path if name is None else _free_path(atlas, name, old)
        check_free(path)
        # Results that know the map only by its file learn its cells, before that file changes.
        update_results(atlas, names := {old.name: target.stem})
        if target.stem != old.name:
            earlier = dict.fromkeys([*(old.tags.former_names or ()), old.name])
            changes["former_names"] = tuple(one for one in earlier if one != target.stem)
            _rename_spending(atlas, old, target.stem)
        old.copy(path, old.tags.model_copy(update=changes))
        update_results(atlas, names)
        if target.stem != old.name:
            atlas.move_raster(path, target)
    return target


def _free_path(atlas: Atlas, name: str, own: Map) -> Path:
    path = atlas.map_path(without_suffix(name), own.grid)
    for other in atlas.map_paths():
        if other.name != own.path.name and other.stem.casefold() == path.stem.casefold():
            raise InputError(f"The map {other} exists. Choose another --name, or remove that map.")
    return path


def _rename_spending(atlas: Atlas, old: Map, name: str) -> None:
    if not (old.tags.kind == "drawn" and atlas.ledger.exists()):
        return
    with Ledger(atlas.ledger, write=True) as ledger:
        if entry := ledger.find(old.tags.fingerprint or ""):
            for method in (entry.method, entry.method.repeated()):
                ledger.rename_map(method.fingerprint, old.name, name)


def delete_maps(atlas: Atlas, paths: Sequence[Path]) -> None:
    """Each map goes after all that belongs to it, so that a killed command leaves no rest."""
    if paths:
        update_results(atlas, dict.fromkeys(path.stem for path in paths))
    for path in paths:
        atlas.remove_raster(path)


def take_later_edits(atlas: Atlas, maps: Sequence[Map]) -> None:
    """From another copy of this same atlas."""
    ours, later = readable(atlas.map_paths()), dict[Path, Map]()
    for theirs in maps:
        own = twin_of(theirs, ours) if theirs.tags.edited else None
        if own and _is_later(theirs, own) and is_own(own.path):
            later[own.path] = theirs
    while later:
        # One whose new name another still has waits for that one.
        ready = (path for path, one in later.items() if not _is_taken(one.name, later, path))
        if path := next(ready, None):
            theirs = later.pop(path)
            changes = {key: getattr(theirs.tags, key) for key in (*EDITABLE, "edited")}
            is_taken = _is_taken(theirs.name, atlas.map_paths(), path)
            apply_edit(atlas, path, None if is_taken else theirs.name, changes)
        else:
            # They have swapped names, so one steps aside.
            path, theirs = later.popitem()
            later[apply_edit(atlas, path, unused_name(atlas, path.stem, theirs), {})] = theirs


def _is_taken(name: str, paths: Iterable[Path], but: Path) -> bool:
    return any(path != but and path.stem.casefold() == name.casefold() for path in paths)


def _is_later(theirs: Map, own: Map) -> bool:
    """Ours may have got their tags, and then been killed before it got their name."""
    is_halfway = theirs.tags.edited == own.tags.edited and own.name in (own.tags.former_names or ())
    return is_halfway or (theirs.tags.edited or "") > (own.tags.edited or "")
