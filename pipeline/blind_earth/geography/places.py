"""Which continent, ocean and country each cell's centre lies in, and how far a country is."""

from functools import cache, lru_cache
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from blind_earth.geography import natural_earth
from blind_earth.geography.rasterize import at_centres, numbered_shapes
from blind_earth.grid import MICRO, Floats, Grid, Points

Mask = NDArray[np.bool_]

EARTH_KM = 6371.0
_SHORE = 0.05
"""Degrees. The countries' coasts are simplified, so land this near to one belongs to it."""


@lru_cache(maxsize=4)
def land(grid: Grid) -> Mask:
    return np.asarray(at_centres([(natural_earth.shapes("land"), 1)], grid) == 1)


def zone_names() -> tuple[str, ...]:
    return natural_earth.names("continents") + natural_earth.names("oceans")


def zones(grid: Grid, is_land: Mask) -> NDArray[Any]:
    """The continent of each land cell and the ocean of the others: `zone_names`, from 1."""
    shapes = numbered_shapes(np.concatenate([*map(natural_earth.shapes, ("continents", "oceans"))]))
    count = len(natural_earth.names("continents"))
    return np.where(is_land, at_centres(shapes[:count], grid), at_centres(shapes[count:], grid))


def countries(grid: Grid, is_land: Mask) -> NDArray[Any]:
    """The country of each land cell, numbered from 1 as in the pack. 0 where there is none."""
    shapes = natural_earth.shapes("countries")
    numbers = at_centres(numbered_shapes(shapes), grid) * is_land
    points = grid.points(cells := np.flatnonzero(is_land & (numbers == 0)))
    centres = shapely.points(points.lon / MICRO, points.lat / MICRO)
    parts, owners = shapely.get_parts(shapes, return_index=True)
    near, part = shapely.STRtree(parts).query_nearest(centres, _SHORE, all_matches=False)
    numbers.ravel()[cells[near]] = owners[part] + 1
    return np.asarray(numbers)


def km_to_border(country: str, points: Points) -> Floats:
    """Along a great circle, to the nearest of its coasts and borders."""
    chords = _border(country).query(_on_sphere(points.lat / MICRO, points.lon / MICRO))[0]
    return np.asarray(2 * EARTH_KM * np.arcsin(np.minimum(chords / 2, 1)))


@cache
def _border(country: str) -> Any:
    from scipy.spatial import KDTree

    shape = natural_earth.shapes("countries")[natural_earth.names("countries").index(country)]
    lon, lat = shapely.get_coordinates(shapely.segmentize(shape, 0.1)).T
    return KDTree(_on_sphere(lat, lon))


def _on_sphere(lat: Floats, lon: Floats) -> Floats:
    lat, lon = np.radians(lat), np.radians(lon)
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
