"""`blind-earth compare`."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING

from blind_earth.atlas.folder import Atlas
from blind_earth_flows.cli.flags import ScoringFlags
from blind_earth_flows.cli.report import refresh
from blind_earth_flows.console import (
    NONE,
    complain,
    decimal,
    percent,
    say,
    say_json,
    say_table,
    span,
)

if TYPE_CHECKING:
    from blind_earth.analysis.compare import Comparison


def run(
    *maps: Path, json: bool = False, out: Path | None = None, flags: ScoringFlags = ScoringFlags()
) -> None:
    """Compare two maps, or find what many share, and add the layers to their atlas.

    Args:
        maps: Two maps or more, or an atlas. Default: atlas.
        json: Print one object, with every pair of maps.
        out: The atlas that gets the layers. Default: the first that holds one of the maps.
    """
    from blind_earth.analysis.compare import compare_inputs
    from blind_earth.analysis.inputs import map_inputs
    from blind_earth.analysis.outputs.comparisons import write_comparison
    from blind_earth.analysis.truth import Truth

    given = map_inputs(maps or Path("atlas"))
    found = compare_inputs(given, Truth.of(flags.analysis))
    homes = (Atlas.holding(source.path) for source in given if source.path)
    atlas = Atlas(out) if out else next(filter(None, homes), None)
    written = write_comparison(atlas, found) if atlas else []
    for note in found.notes:
        complain(f"Warning: {note}")
    if json:
        say_json({**found.summary(), "files": written})
    else:
        (_print_pair if len(given) == 2 else _print_many)(found)
    for path in written:
        complain(f"{'Written:':<15}{path}")
    if atlas is None:
        complain("Note: the maps are in no atlas, so no layer was written. Name one with --out.")
    elif not flags.no_report:
        refresh(atlas)


def _print_pair(found: Comparison) -> None:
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


def _print_many(found: Comparison) -> None:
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
