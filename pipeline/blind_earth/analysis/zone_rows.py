"""The scores by zone that an atlas keeps. They hold while their map's own row of scores does."""

from collections.abc import Iterable, Mapping

from blind_earth.analysis.ranking import region_text
from blind_earth.analysis.scope import truth_text
from blind_earth.analysis.score_rows import blank_row
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.table_files import read_table
from blind_earth.kinds.registry import tables_of
from blind_earth.scoring.rows import Measure, Row, ScoreRow

FEWEST_BLOCKS = 5
"""A zone in fewer gets no intervals."""
_TEXTS = ("name", "by", "zone", "zones_id", "truth_id", "cells_sha256")


def stored_zones(atlas: Atlas) -> list[Row]:
    """They may come from someone else's atlas, so those that are not sound are left out."""
    known = blank_row().keys() | _TEXTS
    return [
        row
        for row in read_table(atlas.analysis / "zones", (*_TEXTS, "cells"))
        if row.keys() <= known and isinstance(row["cells"], int)
        if all(_is_sound(key, value) for key, value in row.items())
    ]


def _is_sound(key: str, value: object) -> bool:
    if key in _TEXTS:
        return isinstance(value, str)
    return value is None or (isinstance(value, int | float) and abs(value) < 1e300)


def zones_now(rows: Iterable[Row], scores: Iterable[ScoreRow]) -> list[Row]:
    """Those of maps that have the same cells and truth as then."""
    present = set(map(_identity, scores))
    return [row for row in rows if _identity(row) in present]


def _identity(row: Row) -> tuple[str, ...]:
    return row["name"], row["truth_id"], row["cells_sha256"]


def by_map(rows: Iterable[Row]) -> dict[str, dict[str, Row]]:
    """Rows of one set of zones, by the map's name and then the zone's."""
    found: dict[str, dict[str, Row]] = {}
    for row in rows:
        found.setdefault(row["name"], {})[row["zone"]] = row
    return found


def zone_order(each: Iterable[Mapping[str, Row]]) -> list[str]:
    """The zones of some maps, in the order of the map that has most."""
    return list(dict.fromkeys(zone for own in sorted(each, key=len, reverse=True) for zone in own))


def most_cells(each: Iterable[Mapping[str, Row]], zone: str) -> int:
    """In any of some maps."""
    return int(max(own[zone]["cells"] for own in each if zone in own))


def filled_measures(score: ScoreRow, each: Iterable[Mapping[str, Row]]) -> list[Measure]:
    """Those that some zone has. `score` is the row of one of the maps."""
    rows = [row for own in each for row in own.values()]
    measures = tables_of(score).zone_measures(score)
    return [one for one in measures if any(row.get(one.key) is not None for row in rows)]


def zone_scope(by: str, score: ScoreRow) -> str:
    """For a caption, after what the table holds."""
    return f"by {by}, against {truth_text(score['truth'])}, over {region_text(score['region'])}"


def note_on_intervals(each: Iterable[Mapping[str, Row]], *measures: Measure) -> str:
    """Empty if every score has one."""
    is_lacking = any(
        row.get(one.key) is not None and row.get(f"{one.key}_low") is None
        for own in each
        for row in own.values()
        for one in measures
    )
    return is_lacking * (
        f"A zone has no interval if it lies in under {FEWEST_BLOCKS} of the resampled blocks, or "
        "if they all score alike."
    )
