"""Scores as plain columns. Nothing is cut or wrapped, so a pipe gets what a terminal does."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.cells import cell_len

from blind_earth_flows.cli.console import say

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


def printable(text: str) -> str:
    """Titles and labels come from files that others made, and must not steer the terminal."""
    return "".join(char if char.isprintable() else " " for char in text)


def say_table(header: Sequence[str], rows: Iterable[Sequence[str]], left: Sequence[int]) -> None:
    """The columns at the positions `left` are text; the others are figures."""
    lines = [[printable(cell) for cell in line] for line in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = []
        for at, (cell, width) in enumerate(zip(line, widths, strict=True)):
            padding = " " * (width - cell_len(cell))
            cells.append(cell + padding if at in left else padding + cell)
        say("  ".join(cells).rstrip())
