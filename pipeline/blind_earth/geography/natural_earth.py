"""The Natural Earth pack that ships with the package. All of it is in EPSG:4326."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet
import shapely
from numpy.typing import NDArray

LAND_TRUTH = "Natural Earth 1:10m land"

Shapes = NDArray[np.object_]


@cache
def shapes(layer: str) -> Shapes:
    """Bare geometries. With its import, `geopandas.read_parquet` takes ten times as long."""
    return np.asarray(shapely.from_wkb(_column(layer, "geometry")))


@cache
def names(layer: str) -> tuple[str, ...]:
    """The names of the zones in `continents` or `oceans`, in the order of their shapes."""
    return tuple(_column(layer, "name"))


def _column(layer: str, name: str) -> list[Any]:
    package = Path(__file__).parents[1]
    in_wheel = package / "natural-earth"
    folder = in_wheel if in_wheel.is_dir() else package.parents[1] / "data" / "natural-earth"
    with pyarrow.parquet.ParquetFile(folder / f"{layer}.parquet") as file:
        return list(file.read([name], use_threads=False)[name].to_pylist())
