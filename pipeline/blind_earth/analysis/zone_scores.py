"""A map's scores in each zone. Nothing here writes a file."""

import math
from collections.abc import Sequence

import numpy as np

from blind_earth.analysis.score import facing, in_region, without_examples
from blind_earth.analysis.zone_rows import FEWEST_BLOCKS
from blind_earth.analysis.zones import Zones, Zoning
from blind_earth.atlas.maps import Map
from blind_earth.kinds.interface.scorer import scorer_of
from blind_earth.kinds.registry import tables_of
from blind_earth.scoring.bootstrap import Bootstrap
from blind_earth.scoring.rows import Row, ScoreRow, without_nan
from blind_earth.scoring.sites import Sites, blocks_of
from blind_earth.scoring.truth import Truth, TruthSource


def zones_for(maps: Sequence[Map], zoning: Zoning) -> Zones:
    alike = {(one.grid, one.tags.region_id): one for one in maps}
    return zoning.zones([Sites(one.grid, in_region(one)) for one in alike.values()])


def own_zones(map_: Map, zones: Zones) -> Zones:
    return zones.recut(Sites(map_.grid, in_region(map_))) if zones.recut else zones


def land_of(truth: Truth) -> TruthSource:
    """What is land, for the zones. Unless the truth says otherwise, a lake is."""
    return truth.source if truth.source and truth.is_natural_earth else TruthSource.land(())


def score_zones(given: Map, truth: Truth, score: ScoreRow, zones: Zones) -> list[Row]:
    """A row for each zone in which the map can be scored. `score` is that of the whole map."""
    if all(score[one.key] is None for one in tables_of(score).measures(score)):
        return []
    map_, zones = facing(given, truth), own_zones(given, zones)
    forms = {one.key: one.form for one in tables_of(score).zone_measures(score)}
    identity = {"zones_id": zones.key, **{key: score[key] for key in ("truth_id", "cells_sha256")}}
    grid, bands = map_.grid, without_examples(map_, map_.flat())
    chosen, estimates = scorer_of(map_.answer_kind).site_scores(bands, truth, Sites.of(grid))
    sites = Sites.of(grid)[chosen]
    numbers, blocks = sites.take(zones.find(grid, land_of(truth))), sites.take(blocks_of(grid))
    ends = np.cumsum(np.bincount(numbers, minlength=len(zones.names) + 1))
    _, *members = np.split(np.argsort(numbers, kind="stable"), ends[:-1])
    rows = []
    for name, at in zip(zones.names, members, strict=True):
        if len(at):
            bootstrap = Bootstrap.of(blocks[at], sites.weights[at], FEWEST_BLOCKS)
            row: Row = {"name": given.name, "by": zones.title, "zone": name, "cells": len(at)}
            tail = bootstrap.expanded_tail
            for key, estimate in estimates(at, bootstrap).items():
                row |= _if_wide(estimate.fields(key, tail), key, forms.get(key, "g"))
            rows.append(without_nan(row) | identity)
    return rows


def _if_wide(fields: Row, key: str, form: str) -> Row:
    """An interval that shows no width would pass for certainty."""
    low, high = ends = f"{key}_low", f"{key}_high"
    has_width = format(fields[low], form) != format(fields[high], form)
    return fields if has_width else fields | dict.fromkeys(ends, math.nan)
