"""Every answer ever obtained, by method and point, and what it cost."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import astuple, dataclass, replace
from datetime import UTC, datetime
from itertools import accumulate
from os.path import samestat
from pathlib import Path
from typing import Any
from uuid import uuid4

from blind_earth.answers.records import Answers, Reply, Status
from blind_earth.grid import Integers, Points
from blind_earth.ledger.answer_tables import (
    fail_neither,
    read_answers,
    store_answers,
)
from blind_earth.ledger.batch_table import Held, read_batches, read_cells, record_batch
from blind_earth.ledger.forgetting import forget
from blind_earth.ledger.keys import keyed
from blind_earth.ledger.schema import connect, damaged, explained, open_as_it_is, rescue
from blind_earth.progress import logger
from blind_earth.spec.batches import Batch, State
from blind_earth.spec.method import Method, Pins
from blind_earth.spec.question import Question
from blind_earth.spec.spending import Spending

_SPEND = """
    INSERT INTO spending VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
        requests = requests + excluded.requests,
        input_tokens = input_tokens + excluded.input_tokens,
        output_tokens = output_tokens + excluded.output_tokens,
        cost = cost + excluded.cost,
        unpriced = unpriced + excluded.unpriced,
        dearest = max(dearest, excluded.dearest)
"""
_SPENT = """
    SELECT run, map, requests, input_tokens, output_tokens, cost, unpriced
    FROM spending WHERE method = ?
    UNION ALL SELECT run, map, requests, 0, 0, cost, unpriced FROM claims WHERE method = ?
    ORDER BY run
"""
_OPEN_BATCHES = "SELECT key FROM batches WHERE method = ? AND cells IS NOT NULL"
_ALL_SPENT = """
    SELECT requests, input_tokens, output_tokens, cost, unpriced FROM spending
    UNION ALL SELECT requests, 0, 0, cost, unpriced FROM claims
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


@dataclass(frozen=True)
class RunCost:
    """What one run has spent on a method, or set aside for it."""

    run: str
    method: Method
    spent: Spending
    servers: dict[str, str | None]
    """The ledger's, by which a method is found again at another address."""
    map: str | None = None


