"""How maps differ, and what they share. Nothing here writes a file."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from blind_earth.analysis import metrics
from blind_earth.analysis.binary.alignment import Aligned, align, unlike_methods
from blind_earth.analysis.binary.maps import BinaryMap
from blind_earth.analysis.binary.scorer import oriented_to_truth
from blind_earth.analysis.bootstrap import Bootstrap, Estimate, blocks_of
from blind_earth.analysis.inputs import MapInput, map_inputs, named
from blind_earth.analysis.metrics import Mask, Values, areas, correlation, mean
from blind_earth.analysis.ranking import MIN_COVERAGE
from blind_earth.analysis.rows import Row, without_nan
from blind_earth.analysis.stored import truths_of
from blind_earth.analysis.truth import Truth, chosen_truth
from blind_earth.atlas.titles import Described, distinct_titles
from blind_earth.errors import InputError
from blind_earth.grid import Floats, Grid

if TYPE_CHECKING:
    import xarray as xr

_SYMMETRIC = (
    "cells",
    "agreement",
    "rank_correlation",
    "rank_correlation_unweighted",
    "mean_absolute_difference",
)


def compare(
    *maps: Any,
    truth: str | os.PathLike[str] | None = None,
    lakes_as_water: bool = False,
    ice_as_land: bool = False,
    majority: bool = False,
    natural_earth: bool = False,
    like: str | os.PathLike[str] | None = None,
) -> xr.Dataset:
    """Compare two maps, or find what many share. The arguments are as for `score`.

    `like` names one of the maps, and leaves out those that are not on its grid.

    >>> pair = compare("atlas/maps/a.tif", "atlas/maps/b.tif")
    >>> pair.difference.plot(), float(pair.agreement)
    >>> compare(open_atlas("atlas")).rank_correlation.to_pandas()

    Returns
    -------
    For two maps: the raster `difference`, the first minus the second, and as scalars `agreement`,
    `rank_correlation`, `accuracy_difference` and the other fields of `blind-earth compare --json`.
    For more: the rasters `consensus` and `disagreement`, and those fields over `map` and `other`.
    Whatever was aligned, or differs in the asking, is warned of and kept in `attrs["notes"]`.
    """
    from blind_earth.atlas.datasets import on_grid

    chosen = chosen_truth(
        truth,
        lakes_as_water=lakes_as_water,
        ice_as_land=ice_as_land,
        majority=majority,
        natural_earth=natural_earth,
    )
    found = compare_inputs(map_inputs(maps), chosen, like)
    for note in found.notes:
        warnings.warn(note, stacklevel=2)
    rasters = {role: (("lat", "lon"), values) for role, values in found.layers.items()}
    dataset = on_grid(rasters, found.grid).assign_coords(map=found.names)
    fields = [field for field in found.pairs[0] if field not in ("map", "other")]
    if len(found.names) == 2:
        pair = found.pairs[0]
        dataset.update({key: math.nan if pair[key] is None else pair[key] for key in fields})
    else:
        dataset.update({field: (("map", "other"), found.table(field)) for field in fields})
        dataset = dataset.assign_coords(other=found.names).assign(consensus_auc=found.consensus_auc)
    return dataset.assign_attrs(truth=found.truth.description, notes="\n".join(found.notes))


@dataclass(frozen=True, eq=False)
class Comparison:
    maps: list[Aligned]
    grid: Grid
    truth: Truth
    pairs: list[Row]
    layers: dict[str, Values]
    """By role: the difference of two maps, or the consensus and disagreement of more."""
    consensus_auc: float
    notes: list[str]

    @property
    def names(self) -> list[str]:
        return [one.map.name for one in self.maps]

    @property
    def titles(self) -> list[str]:
        maps = (one.map for one in self.maps)
        return distinct_titles([Described(one.name, one.tags, one.grid) for one in maps])

    def table(self, field: str) -> Floats:
        """A field of the pairs as a square, each row's map against each column's."""
        size, same = len(self.maps), field in _SYMMETRIC
        # Seen from the other map, a difference changes sign and its interval's ends swap.
        opposite = {"low": "high", "high": "low"}.get(end := field.rpartition("_")[2])
        turned = field.removesuffix(end) + opposite if opposite else field
        square = np.eye(size) * ("difference" not in field)
        if field == "cells":
            square *= [one.known.sum() for one in self.maps]
        for (row, col), pair in zip(combinations(range(size), 2), self.pairs, strict=True):
            there, back = np.array([pair[field], pair[turned]], float)
            square[row, col], square[col, row] = there, back if same else 0 - back
        return square

    def summary(self) -> Row:
        """What `--json` prints."""
        grid = {"step": self.grid.step, "bbox": list(self.grid.bounds)}
        shared = {"maps": self.names, "grid": grid, "truth": self.truth.description}
        own = self.pairs[0] if len(self.maps) == 2 else {"consensus_auc": self.consensus_auc}
        return without_nan({**shared, **own, "pairs": self.pairs, "notes": self.notes})


def compare_inputs(
    given: Sequence[MapInput], chosen: Truth | None, like: str | os.PathLike[str] | None = None
) -> Comparison:
    """With no truth chosen, it is the user's own if all the maps keep that on one grid."""
    read = [BinaryMap.read(one) for one in given]
    if like is not None:
        grid = read[given.index(named(given, like))].grid
        given = [one for one, map_ in zip(given, read, strict=True) if map_.grid == grid]
        read = [map_ for map_ in read if map_.grid == grid]
    if len(given) < 2:
        fix = f"No other is on the grid of {like}." if like else "Name another, or an atlas."
        raise InputError(f"A comparison needs two maps or more, not {len(given)}. {fix}")
    truths = truths_of(given, chosen)
    is_shared = len(set(truths)) == len({one.grid for one in read}) == 1
    truth = chosen or (truths[0] if is_shared else Truth.natural_earth())
    maps, notes = align(read, truth.is_natural_earth)
    notes += unlike_methods([one.map for one in maps])
    grid = maps[0].grid
    for one in maps:
        name, coverage = one.map.name, metrics.coverage(grid, one.known)
        notes += [f"{name}: {note}" for note in oriented_to_truth(one.map, truth)[1]]
        if coverage < MIN_COVERAGE:
            notes.append(f"{name} answers {coverage:.1%} of the area, and counts only there.")
        if one.map.inferred:
            notes.append(f"{name} has {one.map.inferred:,} cells inferred from neighbours.")
        if one.map.tags.kind == "fitted":
            notes.append(f"{name} was fitted to the truth, so its score is not a model's own.")
    whole = [_Profile.of(one, one.known, truth) for one in maps]
    pairs = [
        _pair(first.shared_with(second, truth), second.shared_with(first, truth))
        for first, second in combinations(whole, 2)
    ]
    if not any(pair["cells"] for pair in pairs):
        raise InputError("No cell is answered in two of these maps. Choose maps that overlap.")
    if len(maps) == 2:
        layers = {"difference": maps[0].probability - maps[1].probability}
        return Comparison(maps, grid, truth, pairs, layers, math.nan, notes)
    layers = _consensus(whole, grid)
    known = ~np.isnan(layers["consensus"])
    auc = metrics.auc(layers["consensus"][known], truth.mask(grid)[known], areas(grid, known))
    return Comparison(maps, grid, truth, pairs, layers, auc, notes)


