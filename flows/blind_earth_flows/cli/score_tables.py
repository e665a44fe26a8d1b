"""The tables of scores, sweeps and comparisons that `score`, `draw` and `compare` print."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from blind_earth.analysis.binary.places import key_of
from blind_earth.analysis.compare import Comparison
from blind_earth.analysis.ranking import contests
from blind_earth.analysis.rows import Row, ScoreRow
from blind_earth.analysis.sweeps import gaps
from blind_earth.geography.natural_earth import names
from blind_earth_flows.console import say, say_table

NONE = "-"
_ARTEFACTS = {
    "Confidence": "confidence",
    "Cross": "cross",
    "Row streaks": "streaks_rows",
    "Column streaks": "streaks_columns",
    "N-S mirror": "mirror_north_south",
    "E-W mirror": "mirror_east_west",
    "Hemispheres": "hemisphere_share",
}


def print_scores(rows: Sequence[ScoreRow]) -> None:
    groups = contests(rows)
    if len(groups) > 1:
        say("These maps differ in truth, region or labels, so each set is ranked by itself.\n")
    for at, group in enumerate(groups):
        if at:
            say()
        _print_ranking(group)
        _print_baselines(group)
        _print_places(group)
        _print_fields("Artefacts", group, _ARTEFACTS, decimal)
        _print_notes(group)


def print_sweeps(rows: Sequence[Row]) -> None:
    scored = any(row["scored"] for row in rows)
    header = ["Model", "Wordings", "P moves by", "Answer changes on"]
    header += ["Accuracy", "Over wordings", "AUC", "Over wordings"]
    table = [
        [
            row["title"],
            str(row["wordings"]),
            decimal(row["mean_spread"]),
            percent(row["changed_share"]),
            percent(row["accuracy_mean"]),
            span(row, "accuracy_min", "accuracy_max", as_percent=True),
            decimal(row["auc_mean"]),
            span(row, "auc_min", "auc_max", as_percent=False),
        ]
        for row in rows
    ]
    width = len(header) if scored else 4
    say_table(header[:width], [line[:width] for line in table], left=[0])
    for row in rows:
        if row["notes"]:
            say(f"{row['title']}: {row['notes']}")
    if not scored:
        say("Draw whole maps with --score to set the gaps between models against the wordings'.")
    for measure, name, show in (("accuracy", "Accuracy", _points), ("auc", "AUC", decimal)):
        for gap in gaps(rows, measure):
            verdict = "larger" if gap["exceeds"] else "no larger"
            say(
                f"{name}: {gap['better']} leads {gap['worse']} by {show(gap['gap'])}. That is "
                f"{verdict} than the gap between two wordings, {show(gap['wording'])}."
            )


def print_pair(found: Comparison) -> None:
    pair = found.pairs[0]
    first, second = found.names
    say(f"{first} and {second}, on {pair['cells']:,} cells of {found.grid}, by area")
    say(f"Agreement         {percent(pair['agreement'])}")
    say(f"Rank correlation  {decimal(pair['rank_correlation'])}")
    say(f"P differs by      {decimal(pair['mean_absolute_difference'])} on average")
    say()
    say(f"The first minus the second, against {found.truth.description}")
    table = []
    for name, key in (("Accuracy, in points", "accuracy_difference"), ("AUC", "auc_difference")):
        value, low, high = (pair[key + end] for end in ("", "_low", "_high"))
        points = key.startswith("accuracy")
        shown = NONE if value is None else f"{100 * value:+z.1f}" if points else f"{value:+z.3f}"
        verdict = "no clear difference"
        if low is not None and (low > 0 or high < 0):
            verdict = f"{first if low > 0 else second} is better"
        bounds = span(pair, f"{key}_low", f"{key}_high", as_percent=points)
        table.append([name, shown, bounds, verdict])
    say_table(["", "Difference", "95% interval", "Verdict"], table, left=[0, 3])


def print_similarity(found: Comparison) -> None:
    numbers = [str(number) for number in range(1, len(found.names) + 1)]
    say(f"{len(numbers)} maps at {found.grid}, weighted by area")
    for heading, field, show in (
        ("Rank correlation", "rank_correlation", decimal),
        ("Agreement", "agreement", percent),
    ):
        table = [
            [number, name, *(NONE if math.isnan(value) else show(value) for value in line)]
            for number, name, line in zip(numbers, found.names, found.table(field), strict=True)
        ]
        say()
        say_table(["#", heading, *numbers], table, left=[1])
    if not math.isnan(found.consensus_auc):
        say()
        auc, truth = decimal(found.consensus_auc), found.truth.description
        say(f"Their consensus has an AUC of {auc} against {truth}.")


def percent(value: float | None) -> str:
    return NONE if value is None else f"{value:.1%}"


def decimal(value: float | None) -> str:
    return NONE if value is None else f"{value:z.3f}"


def span(row: Mapping[str, Any], low: str, high: str, *, as_percent: bool) -> str:
    if row[low] is None:
        return NONE
    if as_percent:
        return f"{100 * row[low]:z.1f} to {100 * row[high]:z.1f}"
    return f"{decimal(row[low])} to {decimal(row[high])}"


def _points(fraction: float | None) -> str:
    return f"{100 * (fraction or 0):.1f} points"


def _with_auc(accuracy: float | None, auc: float | None) -> str:
    return f"{percent(accuracy)}, AUC {decimal(auc)}"


def _print_ranking(rows: Sequence[ScoreRow]) -> None:
    say(f"Against {rows[0]['truth']}, over {rows[0]['region']}, weighted by area")
    share = f"Says {rows[0]['labels'].partition(',')[0]}"
    header = ["#", "Map", "Accuracy", "95% interval", "AUC", "95% interval", "Brier", share]
    table = [
        [
            str(row["rank"] or NONE),
            row["name"],
            percent(row["accuracy"]),
            span(row, "accuracy_low", "accuracy_high", as_percent=True),
            decimal(row["auc"]),
            span(row, "auc_low", "auc_high", as_percent=False),
            decimal(row["brier"]),
            percent(row["land_share"]),
            percent(row["coverage"]),
            row["verdict"],
            row["title"] if row["title"] != row["name"] else "",
        ]
        for row in rows
    ]
    # The names of a sweep differ only by a hash, so the titles say which wording is which.
    header += ["Coverage", "Verdict", "Title" if any(line[-1] for line in table) else ""]
    say_table(header, table, left=[1, 9, 10])


def _print_baselines(rows: Sequence[ScoreRow]) -> None:
    """Baselines are of a map's own cells, so maps on the same cells share a line."""
    sharing: dict[tuple[str, ...], list[str]] = {}
    for row in rows:
        if row["answered"]:
            figures = (
                percent(row["baseline_always_water"]),
                _with_auc(row["baseline_hemispheres"], row["baseline_hemispheres_auc"]),
                _with_auc(row["baseline_latitude"], row["baseline_latitude_auc"]),
            )
            sharing.setdefault(figures, []).append(row["name"])
    table = [
        [maps[0] + f" and {len(maps) - 1} more" * (len(maps) > 1), *figures]
        for figures, maps in sharing.items()
    ]
    if table:
        always = f"Always {rows[0]['labels'].partition(',')[2]}"
        say()
        say_table(["Baselines for", always, "Hemispheres", "Latitude alone"], table, left=[0])


