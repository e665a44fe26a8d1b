"""The tables of scores that `score` and `draw` print."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from blind_earth.analysis.ranking import MIN_CELLS, contests, region_text
from blind_earth.analysis.scope import truth_text
from blind_earth.atlas.maps import Map
from blind_earth.atlas.titles import distinct_titles
from blind_earth.kinds.interface.tables import ScoreTables
from blind_earth.kinds.registry import tables_of
from blind_earth.scoring.rows import COVERAGE, NONE, Measure, Row, ScoreRow, TextTable
from blind_earth.scoring.truth import NO_TRUTH
from blind_earth_flows.console import say, say_table


def print_scores(rows: Sequence[ScoreRow], files: Mapping[str, Path], details: bool = True) -> None:
    """`files` are the maps, by the rows' names."""
    groups = titled_contests(rows, files)
    if len(groups) > 1:
        say("These maps differ in truth, labels or cells, so each set is ranked by itself.\n")
    for at, group in enumerate(groups):
        if at:
            say()
        tables = tables_of(group[0])
        _print_ranking(group, tables)
        more = _intervals(group, tables), *_baselines(group, tables), *tables.details(group)
        for table in (one for one in more if one.lines and details):
            say()
            say_table(table.header, table.lines, table.left)
            if table.foot:
                say(table.foot)
        if notes := notes_on(group):
            say("\n" + "\n".join(notes))
    if not details:
        say("Add --details for the intervals, the baselines and the scores by place or label.")


def paper_tables(groups: Sequence[Sequence[ScoreRow]], details: bool) -> Iterator[TextTable]:
    """Each ranking as one table, with its intervals and its baselines."""
    for rows in (one for one in groups if one[0]["truth"] != NO_TRUTH):
        tables = tables_of(rows[0])
        measures = tables.measures(rows[0])
        more = [COVERAGE] * any(row["coverage"] < 1 - 1e-9 for row in rows)
        lines = [
            [
                row["title"],
                str(row["rank"] or NONE),
                *(m.with_interval(row) for m in measures + more),
            ]
            for row in rows
        ]
        foot = f"{_scope(rows, tables)}, with 95% intervals."
        # Baselines differ a little with the cells, so they are those of the most complete map.
        fullest = max(rows, key=lambda row: (not row["unranked"], row["answered"]))
        for table in _baselines([fullest], tables):
            lines += [[name, "baseline", *texts, *[""] * len(more)] for name, *texts in table.lines]
        if len(list(_baselines(rows, tables))) > 1:
            foot += f" The baselines are those of {fullest['title']}."
        yield TextTable(["Map", "Rank", *_headings(measures + more)], lines, foot=foot)
        yield from tables.details(rows) if details else ()


def titled_contests(rows: Sequence[ScoreRow], files: Mapping[str, Path]) -> list[list[ScoreRow]]:
    return [_titled(contest, files) for contest in contests(rows)]


def _titled(rows: Sequence[ScoreRow], files: Mapping[str, Path]) -> list[ScoreRow]:
    """With the titles that tell the maps apart, and the number of samples."""
    titles = distinct_titles([Map.open(files[row["name"]]) for row in rows])
    samples = (f"n={row['samples']}" * bool(row["samples"]) for row in rows)
    return [
        {**row, "title": title if count in title else f"{title} ({count})"}
        for row, title, count in zip(rows, titles, samples, strict=True)
    ]


def _scope(rows: Sequence[ScoreRow], tables: ScoreTables) -> str:
    region = region_text(rows[0]["region"])
    is_by_area = any(row["step"] for row in rows)
    if is_by_area and rows[0]["cells"] < MIN_CELLS:
        region += f" at {rows[0]['step']:g}°"
    where = region + ", by area" * is_by_area
    against = f"Against {truth_text(rows[0]['truth'])}, over {where}, best {tables.ranked_by} first"
    return "Without a truth" if rows[0]["truth"] == NO_TRUTH else against


def _print_ranking(rows: Sequence[ScoreRow], tables: ScoreTables) -> None:
    measures = tables.measures(rows[0])
    say(_scope(rows, tables))
    table = [
        [
            row["title"],
            str(row["rank"] or NONE),
            *_texts(row, measures),
            row["verdict_shape"] or "",
            row["verdict_lean"] or "",
        ]
        for row in rows
    ]
    header = ["Map", "#", *_headings(measures), "Shape", "Lean"]
    width = len(header) - (not any(row["verdict_lean"] for row in rows))
    say_table(
        header[:width], [line[:width] for line in table], [0, *range(2 + len(measures), width)]
    )


def _intervals(rows: Sequence[ScoreRow], tables: ScoreTables) -> TextTable:
    measures, more = tables.measures(rows[0]), [*tables.more_measures(rows[0]), COVERAGE]
    lines = [
        [row["title"], *(one.interval(row) for one in measures), *_texts(row, more), row["name"]]
        for row in rows
    ]
    header = ["95% intervals", *_headings(measures + more), "Name"]
    return TextTable(header, lines, (0, len(header) - 1))


def _baselines(rows: Sequence[ScoreRow], tables: ScoreTables) -> Iterator[TextTable]:
    """Baselines are of a map's own cells, so maps on the same cells share a table."""
    measures = tables.measures(rows[0])
    sharing: dict[tuple[tuple[str, ...], ...], list[str]] = {}
    for row in (row for row in rows if any(row[one.key] is not None for one in measures)):
        lines = ((name, *_texts(own, measures)) for name, own in tables.baselines(row).items())
        sharing.setdefault(tuple(lines), []).append(row["title"])
    for table, titles in sharing.items():
        whose = f" for {titles[0]}" + f" and {len(titles) - 1} more" * (len(titles) > 1)
        yield TextTable(["Baselines" + whose * (len(sharing) > 1), *_headings(measures)], table)


def _headings(measures: Sequence[Measure]) -> list[str]:
    return [one.heading for one in measures]


def _texts(row: Row, measures: Sequence[Measure]) -> list[str]:
    return [one.text(row.get(one.key)) or NONE for one in measures]


def notes_on(rows: Sequence[ScoreRow]) -> list[str]:
    notes = [f"{row['title']} is not ranked: {row['unranked']}." for row in rows if row["unranked"]]
    notes += [f"{row['title']}: {row['notes']}" for row in rows if row["notes"]]
    ranks = [row["rank"] for row in rows if row["rank"]]
    if any(rank != 1 + sum(other < rank for other in ranks) for rank in ranks):
        notes.append("The ranks count the atlas's other scored maps too.")
    steps = sorted({row["step"] for row in rows if row["step"]})
    cells = [f"{step:g}°" for step in steps] + sorted({row["points"] for row in rows} - {None})
    if len(cells) > 1 and (steps or len({row["cells"] for row in rows}) > 1):
        notes.append(
            f"Each map is scored on its own grid, and their steps differ: {', '.join(cells)}."
        )
    return notes
