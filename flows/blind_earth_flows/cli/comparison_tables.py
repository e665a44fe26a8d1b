"""The tables of sweeps and comparisons that `draw` and `compare` print."""

import math
from collections.abc import Sequence

from blind_earth.analysis.compare import Comparison
from blind_earth.analysis.scope import truth_text
from blind_earth.analysis.score_rows import blank_row
from blind_earth.analysis.sweeps import gaps
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map
from blind_earth.grid import Grid
from blind_earth.kinds.interface.comparer import comparer_of
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.kinds.registry import all_tables
from blind_earth.scoring.rows import NONE, Measure, Row, ScoreRow, TextTable, decimal, percent
from blind_earth_flows.console import say, say_table


def print_sweeps(rows: Sequence[Row], atlas: Atlas, scores: Sequence[ScoreRow] = ()) -> None:
    """A table for each question."""
    alike: dict[frozenset[str], list[tuple[Row, AnswerKind]]] = {}
    for row in rows:
        kind = Map.open(atlas.map_path(row["maps"][0])).answer_kind
        alike.setdefault(kind.answer_set, []).append((row, kind))
    for pairs in alike.values():
        row, kind = pairs[0]
        score = next((one for one in scores if one["name"] in row["maps"]), blank_row())
        measures = all_tables()[kind.name].swept_measures(score)
        _print_sweep([one for one, _ in pairs], comparer_of(kind).gap, measures)


def _print_sweep(rows: Sequence[Row], gap: Measure, measures: Sequence[Measure]) -> None:
    measures = measures if any(row["scored"] for row in rows) else ()
    header = ["Model", "Wordings", f"{gap.heading} moves by", "Answer changes on"]
    table = [
        [
            row["title"],
            str(row["wordings"]),
            gap.text(row["mean_spread"]) or NONE,
            percent(row["changed_share"]),
        ]
        for row in rows
    ]
    for one in measures:
        header += [one.heading, "Over wordings"]
        for line, row in zip(table, rows, strict=True):
            line += [one.text(row[f"{one.key}_mean"]) or NONE, one.interval(row, ("min", "max"))]
    say_table(header, table, left=[0])
    for row in rows:
        if row["notes"]:
            say(f"{row['title']}: {row['notes']}")
    if not measures:
        say("Draw whole maps with --score to set the gaps between models against the wordings'.")
    for one in measures:
        for found in gaps(rows, one):
            lead, wording = (
                one.text(found[key]).replace("%", " points") for key in ("gap", "wording")
            )
            verdict = "larger" if found["exceeds"] else "no larger"
            say(
                f"{one.heading}: {found['better']} leads {found['worse']} by {lead}. That is "
                f"{verdict} than the gap between two wordings, {wording}."
            )


def print_pair(found: Comparison) -> None:
    alike, leads = _pair_tables(found)
    say(alike.foot)
    width = max(len(heading) for heading, _ in alike.lines) + 2
    for heading, text in alike.lines:
        say(f"{heading:<{width}}{text}")
    say()
    say(leads.foot)
    say_table(leads.header, leads.lines, leads.left)


def print_similarity(found: Comparison) -> None:
    tables = _similarity_tables(found)
    say(tables[0].foot)
    for table in tables:
        say()
        say_table(table.header, table.lines, table.left)
    if not math.isnan(auc := found.consensus_scores.get("consensus_auc", math.nan)):
        say()
        say(f"Their consensus has an AUC of {decimal(auc)} against {found.truth.description}.")


def paper_tables(found: Comparison) -> list[TextTable]:
    return (_pair_tables if len(found.maps) == 2 else _similarity_tables)(found)


def _pair_tables(found: Comparison) -> list[TextTable]:
    pair, comparer = found.pairs[0], comparer_of(found.maps[0].answer_kind)
    (first, second), gap = found.titles, comparer.gap
    where = f"cells of {found.grid}, by area" if isinstance(found.grid, Grid) else "places"
    alike = [[name, _shown(key, pair[key])] for key, name in sorted(comparer.similarities.items())]
    alike.append([f"{gap.heading} differs by", f"{gap.text(pair[gap.key])} on average"])
    leads = []
    for key, (_, better) in comparer.leads.items():
        measure = comparer.lead(key)._replace(key=f"{key}_difference")
        value, low, high = (pair[measure.key + end] for end in ("", "_low", "_high"))
        shown = measure._replace(form=f"+{measure.form}").in_points(value) or NONE
        verdict = "" if value is None else "no clear difference"
        if low is not None and (low > 0 or high < 0):
            verdict = f"{first if measure.merit(low) > 0 else second} {better}"
        leads.append([measure.heading, shown, measure.interval(pair), verdict])
    both = f"{first} and {second}, on {pair['cells']:,} {where}"
    against = f"The first minus the second, against {truth_text(found.truth.description)}"
    return [
        TextTable(["Measure", "Value"], alike, foot=both),
        TextTable(["", "Difference", "95% interval", "Verdict"], leads, (0, 3), against),
    ]


def _similarity_tables(found: Comparison) -> list[TextTable]:
    numbers = [str(number) for number in range(1, len(found.names) + 1)]
    foot = f"{len(numbers)} maps at {found.grid}" + ", weighted by area" * isinstance(
        found.grid, Grid
    )
    tables = []
    for field, heading in comparer_of(found.maps[0].answer_kind).similarities.items():
        lines = [
            [number, name, *(NONE if math.isnan(one) else _shown(field, one) for one in line)]
            for number, name, line in zip(numbers, found.titles, found.table(field), strict=True)
        ]
        tables.append(TextTable(["#", heading, *numbers], lines, (1,), foot))
    return tables


def _shown(similarity: str, value: float | None) -> str:
    return (percent if similarity == "agreement" else decimal)(value)
