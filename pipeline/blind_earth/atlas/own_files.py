"""Which files of an atlas are ours: those that we wrote, and that nobody has changed since.

The atlas keeps a record, with a line for each digest and path. A line is added before its file
is replaced, so after a kill the old and the new content both count as ours. An atlas without
a record is judged by the marks in its files.
"""

import json
import logging
import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count, islice
from pathlib import Path

from blind_earth.atlas import geopackage
from blind_earth.atlas.marks import WITH_CHECKSUM, has_mark
from blind_earth.errors import StoppedError
from blind_earth.system.digests import digest, file_digest
from blind_earth.system.files import replacing, write_hidden

RECORD = ".written"
MAP_SUFFIXES = (".tif", geopackage.SUFFIX)
_FOLDERS = ("maps", "analysis", "pictures")
_PATTERNS = ("*", "maps/*", "analysis/*", "analysis/*/*", "pictures/*", "pictures/*/*")
_ENDINGS = (
    *MAP_SUFFIXES,
    ".png",
    ".qml",
    ".qlr",
    ".qgz",
    ".html",
    ".geojson",
    ".json",
    ".csv",
    ".txt",
)


def is_own(path: Path) -> bool:
    if not path.is_file() or path.is_symlink():
        return False
    if place := _place(path):
        record, ending = place
        lines = record.read_bytes()
        return ending in lines and _digest(path).encode() + ending in lines
    return has_mark(path)


def is_free(path: Path) -> bool:
    return not os.path.lexists(path) or is_own(path)


def own_files(root: Path) -> list[Path]:
    """All but the ledger and the activations."""
    found = (path for pattern in _PATTERNS for path in root.glob(pattern))
    named = (path for path in found if path.suffix in _ENDINGS and not path.name.startswith("."))
    return sorted(filter(is_own, named))


def check_free(path: Path) -> None:
    if not is_free(path):
        raise StoppedError(
            f"{path} is not as Blind Earth wrote it, so it is not replaced. Move it out of the "
            "atlas or delete it, then run the same command again."
        )


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """As `replacing`, for a file of an atlas. Another's file is never replaced."""
    check_free(path)
    with replacing(path) as scratch:
        yield scratch
        _note(path, scratch)
        _remove_logs(path)


def write_text(path: Path, *parts: str) -> None:
    with writing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.writelines(parts)


def write_beside(path: Path, *parts: str) -> Path:
    """Write at `free_path`, and return that."""
    write_text(free := free_path(path), *parts)
    remove_beside(path, but=free)
    return free


def copy_file(source: Path, path: Path) -> None:
    with writing(path) as scratch:
        shutil.copyfile(source, scratch)


def move(source: Path, path: Path) -> None:
    """It stays whose it is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if is_own(source):
        _note(path, source)
    _remove_logs(path)
    source.replace(path)
    _remove_logs(source)


def remove(path: Path) -> None:
    if is_own(path):
        delete(path)


def delete(path: Path) -> None:
    """Whoever's it is."""
    path.unlink(missing_ok=True)
    _remove_logs(path)


def free_path(path: Path) -> Path:
    """The path itself, or NAME-new beside it if another's file is there."""
    return next(filter(is_free, _candidates(path)))


def found_path(path: Path) -> Path:
    """Where a file that was meant for this path lies."""
    beside = _beside(path)
    return next(filter(is_own, [path, *beside]), path) if beside else path


def remove_beside(path: Path, but: Path | None = None) -> None:
    """Remove our file, wherever it has had to go."""
    for one in {path, *_beside(path)} - {but}:
        remove(one)


def start_record(root: Path) -> None:
    """Hold the atlas's lock. Lines that no longer describe a file are dropped."""
    if not (record := root / RECORD).exists():
        _adopt(root)
    digests = dict[str, list[str]]()
    for line in record.read_bytes().splitlines():
        # A kill may have cut the last line short.
        with suppress(ValueError):
            sha256, name = line.decode().split(" ", 1)
            digests.setdefault(str(json.loads(name)), []).append(sha256)
    lines = []
    for name, known in digests.items():
        if (path := root / name).is_file():
            now = _digest(path) if len(known) > 1 else ""
            lines.append((now if now in known else known[-1]) + _ending(name))
    write_hidden(record, "".join(lines))


def _adopt(root: Path) -> None:
    """Take marked files for ours. Most marks survive a user's edits, so a copy of those is kept."""
    names = {path: path.relative_to(root).as_posix() for path in own_files(root)}
    lines = "".join(_digest(path) + _ending(name) for path, name in names.items())
    if unproven := [path for path in names if path.suffix not in WITH_CHECKSUM]:
        kept = root / f".before-upgrade-{digest(lines)[:8]}.zip"
        with (
            replacing(kept) as scratch,
            zipfile.ZipFile(scratch, "w", strict_timestamps=False) as archive,
        ):
            for path in unproven:
                archive.write(path, names[path])
        # A map is replaced only on request, but the rest by any report.
        if any(path.parent.name != "maps" for path in unproven):
            logging.getLogger(__name__).warning(
                "The atlas had no record of which files are unchanged, so its %s keeps them as "
                "they were. Delete that once you need none of them.",
                kept.name,
            )
    write_hidden(root / RECORD, lines)


def _digest(path: Path) -> str:
    is_database = path.suffix == geopackage.SUFFIX
    return geopackage.content_digest(path) if is_database else file_digest(path)


def _remove_logs(path: Path) -> None:
    if path.suffix == geopackage.SUFFIX:
        geopackage.remove_logs(path)


def _note(path: Path, content: Path) -> None:
    if place := _place(path):
        record, ending = place
        with record.open("ab") as file:
            file.write(_digest(content).encode() + ending)
            file.flush()
            os.fsync(file.fileno())


def _ending(name: str) -> str:
    return f" {json.dumps(name)}\n"


def _place(path: Path) -> tuple[Path, bytes] | None:
    """The record of the atlas around a file, and how the file's lines end."""
    parts = path.absolute().parts
    for depth in range(1, min(4, len(parts))):
        is_ours = depth == 1 or parts[-depth] in _FOLDERS
        if is_ours and (record := Path(*parts[:-depth], RECORD)).is_file():
            return record, _ending("/".join(parts[-depth:])).encode()
    return None


def _candidates(path: Path) -> Iterator[Path]:
    yield path
    for number in count(1):
        yield path.with_stem(f"{path.stem}-new" + f"-{number}" * (number > 1))


def _beside(path: Path) -> list[Path]:
    """Each is tried only once those before it are taken, so there are few."""
    return [one for one in islice(_candidates(path), 1, 20) if one.exists()]
