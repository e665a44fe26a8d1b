"""Writing files so that a reader sees the old one or the new one, never a part."""

import errno
import filecmp
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from blind_earth.errors import InputError, StoppedError
from blind_earth.system.paths import SCRATCH
from blind_earth.text import slug

NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def check_name(name: str) -> str:
    """Refuse a name that could not be a file's on every system, as atlases travel."""
    if (
        re.search(r'[\x00-\x1f\x7f/\\:*?"<>|]|^[. ]|[. ]$|^$', name)
        or _WINDOWS_DEVICES.fullmatch(name)
        or len(name.encode(errors="replace")) > 150
    ):
        raise InputError(
            f"{name!r} cannot name a map, because it becomes a file's name. Use up to 150 bytes, "
            'none of / \\ : * ? " < > |, and no dot or space at either end: '
            f"for example {slug(name)[:40].strip('-.') or 'my'}-map."
        )
    return name


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that then replaces `path`. An unchanged file keeps its date."""
    scratch = path.with_name(f"{SCRATCH}{os.getpid()}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        if not (path.is_file() and filecmp.cmp(scratch, path, shallow=False)):
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
            scratch.replace(path)
    except PermissionError as error:
        raise StoppedError(
            f"{path} cannot be replaced: it is read-only, or a program such as QGIS holds it "
            "open. Close the project or remove the layer there, then run the same command again."
        ) from error
    except OSError as error:
        if error.errno not in NO_SPACE:
            raise
        raise disk_full(path) from error
    finally:
        if scratch.exists():
            scratch.unlink()


def head_of(path: Path, size: int = 1 << 14) -> bytes:
    """Its first bytes, which tell its format. A folder has none."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(size)
    return b""


def write_hidden(path: Path, text: str) -> None:
    """For a file that is ours by its name."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def remove_scratch(folder: Path, name: str | None = None) -> None:
    """Remove what killed runs left of one file, or of all."""
    for path in folder.glob(f"{SCRATCH}*"):
        found = re.fullmatch(rf"{re.escape(SCRATCH)}(\d{{1,9}})-(.+)", path.name)
        if found and (name is None or (found[2] == name and not psutil.pid_exists(int(found[1])))):
            path.unlink(missing_ok=True)


def disk_full(path: Path) -> StoppedError:
    return StoppedError(
        f"{path} cannot be written: its disk is full or failing. Stored answers are safe. "
        "Free some space, then run the same command again."
    )
