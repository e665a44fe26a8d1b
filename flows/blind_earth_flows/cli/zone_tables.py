"""The tables that `score --by` prints."""

from collections.abc import Iterator, Mapping, Sequence

from blind_earth.analysis.scope import note_on_coverage
from blind_earth.analysis.zone_rows import (
    by_map,
    filled_measures,
    most_cells,
    note_on_intervals,
    zone_order,
    zone_scope,
)
from blind_earth.scoring.rows import NONE, Measure, Row, ScoreRow, TextTable
from blind_earth_flows.console import say, say_table

_MOST_ZONES, _MOST_ACROSS, _WIDEST_TITLES = 25, 8, 80
_Each = Sequence[tuple[str, Mapping[str, Row]]]
"""Each map's title, and its rows by zone."""


def paper_tables(groups: Sequence[Sequence[ScoreRow]], rows: Sequence[Row]) -> Iterator[TextTable]:
    """Every zone and interval, for each group of maps that are ranked together."""
    for each, measures, scope, gaps in _tables(groups, rows):
        table = _in_full(each, _zones(each), measures)
        foot = f"Scores {scope}, with 95% intervals.", gaps, table.foot
        yield table._replace(foot=" ".join(filter(None, foot)))


def print_zones(groups: Sequence[Sequence[ScoreRow]], rows: Sequence[Row], details: bool) -> None:
    for at, (each, measures, scope, gaps) in enumerate(_tables(groups, rows)):
        zones = shown = _zones(each)
        if len(zones) > _MOST_ZONES and not details:
            largest = sorted(zones, key=lambda zone: -_cells(each, zone))[:_MOST_ZONES]
            shown = [zone for zone in zones if zone in largest]
        if at:
            say()
        if details or len(each) == 1:
            say(f"Scores {scope}, with 95% intervals")
            table = _in_full(each, shown, measures)
        else:
            say(f"{measures[0].title} {scope}")
            table = _side_by_side(each, shown, measures[0])
        say_table(table.header, table.lines, table.left)
        for note in filter(None, (table.foot, gaps)):
            say(note)
        if len(shown) < len(zones):
            say(f"These are the {len(shown)} largest of {len(zones)} zones. --details shows all.")
        if len(each) > 1 and not details:
            say("Add --details for the intervals and the other scores.")


def _tables(
    groups: Sequence[Sequence[ScoreRow]], rows: Sequence[Row]
) -> Iterator[tuple[_Each, list[Measure], str, str]]:
    """Each with its scope, and a note on its incomplete maps."""
    maps = by_map(rows)
    for group in groups:
        for key in dict.fromkeys(row["zones_id"] for row in group if row["name"] in maps):
            alike = [row for row in group if row.get("zones_id") == key]
            each = [(row["title"], maps[row["name"]]) for row in alike]
            measures = filled_measures(alike[0], (own for _, own in each))
            gaps = note_on_coverage((row["title"], row["coverage"]) for row in alike)
            yield each, measures, zone_scope(rows[0]["by"], alike[0]), gaps


def _zones(each: _Each) -> list[str]:
    return zone_order(own for _, own in each)


def _cells(each: _Each, zone: str) -> int:
    return most_cells((own for _, own in each), zone)


def _in_full(each: _Each, zones: Sequence[str], measures: Sequence[Measure]) -> TextTable:
    lines = [
        [title, zone, f"{own[zone]['cells']:,}", *(m.with_interval(own[zone]) for m in measures)]
        for title, own in each
        for zone in zones
        if zone in own
    ]
    header = ["Map", "Zone", "Cells", *(one.heading for one in measures)]
    return TextTable(header, lines, (0, 1), note_on_intervals((own for _, own in each), *measures))


def _side_by_side(each: _Each, zones: Sequence[str], measure: Measure) -> TextTable:
    def text(own: Mapping[str, Row], zone: str) -> str:
        return measure.text(own.get(zone, {}).get(measure.key)) or NONE

    if len(zones) <= _MOST_ACROSS and sum(map(len, zones)) <= _WIDEST_TITLES:
        lines = [[title, *(text(own, zone) for zone in zones)] for title, own in each]
        return TextTable(["Map", *zones], lines)
    titles, key = [title for title, _ in each], ""
    if sum(map(len, titles)) > _WIDEST_TITLES:
        key = "; ".join(f"{number}: {title}" for number, title in enumerate(titles, 1))
        titles = [str(number) for number in range(1, len(each) + 1)]
    lines = [[one, f"{_cells(each, one):,}", *(text(own, one) for _, own in each)] for one in zones]
    return TextTable(["Zone", "Cells", *titles], lines, foot=key)
