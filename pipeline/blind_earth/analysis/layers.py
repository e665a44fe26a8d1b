"""A raster that the analysis made, with the tags that tell the report how to show it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from blind_earth.analysis.metrics import Values
from blind_earth.atlas.tags import Legend
from blind_earth.grid import Grid


@dataclass(frozen=True, eq=False)
class Layer:
    role: str
    grid: Grid
    values: Values
    title: str
    legend: Legend
    tags: dict[str, Any]
    """Any other fields of `Tags`."""


def legend_top(values: Values) -> float:
    """A round top for a legend. Small models differ by little, and would look blank up to 1."""
    largest = float(np.nanmax(np.abs(values), initial=0))
    return next((top for top in (0.01, 0.02, 0.05, 0.1, 0.2, 0.5) if 0 < largest <= top), 1)


def difference_legend(label: str, values: Values) -> Legend:
    top = legend_top(values)
    return Legend(ramp="diverging", label=label, low=-top, high=top)
