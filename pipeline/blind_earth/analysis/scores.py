"""How well maps match the truth. Nothing here writes a file."""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from blind_earth.analysis import metrics
from blind_earth.analysis.artefacts import artefacts
from blind_earth.analysis.baselines import against_baselines
from blind_earth.analysis.bootstrap import Bootstrap, blocks_of, interval
from blind_earth.analysis.maps import Map, Source, areas, sources
from blind_earth.analysis.metrics import mean
from blind_earth.analysis.places import accuracy_by_place
from blind_earth.analysis.ranking import Row, ranked, region_of, why_unranked
from blind_earth.analysis.truth import Truth
from blind_earth.answers.subjects import LAND, WATER, is_about_land, is_reversed, meanings
from blind_earth.digests import file_digest
from blind_earth.errors import InputError
from blind_earth.experiment import AnalysisSettings

if TYPE_CHECKING:
    import pandas as pd


def score(
    maps: Any,
    *,
    truth: str | os.PathLike[str] | None = None,
    lakes_as_water: bool = False,
    ice_as_land: bool = False,
    majority: bool = False,
) -> pd.Series[Any] | pd.DataFrame:
    """Score maps against Natural Earth, or against the polygons in the file `truth`.

    >>> score(open_map("atlas/maps/qwen2.5-7b.tif"))["accuracy"]
    >>> score(open_atlas("atlas"))[["rank", "accuracy", "auc"]]

    Parameters
    ----------
    maps
        A path, a Dataset from `open_map` or `open_atlas`, a DataArray of probabilities over
        `lat` and `lon`, or a list of these.
    lakes_as_water, ice_as_land
        Natural Earth's land otherwise covers lakes, and leaves out ice shelves.
    majority
        Label a cell by most of its area, not by its centre.

    Returns
    -------
    The fields of `blind-earth score --json`: a Series for one map, and for an atlas, a stack or
    a list, a DataFrame by name, best first.
    """
    import pandas as pd

    chosen = truth_of(truth, lakes_as_water, ice_as_land, majority)
    rows = ranked(score_source(source, chosen) for source in sources(maps))
    if not rows:
        raise InputError("There is nothing to score. Give at least one map.")
    if isinstance(maps, str | os.PathLike):
        several = Path(maps).is_dir()
    else:
        several = isinstance(maps, list | tuple) or "map" in maps.dims
    if several:
        return pd.DataFrame(rows).set_index("name").astype({"rank": "Int64"})
    return pd.Series(rows[0], name=rows[0]["name"])


def truth_of(
    path: str | os.PathLike[str] | None, lakes_as_water: bool, ice_as_land: bool, majority: bool
) -> Truth:
    settings = AnalysisSettings(
        truth=None if path is None else Path(path),
        lakes_as_water=lakes_as_water,
        ice_as_land=ice_as_land,
        majority=majority,
    )
    return Truth.of(settings)


def facing_truth(map_: Map, truth: Truth) -> tuple[Map, list[str]]:
    """The map with its probability that of the truth's inside, and what to say about that."""
    first, second = map_.labels
    if not truth.is_natural_earth:
        surprising = is_reversed(map_.labels)
        return map_, [f"{first!r} was taken to lie inside the truth's polygons."] * surprising
    turned = map_.facing((LAND, WATER))
    if turned is not map_:
        return turned, [f"Its labels are {first},{second}, so it was read as P({second})."]
    if not is_about_land(map_.labels):
        return map_, [f"{first!r} was taken to mean land. If it does not, give your own truth."]
    return map_, []


def score_source(source: Source, truth: Truth) -> Row:
    """A map's row, not yet ranked."""
    digest = file_digest(source.path) if source.path else None
    map_, notes = facing_truth(source.read(), truth)
    grid, known = map_.grid, map_.known
    coverage = mean(known.mean(axis=1), grid.row_areas)
    if map_.inferred:
        notes.append(f"{map_.inferred:,} of its cells were inferred from neighbours, not asked.")
    row = {
        "name": map_.name,
        "rank": None,
        "title": map_.tags.title,
        "coverage": coverage,
        **_against_truth(map_, truth),
        **artefacts(map_.probability, grid),
        "answer_mass": _mean_mass(map_),
        "cells": grid.size,
        "answered": int(known.sum()),
        "inferred": map_.inferred,
        "coverage_unweighted": float(known.mean()),
        "step": grid.step,
        "region": region_of(grid),
        "subject": meanings(map_.labels)[0],
        "labels": ",".join(map_.labels),
        "kind": map_.tags.kind,
        "truth": truth.description,
        "truth_id": truth.key,
        "unranked": why_unranked(map_.tags.kind, coverage),
        "notes": " ".join(notes) or None,
        "map_sha256": digest,
    }
    return without_nan(row)


def without_nan(row: Row) -> Row:
    return {
        key: None if isinstance(value, float) and math.isnan(value) else value
        for key, value in row.items()
    }


def with_interval(name: str, value: float, resampled: Any) -> dict[str, float]:
    low, high = interval(resampled)
    # Rounding must not leave a value outside its own interval.
    return {name: value, f"{name}_low": min(low, value), f"{name}_high": max(high, value)}


def _against_truth(map_: Map, truth: Truth) -> Row:
    grid, known = map_.grid, map_.known
    probability, real, weights = (
        map_.probability[known],
        truth.mask(grid)[known],
        areas(grid, known),
    )
    resampled = Bootstrap.of(blocks_of(grid)[known], weights)
    earned, places = metrics.credit(probability, real), metrics.levels(map_.order[known])
    auc = metrics.auc_of_levels(*metrics.by_class(places, real, weights))
    called = metrics.calls(probability)
    return {
        **with_interval("accuracy", mean(earned, weights), resampled.mean(earned)),
        "accuracy_unweighted": mean(earned),
        **with_interval("auc", auc, resampled.auc(places, real)),
        "auc_unweighted": metrics.auc_of_levels(*metrics.by_class(places, real, None)),
        **_brier(probability.astype(float) - real, resampled),
        "land_share": mean(called, weights),
        "true_land_share": mean(real, weights),
        "land_found": mean(earned[real], weights[real]),
        "water_found": mean(earned[~real], weights[~real]),
        **against_baselines(grid, known, real, resampled, earned, auc, map_.labels[1]),
        **accuracy_by_place(truth, grid, known, earned, weights),
    }


def _brier(error: metrics.Values, resampled: Bootstrap) -> dict[str, float]:
    error *= error
    return with_interval("brier", mean(error, resampled.weights), resampled.mean(error))


def _mean_mass(map_: Map) -> float:
    if map_.mass is None:
        return math.nan
    known = np.isfinite(map_.mass)
    return mean(map_.mass[known], areas(map_.grid, known))
