"""The colours that every view shares."""

from __future__ import annotations

import colorsys
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL.ImageColor import getrgb

from blind_earth.answers.records import Status
from blind_earth.atlas.tags import Tags
from blind_earth.system.pack import countries
from blind_earth.text import one_line
from blind_earth.views.round_numbers import round_between, round_ends

# Evenly spaced stops. Lightness rises all the way from water to land, and the hues are blue
# against yellow or orange, so the ramps survive colour blindness and a grey printer.
RAMPS = {
    "probability": ("#0c2747", "#1f5684", "#608f9f", "#bcbd94", "#f7e3a1"),
    "diverging": ("#17508f", "#74a9d2", "#f3f1ec", "#eda164", "#a63c0c"),
    "sequential": ("#1b1240", "#5c2a7d", "#b04a78", "#ec8b62", "#fce9b0"),
    "spread": ("#f4f0d0", "#a5d3a8", "#43a5a0", "#226b8e", "#1c2c5b"),
    # It has no pale end, as thin lines must show on a light ground.
    "distance": ("#14325c", "#4b4a9e", "#a8479b", "#e5604d", "#f2a93b"),
    "sea": ("#081d45", "#153f7c", "#2c6aa8", "#62a0cf", "#b5dcef"),
    "land": ("#2f7040", "#9db863", "#e3cf8a", "#c49a5c", "#96633f", "#9f8f86", "#f5f2ee"),
}
WATER, *_, LAND = RAMPS["probability"]
COAST, DARK_COAST = "#ff6a4d", "#1b2430"
MOST_SWATCHES = 24
"""A legend of more labels would be too long, and their colours repeat."""
OUTSIDE = "#bcc2ca"
GROUND = "#e9ecef"
"""Under places. Their dots have a dark rim, so that pale ones show."""
MISSED, INVENTED = "#5aa9e6", "#c8501a"

_BLANK = 0.25
"""Values that use less of a ramp than this are hard to tell apart."""
_JUST_UNDER_SEA_LEVEL = -1e-6
_LOG_STOPS = 33
_ROLE_CLASSES = {
    "truth": {0: WATER, 1: LAND},
    "outcomes": {1: LAND, 2: MISSED, 3: INVENTED, 4: WATER, 5: "#9a9a9a"},
}
_PALEST, SURE = 0.3, 0.7
"""A colour has this strength at a probability of 0, and all of it from this probability on."""


@dataclass(frozen=True)
class Swatch:
    value: int
    name: str
    colour: str


