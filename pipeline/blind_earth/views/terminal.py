"""A small picture of a map, for the terminal."""

import math

import numpy as np
from rich.color import Color
from rich.style import Style
from rich.text import Text

from blind_earth.atlas.geotiff import Raster
from blind_earth.text import one_line
from blind_earth.views.captions import cautions
from blind_earth.views.colours import Scale
from blind_earth.views.surface import Surface, Values, fills, stride_for

SHADES = ".:-=+*%#"
"""From low to high. A space is a cell without a value."""
_WIDEST = 90
_READ_WHOLE = 300_000


def terminal_picture(raster: Raster, width: int, colour: bool) -> Text:
    """The map in at most `width` columns, and a caption. A map that looks blank is stretched."""
    values, filled = _coarse_values(raster)
    fixed = Scale.of(raster.tags)
    scale = fixed.stretch_if_blank(values) or fixed

    # A character is twice as high as wide: two pixels in colour, one without.
    grid, widest = raster.grid, max(2, min(width, _WIDEST))
    zoom = min(widest / grid.cols, widest / 2 / grid.rows)
    zoom = math.floor(zoom) if zoom >= 1 else zoom
    cols, lines = max(1, round(grid.cols * zoom)), math.ceil(grid.rows * zoom / 2)
    draw, rows = (_blocks, 2 * lines) if colour else (_shades, lines)
    picture = draw(_resized(values, rows, cols), scale)

    picture.append(one_line(raster.tags.title), "bold" if colour else None)
    picture.append(f": {one_line(scale.label)}")
    if np.isnan(values).all():
        picture.append(", no values")
    elif not scale.classes:
        ramp = np.linspace(scale.low, scale.high, len(SHADES))
        picture.append(f" {scale.number(scale.low)} ")
        key = _blocks(np.stack([ramp, ramp]), scale) if colour else Text(SHADES)
        key.rstrip()
        picture.append(key).append(f" {scale.number(scale.high)}")
    picture.append(", stretched" * scale.stretched)
    return picture.append("".join(f"; {words}" for words in cautions(raster, filled)))


def _coarse_values(raster: Raster) -> tuple[Values, bool]:
    """Enough cells for a terminal, and whether any were filled."""
    stride = stride_for(raster.grid, _READ_WHOLE)
    if stride == 1 or fills(raster):
        surface = Surface.read(raster, stride)
        return surface.shown, surface.filled
    rows, cols = (math.ceil(length / stride / 2) for length in raster.grid.shape)
    return raster.read_overview((rows, cols)), False


def _resized(values: Values, rows: int, cols: int) -> Values:
    down, across = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for new, old in zip((rows, cols), values.shape, strict=True)
    )
    return np.asarray(values[np.ix_(down, across)])


def _shades(values: Values, scale: Scale) -> Text:
    shares = (
        scale.paint(values)[..., :3].mean(axis=-1) / 255 if scale.classes else scale.shares(values)
    )
    levels = np.minimum(np.nan_to_num(shares) * len(SHADES), len(SHADES) - 1).astype(int)
    characters = np.where(np.isnan(values), " ", np.array(list(SHADES))[levels])
    return Text("".join("".join(line) + "\n" for line in characters))


def _blocks(values: Values, scale: Scale) -> Text:
    pixels, text = scale.paint(values).tolist(), Text()
    for upper, lower in zip(pixels[::2], pixels[1::2], strict=True):
        for pair in zip(upper, lower, strict=True):
            top, bottom = (Color.from_rgb(*pixel[:3]) if pixel[3] else None for pixel in pair)
            if top:
                text.append("▀", Style(color=top, bgcolor=bottom))
            else:
                text.append("▄" if bottom else " ", Style(color=bottom))
        text.append("\n")
    return text
