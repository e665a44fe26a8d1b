"""Forgetting answers, and keeping a merge from bringing them back out of an older copy.

The ledger notes what each forgotten answer was. A copy from the atlas's own store forgets it too,
but only if it has that very answer, and from the same runs: it may have paid for an equal one.
"""

import json
import sqlite3
from itertools import repeat
from uuid import uuid4

from blind_earth.grid import Points

_AS_TEXT = {
    "answers": """json_array(
        status, quote(logprob_first), quote(logprob_second),
        count_first, count_second, count_neither
    )""",
    "choices": "json_array(status, hex(logprobs), hex(counts)) || hex(numbers)",
}
_RUNS = """
    SELECT key FROM {0}.runs WHERE id IN (
        SELECT run FROM {0}.spending WHERE method = :method
        UNION SELECT run FROM {0}.claims WHERE method = :method
    )
"""
_NOTE = """
    INSERT OR IGNORE INTO forgotten
    SELECT ?, lat, lon, {text} FROM {table} WHERE method = ? AND lat = ? AND lon = ?
"""
_DELETE = """
    DELETE FROM {ledger}.{target} WHERE method = :method AND (lat, lon) IN (
        SELECT lat, lon FROM {ledger}.forgotten JOIN {ledger}.{table} USING (lat, lon)
        WHERE forgetting = :key AND method = :method AND answer = {text}
    )
"""
_UNPIN = """
    UPDATE {0}.methods SET pins = NULL WHERE id = :method
        AND NOT EXISTS (SELECT 1 FROM {0}.answers WHERE method = :method)
        AND NOT EXISTS (SELECT 1 FROM {0}.choices WHERE method = :method)
        AND NOT EXISTS (SELECT 1 FROM {0}.batches WHERE method = :method AND cells IS NOT NULL)
"""


def forget(db: sqlite3.Connection, method_id: int, points: Points) -> None:
    """Within a transaction. The pins go too if nothing is left. Spending stays."""
    key, runs = uuid4().hex, json.dumps(_runs(db, "main", method_id))
    db.execute(
        "INSERT INTO forgettings SELECT ?, fingerprint, ? FROM methods WHERE id = ?",
        (key, runs, method_id),
    )
    for table, text in _AS_TEXT.items():
        rows = zip(repeat(key), repeat(method_id), points.lat.tolist(), points.lon.tolist())
        db.executemany(_NOTE.format(table=table, text=text), rows)
    _apply(db, "main", key, method_id)


def pass_on(db: sqlite3.Connection, source: str, target: str) -> int:
    """Between two attached ledgers. Returns the number of answers that `target` has forgotten."""
    known = f"SELECT key FROM {target}.forgettings"
    new, count = f"SELECT * FROM {source}.forgettings WHERE key NOT IN ({known})", 0
    for key, fingerprint, runs in db.execute(new).fetchall():
        for table, column in (("forgettings", "key"), ("forgotten", "forgetting")):
            copy = f"INSERT INTO {target}.{table} SELECT * FROM {source}.{table} WHERE {column} = ?"
            db.execute(copy, (key,))
        found = f"SELECT id FROM {target}.methods WHERE fingerprint = ?"
        for (method_id,) in db.execute(found, (fingerprint,)).fetchall():
            # A local model's answers have no run on record, and cost nothing.
            if runs == "[]" or set(json.loads(runs)) & set(_runs(db, target, method_id)):
                count += _apply(db, target, key, method_id)
    return count


def _runs(db: sqlite3.Connection, ledger: str, method_id: int) -> list[str]:
    return [key for (key,) in db.execute(_RUNS.format(ledger), {"method": method_id})]


def _apply(db: sqlite3.Connection, ledger: str, key: str, method_id: int) -> int:
    given, count = {"key": key, "method": method_id}, 0
    for table, text in _AS_TEXT.items():
        db.execute(_DELETE.format(ledger=ledger, target="replies", table=table, text=text), given)
        query = _DELETE.format(ledger=ledger, target=table, table=table, text=text)
        count += db.execute(query, given).rowcount
    db.execute(_UNPIN.format(ledger), given)
    return count
