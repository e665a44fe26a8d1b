"""The legend of a scale: a bar, or swatches."""

import math
from typing import Any

import numpy as np
from matplotlib.image import BboxImage
from matplotlib.offsetbox import OffsetBox
from matplotlib.patches import Rectangle
from matplotlib.text import Text
from matplotlib.transforms import Bbox, TransformedBbox

from blind_earth.scoring.layers import HIGHER_IN
from blind_earth.text import one_line
from blind_earth.views.colours import MOST_SWATCHES, Scale
from blind_earth.views.figures.boxes import area, beside, column, lines, stack
from blind_earth.views.figures.fonts import font_for, text_width
from blind_earth.views.figures.style import INK, MUTED, NO_VALUE, PIXEL


def legend(scale: Scale, width: int, size: int) -> OffsetBox:
    if scale.classes:
        named: list[tuple[str, dict[str, Any]]] = [
            (one.name, {"color": one.colour}) for one in scale.classes
        ]
        if not scale.is_answers:
            return _swatches(named, width, size)
        key = [_swatches(named, width, size)] if len(named) <= MOST_SWATCHES else []
        return stack([*key, *lines(scale.hint, width, size, MUTED, 3)], 8)
    return _bar(scale, min(width, 33 * size), size)


def no_value(width: int, size: int, is_place: bool) -> OffsetBox:
    if is_place:
        return stack(lines("×  No value", width, size, INK))
    return _swatches([("No value", NO_VALUE)], width, size)


def _bar(scale: Scale, width: int, size: int) -> OffsetBox:
    bar = area(width, round(size * 0.64))
    place = Bbox.from_bounds(0, 0, bar.width, bar.height)
    ramp = BboxImage(TransformedBbox(place, bar.get_transform()), interpolation="nearest")
    ramp.set_data(scale.paint(scale.values_at(np.linspace(0, 1, 512))[None]))
    bar.add_artist(ramp)
    label = one_line(scale.label) + ", stretched" * scale.stretched
    if scale.quantity:
        side = max(text_width(one, size) for one in scale.words) + size / 2
        side *= 2 * side + text_width(label, size) <= width
        middle = column(
            lines(label, width - 2 * side, size, MUTED, 2), width - 2 * side, 4, "center"
        )
        below = _ends(*scale.words, side, size, [middle]) if side else middle
        return stack([stack([bar, _numbers(scale, width, size)]), below], 6)
    low, high = scale.ends
    side = max(text_width(low, size), text_width(high, size)) + size / 2
    fits, words = 2 * side + text_width(label, size) <= width, []
    if not fits:
        low, high = scale.end_numbers
        side = max(text_width(low, size), text_width(high, size)) + size / 2
        words = [_ends(*scale.words, width / 2, size, [])] * any(scale.words)
    middle = column(lines(label, width - 2 * side, size, MUTED, 2), width - 2 * side, 4, "center")
    return stack([bar, _ends(low, high, side, size, [middle]), *words], 6)


def _numbers(scale: Scale, width: int, size: int) -> OffsetBox:
    """The ends, and as many round values between them as fit, evenly."""
    box, (low, high) = area(width, 1.4 * size), scale.end_numbers

    def write(text: str, x: float, side: str) -> None:
        look: dict[str, Any] = {"font": font_for(text, size), "color": INK, "ha": side}
        box.add_artist(Text(x * PIXEL, 0.25 * size * PIXEL, text, **look))

    write(low, 0, "left")
    write(high, width, "right")
    ticks = np.array(scale.ticks)
    places, texts = scale.shares(ticks) * width, list(map(scale.number, ticks))
    halves = np.array([text_width(text, size) / 2 + size / 3 for text in texts])
    fits = (places - halves > text_width(low, size)) & (
        places + halves < width - text_width(high, size)
    )
    if len(ticks) > 1:
        skip = math.ceil(2 * halves.max() / np.diff(places).min())
        fits &= (np.arange(len(ticks)) - np.abs(ticks).argmin()) % skip == 0
    for at in np.flatnonzero(fits):
        write(texts[at], places[at], "center")
        corner = (places[at] - 1) * PIXEL, 1.15 * size * PIXEL
        box.add_artist(Rectangle(corner, 2 * PIXEL, size / 4 * PIXEL, facecolor=MUTED))
    return box


def _ends(low: str, high: str, width: float, size: int, between: list[OffsetBox]) -> OffsetBox:
    room, parts = width - size / 3, [[low], [high]]
    too_long = any(text_width(one_line(text), size) > room for text in (low, high))
    if too_long and low.startswith(HIGHER_IN) and high.startswith(HIGHER_IN):
        # So that each name stays whole, on a line of its own.
        parts = [[HIGHER_IN, text.removeprefix(HIGHER_IN)] for text in (low, high)]
    left, right = (
        [box for text in one for box in lines(text, room, size, INK, 3)] for one in parts
    )
    return beside([column(left, width, 4), *between, column(right, width, 4, "right")])


def _swatches(named: list[tuple[str, dict[str, Any]]], width: int, size: int) -> OffsetBox:
    size = size if len(named) <= 16 else round(size * 0.75)
    each = min(max(text_width(one_line(name), size) for name, _ in named), width - 3 * size)
    cells = []
    for name, look in named:
        square = area(size, size)
        square.add_artist(Rectangle((0, 0), square.width, square.height, linewidth=PIXEL, **look))
        pair = beside([square, *lines(name, each, size, INK)], size * 0.4, "center")
        cells.append(column([pair], each + 2.4 * size))
    count = max(1, int((width + size) // (each + 2.4 * size)))
    return stack([beside(cells[at : at + count]) for at in range(0, len(cells), count)], 8)
