"""Figures as the printed tables have them."""

from collections.abc import Mapping
from typing import Any

NONE = "-"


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


def interval(row: Mapping[str, Any], key: str) -> str:
    """The 95% interval of one of a map's measures."""
    if key == "distance_km" and row[f"{key}_low"] is not None:
        return f"{row[f'{key}_low']:,.0f} to {row[f'{key}_high']:,.0f}"
    return span(row, f"{key}_low", f"{key}_high", as_percent=key != "auc")
