"""Values that a kind of answer derives for each site, and how to colour them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from blind_earth.grid import Bands, Values

HIGHER_IN = "higher in "
DEBIASED_OUTCOMES = "debiased_outcomes"
"""The second band of a layer of outcomes."""


class Legend(BaseModel):
    """How to colour the first band."""

    model_config = ConfigDict(frozen=True)

    ramp: Literal["probability", "diverging", "sequential", "classes"] = "probability"
    """Probability means the colours of the answers themselves. Diverging is centred on zero."""
    label: str | None = None
    low: float = 0
    high: float = 1
    classes: dict[int, str] = {}
    ends: tuple[str, str] | None = None
    """What the low and the high end mean."""
    centre: float | None = None
    """A value that keeps the ramp's middle when the colours are stretched."""
    log: bool = False
    """Whether equal ratios get equal steps of colour."""


@dataclass(frozen=True, eq=False)
class Layer:
    role: str
    """What it shows, and the name of its first band: truth, error, difference and so on."""
    values: Values
    legend: Legend
    kind_tags: Mapping[str, Any]
    """The `AnswerKind.tags` of the answers that it is about."""
    note: str | None = None
    more_bands: Bands = field(default_factory=dict)
    by_label: Values | None = None
    """Where the values are likeliest labels: all labels' probabilities, which are not stored."""


def legend_top(values: Values) -> float:
    """A round top for a legend. Small models differ by little, and would look blank up to 1."""
    largest = float(np.nanmax(np.abs(values), initial=0))
    power = 10.0 ** math.floor(math.log10(max(largest, 0.01))) if largest else 1
    return next(power * lead for lead in (1, 2, 5, 10) if largest <= power * lead * (1 + 1e-6))


def difference_legend(label: str, values: Values, first: str, second: str) -> Legend:
    """For the values of the map titled `first`, minus those of `second`."""
    top, ends = legend_top(values), (HIGHER_IN + second, HIGHER_IN + first)
    return Legend(ramp="diverging", label=label, low=-top, high=top, ends=ends)
