"""The projections of figures. In both, parallels are straight lines, and are evenly divided."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from blind_earth.errors import InputError, nearest
from blind_earth.grid import GLOBE, Floats
from blind_earth.views.coast import Bounds
from blind_earth.views.surface import Surface

_LATITUDES = np.linspace(-90, 90, 721)


@dataclass(frozen=True)
class Projection:
    name: str
    title: str
    parallels: Callable[[], tuple[Floats, Floats]] | None = None
    """At each of `_LATITUDES`: y, and the length of a degree of longitude. Unset: degrees."""

    def frame(self, surface: Surface) -> Bounds:
        """The longitudes and latitudes to show."""
        west, south, east, north = surface.bounds
        if not self.parallels:
            return surface.bounds
        is_whole = surface.raster.grid.is_global and not surface.box
        return GLOBE if is_whole else (west, max(south, -90), east, min(north, 90))

    def forward(self, lon_lat: Floats, frame: Bounds) -> Floats:
        """Rows of x and y. The frame's middle meridian is straight."""
        if not self.parallels:
            return lon_lat
        y, degree = (np.interp(lon_lat[:, 1], _LATITUDES, table) for table in self.parallels())
        return np.column_stack([(lon_lat[:, 0] - (frame[0] + frame[2]) / 2) * degree, y])

    def inverse(self, x: Floats, y: Floats, frame: Bounds) -> tuple[Floats, Floats]:
        """The latitude of each y, and the longitude of each x in each of those rows."""
        if not self.parallels:
            return y, x[None]
        heights, degrees = self.parallels()
        degree = np.interp(y, heights, degrees)[:, None]
        return np.interp(y, heights, _LATITUDES), (frame[0] + frame[2]) / 2 + x / degree

    def outline(self, frame: Bounds) -> Floats:
        west, south, east, north = frame
        lats = np.linspace(south, north, 91 if self.parallels else 2)
        left, right = (np.column_stack([np.full_like(lats, lon), lats]) for lon in (west, east))
        return self.forward(np.concatenate([left, right[::-1]]), frame)


@cache
def _equal_earth() -> tuple[Floats, Floats]:
    from pyproj import Proj

    x, y = Proj(proj="eqearth", R=180 / np.pi)(np.ones_like(_LATITUDES), _LATITUDES)
    return y, x


EQUIRECTANGULAR = Projection("equirectangular", "Equirectangular")
PROJECTIONS = (EQUIRECTANGULAR, Projection("equal-earth", "Equal Earth", _equal_earth))


def projection_named(name: str) -> Projection:
    known = {one.name: one for one in PROJECTIONS}
    if not (found := known.get("-".join(name.lower().replace("_", " ").split()))):
        raise InputError(f"{name!r} is no projection that figures have. {nearest(name, known)}")
    return found
