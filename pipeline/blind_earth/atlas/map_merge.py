"""Joining another atlas's maps to ours, once the ledgers are joined. No map of ours is lost."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from blind_earth.atlas.completing import complete_maps
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.geotiff import Raster, readable
from blind_earth.atlas.ledger import Ledger
from blind_earth.atlas.ledger_merge import Joined
from blind_earth.atlas.naming import identity_of
from blind_earth.atlas.tags import EDITABLE, Tags
from blind_earth.digests import digest


def merge_maps(
    atlas: Atlas, ledger: Ledger, maps: Sequence[Raster], joined: Mapping[str, Joined]
) -> tuple[dict[str, str], list[str]]:
    """Returns our name for each map that was added, by its own, and our maps that have changed."""
    ours, added, changed = readable(atlas.map_paths()), {}, []
    for theirs in maps:
        found = joined.get(theirs.tags.fingerprint or "") if theirs.tags.kind == "drawn" else None
        name, tags = _under_our_method(theirs, found)
        is_moved = tags.fingerprint != theirs.tags.fingerprint
        if (own := twin_of(replace(theirs, tags=tags), ours, any_name=is_moved)) is None:
            ours.append(own := _add(atlas, theirs, name, tags))
            added[theirs.name] = own.name
        elif not found and theirs.tags.answered > own.tags.answered:
            kept = {key: getattr(own.tags, key) for key in (*EDITABLE, "position", "former_names")}
            theirs.copy(own.path, theirs.tags.model_copy(update=kept))
            changed.append(own.name)
        if found and own.name != theirs.name:
            method_id = ledger.enter(found.method).id
            for run in (run for run, its_map in found.runs.items() if its_map == theirs.name):
                ledger.assign_run(method_id, run, own.name)
    new = [atlas.maps / f"{name}.tif" for name in added.values()]
    complete_maps(new, ledger, {one.method.fingerprint for one in joined.values()})
    gained = {one.method.fingerprint for one in joined.values() if one.cells}
    changed += complete_maps(
        [path for path in atlas.map_paths() if path not in new], ledger, gained
    )
    return added, changed


def twin_of(theirs: Raster, ours: Sequence[Raster], any_name: bool = False) -> Raster | None:
    """Our own state of the same map: one that has had a name in common with it."""
    names = _names(theirs)
    linked = (one for one in ours if any_name or names & _names(one))
    alike = (one for one in linked if _content(one) == _content(theirs))
    return next((one for one in alike if not _conflict(one.tags, theirs.tags)), None)


def _names(raster: Raster) -> set[str]:
    return {raster.name, *(raster.tags.former_names or ())}


def _add(atlas: Atlas, theirs: Raster, name: str, tags: Tags) -> Raster:
    taken, free = {path.stem.casefold() for path in atlas.map_paths()}, name
    if name.casefold() in taken:
        free = f"{name.encode()[:130].decode(errors='ignore')}-{_content(theirs)[:6]}"
        while free.casefold() in taken:
            free += "_"
        tags = tags.model_copy(update={"former_names": (*(tags.former_names or ()), name)})
    theirs.copy(path := atlas.maps / f"{free}.tif", tags)
    return Raster.open(path)


def _under_our_method(theirs: Raster, found: Joined | None) -> tuple[str, Tags]:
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


def _content(raster: Raster) -> str:
    """Equal for two states of one drawn map, and for two imports of the same values."""
    if raster.tags.kind == "drawn" and raster.tags.fingerprint:
        fingerprint, grid, region = identity_of(raster)
        return digest([fingerprint, asdict(grid), region])
    values = hashlib.sha256(np.nan_to_num(raster.read(), nan=-1).tobytes()).hexdigest()
    return digest([values, asdict(raster.grid), raster.tags.labels])


def _conflict(one: Tags, other: Tags) -> bool:
    return bool(one.pins and one.pins.conflicts(other.pins))
