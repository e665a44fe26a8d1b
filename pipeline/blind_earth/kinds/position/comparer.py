"""Comparing maps of positions."""

from collections.abc import Sequence
from itertools import combinations
from typing import ClassVar

import numpy as np

from blind_earth.geography.sphere import chord_km, direction_of, unit_vectors
from blind_earth.grid import Bands, Values
from blind_earth.kinds.interface.comparer import Comparer, Side
from blind_earth.kinds.position.kind import ALIKE_KM, LAT, LON, Position
from blind_earth.kinds.position.scorer import FAR_KM, MEDIAN, estimates, km_off
from blind_earth.scoring.layers import Layer, Legend, legend_top
from blind_earth.scoring.metrics import mean
from blind_earth.scoring.rows import Measure, Row, with_intervals
from blind_earth.scoring.sites import Sites
from blind_earth.scoring.truth import Truth


class PositionComparer(Comparer[Position]):
    similarities: ClassVar = {"agreement": f"Within {ALIKE_KM} km"}
    leads: ClassVar = {
        MEDIAN: ("Median error (km)", "is closer for most places"),
        "distance_km": ("Mean error (km)", "is closer on average"),
    }

    def lead(self, key: str) -> Measure:
        return Measure(key, self.leads[key][0], self.gap.form, lower_is_better=True)

    @property
    def gap(self) -> Measure:
        return Measure("mean_absolute_difference", "The position (km)", "z,.0f")

    def pairs(self, sides: Sequence[Side], truth: Truth, sites: Sites) -> list[Row]:
        return [self._pair(a.bands, b.bands, sites) for a, b in combinations(sides, 2)]

    def difference(
        self, one: Bands, other: Bands, titles: Sequence[str], noun: str = "Difference"
    ) -> Layer:
        return self._distances(
            "difference", self._apart(one, other), "Distance between the answers"
        )

    def consensus(self, each: Sequence[Bands], sites: Sites) -> list[Layer]:
        """The mean on the sphere, and the mean distance from it."""
        count = np.sum([~np.isnan(bands[LAT]) for bands in each], axis=0)
        count = np.where(count < 2, np.nan, count)
        total = np.nansum([self.summable(bands) for bands in each], axis=0)
        middle = self.mean_layer("consensus", total / count)
        away = np.nansum([self._apart(bands, middle.more_bands) for bands in each], axis=0) / count
        return [middle, self._distances("disagreement", away, "Distance from the consensus")]

    def summable(self, bands: Bands) -> Values:
        return unit_vectors(bands[LAT], bands[LON]).T

    def mean_layer(self, role: str, mean: Values) -> Layer:
        lat, lon = direction_of(mean.T)
        return Layer(role, lat, Legend(), self.kind.tags, more_bands={LAT: lat, LON: lon})

    def range_layer(self, role: str, low: Values, high: Values) -> Layer:
        km = chord_km(np.linalg.norm(high - low, axis=0))
        return self._distances(role, km, "Span of the answers")

    def _distances(self, role: str, km: Values, noun: str) -> Layer:
        legend = Legend(ramp="sequential", label=f"{noun} (km)", high=min(legend_top(km), FAR_KM))
        return Layer(role, km, legend, self.kind.tags)

    def _apart(self, one: Bands, other: Bands) -> Values:
        return self.kind.distance(*(np.array([each[LAT], each[LON]]) for each in (one, other)))

    def _pair(self, one: Bands, other: Bands, sites: Sites) -> Row:
        both = ~np.isnan(apart := self._apart(one, other))
        row: Row = {
            "cells": len(sites := sites[both]),
            "agreement": mean(apart[both] <= ALIKE_KM),
            "mean_absolute_difference": mean(apart[both]),
            **dict.fromkeys(with_intervals(*(f"{key}_difference" for key in self.leads))),
        }
        if both.any():
            ours, theirs = (
                estimates(km_off(each[LAT][both], each[LON][both], sites), sites.bootstrap)
                for each in (one, other)
            )
            for key in self.leads:
                row |= (ours[key] - theirs[key]).fields(f"{key}_difference")
        return row


PROVIDES = PositionComparer
