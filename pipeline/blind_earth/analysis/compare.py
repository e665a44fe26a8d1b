"""How maps differ, and what they share. Nothing here writes a file."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from blind_earth.analysis.alignment import (
    in_one_order,
    on_grid,
    shared_grid,
    sites_key,
    taker,
    unlike_methods,
)
from blind_earth.analysis.score import coverage, in_region, inferred, without_examples
from blind_earth.analysis.truths import chosen_source, truths_of, usual_truth
from blind_earth.atlas.folder import without_suffix
from blind_earth.atlas.maps import Map, layout_facts
from blind_earth.atlas.titles import distinct_titles
from blind_earth.errors import InputError, nearest
from blind_earth.grid import Floats
from blind_earth.kinds.interface.comparer import Side, comparer_of
from blind_earth.kinds.interface.scorer import scorer_of
from blind_earth.kinds.registry import usual_answer_set
from blind_earth.places import Layout
from blind_earth.scoring.layers import Layer
from blind_earth.scoring.rows import Row, without_nan
from blind_earth.scoring.sites import Sites
from blind_earth.scoring.truth import Truth
from blind_earth.scoring.verdicts import is_partial
from blind_earth.spec.experiment import AnalysisSettings

if TYPE_CHECKING:
    import xarray as xr

_SIGNED = re.compile(r"(?!mean_absolute_).+_difference(_low|_high)?")
"""The fields of a pair that are the first map's score minus the second's."""


@dataclass(frozen=True, eq=False)
class Comparison:
    maps: list[Map]
    titles: list[str]
    answered: list[int]
    """How many of the grid's cells each map has."""
    grid: Layout
    truth: Truth
    pairs: list[Row]
    layers: list[Layer]
    """The difference of two maps, or the consensus and disagreement of more."""
    consensus_scores: Row
    notes: list[str]

    @property
    def names(self) -> list[str]:
        return [one.name for one in self.maps]

    def table(self, field: str) -> Floats:
        """A field of the pairs as a square, each row's map against each column's."""
        size, same = len(self.maps), not _SIGNED.fullmatch(field)
        # Seen from the other map, a difference changes sign and its interval's ends swap.
        opposite = {"low": "high", "high": "low"}.get(end := field.rpartition("_")[2])
        turned = field.removesuffix(end) + opposite if opposite and not same else field
        square = np.eye(size) * ("difference" not in field)
        if field == "cells":
            square *= self.answered
        for (row, col), pair in zip(combinations(range(size), 2), self.pairs, strict=True):
            there, back = np.array([pair[field], pair[turned]], float)
            square[row, col], square[col, row] = there, back if same else 0 - back
        return square

    def summary(self) -> Row:
        """What `--json` prints."""
        grid = layout_facts(self.grid)
        shared = {"maps": self.names, "grid": grid, "truth": self.truth.description}
        own = self.pairs[0] if len(self.maps) == 2 else self.consensus_scores
        return without_nan({**shared, **own, "pairs": self.pairs, "notes": self.notes})

    def to_xarray(self) -> xr.Dataset:
        from blind_earth.atlas.datasets import dims_of, on_grid

        dims = dims_of(self.grid)
        rasters = {
            one.role: (dims, one.values.reshape(self.grid.shape))
            if one.by_label is None
            else (("label", *dims), one.by_label.reshape(-1, *self.grid.shape))
            for one in self.layers
        }
        dataset = on_grid(rasters, self.grid).assign_coords(map=self.names)
        if "label" in dataset.dims:
            dataset = dataset.assign_coords(label=list(self.layers[0].kind_tags["labels"]))
        fields = [field for field in self.pairs[0] if field not in ("map", "other")]
        if len(self.maps) == 2:
            pair = self.pairs[0]
            dataset.update({key: math.nan if pair[key] is None else pair[key] for key in fields})
        else:
            dataset.update({field: (("map", "other"), self.table(field)) for field in fields})
            dataset = dataset.assign_coords(other=self.names).assign(self.consensus_scores)
        return dataset.assign_attrs(truth=self.truth.description, notes="\n".join(self.notes))


