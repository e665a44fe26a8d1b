"""`--format`: a command's tables for a paper, or its rows for a spreadsheet."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from blind_earth.errors import InputError
from blind_earth_flows.console import say

if TYPE_CHECKING:
    from blind_earth.scoring.rows import TextTable

Format = Literal["markdown", "latex", "csv"]


def check_format(format: Format | None, json: bool) -> None:
    """Before any work is done."""
    if format and json:
        raise InputError(f"--json and --format {format} cannot both be printed. Leave one out.")


def say_formatted(
    format: Format, tables: Iterable["TextTable"], rows: Sequence[Mapping[str, Any]]
) -> None:
    """CSV takes the unrounded `rows`, and the others the `tables`."""
    if format == "csv":
        from blind_earth.atlas.csv_text import csv_text

        text = csv_text(rows).replace("\r\n", "\n")
    else:
        from blind_earth.paper.tables import marked_up

        text = "\n".join(marked_up(table, format) for table in tables if table.lines)
    if text := text.rstrip("\n"):
        say(text)
