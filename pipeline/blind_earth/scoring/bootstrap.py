"""Intervals from resampling blocks of cells, since neighbouring cells are not independent."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from blind_earth.grid import Floats, Integers, Mask, Values
from blind_earth.scoring.metrics import (
    auc_of_levels,
    by_class,
    correlation,
    debiased_accuracy,
    group_means,
    levels,
    mean,
    percentiles,
    quantiles,
)

RESAMPLES = 2000
SEED = 0
TAIL = 2.5
"""The per cent of the resamples that lie beyond each end of an interval."""
_AUC_BINS, _DEBIASED_BINS, _MEDIAN_BINS = 2048, 128, 1024


class Estimate(NamedTuple):
    """A measure on all the cells, and in each resample of them."""

    value: float
    resampled: Floats

    def __sub__(self, other: Estimate) -> Estimate:
        return Estimate(self.value - other.value, self.resampled - other.resampled)

    def __neg__(self) -> Estimate:
        return Estimate(-self.value, -self.resampled)

    def root(self) -> Estimate:
        return Estimate(math.sqrt(self.value), np.sqrt(self.resampled))

    def fields(self, name: str, tail: float = TAIL) -> dict[str, float]:
        value, (low, high) = self.value, interval(self.resampled, tail)
        # Rounding must not leave a value outside its own interval.
        return {name: value, f"{name}_low": min(low, value), f"{name}_high": max(high, value)}


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """Seeded resamples of some cells. Subtract two results of one Bootstrap to pair them.

    >>> sites.bootstrap.auc(levels(scores), truth).fields("auc")
    """

    blocks: Integers
    weights: Floats
    draws: Floats
    """How often each resample drew each block."""

    @classmethod
    def of(cls, blocks: Integers, weights: Floats, fewest: int = 2) -> Bootstrap:
        """With fewer blocks than `fewest`, it gives no intervals."""
        used = np.bincount(blocks) > 0
        count = int(used.sum())
        # One block resamples to itself, which would pass for certainty.
        if count < fewest:
            return cls(np.zeros_like(blocks), weights, np.full((1, 1), np.nan))
        return cls((np.cumsum(used) - 1)[blocks], weights, _draws(count))

    @property
    def expanded_tail(self) -> float:
        """For few blocks, whose percentile interval is too narrow: it widens that as Student's t
        does a normal one. Unequal blocks count as fewer."""
        from scipy.special import ndtr, stdtrit

        areas = np.bincount(self.blocks, self.weights)
        count = max(2, areas.sum() ** 2 / (areas**2).sum())
        return float(100 * ndtr(math.sqrt(count / (count - 1)) * stdtrit(count - 1, TAIL / 100)))

    def mean(self, values: Values) -> Estimate:
        resampled = self._total(values * self.weights) / self._total(self.weights)
        return Estimate(mean(values, self.weights), resampled)

    def mean_within(self, values: Values, cells: Mask) -> Estimate:
        """NaN in a resample that draws none of the cells."""
        weights = self.weights * cells
        with np.errstate(invalid="ignore"):
            resampled = self._total(values * weights) / self._total(weights)
        return Estimate(mean(values[cells], self.weights[cells]), resampled)

    def median(self, values: Values) -> Estimate:
        distinct, places = np.unique(values, return_inverse=True)
        bins = places * min(len(distinct), _MEDIAN_BINS) // len(distinct)
        below = (self.draws @ sum(self._by_block(bins, np.zeros(len(bins), bool)))).cumsum(axis=1)
        middle = group_means(values, bins, self.weights)[(below < below[:, -1:] / 2).sum(axis=1)]
        value = float(quantiles(values, self.weights, 0.5))
        return Estimate(value, np.where(np.isnan(below[:, 0]), np.nan, middle))

    def rank_correlation(self, one: Values, other: Values) -> Estimate:
        """Spearman's. A resample keeps the ranks of the whole, so that it needs no sort."""
        x, y = (percentiles(levels(each), self.weights) - 0.5 for each in (one, other))
        mx, my, xx, yy, xy = (self.mean(each).resampled for each in (x, y, x * x, y * y, x * y))
        variances = (xx - mx * mx) * (yy - my * my)
        resampled = (xy - mx * my) / np.sqrt(np.where(variances > 1e-14, variances, np.nan))
        return Estimate(correlation(x, y, self.weights), resampled.clip(-1, 1))

    def auc(self, places: Integers, truth: Mask) -> Estimate:
        """From the scores' `levels`."""
        value = auc_of_levels(*by_class(places, truth, self.weights))
        true, false = self._by_block(_bins(places, truth, _AUC_BINS), truth)
        # Pairs won and lost between every two blocks, so that no resample needs a sort.
        won, lost = (
            (self.draws @ (true @ (beaten - false / 2).T) * self.draws).sum(axis=1)
            for beaten in (false.cumsum(axis=1), false[:, ::-1].cumsum(axis=1)[:, ::-1])
        )
        with np.errstate(invalid="ignore"):
            return Estimate(value, won / (won + lost))

    def debiased(self, places: Integers, truth: Mask) -> Estimate:
        """The debiased accuracy, from the scores' `levels`. Each resample finds its own cut."""
        value = float(debiased_accuracy(*by_class(places, truth, self.weights)))
        true, false = self._by_block(_bins(places, truth, _DEBIASED_BINS), truth)
        return Estimate(value, debiased_accuracy(self.draws @ true, self.draws @ false))

    def _by_block(self, bins: Integers, truth: Mask) -> tuple[Floats, Floats]:
        """The weight of the true cells in each block and bin, and of the false ones."""
        count, width = self.draws.shape[1], int(bins.max(initial=0)) + 1
        cells = (self.blocks * width + bins) * 2 + truth
        both = np.bincount(cells, self.weights, count * width * 2).reshape(count, width, 2)
        return np.asarray(both[..., 1], float), np.asarray(both[..., 0], float)

    def _total(self, values: Floats) -> Floats:
        return np.asarray(self.draws @ np.bincount(self.blocks, values, self.draws.shape[1]))


@cache
def _draws(count: int) -> Floats:
    picks = np.random.default_rng(SEED).integers(count, size=(RESAMPLES, count))
    picks += np.arange(RESAMPLES)[:, None] * count
    draws = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape).astype(float)
    draws.flags.writeable = False
    return draws


def interval(resampled: Floats, tail: float = TAIL) -> tuple[float, float]:
    """The middle 95% of the resamples in which the measure exists."""
    defined = resampled[np.isfinite(resampled)]
    if not len(defined):
        return math.nan, math.nan
    low, high = np.percentile(defined, [tail, 100 - tail])
    return float(low), float(high)


def _bins(places: Integers, truth: Mask, most: int) -> Integers:
    """Fewer levels. Joining a run of one class changes nothing, and the rest very little."""
    true, false = by_class(places, truth, None)
    kind = (true > 0) + 2 * (false > 0)
    runs = np.cumsum((np.diff(kind, prepend=-1) != 0) | (kind == 3)) - 1
    return np.asarray((runs * min(most, runs[-1] + 1) // (runs[-1] + 1))[places])
