"""A table of the analysis on disk: JSON for programs, and CSV beside it for spreadsheets."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from blind_earth.atlas.files import write_text

AnyRow = TypeVar("AnyRow", bound=Mapping[str, Any])


def write_table(stem: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)
    write_text(stem.with_suffix(".csv"), text.getvalue())
    write_text(stem.with_suffix(".json"), json.dumps(rows, indent=2, allow_nan=False) + "\n")


def read_table(stem: Path, like: AnyRow) -> list[AnyRow]:
    """The stored rows that have the fields of `like`. Any others can be worked out again."""
    try:
        rows = json.loads(stem.with_suffix(".json").read_text(encoding="utf-8-sig"))
        return [row for row in rows if hasattr(row, "keys") and row.keys() >= like.keys()]
    except (OSError, ValueError, TypeError):
        return []


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        value = "; ".join(value)
    # A spreadsheet would run such text as a formula.
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value
