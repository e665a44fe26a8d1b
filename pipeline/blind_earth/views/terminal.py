"""A small picture of a map, for the terminal."""

import math
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.cells import cell_len
from rich.color import Color
from rich.style import Style
from rich.text import Text

from blind_earth.grid import Grid
from blind_earth.text import counted, one_line
from blind_earth.views.area_names import AreaName, area_names
from blind_earth.views.captions import cautions
from blind_earth.views.coast import Bounds, coast_within, is_region
from blind_earth.views.colours import COAST, Scale
from blind_earth.views.contents import Contents, Item
from blind_earth.views.definitions import PLAIN, View
from blind_earth.views.place_pixels import as_land, as_pixels, pixels_of
from blind_earth.views.surface import Surface, Values

SHADES = ".:-=+*%#"
"""From low to high. A space is a cell without a value."""
_SYMBOLS = "#%*+=@&~-.:,$ox"
"""For many labels, in turn. The continents come first, and the oceans get the light ones."""
_HALVES = ' "o#'
"""For a character that has no place, one in its upper half, in its lower, and in both."""
_WIDEST, _WIDEST_OF_POSITIONS, _MOST_KEYS = 72, 110, 12
_GROUND = np.array((128, 128, 128, 255), np.uint8)

Characters = list[list[tuple[str, Style]]]


def terminal_picture(
    item: Item,
    width: int,
    colour: bool,
    view: View = PLAIN,
    among: Contents | None = None,
    coastline: bool = False,
) -> Text:
    """A view in at most `width` columns, and a caption. One that looks blank is stretched.

    `item` holds the view's values, and gives the title.
    """
    surface, scale = view.read(item, among=among)
    grid, values = item.raster.grid, surface.shown
    scale = scale if scale.quantity else scale.stretch_if_blank(values) or scale
    widest = max(2, min(width, _WIDEST_OF_POSITIONS if surface.is_moved else _WIDEST))
    if isinstance(grid, Grid):
        characters = _cells(surface, grid, scale, widest, colour)
    else:
        characters = (_positions if surface.is_moved else _places)(surface, scale, widest, colour)
    if coastline:
        _trace_coast(characters, surface, colour)
    if surface.is_moved:
        # Nothing lies near the poles, and a terminal has few lines.
        used = [at for at, line in enumerate(characters) if any(one != " " for one, _ in line)]
        characters = characters[used[0] : used[-1] + 1] if used else []
    picture = Text().join(Text.assemble(*line, "\n") for line in characters)

    picture.append(item.title, "bold" if colour else None)
    if surface.is_moved and not item.raster.tags.role:
        placed, places = int((~np.isnan(values)).sum()), counted(grid.size, "place")
        picture.append(f": where it puts {f'{placed:,} of ' * (placed < grid.size)}{places}")
        return picture.append(", coloured by true continent" * colour)
    picture.append(f": {one_line(scale.label)}")
    if np.isnan(values).all():
        picture.append(", no values")
    elif scale.classes:
        counts = Counter(values[~np.isnan(values)].tolist())
        commonest = {value for value, _ in counts.most_common(_MOST_KEYS)}
        for swatch in (
            one for one in scale.classes if one.value in commonest or not scale.is_answers
        ):
            key = _key(np.full(1, swatch.value, np.float32), scale, colour)
            picture.append(" ").append(key).append(f" {one_line(swatch.name)}")
    else:
        ramp = scale.values_at(np.linspace(0, 1, len(SHADES))).astype(np.float32)
        low, high = scale.end_numbers
        picture.append(f" {low} ").append(_key(ramp, scale, colour)).append(f" {high}")
        picture.append(f", where {SHADES[4:]} are land" * (scale.is_relief and not colour))
    if scale.is_answers and len(scale.classes) > len(_SYMBOLS):
        picture.append("; these are the largest, and others look alike")
    picture.append(", stretched" * scale.stretched)
    return picture.append(
        "".join(f"; {words}" for words in cautions(surface.origin, surface.filled))
    )


def _cells(surface: Surface, grid: Grid, scale: Scale, widest: int, colour: bool) -> Characters:
    # A character is twice as high as wide: two pixels in colour, one without.
    zoom = min(widest / grid.cols, widest / 2 / grid.rows)
    zoom = math.floor(zoom) if zoom >= 1 else zoom
    cols, lines = max(1, round(grid.cols * zoom)), math.ceil(grid.rows * zoom / 2)
    if colour:
        pixels = scale.paint(surface.shown, surface.sureness)
        characters = _blocks(_resized(pixels, 2 * lines, cols))
    else:
        characters = _shades(_resized(surface.shown, lines, cols), scale)
    _write_names(characters, area_names(surface, scale), grid)
    return characters


def _size(bounds: Bounds, widest: int) -> tuple[int, int]:
    """In lines and columns."""
    west, south, east, north = bounds
    zoom = min(widest / (east - west), widest / 2 / (north - south))
    return math.ceil((north - south) * zoom / 2), max(1, round((east - west) * zoom))


