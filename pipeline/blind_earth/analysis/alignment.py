"""Bringing maps to the same sites and one order of answers, and saying what that took."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from blind_earth.analysis.score import mode_of
from blind_earth.atlas.maps import Map
from blind_earth.errors import InputError
from blind_earth.grid import Grid, Integers, Points, Values
from blind_earth.kinds.interface.comparer import comparer_of
from blind_earth.kinds.interface.scorer import scorer_of
from blind_earth.places import Layout, Places
from blind_earth.scoring.truth import Truth
from blind_earth.text import counted

_WORDING = ("prompt", "notation", "system", "form", "heading", "examples", "labels", "range")


@dataclass(frozen=True, eq=False)
class _Alignment:
    """One grid seen from another. Each cell takes a whole answer: nothing is averaged."""

    own: Grid
    grid: Grid
    rows: Integers
    cols: Integers
    """The own row and column for each of the grid's, or -1 outside it."""

    @classmethod
    def of(cls, own: Grid, grid: Grid) -> _Alignment:
        down = Points.from_degrees(grid.lats, np.full(grid.rows, own.lons[0]))
        across = Points.from_degrees(np.full(grid.cols, own.lats[0]), grid.lons)
        return cls(own, grid, own.cells(down) // own.cols, own.cells(across))

    def take(self, values: Values) -> Values:
        """An array on the own grid, which may be flat or lazy, in the shape of the other."""
        values = values.reshape(self.own.shape)
        if self.grid == self.own:
            return values
        inside = np.outer(self.rows >= 0, self.cols >= 0)
        return np.where(inside, values[self.rows][:, self.cols], np.float32("nan"))

    @property
    def shift(self) -> float:
        """The furthest that an answer was moved along either axis, in degrees."""
        own, grid = self.own, self.grid
        down = (own.lats[self.rows] - grid.lats)[self.rows >= 0]
        across = ((own.lons[self.cols] - grid.lons + 180) % 360 - 180)[self.cols >= 0]
        return round(float(np.abs(np.concatenate([down, across])).max()), 6)


def taker(own: Layout, grid: Layout) -> Callable[[Values], Values]:
    """Brings arrays, which may be flat or lazy, from their own sites to those of `shared_grid`."""
    if isinstance(own, Grid) and isinstance(grid, Grid):
        return _Alignment.of(own, grid).take
    assert isinstance(own, Places) and isinstance(grid, Places)
    rows = slice(None) if own == grid else _rows_of(grid, own)
    return lambda values: values[rows]


def _rows_of(wanted: Places, table: Places) -> Integers:
    """Each one's row in the table, or -1. Names count, unless one side has none."""
    by_name = bool(wanted.names.any() and table.names.any())

    def keys(places: Places) -> Iterator[object]:
        seen = Counter[object]()
        names = places.names.tolist() if by_name else [""] * places.size
        for key in zip(places.lat.tolist(), places.lon.tolist(), names, strict=True):
            # A table may hold a place twice.
            seen[key] += 1
            yield key, seen[key]

    rows = {key: row for row, key in enumerate(keys(table))}
    return np.array([rows.get(key, -1) for key in keys(wanted)], np.int64)


def sites_key(grid: Layout) -> object:
    """Equal for the same grid, and for the same places in any order."""
    return grid.set_digest if isinstance(grid, Places) else grid


def on_grid(map_: Map, grid: Layout) -> dict[str, Values]:
    """Its bands, with a value for each of those sites."""
    take = taker(map_.grid, grid)
    return {band: take(values).ravel() for band, values in map_.flat().items()}


def in_one_order(maps: Sequence[Map], truth: Truth | None = None) -> tuple[list[Map], list[str]]:
    """Checked, and with their answers as the truth wants them, or else in the usual order."""
    for one in maps:
        comparer_of(maps[0].answer_kind).check_comparable(one.name, one.answer_kind)
    aligned: list[Map] = []
    for one in maps:
        kind = one.answer_kind
        new = one.checked().aligned_to(
            scorer_of(kind).order_for(truth) if truth and truth.exists else kind.in_usual_order
        )
        aligned.append(new.aligned_to(aligned[0].answer_kind) if aligned else new)
    notes = [
        f"{old.name} has the labels {','.join(old.tags.labels)}, so it was read as "
        f"P({new.tags.labels[0]})."
        for old, new in zip(maps, aligned, strict=True)
        if new.answer_kind.subject != old.answer_kind.subject
    ]
    if len({one.answer_kind.subject for one in aligned}) > 1:
        own = {one.name: ",".join(one.tags.labels) or one.answer_kind.subject for one in aligned}
        notes.append(_say_differing("labels" if maps[0].tags.labels else "answers", own))
    return aligned, notes


def shared_grid(maps: Sequence[Map]) -> tuple[Layout, list[str]]:
    """The coarsest of their grids, cut to what all cover, or the smallest of their tables."""
    grids = [one.grid for one in maps if isinstance(one.grid, Grid)]
    if len(grids) == len(maps):
        return (grid := _common_grid(maps, grids)), _on_moving(maps, grids, grid)
    tables = {one: one.grid for one in maps if isinstance(one.grid, Places)}
    if grids:
        raise _unlike(next(iter(tables)), next(one for one in maps if one not in tables))
    least = min(tables, key=lambda one: one.grid.size)
    places, notes = tables[least], []
    for one, own in tables.items():
        if own != places and (_rows_of(places, own) < 0).any():
            raise _unlike(least, one)
        if own.size > places.size:
            shared = counted(places.size, "place")
            notes.append(f"{one.name} has {own}, and counts only at the {shared} of {least.name}.")
    return places, notes


def _unlike(one: Map, other: Map) -> InputError:
    return InputError(
        f"{one.name} has {one.grid}, and {other.name} was asked elsewhere: {other.grid}. Choose "
        f"maps of the same places, as --like {one.name} does, or set their scores side by side."
    )


def _on_moving(maps: Sequence[Map], grids: list[Grid], grid: Grid) -> list[str]:
    usual = max(grids, key=lambda one: (grids.count(one), one.size))
    if len(maps) > 2 and grid.size < usual.size / 2:
        # The shortest name is the plainest map's.
        example = min((one.name for one in maps if one.grid == usual), key=len)
        count = grids.count(usual)
        return [
            f"Most cells are lost: on the grid that all these maps share, {grid}, only "
            f"{grid.size:,} are left of the {usual.size:,} that {example} has. With --like MAP, "
            f"only the maps on that map's grid are compared: --like {example} takes {count}."
        ]
    notes = []
    for one, own in zip(maps, grids, strict=True):
        if own != grid:
            how = "at the very same points"
            if shift := _Alignment.of(own, grid).shift:
                how = f"each cell taking the nearest answer, up to {shift:g}° away"
            notes.append(f"{one.name} was aligned from {one.grid} to {grid}, {how}.")
    return notes


def unlike_methods(maps: Sequence[Map]) -> list[str]:
    """Warnings that a difference may come from the asking, and not from the models."""
    notes = []
    asked = [question for one in maps if (question := one.tags.question)]
    fields = [one for one in _WORDING if len({getattr(question, one) for question in asked}) > 1]
    if fields:
        notes.append(
            f"The questions differ in their {', '.join(fields)}. "
            "Wording alone can change a map as much as the model does."
        )
    tables = [one.grid for one in maps if isinstance(one.grid, Places)]
    named = [set(one.texts.tolist()) for one in tables if one.countries is not None]
    if any(not (one <= other or other <= one) for one, other in pairwise(named)):
        notes.append("The prompts gave some of these places different countries.")
    modes = {one.name: mode for one in maps if (mode := mode_of(one))}
    if len(set(modes.values())) > 1:
        why = "A few samples give coarse probabilities, with many ties."
        notes.append(f"{_say_differing('modes', modes)} {why}")
    return notes


def _say_differing(what: str, by_name: dict[str, str]) -> str:
    examples: dict[str, str] = {}
    for name, value in by_name.items():
        examples.setdefault(value, name)
    return f"The {what} differ: {'; '.join(f'{v} in {name}' for v, name in examples.items())}."


def _common_grid(maps: Sequence[Map], grids: list[Grid]) -> Grid:
    # Among equally coarse grids, the one that most maps are on already.
    grid = max(grids, key=lambda grid: (round(grid.step, 9), grids.count(grid)))
    views = [_Alignment.of(own, grid) for own in grids]
    rows = np.flatnonzero(np.all([view.rows >= 0 for view in views], axis=0))
    cols = np.flatnonzero(np.all([view.cols >= 0 for view in views], axis=0))
    if not (len(rows) and len(cols)):
        where = "; ".join(f"{one.name} is {one.grid}" for one in maps)
        raise InputError(f"The maps share no cell: {where}. Choose maps of the same region.")
    if (len(rows), len(cols)) == grid.shape:
        return grid
    first, last = int(cols[0]), int(cols[-1])
    gaps = np.diff(cols)
    if grid.wraps and gaps.max(initial=1) > first + grid.cols - last:
        # The shared columns lie across the antimeridian.
        first, last = int(cols[gaps.argmax() + 1]), int(cols[gaps.argmax()]) + grid.cols
    return replace(
        grid,
        west=round(grid.west + first * grid.step, 9),
        north=round(grid.north - int(rows[0]) * grid.step, 9),
        rows=len(rows),
        cols=last - first + 1,
    )
