"""A store: whole copies of an atlas at a URL, each one zip file that is never changed."""

import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

from blind_earth import urls
from blind_earth.atlas.files import SCRATCH
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.schema import snapshot
from blind_earth.errors import InputError, StoppedError
from blind_earth.paths import is_http

_COPY = re.compile(r"atlas-\d{8}T\d{6}Z-[0-9a-f]{12}\.zip")
_PATTERNS = ("maps/*", "analysis/**/*", "pictures/**/*", "index.html", "*.qgz")
_VECTORS = ("coastlines.geojson", "names.geojson")


def stored_files(atlas: Atlas) -> list[Path]:
    """All of an atlas but its ledger, and its activations, which can take gigabytes."""
    found = (path for pattern in (*_PATTERNS, *_VECTORS) for path in atlas.root.glob(pattern))
    return sorted(path for path in found if path.is_file() and not path.name.startswith("."))


def copy_name(age: timedelta = timedelta()) -> str:
    return f"atlas-{datetime.now(UTC) - age:%Y%m%dT%H%M%SZ}-{uuid4().hex[:12]}.zip"


class Store:
    def __init__(self, url: str) -> None:
        if is_http(url):
            raise InputError(
                f"A store cannot be written over HTTP, as {urls.shown(url)} would be. Give an "
                "object store's own address, such as s3://BUCKET/FOLDER, or a folder."
            )
        self.url = url
        self._files, self._root = urls.filesystem(url)

    def copies(self) -> list[str]:
        """Their names, the newest first."""
        return sorted(filter(_COPY.fullmatch, self._names()), reverse=True)

    def check_writable(self) -> None:
        with tempfile.TemporaryDirectory() as scratch, urls.explained(self.url, StoppedError):
            (empty := Path(scratch, "empty")).touch()
            urls.upload(self._files, empty, trial := self._place(SCRATCH + copy_name()))
            self._files.rm_file(trial)

    @contextmanager
    def unpacked(self, name: str) -> Iterator[Atlas | None]:
        """None if another run has replaced the copy meanwhile."""
        with tempfile.TemporaryDirectory(prefix="blind-earth-") as scratch:
            archive, folder = Path(scratch, name), Path(scratch, "atlas")
            try:
                with urls.explained(self.url, StoppedError):
                    self._files.get_file(self._place(name), str(archive))
            except StoppedError:
                if name in self.copies():
                    raise
                yield None
                return
            try:
                with zipfile.ZipFile(archive) as opened:
                    opened.getinfo(Atlas(folder).ledger.name)
                    opened.extractall(folder)
            except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError):
                raise InputError(
                    f"The copy {name} in the store {self.url} is damaged. Nothing was changed. "
                    "Restore an earlier version of it, or move it away to go on without it."
                ) from None
            archive.unlink()
            yield Atlas(folder)

    def put(self, name: str, atlas: Atlas) -> None:
        """A run may be writing meanwhile. The copy gets its name only when it is whole."""
        with tempfile.TemporaryDirectory(prefix="blind-earth-") as scratch:
            archive, ledger = Path(scratch, name), Path(scratch, atlas.ledger.name)
            kept = f"Every answer is still in {atlas.root}, and the next run saves it. "
            with urls.explained(self.url, StoppedError, kept):
                with zipfile.ZipFile(archive, "w", strict_timestamps=False) as opened:
                    for path in stored_files(atlas):
                        with suppress(FileNotFoundError):
                            opened.write(path, path.relative_to(atlas.root))
                    # Last, so that it holds every answer of those maps.
                    snapshot(atlas.ledger, ledger)
                    opened.write(ledger, ledger.name, zipfile.ZIP_DEFLATED, 1)
                urls.upload(self._files, archive, unfinished := self._place(SCRATCH + name))
                self._files.mv(unfinished, self._place(name))

    def delete(self, names: Iterable[str]) -> None:
        """Also what killed runs left a day ago. A copy that stays is only merged again."""
        old, wanted = SCRATCH + copy_name(timedelta(days=1)), set(names)
        with suppress(Exception):
            for name in self._names():
                if name in wanted or (name.startswith(f"{SCRATCH}atlas-") and name < old):
                    self._files.rm_file(self._place(name))

    def _names(self) -> list[str]:
        with urls.explained(self.url, StoppedError), suppress(FileNotFoundError):
            return [path.rpartition("/")[2] for path in self._files.ls(self._root, detail=False)]
        return []

    def _place(self, name: str) -> str:
        return f"{self._root.rstrip('/')}/{name}"
