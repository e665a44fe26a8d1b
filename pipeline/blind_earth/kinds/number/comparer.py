"""Comparing maps of numbers in one unit."""

from collections.abc import Sequence
from itertools import combinations
from typing import ClassVar

import numpy as np

from blind_earth.answers.numbers import unit_key
from blind_earth.errors import InputError
from blind_earth.grid import Bands, Values
from blind_earth.kinds.interface.comparer import Comparer, Side
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.kinds.number.kind import Number
from blind_earth.kinds.number.measures import estimates
from blind_earth.scoring.layers import Layer, Legend, difference_legend, legend_top
from blind_earth.scoring.metrics import correlation, levels, mean, percentiles
from blind_earth.scoring.rows import Measure, Row, form_for, with_intervals
from blind_earth.scoring.sites import Sites
from blind_earth.scoring.truth import Truth


class NumberComparer(Comparer[Number]):
    similarities: ClassVar = {"rank_correlation": "Rank correlation"}
    leads: ClassVar = {
        "rank_correlation": ("Rank correlation with the truth", "has the better shape"),
        "mae_debiased": ("Debiased mean error", "is closer without the lean"),
        "mae": ("Mean error", "is closer as answered"),
    }

    def lead(self, key: str) -> Measure:
        if key == "rank_correlation":
            return super().lead(key)
        heading = self.kind.titled_change(self.leads[key][0])
        return Measure(key, heading, self.gap.form, lower_is_better=True)

    @property
    def gap(self) -> Measure:
        heading = self.kind.titled_change("The mean")
        return Measure("mean_absolute_difference", heading, form_for(self.kind.span / 100))

    def check_comparable(self, name: str, other: AnswerKind) -> None:
        super().check_comparable(name, other)
        ours, theirs = self.kind.colour_key(), other.colour_key()
        if (unit_key(ours.unit), ours.log) != (unit_key(theirs.unit), theirs.log):
            raise InputError(
                f"{name} has {other.subject}, and the others {self.kind.subject}. Compare maps of "
                "one unit and scale, as --like MAP does."
            )

    def pairs(self, sides: Sequence[Side], truth: Truth, sites: Sites) -> list[Row]:
        return [self._pair(pair, truth, sites) for pair in combinations(sides, 2)]

    def difference(
        self, one: Bands, other: Bands, titles: Sequence[str], noun: str = "Difference"
    ) -> Layer:
        values = (self.summable(one) - self.summable(other))[0]
        legend = difference_legend(self.kind.titled_change(f"{noun} in the mean"), values, *titles)
        return Layer("difference", values, legend, self.kind.tags)

    def consensus(self, each: Sequence[Bands], sites: Sites) -> list[Layer]:
        """The mean of the maps' means, and their standard deviation."""
        stacked = np.concatenate([self.summable(bands) for bands in each])
        count = (~np.isnan(stacked)).sum(axis=0)
        count = np.where(count < 2, np.nan, count)
        middle = np.nansum(stacked, axis=0) / count
        apart = np.sqrt(np.nansum((stacked - middle) ** 2, axis=0) / count)
        return [
            self.mean_layer("consensus", middle[None]),
            self._amounts("disagreement", apart, "Deviation of the means"),
        ]

    def summable(self, bands: Bands) -> Values:
        return self.kind.scaled(bands["mean"])[None]

    def mean_layer(self, role: str, mean: Values) -> Layer:
        legend = Legend(label=self.kind.titled("Mean of the maps"))
        return Layer(role, self.kind.unscaled(mean[0]), legend, self.kind.tags)

    def range_layer(self, role: str, low: Values, high: Values) -> Layer:
        return self._amounts(role, (high - low)[0], "Highest mean minus lowest")

    def _amounts(self, role: str, values: Values, noun: str) -> Layer:
        label = self.kind.titled_change(noun)
        legend = Legend(ramp="sequential", label=label, high=legend_top(values))
        return Layer(role, values, legend, self.kind.tags)

    def _pair(self, sides: Sequence[Side], truth: Truth, sites: Sites) -> Row:
        said = np.concatenate([self.summable(side.bands) for side in sides])
        both = ~np.isnan(said).any(axis=0)
        weights, ordered = sites.weights[both], [levels(one[both]) for one in said]
        row: Row = {
            "cells": len(weights),
            "rank_correlation": correlation(
                percentiles(ordered[0], weights), percentiles(ordered[1], weights), weights
            ),
            "mean_absolute_difference": mean(abs(said[0] - said[1])[both], weights),
            **dict.fromkeys(with_intervals(*(f"{key}_difference" for key in self.leads))),
        }
        real = np.array([self.kind.scaled(side.true_values) for side in sides])
        if truth.exists and (chosen := both & np.isfinite(real).all(axis=0)).any():
            bootstrap = sites[chosen].bootstrap
            ours, theirs = (
                estimates(said[at, chosen], real[at, chosen], bootstrap) for at in (0, 1)
            )
            for key in self.leads:
                row |= (ours[key] - theirs[key]).fields(f"{key}_difference")
        return row


PROVIDES = NumberComparer