def _print_places(rows: Sequence[ScoreRow]) -> None:
    for heading, places in (
        ("Accuracy on land", [*names("continents"), "Interior", "Coast"]),
        ("Accuracy on water", [*names("oceans"), "Open water"]),
    ):
        fields = {
            one.removesuffix(" Ocean").replace("North", "N.").replace("South ", "S. "): key_of(one)
            for one in places
        }
        _print_fields(heading, rows, fields, percent)


def _print_fields(
    heading: str,
    rows: Sequence[Mapping[str, Any]],
    fields: dict[str, str],
    show: Callable[[float | None], str],
) -> None:
    filled = {name: key for name, key in fields.items() if any(r[key] is not None for r in rows)}
    if filled:
        say()
        table = [[row["name"], *(show(row[key]) for key in filled.values())] for row in rows]
        say_table([heading, *filled], table, left=[0])


def _print_notes(rows: Sequence[ScoreRow]) -> None:
    notes = [f"{row['name']} is not ranked: {row['unranked']}." for row in rows if row["unranked"]]
    notes += [f"{row['name']}: {row['notes']}" for row in rows if row["notes"]]
    ranks = [row["rank"] for row in rows if row["rank"]]
    if any(rank != 1 + sum(other < rank for other in ranks) for rank in ranks):
        notes.append("The ranks count the atlas's other scored maps too.")
    steps = sorted({row["step"] for row in rows})
    if len(steps) > 1:
        listed = ", ".join(f"{step:g}°" for step in steps)
        notes.append(f"Each map is scored on its own grid, and their steps differ: {listed}.")
    if notes:
        say()
    for note in notes:
        say(note)
