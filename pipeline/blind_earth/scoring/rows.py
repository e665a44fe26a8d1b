"""The rows of the analysis's tables, and their figures as text.

Rows are plain dicts, as JSON and pandas take them. None is a figure that does not exist.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Row = dict[str, Any]
ScoreRow = Row
"""One map's scores. docs/scoring.md explains each field."""

NONE = "-"


class Measure(NamedTuple):
    """A field of the scores, and how people are shown it."""

    key: str
    heading: str
    form: str
    title: str = ""
    """Over a chart."""
    phrase: str = ""
    """Under a picture, with {} for the figure."""
    lower_is_better: bool = False

    def text(self, value: float | None) -> str:
        return "" if value is None else format(value, self.form)

    def in_points(self, value: float | None) -> str:
        """A share without its per cent sign."""
        return self.text(value).removesuffix("%")

    def interval(self, row: ScoreRow, ends: tuple[str, str] = ("low", "high")) -> str:
        low, high = (row[f"{self.key}_{end}"] for end in ends)
        return NONE if low is None else f"{self.in_points(low)} to {self.in_points(high)}"

    def with_interval(self, row: Row) -> str:
        if (value := row.get(self.key)) is None:
            return NONE
        has_one = row.get(f"{self.key}_low") is not None
        return self.text(value) + (f" ({self.interval(row)})" if has_one else "")

    def merit(self, value: float) -> float:
        """More is better."""
        return -value if self.lower_is_better else value


DEBIASED = Measure("accuracy_debiased", "Debiased", ".1%", "Debiased accuracy", "{} right debiased")
COVERAGE = Measure("coverage", "Coverage", ".1%")
ACCURACY = Measure("accuracy", "Accuracy", ".1%", "Accuracy as answered", "{} as answered")


class TextTable(NamedTuple):
    header: Sequence[str]
    lines: Sequence[Sequence[str]]
    left: Sequence[int] = (0,)
    """The columns that hold words."""
    foot: str = ""


def with_intervals(*keys: str) -> dict[str, Any]:
    """The types of some figures, and of the ends of their intervals."""
    return {key + end: float | None for key in keys for end in ("", "_low", "_high")}


def without_nan(row: Row) -> Row:
    return {
        key: None if isinstance(value, float) and math.isnan(value) else value
        for key, value in row.items()
    }


def percent(value: float | None) -> str:
    return NONE if value is None else f"{value:.1%}"


def decimal(value: float | None) -> str:
    return NONE if value is None else f"{value:z.3f}"


def span(row: Mapping[str, Any], low: str, high: str, *, as_percent: bool) -> str:
    if row[low] is None:
        return NONE
    if as_percent:
        return f"{100 * row[low]:z.1f} to {100 * row[high]:z.1f}"
    return f"{decimal(row[low])} to {decimal(row[high])}"


def form_for(size: float | None) -> str:
    """Gives figures of about this size three digits or more."""
    return f"z,.{max(0, 2 - math.floor(math.log10(size or 1)))}f"
