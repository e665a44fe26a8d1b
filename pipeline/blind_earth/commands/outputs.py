"""Writing a file where a user says, outside any atlas."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from blind_earth.errors import InputError, StoppedError
from blind_earth.system.cache import cache_folder
from blind_earth.system.digests import digest, file_digest
from blind_earth.system.files import remove_scratch, replacing, write_hidden


class NotOursError(InputError):
    """A file is in the way that a user wrote or edited."""


@contextmanager
def output(path: Path) -> Iterator[Path]:
    """It replaces only what an earlier call wrote at this path, whose digest the cache keeps."""
    try:
        remove_scratch(path.parent, path.name)
        with replacing(path) as scratch:
            yield scratch
            new = file_digest(scratch)
            old = file_digest(path) if path.exists() else new
            if old != new and not _was_written(path, old):
                raise NotOursError(
                    f"{path} exists, and is not as Blind Earth last wrote it here, so it "
                    "is not replaced. Delete it, or give another -o."
                )
            # Both, in case of a kill. Without a cache, the next call is only more careful.
            with suppress(OSError, StoppedError):
                write_hidden(_record(path), f"{old} {new}")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Give another -o.") from None


def remove_output(path: Path) -> bool:
    """Only if it is as `output` wrote it. Returns whether it is gone."""
    with suppress(OSError):
        if _was_written(path, file_digest(path)):
            path.unlink()
    return not path.exists()


def _record(path: Path) -> Path:
    return cache_folder() / "outputs" / digest(str(path.parent.resolve() / path.name))


def _was_written(path: Path, content: str) -> bool:
    return _record(path).exists() and content in _record(path).read_text()
