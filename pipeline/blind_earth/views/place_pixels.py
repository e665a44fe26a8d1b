"""Places as a few coarse pixels, for the terminal."""

import numpy as np

from blind_earth.grid import Floats, Integers
from blind_earth.views.coast import Bounds, into
from blind_earth.views.surface import Surface, Values

_REACH = 1 / 90
"""How far a place's weight spreads, as a share of the picture's width."""
_LAND, _DENSE = 0.3, 0.7
"""A pixel is filled from this share of the density that the places would have on the land alone."""


def pixels_of(lon_lat: Floats, bounds: Bounds, shape: tuple[int, int]) -> tuple[Integers, Integers]:
    """The row and the column of each point."""
    (west, south, east, north), (lon, lat) = bounds, into(bounds, lon_lat).T
    rows = ((north - lat) / (north - south) * shape[0]).astype(np.int64)
    cols = ((lon - west) / (east - west) * shape[1]).astype(np.int64)
    return rows.clip(0, shape[0] - 1), cols.clip(0, shape[1] - 1)


def as_pixels(surface: Surface, shape: tuple[int, int], is_classes: bool) -> Values:
    """The commonest class or the mean of the places in each pixel, or NaN.

    Answers pile up on favourite digits, and a pile would look like one place. So the pixels
    between places are filled where those are dense.
    """
    from scipy.ndimage import gaussian_filter

    shown = surface.inside & ~np.isnan(surface.values)
    if not shown.any():
        return np.full(shape, np.nan, np.float32)
    values = surface.values[shown]
    at = np.ravel_multi_index(pixels_of(surface.positions[shown], surface.bounds, shape), shape)
    # Without colour, a pixel may be twice as high as wide.
    west, south, east, north = surface.bounds
    reach = _REACH * (east - west) * np.divide(shape, (north - south, east - west))

    def summed(weights: Values) -> Floats:
        """In each pixel, and then around it."""
        own = np.bincount(at, weights, shape[0] * shape[1]).reshape(shape)
        return np.stack([own, gaussian_filter(own, reach, mode="constant")])

    counts = summed(np.ones(len(values)))
    if is_classes:
        classes = np.unique(values)
        own, around = classes[np.argmax([summed(values == one) for one in classes], axis=0)]
    else:
        own, around = summed(values) / np.maximum(counts, 1e-12)
    has_place = counts[0] > 0
    is_dense = counts[1] >= _DENSE * len(values) / (_LAND * has_place.size)
    return np.where(has_place, own, np.where(is_dense, around, np.nan)).astype(np.float32)
