"""Every answer ever obtained, by method and point, and what it cost."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, astuple, dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from blind_earth.answers.records import Answers, Reply, Status
from blind_earth.atlas.answer_tables import read_answers, store_answers
from blind_earth.atlas.files import disk_full
from blind_earth.atlas.schema import connect, damaged
from blind_earth.errors import AtlasBusyError
from blind_earth.grid import Points
from blind_earth.method import Method, Pins
from blind_earth.spending import Spending

_SPEND = """
    INSERT INTO spending VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
        requests = requests + excluded.requests,
        input_tokens = input_tokens + excluded.input_tokens,
        output_tokens = output_tokens + excluded.output_tokens,
        cost = cost + excluded.cost,
        unpriced = unpriced + excluded.unpriced,
        dearest = max(dearest, excluded.dearest)
"""
_SPENT = """
    SELECT requests, input_tokens, output_tokens, cost, unpriced FROM spending WHERE method = ?
    UNION ALL SELECT requests, 0, 0, cost, unpriced FROM claims WHERE method = ?
"""


@dataclass(frozen=True)
class StoredMethod:
    """A method as the ledger knows it."""

    id: int
    method: Method
    pins: Pins | None
    created: str
    updated: str
    versions: dict[str, str]


class Ledger(AbstractContextManager["Ledger"]):
    """Use it as a context manager. To write, hold the atlas's lock."""

    def __init__(self, path: Path, write: bool = False) -> None:
        self._path = path
        self._label_counts: dict[int, int] = {}
        with self._explained():
            self._db = connect(path, write)

    def __exit__(self, *exception: object) -> None:
        self._db.close()

    def find(self, fingerprint: str) -> StoredMethod | None:
        return next(iter(self._entries("WHERE fingerprint = ?", fingerprint)), None)

    def entries(self) -> list[StoredMethod]:
        """Oldest first."""
        return self._entries("ORDER BY id")

    def enter(self, method: Method) -> StoredMethod:
        """Find a method, adding it if it is new."""
        text, now = method.model_dump_json(exclude_none=True), _now()
        with self.transaction():
            self._db.execute(
                "INSERT OR IGNORE INTO methods VALUES (NULL, ?, ?, NULL, ?, ?, '{}')",
                (method.fingerprint, text, now, now),
            )
        return self._entries("WHERE fingerprint = ?", method.fingerprint)[0]

    def pin(self, method_id: int, pins: Pins, versions: Mapping[str, str]) -> None:
        with self.transaction():
            self._db.execute(
                "UPDATE methods SET pins = ?, versions = ? WHERE id = ? AND pins IS NULL",
                (pins.model_dump_json(exclude_none=True), json.dumps(versions), method_id),
            )

    def read(self, method_id: int | None, points: Points) -> Answers:
        """What is stored at each point. None stands for a method that was never asked."""
        if method_id is None:
            return Answers.unasked(points, 2)
        if method_id not in self._label_counts:
            (entry,) = self._entries("WHERE id = ?", str(method_id))
            self._label_counts[method_id] = len(entry.method.question.labels)
        with self._explained():
            return read_answers(self._db, method_id, points, self._label_counts[method_id])

    def replies(self, method_id: int, point: Points) -> list[Reply]:
        """All that was received at one point, oldest first."""
        query = (
            "SELECT replies FROM replies WHERE method = ? AND lat = ? AND lon = ? ORDER BY rowid"
        )
        rows = self._rows(query, method_id, int(point.lat[0]), int(point.lon[0]))
        return [
            Reply(**{**fields, "top": tuple(map(tuple, fields.get("top", ())))})
            for (text,) in rows
            for fields in json.loads(text)
        ]

    def store(self, method_id: int, answers: Answers) -> None:
        if (answers.status == Status.NOT_ASKED).all():
            return
        lat, lon = answers.points.lat, answers.points.lon
        replies = [
            (method_id, int(lat[index]), int(lon[index]), _compact(replies))
            for index, replies in answers.replies.items()
        ]
        with self.transaction():
            store_answers(self._db, method_id, answers)
            self._db.executemany("INSERT INTO replies VALUES (?, ?, ?, ?)", replies)
            self._db.execute("UPDATE methods SET updated = ? WHERE id = ?", (_now(), method_id))

    def claim(self, method_id: int, worst: Spending) -> int | None:
        """Record what a tile may cost. Until it is settled, all of that counts as spent."""
        with self.transaction():
            return self._db.execute(
                "INSERT INTO claims VALUES (NULL, ?, ?, ?, ?, ?)",
                (method_id, self._run_id, worst.requests, worst.cost, worst.unpriced),
            ).lastrowid

    def settle(self, method_id: int, claim: int | None, spent: Spending, dearest: float) -> None:
        with self.transaction():
            self._db.execute("DELETE FROM claims WHERE id = ?", (claim,))
            self._db.execute(_SPEND, (method_id, self._run_id, *astuple(spent), dearest))

    def spent(self, method_id: int | None) -> Spending:
        """All that a method has cost, lost claims included."""
        return sum((Spending(*row) for row in self._rows(_SPENT, method_id, method_id)), Spending())

    def dearest(self, method_id: int) -> float:
        """The most that one of a method's requests has cost."""
        rows = self._rows("SELECT max(dearest) FROM spending WHERE method = ?", method_id)
        return float(rows[0][0] or 0)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. An inner transaction joins the outer one."""
        if self._db.in_transaction:
            yield
            return
        with self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    @cached_property
    def _run_id(self) -> int | None:
        return self._db.execute("INSERT INTO runs VALUES (NULL, ?)", (_now(),)).lastrowid

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._explained():
            return self._db.execute(query, values).fetchall()

    def _entries(self, clause: str, *values: str) -> list[StoredMethod]:
        query = f"SELECT id, method, pins, created, updated, versions FROM methods {clause}"
        rows = self._rows(query, *values)
        try:
            return [
                StoredMethod(
                    number,
                    Method.model_validate_json(method),
                    Pins.model_validate_json(pins) if pins else None,
                    created,
                    updated,
                    json.loads(versions),
                )
                for number, method, pins, created, updated, versions in rows
            ]
        except ValueError as error:
            raise damaged(self._path, "a method cannot be read") from error

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                raise disk_full(self._path) from error
            if code == sqlite3.SQLITE_BUSY:
                raise AtlasBusyError(
                    f"Another program is writing to {self._path}. Close it, and run this again."
                ) from error
            raise damaged(self._path, error) from error


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _compact(replies: tuple[Reply, ...]) -> str:
    kept = [{k: v for k, v in asdict(reply).items() if v not in (None, ())} for reply in replies]
    return json.dumps(kept, separators=(",", ":"))