def _places(surface: Surface, scale: Scale, widest: int, colour: bool) -> Characters:
    # Few places would be lost in a large picture.
    lines, cols = _size(surface.bounds, min(widest, max(40, 2 * math.isqrt(len(surface.values)))))
    values = as_pixels(surface, (lines * (1 + colour), cols), bool(scale.classes))
    if not colour:
        return _shades(values, scale)
    # The darkest or the lightest colour would be lost on the terminal's own ground.
    return _blocks(np.where(np.isnan(values)[..., None], _GROUND, scale.paint(values)))


def _positions(surface: Surface, scale: Scale, widest: int, colour: bool) -> Characters:
    """Land where the answers gather, and a speck for each stray one."""
    lines, cols = _size(surface.bounds, widest)
    values, is_lone = as_land(surface, (2 * lines, cols))
    pixels, is_land = scale.paint(values), ~np.isnan(values) & ~is_lone
    if colour:
        characters = _blocks(pixels * is_land[..., None])
    else:
        characters = _plain(np.array(list(_HALVES))[is_land[::2] + 2 * is_land[1::2]])
    for row, col in np.argwhere(is_lone).tolist():
        pen = Style(color=Color.from_rgb(*pixels[row, col, :3].tolist()) if colour else None)
        characters[row // 2][col] = "'."[row % 2], pen
    return characters


def _trace_coast(characters: Characters, surface: Surface, colour: bool) -> None:
    """It lies over cells, and under the dots of a map of positions."""
    bounds, shape = surface.bounds, (len(characters), len(characters[0]))
    step = (bounds[2] - bounds[0]) / shape[1] / 2
    for line in coast_within(bounds, is_region(bounds)):
        along = np.append(0, np.hypot(*np.diff(line, axis=0).T).cumsum())
        points = np.column_stack(
            [np.interp(np.arange(0, along[-1], step), along, one) for one in line.T]
        )
        for row, col in set(zip(*pixels_of(points, bounds, shape), strict=True)):
            text, under = characters[row][col]
            # A name is left whole.
            if text in (" " if surface.is_moved else set(f" ▀▄{SHADES}{_SYMBOLS}")):
                pen = Style(color=COAST if colour else None, bgcolor=under.color)
                characters[row][col] = "·", pen


def _plain(characters: NDArray[Any]) -> Characters:
    return [[(character, Style.null()) for character in line] for line in characters.tolist()]


def _key(values: Values, scale: Scale, colour: bool) -> Text:
    (line,) = (
        _blocks(scale.paint(np.stack([values] * 2))) if colour else _shades(values[None], scale)
    )
    return Text.assemble(*line)


def _resized(values: NDArray[Any], rows: int, cols: int) -> NDArray[Any]:
    down, across = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for new, old in zip((rows, cols), values.shape, strict=False)
    )
    return np.asarray(values[np.ix_(down, across)])


def _shades(values: Values, scale: Scale) -> Characters:
    if scale.is_answers:
        symbols, levels = _SYMBOLS, (np.nan_to_num(values).astype(int) - 1) % len(_SYMBOLS)
    else:
        lightness = scale.paint(values)[..., :3].mean(axis=-1) / 255
        shares = np.nan_to_num(lightness if scale.classes else scale.shares(values))
        if scale.is_relief:
            ends = (min(scale.low, -1), 0, max(scale.high, 1))
            shares = np.interp(np.nan_to_num(values), ends, (0, 0.5, 1))
        symbols, levels = SHADES, np.minimum(shares * len(SHADES), len(SHADES) - 1).astype(int)
    return _plain(np.where(np.isnan(values), " ", np.array(list(symbols))[levels]))


def _blocks(pixels: NDArray[np.uint8]) -> Characters:
    def block(*pair: list[int]) -> tuple[str, Style]:
        top, bottom = (Color.from_rgb(*pixel[:3]) if pixel[3] else None for pixel in pair)
        return (
            ("▀", Style(color=top, bgcolor=bottom))
            if top
            else ("▄" if bottom else " ", Style(color=bottom))
        )

    lines = zip(pixels[::2].tolist(), pixels[1::2].tolist(), strict=True)
    return [list(map(block, upper, lower)) for upper, lower in lines]


def _write_names(characters: Characters, names: list[AreaName], grid: Grid) -> None:
    lines, cols, taken = len(characters), len(characters[0]), set[tuple[int, int]]()
    for name in names:
        line = min(lines - 1, int((grid.north - name.lat) / (grid.north - grid.south) * lines))
        middle, room = np.array([name.lon - grid.west, name.width]) / (grid.east - grid.west) * cols
        text = name.text if cell_len(name.text) <= room else name.short
        start = min(max(0, round(middle - cell_len(text) / 2)), cols - cell_len(text))
        places = {(line, col) for col in range(start - 1, start + cell_len(text) + 1)}
        if cell_len(text) <= min(room + 2, cols) and not places & taken:
            taken |= places
            under = characters[line][start + cell_len(text) // 2][1].color
            style = (
                Style(color="white" if name.on_dark else "black", bgcolor=under)
                if under
                else Style()
            )
            characters[line][start : start + cell_len(text)] = [(text, style)] + [("", style)] * (
                cell_len(text) - 1
            )
