"""The ledger's two tables of answers: `answers` for two outcomes, and `choices` for all others.

A failure never overwrites an answer, logprobs are never replaced, and samples add up.
Points are keys here: see `keys.py`.
"""

import sqlite3
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

import numpy as np

from blind_earth.answers.records import Answers, Status
from blind_earth.grid import Integers, Points
from blind_earth.ledger.keys import joined
from blind_earth.ledger.packing import (
    pack_counts,
    pack_logprobs,
    pack_values,
    unpack_counts,
    unpack_logprobs,
    unpack_values,
)

_STORE = f"""
    INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
        status = CASE WHEN count_first + count_second > 0 THEN status ELSE excluded.status END,
        logprob_first = excluded.logprob_first,
        logprob_second = excluded.logprob_second,
        count_first = count_first + excluded.count_first,
        count_second = count_second + excluded.count_second,
        count_neither = count_neither + excluded.count_neither
    WHERE status = {Status.FAILED:d}
        OR excluded.count_first + excluded.count_second + excluded.count_neither > 0
"""
_READ = """
    SELECT lat, lon, status, logprob_first, logprob_second, count_first, count_second, count_neither
    FROM answers WHERE method = ? AND lat = ? AND lon BETWEEN ? AND ? ORDER BY lon
"""
_READ_CHOICES = """
    SELECT lat, lon, status, logprobs, counts, numbers
    FROM choices WHERE method = ? AND lat = ? AND lon BETWEEN ? AND ?
"""
_STORE_CHOICE = "INSERT OR REPLACE INTO choices VALUES (?, ?, ?, ?, ?, ?, ?)"
_POINTS_AT_ONCE = 500
"""Few, as all that is stored between those of one latitude is read with them."""

Span = tuple[int, int, int]
"""A latitude, with the least and the greatest longitude that is wanted on it."""


def is_packed(width: int) -> bool:
    """Whether so many outcomes go into `choices`, which is much the slower to read."""
    return width != 2


def table_of(width: int) -> str:
    return "choices" if is_packed(width) else "answers"


def read_answers(db: sqlite3.Connection, method_id: int, points: Points, width: int) -> Answers:
    answers = Answers.unasked(points, width)
    query, read = (_READ_CHOICES, _read_choices) if is_packed(width) else (_READ, _read_pairs)
    for some, spans in _pieces(points):
        rows = chain.from_iterable(db.execute(query, (method_id, *span)) for span in spans)
        read(rows, some, answers)
    return answers


def store_answers(db: sqlite3.Connection, method_id: int, answers: Answers) -> None:
    """Within a transaction."""
    asked = np.flatnonzero(answers.status != Status.NOT_ASKED)
    store = _store_choices if is_packed(answers.logprobs.shape[1]) else _store_pairs
    store(db, method_id, asked, answers)


def replace_answers(db: sqlite3.Connection, method_id: int, answers: Answers) -> None:
    """Within a transaction: put a better reading of the same replies in place of the old one."""
    table = table_of(answers.logprobs.shape[1])
    keys = zip(repeat(method_id), answers.points.lat.tolist(), answers.points.lon.tolist())
    db.executemany(f"DELETE FROM {table} WHERE method = ? AND lat = ? AND lon = ?", keys)
    store_answers(db, method_id, answers)


def fail_neither(db: sqlite3.Connection, method_id: int, points: Points) -> None:
    """Within a transaction: have these cells asked again, if they hold no label."""
    keys = [
        (method_id, int(lat), int(lon)) for lat, lon in zip(points.lat, points.lon, strict=True)
    ]
    for table, emptied in (("answers", "count_neither = 0"), ("choices", "counts = NULL")):
        db.executemany(
            f"UPDATE {table} SET status = {Status.FAILED:d}, {emptied} "
            f"WHERE method = ? AND lat = ? AND lon = ? AND status = {Status.NEITHER:d}",
            keys,
        )


