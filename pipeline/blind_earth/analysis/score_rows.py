"""The fields of a row of scores, and whether the rows that an atlas keeps still hold."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from pydantic import BaseModel, ConfigDict, create_model

from blind_earth.analysis.ranking import ranked
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map, readable
from blind_earth.atlas.table_files import is_current, read_table
from blind_earth.atlas.tags import Tags
from blind_earth.kinds.registry import all_tables
from blind_earth.scoring.rows import Row, ScoreRow

_FIRST = {"name": str, "rank": int | None, "title": str, "coverage": float}
_LAST = {
    **dict.fromkeys(("verdict_shape", "verdict_lean", "unranked", "notes"), str | None),
    **dict.fromkeys(("cells", "answered", "inferred"), int),
    "coverage_unweighted": float,
    "points": str | None,
    **dict.fromkeys(("step", "answer_mass", "cost"), float | None),
    **dict.fromkeys(("region", "subject", "labels", "kind", "truth", "truth_id"), str),
    **dict.fromkeys(("answer", "bbox", "region_id", "model", "group", "mode"), str | None),
    **dict.fromkeys(("samples", "params"), int | None),
    "checkpoint": int | float | None,
    **dict.fromkeys(("edition", "fingerprint", "map_sha256", "cells_sha256"), str | None),
    "truth_changed": str | None,
}


def blank_row() -> ScoreRow:
    """All rows have the same fields, so that maps of any kind share a table."""
    return dict.fromkeys(_types())


def checked_row(stored: Row) -> ScoreRow:
    """It may come from someone else's atlas. Fields that are no longer known are dropped."""
    return _model().model_validate(blank_row() | stored).model_dump()


def from_tags(tags: Tags) -> Row:
    """The fields of a map's scores that can change while its cells stay the same."""
    method, keys = tags.method, ("title", "group", "params", "checkpoint", "cost", "fingerprint")
    return {
        "answer": tags.answer_kind.name,
        "model": method and method.model,
        "edition": method and method.edition,
        **{key: getattr(tags, key) for key in keys},
    }


@cache
def _types() -> dict[str, Any]:
    own = {key: kind for tables in all_tables().values() for key, kind in tables.fields.items()}
    return _FIRST | own | _LAST


@cache
def _model() -> type[BaseModel]:
    fields: dict[str, Any] = {key: (kind, ...) for key, kind in _types().items()}
    return create_model("Score", __config__=ConfigDict(allow_inf_nan=False), **fields)


_OUTDATED = "it has changed since it was scored"
_STILL_TRUE = (
    *("name", "title", "coverage", "cells", "answered", "inferred", "coverage_unweighted", "step"),
    *("bbox", "region", "region_id", "subject", "labels", "kind", "truth", "truth_id"),
    *("points", "fingerprint", "truth_changed"),
)
"""What an outdated row keeps, so that a map which has grown keeps its truth."""


def maps_by_name(atlas: Atlas) -> dict[str, Map]:
    return {one.name: one for one in readable(atlas.map_paths())}


def stored_scores(atlas: Atlas) -> list[ScoreRow]:
    """Their maps may have changed since. A field that an earlier release lacked is None."""
    sound = []
    for row in read_table(atlas.analysis / "scores"):
        with suppress(ValueError):
            sound.append(checked_row(row))
    return sound


def scores_now(rows: Iterable[ScoreRow], maps: Mapping[str, Map]) -> list[ScoreRow]:
    """The last row of each of these maps, with its present title, and ranked anew."""
    found: dict[str, Any] = {}
    for row in rows:
        if map_ := maps.get(row["name"]):
            found[row["name"]] = (
                _current(row, map_) if is_current(row, map_) else _outdated(row, map_)
            )
    return ranked(found.values())


def is_outdated(row: ScoreRow) -> bool:
    return bool(row["unranked"] == _OUTDATED)


def _current(row: ScoreRow, map_: Map) -> Row:
    cells = row["cells_sha256"] or map_.cells_sha256
    return {**row, **from_tags(map_.tags), "map_sha256": map_.file_sha256, "cells_sha256": cells}


def _outdated(row: Mapping[str, Any], map_: Map) -> Row:
    kept = {key: row[key] for key in _STILL_TRUE} | {
        "title": map_.tags.title,
        "answer": map_.answer_kind.name,
    }
    return blank_row() | kept | {"unranked": _OUTDATED}
