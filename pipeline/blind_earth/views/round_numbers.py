"""Round numbers for the ends and the ticks of a legend."""

import math

_LEADS = (1, 2, 5)
_NOISE = 1e-6
"""So that a value that is round but for float32 counts as round."""


def round_ends(low: float, high: float, log: bool) -> tuple[float, float]:
    """Two different round numbers that enclose these."""
    if log:
        low, high = _at_most(low), _at_least(high)
        return (low, high) if low < high else (_at_most(low / 2), _at_least(high * 2))
    step = _at_most((high - low or abs(high) or 6) / 6)
    first, last = math.floor(low / step + _NOISE), math.ceil(high / step - _NOISE)
    return _clean(first * step), _clean(max(last, first + 1) * step)


def round_between(low: float, high: float, log: bool) -> list[float]:
    """A few, at even steps or even ratios."""
    if log and high / low >= 10:
        first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
        powers = range(first, last + 1, math.ceil((last - first) / 5))
        found = [
            lead * 10.0**power for power in powers for lead in _LEADS[: 1 + 2 * (last - first < 3)]
        ]
    else:
        step = _at_least((high - low) / 8)
        found = [n * step for n in range(math.floor(low / step), math.ceil(high / step))]
    return [one for one in map(_clean, found) if low < one < high]


def _near(value: float) -> list[float]:
    power = math.floor(math.log10(value))
    return [_clean(lead * 10.0**one) for one in (power, power + 1) for lead in _LEADS]


def _at_most(value: float) -> float:
    return max(one for one in _near(value) if one <= value * (1 + _NOISE))


def _at_least(value: float) -> float:
    return min(one for one in _near(value) if one >= value * (1 - _NOISE))


def _clean(value: float) -> float:
    return float(f"{value:.12g}") + 0
