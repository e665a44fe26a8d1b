"""Places as a few coarse pixels, for the terminal."""

from collections.abc import Callable

import numpy as np

from blind_earth.grid import Floats, Integers, Mask, Values
from blind_earth.views.coast import Bounds, into
from blind_earth.views.surface import Surface

_Sum = Callable[[Values], Floats]

_REACH = 1 / 90
"""How far a place's weight spreads, as a share of the picture's width."""
_LAND, _DENSE = 0.3, 0.55
"""A pixel is filled from this share of the density that the places would have on the land alone."""
_LONE = 1.1
"""The weight around a place is little more than its own."""


def pixels_of(lon_lat: Floats, bounds: Bounds, shape: tuple[int, int]) -> tuple[Integers, Integers]:
    """The row and the column of each point."""
    (west, south, east, north), (lon, lat) = bounds, into(bounds, lon_lat).T
    rows = ((north - lat) / (north - south) * shape[0]).astype(np.int64)
    cols = ((lon - west) / (east - west) * shape[1]).astype(np.int64)
    return rows.clip(0, shape[0] - 1), cols.clip(0, shape[1] - 1)


def as_pixels(surface: Surface, shape: tuple[int, int], is_classes: bool) -> Values:
    """The commonest class or the mean of the places in each pixel, or NaN."""
    values, summed = _counter(surface, shape)
    counts = summed(np.ones(len(values)))
    found = _commonest(values, summed) if is_classes else summed(values) / np.maximum(counts, 1)
    return np.where(counts > 0, found, np.nan).astype(np.float32)


def as_land(surface: Surface, shape: tuple[int, int]) -> tuple[Values, Mask]:
    """The classes of square pixels, and which of those hold a place that is far from any other.

    Answers pile up on favourite digits, and a pile would look like one place. So the pixels
    between places are filled where those are dense.
    """
    from scipy.ndimage import gaussian_filter

    (values, summed), reach = _counter(surface, shape), _REACH * shape[1]

    def around(weights: Values) -> Floats:
        return np.asarray(gaussian_filter(summed(weights), reach, mode="constant"))

    own, density = as_pixels(surface, shape, True), around(np.ones(len(values)))
    is_dense = density > _DENSE * len(values) / (_LAND * own.size)
    land = np.where(is_dense & np.isnan(own), _commonest(values, around), own)
    is_lone = ~np.isnan(own) & ~is_dense & (density < _LONE / (2 * np.pi * reach**2))
    return land.astype(np.float32), is_lone


def _counter(surface: Surface, shape: tuple[int, int]) -> tuple[Values, _Sum]:
    """The values that can be seen, and how to sum weights of theirs in each pixel."""
    shown = surface.inside & ~np.isnan(surface.values)
    at = np.ravel_multi_index(pixels_of(surface.positions[shown], surface.bounds, shape), shape)

    def summed(weights: Values) -> Floats:
        return np.bincount(at, weights, shape[0] * shape[1]).reshape(shape).astype(float)

    return surface.values[shown], summed


def _commonest(values: Values, summed: _Sum) -> Values:
    classes = np.unique(values) if len(values) else np.zeros(1)
    best, most = np.zeros(()), np.zeros(())
    for one in classes:
        weight = summed(values == one)
        best, most = np.where(weight > most, one, best), np.maximum(weight, most)
    return best
