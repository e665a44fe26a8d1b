"""`blind-earth import`."""

from pathlib import Path

from blind_earth.atlas.folder import Atlas
from blind_earth_flows.cli.report import refresh
from blind_earth_flows.console import complain, say


def run(
    source: str,
    /,
    *,
    name: str,
    out: Path = Path("atlas"),
    title: str | None = None,
    group: str | None = None,
    note: str | None = None,
    params: str | None = None,
    checkpoint: str | None = None,
    lat_column: str | None = None,
    lon_column: str | None = None,
    value_column: str | None = None,
    labels: str | None = None,
    question: str | None = None,
    model: str | None = None,
    step: float | None = None,
    bbox: str | None = None,
    replace: bool = False,
    no_report: bool = False,
) -> None:
    """Turn a table of points, an array or a GeoTIFF into a map.

    Args:
        source: A file or a URL: CSV, JSON, JSON Lines, Parquet, .npz or a GeoTIFF.
        name: The map's file name.
        out: The atlas folder.
        title: What pictures call the map.
        group: Maps of one group are shown together.
        note: Shown with the map: a good place for its credit and licence.
        params: The model's size, such as 7B, for a chart against size.
        checkpoint: Its step of training, for a chart against checkpoints.
        lat_column: The column of latitudes, if its name is unusual.
        lon_column: The column of longitudes, if its name is unusual.
        value_column: The column of probabilities or answers. For a GeoTIFF, the band.
        labels: The answers, if not Land,Water. Of two, probabilities are those of the first.
        question: Take the labels of a built-in question: continent-or-ocean, continent or country.
        model: Whose rows to take, where the column `model` names several.
        step: The cell size in degrees, for points too sparse to show it.
        bbox: West,south,east,north of the whole grid, for points that cover only part of it.
        replace: Replace a different import of the same name. A drawn map is never replaced.
        no_report: Leave the pictures, QGIS project and gallery as they are.
    """
    from blind_earth.importing.importer import import_map
    from blind_earth.importing.options import Options

    options = Options.checked(
        lat_column=lat_column,
        lon_column=lon_column,
        value_column=value_column,
        labels=labels,
        question=question,
        model=model,
        step=step,
        bbox=bbox,
        params=params,
        checkpoint=checkpoint,
    )
    atlas = Atlas(out)
    done = import_map(
        source, atlas, name, options, title=title, group=group, note=note, replace=replace
    )
    for remark in done.notes:
        complain(f"Note: {remark}")
    say(f"{done.path}: {done.grid}, {done.answered:,} of {done.grid.size:,} cells answered")
    if not no_report:
        refresh(atlas)