class Ledger(AbstractContextManager["Ledger"]):
    """Use it as a context manager. To write, hold the atlas's lock."""

    def __init__(
        self,
        path: Path,
        write: bool = False,
        warn: Callable[[str], None] = logger.warning,
        verify: bool = True,
        before_paying: Callable[[RunCost | None], None] = lambda _: None,
    ) -> None:
        """`before_paying` may raise, to keep a batch, or a tile with that cost, from being sent."""
        self._path, self._warn, self._before_paying = path, warn, before_paying
        self._methods: dict[int, Method] = {}
        self._run_keys = defaultdict[str | None, str](lambda: uuid4().hex)
        with self._explained():
            self._db = connect(path, write, verify)
        self._file = path.stat() if write else None

    def __exit__(self, *exception: object) -> None:
        with closing(self._db), self._explained():
            if self._file and not (self._path.exists() and samestat(self._file, self._path.stat())):
                self._warn(rescue(self._db, self._path))

    def find(self, fingerprint: str) -> StoredMethod | None:
        return next(iter(self._entries("WHERE fingerprint = ?", fingerprint)), None)

    def entries(self) -> list[StoredMethod]:
        """Oldest first."""
        return self._entries("ORDER BY created, id")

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

    def add_to_pins(self, method_id: int, pins: Pins) -> None:
        """`pins` holds all that was pinned before, and what later replies have shown."""
        with self.transaction():
            text = pins.model_dump_json(exclude_none=True)
            self._db.execute("UPDATE methods SET pins = ? WHERE id = ?", (text, method_id))

    def read(self, method_id: int, points: Points) -> Answers:
        """What is stored at each point."""
        question = self._question(method_id)
        keys, width = keyed(question, points), question.answer_kind.width
        with self._explained():
            return replace(read_answers(self._db, method_id, keys, width), points=points)

    def replies(self, method_id: int, point: Points) -> list[Reply]:
        """All that was received at one point, oldest first."""
        query = (
            "SELECT replies FROM replies WHERE method = ? AND lat = ? AND lon = ? ORDER BY rowid"
        )
        key = keyed(self._question(method_id), point)
        rows = self._rows(query, method_id, int(key.lat[0]), int(key.lon[0]))
        return [
            Reply(**{**fields, "top": tuple(map(tuple, fields.get("top", ())))})
            for (text,) in rows
            for fields in json.loads(text)
        ]

    def store(self, method_id: int, answers: Answers) -> None:
        if (answers.status == Status.NOT_ASKED).all():
            return
        answers = replace(answers, points=keyed(self._question(method_id), answers.points))
        lat, lon = answers.points.lat, answers.points.lon
        replies = [
            (method_id, int(lat[index]), int(lon[index]), _compact(replies))
            for index, replies in answers.replies.items()
        ]
        with self.transaction():
            store_answers(self._db, method_id, answers)
            self._db.executemany("INSERT INTO replies VALUES (?, ?, ?, ?)", replies)
            self._db.execute("UPDATE methods SET updated = ? WHERE id = ?", (_now(), method_id))

    def fail_neither(self, method_id: int, points: Points) -> None:
        """Have these cells asked again, if they hold no label. Their replies are kept."""
        with self.transaction():
            fail_neither(self._db, method_id, keyed(self._question(method_id), points))

    def forget(self, method_id: int, points: Points) -> None:
        with self.transaction():
            forget(self._db, method_id, keyed(self._question(method_id), points))

    def claim(self, method_id: int, likely: Spending, map_name: str | None = None) -> int | None:
        """Record what a tile counts as, until it is settled."""
        run = self._run_keys[map_name]
        spent = self._spent_by(run, method_id) + likely
        self._before_paying(RunCost(run, self._method(method_id), spent, self.servers(), map_name))
        return self._add_claim(run, method_id, likely, map_name)

    def count_at_least(self, cost: RunCost) -> None:
        """What the ledger lacks of it becomes a lost claim."""
        for server in cost.servers.items():
            self.name_server(*server)
        method_id, told = self.enter(cost.method).id, cost.spent
        if told.cost > (known := self._spent_by(cost.run, method_id)).cost + 1e-12:
            rest = Spending(max(1, told.requests - known.requests), cost=told.cost - known.cost)
            self._add_claim(cost.run, method_id, rest, cost.map)

    def _add_claim(self, run: str, method_id: int, claim: Spending, name: str | None) -> int | None:
        amounts = claim.requests, claim.cost, claim.unpriced
        with self.transaction():
            return self._db.execute(
                "INSERT INTO claims VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                (method_id, self._run_id(run), *amounts, name),
            ).lastrowid

    def _spent_by(self, run: str, method_id: int) -> Spending:
        query = f"SELECT s.* FROM ({_SPENT}) AS s JOIN runs ON runs.id = s.run WHERE key = ?"
        rows = self._rows(query, method_id, method_id, run)
        return sum((Spending(*row[2:]) for row in rows), Spending())

    def settle(
        self,
        method_id: int,
        claim: int | None,
        spent: Spending,
        dearest: float,
        map_name: str | None = None,
    ) -> None:
        with self.transaction():
            self._db.execute("DELETE FROM claims WHERE id = ?", (claim,))
            run = self._run_id(self._run_keys[map_name])
            self._db.execute(_SPEND, (method_id, run, *astuple(spent), dearest, map_name))

    def spent(self, method_id: int | None, map_name: str | None = None) -> Spending:
        """All that a method has cost, lost claims included, or the part that one map asked."""
        rows = self._rows(_SPENT, method_id, method_id)
        return sum((Spending(*row[2:]) for row in rows if map_name in (None, row[1])), Spending())

    def unassigned_runs(self, method_id: int) -> dict[int, int]:
        """The runs from before spending was kept by map, each with the requests up to its end."""
        rows = self._rows(_SPENT, method_id, method_id)
        totals = accumulate(row[2] for row in rows)
        return {row[0]: total for row, total in zip(rows, totals, strict=True) if row[1] is None}

    def assign_run(self, method_id: int, run: int, map_name: str) -> None:
        with self.transaction():
            for table in ("spending", "claims"):
                query = f"UPDATE {table} SET map = ? WHERE method = ? AND run = ?"
                self._db.execute(query, (map_name, method_id, run))

    def rename_map(self, fingerprint: str, old: str, new: str) -> None:
        """So that what a map has cost stays its own."""
        if entry := self.find(fingerprint):
            with self.transaction():
                for table in ("spending", "claims"):
                    query = f"UPDATE {table} SET map = ? WHERE method = ? AND map = ?"
                    self._db.execute(query, (new, entry.id, old))
                for batch in self.batches():
                    if (batch.fingerprint, batch.map) == (fingerprint, old):
                        self.record_batch(batch.changed(map=new))

    def batches(self) -> list[Batch]:
        with self._explained():
            return read_batches(self._db)

    def open_batches(self, method_id: int | None) -> list[Batch]:
        keys = {key for (key,) in self._rows(_OPEN_BATCHES, method_id)}
        return [one for one in self.batches() if one.key in keys] if keys else []

    def batch_cells(self, batch: Batch) -> tuple[Points, Integers]:
        """As keys, which `store` takes, and with their draws."""
        with self._explained():
            return read_cells(self._db, batch)

    def held(self, method_id: int | None) -> Held:
        question = Question() if method_id is None else self._question(method_id)
        return Held(question, [self.batch_cells(one)[0] for one in self.open_batches(method_id)])

    def record_batch(self, batch: Batch, cells: tuple[Points, Integers] | None = None) -> None:
        """Unlike a tile's answers, it reaches the disk at once: it must outlast a power cut."""
        if cells:
            self._before_paying(None)
            (entry,) = self._entries("WHERE fingerprint = ?", batch.fingerprint)
            cells = keyed(entry.method.question, cells[0]), cells[1]
        is_outermost = not self._db.in_transaction
        with self.transaction():
            record_batch(self._db, batch, cells)
        if is_outermost:
            self.flush()

    def flush(self) -> None:
        self._rows("PRAGMA wal_checkpoint(FULL)")

    def settle_batch(self, method_id: int, batch: Batch, spent: Spending, dearest: float) -> None:
        """As a run of its own, which a merge knows again if two machines have collected it."""
        with self.transaction():
            run = self._run_id(f"batch-{batch.key}")
            self._db.execute(_SPEND, (method_id, run, *astuple(spent), dearest, batch.map))
            self.record_batch(batch.changed(state=State.COLLECTED))

    def servers(self) -> dict[str, str | None]:
        """The address that first had each name. None is the provider's own."""
        return dict(self._rows("SELECT name, address FROM servers"))

    def name_server(self, name: str, address: str | None) -> None:
        with self.transaction():
            self._db.execute("INSERT OR IGNORE INTO servers VALUES (?, ?)", (name, address))

    def runs(self) -> set[str]:
        return {key for (key,) in self._rows("SELECT key FROM runs")}

    def copies(self) -> set[str]:
        """The names of the copies in a store whose content this atlas has."""
        return {name for (name,) in self._rows("SELECT name FROM copies")}

    def add_copies(self, names: Iterable[str]) -> None:
        with self.transaction():
            self._db.executemany("INSERT OR IGNORE INTO copies VALUES (?)", zip(names))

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

    @contextmanager
    def attached(self, other: Path) -> Iterator[sqlite3.Connection]:
        """One transaction, in which the tables of another ledger are those of `source`."""
        with self._explained():
            self._db.execute("ATTACH ? AS source", (str(other),))
        try:
            with self.transaction():
                yield self._db
        finally:
            self._db.execute("DETACH source")

    def _method(self, method_id: int) -> Method:
        if method_id not in self._methods:
            (entry,) = self._entries("WHERE id = ?", str(method_id))
            self._methods[method_id] = entry.method
        return self._methods[method_id]

    def _question(self, method_id: int) -> Question:
        return self._method(method_id).question

    def _run_id(self, key: str) -> int:
        self._db.execute("INSERT OR IGNORE INTO runs VALUES (NULL, ?, ?)", (_now(), key))
        return int(self._rows("SELECT id FROM runs WHERE key = ?", key)[0][0])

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
            raise explained(self._path, error) from error


def total_spent(path: Path) -> Spending:
    """All that an atlas has cost. It is quick for any size and schema, as it reads no answer."""
    if not path.exists():
        return Spending()
    try:
        with closing(open_as_it_is(path)) as db:
            return sum((Spending(*row) for row in db.execute(_ALL_SPENT)), Spending())
    except sqlite3.DatabaseError as error:
        raise explained(path, error) from error


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _compact(replies: tuple[Reply, ...]) -> str:
    kept = [{k: v for k, v in vars(reply).items() if v not in (None, ())} for reply in replies]
    return json.dumps(kept, separators=(",", ":"))
