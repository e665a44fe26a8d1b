"""Joining another atlas's maps to ours, once the ledgers are joined. No map of ours is lost."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from blind_earth.answers.records import Status, count_statuses
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.geotiff import Bands, Raster, readable, write_windows
from blind_earth.atlas.ledger import Ledger, StoredMethod
from blind_earth.atlas.ledger_merge import Joined
from blind_earth.atlas.naming import identity_of
from blind_earth.atlas.tags import Tags
from blind_earth.digests import digest


def merge_maps(
    atlas: Atlas, ledger: Ledger, maps: Sequence[Raster], joined: Mapping[str, Joined]
) -> tuple[dict[str, str], list[str]]:
    """Returns our name for each map that was added, by its own, and our maps that have changed."""
    ours, added, changed = readable(atlas.map_paths()), {}, []
    for theirs in maps:
        found = joined.get(theirs.tags.fingerprint or "") if theirs.tags.kind == "drawn" else None
        name, tags = _under_our_method(theirs, found)
        content = _content(replace(theirs, tags=tags))
        spare = f"{name.encode()[:140].decode(errors='ignore')}-{content[:6]}"
        is_moved = tags.fingerprint != theirs.tags.fingerprint
        names = {name, spare, *(theirs.tags.former_names or ())}
        twins = [
            one
            for one in ours
            if is_moved or names & {one.name, *(one.tags.former_names or ())}
            if _content(one) == content and not _conflict(one.tags, theirs.tags)
        ]
        if not twins:
            taken = {path.stem.casefold() for path in atlas.map_paths()}
            name = spare if name.casefold() in taken else name
            while name.casefold() in taken:
                name += "_"
            theirs.copy(path := atlas.maps / f"{name}.tif", tags)
            ours.append(Raster.open(path))
            added[theirs.name] = name
            if found and name != theirs.name and (is_moved or not _has_map(ours, theirs)):
                ledger.rename_map(found.method.fingerprint, theirs.name, name)
        elif not found and theirs.tags.answered > twins[0].tags.answered:
            shown = ("title", "group", "note", "params", "checkpoint", "position", "former_names")
            kept = {key: getattr(twins[0].tags, key) for key in shown}
            theirs.copy(twins[0].path, theirs.tags.model_copy(update=kept))
            changed.append(twins[0].name)
    gained = {one.method.fingerprint for one in joined.values() if one.cells}
    for one in readable(atlas.map_paths()):
        is_new = one.name in added.values()
        entry = ledger.find(one.tags.fingerprint or "") if one.tags.kind == "drawn" else None
        is_due = entry and (is_new or one.tags.fingerprint in gained)
        if entry and is_due and _complete(one, ledger, entry) and not is_new:
            changed.append(one.name)
    return added, changed


def _has_map(maps: Sequence[Raster], theirs: Raster) -> bool:
    """Whether spending under its name and method may be that of a map of ours."""
    key = theirs.name, theirs.tags.fingerprint
    return any((one.name, one.tags.fingerprint) == key for one in maps)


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


class _UnchangedError(Exception):
    pass


def _complete(raster: Raster, ledger: Ledger, entry: StoredMethod) -> bool:
    """Put the ledger's answers into a map, which keeps its other cells. Whether that changed it."""
    if raster.tags.pins and raster.tags.pins.conflicts(entry.pins):
        return False
    cells, is_changed = Counter[str](), False

    def windows() -> Iterator[tuple[range, Bands]]:
        nonlocal is_changed
        for rows, old in raster.windows():
            answers = ledger.read(entry.id, raster.grid.points(raster.grid.cells_of(rows)))
            taken = answers.answered & (old["status"].ravel() != Status.OUTSIDE)
            new = {
                band: np.where(taken, values, old[band].ravel()).astype(np.float32)
                for band, values in raster.tags.answer_kind.bands(answers).items()
            }
            is_changed |= not all(np.array_equal(new[b], old[b].ravel(), True) for b in new)
            cells.update(count_statuses(new["status"]))
            yield rows, new

    def tags() -> Tags:
        if not is_changed:
            raise _UnchangedError
        changes: dict[str, Any] = {
            "cells": dict(cells),
            "created": entry.created,
            "updated": entry.updated,
        }
        if (spent := ledger.spent(entry.id, raster.name)).requests:
            tokens = {key: getattr(spent, key) for key in ("input_tokens", "output_tokens")}
            changes |= {"requests": spent.requests, "cost": spent.known_cost, **tokens}
        return raster.tags.model_copy(update=changes | {"pins": entry.pins})

    with suppress(_UnchangedError):
        write_windows(raster.path, raster.grid, raster.bands, windows(), tags)
    return is_changed
