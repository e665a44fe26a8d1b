"""Weighted measures on flat arrays that hold no NaN. An undefined result is NaN."""

import math

import numpy as np
from numpy.typing import NDArray

from blind_earth.grid import Floats, Integers, Mask, Values


def mean(values: Values, weights: Floats | None = None) -> float:
    if not len(values):
        return math.nan
    return float(np.average(values.astype(float, copy=False), weights=weights))


def calls(probability: Values) -> NDArray[np.float32]:
    """1 for the first label, 0 for the second, and a half for a tie."""
    return np.asarray((np.sign(probability - 0.5) + 1) / 2, np.float32)


def credit(probability: Values, truth: Mask) -> NDArray[np.float32]:
    """1 where the call is right and 0 where it is wrong. A tie is half right."""
    called = calls(probability)
    return np.where(truth, called, 1 - called)


def levels(scores: Values) -> Integers:
    """Each score's place among the distinct scores, from 0."""
    return np.unique(scores, return_inverse=True)[1]


def by_class(groups: Integers, truth: Mask, weights: Floats | None) -> tuple[Floats, Floats]:
    """The weight of each group's true cells, and of its false ones."""
    size = int(groups.max(initial=0)) + 1
    both = np.bincount(groups * 2 + truth, weights, 2 * size).astype(float, copy=False)
    return both[1::2], both[::2]


def auc(scores: Values, truth: Mask, weights: Floats | None = None) -> float:
    """The chance that a true cell outscores a false one, with a tie as a half."""
    return auc_of_levels(*by_class(levels(scores), truth, weights))


def auc_of_levels(true: Values, false: Values) -> float:
    """The AUC, from each class's weight at each score, lowest first."""
    below = np.cumsum(false) - false / 2
    won, lost = (true * below).sum(), (true * (np.cumsum(false[::-1])[::-1] - false / 2)).sum()
    # Not over the product of the totals, whose rounding would keep a perfect map from 1.
    return float(won / (won + lost)) if won + lost else math.nan


def debiased_calls(true: Values, false: Values) -> Floats:
    """The share of each score's cells that is called true, if true is called from the top down
    until it has its real share. The arguments are as for `auc_of_levels`, along the last axis."""
    both = true + false
    higher = np.flip(np.flip(both, -1).cumsum(-1), -1) - both
    left = true.sum(-1, keepdims=True) - higher
    # Rounded, so that the sums' own noise cannot split a score that ends at the cut.
    return np.asarray(np.divide(left, both, out=left * 0, where=both > 0).clip(0, 1).round(6))


def debiased_accuracy(true: Values, false: Values) -> Floats:
    """NaN where the truth has one answer, as any map would then be right."""
    called = debiased_calls(true, false)
    right, inside, outside = (
        (true * called + false * (1 - called)).sum(-1),
        true.sum(-1),
        false.sum(-1),
    )
    return np.asarray(right / np.where((inside > 0) & (outside > 0), inside + outside, np.nan))


def percentiles(places: Integers, weights: Floats | None = None) -> Floats:
    """The share of all weight below each of some `levels`, with ties as a half."""
    at_level = np.bincount(places, weights).astype(float, copy=False)
    return np.asarray((np.cumsum(at_level) - at_level / 2) / (at_level.sum() or 1))[places]


def correlation(one: Values, other: Values, weights: Floats | None = None) -> float:
    """Pearson's. Of `percentiles`, it is Spearman's."""
    if not len(one) or np.ptp(one) == 0 or np.ptp(other) == 0:
        return math.nan
    one, other = (values.astype(float) - mean(values, weights) for values in (one, other))
    spread = math.sqrt(mean(one * one, weights) * mean(other * other, weights))
    return float(np.clip(mean(one * other, weights) / spread, -1, 1)) if spread else math.nan


def group_means(values: Values, groups: Values, weights: Floats, size: int = 0) -> Floats:
    """The mean in each numbered group: NaN in an empty one."""
    with np.errstate(invalid="ignore"):
        return np.bincount(groups, values * weights, size) / np.bincount(groups, weights, size)


def quantiles(values: Values, weights: Floats, shares: Values | float) -> Floats:
    """The values below which these shares of the weight lie. At a step, half-way up it."""
    order = np.argsort(values)
    below = np.cumsum(weights[order]) / weights.sum()
    # The slack is for the rounding of that sum.
    ends = (np.searchsorted(below, np.add(shares, slack)) for slack in (-1e-12, 1e-12))
    low, high = (values[order[np.minimum(at, len(values) - 1)]].astype(float) for at in ends)
    return np.asarray((low + high) / 2)


def group_medians(values: Values, groups: Integers) -> Floats:
    """For each value, the median of its group, within which all have one weight."""
    ordered, counts = values[np.lexsort((values, groups))], np.bincount(groups)
    starts, sizes = (np.cumsum(counts) - counts)[groups], counts[groups]
    return np.asarray((ordered[starts + (sizes - 1) // 2] + ordered[starts + sizes // 2]) / 2)
