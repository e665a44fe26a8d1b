"""Which file holds a map: a GeoTIFF for a grid, and a GeoPackage for places."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from blind_earth.atlas import geopackage, geotiff
from blind_earth.atlas.own_files import writing
from blind_earth.atlas.tags import Tags
from blind_earth.grid import Bands, Grid, Values
from blind_earth.places import Layout

_WINDOW_VALUES = 1_250_000


def read_header(path: Path) -> tuple[Layout, Tags, tuple[str, ...]]:
    """With the names of its bands."""
    is_of_places = path.suffix.lower() == geopackage.SUFFIX
    return geopackage.read_header(path) if is_of_places else geotiff.read_header(path)


def read_rows(
    path: Path, grid: Layout, bands: Sequence[str], wanted: Sequence[str], rows: range
) -> list[Values]:
    """Some of its bands, which are all in `bands`."""
    if isinstance(grid, Grid):
        return geotiff.read_rows(path, grid, map(bands.index, wanted), rows)
    return geopackage.read_rows(path, bands, wanted, rows)


def row_windows(grid: Layout, bands: int) -> Iterable[range]:
    """Runs of rows that take little memory."""
    return grid.windows(_WINDOW_VALUES // bands)


def write_windows(
    path: Path,
    grid: Layout,
    names: Sequence[str],
    windows: Iterable[tuple[range, Bands]],
    tags: Callable[[], Tags],
) -> None:
    """Write runs of rows as they come. The tags are asked for last, so they can count cells."""
    if isinstance(grid, Grid):
        geotiff.write_windows(path, grid, names, windows, tags)
        return
    with writing(path) as scratch:
        whole = {name: np.full(grid.size, np.nan, np.float32) for name in names}
        for rows, bands in windows:
            for name in names:
                whole[name][rows.start : rows.stop] = bands[name]
        scratch.write_bytes(geopackage.encoded(grid, whole, tags()))
