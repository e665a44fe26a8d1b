"""Where to write the names of a map's large areas."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blind_earth.grid import Grid
from blind_earth.text import one_line
from blind_earth.views.colours import Scale
from blind_earth.views.surface import Surface, stride_for

_CELLS, _MOST, _SMALLEST, _EACH = 20_000, 40, 0.003, 2
"""The cells to search, the names in all, the least share of the map, and the names a label."""

_SHORT = {
    "Central African Republic": "CAR",
    "Democratic Republic of the Congo": "DR Congo",
    "Republic of the Congo": "Congo",
    "United Kingdom": "UK",
    "United States": "USA",
}


@dataclass(frozen=True)
class AreaName:
    text: str
    short: str
    """For where that is too long, such as USA."""
    lat: float
    lon: float
    width: float
    """In degrees: how far the area goes from west to east there."""
    on_dark: bool


def area_names(surface: Surface, scale: Scale) -> list[AreaName]:
    """The largest first, each at the place that lies deepest inside its area."""
    grid = surface.raster.grid
    if not (scale.is_answers and isinstance(grid, Grid)):
        return []
    from scipy import ndimage

    skip = -(-stride_for(grid, _CELLS) // surface.stride)
    values = np.where(surface.inside, surface.shown, np.nan)[::skip, ::skip]
    pixels = surface.painted(scale)[::skip, ::skip]
    step = grid.step * surface.stride * skip
    lats = grid.north - (np.arange(len(values)) + 0.5) * step
    weights = np.cos(np.radians(lats.clip(-75, 75)))[:, None] * ~np.isnan(values)
    found = []
    for number in np.unique(values[~np.isnan(values)]).astype(int):
        parts = ndimage.label(values == number)[0]
        sizes = np.bincount(parts.ravel(), weights.ravel())[1:] / weights.sum()
        for part in (at + 1 for at in np.argsort(-sizes)[:_EACH] if sizes[at] >= _SMALLEST):
            row, west, east = _widest_place(parts == part)
            lightness = pixels[row, west:east, :3].mean(axis=0) @ (0.3, 0.6, 0.1)
            text = one_line(scale.classes[number - 1].name)
            short = _SHORT.get(text, text.removesuffix(" Ocean"))
            place = float(lats[row]), grid.west + (west + east) / 2 * step, (east - west) * step
            found.append((sizes[part - 1], AreaName(text, short, *place, bool(lightness < 140))))
    return [name for _, name in sorted(found, key=lambda pair: -pair[0])[:_MOST]]


def _widest_place(area: NDArray[np.bool_]) -> tuple[int, int, int]:
    """The row of the deepest cell, and the columns where its run of cells starts and stops."""
    from scipy import ndimage

    # Text is wider than high, so room to the sides counts for more.
    depth = ndimage.distance_transform_edt(np.pad(area, 1), (2, 1))[1:-1, 1:-1]
    smooth = ndimage.uniform_filter(depth, 3, mode="constant") * area
    row, col = np.unravel_index(smooth.argmax(), area.shape)
    gaps = np.flatnonzero(np.pad(~area[row], 1, constant_values=True)) - 1
    return int(row), int(gaps[gaps < col].max()) + 1, int(gaps[gaps > col].min())
