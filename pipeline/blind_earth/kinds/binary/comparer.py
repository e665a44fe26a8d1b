"""Comparing maps with two labels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar

import numpy as np

from blind_earth.grid import Bands, Floats, Mask, Values
from blind_earth.kinds.binary.kind import Binary
from blind_earth.kinds.binary.measures import order_of
from blind_earth.kinds.interface.comparer import LEADS, Comparer, Side
from blind_earth.scoring import metrics
from blind_earth.scoring.bootstrap import Estimate
from blind_earth.scoring.layers import Layer, Legend, difference_legend
from blind_earth.scoring.metrics import correlation, mean
from blind_earth.scoring.rows import Row
from blind_earth.scoring.sites import Sites
from blind_earth.scoring.truth import Truth


class BinaryComparer(Comparer[Binary]):
    similarities: ClassVar = {"rank_correlation": "Rank correlation", "agreement": "Agreement"}
    leads: ClassVar = {"auc": ("AUC", "has the better shape"), **LEADS}

    def pairs(self, sides: Sequence[Side], truth: Truth, sites: Sites) -> list[Row]:
        # Maps from two grids may each have a truth where the other has none.
        gaps = np.any([np.isnan(one.true_values) for one in sides], axis=0)
        if gaps.any():
            sides = [
                one._replace(true_values=np.where(gaps, np.nan, one.true_values)) for one in sides
            ]
        whole = [_Profile.of(one, ~np.isnan(one.bands["probability"]), sites) for one in sides]
        return [
            _pair(first.shared_with(second, sites), second.shared_with(first, sites), truth.exists)
            for first, second in combinations(whole, 2)
        ]

    def difference(
        self, one: Bands, other: Bands, titles: Sequence[str], noun: str = "Difference"
    ) -> Layer:
        values, labels = one["probability"] - other["probability"], self.kind.labels
        legend = difference_legend(f"{noun} in P({labels[0]})", values, *titles)
        return Layer("difference", values, legend, self.kind.tags)

    def consensus(self, each: Sequence[Bands], sites: Sites) -> list[Layer]:
        """The mean and the deviation of each site's ranks."""
        count, centre, squares = np.zeros((3, len(sites)))
        for bands in each:
            known = ~np.isnan(bands["probability"])
            ranks = metrics.percentiles(
                metrics.levels(order_of(bands)[known]), sites.weights[known]
            )
            count[known] += 1
            step = ranks - centre[known]
            centre[known] += step / count[known]
            squares[known] += step * (ranks - centre[known])
        centre[count < 2] = count[count < 2] = np.nan
        labels, apart = self.kind.labels, np.sqrt(squares / count).astype(np.float32)
        middle = Legend(label=f"Mean rank of P({labels[0]})")
        deviation = Legend(ramp="sequential", label="Deviation of the ranks", high=0.5)
        return [
            Layer("consensus", centre.astype(np.float32), middle, self.kind.tags),
            Layer("disagreement", apart, deviation, self.kind.tags),
        ]

    def consensus_scores(self, consensus: Layer, truth: Truth, sites: Sites) -> Row:
        known = ~np.isnan(consensus.values + truth.on(sites))
        real, weights = truth.on(sites)[known] == 1, sites.weights[known]
        auc = metrics.auc(consensus.values[known], real, weights) if truth.exists else math.nan
        return {"consensus_auc": auc}

    def mean_layer(self, role: str, mean: Values) -> Layer:
        labels = self.kind.labels
        return Layer(role, mean[0], Legend(label=f"Mean P({labels[0]})"), self.kind.tags)


PROVIDES = BinaryComparer


@dataclass(frozen=True, eq=False)
class _Profile:
    """A map on some sites. On the same sites, two maps get the same resamples."""

    side: Side
    chosen: Mask
    weights: Floats
    probability: Values
    ranks: Floats
    ranks_by_cell: Floats
    scores: dict[str, Estimate]

    @classmethod
    def of(cls, side: Side, chosen: Mask, sites: Sites) -> _Profile:
        probability, weights = side.bands["probability"][chosen], sites.weights[chosen]
        places = metrics.levels(order_of(side.bands)[chosen])
        known = ~np.isnan(side.true_values[chosen])
        real, bootstrap = side.true_values[chosen][known] == 1, sites[chosen][known].bootstrap
        scores = {
            "accuracy": bootstrap.mean(metrics.credit(probability[known], real)),
            "auc": bootstrap.auc(places[known], real),
            "accuracy_debiased": bootstrap.debiased(places[known], real),
        }
        ranks = metrics.percentiles(places, weights), metrics.percentiles(places)
        return cls(side, chosen, weights, probability, *ranks, scores)

    def shared_with(self, other: _Profile, sites: Sites) -> _Profile:
        both = self.chosen & other.chosen
        return self if np.array_equal(both, self.chosen) else self.of(self.side, both, sites)


def _pair(first: _Profile, second: _Profile, has_truth: bool) -> Row:
    weights = first.weights
    apart = np.abs(metrics.calls(first.probability) - metrics.calls(second.probability))
    row: Row = {
        "cells": len(weights),
        "agreement": 1 - mean(apart, weights),
        "rank_correlation": correlation(first.ranks, second.ranks, weights),
        "rank_correlation_unweighted": correlation(first.ranks_by_cell, second.ranks_by_cell),
        "mean_absolute_difference": mean(np.abs(first.probability - second.probability), weights),
    }
    for key, ours in first.scores.items():
        fields = (ours - second.scores[key]).fields(f"{key}_difference")
        row |= fields if has_truth else dict.fromkeys(fields)
    return row
