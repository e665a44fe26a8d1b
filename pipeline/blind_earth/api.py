"""The public functions. Each imports its command when it is called, and so loads no other's."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

    from blind_earth.commands.draw import Drawing
    from blind_earth.commands.export import Maps
    from blind_earth.spec.experiment import AnalysisSettings
    from blind_earth.spec.experiment_file import GivenExperiment


def draw(experiment: GivenExperiment) -> Drawing:
    """Draw an experiment's maps, without Prefect, on the caller's Dask client if there is one.

    >>> drawing = draw(Experiment(grid={"step": 6}))
    >>> open_map(drawing.maps[0].path)

    The experiment may also be a dict of its fields, or the path of a YAML file.

    Raises InputError for bad input. If a map is left incomplete, it raises StoppedError after all
    else is done: the error's `drawing` holds the result, and the same call resumes.
    """
    from blind_earth.commands.draw import draw_experiment
    from blind_earth.progress import Progress
    from blind_earth.spec.experiment_file import as_experiment

    folders = [Path(experiment).parent] if isinstance(experiment, str | os.PathLike) else []
    return draw_experiment(as_experiment(experiment), Progress(), key_folders=folders)


def plan(experiment: GivenExperiment) -> pd.DataFrame:
    """What `draw` would ask and cost, with a row for each map. It asks and writes nothing.

    >>> plan({"models": ["openai:gpt-6-luna"], "grid": {"step": 6}})[["to_ask", "cost"]]

    `cost` is in US dollars, and NaN if the price is unknown. Until a method's first run has settled
    its mode, `requests` and `cost` are those of the dearer one.
    """
    import pandas as pd

    from blind_earth.commands.plan import preview
    from blind_earth.spec.experiment_file import as_experiment

    rows = [one.row() for one in preview(as_experiment(experiment)).maps]
    return pd.DataFrame(rows).astype({"cost": float}).set_index("name")


def import_map(
    source: str | os.PathLike[str],
    name: str | None = None,
    *,
    out: str | os.PathLike[str] = "atlas",
    title: str | None = None,
    group: str | None = None,
    note: str | None = None,
    params: int | str | None = None,
    checkpoint: float | str | None = None,
    lat_column: str | None = None,
    lon_column: str | None = None,
    value_column: str | None = None,
    labels: Sequence[str] | None = None,
    question: str | None = None,
    range: Sequence[float] | None = None,
    unit: str | None = None,
    log: bool = False,
    points: bool = False,
    model: str | None = None,
    step: float | None = None,
    bbox: Sequence[float] | None = None,
    region: str | os.PathLike[str] | None = None,
    replace: bool = False,
) -> Path:
    """Turn a table, an array or a GIS file into a map of the atlas `out`, and return its path.

    >>> open_map(import_map("answers.csv", "theirs", title="Their model"))

    The keywords are the flags of `blind-earth import`. Without a name, the map is called after its
    file. Call `report` to bring the views up to date.
    """
    from blind_earth.commands.importing import import_
    from blind_earth.commands.writing import Target
    from blind_earth.importing.options import Options

    options = Options.checked(
        lat_column=lat_column,
        lon_column=lon_column,
        value_column=value_column,
        labels=labels,
        question=question,
        range=range,
        unit=unit,
        log=log,
        points=points,
        model=model,
        step=step,
        bbox=bbox,
        region=None if region is None else os.fspath(region),
        params=params,
        checkpoint=checkpoint,
    )
    target = Target(Path(out), report=False)
    texts: dict[str, Any] = {"name": name, "title": title, "group": group, "note": note}
    return import_([os.fspath(source)], options, target, replace=replace, **texts)[0].path


def report(
    atlas: str | os.PathLike[str] = "atlas", *, coastline: bool | None = None
) -> dict[str, Path]:
    """Rebuild an atlas's pictures, QGIS project and gallery, and return what there is to open.

    >>> report("atlas")["Gallery"]
    """
    from blind_earth.commands import analyse
    from blind_earth.commands.writing import Target

    return analyse.report(Target(Path(atlas)), coastline)


def open_map(path: str | os.PathLike[str]) -> xr.Dataset:
    """Read a map or a layer: one variable per band over `lat` and `lon`, with a CRS.

    >>> open_map("atlas/maps/qwen2.5-7b.tif").probability.sel(lat=41, lon=-73)

    `attrs` holds the name, title and kind. All the tags are JSON in `attrs["tags"]`, also those of
    each band. A map with many labels also has `probabilities`,
    over `label`, `lat` and `lon`. A map of places is over `place`, with the coordinates `lat`,
    `lon` and `name`. Write `["mean"]` and `["median"]`, as a Dataset has methods of those names.

    The map may also be given by its name in the folder `atlas`, or by its URL.
    """
    from blind_earth.atlas.datasets import to_xarray
    from blind_earth.commands.lookup import find_map

    return to_xarray(find_map(path))


def open_atlas(
    path: str | os.PathLike[str], *, like: str | None = None, align: bool = False
) -> xr.Dataset:
    """Stack the maps of an atlas, or of a published one's URL, lazily along a `map` dimension.

    >>> open_atlas("atlas").sortby("params").probability.mean(["lat", "lon"])

    The maps come in the order of their names, with the coordinates `title`, `position`, `params`
    and `checkpoint`. If their grids or labels differ, name a map with `like`: the stack holds those
    that share its own. Without it, an atlas gives its maps of land and water, or else those
    with its commonest two labels. All hold the probability of the same label.

    With `align`, maps on other grids are kept. As in `compare`, each cell of the coarsest grid
    then takes a map's nearest answer, within the box that all cover. Maps of places are cut to
    the smallest table, which all must hold.
    """
    from blind_earth.analysis.stack import stack_maps
    from blind_earth.atlas.maps import Map
    from blind_earth.commands.lookup import find_atlas
    from blind_earth.system.urls import shown

    maps = [Map.open(file) for file in find_atlas(path).map_paths()]
    stack, notes = stack_maps(maps, shown(str(path)), like, align)
    _warn(note.replace("--like ", "like=") for note in notes)
    return stack


def score(
    maps: Any,
    *,
    by: str | os.PathLike[str] | None = None,
    by_column: str | None = None,
    bins: int | None = None,
    truth: str | os.PathLike[str] | None = None,
    lakes_as_water: bool | None = None,
    ice_as_land: bool = False,
    majority: bool = False,
    natural_earth: bool = False,
    truth_column: str | None = None,
    truth_classes: str | None = None,
) -> pd.Series[Any] | pd.DataFrame:
    """Score maps against their built-in truth, or the polygons, raster or table in `truth`.

    >>> score(open_map("atlas/maps/qwen2.5-7b.tif"))["accuracy"]
    >>> score(open_atlas("atlas"))[["rank", "accuracy", "auc"]]
    >>> score("atlas", by="continent").pivot(index="zone", columns="name", values="accuracy")

    Parameters
    ----------
    maps
        A path or a URL, a Dataset from `open_map` or `open_atlas`, a DataArray of answers
        over `lat` and `lon` or over `place`, or a list of these.
    by
        Score each zone: continent, ocean, country, latitude, coast, or a file of polygons, a
        raster or a table of places.
    by_column
        The column, band or variable of that file which holds the zones.
    bins
        Cut its numbers into so many bins of equal area.
    truth_column
        The column, band or variable of `truth` that holds the answers.
    truth_classes
        What a raster's values mean, as in "1=Desert,2=Forest".
    lakes_as_water, ice_as_land
        Lakes and ice shelves are water, unless you say otherwise.
    majority
        Label a cell by most of its area, not by its centre.
    natural_earth
        Take the first of two labels to mean land, where Natural Earth does not know them.

    Returns
    -------
    The fields of `blind-earth score --json`: a Series for one map, and for an atlas, a stack or
    a list, a DataFrame by name, best first. With `by`: one with a row for each map and zone.
    """
    import pandas as pd

    from blind_earth.analysis.zones import Zoning
    from blind_earth.commands import analyse

    settings = _truth(
        truth, lakes_as_water, ice_as_land, majority, natural_earth, truth_column, truth_classes
    )
    scored = analyse.score([maps], settings, zoning=Zoning.of(by, by_column, bins))
    if scored.zones:
        _warn(scored.zone_notes)
        keys = ["name", "by", "zone", "cells"]
        rows = pd.DataFrame(scored.zone_rows, columns=None if scored.zone_rows else keys)
        rows = rows.drop(columns=["truth_id", "cells_sha256"], errors="ignore")
        return rows.astype(dict.fromkeys(rows.columns.difference(keys), float))
    is_stack = isinstance(maps, list | tuple) or "map" in getattr(maps, "dims", ())
    if is_stack or scored.maps[0].is_of_an_atlas:
        return pd.DataFrame(scored.rows).set_index("name").astype({"rank": "Int64"})
    return pd.Series(scored.rows[0], name=scored.rows[0]["name"])


def compare(
    *maps: Any,
    truth: str | os.PathLike[str] | None = None,
    lakes_as_water: bool | None = None,
    ice_as_land: bool = False,
    majority: bool = False,
    natural_earth: bool = False,
    truth_column: str | None = None,
    truth_classes: str | None = None,
    like: str | os.PathLike[str] | None = None,
) -> xr.Dataset:
    """Compare two maps, or find what many share. The arguments are as for `score`.

    `like` names one of the maps, and leaves out those with another grid or other labels.

    >>> pair = compare("atlas/maps/a.tif", "atlas/maps/b.tif")
    >>> pair.difference.plot(), float(pair.agreement)
    >>> compare(open_atlas("atlas")).rank_correlation.to_pandas()

    Returns
    -------
    For two maps: the raster `difference`, the first minus the second, and as scalars `agreement`,
    `rank_correlation`, `accuracy_difference` and the other fields of `blind-earth compare --json`.
    For more: the rasters `consensus` and `disagreement`, and those fields over `map` and `other`.
    Whatever was aligned, or differs in the asking, is warned of and kept in `attrs["notes"]`.
    """
    from blind_earth.commands import analyse

    settings = _truth(
        truth, lakes_as_water, ice_as_land, majority, natural_earth, truth_column, truth_classes
    )
    found, _ = analyse.compare(maps, settings, like)
    _warn(found.notes)
    return found.to_xarray()


def plot(
    *maps: Any,
    view: str = "probability",
    label: str | None = None,
    columns: int | None = None,
    with_truth: bool = False,
    difference: bool = False,
    projection: str = "equirectangular",
    coastline: bool = False,
    graticule: bool = False,
    scores: bool = False,
    against: str | None = None,
    by: str | os.PathLike[str] | None = None,
    by_column: str | None = None,
    bins: int | None = None,
    width: float | str | None = None,
    bbox: Sequence[float] | str | None = None,
    title: str | None = None,
    truth: str | os.PathLike[str] | None = None,
    lakes_as_water: bool | None = None,
    ice_as_land: bool = False,
    majority: bool = False,
    natural_earth: bool = False,
    truth_column: str | None = None,
    truth_classes: str | None = None,
) -> Figure:
    """Draw maps side by side in the order given, or chart their scores.

    >>> plot("atlas/maps/a.tif", "atlas/maps/b.tif", view="debiased").savefig("ladder.pdf")
    >>> plot("atlas", against="params")

    Parameters
    ----------
    maps
        Paths, names, atlases or xarray objects, as for `score`. They need not have been scored.
    view
        probability or mean, debiased, spread, log-odds, stretched, error, outcomes,
        debiased-outcomes, land, mass or status. Several, with commas between them, make a row each.
        With `by`, zones shades each zone by its score.
    label
        For maps with many labels: show this one's probability.
    difference
        For two maps: add a panel of the first minus the second, as `compare` does.
    projection
        equirectangular or equal-earth.
    against
        params or checkpoint: in place of the maps, a chart with a line for each group.
    by, by_column, bins
        As for `score`: in place of the maps, a chart of their scores in each zone.
    width
        Of the whole figure, in millimetres or with a unit: 89, "3.5in". Its text is then of 6 and
        7 points.
    bbox
        West, south, east, north: show only this box.
    truth, lakes_as_water, ice_as_land, majority, natural_earth, truth_column, truth_classes
        As for `score`.

    Returns
    -------
    A matplotlib Figure, whose `axes` are the panels in order. `savefig` keeps text as text.
    """
    from blind_earth.commands import export

    figure, notes = export.figure(
        maps,
        _truth(
            truth, lakes_as_water, ice_as_land, majority, natural_earth, truth_column, truth_classes
        ),
        view=view,
        label=label,
        columns=columns,
        with_truth=with_truth,
        difference=difference,
        projection=projection,
        coastline=coastline,
        graticule=graticule,
        scores=scores,
        against=against,
        by=by,
        by_column=by_column,
        bins=bins,
        width=width,
        bbox=bbox,
        title=title,
    )
    _warn(notes)
    return figure


def to_table(maps: Maps = "atlas", *, replies: bool = False) -> pd.DataFrame:
    """A row for each cell of a map, an atlas or a list of them, by path, name or URL.

    >>> to_table("atlas").groupby("map").probability.mean()

    The columns are `map`, `lat`, `lon`, `name` for places, the bands, and `truth` if scored.
    `probability_of` names the label that `probability` is of: for land and water, always land.
    `replies` adds what a hosted model sent for the cell, as JSON.
    """
    from blind_earth.commands import export

    return export.table(maps, replies)


def _truth(
    truth: str | os.PathLike[str] | None,
    lakes_as_water: bool | None,
    ice_as_land: bool,
    majority: bool,
    natural_earth: bool,
    truth_column: str | None,
    truth_classes: str | None,
) -> AnalysisSettings:
    from blind_earth.spec.experiment import AnalysisSettings

    return AnalysisSettings(
        truth=None if truth is None else Path(truth),
        lakes_as_water=lakes_as_water,
        ice_as_land=ice_as_land,
        majority=majority,
        natural_earth=natural_earth,
        truth_column=truth_column,
        truth_classes=truth_classes,
    )


def _warn(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=3)
