"""One model over several wordings: what stays, what moves, and whether models really differ."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from blind_earth.analysis.alignment import align
from blind_earth.analysis.layers import layer_name, reach, write_layer
from blind_earth.analysis.maps import areas, sources
from blind_earth.analysis.metrics import calls, mean
from blind_earth.analysis.ranking import Row
from blind_earth.analysis.scores import without_nan
from blind_earth.analysis.scoring import is_current
from blind_earth.analysis.tables import read_table, write_table
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.tags import Legend
from blind_earth.digests import file_digest

MEASURES = ("accuracy", "auc")


def analyse_sweep(
    atlas: Atlas, title: str, name: str, maps: Sequence[Path], scores: Sequence[Row] | None
) -> Row:
    """Write one model's mean map and its spread over wordings, and return its row.

    Only cells that every wording answered count, since a mean of fewer would be another thing.
    `scores` may hold the rows of other maps too.
    """
    read = [source.read() for source in sources(list(maps))]
    aligned, notes = align(read, land_first=True)
    answering = [one for one in aligned if one.known.any()]
    notes += [f"{one.map.name} has no answers." for one in aligned if one not in answering]
    grid, labels = aligned[0].grid, aligned[0].map.labels
    total = np.zeros(grid.shape)
    low, high = (np.full(grid.shape, start, np.float32) for start in (1, 0))
    for one in answering:
        probability = one.probability
        total += probability
        low, high = np.minimum(low, probability), np.maximum(high, probability)
    known = ~np.isnan(total) & (len(answering) > 1)
    spread, weights = high - low, areas(grid, known)
    if known.any():
        layers = {
            "sweep_mean": ("mean of", total / len(answering), Legend(label=f"Mean P({labels[0]})")),
            "sweep_spread": (
                "spread over",
                spread,
                Legend(ramp="sequential", label="Highest P minus lowest", high=reach(spread, 1)),
            ),
        }
        with atlas.lock():
            for position, (role, (words, values, legend)) in enumerate(layers.items()):
                write_layer(
                    atlas,
                    role,
                    layer_name(name, name, grid.bounds, grid.shape),
                    grid,
                    values,
                    title=f"{title}: {words} {len(answering)} wordings",
                    group="Sweeps",
                    position=position,
                    of=[one.map.name for one in answering],
                    labels=labels,
                    legend=legend,
                    note=" ".join(notes) or None,
                )
    names = [path.stem for path in maps]
    row = {
        "name": name,
        "title": title,
        "wordings": len(answering),
        "coverage": mean(known.mean(axis=1), grid.row_areas),
        "mean_spread": mean(spread[known], weights),
        "changed_share": mean(calls(low[known]) != calls(high[known]), weights),
        **_spread_of_scores([row for row in scores or () if row["name"] in names]),
        "notes": " ".join(notes) or None,
        "maps": names,
        "map_sha256": [file_digest(path) for path in maps],
    }
    return without_nan(row)


def write_sweeps(atlas: Atlas, rows: Sequence[Row]) -> None:
    """Write analysis/sweeps.csv and .json. Other sweeps stay while their maps are unchanged."""
    if not rows:
        return
    stem, fresh = atlas.analysis / "sweeps", {row["name"] for row in rows}
    with atlas.lock():
        kept = [
            row
            for row in read_table(stem, like=rows[0])
            if row["name"] not in fresh
            and all(
                is_current(atlas, name, digest)
                for name, digest in zip(row["maps"], row["map_sha256"], strict=False)
            )
        ]
        write_table(stem, [*rows, *kept])


def gaps(rows: Sequence[Row], measure: str) -> list[Row]:
    """Each model against the next best, with the wider of their two ranges over wordings."""
    scored = [row for row in rows if row[f"{measure}_range"] is not None]
    found = []
    for better, worse in pairwise(sorted(scored, key=lambda row: -row[f"{measure}_mean"])):
        gap = better[f"{measure}_mean"] - worse[f"{measure}_mean"]
        wording = max(better[f"{measure}_range"], worse[f"{measure}_range"])
        found.append(
            {
                "better": better["title"],
                "worse": worse["title"],
                "gap": gap,
                "wording": wording,
                "exceeds": gap > wording + 1e-9,
            }
        )
    return found


def _spread_of_scores(rows: Sequence[Row]) -> Row:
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