@dataclass(frozen=True, eq=False)
class _Profile:
    """A map on some cells. On the same cells, two maps get the same resamples."""

    map: Aligned
    cells: Mask
    weights: Floats
    probability: Values
    ranks: Floats
    ranks_by_cell: Floats
    accuracy: Estimate
    auc: Estimate
    debiased: Estimate

    @classmethod
    def of(cls, one: Aligned, cells: Mask, truth: Truth) -> _Profile:
        probability, weights = one.take(one.map.probability)[cells], areas(one.grid, cells)
        places = metrics.levels(one.take(one.map.order)[cells])
        # An answer is judged where it was asked, so that aligning costs a map nothing.
        real = one.take(truth.mask(one.map.grid))[cells]
        bootstrap = Bootstrap.of(blocks_of(one.grid)[cells], weights)
        accuracy = bootstrap.mean(metrics.credit(probability, real))
        scores = accuracy, bootstrap.auc(places, real), bootstrap.debiased(places, real)
        ranks = metrics.percentiles(places, weights), metrics.percentiles(places)
        return cls(one, cells, weights, probability, *ranks, *scores)

    def shared_with(self, other: _Profile, truth: Truth) -> _Profile:
        cells = self.cells & other.cells
        return self if np.array_equal(cells, self.cells) else self.of(self.map, cells, truth)


def _pair(first: _Profile, second: _Profile) -> Row:
    weights = first.weights
    apart = np.abs(metrics.calls(first.probability) - metrics.calls(second.probability))
    row = {
        "map": first.map.map.name,
        "other": second.map.map.name,
        "cells": len(weights),
        "agreement": 1 - mean(apart, weights),
        "rank_correlation": correlation(first.ranks, second.ranks, weights),
        "rank_correlation_unweighted": correlation(first.ranks_by_cell, second.ranks_by_cell),
        "mean_absolute_difference": mean(np.abs(first.probability - second.probability), weights),
        **(first.accuracy - second.accuracy).fields("accuracy_difference"),
        **(first.auc - second.auc).fields("auc_difference"),
        **(first.debiased - second.debiased).fields("accuracy_debiased_difference"),
    }
    return without_nan(row)


def _consensus(profiles: Sequence[_Profile], grid: Grid) -> dict[str, Values]:
    """The mean and the deviation of each cell's ranks, wherever two maps or more answered."""
    count, centre, squares = np.zeros((3, *grid.shape))
    for one in profiles:
        count[one.cells] += 1
        step = one.ranks - centre[one.cells]
        centre[one.cells] += step / count[one.cells]
        squares[one.cells] += step * (one.ranks - centre[one.cells])
    count[count < 2] = np.nan
    return {
        "consensus": np.where(np.isnan(count), np.nan, centre).astype(np.float32),
        "disagreement": np.sqrt(squares / count).astype(np.float32),
    }
