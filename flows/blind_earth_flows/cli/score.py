"""`blind-earth score`, and the tables that `draw` prints too."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from blind_earth_flows.cli.console import complain, say, say_json
from blind_earth_flows.cli.figures import NONE, decimal, percent, printable, say_table, span

Row = dict[str, Any]


def run(
    *paths: Path,
    json: bool = False,
    truth: Path | None = None,
    lakes_as_water: bool = False,
    ice_as_land: bool = False,
    majority: bool = False,
    no_report: bool = False,
) -> None:
    """Score maps against Natural Earth, and add the scores and error layers to their atlas.

    Parameters
    ----------
    paths
        Maps, or an atlas. Default: atlas.
    json
        Print a list with one object per map.
    truth
        Polygons to use in place of Natural Earth. The first label is what lies inside them.
    lakes_as_water
        Count lakes as water.
    ice_as_land
        Count ice shelves as land.
    majority
        Label a cell by most of its area, not its centre.
    no_report
        Leave the pictures, QGIS project and gallery as they are.
    """
    from blind_earth.analysis.scoring import score_paths
    from blind_earth.experiment import AnalysisSettings

    settings = AnalysisSettings(
        truth=truth, lakes_as_water=lakes_as_water, ice_as_land=ice_as_land, majority=majority
    )
    rows, atlases, loose = score_paths(paths or [Path("atlas")], settings)
    (say_json if json else print_scores)(rows)
    for path in loose:
        complain(f"Note: {path} is not among an atlas's maps, so nothing was written for it.")
    for atlas in atlases:
        complain(f"{'Scores:':<15}{atlas.analysis / 'scores.csv'}")
        if not no_report:
            from blind_earth_flows.cli.report import refresh

            refresh(atlas)


def print_scores(rows: Sequence[Row]) -> None:
    from blind_earth.analysis.ranking import contests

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
    from blind_earth.analysis.sweeps import gaps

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
            say(printable(f"{row['title']}: {row['notes']}"))
    if not scored:
        say("Draw whole maps with --score to set the gaps between models against the wordings'.")
    for measure, name, show in (("accuracy", "Accuracy", _points), ("auc", "AUC", decimal)):
        for gap in gaps(rows, measure):
            verdict = "larger" if gap["exceeds"] else "no larger"
            say(
                printable(
                    f"{name}: {gap['better']} leads {gap['worse']} by {show(gap['gap'])}. That is "
                    f"{verdict} than the gap between two wordings, {show(gap['wording'])}."
                )
            )


_ARTEFACTS = {
    "Confidence": "confidence",
    "Cross": "cross",
    "Row streaks": "streaks_rows",
    "Column streaks": "streaks_columns",
    "N-S mirror": "mirror_north_south",
    "E-W mirror": "mirror_east_west",
    "Hemispheres": "hemisphere_share",
}


def _points(fraction: float | None) -> str:
    return f"{100 * (fraction or 0):.1f} points"


def _print_ranking(rows: Sequence[Row]) -> None:
    say(printable(f"Against {rows[0]['truth']}, over {rows[0]['region']}, weighted by area"))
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


def _print_baselines(rows: Sequence[Row]) -> None:
    """Baselines are of a map's own cells, so maps on the same cells share a line."""
    sharing: dict[tuple[str, ...], list[str]] = {}
    for row in rows:
        if row["answered"]:
            fitted = (
                f"{percent(row[key])}, AUC {decimal(row[f'{key}_auc'])}"
                for key in ("baseline_hemispheres", "baseline_latitude")
            )
            figures = percent(row["baseline_always_water"]), *fitted
            sharing.setdefault(figures, []).append(row["name"])
    table = [
        [names[0] + f" and {len(names) - 1} more" * (len(names) > 1), *figures]
        for figures, names in sharing.items()
    ]
    if table:
        always = f"Always {rows[0]['labels'].partition(',')[2]}"
        say()
        say_table(["Baselines for", always, "Hemispheres", "Latitude alone"], table, left=[0])


def _print_places(rows: Sequence[Row]) -> None:
    from blind_earth.analysis.places import key_of
    from blind_earth.geography.natural_earth import names

    for heading, places in (
        ("Accuracy on land", [*names("continents"), "Interior", "Coast"]),
        ("Accuracy on water", [*names("oceans"), "Open water"]),
    ):
        fields = {
            place.removesuffix(" Ocean").replace("North", "N.").replace("South ", "S. "): key
            for place, key in zip(places, map(key_of, places), strict=True)
        }
        _print_fields(heading, rows, fields, percent)


def _print_fields(
    heading: str, rows: Sequence[Row], fields: dict[str, str], show: Callable[[float | None], str]
) -> None:
    filled = {name: key for name, key in fields.items() if any(r[key] is not None for r in rows)}
    if filled:
        say()
        table = [[row["name"], *(show(row[key]) for key in filled.values())] for row in rows]
        say_table([heading, *filled], table, left=[0])


def _print_notes(rows: Sequence[Row]) -> None:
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
        say(printable(note))
