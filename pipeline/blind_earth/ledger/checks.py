"""What another atlas's ledger must pass before anything is taken from it."""

import json
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from blind_earth.answers.records import Reply, Status
from blind_earth.errors import InputError
from blind_earth.grid import Floats
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.ledger.batch_table import read_batches, read_cells
from blind_earth.ledger.keys import NAMED_LATS, NAMED_LONS
from blind_earth.ledger.packing import unpack_counts, unpack_logprobs, unpack_values
from blind_earth.ledger.schema import STEPS, open_as_it_is, snapshot
from blind_earth.spec.method import Method, Pins

_MOST = 10**12
_RANGES = {
    "lat": (-90_000_000, 90_000_000),
    "lon": (-180_000_000, 180_000_000),
    "status": (min(Status), max(Status)),
    # A server's own rounding can put a sum of probabilities a little above 1.
    "logprob_first": ("-9e999", 1),
    "logprob_second": ("-9e999", 1),
}
_IS_NAMED = "lat BETWEEN {} AND {} AND lon BETWEEN {} AND {}".format(*NAMED_LATS, *NAMED_LONS)
_OWNERS = {"method": "SELECT id FROM methods", "run": "SELECT id FROM runs"}
_LONGEST_VALUE = 256 << 20


def checked_copy(source: Path, copy: Path, shown: object = None) -> None:
    """Write a sound copy in the newest schema, or refuse it under the name `shown`."""
    try:
        with closing(open_as_it_is(source)) as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version <= len(STEPS) and not (version > 0 and _layout(db) == _layout_of(version)):
                raise ValueError("its tables are not those of a ledger")
        snapshot(source, copy)
        with closing(sqlite3.connect(copy)) as db:
            db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
            if cause := next(_faults(db), None):
                raise ValueError(cause)
            _read_all(db)
    except InputError as error:
        if not isinstance(error.__cause__, sqlite3.DatabaseError) and "damaged" not in str(error):
            raise InputError(str(error).replace(str(source), str(shown or source))) from None
        raise _refusal(shown or source, error.__cause__ or "it fails SQLite's check") from None
    except (
        sqlite3.DatabaseError,
        ValueError,
        TypeError,
        LookupError,
        OverflowError,
        struct.error,
    ) as error:
        raise _refusal(shown or source, error) from None


def _refusal(shown: object, cause: object) -> InputError:
    return InputError(
        f"The ledger {shown} is damaged or is no ledger ({str(cause).splitlines()[0][:200]}). "
        "Nothing was taken from it. Get a sound copy of it."
    )


def _layout(db: sqlite3.Connection) -> list[Any]:
    """Every table with its columns and keys, and all else that the file defines."""
    query = "SELECT type, name FROM sqlite_master WHERE name NOT LIKE 'sqlite_stat%' ORDER BY name"
    pragmas = {"table": "table_xinfo", "index": "index_info"}
    return [
        (
            name,
            kind in pragmas
            and db.execute(f"SELECT * FROM pragma_{pragmas[kind]}(?)", (name,)).fetchall(),
        )
        for kind, name in db.execute(query).fetchall()
    ]


def _layout_of(version: int) -> list[Any]:
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript("".join(STEPS[:version]))
        return _layout(db)


def _faults(db: sqlite3.Connection) -> Iterator[str]:
    if (verdict := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        yield verdict.splitlines()[-1]
    tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'"
    for (table,) in db.execute(tables).fetchall():
        columns = db.execute("SELECT name, type FROM pragma_table_info(?)", (table,)).fetchall()
        cases = " ".join(f"WHEN NOT ({_rule(*one)}) THEN '{one[0]}'" for one in columns)
        query = f"SELECT CASE {cases} END AS bad FROM {table} WHERE bad IS NOT NULL LIMIT 1"
        for (column,) in db.execute(query):
            yield f"{table}.{column} holds an impossible value"


def _rule(column: str, kind: str) -> str:
    rule = f"typeof({column}) IN ('null', '{kind.lower()}')"
    if kind == "INTEGER" and column in _OWNERS:
        return f"{rule} AND {column} IN ({_OWNERS[column]})"
    if kind in ("INTEGER", "REAL"):
        low, high = _RANGES.get(column, (0, _MOST))
        named = f" OR {_IS_NAMED}" if column in ("lat", "lon") else ""
        return f"{rule} AND ({column} BETWEEN {low} AND {high}{named})"
    return rule


def _read_all(db: sqlite3.Connection) -> None:
    """All that is packed, or is JSON."""
    kinds, replies, texts = {}, TypeAdapter(list[Reply]), TypeAdapter(dict[str, str])
    query = "SELECT id, fingerprint, method, pins, versions, created, updated FROM methods"
    for number, fingerprint, text, pins, versions, *dates in db.execute(query):
        if (method := Method.model_validate_json(text)).fingerprint != fingerprint:
            raise ValueError("a method does not fit its fingerprint")
        kinds[number] = method.question.answer_kind
        texts.validate_json(versions)
        TypeAdapter(list[datetime]).validate_python(dates)
        if pins:
            Pins.model_validate_json(pins)
    query = "SELECT method, logprobs, counts, numbers FROM choices"
    for number, logprobs, counts, values in db.execute(query):
        if logprobs and not (unpack_logprobs(logprobs, kinds[number].width) <= 1).all():
            raise ValueError("choices.logprobs holds an impossible value")
        if counts:
            unpack_counts(counts, kinds[number].width + 1)
        if values and not _are_answers(unpack_values(values), kinds[number]):
            raise ValueError("choices.numbers holds an impossible value")
    for (text,) in db.execute("SELECT replies FROM replies"):
        replies.validate_python(json.loads(text))
    for (text,) in db.execute("SELECT runs FROM forgettings"):
        TypeAdapter(list[str]).validate_json(text)
    for batch in read_batches(db):
        if batch.is_open:
            read_cells(db, batch)


def _are_answers(values: Floats, kind: AnswerKind) -> bool:
    if kind.position_bands:
        return len(values) % 2 == 0 and bool((np.abs(values.reshape(-1, 2)) <= (90, 180)).all())
    if kind.labels:
        return False
    low, high = kind.number_range
    return bool(low <= values.min() and values.max() <= high)
