"""Polygons onto any grid or places, a part at a time, across the antimeridian and over a pole."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from operator import itemgetter
from typing import Any

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.features import rasterize

from blind_earth.grid import MICRO, Floats, Grid
from blind_earth.places import Layout, Places

Shapes = NDArray[np.object_]
ValuedShapes = Sequence[tuple[Shapes, int]]
"""Polygons with the value to give them. Later ones overwrite earlier ones."""

TILE_PIXELS = 2048
NUDGE = 1e-7
"""Degrees. Polygons are cut at the antimeridian and the poles, where a centre may lie exactly."""
_NUDGE_NORTH = 0.618 * NUDGE
"""Less, so that a centre also leaves a diagonal edge."""


def at_centres(shapes: ValuedShapes, grid: Layout) -> NDArray[Any]:
    """The value at each place, or each cell's centre: 0 outside every polygon."""
    if isinstance(grid, Places):
        return _at_places(shapes, grid)
    values = np.empty(grid.shape, _dtype(shapes))
    for rows, cols in _tiles(grid, TILE_PIXELS):
        values[rows, cols] = _rasterize_tile(shapes, grid, rows, cols, 1)
    return values


def covered_share(shapes: ValuedShapes, grid: Layout) -> NDArray[np.float32]:
    """The share of each cell that has the value 1, from a lattice of points inside it.

    A place has no area, and gets NaN.
    """
    if isinstance(grid, Places):
        return np.full(grid.shape, np.nan, np.float32)
    fine = 16 if grid.size <= 10_000_000 else 6
    share = np.empty(grid.shape, np.float32)
    for rows, cols in _tiles(grid, TILE_PIXELS // fine):
        pixels = _rasterize_tile(shapes, grid, rows, cols, fine)
        height = rows.stop - rows.start
        lats = grid.north - (rows.start + (np.arange(height * fine) + 0.5) / fine) * grid.step
        on_globe = (np.abs(lats) < 90).reshape(height, fine).sum(axis=1, keepdims=True)
        by_row = pixels.reshape(height, fine, -1).sum(axis=1, dtype=np.uint8)
        share[rows, cols] = by_row.reshape(height, -1, fine).sum(axis=2) / (fine * on_globe)
    return np.minimum(share, 1, out=share)


def numbered_shapes(shapes: Shapes) -> ValuedShapes:
    """Each with its place, from 1."""
    return [(shapely.get_parts(shape), number) for number, shape in enumerate(shapes, 1)]


def _dtype(shapes: ValuedShapes) -> Any:
    return np.min_scalar_type(max((value for _, value in shapes), default=0))


def _flat(shapes: ValuedShapes) -> tuple[Shapes, list[int]]:
    """All the polygons, and the value of each."""
    polygons = np.concatenate([np.empty(0, object), *(one for one, _ in shapes)])
    return polygons, [value for one, value in shapes for _ in range(len(one))]


def _at_places(shapes: ValuedShapes, places: Places) -> NDArray[Any]:
    polygons, values = _flat(shapes)
    west, _, east, _ = shapely.bounds(polygons).T
    last = np.zeros(places.size, np.int64)
    for cells in map(places.cells_of, places.windows()):
        lat, lon = places.lat[cells] / MICRO, places.lon[cells] / MICRO + NUDGE
        lat += np.where(lat < 90, _NUDGE_NORTH, -_NUDGE_NORTH)
        for turned in (lon - 360, lon, lon + 360):
            near = (turned >= west.min(initial=np.inf)) & (turned <= east.max(initial=-np.inf))
            tree = shapely.STRtree(shapely.points(turned[near], lat[near]))
            polygon, point = tree.query(polygons, "intersects")
            np.maximum.at(last, cells[near][point], polygon + 1)
    return np.asarray(np.array([0, *values], _dtype(shapes))[last])


def _tiles(grid: Grid, side: int) -> Iterator[tuple[slice, slice]]:
    # A row on the north pole is a tile of its own, as it is nudged the other way.
    polar = {1} if grid.lats[0] >= 90 else set()
    rows = sorted({*range(0, grid.rows, side), *polar, grid.rows})
    cols = [*range(0, grid.cols, side), grid.cols]
    for (top, bottom), (left, right) in product(pairwise(rows), pairwise(cols)):
        yield slice(top, bottom), slice(left, right)


def _rasterize_tile(
    shapes: ValuedShapes, grid: Grid, rows: slice, cols: slice, fine: int
) -> NDArray[Any]:
    west, east = (grid.west + col * grid.step + NUDGE for col in (cols.start, cols.stop))
    north, south = (grid.north - row * grid.step for row in (rows.start, rows.stop))
    nudge = -_NUDGE_NORTH if (north + south) / 2 > 90 - NUDGE else _NUDGE_NORTH
    size = grid.step / fine
    shape = (rows.stop - rows.start) * fine, (cols.stop - cols.start) * fine
    pixels = np.zeros(shape, _dtype(shapes))
    polygons, values = _flat(shapes)
    transform = Affine(size, 0, west, 0, -size, north + nudge)
    found = [
        one
        for turn in (-360, 0, 360)
        for one in _outlines(polygons, (west + turn, south, east + turn, north), turn, transform)
    ]
    if outlines := [(outline, values[at]) for at, outline in sorted(found, key=itemgetter(0))]:
        rasterize(outlines, out=pixels, transform=transform)
    return pixels


def _outlines(
    polygons: Shapes, box: tuple[float, ...], turn: int, transform: Affine
) -> Iterator[tuple[int, Any]]:
    """What decides the pixels in a box as GeoJSON, each part after its polygon's place.

    GDAL visits every edge it is given for every row, but heeds only those that cross its centres.
    """
    west, south, east, north = shapely.bounds(polygons).T
    near = (west < box[2]) & (south < box[3]) & (east > box[0]) & (north > box[1])
    near &= _gap(south, transform.f, transform.e) != _gap(north, transform.f, transform.e)
    near &= _gap(west - turn, transform.c, transform.a) != _gap(
        east - turn, transform.c, transform.a
    )
    parts, owners = shapely.get_parts(shapely.clip_by_rect(polygons[near], *box), return_index=True)
    is_area = shapely.get_type_id(parts) == shapely.GeometryType.POLYGON
    parts, places = parts[is_area], np.flatnonzero(near)[owners[is_area]].tolist()
    if len(parts):
        # Many times quicker than each polygon's own __geo_interface__.
        _, points, (ring_starts, polygon_starts) = shapely.to_ragged_array(parts, include_z=False)
        crosses = np.diff(_gap(points[:, 1], transform.f, transform.e)) != 0
        kept = np.append(crosses, True) | np.append(True, crosses)
        # A ring keeps its ends, and the four points that it must have.
        kept[np.add.outer(ring_starts, [-2, -1, 0, 1]) % len(kept)] = True
        points, ring_starts = points[kept], np.append(0, kept.cumsum())[ring_starts]
        pairs = list(zip((points[:, 0] - turn).tolist(), points[:, 1].tolist(), strict=True))
        rings = [pairs[start:stop] for start, stop in pairwise(ring_starts.tolist())]
        for at, (start, stop) in zip(places, pairwise(polygon_starts.tolist()), strict=True):
            yield at, {"type": "Polygon", "coordinates": rings[start:stop]}


def _gap(degrees: Floats, edge: float, size: float) -> Floats:
    """Between which rows or columns of centres each lies. NaN, which equals none, if on one."""
    pixels = (degrees - edge) / size - 0.5
    gaps = np.floor(pixels - 1e-6)
    return np.where(gaps == np.floor(pixels + 1e-6), gaps, np.nan)
