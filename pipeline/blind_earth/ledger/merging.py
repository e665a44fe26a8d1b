"""Joining another ledger to ours. Doing it twice changes nothing."""

import sqlite3
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from blind_earth.ledger.answer_tables import table_of
from blind_earth.ledger.checks import checked_copy
from blind_earth.ledger.forgetting import pass_on
from blind_earth.ledger.ledger import Ledger, StoredMethod
from blind_earth.ledger.packing import unpack_counts
from blind_earth.ledger.schema import snapshot
from blind_earth.progress import logger
from blind_earth.spec.method import Method

# Their row replaces ours only if it has more samples, or as many and a better status.
_RANKS = {
    "answers": "({0}.count_first + {0}.count_second + {0}.count_neither, -{0}.status)",
    "choices": "(samples({0}.counts, :width), -{0}.status)",
}
_VALUES = {
    "answers": "status, logprob_first, logprob_second, count_first, count_second, count_neither",
    "choices": "status, logprobs, counts, numbers",
}
_DROP_REPLIES = """
    DELETE FROM main.replies AS r WHERE method = :ours AND EXISTS (
        SELECT 1 FROM source.{table} AS new JOIN main.{table} AS old USING (lat, lon)
        WHERE new.method = :theirs AND old.method = :ours AND new.lat = r.lat AND new.lon = r.lon
            AND {new} > {old}
    )
"""
_ADD_REPLIES = """
    INSERT INTO main.replies SELECT :ours, lat, lon, replies FROM source.replies AS r
    WHERE method = :theirs AND NOT EXISTS (
        SELECT 1 FROM main.replies WHERE method = :ours AND lat = r.lat AND lon = r.lon
    ) ORDER BY lat, lon, rowid
"""
_ADD_ANSWERS = """
    INSERT INTO main.{table} AS old
    SELECT :ours, lat, lon, {values} FROM source.{table} WHERE method = :theirs
    ON CONFLICT DO UPDATE SET ({values}) = ({replacing}) WHERE {new} > {old}
"""
_PROGRESS = """
    SELECT key, id,
        (SELECT total(requests) FROM {0}.spending WHERE method = :method AND run = r.id),
        (SELECT total(requests) FROM {0}.claims WHERE method = :method AND run = r.id)
    FROM {0}.runs AS r
"""
_ADD_SPENDING = """
    INSERT INTO main.spending
    SELECT :ours, :run, requests, input_tokens, output_tokens, cost, unpriced, dearest, map
    FROM source.spending WHERE method = :theirs AND run = :their_run
"""
_ADD_CLAIMS = """
    INSERT INTO main.claims SELECT NULL, :ours, :run, requests, cost, unpriced, map
    FROM source.claims WHERE method = :theirs AND run = :their_run
"""
_MAP_OF_RUN = """
    SELECT map FROM source.spending WHERE method = :theirs AND run = :their_run
    UNION SELECT map FROM source.claims WHERE method = :theirs AND run = :their_run
"""
_ADD_BATCHES = """
    INSERT INTO main.batches AS old
    SELECT key, :ours, state, batch, cells FROM source.batches WHERE method = :theirs
    ON CONFLICT DO UPDATE
    SET (state, batch, cells) = (excluded.state, excluded.batch, excluded.cells)
    WHERE excluded.state > old.state
"""
_WIDEN_DATES = """
    UPDATE main.methods SET created = min(created, :created), updated = max(updated, :updated)
    WHERE id = :id
"""


@dataclass(frozen=True)
class Joined:
    """What became of one method of the other ledger."""

    method: Method
    """As our ledger has it."""
    cells: int
    """Those that are new, or now have the other ledger's answer."""
    conflicts: list[str]
    """The pins that kept it from joining our method of the same fingerprint."""
    runs: dict[int, str | None]
    """Those that the other ledger has too, each with its map's name there."""


def merge_ledger(
    ledger: Ledger,
    source: Path,
    warn: Callable[[str], None] = logger.warning,
    is_own_store: bool = False,
) -> dict[str, Joined]:
    """By the source's fingerprints. The source may have any schema, and is only read.

    What we forgot stays out. What the source forgot goes here too only if it is our own store's.
    """
    with tempfile.TemporaryDirectory(prefix="blind-earth-") as scratch:
        # A store checks its copies as it unpacks them.
        (snapshot if is_own_store else checked_copy)(source, copy := Path(scratch, source.name))
        with ledger.attached(copy) as db:
            pass_on(db, "main", "source")
            if is_own_store and (lost := pass_on(db, "source", "main")):
                warn(f"{lost:,} answers were forgotten in the store, and now are here too.")
        with Ledger(copy, verify=False) as other:
            entries, servers = other.entries(), other.servers()
        with ledger.attached(copy) as db:
            db.create_function("samples", 2, _samples, deterministic=True)
            db.execute("INSERT OR IGNORE INTO main.servers SELECT * FROM source.servers")
            db.execute("INSERT OR IGNORE INTO main.runs SELECT NULL, started, key FROM source.runs")
            addresses = {servers[n]: one for n, one in ledger.servers().items() if n in servers}
            return _merge_methods(ledger, db, entries, addresses)


