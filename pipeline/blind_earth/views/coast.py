"""Coastlines where the grids are, which may be past the antimeridian."""

from collections.abc import Iterable
from functools import cache

import numpy as np
import shapely

from blind_earth.geography.natural_earth import shapes
from blind_earth.grid import GLOBE, Floats, Grid

Bounds = tuple[float, float, float, float]

_REGION = 90
"""A box narrower than this many degrees gets the finer lines."""


def extent(grids: Iterable[Grid]) -> Bounds:
    """West, south, east and north of all the grids together."""
    west, south, east, north = zip(*([grid.bounds for grid in grids] or [GLOBE]), strict=True)
    return min(west), min(south), max(east), max(north)


def is_region(bounds: Bounds) -> bool:
    return bounds[2] - bounds[0] < _REGION


@cache
def coast_within(bounds: Bounds, fine: bool) -> list[Floats]:
    """Lines of longitude and latitude, repeated each turn of the globe, and cut to the bounds."""
    west, south, east, north = bounds
    coast = shapes("coastlines-50m" if fine else "coastlines-110m")
    lines = []
    for turn in (-360, 0, 360):
        cut = shapely.clip_by_rect(coast, west - turn, south, east - turn, north)
        for line in shapely.get_parts(cut[~shapely.is_empty(cut)]):
            lines.append(np.round(shapely.get_coordinates(line) + np.array([turn, 0]), 3))
    return lines
