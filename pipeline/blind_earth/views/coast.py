"""The boxes around maps, which may pass the antimeridian, and the coastlines within them."""

from collections.abc import Iterable
from functools import cache

import numpy as np
import shapely

from blind_earth.geography.natural_earth import shapes
from blind_earth.grid import GLOBE, Floats
from blind_earth.places import Layout

Bounds = tuple[float, float, float, float]

_REGION = 90
"""A box narrower than this many degrees gets the finer lines."""


def extent(grids: Iterable[Layout]) -> Bounds:
    """West, south, east and north of all the grids together."""
    west, south, east, north = zip(*([grid.bounds for grid in grids] or [GLOBE]), strict=True)
    return min(west), min(south), max(east), max(north)


def frame_around(lon_lat: Floats) -> Bounds:
    """The globe, or a box with a margin if the points keep to a part of it."""
    lon, lat = lon_lat[~np.isnan(lon_lat[:, 0])].T
    lon = lon % 360 if np.ptp(lon % 360) < np.ptp(lon) - 1 else lon
    width, height = float(np.ptp(lon)), float(np.ptp(lat))
    if width > 180 or height > 120:
        return GLOBE
    # Neither side is a sliver.
    longer = max(width, height) or 1
    across, down = (max(side, longer / 2) / 2 + longer * 0.06 for side in (width, height))
    x, y = float(lon.min()) + width / 2, float(lat.min()) + height / 2
    return x - across, max(y - down, -90), x + across, min(y + down, 90)


def into(frame: Bounds, lon_lat: Floats) -> Floats:
    """With each longitude on the turn of the globe that is nearest to the frame."""
    turns = np.round(((frame[0] + frame[2]) / 2 - lon_lat[:, 0]) / 360)
    return np.column_stack([lon_lat[:, 0] + 360 * turns, lon_lat[:, 1]])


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
