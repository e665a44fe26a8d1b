"""Answers that are numbers. Their map holds what a model believes, and how sure it is."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from blind_earth.answers.numbers import read_number, unit_key
from blind_earth.errors import InputError
from blind_earth.grid import Bands, Floats, Mask, Values
from blind_earth.kinds.interface.kind import BuiltIn, ColourKey, Estimates, Solved
from blind_earth.kinds.interface.values import ValueKind
from blind_earth.kinds.number.questions import ELEVATION

BANDS = ("mean", "spread", "answer_mass", "samples", "status", "q10", "median", "q90")
LARGEST = 1e15
"""Beyond it, a float no longer holds every whole number."""

ALIKE = 0.02
"""Two answers agree if they lie within this share of the range."""
ALIKE_AMONG = 0.05
"""And within this share of what the middle 90% of a map's answers span."""


def number_text(value: float) -> str:
    return f"{value + 0:,.12g}"


@dataclass(frozen=True, kw_only=True)
class Number(ValueKind):
    low: float
    high: float
    unit: str = ""
    log: bool = False
    variation: float = field(default=np.inf, compare=False)
    """What the middle 90% of a map's `scaled` answers span, once that is known."""

    name = "number"
    noun = "numbers"
    no_answer = "no number"
    wanted_reply = "number"
    local_reading = "numbers"
    questions = (ELEVATION,)
    band_names = BANDS
    inferable_bands = ("mean", "spread", "q10", "median", "q90")

    def check(self) -> None:
        given = f"The range {self.low:g},{self.high:g}"
        if not -LARGEST <= self.low < self.high <= LARGEST:
            raise InputError(
                f"{given} does not rise, or passes ±{LARGEST:g}. Give LOW,HIGH, as in 0,12000."
            )
        if self.log and self.low <= 0:
            raise InputError(
                f"{given} has no logarithm, as it does not lie above 0. Begin it at the least "
                "value that matters, such as 1, or leave out --log."
            )

    @property
    def tags(self) -> dict[str, Any]:
        own = {"range": self.number_range, "unit": self.unit or None, "log": self.log or None}
        return {"labels": (), "answer": self.name, **own}

    @property
    def number_range(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def description(self) -> str:
        return f"the numbers from {number_text(self.low)} to {self.with_unit(self.high)}"

    @property
    def wanted_answer(self) -> str:
        return f"number from {number_text(self.low)} to {self.with_unit(self.high)}"

    def with_unit(self, value: float) -> str:
        return f"{number_text(value)} {self.unit}".strip()

    def titled(self, noun: str) -> str:
        """For a legend of values in its unit."""
        return f"{noun} ({self.unit})" if self.unit else noun

    def scaled(self, values: Values | float) -> Floats:
        """On the scale of its scores. What lies under the range has no logarithm of its own."""
        found = np.asarray(values, float)
        return np.asarray(np.log10(np.maximum(found, self.low)) if self.log else found)

    def unscaled(self, values: Values) -> Values:
        return np.asarray(10**values if self.log else values)

    @property
    def scaled_unit(self) -> str:
        """That of a difference of `scaled` values."""
        return "powers of ten" if self.log else self.unit

    def titled_change(self, noun: str) -> str:
        """For a legend of such differences."""
        return f"{noun} ({self.scaled_unit})" if self.scaled_unit else noun

    @property
    def span(self) -> float:
        return float(self.scaled(self.high) - self.scaled(self.low))

    def solution(self, example: Solved, coordinates: str) -> str:
        if example.value is None or example.label is not None:
            raise InputError("An example has no value, or has a label. Give lat, lon and value.")
        if not self.low <= example.value <= self.high:
            raise InputError(
                f"An example has the value {example.value:g}, which is none of "
                f"{self.description}. Correct it, or widen the range."
            )
        return np.format_float_positional(example.value + 0, trim="-")

    @property
    def built_in(self) -> BuiltIn | None:
        own = {"range": self.number_range, "unit": self.unit}
        return next((one for one in self.questions if one.settings() == own), None)

    @property
    def topic(self) -> str:
        own = f"numbers in {unit_key(self.unit)}" if self.unit else "numbers"
        return self.built_in.name if self.built_in else own

    @property
    def subject(self) -> str:
        return self.topic + ", logarithmic" * self.log

    @property
    def answer_set(self) -> frozenset[str]:
        return frozenset([f"{self.subject} from {self.low:g} to {self.high:g}"])

    @property
    def fits_any_question(self) -> bool:
        return not self.built_in

    def values_in(self, answer: str) -> tuple[float, ...]:
        found = read_number(answer, self.unit)
        return (found,) if found is not None and self.low <= found <= self.high else ()

    def summarise(self, values: Floats, sampled: bool) -> dict[str, Floats]:
        # By this rule each value lies mid-way in an equal part of the probability.
        q10, median, q90 = np.quantile(values, (0.1, 0.5, 0.9), axis=1, method="hazen")
        centre = {"mean": self.unscaled(self.scaled(values).mean(axis=1)), "median": median}
        if sampled and values.shape[1] == 1:
            # One sample does not show how sure a model is.
            return centre
        return centre | {"spread": values.std(axis=1), "q10": q10, "q90": q90}

    def from_values(self, name: str, bands: Bands) -> Bands:
        if (mean := bands.get("mean")) is None:
            raise InputError(f"{name} has no variable `mean`. Give that one as a DataArray.")
        if np.isinf(mean).any():
            raise InputError(f"{name} holds infinite values. Give numbers, with NaN for gaps.")
        return bands

    def among(self, first_band: Values) -> Self:
        if not len(known := first_band[~np.isnan(first_band)]):
            return self
        # Rounded inwards, so that even among few answers an outlier does not count.
        low = float(np.quantile(known, 0.05, method="higher"))
        high = float(np.quantile(known, 0.95, method="lower"))
        # Equal answers still differ by rounding.
        high = max(high, low + abs(low) / 100)
        return replace(self, variation=float(self.scaled(high) - self.scaled(low)))

    @property
    def _alike(self) -> float:
        return min(ALIKE * self.span, ALIKE_AMONG * self.variation)

    @property
    def tolerance(self) -> str:
        return f"{number_text(float(f'{self._alike:.2g}'))} {self.scaled_unit}".strip()

    def is_sure(self, low: Estimates, high: Estimates) -> Mask:
        return self.agree(low, high)

    def certainty(self, estimates: Estimates) -> Values:
        return np.asarray(-np.nan_to_num(estimates[1]))

    def agree(self, one: Estimates, other: Estimates) -> Mask:
        return np.asarray(self.distance(one, other) <= self._alike)

    @property
    def distance_name(self) -> str:
        return self.titled_change("Means")

    @property
    def negligible(self) -> float:
        return self._alike / 40

    def distance(self, one: Estimates, other: Estimates) -> Values:
        return np.asarray(np.abs(self.scaled(one[0]) - self.scaled(other[0])))

    def colour_key(self) -> ColourKey:
        is_relief = self.built_in is ELEVATION
        title = self.titled("Elevation" if is_relief else "Geometric mean" if self.log else "Mean")
        return ColourKey(
            title, range=self.number_range, unit=self.unit, log=self.log, is_relief=is_relief
        )
