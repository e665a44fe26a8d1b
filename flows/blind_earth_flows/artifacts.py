"""Tables for Prefect's UI."""

from collections.abc import Mapping, Sequence
from typing import Any

from prefect.artifacts import create_table_artifact

from blind_earth.kinds.registry import tables_of
from blind_earth.scoring.rows import COVERAGE, ScoreRow


def measures_of(row: ScoreRow, more: bool = False) -> dict[str, float | None]:
    """A map's scores for a table, whatever its kind of answer."""
    tables = tables_of(row)
    measures = tables.measures(row) + ([*tables.more_measures(row), COVERAGE] if more else [])
    values = {one.key: row.get(one.key) for one in measures}
    return {key: value and round(value, 3) for key, value in values.items()}


def table_artifact(rows: Sequence[Mapping[str, Any]], key: str, description: str) -> None:
    """Prefect's UI takes the columns from the first row, so each row has them all."""
    empty = {column: None for row in rows for column in row}
    create_table_artifact([{**empty, **row} for row in rows], key=key, description=description)
