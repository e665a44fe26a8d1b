"""Keeping an atlas: `edit`, `remove`, `merge` and `publish`."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from blind_earth.answers.records import Status
from blind_earth.atlas.folder import Atlas, without_suffix
from blind_earth.atlas.history import History, note_removals
from blind_earth.atlas.map_files import row_windows
from blind_earth.atlas.maps import Map, readable
from blind_earth.atlas.naming import names_of_map
from blind_earth.atlas.own_files import is_free
from blind_earth.commands.lookup import atlas_named, atlas_of, check_exists, map_in_atlas
from blind_earth.commands.writing import Target, writing
from blind_earth.errors import InputError
from blind_earth.execution.interrupts import deferred_interrupts
from blind_earth.grid import Points
from blind_earth.ledger.keys import keys_of
from blind_earth.ledger.ledger import Ledger
from blind_earth.places import Places
from blind_earth.sharing.edits import apply_edit, delete_maps
from blind_earth.sharing.merging import Merged, merge_source
from blind_earth.spec.experiment import explain
from blind_earth.spec.question import Question
from blind_earth.spec.series import CheckpointNumber, Params
from blind_earth.spec.settings import Settings
from blind_earth.spec.spending import Spending


def merge(source: str, target: Target) -> Merged:
    with writing(target, create=True):
        merged = merge_source(source, target.atlas)
        for note in merged.notes:
            target.progress.warn(note)
    return merged


def publish(destination: str, target: Target) -> int:
    """Returns the number of maps. The atlas is free again while they are uploaded."""
    from blind_earth.sharing.publishing import Site

    site = Site(target.atlas, destination, target.store)
    with (
        tempfile.TemporaryDirectory(prefix="blind-earth-") as scratch,
        writing(staging := Target(Path(scratch), report=False), create=True),
    ):
        with writing(replace(target, report=False)):
            maps = site.stage(staging.atlas)
        for warning in site.upload(staging.atlas, maps):
            target.progress.alarm(warning)
    return len(maps)


def check_site(destination: str, target: Target) -> None:
    """Refuse, before a run pays, a place where it could not publish."""
    from blind_earth.sharing.publishing import Site

    Site(target.atlas, destination, target.store).check_writable()


class _Numbers(Settings):
    params: Params | None = None
    checkpoint: CheckpointNumber | None = None


def edit(given: str, target: Target, name: str | None = None, **fields: str | None) -> Path:
    """`fields` are tags. None leaves one as it is, and an empty text clears it."""
    changes = _checked({key: text for key, text in fields.items() if text is not None})
    if not changes and name is None:
        raise InputError(
            "There is nothing to change. Give --name, --title, --group, --note, --params "
            "or --checkpoint."
        )
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    with writing(target := _holding(given, target)):
        path = _map_to_edit(target.atlas, given, name)
        if name and Map.open(path).tags.title == path.stem:
            # It was titled after its name, for want of a title.
            changes.setdefault("title", without_suffix(name))
        new = apply_edit(target.atlas, path, name, changes | {"edited": now})
        if new != path and not is_free(project := target.atlas.project):
            target.progress.warn(
                f"If your {project} shows {path.stem}, those layers have lost their files. "
                f"Remove them there, and drag in {new.with_suffix('.qlr')}."
            )
        return new


def _holding(given: str, target: Target) -> Target:
    """A map that is given by its path names its own atlas."""
    if target.store:
        return replace(target, out=target.out or atlas_named([given]))
    return replace(target, out=atlas_of(given, target.atlas.root).root)


def _map_to_edit(atlas: Atlas, given: str, name: str | None) -> Path:
    path = map_in_atlas(given, atlas)
    if name and not path.exists():
        # The same command has renamed it already, and may have been killed after that.
        renamed = readable([atlas.map_path(without_suffix(name))])
        path = next((one.path for one in renamed if path.stem in names_of_map(one)), path)
    return check_exists(path)


def _checked(given: dict[str, str]) -> dict[str, Any]:
    changes: dict[str, Any] = {key: text.strip() or None for key, text in given.items()}
    if changes.get("title", "") is None:
        raise InputError("A map cannot be without a title. Give --title some text.")
    numbers = {key: changes[key] for key in _Numbers.model_fields if key in changes}
    try:
        return changes | _Numbers(**numbers).model_dump(include=set(numbers))
    except ValidationError as error:
        raise InputError(explain(error)) from None


@dataclass(frozen=True)
class Loss:
    """What forgetting one map's answers would lose."""

    name: str
    answers: int
    spent: Spending
    """On its method, for all maps."""
    sharing: dict[str, int]
    """The maps that stay, each with the number of those answers that it shows."""


