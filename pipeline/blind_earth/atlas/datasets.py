"""Maps as xarray objects."""

import os
from typing import Any

import dask.array
import rioxarray
import xarray as xr

from blind_earth.answers.choice import band_of
from blind_earth.answers.subjects import label_set
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.geotiff import Raster
from blind_earth.errors import InputError
from blind_earth.grid import Grid


def open_map(path: str | os.PathLike[str]) -> xr.Dataset:
    """Read a map or a layer: one variable per band over `lat` and `lon`, with a CRS.

    >>> open_map("atlas/maps/qwen2.5-7b.tif").probability.sel(lat=41, lon=-73)

    `attrs` holds the name, title and kind. All the tags are JSON in the coordinate `tags`, which
    stays with each band, so that a band alone is still scored by the right label. A map with
    many labels also has `probabilities`, over `label`, `lat` and `lon`.
    """
    raster = Raster.open(path)
    read = raster.read_bands(raster.bands)
    bands = {band: (("lat", "lon"), values) for band, values in read.items()}
    dataset = on_grid(bands, raster.grid).assign_coords(tags=_tags(raster))
    dataset = _with_probabilities(dataset, raster.tags.labels)
    return dataset.assign_attrs(name=raster.name, title=raster.tags.title, kind=raster.tags.kind)


def open_atlas(path: str | os.PathLike[str], *, like: str | None = None) -> xr.Dataset:
    """Stack an atlas's maps lazily along a `map` dimension.

    If their grids or labels differ, name a map with `like`: the stack holds those that share its
    own. Without it, an atlas that has maps with two labels gives those.
    """
    rasters = [Raster.open(file) for file in Atlas.existing(path).map_paths()]
    if not rasters:
        raise InputError(f"The atlas {path} has no maps yet. Draw or import one first.")
    if like is None:
        rasters = [one for one in rasters if len(one.tags.labels) == 2] or rasters
    alike: dict[tuple[Grid, frozenset[str]], list[Raster]] = {}
    for raster in rasters:
        alike.setdefault((raster.grid, label_set(raster.tags.labels)), []).append(raster)
    fitting = [maps for maps in alike.values() if like in (None, *(one.name for one in maps))]
    if len(fitting) != 1:
        cause = (
            "holds maps on several grids or of several questions"
            if fitting
            else f"has no map named {like!r}"
        )
        choices = "; ".join(
            f"like={maps[0].name!r} for {grid}" for (grid, _), maps in alike.items()
        )
        raise InputError(f"The atlas {path} {cause}. Say which to use: {choices}.")
    (chosen,) = fitting
    grid, labels = chosen[0].grid, chosen[0].tags.labels
    lazy = [_lazy_bands(one) for one in chosen]
    bands = {
        band: (("map", "lat", "lon"), dask.array.stack([one[band] for one in lazy]))
        for band in chosen[0].tags.answer_kind.band_names
    }
    if len(labels) > 2 and any(one.tags.labels != labels for one in chosen):
        # Each map numbers its answers in its own order.
        each = dask.array.stack([bands[band_of(label)][1] for label in labels])
        answer = dask.array.where(dask.array.isnan(each[0]), float("nan"), each.argmax(axis=0) + 1)
        bands["answer"] = bands["answer"][0], answer.astype("float32")
    return _with_probabilities(on_grid(bands, grid), labels).assign_coords(
        map=[one.name for one in chosen],
        title=("map", [one.tags.title for one in chosen]),
        tags=("map", [_tags(one) for one in chosen]),
    )


def on_grid(variables: dict[str, Any], grid: Grid) -> xr.Dataset:
    """A Dataset with the grid's coordinates, CRS and transform."""
    coords = {
        "lat": ("lat", grid.lats, {"axis": "Y", "units": "degrees_north"}),
        "lon": ("lon", grid.lons, {"axis": "X", "units": "degrees_east"}),
    }
    dataset: xr.Dataset = (
        xr.Dataset(variables, coords).rio.write_crs("EPSG:4326").rio.write_transform(grid.transform)
    )
    return dataset


def _with_probabilities(dataset: xr.Dataset, labels: tuple[str, ...]) -> xr.Dataset:
    if len(labels) == 2 or band_of(labels[0]) not in dataset:
        return dataset
    each = dataset[[band_of(label) for label in labels]].to_dataarray("label")
    stack = each.assign_coords(label=list(labels)).transpose(..., "label", "lat", "lon")
    return dataset.assign(probabilities=stack)


def _tags(raster: Raster) -> str:
    return raster.tags.model_dump_json(exclude_none=True)


def _lazy_bands(raster: Raster) -> dict[str, Any]:
    chunks = {"band": 1, "y": "auto", "x": -1}
    path = raster.path.absolute()
    opened: Any = rioxarray.open_rasterio(path, chunks=chunks, lock=False, parse_coordinates=False)
    return dict(zip(raster.bands, opened.data, strict=True))
