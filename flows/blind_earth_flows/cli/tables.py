"""Scores as plain columns. Nothing is cut or wrapped, so a pipe gets what a terminal does."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.table import Table

from blind_earth.text import one_line
from blind_earth_flows.console import out, say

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


def say_table(header: Sequence[str], rows: Iterable[Sequence[str]], left: Sequence[int]) -> None:
    """The columns at the positions `left` are text; the others are figures."""
    table = Table(box=None, pad_edge=False)
    for at, heading in enumerate(header):
        table.add_column(one_line(heading), justify="left" if at in left else "right")
    for row in rows:
        table.add_row(*map(one_line, row))
    for line in out.render_lines(table, out.options.update_width(sys.maxsize), pad=False):
        say("".join(segment.text for segment in line).rstrip())
