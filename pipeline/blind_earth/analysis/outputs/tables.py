"""A table of the analysis on disk: JSON for programs, and CSV beside it for spreadsheets."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from blind_earth.atlas.files import write_text
from blind_earth.text import printable


def write_table(stem: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows({key: csv_cell(value) for key, value in row.items()} for row in rows)
    write_text(stem.with_suffix(".csv"), text.getvalue())
    write_text(stem.with_suffix(".json"), json.dumps(rows, indent=2, allow_nan=False) + "\n")


def csv_cell(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        value = "; ".join(value)
    elif isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return value
    # A spreadsheet would run such text as a formula.
    return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + printable(value)
