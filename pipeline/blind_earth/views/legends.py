"""Legends for pictures. Each returns its height, and only measures when it is given no canvas."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from blind_earth.text import one_line
from blind_earth.views.canvas import MUTED, RULE, Canvas, text_width, wrapped
from blind_earth.views.colours import Scale

_HATCH = np.array([[246, 246, 246, 255], [196, 196, 196, 255]], np.uint8)
_BAR_HEIGHT, _BAR_WIDTH = 14, 720


def hatching(height: int, width: int) -> NDArray[np.uint8]:
    """For cells without a value: any plain grey could pass for a colour of some ramp."""
    on_a_stripe = np.add.outer(np.arange(height), np.arange(width)) % 8 == 0
    return np.asarray(_HATCH[on_a_stripe.astype(int)])


def draw_legend(canvas: Canvas | None, scale: Scale, x: int, y: int, width: int, size: int) -> int:
    if scale.classes:
        return _swatches(canvas, scale, x, y, width, size)
    if canvas:
        _ramp(canvas, scale, x, y, min(width, _BAR_WIDTH), size)
    return _BAR_HEIGHT + size + 12


def draw_gap_key(canvas: Canvas | None, x: int, y: int, size: int) -> int:
    if canvas:
        canvas.box(x - 1, y - 1, size + 2, size + 2, RULE)
        canvas.paste(x, y, hatching(size, size))
        canvas.text(x + size + 10, y + size - 3, "No value", size, MUTED)
    return size + 4


def _cut(text: str, width: float, size: int) -> str:
    return "".join(wrapped(one_line(text), width, size, 1))


def _ramp(canvas: Canvas, scale: Scale, x: int, y: int, width: int, size: int) -> None:
    ramp = scale.paint(np.linspace(scale.low, scale.high, width))
    canvas.paste(x, y, np.broadcast_to(ramp, (_BAR_HEIGHT, width, 4)))
    low, high = (_cut(word, width * 0.22, size) for word in scale.words)
    low, high = (
        f"{scale.number(scale.low)} {low}".strip(),
        f"{high} {scale.number(scale.high)}".strip(),
    )
    room = width - 2 * max(text_width(low, size), text_width(high, size)) - size
    suffix = ", stretched" if scale.stretched else ""
    label = _cut(scale.label, room - text_width(suffix, size), size) + suffix
    baseline = y + _BAR_HEIGHT + size + 5
    canvas.text(x, baseline, low, size)
    canvas.text(x + (width - text_width(label, size)) / 2, baseline, label, size, MUTED)
    canvas.text(x + width - text_width(high, size), baseline, high, size)


def _swatches(canvas: Canvas | None, scale: Scale, x: int, y: int, width: int, size: int) -> int:
    size = size if len(scale.classes) <= 16 else round(size * 0.75)
    names = [_cut(swatch.name, width / 2.5, size) for swatch in scale.classes]
    pitch = round(max(text_width(name, size) for name in names)) + 2 * size + 10
    columns, leading = max(1, width // pitch), size + 10
    if canvas:
        for index, (swatch, name) in enumerate(zip(scale.classes, names, strict=True)):
            left, top = x + index % columns * pitch, y + index // columns * leading
            canvas.box(left, top, size, size, swatch.colour)
            canvas.text(left + size + 8, top + size - 3, name, size)
    return math.ceil(len(names) / columns) * leading
