"""Answers that are positions. Their map holds where a model puts each place."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from blind_earth.answers.positions import read_position
from blind_earth.errors import InputError
from blind_earth.geography.sphere import great_circle_km
from blind_earth.grid import Bands, Floats, Mask, Values
from blind_earth.kinds.interface.kind import BuiltIn, ColourKey, Estimates, Labels, Solved
from blind_earth.kinds.interface.values import ValueKind
from blind_earth.kinds.position.questions import WHERE
from blind_earth.system.pack import CONTINENTS

LAT, LON = "answer_lat", "answer_lon"
ALIKE_KM = 100


@dataclass(frozen=True)
class Position(ValueKind):
    name = "position"
    noun = "positions"
    no_answer = "no position"
    wanted_reply = "position"
    description = "the positions on the globe"
    local_reading = "likeliest reply"
    position_bands = (LAT, LON)
    questions = (WHERE,)
    subject = WHERE.name
    answer_set = frozenset([WHERE.name])
    band_names = (LAT, LON, "answer_mass", "samples", "status")
    value_bands = inferable_bands = (LAT, LON)
    is_one_band = False
    distance_name = "Positions (km)"
    negligible = 1.0

    def check(self) -> None:
        """It has no settings."""

    @property
    def tags(self) -> dict[str, Any]:
        return {"labels": (), "answer": self.name}

    @property
    def built_in(self) -> BuiltIn:
        return WHERE

    def solution(self, example: Solved, coordinates: str) -> str:
        if example.label is not None or example.value is not None:
            raise InputError("An example has a label or a value. Give only place, lat and lon.")
        return coordinates

    def values_in(self, answer: str) -> tuple[float, ...]:
        return read_position(answer) or ()

    def summarise(self, values: Floats, sampled: bool) -> dict[str, Floats]:
        """The sample that is nearest to all the others. A mean could lie where none does."""
        lat, lon = values[:, ::2], values[:, 1::2]
        each = (
            great_circle_km(a[:, None], b[:, None], lat, lon)
            for a, b in zip(lat.T, lon.T, strict=True)
        )
        best = np.argmin([one.sum(axis=1).round(6) for one in each], axis=0)[:, None]
        return {
            LAT: np.take_along_axis(lat, best, 1)[:, 0],
            LON: np.take_along_axis(lon, best, 1)[:, 0],
        }

    def from_values(self, name: str, bands: Bands) -> Bands:
        if not bands.keys() >= {LAT, LON}:
            raise InputError(f"{name} lacks `{LAT}` or `{LON}`. Give the whole map.")
        lat, lon = bands[LAT], bands[LON]
        if (
            (np.abs(lat) > 90).any()
            or (np.abs(lon) > 360).any()
            or (np.isnan(lat) != np.isnan(lon)).any()
        ):
            raise InputError(
                f"{name} has answers that are no positions. Give degrees, with NaN for both of a "
                "place's coordinates or for neither."
            )
        return bands

    def is_sure(self, low: Estimates, high: Estimates) -> Mask:
        return self.agree(low, high)

    def certainty(self, estimates: Estimates) -> Values:
        return np.zeros(estimates.shape[1:])

    def agree(self, one: Estimates, other: Estimates) -> Mask:
        return np.asarray(self.distance(one, other) <= ALIKE_KM)

    def distance(self, one: Estimates, other: Estimates) -> Values:
        return great_circle_km(one[0], one[1], other[0], other[1])

    def truth_columns(self, truth: Values, labels: Labels) -> Mapping[str, Any]:
        """The true position is the place's own."""
        names = np.array([None, *CONTINENTS])
        return {"true_continent": names[np.nan_to_num(truth).astype(int)]}

    def colour_key(self) -> ColourKey:
        return ColourKey("True continent", classes=CONTINENTS)