def _pieces(points: Points) -> Iterator[tuple[Integers, Iterator[Span]]]:
    """Some points at a time, with the spans that hold them, from the south."""
    order = np.argsort(joined(points.lat, points.lon), kind="stable")
    for start in range(0, len(order), _POINTS_AT_ONCE):
        some = order[start : start + _POINTS_AT_ONCE]
        lat, lon = points.lat[some], points.lon[some]
        first = np.r_[0, np.flatnonzero(np.diff(lat)) + 1]
        last = np.r_[first[1:], len(some)] - 1
        yield some, zip(lat[first].tolist(), lon[first].tolist(), lon[last].tolist(), strict=True)


def _read_pairs(rows: Iterator[Any], some: Integers, into: Answers) -> None:
    stored = np.fromiter(chain.from_iterable(rows), float).reshape(-1, 8)
    if len(stored):
        keys = joined(stored[:, 0], stored[:, 1])
        wanted = joined(into.points.lat[some], into.points.lon[some])
        closest = np.searchsorted(keys, wanted).clip(max=len(stored) - 1)
        hit = keys[closest] == wanted
        at, found = some[hit], stored[closest[hit]]
        into.status[at], into.logprobs[at], into.counts[at] = (
            found[:, 2],
            found[:, 3:5],
            found[:, 5:],
        )


def _store_pairs(db: sqlite3.Connection, method_id: int, asked: Integers, new: Answers) -> None:
    columns: list[Any] = [
        new.points.lat,
        new.points.lon,
        new.status,
        *new.logprobs.T,
        *new.counts.T,
    ]
    db.executemany(
        _STORE, zip([method_id] * len(asked), *(c[asked].tolist() for c in columns), strict=True)
    )


def _read_choices(rows: Iterator[Any], some: Integers, into: Answers) -> None:
    stored, width = {row[:2]: row[2:] for row in rows}, into.logprobs.shape[1]
    wanted = zip(into.points.lat[some].tolist(), into.points.lon[some].tolist(), strict=True)
    for at, key in zip(some.tolist(), wanted, strict=True):
        if key not in stored:
            continue
        into.status[at], logprobs, counts, values = stored[key]
        try:
            if logprobs:
                into.logprobs[at] = unpack_logprobs(logprobs, width)
            if counts:
                into.counts[at] = unpack_counts(counts, width + 1)
            if values:
                into.values[at] = unpack_values(values)
        except ValueError:
            raise sqlite3.DatabaseError("an answer is cut short") from None


def _store_choices(db: sqlite3.Connection, method_id: int, asked: Integers, new: Answers) -> None:
    while len(asked):
        # A key that comes twice adds to what its first turn has stored.
        keys = joined(new.points.lat[asked], new.points.lon[asked])
        # In their own order, in which a grid's rows fill the table's pages.
        first = np.sort(np.unique(keys, return_index=True)[1])
        old = read_answers(db, method_id, new.points[asked[first]], new.logprobs.shape[1])
        db.executemany(_STORE_CHOICE, ((method_id, *row) for row in _sums(old, new, asked[first])))
        asked = np.delete(asked, first)


def _sums(old: Answers, new: Answers, places: Integers) -> Iterator[tuple[Any, ...]]:
    """The rows that change, if `places` are where `new` has the points of `old`."""
    counts, logprobs = old.counts + new.counts[places], new.logprobs[places]
    status = np.where(old.counts[:, :-1].any(axis=1), old.status, new.status[places])
    has_counts, has_logprobs = counts.sum(axis=1) > 0, ~np.isnan(logprobs.sum(axis=1))
    for at in np.flatnonzero(~old.answered | new.counts[places].any(axis=1)).tolist():
        values = np.concatenate([old.values.get(at, ()), new.values.get(int(places[at]), ())])
        yield (
            int(old.points.lat[at]),
            int(old.points.lon[at]),
            int(status[at]),
            pack_logprobs(logprobs[at]) if has_logprobs[at] else None,
            pack_counts(counts[at]) if has_counts[at] else None,
            pack_values(values) if len(values) else None,
        )