def compare_maps(
    given: Sequence[Map], settings: AnalysisSettings, like: str | os.PathLike[str] | None = None
) -> Comparison:
    given = _alike(given, like)
    if len(given) < 2:
        fix = f"No other is like {like}." if like else "Name another, or an atlas."
        raise InputError(f"A comparison needs two maps or more, not {len(given)}. {fix}")
    truth = _shared_truth(given, settings)
    maps, on_order = in_one_order(given, truth)
    grid, on_moving = shared_grid(maps)
    sites, comparer = Sites.of(grid), comparer_of(maps[0].answer_kind)

    def side(one: Map) -> Side:
        take, counting = taker(one.grid, grid), without_examples(one, one.flat())
        bands = {band: take(values).ravel() for band, values in counting.items()}
        return Side(bands, take(truth.on(Sites.of(one.grid))).ravel())

    rows = comparer.pairs(list(map(side, maps)), truth, sites)
    found = zip(combinations(maps, 2), rows, strict=True)
    pairs = [without_nan({"map": a.name, "other": b.name, **row}) for (a, b), row in found]
    if not any(pair["cells"] for pair in pairs):
        raise InputError("No cell is answered in two of these maps. Choose maps that overlap.")
    each, titles = [on_grid(one, grid) for one in maps], distinct_titles(maps)
    if len(maps) == 2:
        layers, scores = [comparer.difference(each[0], each[1], titles)], {}
    else:
        layers = comparer.consensus(each, sites)
        scores = comparer.consensus_scores(layers[0], truth, sites)

    known = [sites[~np.isnan(bands[one.bands[0]])] for one, bands in zip(maps, each, strict=True)]
    notes = [*on_moving, *on_order]
    for one in maps if truth.exists else ():
        notes += [f"{one.name}: {note}" for note in scorer_of(one.answer_kind).notes_on(truth)]
    notes += unlike_methods(maps)
    for one, own in zip(maps, known, strict=True):
        notes += _cautions(one, own.area / sites.area)
    return Comparison(
        maps, titles, list(map(len, known)), grid, truth, pairs, layers, scores, notes
    )


def _alike(given: Sequence[Map], like: str | os.PathLike[str] | None) -> list[Map]:
    """Those with the grid and the answers of `like`. An atlas gives one question."""
    if like is not None:
        model = _named(given, like)
        wanted = sites_key(model.grid), model.answer_kind.answer_set
        return [one for one in given if (sites_key(one.grid), one.answer_kind.answer_set) == wanted]
    usual = usual_answer_set(one.answer_kind for one in given)
    return [
        one
        for one in given
        if usual in (None, one.answer_kind.answer_set) or not one.is_of_an_atlas
    ]


def _named(maps: Sequence[Map], wanted: str | os.PathLike[str]) -> Map:
    """The one of some maps that has this name or path."""
    for one in maps:
        if one.name == str(wanted) or (
            one.is_saved and one.path.resolve() == Path(wanted).resolve()
        ):
            return one
    closest = nearest(without_suffix(Path(wanted).name), [one.name for one in maps])
    raise InputError(f"{wanted} is none of these maps. {closest}")


def _shared_truth(maps: Sequence[Map], settings: AnalysisSettings) -> Truth:
    """With none chosen, it is the user's own if all the maps keep that on one grid."""
    chosen, (first, *others) = chosen_source(settings), truths_of(maps, settings)
    is_known_everywhere = first.source or len({one.grid for one in maps}) == 1
    if is_known_everywhere and all(one == first for one in others):
        return first
    usual = {usual_truth(one.answer_kind, chosen) for one in maps}
    return usual.pop() if len(usual) == 1 else Truth.missing(maps[0].tags.labels)


def _cautions(map_: Map, share: float) -> list[str]:
    """`share` is what it answers of the grid that all maps are on."""
    notes = []
    if is_partial(share) and (in_region(map_).all() or is_partial(coverage(map_))):
        notes.append(f"{map_.name} answers {share:.1%} of the area, and counts only there.")
    if count := inferred(map_):
        notes.append(f"{map_.name} has {count:,} cells inferred from neighbours.")
    if map_.tags.kind == "fitted":
        notes.append(f"{map_.name} was fitted to the truth, so its score is not a model's own.")
    return notes
