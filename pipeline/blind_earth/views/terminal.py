"""A small picture of a map, for the terminal."""

import math

import numpy as np
from rich.color import Color
from rich.style import Style
from rich.text import Text

from blind_earth.text import one_line
from blind_earth.views.captions import cautions
from blind_earth.views.colours import Scale
from blind_earth.views.contents import Item
from blind_earth.views.definitions import PLAIN, View
from blind_earth.views.surface import Values

SHADES = ".:-=+*%#"
"""From low to high. A space is a cell without a value."""
_WIDEST = 90


def terminal_picture(item: Item, width: int, colour: bool, view: View = PLAIN) -> Text:
    """A view in at most `width` columns, and a caption. One that looks blank is stretched.

    `item` holds the view's values, and gives the title.
    """
    surface, scale = view.read(item)
    raster, values = item.raster, surface.shown
    scale = scale.stretch_if_blank(values) or scale

    # A character is twice as high as wide: two pixels in colour, one without.
    grid, widest = raster.grid, max(2, min(width, _WIDEST))
    zoom = min(widest / grid.cols, widest / 2 / grid.rows)
    zoom = math.floor(zoom) if zoom >= 1 else zoom
    cols, lines = max(1, round(grid.cols * zoom)), math.ceil(grid.rows * zoom / 2)
    draw, rows = (_blocks, 2 * lines) if colour else (_shades, lines)
    picture = draw(_resized(values, rows, cols), scale)

    picture.append(item.title, "bold" if colour else None)
    picture.append(f": {one_line(scale.label)}")
    if np.isnan(values).all():
        picture.append(", no values")
    elif scale.classes:
        for swatch in scale.classes:
            key = _key(np.full(1, swatch.value, np.float32), scale, colour)
            picture.append(" ").append(key).append(f" {one_line(swatch.name)}")
    else:
        ramp = np.linspace(scale.low, scale.high, len(SHADES), dtype=np.float32)
        picture.append(f" {scale.number(scale.low)} ")
        picture.append(_key(ramp, scale, colour)).append(f" {scale.number(scale.high)}")
    picture.append(", stretched" * scale.stretched)
    return picture.append(
        "".join(f"; {words}" for words in cautions(surface.origin, surface.filled))
    )


def _key(values: Values, scale: Scale, colour: bool) -> Text:
    key = _blocks(np.stack([values] * 2), scale) if colour else _shades(values[None], scale)
    key.rstrip()
    return key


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
