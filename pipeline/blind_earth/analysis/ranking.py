"""Ranking scores, and only like with like."""

import re
from collections.abc import Iterable

from blind_earth.analysis.rows import ScoreRow
from blind_earth.atlas.tags import Tags
from blind_earth.grid import Grid
from blind_earth.notation import box_text

MIN_COVERAGE = 0.95
THE_GLOBE = "the globe"


def region_of(grid: Grid, tags: Tags) -> str:
    if tags.region:
        return tags.region
    return THE_GLOBE if grid.is_global else ",".join(f"{edge:.10g}" for edge in grid.bounds)


def region_text(region: str) -> str:
    """A row's region, for people."""
    is_box = re.fullmatch(r"([-\d.e]+,){3}[-\d.e]+", region)
    return box_text([float(edge) for edge in region.split(",")]) if is_box else region


def is_partial(coverage: float) -> bool:
    return coverage < MIN_COVERAGE - 1e-9


def why_unranked(kind: str, coverage: float) -> str | None:
    if kind == "fitted":
        return "it was fitted to the truth"
    if kind == "derived":
        return "it is a layer, not a model's own map"
    if is_partial(coverage):
        return f"its coverage is under {MIN_COVERAGE:.0%}"
    return None


def contests(rows: Iterable[ScoreRow]) -> list[list[ScoreRow]]:
    """The rows that can be set against each other: one truth, one region and one subject."""
    found: dict[tuple[str, str, str], list[ScoreRow]] = {}
    for row in rows:
        found.setdefault(
            (row["truth_id"], row["region_id"] or row["region"], row["subject"]), []
        ).append(row)
    return [found[key] for key in sorted(found, key=lambda key: (-len(found[key]), key))]


def ranked(rows: Iterable[ScoreRow]) -> list[ScoreRow]:
    """By accuracy and then AUC within each contest, with both ranks. Equal scores share a rank."""
    result: list[ScoreRow] = []
    for contest in contests(rows):
        merits, aucs = sorted(map(_by_accuracy, contest)), sorted(map(_by_auc, contest))
        for row in sorted(contest, key=lambda row: (_by_accuracy(row), row["name"])):
            rank = None if row["unranked"] else merits.index(_by_accuracy(row)) + 1
            rank_auc = rank and shape_of(row) is not None and aucs.index(_by_auc(row)) + 1
            result.append({**row, "rank": rank, "rank_auc": rank_auc or None})
    return result


def in_order_of_auc(contest: Iterable[ScoreRow]) -> list[ScoreRow]:
    """As tables for people have them."""
    return sorted(contest, key=lambda row: (_by_auc(row), _by_accuracy(row), row["name"]))


def shape_of(row: ScoreRow) -> float | None:
    """Its AUC. Many labels have none, and their debiased accuracy takes its place."""
    return row["accuracy_debiased"] if row["auc"] is None else row["auc"]


def _by_auc(row: ScoreRow) -> tuple[bool, float]:
    return row["unranked"] is not None, -round(shape_of(row) or 0, 12)


def _by_accuracy(row: ScoreRow) -> tuple[bool, float, float]:
    unranked, auc = _by_auc(row)
    return unranked, -round(row["accuracy"] or 0, 12), auc
