"""One model over several wordings: what stays, what moves, and whether models really differ."""

import math
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from blind_earth.analysis.alignment import in_one_order, on_grid, shared_grid
from blind_earth.analysis.layers import derived
from blind_earth.analysis.score import coverage
from blind_earth.analysis.score_rows import blank_row
from blind_earth.atlas.maps import Map
from blind_earth.kinds.interface.comparer import comparer_of
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.kinds.registry import all_tables
from blind_earth.scoring.metrics import mean
from blind_earth.scoring.rows import Measure, Row, ScoreRow, without_nan
from blind_earth.scoring.sites import Sites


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
    comparer, first = comparer_of(kind), None
    total = np.zeros(comparer.summable(on_grid(maps[0], grid)).shape)
    low, high = (np.full(total.shape, start, np.float32) for start in (np.inf, -np.inf))
    changed, of, notes = np.zeros(grid.size, bool), [], notes + on_order
    for one in maps:
        bands = on_grid(one, grid)
        if np.isnan(values := comparer.summable(bands)).all():
            notes.append(f"{one.name} has no answers.")
            continue
        of.append(one.name)
        total += values
        low, high = np.minimum(low, values), np.maximum(high, values)
        answers = np.stack([bands[band] for band in kind.value_bands])
        if first is None:
            first, kind = answers, kind.among(answers[0])
        changed |= ~kind.agree(answers, first)
    known = ~np.isnan(total[0]) & (len(of) > 1)
    sites, note, layers, moved = Sites.of(grid)[known], " ".join(notes) or None, [], math.nan
    if known.any():
        found = {
            "mean of": comparer.mean_layer("sweep_mean", total / len(of)),
            "spread over": comparer.range_layer("sweep_spread", low, high),
        }
        moved = mean(found["spread over"].values[known], sites.weights)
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
        "answer": kind.name,
        "wordings": len(of),
        "coverage": coverage(maps[0], sites.cells)
        if is_on_own_grid
        else sites.area / Sites.of(grid).area,
        "mean_spread": moved,
        "changed_share": mean(changed[known], sites.weights),
        **_spread_of_scores([row for row in scores or () if row["name"] in names], kind),
        "notes": note,
        "maps": names,
        "cells_sha256": [one.cells_sha256 for one in given],
    }
    return without_nan(row), layers


def gaps(rows: Sequence[Row], measure: Measure) -> list[Row]:
    """Each model against the next best, with the wider of their two ranges over wordings."""
    middle, span = f"{measure.key}_mean", f"{measure.key}_range"
    scored = [row for row in rows if row[span] is not None]
    found = []
    for better, worse in pairwise(sorted(scored, key=lambda row: -measure.merit(row[middle]))):
        gap, wording = abs(better[middle] - worse[middle]), max(better[span], worse[span])
        titles = {"better": better["title"], "worse": worse["title"]}
        found.append({**titles, "gap": gap, "wording": wording, "exceeds": gap > wording + 1e-9})
    return found


def _spread_of_scores(rows: Sequence[ScoreRow], kind: AnswerKind) -> Row:
    # A partial map's score is of other cells, and would pass for an effect of wording.
    whole = [row for row in rows if not row["unranked"]]
    found: Row = {"scored": len(whole)}
    for measure in all_tables()[kind.name].swept_measures(blank_row()):
        key = measure.key
        merits = {row["name"]: measure.merit(row[key]) for row in whole if row[key] is not None}
        values = [row[key] for row in whole if row[key] is not None] or [math.nan]
        found |= {
            f"{key}_mean": float(np.mean(values)),
            f"{key}_min": min(values),
            f"{key}_max": max(values),
            f"{key}_range": max(values) - min(values) if len(values) > 1 else None,
            f"{key}_worst": min(merits, key=merits.__getitem__, default=None),
            f"{key}_best": max(merits, key=merits.__getitem__, default=None),
        }
    return found
