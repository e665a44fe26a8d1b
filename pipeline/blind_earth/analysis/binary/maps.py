"""The values of a map with two labels, as the analysis uses them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from blind_earth.analysis.inputs import MapInput
from blind_earth.analysis.metrics import Mask, Values
from blind_earth.answers.records import Status
from blind_earth.answers.subjects import Labels, is_reversed
from blind_earth.atlas.tags import Tags
from blind_earth.errors import InputError
from blind_earth.grid import Grid


@dataclass(frozen=True, eq=False)
class BinaryMap:
    name: str
    grid: Grid
    tags: Tags
    labels: Labels
    """The probability is of the first, which `oriented` may have changed from the tags'."""
    probability: Values
    order: Values
    """Sorts cells as the probability does, and also those that it rounds to 0 or 1."""
    inferred: int
    mass: Values | None
    sampled: bool | None
    """None if the map does not say how its answers were read."""

    @classmethod
    def read(cls, given: MapInput) -> BinaryMap:
        name, tags, (grid, bands) = given.name, given.tags, given.load()
        probability = bands.get("probability")
        if probability is None:
            raise InputError(f"{name} has no variable `probability`. Give that one as a DataArray.")
        if ((probability < -1e-6) | (probability > 1 + 1e-6)).any():
            raise InputError(
                f"{name} holds values from {np.nanmin(probability):g} to "
                f"{np.nanmax(probability):g}. Give probabilities from 0 to 1, with NaN for gaps."
            )
        known = ~np.isnan(probability)
        samples, log_odds, status = bands.get("samples"), bands.get("log_odds"), bands.get("status")
        sampled = None
        if samples is not None and np.isfinite(samples[known]).any():
            sampled = bool((samples > 0).any())
        # A count's log-odds are smoothed, so they would part 3 of 3 from 4 of 4.
        finer = log_odds is not None and not sampled and _same_thing(log_odds, probability)
        order = bands["log_odds"] if finer else probability
        inferred = 0 if status is None else int((known & (status == Status.INFERRED)).sum())
        mass = bands.get("answer_mass")
        return cls(name, grid, tags, tags.labels, probability, order, inferred, mass, sampled)

    @property
    def known(self) -> Mask:
        return np.asarray(~np.isnan(self.probability))

    def oriented(self, labels: Labels) -> BinaryMap:
        """This map, turned over if its labels are the given ones in the other order."""
        if not is_reversed(self.labels, labels):
            return self
        first, second = self.labels
        return replace(
            self, labels=(second, first), probability=1 - self.probability, order=-self.order
        )


def _same_thing(log_odds: Values, probability: Values) -> bool:
    """False where a user has changed a Dataset's probability and left its log-odds."""
    close = np.abs((1 + np.tanh(log_odds / 2)) / 2 - probability) < 0.01
    return bool((close | np.isnan(probability)).all())
