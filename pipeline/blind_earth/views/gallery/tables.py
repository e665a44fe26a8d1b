"""The gallery's tables of scores: one for each set of maps that can be ranked together."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from blind_earth.analysis.ranking import MIN_CELLS, contests, region_text
from blind_earth.analysis.scope import note_on_coverage, truth_text
from blind_earth.analysis.zone_rows import (
    by_map,
    filled_measures,
    most_cells,
    note_on_intervals,
    zone_order,
    zone_scope,
)
from blind_earth.kinds.registry import tables_of
from blind_earth.scoring.rows import (
    COVERAGE,
    Measure,
    Row,
    ScoreRow,
)
from blind_earth.scoring.truth import NO_TRUTH
from blind_earth.text import one_line

_HINTS = {
    "auc": "AUC and debiased accuracy judge a map's shape, however it leans. Accuracy takes its "
    "answers as they are. A lower Brier score is better.",
    "rank_correlation": "Rank correlation and the debiased mean error (MAE) judge the shape of a "
    "map of numbers. A model that knows how unsure it is has 80% of the truth between q10 and q90.",
    "distance_km_median": "Positions are judged by their great-circle distance from the truth.",
}


def hints(rows: Iterable[ScoreRow]) -> list[str]:
    """How to read the measures that these rows are ranked by."""
    ranking = {tables_of(row).measures(row)[0].key for row in rows}
    return [text for key, text in _HINTS.items() if key in ranking]


def score_tables(scores: Mapping[str, ScoreRow], items: Sequence[Mapping[str, Any]]) -> list[Any]:
    """`items` are the payload's, whose places the rows link to."""
    links = {
        item["id"]: {"index": index, "title": item["title"]}
        for index, item in enumerate(items)
        if item["id"] in scores and scores[item["id"]]["truth"] != NO_TRUTH
    }
    return [_table(one, links) for one in contests(scores[name] for name in links)]


def zone_tables(
    scores: Mapping[str, ScoreRow], rows: Sequence[Row], items: Sequence[Mapping[str, Any]]
) -> list[Any]:
    """For each set of zones and of maps: a line for each zone, with the first of its measures."""
    titles, tables = {item["id"]: item["title"] for item in items}, []
    zonings = dict.fromkeys((row["by"], row["zones_id"]) for row in rows)
    for by, key in zonings:
        maps = by_map(row for row in rows if (row["by"], row["zones_id"]) == (by, key))
        has_namesake = sum(title == by for title, _ in zonings) > 1
        for group in contests(scores[name] for name in maps.keys() & scores.keys() & titles.keys()):
            each = [maps[row["name"]] for row in group]
            for measure in filled_measures(group[0], each)[:1]:
                caption = one_line(f"{measure.title} {zone_scope(by, group[0])}")
                lines = [
                    {
                        "zone": one_line(zone),
                        "cells": most_cells(each, zone),
                        "figures": [_figures(own.get(zone, {}), [measure])[0] for own in each],
                    }
                    for zone in zone_order(each)
                ]
                columns = [measure._replace(heading=titles[row["name"]]) for row in group]
                notes = (
                    note_on_coverage((titles[row["name"]], row["coverage"]) for row in group),
                    note_on_intervals(each, measure),
                    "Other maps were scored in other zones of this name." * has_namesake,
                )
                note = one_line(" ".join(filter(None, notes)))
                tables.append({"caption": caption, "note": note, "columns": columns, "rows": lines})
    return tables


def _table(rows: list[ScoreRow], links: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    first, tables = rows[0], tables_of(rows[0])
    label, main, more = tables.caption(first), tables.measures(first), tables.more_measures(first)
    more += [COVERAGE] * any(row["coverage"] < 1 - 1e-9 for row in rows)
    more += [Measure("inferred_share", "Inferred", ".1%")] * any(row["inferred"] for row in rows)
    # Baselines differ a little with the cells, so they are those of the most complete map.
    fullest = max(rows, key=lambda row: (not row["unranked"], row["answered"]))
    step = fullest["step"]
    sites = f"on the {step:g}° grid" if step else f"at {fullest['points']}"
    region = region_text(first["region"])
    return {
        "caption": one_line(
            f"{label} against {truth_text(first['truth'])}, over {region}"
            + (f" at {step:g}°" if step and first["cells"] < MIN_CELLS else "")
        ),
        "main": main,
        "more": more,
        "has_lean": any(row["verdict_lean"] for row in rows),
        "rows": [
            {
                **links[row["name"]],
                "rank": row["rank"],
                "confusions": [
                    one_line(f"{one['truth']} called {one['answer']} ({one['share']:.1%})")
                    for one in (row.get("confusions") or [])[:3]
                ],
                "main": _figures(row, main),
                "shape": row["verdict_shape"] or "score it again for this",
                "lean": row["verdict_lean"] or "",
                "more": _figures({**row, "inferred_share": row["inferred"] / row["cells"]}, more),
            }
            for row in rows
        ],
        "baseline_note": "a baseline" + f", {sites}" * (len({row["step"] for row in rows}) > 1),
        "baselines": {
            one_line(name): [one.text(values.get(one.key)) for one in main]
            for name, values in tables.baselines(fullest).items()
        },
    }


def _figures(row: ScoreRow, measures: Sequence[Measure]) -> list[Any]:
    return [
        {
            "value": row.get(one.key),
            "text": one.text(row.get(one.key)),
            "interval": [one.text(row.get(f"{one.key}_{end}")) for end in ("low", "high")],
        }
        for one in measures
    ]
