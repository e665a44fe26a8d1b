"""Reading the tables that the analysis keeps in an atlas, without loading the analysis."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any


def read_table(stem: Path, fields: Iterable[str] = ()) -> list[Any]:
    """The stored rows that have a name and these fields. Any others can be worked out again."""
    try:
        rows = json.loads(stem.with_suffix(".json").read_text(encoding="utf-8-sig"))
        named = [row for row in rows if isinstance(row, dict) and isinstance(row.get("name"), str)]
        return [row for row in named if row.keys() >= set(fields)]
    except (OSError, ValueError, TypeError):
        return []
