"""The Natural Earth pack that ships with the package. All of it is in EPSG:4326."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow.parquet
import shapely
from numpy.typing import NDArray

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

CREDIT = "Made with Natural Earth"

Shapes = NDArray[np.object_]


def land() -> GeoDataFrame:
    """Land at 1:10m. It covers lakes, and leaves out ice shelves."""
    return _frame("land")


def lakes() -> GeoDataFrame:
    return _frame("lakes")


def ice_shelves() -> GeoDataFrame:
    return _frame("ice-shelves")


def coastlines(*, fine: bool = False) -> GeoDataFrame:
    """Lines at 1:110m, which suit the globe, or at 1:50m for a region."""
    return _frame("coastlines-50m" if fine else "coastlines-110m")


@cache
def shapes(layer: str) -> Shapes:
    """A layer's bare geometries, which spares the second that importing geopandas takes."""
    return np.asarray(shapely.from_wkb(_column(layer, "geometry")))


@cache
def names(layer: str) -> tuple[str, ...]:
    """The names of the zones in `continents` or `oceans`, in the order of their shapes."""
    return tuple(_column(layer, "name"))


def _column(layer: str, name: str) -> list[Any]:
    with pyarrow.parquet.ParquetFile(_path(layer)) as file:
        return list(file.read([name], use_threads=False)[name].to_pylist())


def _frame(layer: str) -> GeoDataFrame:
    import geopandas

    return geopandas.GeoDataFrame(geometry=shapes(layer).copy(), crs="EPSG:4326")


def _path(layer: str) -> Path:
    package = Path(__file__).parents[1]
    in_wheel = package / "natural-earth"
    folder = in_wheel if in_wheel.is_dir() else package.parents[1] / "data" / "natural-earth"
    return folder / f"{layer}.parquet"
