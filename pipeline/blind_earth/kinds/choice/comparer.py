"""Comparing maps that have the same many labels."""

from collections.abc import Sequence
from itertools import combinations
from typing import ClassVar

import numpy as np

from blind_earth.answers.labels import listed
from blind_earth.errors import InputError
from blind_earth.grid import Bands, Values
from blind_earth.kinds.choice import measures
from blind_earth.kinds.choice.kind import Choice
from blind_earth.kinds.choice.scored_cells import ScoredCells, answers_layer, true_places
from blind_earth.kinds.interface.comparer import LEADS, Comparer, Side
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.scoring.layers import Layer, Legend, legend_top
from blind_earth.scoring.metrics import mean
from blind_earth.scoring.rows import Row, with_intervals
from blind_earth.scoring.sites import Sites
from blind_earth.scoring.truth import Truth


class ChoiceComparer(Comparer[Choice]):
    similarities: ClassVar = {"agreement": "Agreement"}
    leads: ClassVar = {
        **LEADS,
        "accuracy_top3": ("First three, in points", "has the truth among them more often"),
    }

    def check_comparable(self, name: str, other: AnswerKind) -> None:
        super().check_comparable(name, other)
        if odd := sorted(self.kind.answer_set ^ other.answer_set):
            raise InputError(
                f"{name} does not have the same labels as the others: they differ in "
                f"{listed(odd)}. Compare maps of one question, as --like MAP does."
            )

    def pairs(self, sides: Sequence[Side], truth: Truth, sites: Sites) -> list[Row]:
        return [self._pair(pair, truth, sites) for pair in combinations(sides, 2)]

    def difference(
        self, one: Bands, other: Bands, titles: Sequence[str], noun: str = "Difference"
    ) -> Layer:
        values = self.kind.distance(self.kind.stacked(one), self.kind.stacked(other))
        legend = Legend(
            ramp="sequential", label="Probability that differs", high=legend_top(values)
        )
        return Layer("difference", values, legend, self.kind.tags)

    def consensus(self, each: Sequence[Bands], sites: Sites) -> list[Layer]:
        kind = self.kind
        count = np.sum([~np.isnan(bands["answer"]) for bands in each], axis=0)
        count = np.where(count < 2, np.nan, count).astype(np.float32)
        middle = sum(np.nan_to_num(kind.stacked(bands)) for bands in each) / count
        away = (kind.distance(kind.stacked(bands), middle) for bands in each)
        legend = Legend(ramp="sequential", label="Probability away from the consensus", high=0.5)
        apart = Layer("disagreement", sum(map(np.nan_to_num, away)) / count, legend, kind.tags)
        return [self.mean_layer("consensus", middle), apart]

    def mean_layer(self, role: str, mean: Values) -> Layer:
        return answers_layer(role, self.kind.labels, mean, "Answer")

    def _pair(self, sides: Sequence[Side], truth: Truth, sites: Sites) -> Row:
        kind = self.kind
        both = ~np.isnan(sides[0].bands["answer"] + sides[1].bands["answer"])
        sites, each = sites[both], [kind.stacked(side.bands)[:, both] for side in sides]
        agreement = np.minimum(*(measures.calls(one.T) for one in each)).sum(axis=1)
        row: Row = {
            "cells": len(sites),
            "agreement": mean(agreement, sites.weights),
            "rank_correlation": None,
            "rank_correlation_unweighted": None,
            "mean_absolute_difference": mean(kind.distance(*each), sites.weights),
            **dict.fromkeys(with_intervals(*(f"{key}_difference" for key in ("auc", *self.leads)))),
        }
        real = np.array([true_places(kind.labels, truth, one.true_values[both]) for one in sides])
        # Both maps are judged on the same sites.
        real[:, (real < 0).any(axis=0)] = -1
        if (real >= 0).any():
            ours, theirs = (
                ScoredCells.of(sites, kind.labels, *pair).estimates()
                for pair in zip(each, real, strict=True)
            )
            for key in self.leads.keys() & ours.keys() & theirs.keys():
                row |= (ours[key] - theirs[key]).fields(f"{key}_difference")
        return row


PROVIDES = ChoiceComparer
