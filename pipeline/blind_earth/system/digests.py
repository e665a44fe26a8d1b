"""Digests and stamps, by which methods, maps and files are recognised."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any


def digest(value: Any) -> str:
    """Of a value's canonical JSON."""
    canonical = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_stamp(path: Path) -> tuple[object, ...]:
    """Changes when the file does, a folder's files, or a shapefile's columns or CRS beside it."""
    beside = (path.parent / f"{path.stem}.{end}" for end in ("dbf", "prj"))
    parts = [path, *(sorted(path.iterdir()) if path.is_dir() else beside)]
    # Unlike Path's, this one takes too long a name.
    stats = map(os.stat, filter(os.path.exists, parts))
    return path.resolve(), *((one.st_mtime_ns, one.st_size) for one in stats)
