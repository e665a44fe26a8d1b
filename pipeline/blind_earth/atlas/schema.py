"""The ledger's tables, and opening a ledger file safely."""

import os
import sqlite3
from pathlib import Path

from blind_earth.atlas.rereading import reread_neither
from blind_earth.errors import InputError
from blind_earth.paths import sqlite_uri

APPLICATION_ID = 0x424C4E44

# One step per schema version, in order. A released step never changes: add another.
STEPS = (
    """
    CREATE TABLE methods (
        id INTEGER PRIMARY KEY,
        fingerprint TEXT NOT NULL UNIQUE,
        method TEXT NOT NULL,
        pins TEXT,
        created TEXT NOT NULL,
        updated TEXT NOT NULL,
        versions TEXT NOT NULL
    );
    CREATE TABLE answers (
        method INTEGER NOT NULL,
        lat INTEGER NOT NULL,
        lon INTEGER NOT NULL,
        status INTEGER NOT NULL,
        logprob_first REAL,
        logprob_second REAL,
        count_first INTEGER NOT NULL,
        count_second INTEGER NOT NULL,
        count_neither INTEGER NOT NULL,
        PRIMARY KEY (method, lat, lon)
    ) WITHOUT ROWID;
    CREATE TABLE replies (
        method INTEGER NOT NULL,
        lat INTEGER NOT NULL,
        lon INTEGER NOT NULL,
        replies TEXT NOT NULL
    );
    CREATE INDEX replies_by_point ON replies (method, lat, lon);
    CREATE TABLE runs (id INTEGER PRIMARY KEY, started TEXT NOT NULL);
    CREATE TABLE spending (
        method INTEGER NOT NULL,
        run INTEGER NOT NULL,
        requests INTEGER NOT NULL,
        input_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL,
        cost REAL NOT NULL,
        unpriced INTEGER NOT NULL,
        dearest REAL NOT NULL,
        PRIMARY KEY (method, run)
    );
    CREATE TABLE claims (
        id INTEGER PRIMARY KEY,
        method INTEGER NOT NULL,
        run INTEGER NOT NULL,
        requests INTEGER NOT NULL,
        cost REAL NOT NULL,
        unpriced INTEGER NOT NULL
    );
    """,
    """
    CREATE TABLE choices (
        method INTEGER NOT NULL,
        lat INTEGER NOT NULL,
        lon INTEGER NOT NULL,
        status INTEGER NOT NULL,
        logprobs BLOB,
        counts BLOB,
        PRIMARY KEY (method, lat DESC, lon)
    ) WITHOUT ROWID;
    """,
    """
    ALTER TABLE spending ADD COLUMN map TEXT;
    ALTER TABLE claims ADD COLUMN map TEXT;
    """,
)
REREAD_AT = 3
"""The step at which replies that had given no label came to be read better."""


def connect(path: Path, write: bool) -> sqlite3.Connection:
    """Open a ledger. A reader changes nothing, and finds a missing ledger empty."""
    if not path.exists() and not write:
        return _migrated(sqlite3.connect(":memory:"), 0)
    writable = all(os.access(p, os.W_OK) for p in (path, path.parent) if p.exists())
    if write and not writable:
        raise InputError(f"The ledger {path} is read-only. Allow writing, or use another --out.")
    mode = "mode=rwc" if writable else "immutable=1"
    db = sqlite3.connect(f"{sqlite_uri(path.absolute())}?{mode}", uri=True, timeout=30)
    try:
        version = _checked_version(db, path)
        if write:
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = NORMAL")
            return _migrated(db, version)
        if version < len(STEPS):
            copy = sqlite3.connect(":memory:")
            db.backup(copy)
            db.close()
            return _migrated(copy, version)
        db.execute("PRAGMA query_only = ON")
    except BaseException:
        db.close()
        raise
    return db


def damaged(path: Path, cause: object) -> InputError:
    return InputError(
        f"The ledger {path} is damaged or is no ledger ({cause}). It was left as it is. Restore a "
        "copy, rescue it with sqlite3's .recover command, or draw into another folder with --out."
    )


def _checked_version(db: sqlite3.Connection, path: Path) -> int:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    (application,) = db.execute("PRAGMA application_id").fetchone()
    if application != APPLICATION_ID and db.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise damaged(path, "another program's database")
    if version > len(STEPS):
        raise InputError(
            f"The ledger {path} has schema {version}, and this Blind Earth reads up to "
            f"{len(STEPS)}. It was left as it is. Upgrade Blind Earth."
        )
    (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        raise damaged(path, verdict.splitlines()[-1])
    return int(version)


def _migrated(db: sqlite3.Connection, version: int) -> sqlite3.Connection:
    for number, step in enumerate(STEPS[version:], start=version + 1):
        with db:
            db.executescript(
                f"BEGIN; {step} PRAGMA application_id = {APPLICATION_ID}; "
                f"PRAGMA user_version = {number};"
            )
            if number == REREAD_AT:
                reread_neither(db)
    return db
