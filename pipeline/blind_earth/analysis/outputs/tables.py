"""A table of the analysis on disk: JSON for programs, and CSV beside it for spreadsheets."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from blind_earth.atlas.files import write_text


def write_table(stem: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)
    write_text(stem.with_suffix(".csv"), text.getvalue())
    write_text(stem.with_suffix(".json"), json.dumps(rows, indent=2, allow_nan=False) + "\n")


def read_table(stem: Path, fields: Iterable[str] = ()) -> list[Any]:
    """The stored rows that have a name and these fields. Any others can be worked out again."""
    try:
        rows = json.loads(stem.with_suffix(".json").read_text(encoding="utf-8-sig"))
        named = [row for row in rows if isinstance(row, dict) and isinstance(row.get("name"), str)]
        return [row for row in named if row.keys() >= set(fields)]
    except (OSError, ValueError, TypeError):
        return []


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        value = "; ".join(value)
    # A spreadsheet would run such text as a formula.
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value
