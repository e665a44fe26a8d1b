"""Maps as xarray objects."""

import os
from typing import Any

import dask.array
import rioxarray
import xarray as xr

from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.geotiff import Raster
from blind_earth.errors import InputError
from blind_earth.grid import Grid


def open_map(path: str | os.PathLike[str]) -> xr.Dataset:
    """Read a map or a layer: one variable per band over `lat` and `lon`, with a CRS.

    >>> open_map("atlas/maps/qwen2.5-7b.tif").probability.sel(lat=41, lon=-73)

    `attrs` holds the name, title and kind. All the tags are JSON in the coordinate `tags`, which
    stays with each band, so that a band alone is still scored by the right label.
    """
    raster = Raster.open(path)
    read = raster.read_bands(raster.bands)
    bands = {band: (("lat", "lon"), values) for band, values in read.items()}
    dataset = on_grid(bands, raster.grid).assign_coords(tags=_tags(raster))
    return dataset.assign_attrs(name=raster.name, title=raster.tags.title, kind=raster.tags.kind)


def open_atlas(path: str | os.PathLike[str], *, like: str | None = None) -> xr.Dataset:
    """Stack an atlas's maps lazily along a `map` dimension.

    If their grids differ, name a map with `like`: the stack holds the maps that share its grid.
    """
    rasters = [Raster.open(file) for file in Atlas.existing(path).map_paths()]
    if not rasters:
        raise InputError(f"The atlas {path} has no maps yet. Draw or import one first.")
    by_grid: dict[Grid, list[Raster]] = {}
    for raster in rasters:
        by_grid.setdefault(raster.grid, []).append(raster)
    grids = {raster.grid for raster in rasters if like in (None, raster.name)}
    if len(grids) != 1:
        cause = "holds maps on several grids" if grids else f"has no map named {like!r}"
        choices = "; ".join(f"like={maps[0].name!r} for {grid}" for grid, maps in by_grid.items())
        raise InputError(f"The atlas {path} {cause}. Say which to use: {choices}.")
    grid = grids.pop()
    chosen = by_grid[grid]
    lazy = [_lazy_bands(one) for one in chosen]
    bands = {
        band: (("map", "lat", "lon"), dask.array.stack([one[band] for one in lazy]))
        for band in chosen[0].tags.answer_kind.band_names
    }
    return on_grid(bands, grid).assign_coords(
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


def _tags(raster: Raster) -> str:
    return raster.tags.model_dump_json(exclude_none=True)


def _lazy_bands(raster: Raster) -> dict[str, Any]:
    chunks = {"band": 1, "y": "auto", "x": -1}
    path = raster.path.absolute()
    opened: Any = rioxarray.open_rasterio(path, chunks=chunks, lock=False, parse_coordinates=False)
    return dict(zip(raster.bands, opened.data, strict=True))