def remove(
    given: Sequence[str], target: Target, confirm: Callable[[list[Loss]], None] | None = None
) -> tuple[list[Path], list[Path]]:
    """Returns the maps that were removed, and those that were gone already, as after a kill.

    With `confirm`, their answers are forgotten too, unless it raises on seeing the losses.
    """
    if not given:
        raise InputError("Name the maps to remove. `blind-earth list` shows them.")
    with writing(target := _holding(given[0], target)):
        atlas, removals = target.atlas, History.of(target.atlas).removals
        named = dict.fromkeys(map_in_atlas(one, atlas) for one in given)
        gone = [path for path in named if not path.exists() and path.stem in removals]
        paths = [check_exists(path) for path in named if path not in gone]
        if confirm and (lost := [one for one in _losses(atlas, paths) if one.answers]):
            confirm(lost)
        with deferred_interrupts():
            if confirm and atlas.ledger.exists():
                with Ledger(atlas.ledger, write=True) as ledger, ledger.transaction():
                    for raster in _drawn(paths):
                        _forget(ledger, raster)
            note_removals(atlas, readable(paths))
            delete_maps(atlas, paths)
    return paths, gone


def _losses(atlas: Atlas, paths: Sequence[Path]) -> list[Loss]:
    names, found = {path.stem for path in paths}, []
    staying = [one for one in _drawn(atlas.map_paths()) if one.name not in names]
    with Ledger(atlas.ledger) as ledger:
        for raster in _drawn(paths):
            if (entry := ledger.find(raster.tags.fingerprint or "")) is None:
                continue
            if batches := ledger.open_batches(entry.id):
                raise InputError(
                    f"The {batches[0]} is open, and would bring more such answers. "
                    "End it first, with `blind-earth cancel`."
                )
            others = [one for one in staying if one.tags.fingerprint == raster.tags.fingerprint]
            answers, sharing = 0, dict.fromkeys((one.name for one in others), 0)
            for points in _points(raster):
                stored = points[ledger.read(entry.id, points).answered]
                answers += len(stored)
                for other in others:
                    sharing[other.name] += _count_shown(other, stored)
            shared = {name: count for name, count in sharing.items() if count}
            found.append(Loss(raster.name, answers, ledger.spent(entry.id), shared))
    return found


def _forget(ledger: Ledger, raster: Map) -> None:
    if entry := ledger.find(raster.tags.fingerprint or ""):
        for one in filter(None, (entry, ledger.find(entry.method.repeated().fingerprint))):
            for points in _points(raster):
                ledger.forget(one.id, points)


def _drawn(paths: Sequence[Path]) -> list[Map]:
    return [one for one in readable(paths) if one.tags.kind == "drawn"]


def _points(raster: Map) -> Iterator[Points]:
    """Those of its cells that lie in its region."""
    grid = raster.grid
    for rows in row_windows(grid, len(raster.bands)):
        inside = raster.read("status", rows).ravel() != Status.OUTSIDE
        yield grid.points(grid.cells_of(rows)[inside])


def _count_shown(raster: Map, points: Points) -> int:
    """How many of the answers at these points it shows too."""
    if isinstance(raster.grid, Places):
        question = raster.tags.question or Question()
        own = raster.grid.points(range(raster.grid.size))
        return int(np.isin(keys_of(question, points), keys_of(question, own)).sum())
    cells = raster.grid.cells(points)
    points, cells = points[cells >= 0], cells[cells >= 0]
    centres = raster.grid.points(cells)
    cells = cells[(centres.lat == points.lat) & (centres.lon == points.lon)]
    if raster.tags.region:
        cells = cells[raster.read("status").ravel()[cells] != Status.OUTSIDE]
    return len(cells)
