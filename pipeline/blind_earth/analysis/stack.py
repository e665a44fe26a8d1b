"""An atlas's maps as one lazy xarray Dataset."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import dask.array
import numpy as np
import rioxarray
import xarray as xr
from dask.delayed import delayed

from blind_earth.analysis.alignment import shared_grid, sites_key, taker
from blind_earth.atlas.datasets import with_bands
from blind_earth.atlas.maps import Map
from blind_earth.errors import InputError
from blind_earth.grid import Values
from blind_earth.kinds.registry import usual_answer_set
from blind_earth.places import Layout, Places


def stack_maps(
    maps: list[Map], atlas: str, like: str | None, align: bool
) -> tuple[xr.Dataset, list[str]]:
    """With notes on what was aligned. `atlas` is for messages."""
    chosen = _chosen(maps, atlas, like, align)
    grid, notes = shared_grid(chosen)
    wanted, each = chosen[0].answer_kind.in_usual_order, []
    for at, one in enumerate(chosen):
        kind, bands = one.answer_kind.aligned(_lazy_bands(one, grid), wanted)
        chosen[at] = replace(one, tags=one.tags.model_copy(update={"labels": kind.labels}))
        each.append(bands)
    stacked = {band: dask.array.stack([one[band] for one in each]) for band in wanted.band_names}
    numbers = {
        key: ("map", np.array([getattr(one.tags, key) for one in chosen], dtype))
        for key, dtype in (("position", int), ("params", float), ("checkpoint", float))
    }
    names, titles = [one.name for one in chosen], [one.tags.title for one in chosen]
    dataset = with_bands(stacked, grid, chosen)
    return dataset.assign_coords(numbers).assign_coords(map=names, title=("map", titles)), notes


def _chosen(rasters: list[Map], path: str, like: str | None, align: bool) -> list[Map]:
    if not rasters:
        raise InputError(f"The atlas {path} has no maps yet. Draw or import one first.")
    if like is None:
        usual = usual_answer_set(one.answer_kind for one in rasters)
        rasters = [one for one in rasters if usual in (None, one.answer_kind.answer_set)]
    alike: dict[tuple[object, frozenset[str]], list[Map]] = {}
    for one in rasters:
        sites = type(one.grid) if align else sites_key(one.grid)
        alike.setdefault((sites, one.answer_kind.answer_set), []).append(one)
    fitting = [maps for maps in alike.values() if like in (None, *(one.name for one in maps))]
    if len(fitting) == 1:
        return fitting[0]
    cause = f"has no map named {like!r}"
    if fitting:
        cause = "holds maps on several grids or of several questions"
    choices = "; ".join(f"like={maps[0].name!r} for {maps[0].grid}" for maps in alike.values())
    more = "" if align else " Or bring them to one grid with align=True."
    raise InputError(f"The atlas {path} {cause}. Say which to use: {choices}.{more}")


def _lazy_bands(map_: Map, grid: Layout) -> dict[str, Any]:
    path, chunks = map_.path.absolute(), {"band": 1, "y": "auto", "x": -1}
    if isinstance(map_.grid, Places):
        each = (delayed(_read)(path, band) for band in map_.bands)
        bands = [dask.array.from_delayed(one, map_.grid.shape, np.float32) for one in each]
    else:
        file: Any = rioxarray.open_rasterio(
            path, chunks=chunks, lock=False, parse_coordinates=False
        )
        bands = file.data
    return dict(zip(map_.bands, map(taker(map_.grid, grid), bands), strict=True))


def _read(path: Path, band: str) -> Values:
    return Map.open(path).read(band)
