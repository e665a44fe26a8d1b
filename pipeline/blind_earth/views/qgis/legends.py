"""A ramp as the rows of a QGIS legend. That has no heading, so each row carries the unit."""

import math
import re
from functools import lru_cache
from itertools import pairwise

import numpy as np

from blind_earth.text import one_line
from blind_earth.views.colours import Scale

_CLASSES = 10
_ANY = 1e39
"""Beyond every float32."""


@lru_cache(maxsize=64)
def stops(scale: Scale) -> list[tuple[float, str, str]]:
    """Rising values with their colours and labels. QGIS mixes the colours linearly between them."""
    values = _values(scale)
    labels = [_with_unit(scale, _number(scale, value)) for value in values]
    for at, word in zip((0, -1), scale.words, strict=True):
        labels[at] = f"{labels[at]} {one_line(word)}".strip()
    return list(zip(values, _colours(scale, values), labels, strict=True))


def ranges(scale: Scale) -> list[tuple[float, float, str, str]]:
    """Classes with their ends, colours and labels. The outer ones take all that lies beyond.

    They fall, because QGIS gives a value on an edge to the first: sea level is land.
    """
    if scale.log or scale.is_relief:
        edges = [value for value in _values(scale) if not _is_shore(scale, value)]
    else:
        edges = np.linspace(scale.low, scale.high, _CLASSES + 1).tolist()
    pairs = list(pairwise(edges))
    middles = [math.sqrt(a * b) if scale.log else (a + b) / 2 for a, b in pairs]
    labels = [_with_unit(scale, f"{_number(scale, a)} to {_number(scale, b)}") for a, b in pairs]
    for at, word in zip((0, -1), scale.words, strict=True):
        labels[at] = f"{labels[at]} {one_line(word)}".strip()
    lows, highs = [-_ANY, *edges[1:-1]], [*edges[1:-1], _ANY]
    return list(zip(lows, highs, _colours(scale, middles), labels, strict=True))[::-1]


def _values(scale: Scale) -> list[float]:
    low, high = scale.low, scale.high
    if not scale.log:
        return [value for value, _ in scale.ramp if not scale.is_relief or low <= value <= high]
    if high < 10 * low:
        return list(scale.values_at(np.linspace(0, 1, 9)).tolist())
    # Round, and so close that a straight line between two hardly leaves the logarithm.
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)))
    leads = (1, 2, 5) if len(powers) < 6 else (1, 3)
    rounded = (float(f"{lead}e{power}") for power in powers for lead in leads)
    return [low, *(value for value in rounded if low < value < high), high]


def _colours(scale: Scale, values: list[float]) -> list[str]:
    return ["#" + pixel[:3].tobytes().hex() for pixel in scale.paint(np.array(values))]


def _is_shore(scale: Scale, value: float) -> bool:
    return scale.is_relief and -0.001 < value < 0


def _number(scale: Scale, value: float) -> str:
    if value in (ends := (scale.low, scale.high)):
        return scale.end_numbers[ends.index(value)]
    if _is_shore(scale, value):
        return "just under 0"
    if scale.quantity and not scale.log:
        value = round(value, 3 - math.floor(math.log10(scale.high - scale.low)))
    return scale.number(value)


def _with_unit(scale: Scale, text: str) -> str:
    unit = re.search(r" \((.+)\)$", one_line(scale.label))
    return f"{text} {unit[1]}" if unit else text
