"""A map with many labels on the cells that can be scored, and its baselines on the same cells."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from blind_earth.geography import natural_earth
from blind_earth.grid import Floats, Integers, Mask, Values
from blind_earth.kinds.choice import measures
from blind_earth.kinds.choice.kind import answer_bands
from blind_earth.kinds.interface.kind import Labels
from blind_earth.scoring.bootstrap import Estimate
from blind_earth.scoring.layers import Layer, Legend
from blind_earth.scoring.sites import Sites
from blind_earth.scoring.truth import Truth


@dataclass(frozen=True, eq=False)
class ScoredCells:
    sites: Sites
    chosen: Mask
    """Which of the map's sites those are."""
    labels: Labels
    truth: Integers
    probabilities: Values
    """By group and label."""
    groups: Integers
    """Each cell's row of them. A baseline has few, and a map one for each cell."""

    @classmethod
    def of(cls, sites: Sites, labels: Labels, probabilities: Values, truth: Values) -> ScoredCells:
        """From probabilities by label and site, in which NaN is no answer. -1 is no truth."""
        chosen = ~np.isnan(probabilities[0]) & (truth >= 0)
        real, own = truth[chosen].astype(int), np.arange(chosen.sum())
        return cls(sites[chosen], chosen, labels, real, probabilities[:, chosen].T, own)

    @property
    def weights(self) -> Floats:
        return self.sites.weights

    @cached_property
    def true_shares(self) -> Floats:
        return np.asarray(
            np.bincount(self.truth, self.weights, len(self.labels)) / self.weights.sum()
        )

    @cached_property
    def calls(self) -> Floats:
        return measures.calls(self.probabilities)

    @cached_property
    def debiased(self) -> tuple[Floats, Floats]:
        weights = np.bincount(self.groups, self.weights, len(self.probabilities))
        return measures.debias(self.probabilities, weights, self.true_shares)

    @property
    def right(self) -> Floats:
        return np.asarray(self.calls[self.groups, self.truth])

    def estimates(self) -> dict[str, Estimate]:
        return {key: self.sites.bootstrap.mean(one) for key, one in self.by_cell().items()}

    def by_cell(self) -> dict[str, Values]:
        """What each measure is the mean of."""
        found: dict[str, Values] = {
            "accuracy": self.right,
            "accuracy_top3": measures.among_first(3, self.probabilities[self.groups], self.truth),
        }
        # With one label true everywhere, any map would be right.
        if (self.true_shares > 0).sum() > 1:
            found["accuracy_debiased"] = self.debiased[1][self.groups, self.truth].round(6)
        if self.distances is not None:
            found["distance_km"] = self.distances
        return found

    @cached_property
    def distances(self) -> Floats | None:
        """From each cell to the country that was named. None unless the labels are countries."""
        if not set(self.labels) <= set(natural_earth.names("countries")):
            return None
        points, km = self.sites.points, np.zeros(len(self.truth))
        for place in np.flatnonzero(self.calls.any(axis=0)):
            share = self.calls[self.groups, place] * (self.truth != place)
            named = np.flatnonzero(share)
            km[named] += share[named] * natural_earth.km_to_border(
                self.labels[place], points[named]
            )
        return km

    def baselines(self) -> dict[str, ScoredCells]:
        """Each gives a group of cells its true shares, and so its commonest label."""
        rows = self.sites.rows
        known = {"commonest": rows * 0, "hemispheres": self.sites.quadrants, "latitude": rows}
        return {name: self._knowing(groups) for name, groups in known.items()}

    def _knowing(self, groups: Integers) -> ScoredCells:
        groups = np.unique(groups, return_inverse=True)[1]
        table = np.zeros((groups.max() + 1, len(self.labels)))
        np.add.at(table, (groups, self.truth), self.weights)
        return replace(
            self, probabilities=(table / table.sum(axis=1, keepdims=True)).round(12), groups=groups
        )


def true_places(labels: Labels, truth: Truth, numbers: Values) -> Values:
    """From a truth's own numbers to places among a map's labels, with -1 for none."""
    places = np.array([-1, *map(labels.index, truth.labels)], np.int16)
    return places[np.nan_to_num(numbers).astype(np.uint16)]


def answers_layer(role: str, labels: Labels, probabilities: Values, heading: str) -> Layer:
    """The likeliest label, and its own probability."""
    bands = answer_bands(labels, probabilities)
    more = {"answer_probability": bands["answer_probability"]}
    return Layer(
        role, bands["answer"], Legend(label=heading), {"labels": labels}, None, more, probabilities
    )
