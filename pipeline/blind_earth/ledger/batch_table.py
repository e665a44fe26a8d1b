"""The ledger's record of batches, and of the cells that each open one holds."""

import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from blind_earth.grid import Integers, Points
from blind_earth.ledger.keys import keys_of
from blind_earth.ledger.schema import damaged, open_as_it_is
from blind_earth.spec.batches import Batch, State
from blind_earth.spec.question import Question

_RECORD = """
    INSERT INTO batches
    VALUES (:key, (SELECT id FROM methods WHERE fingerprint = :method), :state, :batch, :cells)
    ON CONFLICT DO UPDATE SET state = :state, batch = :batch, cells = CASE WHEN :open THEN cells END
"""
_READ = """
    SELECT batch, fingerprint FROM batches JOIN methods ON methods.id = batches.method
    ORDER BY batches.rowid
"""


def read_batches(db: sqlite3.Connection) -> list[Batch]:
    """Oldest first. A merge may have moved one to another method."""
    try:
        rows = db.execute(_READ).fetchall()
        return [Batch.model_validate_json(text).changed(fingerprint=own) for text, own in rows]
    except ValueError as error:
        raise sqlite3.DatabaseError("a batch cannot be read") from error


def unfinished_batches(path: Path) -> list[Batch]:
    """Those that are open or have files left. It is quick for a ledger of any size and schema."""
    if not path.exists():
        return []
    try:
        with closing(open_as_it_is(path)) as db:
            has_table = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'batches'").fetchone()
            batches = read_batches(db) if has_table else []
    except sqlite3.DatabaseError as error:
        raise damaged(path, error) from error
    return [one for one in batches if one.is_open or one.state == State.COLLECTED]


def record_batch(
    db: sqlite3.Connection, batch: Batch, cells: tuple[Points, Integers] | None
) -> None:
    """Within a transaction. The cells are given once, with their draws, and go when it ends."""
    packed = cells and zlib.compress(
        np.array([cells[0].lat, cells[0].lon, cells[1]], "<i4").tobytes()
    )
    fields = {"key": batch.key, "method": batch.fingerprint, "state": int(batch.state)}
    text = batch.model_dump_json(exclude_none=True)
    db.execute(_RECORD, fields | {"batch": text, "cells": packed, "open": batch.is_open})


def read_cells(db: sqlite3.Connection, batch: Batch) -> tuple[Points, Integers]:
    (packed,) = db.execute("SELECT cells FROM batches WHERE key = ?", (batch.key,)).fetchone()
    try:
        lat, lon, draws = (
            np.frombuffer(zlib.decompress(packed), "<i4").reshape(3, -1).astype(np.int64)
        )
    except (zlib.error, TypeError, ValueError) as error:
        raise sqlite3.DatabaseError("a batch's cells cannot be read") from error
    return Points(lat, lon), draws


class Held:
    """The points that open batches hold, of a method with this question."""

    def __init__(self, question: Question, points: list[Points]) -> None:
        keys = (keys_of(question, some) for some in points)
        self._question, self._keys = (
            question,
            np.sort(np.concatenate([np.empty(0, np.int64), *keys])),
        )

    def __bool__(self) -> bool:
        return bool(len(self._keys))

    def among(self, points: Points) -> NDArray[np.bool_]:
        if not self:
            return np.zeros(len(points), bool)
        keys = keys_of(self._question, points)
        return np.asarray(self._keys.take(self._keys.searchsorted(keys), mode="clip") == keys)
