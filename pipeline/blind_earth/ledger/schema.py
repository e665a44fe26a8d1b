"""The ledger's tables, and opening, copying and rescuing its file safely."""

import os
import re
import sqlite3
import threading
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from blind_earth.errors import AtlasBusyError, InputError
from blind_earth.ledger.rereading import reread
from blind_earth.system.files import disk_full, replacing
from blind_earth.system.paths import sqlite_uri

APPLICATION_ID = 0x424C4E44
_OPENING = threading.Lock()
"""A run and the thread that saves to its store must not both make the tables."""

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
    """
    ALTER TABLE runs ADD COLUMN key TEXT;
    UPDATE runs SET key = started || '#' || id;
    CREATE UNIQUE INDEX runs_by_key ON runs (key);
    CREATE TABLE servers (name TEXT PRIMARY KEY, address TEXT);
    CREATE TABLE copies (name TEXT PRIMARY KEY);
    CREATE TABLE forgettings (key TEXT PRIMARY KEY, fingerprint TEXT NOT NULL, runs TEXT NOT NULL);
    CREATE TABLE forgotten (
        forgetting TEXT NOT NULL,
        lat INTEGER NOT NULL,
        lon INTEGER NOT NULL,
        answer TEXT NOT NULL,
        PRIMARY KEY (forgetting, lat, lon)
    ) WITHOUT ROWID;
    """,
    """
    CREATE TABLE batches (
        key TEXT PRIMARY KEY,
        method INTEGER NOT NULL,
        state INTEGER NOT NULL,
        batch TEXT NOT NULL,
        cells BLOB
    );
    """,
    "",  # It changes no table: see REREAD_AT.
    "ALTER TABLE choices ADD COLUMN numbers BLOB;",
)
REREAD_AT = (3, 6)
"""The steps at which the rules for reading a reply changed."""


def connect(path: Path, write: bool, verify: bool = True) -> sqlite3.Connection:
    """Open a ledger. A reader changes nothing, and finds a missing ledger empty.

    `verify` reads every page, which takes seconds for millions of answers.
    """
    if not path.exists() and not write:
        return _migrated(sqlite3.connect(":memory:"), 0)
    if write and not _is_writable(path):
        raise InputError(f"The ledger {path} is read-only. Allow writing, or use another --out.")
    with _OPENING:
        return _connected(path, write, verify)


def _connected(path: Path, write: bool, verify: bool) -> sqlite3.Connection:
    db = open_as_it_is(path)
    try:
        version = _checked_version(db, path)
        if verify:
            _verify(db, path)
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


def awaits_rereading(path: Path) -> bool:
    """Whether a writer would read its replies again. Damage is left to whoever needs it."""
    with suppress(sqlite3.DatabaseError):
        if path.exists() and _is_writable(path):
            with closing(open_as_it_is(path)) as db:
                return bool(0 < db.execute("PRAGMA user_version").fetchone()[0] < REREAD_AT[-1])
    return False


def open_as_it_is(path: Path) -> sqlite3.Connection:
    mode = "mode=rwc" if _is_writable(path) else "immutable=1"
    return sqlite3.connect(f"{sqlite_uri(path.absolute())}?{mode}", uri=True, timeout=30)


def snapshot(path: Path, target: Path) -> None:
    """A sound copy of one moment in the newest schema, also while a run writes to the ledger."""
    try:
        with closing(open_as_it_is(path)) as db, closing(sqlite3.connect(target)) as copy:
            version = _checked_version(db, path)
            db.backup(copy)
            _verify(copy, path)
            _migrated(copy, version)
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL:
            raise disk_full(target) from error
        raise explained(path, error) from error


def _is_writable(path: Path) -> bool:
    return all(os.access(one, os.W_OK) for one in (path, path.parent) if one.exists())


def explained(path: Path, error: sqlite3.DatabaseError) -> Exception:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if re.fullmatch("SQLITE_IOERR_.*LOCK", getattr(error, "sqlite_errorname", "")):
        return InputError(
            f"The ledger {path} lies on a filesystem that has no file locks. Keep the atlas on a "
            "local disk with --out, and a copy on this one with --store."
        )
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        return disk_full(path)
    if code == sqlite3.SQLITE_BUSY:
        return AtlasBusyError(
            f"Another program is writing to {path}. Close it, and run this again."
        )
    return damaged(path, error)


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
    return int(version)


def _verify(db: sqlite3.Connection, path: Path) -> None:
    (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        raise damaged(path, verdict.splitlines()[-1])


def _migrated(db: sqlite3.Connection, version: int) -> sqlite3.Connection:
    if steps := STEPS[version:]:
        with db:
            db.executescript(
                f"BEGIN; {''.join(steps)} PRAGMA application_id = {APPLICATION_ID}; "
                f"PRAGMA user_version = {len(STEPS)};"
            )
            # After all steps, as rereading knows only the newest tables.
            for number in (number for number in REREAD_AT if number > version):
                # Until the first of them, a label that was filed as reasoning was stored as "".
                reread(db, doubts_empty=number == REREAD_AT[0])
    return db


def rescue(db: sqlite3.Connection, path: Path) -> str:
    """Write out all that the connection still holds, and close it. Returns a warning."""
    is_replaced = path.exists()
    target = path
    if is_replaced:
        target = path.with_stem(f"{path.stem}-{datetime.now(UTC):%Y%m%d-%H%M%S}")
    with replacing(target) as scratch:
        with closing(sqlite3.connect(scratch)) as copy:
            db.backup(copy)
        if is_replaced:
            # Or the other ledger would be read together with our log.
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        db.close()
        if not is_replaced:
            for suffix in ("-wal", "-shm"):
                Path(f"{path}{suffix}").unlink(missing_ok=True)
    if is_replaced:
        return (
            f"The ledger {path} was replaced during the run. The run's own, with all its answers, "
            f"is saved as {target}. Give it the first name to use it."
        )
    return f"The ledger {path} was deleted during the run, and has been written again in full."
