"""Polygons in degrees that cross the antimeridian or ring a pole, cut so that they lie flat."""

from functools import reduce
from typing import Any

import numpy as np
import shapely
import shapely.affinity
from numpy.typing import NDArray

from blind_earth.geography.natural_earth import Shapes
from blind_earth.grid import GLOBE, Floats

_NEAR = 0.011
"""Degrees. Files that avoid the very edge of the globe stop at 179.99 and 89.99."""


def cut_at_antimeridian(geometries: Shapes) -> tuple[Shapes, list[str]]:
    """The geometries, and a note on each edge that may have been meant the other way round."""
    west, south, east, north = shapely.bounds(geometries).T
    # A file with longitudes past 180 has no need to jump.
    may_jump = (east - west > 180) & (np.maximum(-west, east) <= 180 + _NEAR)
    cut, notes = geometries.copy(), list[str]()
    for at in np.flatnonzero(may_jump & (np.maximum(-south, north) <= 90 + _NEAR)):
        parts = shapely.get_parts(shapely.get_parts(geometries[at]))
        flat = [_cut_polygon(part, notes) for part in parts]
        if any(new is not old for new, old in zip(flat, parts, strict=True)):
            cut[at] = shapely.geometrycollections(shapely.get_parts(flat))
    return cut, notes


def _cut_polygon(polygon: Any, notes: list[str]) -> Any:
    rings = [shapely.get_coordinates(ring) for ring in shapely.get_rings(polygon)]
    rings = [ring[np.diff(ring, axis=0, prepend=np.inf).any(axis=1)] for ring in rings]
    rings = [ring for ring in rings if len(ring) > 3]
    crossings = [_crossings(ring, notes) for ring in rings]
    if not any(one.any() for one in crossings):
        return polygon
    # Not the first less the others: of two rings round a pole, either may come first.
    return reduce(shapely.symmetric_difference, map(_inside, rings, crossings))


def _crossings(ring: Floats, notes: list[str]) -> NDArray[np.bool_]:
    """Which edges go the short way, over the antimeridian, and not across the whole map."""
    lon, lat = ring.T
    width = np.abs(np.diff(lon))
    at_pole, at_side = np.abs(lat) >= 90 - _NEAR, np.abs(lon) >= 180 - _NEAR
    along_side = at_side[:-1] & (width < _NEAR)
    turns_corner = np.roll(along_side, 1) | np.roll(along_side, -1)
    # The top or bottom of a rectangle round the world, or of a shape that was cut already.
    is_frame = (at_pole[:-1] & at_pole[1:]) | (at_side[:-1] & at_side[1:] & turns_corner)
    long = (width > 180) & ~is_frame
    if not long.any() or not shapely.is_valid(shapely.polygons(ring)):
        return np.asarray(long)
    # Both readings make a shape. A sliver from pole to pole is less likely than most of the world.
    is_sliver = np.ptp(lat) > 90 and np.abs(lon).min() >= 170
    crosses = long & (width > np.where(turns_corner, 330, 270)) & (not is_sliver)
    at = int(np.where(long, width, np.inf).argmin())
    if width[at] < 359:
        way = "across the antimeridian" if crosses[at] else "the long way, across longitude 0"
        notes.append(f"an edge from longitude {lon[at]:g} to {lon[at + 1]:g}, read as going {way}")
    return np.asarray(crosses)


def _inside(ring: Floats, crossings: NDArray[np.bool_]) -> Any:
    lon, lat = ring.T
    turns = np.cumsum([0, *(-np.sign(np.diff(lon)) * crossings)])
    points = np.column_stack([lon + 360 * turns, lat])
    if turns[-1]:
        points = _closed_over_pole(points)
    whole = shapely.make_valid(shapely.polygons(points))
    first, last = (round(edge / 360) for edge in whole.bounds[::2])
    moved = [shapely.affinity.translate(whole, -360 * turn) for turn in range(first, last + 1)]
    pieces = shapely.intersection(shapely.make_valid(moved), shapely.box(*GLOBE))
    parts = shapely.get_parts(shapely.get_parts(pieces))
    return shapely.union_all(parts[shapely.area(parts) > 0])


def _closed_over_pole(points: Floats) -> Floats:
    """A ring that goes round the globe holds the pole that it touches, or else the smaller cap."""
    lon, lat = points.T
    lean = np.trapezoid(np.sin(np.radians(lat)), lon) / (lon[-1] - lon[0])
    furthest = lat[np.abs(lat).argmax()]
    pole = np.copysign(90, furthest if abs(furthest) >= 90 - _NEAR else lean)
    # From its point nearest to the pole, the way there crosses no other edge.
    start = int((lat[:-1] * pole).argmax())
    path = np.vstack([points[start:-1], points[: start + 1] + np.array([lon[-1] - lon[0], 0])])
    return np.vstack([path, [path[-1, 0], pole], [path[0, 0], pole]])
