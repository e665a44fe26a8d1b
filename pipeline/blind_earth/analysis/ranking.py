"""Ranking scores, and only like with like."""

from collections.abc import Iterable

from blind_earth.analysis.rows import ScoreRow
from blind_earth.grid import Grid

MIN_COVERAGE = 0.95


def region_of(grid: Grid) -> str:
    """Grids that differ only by half a cell at the edge of the globe cover the same region."""
    if min(grid.cols * grid.step / 360, 1) * grid.row_areas.sum() / 2 >= 0.99:
        return "the globe"
    return ",".join(f"{edge:.10g}" for edge in grid.bounds)


def why_unranked(kind: str, coverage: float) -> str | None:
    if kind == "fitted":
        return "it was fitted to the truth"
    if kind == "derived":
        return "it is a layer, not a model's own map"
    if coverage < MIN_COVERAGE - 1e-9:
        return f"its coverage is under {MIN_COVERAGE:.0%}"
    return None


def contests(rows: Iterable[ScoreRow]) -> list[list[ScoreRow]]:
    """The rows that can be set against each other: one truth, one region and one subject."""
    found: dict[tuple[str, str, str], list[ScoreRow]] = {}
    for row in rows:
        found.setdefault((row["truth_id"], row["region"], row["subject"]), []).append(row)
    return [found[key] for key in sorted(found, key=lambda key: (-len(found[key]), key))]


def ranked(rows: Iterable[ScoreRow]) -> list[ScoreRow]:
    """By accuracy and then AUC, within each contest. Equal scores share a rank."""

    def merit(row: ScoreRow) -> tuple[bool, float, float]:
        accuracy, auc = (round(value or 0, 12) for value in (row["accuracy"], row["auc"]))
        return row["unranked"] is not None, -accuracy, -auc

    result: list[ScoreRow] = []
    for contest in contests(rows):
        merits = sorted(map(merit, contest))
        for row in sorted(contest, key=lambda row: (merit(row), row["name"])):
            rank = None if row["unranked"] else merits.index(merit(row)) + 1
            result.append({**row, "rank": rank})
    return result
