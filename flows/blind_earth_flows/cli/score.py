"""`blind-earth score`."""

from pathlib import Path

from blind_earth_flows.cli.flags import ScoringFlags
from blind_earth_flows.cli.report import refresh
from blind_earth_flows.console import complain, say_json


def run(*paths: Path, json: bool = False, flags: ScoringFlags = ScoringFlags()) -> None:
    """Score maps against Natural Earth, and add the scores and error layers to their atlas.

    Args:
        paths: Maps, or an atlas. Default: atlas.
        json: Print a list with one object per map.
    """
    from blind_earth.analysis.outputs.scores import score_paths
    from blind_earth_flows.cli.score_tables import print_scores

    rows, files, atlases, loose = score_paths(paths or [Path("atlas")], flags.analysis)
    if json:
        say_json(rows)
    else:
        print_scores(rows, files)
    for path in loose:
        complain(f"Note: {path} is not among an atlas's maps, so nothing was written for it.")
    for atlas in atlases:
        complain(f"{'Scores:':<15}{atlas.analysis / 'scores.csv'}")
        if not flags.no_report:
            refresh(atlas)