def _merge_methods(
    ledger: Ledger,
    db: sqlite3.Connection,
    entries: list[StoredMethod],
    addresses: Mapping[str | None, str | None],
) -> dict[str, Joined]:
    joined, repeats = {}, dict[str, Method]()
    are_repeats = {one.method.repeated().fingerprint for one in entries}
    for entry in sorted(
        entries, key=lambda one: (one.method.fingerprint in are_repeats, one.method.is_merged)
    ):
        key, endpoint = entry.method.fingerprint, entry.method.endpoint
        moved = entry.method.model_copy(update={"endpoint": addresses.get(endpoint, endpoint)})
        # The cells that a drift check asked twice go wherever their map's went.
        method, conflicts = _place(ledger, repeats.get(key, moved), entry)
        repeats[entry.method.repeated().fingerprint] = method.repeated()
        method_id = _enter(ledger, db, method, entry)
        runs = _merge_spending(db, method_id, entry.id)
        db.execute(_ADD_BATCHES, {"ours": method_id, "theirs": entry.id})
        cells = _merge_answers(db, method_id, entry)
        joined[key] = Joined(method, cells, [] if key in are_repeats else conflicts, runs)
    return joined


def _place(ledger: Ledger, method: Method, theirs: StoredMethod) -> tuple[Method, list[str]]:
    own = ledger.find(method.fingerprint)
    if theirs.pins is None:
        return method, []
    conflicts = theirs.pins.conflicts(own.pins if own else None)
    if own and not conflicts:
        return method, []
    # An earlier merge may have made the edition, in either direction.
    for entry in ledger.entries():
        is_related = entry.method.unmerged().fingerprint == method.unmerged().fingerprint
        if is_related and entry.pins and not theirs.pins.conflicts(entry.pins):
            return entry.method, conflicts
    return method.merged(theirs.pins) if conflicts else method, conflicts


def _enter(ledger: Ledger, db: sqlite3.Connection, method: Method, theirs: StoredMethod) -> int:
    is_new, ours = ledger.find(method.fingerprint) is None, ledger.enter(method)
    dates = {"id": ours.id, "created": theirs.created, "updated": theirs.updated}
    if is_new:
        db.execute(
            "UPDATE main.methods SET created = :created, updated = :updated WHERE id = :id", dates
        )
    db.execute(_WIDEN_DATES, dates)
    if theirs.pins and not ours.pins:
        ledger.pin(ours.id, theirs.pins, theirs.versions)
    elif theirs.pins and ours.pins:
        served = {
            key: getattr(ours.pins, key) or getattr(theirs.pins, key)
            for key in ("served_model", "served_host", "served_path")
        }
        ledger.add_to_pins(ours.id, ours.pins.model_copy(update=served))
    return ours.id


def _merge_answers(db: sqlite3.Connection, method_id: int, theirs: StoredMethod) -> int:
    width = theirs.method.question.answer_kind.width
    table = table_of(width)
    rank, values = _RANKS[table].format, _VALUES[table]
    given = {"ours": method_id, "theirs": theirs.id, "width": width}
    # A cell's replies are those that its answer was read from.
    db.execute(_DROP_REPLIES.format(table=table, new=rank("new"), old=rank("old")), given)
    db.execute(_ADD_REPLIES, given)
    replacing = ", ".join(f"excluded.{column}" for column in values.split(", "))
    query = _ADD_ANSWERS.format(
        table=table, values=values, replacing=replacing, new=rank("excluded"), old=rank("old")
    )
    return db.execute(query, given).rowcount


def _merge_spending(db: sqlite3.Connection, method_id: int, their_id: int) -> dict[int, str | None]:
    """Both may know a run, as of different moments. The later record counts, and only once."""
    ours = {row[0]: row[1:] for row in db.execute(_PROGRESS.format("main"), {"method": method_id})}
    theirs = db.execute(_PROGRESS.format("source"), {"method": their_id}).fetchall()
    runs = {}
    for key, their_run, *progress in theirs:
        run, *own_progress = ours[key]
        given = {"ours": method_id, "theirs": their_id, "run": run, "their_run": their_run}
        if progress > own_progress:
            for table in ("spending", "claims"):
                db.execute(f"DELETE FROM main.{table} WHERE method = :ours AND run = :run", given)
            db.execute(_ADD_SPENDING, given)
            db.execute(_ADD_CLAIMS, given)
        for (name,) in db.execute(_MAP_OF_RUN, given):
            runs[run] = name
    return runs


def _samples(counts: bytes | None, width: int) -> int:
    return int(sum(unpack_counts(counts, width + 1))) if counts else 0
