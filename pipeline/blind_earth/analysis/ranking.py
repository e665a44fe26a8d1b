"""Ranking scores, and only like with like."""

import re
from collections.abc import Iterable

from blind_earth.atlas.tags import Tags
from blind_earth.geography.notation import box_text
from blind_earth.grid import Grid
from blind_earth.kinds.registry import tables_of
from blind_earth.places import Layout
from blind_earth.scoring.rows import Row, ScoreRow
from blind_earth.scoring.verdicts import MIN_COVERAGE, is_partial

MIN_CELLS = 400
"""A smaller map is ranked only against maps on the same cells."""
THE_GLOBE = "the globe"


def region_of(grid: Layout, tags: Tags) -> Row:
    """The fields of a row that say where it was asked."""
    name = tags.region or (THE_GLOBE if grid.is_global else bbox_of(grid))
    if isinstance(grid, Grid):
        return {"region": name, "region_id": tags.region_id, "step": grid.step}
    if grid.is_global or (grid.is_like_a_grid and tags.region):
        return {"region": name, "region_id": tags.region_id, "points": grid.source}
    within = f" in {tags.region}" * bool(tags.region)
    return {"region": f"{grid}{within}", "region_id": grid.set_digest[:16], "points": grid.source}


def bbox_of(grid: Layout) -> str:
    return ",".join(f"{edge:.10g}" for edge in grid.bounds)


def region_text(region: str) -> str:
    """A row's region, for people."""
    is_box = re.fullmatch(r"([-\d.e]+,){3}[-\d.e]+", region)
    return box_text([float(edge) for edge in region.split(",")]) if is_box else region


def why_unranked(kind: str, coverage: float) -> str | None:
    if kind == "fitted":
        return "it was fitted to the truth"
    if kind == "derived":
        return "it is a layer, not a model's own map"
    if is_partial(coverage):
        return f"its coverage is under {MIN_COVERAGE:.0%}"
    return None


def contests(rows: Iterable[ScoreRow]) -> list[list[ScoreRow]]:
    """The rows that can be set against each other, each list in the order of its ranks."""
    found: dict[tuple[str, ...], list[ScoreRow]] = {}
    for row in sorted(rows, key=lambda row: (_merit(row), _merit(row, -1), row["name"])):
        # So few cells say more of where they happen to lie than of the model.
        cells = f"{row['bbox']} {row['step']}" if row["cells"] < MIN_CELLS else ""
        key = row["truth_id"], row["region_id"] or row["region"], row["subject"], cells
        found.setdefault(key, []).append(row)
    return [found[key] for key in sorted(found, key=lambda key: (-len(found[key]), key))]


def ranked(rows: Iterable[ScoreRow]) -> list[ScoreRow]:
    """By shape within each contest. Equal scores share a rank."""
    result: list[ScoreRow] = []
    for contest in contests(rows):
        merits = [_merit(row) for row in contest]
        for row, merit in zip(contest, merits, strict=True):
            result.append({**row, "rank": None if merit[0] else merits.index(merit) + 1})
    return result


def shape_of(row: ScoreRow) -> float | None:
    """The measure that ranks it, which no lean changes."""
    shape: float | None = row[tables_of(row).measures(row)[0].key]
    return shape


def _merit(row: ScoreRow, at: int = 0) -> tuple[bool, float]:
    """By one of its measures. The least is the best, and rows that have no rank come last."""
    measure = tables_of(row).measures(row)[at]
    value = row[measure.key]
    return bool(row["unranked"]) or value is None, -round(measure.merit(value or 0), 12)