@dataclass(frozen=True)
class Scale:
    """From values to colours: a ramp between two ends, or named classes."""

    label: str
    stops: tuple[str, ...] = ()
    """Colours at even steps. `ramp` gives them their values."""
    low: float = 0
    high: float = 1
    words: tuple[str, str] = ("", "")
    """What the low and the high end mean."""
    classes: tuple[Swatch, ...] = ()
    stretched: bool = False
    centre: float | None = None
    """A value that keeps the ramp's middle when it is stretched."""
    coast: str = COAST
    """A colour that shows on these."""
    is_answers: bool = False
    """Whether the classes are a question's labels, whose names are written on the map."""
    log: bool = False
    is_relief: bool = False
    """Whether `stops` are for the land alone, and the sea has colours of its own."""
    quantity: str = ""
    """Set where the ends are to be `fitted`. Views of one quantity share them."""
    outliers: float = 0.5
    """The percent of each map's values that may pass a fitted end, lest they pale the rest."""
    is_passed: tuple[bool, bool] = (False, False)
    """Whether values lie beyond the low and the high end, once it is fitted."""

    @classmethod
    def of(cls, tags: Tags) -> Scale:
        """That of a raster's first band, whatever its values."""
        legend, kind = tags.legend, tags.answer_kind
        key = kind.colour_key()
        if key.classes and legend.ramp == "probability":
            named = enumerate(zip(key.classes, label_colours(key.classes), strict=True), 1)
            answers = tuple(Swatch(number, *one) for number, one in named)
            if kind.position_bands:
                return cls(key.title, classes=answers, coast=DARK_COAST)
            return cls(
                legend.label or key.title, classes=answers, coast=DARK_COAST, is_answers=True
            )
        if key.range and legend.ramp == "probability":
            return cls(
                legend.label or key.title,
                RAMPS["land" if key.is_relief else "sequential"],
                *key.range,
                coast=DARK_COAST if key.is_relief else "#ffffff",
                log=key.log,
                is_relief=key.is_relief,
                quantity=_quantity(tags, "answers"),
            )
        if legend.ramp == "classes" and legend.classes:
            known = _ROLE_CLASSES.get(tags.role or "", {})
            swatches = tuple(
                Swatch(value, name, known.get(value) or class_colour(value))
                for value, name in sorted(legend.classes.items())
            )
            coast = "#ffffff" if tags.role == "outcomes" else COAST
            return cls(legend.label or "Class", classes=swatches, coast=coast)
        stops = RAMPS.get(legend.ramp, RAMPS["sequential"])
        if legend.ramp == "probability" and key.reversed:
            stops = stops[::-1]
        if legend.ramp == "probability" and legend.label is None:
            return cls(key.title, stops, legend.low, legend.high, key.ends)
        ends = legend.ends or ("", "")
        quantity = "" if kind.labels else _quantity(tags, f"{tags.role}, {legend.label}")
        if legend.ramp == "diverging":
            top, label = max(abs(legend.low), abs(legend.high)), legend.label or "Difference"
            return cls(label, stops, -top, top, ends, centre=0, coast=DARK_COAST, quantity=quantity)
        return cls(
            legend.label or "Value",
            RAMPS["distance"] if kind.position_bands else stops,
            legend.low,
            legend.high,
            ends,
            centre=legend.centre,
            log=legend.log and legend.low > 0,
            # Many an answer has the wrong hemisphere.
            outliers=10 if kind.position_bands else cls.outliers,
            quantity=quantity,
        )

    @classmethod
    def of_spread(cls, tags: Tags) -> Scale:
        key = tags.answer_kind.colour_key()
        low, high = key.range or (0, 1)
        label = f"Standard deviation ({key.unit})" if key.unit else "Standard deviation"
        ends = (low, high) if key.log else (0, (high - low) / 2)
        quantity = _quantity(tags, "spread")
        return cls(
            label, RAMPS["spread"], *ends, ("sure", "unsure"), log=key.log, quantity=quantity
        )

    @classmethod
    def of_log_odds(cls, tags: Tags) -> Scale:
        plain = cls.of(tags)
        return cls(f"Log-odds of {tags.labels[0]}", plain.stops, -10, 10, plain.words)

    def fitted(self, each: Iterable[NDArray[Any]]) -> Scale:
        """With round ends that hold nearly all the values of each of some maps."""
        known = [one for one in map(self._known, each) if one.size]
        if not known:
            return self
        usual = np.array(
            [np.percentile(one, (self.outliers, 100 - self.outliers)) for one in known]
        )
        low, high = float(usual.min()), float(usual.max())
        if self.centre is not None:
            high = round_ends(0, max(-low, high), False)[1]
            low = -high
        else:
            # An amount that cannot be negative, such as a distance, is seen against none.
            is_size = self.low == 0 and low >= 0 and not self.quantity.startswith("answers")
            low, high = round_ends(0 if is_size else low, high, self.log)
        passed = (
            any(np.float32(one.min()) < np.float32(low) for one in known),
            any(np.float32(one.max()) > np.float32(high) for one in known),
        )
        return replace(self, low=low, high=high, is_passed=passed)

    def _known(self, values: NDArray[Any]) -> NDArray[np.float64]:
        known = values[np.isfinite(values)].astype(float)
        return np.where(known > 0, known, self.low) if self.log else known

    def stretch(self, values: NDArray[Any]) -> Scale:
        """Spread the ramp over the middle 98% of the values."""
        known = self._known(values)
        if self.classes or not known.size:
            return self
        for ends in ((1, 99), (0, 100)):
            low, high = map(float, np.percentile(known, ends))
            if self.centre is not None:
                reach = max(abs(low - self.centre), abs(high - self.centre))
                low, high = self.centre - reach, self.centre + reach
            if low < high:
                # Without a centre, the ends no longer mean the labels: 0.96 is not water.
                words = ("", "") if self.centre is None else self.words
                ends_now = replace(self, low=low, high=high, is_passed=(False, False))
                return replace(ends_now, words=words, stretched=True)
        return self

    def stretch_if_blank(self, values: NDArray[Any]) -> Scale | None:
        """The stretched scale, if the values would look like one colour on this one."""
        stretched = self.stretch(values)
        if stretched is self or np.ptp(self._along([stretched.low, stretched.high])) >= _BLANK:
            return None
        # A few cells at the far end are no blank: they are Texas on a map of the world.
        return stretched if np.ptp(self.shares(values[~np.isnan(values)])) < 1 - _BLANK else None

    def number(self, value: float) -> str:
        """A value with just enough digits to tell the ends apart."""
        span, size = self.high - self.low, max(abs(self.low), abs(self.high))
        if not span > 0:
            return f"{value:g}"
        if self.log and self.high > 2 * self.low:
            return _in_full(float(f"{value:.3g}"))
        if self.quantity and not self.stretched:
            return _in_full(float(f"{value:.6g}" if span > size / 1000 else value))
        if size < 0.001:
            return f"{value:.{2 + int(np.log10(max(size / span, 1)))}g}"
        text = f"{value:.{max(0, 2 - int(np.floor(np.log10(span * 5))))}f}"
        if self.quantity:
            return _in_full(float(text))
        return f"{float(text) + 0:g}" if not self.stretched else text

    @property
    def span(self) -> str:
        return f"{self.number(self.low)} to {self.number(self.high)}"

    @property
    def ends(self) -> tuple[str, str]:
        """A legend's texts at the low end and the high."""
        low, high = map(one_line, self.words)
        least, most = self.end_numbers
        return f"{least} {low}".strip(), f"{high} {most}".strip()

    @property
    def end_numbers(self) -> tuple[str, str]:
        under, over = self.is_passed
        return "≤ " * under + self.number(self.low), "≥ " * over + self.number(self.high)

    @property
    def ticks(self) -> list[float]:
        """Round values between the ends, for the legend of a quantity."""
        return (
            round_between(self.low, self.high, self.log)
            if self.quantity and self.low < self.high
            else []
        )

    @property
    def ramp(self) -> list[tuple[float, str]]:
        """Rising values with their colours, which are mixed linearly in value between them."""
        if self.is_relief:
            # The break is there even if an end stops short of it.
            shore = _JUST_UNDER_SEA_LEVEL
            sea = _spaced(RAMPS["sea"], self.low, min(self.high, shore))
            land = _spaced(self.stops, max(self.low, 0), self.high)
            return sorted(({shore: RAMPS["sea"][-1], 0.0: self.stops[0]} | sea | land).items())
        shares = np.linspace(0, 1, _LOG_STOPS if self.log else len(self.stops))
        mixed = _mixed(shares, np.linspace(0, 1, len(self.stops)), self.stops)
        colours = ["#" + one.tobytes().hex() for one in mixed]
        return list(zip(self.values_at(shares).tolist(), colours, strict=True))

    @cached_property
    def key(self) -> object:
        """Scales that share it can share a legend."""
        if self.classes:
            # Many labels have one legend, whatever the view and the order of the labels.
            return frozenset((one.name, one.colour) for one in self.classes), self.is_answers
        what = self.quantity or self.label.removeprefix("Debiased ")
        return what, tuple(self.ramp), self.words, self.stretched

    @property
    def hint(self) -> str:
        """How to read a map of many labels."""
        repeats = " Colours repeat, and large areas are named." * (
            len(self.classes) > MOST_SWATCHES
        )
        return (
            f"The likeliest label, paler where its probability is lower.{repeats}" * self.is_answers
        )

    def shares(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """How far along the ramp each value lies, from 0 to 1."""
        return self._along(values).clip(0, 1)

    def _along(self, values: ArrayLike) -> NDArray[np.float64]:
        found, ends = np.asarray(values, np.float64), np.array([self.low, self.high], float)
        if self.log:
            found, ends = np.log(np.maximum(found, self.low)), np.log(ends)
        return np.asarray((found - ends[0]) / ((ends[1] - ends[0]) or 1))

    def values_at(self, shares: NDArray[Any]) -> NDArray[np.float64]:
        """The other way from `shares`."""
        if self.log:
            return np.asarray(self.low * (self.high / self.low) ** shares)
        return np.asarray(self.low + (self.high - self.low) * shares)

    def paint(
        self, values: NDArray[Any], sureness: NDArray[Any] | None = None
    ) -> NDArray[np.uint8]:
        """RGBA for each value. Nodata is transparent, and an unsure class is paler."""
        pixels = np.zeros((*values.shape, 4), np.uint8)
        if self.classes:
            present = set(np.unique(values).tolist())
            for swatch in (one for one in self.classes if one.value in present):
                pixels[values == swatch.value] = (*getrgb(swatch.colour), 255)
            if sureness is not None:
                pixels[..., :3] = np.rint(
                    255 - (255 - pixels[..., :3]) * strength(sureness)[..., None]
                )
            return pixels
        places, colours = zip(*self.ramp, strict=True)
        pixels[..., :3] = _mixed(np.nan_to_num(values), places, colours)
        pixels[..., 3] = np.where(np.isnan(values), 0, 255)
        return pixels


def _quantity(tags: Tags, what: str) -> str:
    return f"{what}: {', '.join(sorted(tags.answer_kind.answer_set))}"


def _in_full(value: float) -> str:
    return f"{value + 0:,.12g}"


def _spaced(colours: Sequence[str], low: float, high: float) -> dict[float, str]:
    places = np.linspace(low, high, len(colours)).tolist()
    return dict(zip(places, colours, strict=True)) if low < high else {}


def _mixed(values: NDArray[Any], places: ArrayLike, colours: Sequence[str]) -> NDArray[np.uint8]:
    channels = zip(*map(getrgb, colours), strict=True)
    mixed = [
        np.rint(np.interp(values, np.asarray(places), one)).astype(np.uint8) for one in channels
    ]
    return np.stack(mixed, axis=-1)


def strength(sureness: NDArray[Any]) -> NDArray[np.float64]:
    """How much of its colour an answer gets, from its probability. The rest is white."""
    return np.asarray(np.interp(np.nan_to_num(sureness), (0, SURE), (_PALEST, 1)))


ANSWER_MASS = Scale("Answer mass", RAMPS["sequential"])
_STATUS_COLOURS = ("#d9d7d0", "#009e73", "#56b4e9", "#f0e442", "#cc79a7", "#d55e00", OUTSIDE)
STATUS = Scale(
    "Status",
    classes=tuple(Swatch(int(one), one.meaning, _STATUS_COLOURS[one]) for one in Status),
    coast=DARK_COAST,
)


DISTINCT = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#332288")
_PLACES = {
    "Africa": "#e8a317",
    "Antarctica": "#8d8379",
    "Asia": "#d1462f",
    "Europe": "#9b4fb5",
    "North America": "#3c9a46",
    "Oceania": "#ee7fb0",
    "South America": "#b9c228",
    "Arctic Ocean": "#6fc3df",
    "Atlantic Ocean": "#2a78c2",
    "Indian Ocean": "#1b9aaa",
    "Pacific Ocean": "#12356b",
    "Southern Ocean": "#6f9be0",
}
_BLUES = [colour for name, colour in _PLACES.items() if name.endswith("Ocean")]
# Natural Earth numbers the countries from 1 to 13, so that no neighbours share a number.
_OF_COUNTRIES = (
    *("#d1462f", "#3c9a46", "#e8a317", "#9b4fb5", "#b9c228", "#ee7fb0", "#8a5a2b"),
    *("#1f7a6d", "#f07c2e", "#a3195b", "#6b6f1e", "#5b3f9e", "#57c7a0"),
)
_WATER = re.compile(r"\b(oceans?|seas?|water|lakes?)\b", re.IGNORECASE)


def label_colours(labels: Sequence[str]) -> list[str]:
    known = {name: _OF_COUNTRIES[one["colour"] - 1] for name, one in countries().items()} | _PLACES
    others = sorted(set(labels) - known.keys())
    wet = [label for label in others if _WATER.search(label)][: len(_BLUES)]
    dry = [label for label in others if label not in wet]
    free = [colour for colour in _OF_COUNTRIES if colour not in {known.get(one) for one in labels}]
    free += [class_colour(number) for number in range(len(DISTINCT), len(DISTINCT) + len(dry))]
    known |= dict(zip(wet, _BLUES[1:] + _BLUES[:1], strict=False)) | dict(
        zip(dry, free, strict=False)
    )
    return [known[label] for label in labels]


def class_colour(value: int) -> str:
    """By value, not by place in the legend, so that a class has one colour in every layer."""
    if 0 <= value < len(DISTINCT):
        return DISTINCT[value]
    # Steps of the golden ratio keep neighbouring numbers far apart in hue.
    hue, lightness = value * 0.618034 % 1, (0.36, 0.55, 0.74)[value % 3]
    channels = colorsys.hls_to_rgb(hue, lightness, (0.75, 0.5)[value % 2])
    return "#" + bytes(round(255 * channel) for channel in channels).hex()
