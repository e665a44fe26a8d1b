"""What a kind of answer provides for setting maps against each other."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple

import numpy as np

from blind_earth.errors import InputError
from blind_earth.grid import Bands, Values
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.kinds.interface.scorer import Kind
from blind_earth.scoring.layers import Layer, Legend, legend_top
from blind_earth.scoring.rows import Measure, Row
from blind_earth.scoring.sites import Sites
from blind_earth.scoring.truth import Truth

LEADS = {
    "accuracy_debiased": ("Debiased accuracy, in points", "is right more often without the lean"),
    "accuracy": ("Accuracy, in points", "is right more often as answered"),
}


class Side(NamedTuple):
    """One map of a comparison, on the sites that all share."""

    bands: Bands
    true_values: Values
    """Where each answer was asked, so that moving it to another grid costs a map nothing."""


@dataclass(frozen=True)
class Comparer(ABC, Generic[Kind]):
    """All bands are aligned to `kind`."""

    kind: Kind
    similarities: ClassVar[dict[str, str]]
    """The fields of a pair that say how alike two maps are, with their headings."""
    leads: ClassVar[dict[str, tuple[str, str]]]
    """The scores whose differences a pair has, with a heading and what it means to lead."""

    def lead(self, key: str) -> Measure:
        """How to show one of `leads`."""
        return Measure(key, self.leads[key][0], "z.1%" if key.startswith("accuracy") else "z.3f")

    @property
    def gap(self) -> Measure:
        """How to show how far two answers lie apart. Its heading begins "... differs by"."""
        return Measure("mean_absolute_difference", "P", "z.3f", phrase="{}")

    def check_comparable(self, name: str, other: AnswerKind) -> None:
        """Refuse the map `name`, which has the other answers."""
        if type(other) is not type(self.kind):
            raise InputError(
                f"{name} has {other.noun}, and cannot be compared with a map of "
                f"{self.kind.noun}. Compare maps of one question."
            )

    @abstractmethod
    def pairs(self, sides: Sequence[Side], truth: Truth, sites: Sites) -> list[Row]:
        """For every two of them, in the order of `itertools.combinations`."""

    @abstractmethod
    def difference(
        self, one: Bands, other: Bands, titles: Sequence[str], noun: str = "Difference"
    ) -> Layer:
        """The first minus the second, or else how far they lie apart."""

    @abstractmethod
    def consensus(self, each: Sequence[Bands], sites: Sites) -> list[Layer]:
        """The consensus and the disagreement, wherever two maps or more have answered."""

    def consensus_scores(self, consensus: Layer, truth: Truth, sites: Sites) -> Row:
        return {}

    @abstractmethod
    def mean_layer(self, role: str, mean: Values) -> Layer:
        """From the mean of several maps' `summable` values."""

    def summable(self, bands: Bands) -> Values:
        """The answers in a form that can be averaged, along a first axis."""
        return np.stack([bands[band] for band in self.kind.value_bands])

    def range_layer(self, role: str, low: Values, high: Values) -> Layer:
        """From the least and the most of those."""
        values = (high - low).max(axis=0)
        legend = Legend(ramp="sequential", label="Highest P minus lowest", high=legend_top(values))
        return Layer(role, values, legend, self.kind.tags)


def comparer_of(kind: AnswerKind) -> Comparer[Any]:
    comparer: Comparer[Any] = kind.part("comparer")(kind)
    return comparer
