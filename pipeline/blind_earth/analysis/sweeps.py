"""One model over several wordings: what stays, what moves, and whether models really differ."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from blind_earth.analysis.alignment import in_one_order, on_grid, shared_grid
from blind_earth.analysis.layers import derived
from blind_earth.analysis.score import coverage
from blind_earth.atlas.maps import Map
from blind_earth.kinds.interface.comparer import comparer_of
from blind_earth.scoring.layers import Layer, Legend, legend_top
from blind_earth.scoring.metrics import mean
from blind_earth.scoring.rows import Row, ScoreRow, without_nan
from blind_earth.scoring.sites import Sites

MEASURES = ("accuracy", "auc")


def analyse_sweep(
    title: str, name: str, paths: Sequence[Path], scores: Sequence[ScoreRow] | None
) -> tuple[Row, list[Map]]:
    """One model's row, with its mean map and its spread over wordings.

    Only cells that every wording answered count, since a mean of fewer would be another thing.
    `scores` may hold the rows of other maps too.
    """
    given = list(map(Map.open, paths))
    maps, on_order = in_one_order(given)
    (grid, notes), kind = shared_grid(maps), maps[0].answer_kind
    total = np.zeros((len(kind.value_bands), grid.size))
    low, high = (np.full(total.shape, start, np.float32) for start in (np.inf, -np.inf))
    changed, first, of, notes = np.zeros(grid.size, bool), None, [], notes + on_order
    for one in maps:
        bands = on_grid(one, grid)
        if np.isnan(values := np.stack([bands[band] for band in kind.value_bands])).all():
            notes.append(f"{one.name} has no answers.")
            continue
        of.append(one.name)
        total += values
        low, high = np.minimum(low, values), np.maximum(high, values)
        first = values if first is None else first
        changed |= ~kind.agree(values, first)
    known = ~np.isnan(total[0]) & (len(of) > 1)
    spread, sites, note = (high - low).max(axis=0), Sites.of(grid)[known], " ".join(notes) or None

    layers = []
    if known.any():
        ranging = Legend(ramp="sequential", label="Highest P minus lowest", high=legend_top(spread))
        found = {
            "mean of": comparer_of(kind).mean_layer("sweep_mean", total / len(of)),
            "spread over": Layer("sweep_spread", spread, ranging, kind.tags),
        }
        tags = {"group": "Sweeps", "of": of, "note": note}
        layers = [
            derived(layer, grid, f"{title}: {words} {len(of)} wordings", position=at, **tags)
            for at, (words, layer) in enumerate(found.items())
        ]
    names = [one.name for one in given]
    is_on_own_grid = maps[0].grid == grid
    row = {
        "name": name,
        "title": title,
        "wordings": len(of),
        "coverage": coverage(maps[0], sites.cells)
        if is_on_own_grid
        else sites.area / Sites.of(grid).area,
        "mean_spread": mean(spread[known], sites.weights),
        "changed_share": mean(changed[known], sites.weights),
        **_spread_of_scores([row for row in scores or () if row["name"] in names]),
        "notes": note,
        "maps": names,
        "cells_sha256": [one.cells_sha256 for one in given],
    }
    return without_nan(row), layers


def gaps(rows: Sequence[Row], measure: str) -> list[Row]:
    """Each model against the next best, with the wider of their two ranges over wordings."""
    scored = [row for row in rows if row[f"{measure}_range"] is not None]
    found = []
    for better, worse in pairwise(sorted(scored, key=lambda row: -row[f"{measure}_mean"])):
        gap = better[f"{measure}_mean"] - worse[f"{measure}_mean"]
        wording = max(better[f"{measure}_range"], worse[f"{measure}_range"])
        titles = {"better": better["title"], "worse": worse["title"]}
        found.append({**titles, "gap": gap, "wording": wording, "exceeds": gap > wording + 1e-9})
    return found


def _spread_of_scores(rows: Sequence[Mapping[str, Any]]) -> Row:
    # A partial map's score is of other cells, and would pass for an effect of wording.
    whole = [row for row in rows if not row["unranked"]]
    found: Row = {"scored": len(whole)}
    for measure in MEASURES:
        by_name = {row["name"]: row[measure] for row in whole if row[measure] is not None}
        values = list(by_name.values()) or [math.nan]
        found |= {
            f"{measure}_mean": float(np.mean(values)),
            f"{measure}_min": min(values),
            f"{measure}_max": max(values),
            f"{measure}_range": max(values) - min(values) if len(values) > 1 else None,
            f"{measure}_worst": min(by_name, key=by_name.__getitem__, default=None),
            f"{measure}_best": max(by_name, key=by_name.__getitem__, default=None),
        }
    return found
