"""The pixel under each site, from a raster in any CRS and of any size."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from rasterio.windows import Window

from blind_earth.geography.netcdf_files import Axes, Axis
from blind_earth.grid import MICRO, Floats, Integers, Mask
from blind_earth.places import Layout

_EDGE = 1e-6
"""Pixels. A site so near to an edge lies on it, and takes the pixel to its east or south."""
_SIDE = 1024
"""The most pixels that are read at once are a square of this side."""
_FILL = 1e30
"""Such values mark gaps, also in files that do not declare them."""
_SLOPE = 0.25
"""A pixel lies on a slope if one beside it differs, and by less than this share."""


def under_sites(
    raster: Any, band: int, grid: Layout, axes: Axes | None = None, on_slopes: bool = False
) -> Floats:
    """Scaled, and NaN where it has no data. Axes stand in for its CRS and transform."""
    values = np.full(grid.size, np.nan)
    find = partial(_along_axes, axes) if axes else _PixelFinder(raster).find
    for cells in map(grid.cells_of, grid.windows()):
        points = grid.points(cells)
        inside, rows, cols = find(points.lat / MICRO, points.lon / MICRO)
        values[cells[inside]] = _read(raster, band, rows, cols)
        if on_slopes:
            values[cells[inside][~_is_on_slope(raster, band, rows, cols)]] = np.nan
    values[np.abs(values) >= _FILL] = np.nan
    values *= raster.scales[band - 1]
    values += raster.offsets[band - 1]
    return values.reshape(grid.shape)


class _PixelFinder:
    def __init__(self, raster: Any) -> None:
        self._transform, self._shape = raster.transform, raster.shape
        self._turn: float | None = 360
        self._ways: list[tuple[Any, int]] = [(None, 0)]
        if raster.crs != "EPSG:4326":
            from pyproj import CRS, Transformer

            crs = CRS(raster.crs.to_wkt(version="WKT2_2019")).to_2d()
            self._ways = [(Transformer.from_crs(4326, crs, always_xy=True), 0)]
            if crs.is_geographic:
                self._turn = round(math.tau / crs.axis_info[0].unit_conversion_factor, 6)
            else:
                # A map of the Pacific may run on past its projection's edge.
                onward = Transformer.from_crs(4326, crs, always_xy=True, force_over=True)
                self._turn, self._ways = None, [*self._ways, (onward, 360), (onward, -360)]

    def find(self, lat: Floats, lon: Floats) -> tuple[Mask, Integers, Integers]:
        """Which points lie on the raster, and the row and column of each of those."""
        (height, width), transform = self._shape, self._transform
        row, col = np.full((2, len(lat)), np.nan)
        for transformer, turn in self._ways:
            left = np.flatnonzero(np.isnan(row))
            with np.errstate(invalid="ignore"):
                x, y = _projected(transformer, lat[left], lon[left] + turn)
                x = self._wrapped(x)
                across, down = (a * x + b * y + c for a, b, c in np.reshape(~transform, (3, 3))[:2])
            on = (np.abs(across - width / 2) < width / 2 + _EDGE) & (
                np.abs(down - height / 2) < height / 2 + _EDGE
            )
            row[left[on]], col[left[on]] = down[on], across[on]
        inside = ~np.isnan(row)
        rows = np.floor(row[inside] - math.copysign(_EDGE, transform.e)).clip(0, height - 1)
        cols = np.floor(col[inside] + math.copysign(_EDGE, transform.a)).clip(0, width - 1)
        return inside, rows.astype(np.int64), cols.astype(np.int64)

    def _wrapped(self, x: Floats) -> Floats:
        """Longitudes, from the raster's western edge on."""
        if self._turn is None:
            return x
        (height, width), transform = self._shape, self._transform
        west = transform.c + min(0, transform.a * width) + min(0, transform.b * height)
        west -= abs(transform.a) * _EDGE / 2
        return np.asarray(west + (x - west) % self._turn)


def _projected(transformer: Any, lat: Floats, lon: Floats) -> tuple[Floats, Floats]:
    """NaN where the way back leads elsewhere: some projections fold far lands onto their own."""
    if transformer is None:
        return lon, lat
    x, y = transformer.transform(lon, lat)
    back_lon, back_lat = transformer.transform(x, y, direction="INVERSE")
    east = ((back_lon - lon + 180) % 360 - 180) * np.cos(np.radians(lat))
    return np.where(np.hypot(east, back_lat - lat) < 0.5, x, np.nan), y


def _along_axes(axes: Axes, lat: Floats, lon: Floats) -> tuple[Mask, Integers, Integers]:
    rows, cols = (_along(axis, lat if axis.name == "lat" else lon) for axis in axes)
    inside = (rows >= 0) & (cols >= 0)
    return inside, rows[inside], cols[inside]


def _along(axis: Axis, degrees: Floats) -> Integers:
    """The place of the nearest centre, or -1 off the axis. They need not be even, or in order."""
    centres = np.unwrap(axis.centres, period=360) if axis.name == "lon" else -axis.centres
    centres, order = np.unique(centres, return_index=True)
    steps = np.diff(centres) if len(centres) > 1 else np.zeros(1)
    # Axes are often stored in single precision.
    slack = min(steps.min() / 100, 1e-4)
    first, last = centres[0] - steps[0] / 2 - slack, centres[-1] + steps[-1] / 2 + slack
    degrees = first + (degrees - first) % 360 if axis.name == "lon" else -degrees
    at = np.searchsorted((centres[:-1] + centres[1:]) / 2, degrees + slack)
    # A gap between two parts of an axis belongs to neither.
    reach = np.minimum(np.r_[steps[0], steps], np.r_[steps, steps[-1]])
    is_on = (degrees >= first) & (degrees <= last) & (np.abs(degrees - centres[at]) < reach[at])
    return np.where(is_on, order[at], -1)


def _read(raster: Any, band: int, rows: Integers, cols: Integers) -> Floats:
    values = np.empty(len(rows))
    for chosen in _by_block(raster.block_shapes[band - 1], rows, cols):
        row, col = rows[chosen], cols[chosen]
        top, left = int(row.min()), int(col.min())
        window = Window(left, top, int(col.max()) - left + 1, int(row.max()) - top + 1)
        at = row - top, col - left
        is_data = raster.read_masks(band, window=window)[at] > 0
        values[chosen] = np.where(is_data, raster.read(band, window=window)[at], np.nan)
    return values


def _is_on_slope(raster: Any, band: int, rows: Integers, cols: Integers) -> Mask:
    steps, (height, width) = np.array(list(product((0, -1, 1), repeat=2))), raster.shape
    down, across = (
        (rows + steps[:, :1]).clip(0, height - 1),
        (cols + steps[:, 1:]).clip(0, width - 1),
    )
    around = _read(raster, band, down.ravel(), across.ravel()).reshape(down.shape)
    with np.errstate(invalid="ignore", over="ignore"):
        rise = np.abs(around - around[0])
    return np.asarray(((rise > 0) & (rise < _SLOPE * np.abs(around[0]))).any(axis=0))


def _by_block(block: tuple[int, int], rows: Integers, cols: Integers) -> Iterator[Integers]:
    """Groups of pixels that the file stores together."""
    width = min(block[1], _SIDE**2)
    height = min(block[0], _SIDE**2 // width)
    blocks = (rows // height << 32) + cols // width
    order = np.argsort(blocks, kind="stable")
    yield from filter(len, np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1))
