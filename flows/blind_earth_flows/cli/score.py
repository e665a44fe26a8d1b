"""`blind-earth score`."""

from pathlib import Path

from blind_earth.experiment import AnalysisSettings
from blind_earth_flows.cli.report import refresh
from blind_earth_flows.console import complain, say_json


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
    from blind_earth.analysis.outputs.scores import score_paths
    from blind_earth_flows.cli.score_tables import print_scores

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
            refresh(atlas)
