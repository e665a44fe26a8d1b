"""A store: whole copies of an atlas at a URL, each one zip file that is never changed."""

import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

import numpy as np

from blind_earth.answers.records import Status
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.history import HISTORY
from blind_earth.atlas.maps import Map, readable
from blind_earth.atlas.own_files import RECORD, own_files
from blind_earth.errors import InputError, StoppedError
from blind_earth.ledger.checks import checked_copy
from blind_earth.ledger.schema import awaits_rereading, snapshot
from blind_earth.system import urls
from blind_earth.system.files import NO_SPACE, disk_full
from blind_earth.system.paths import SCRATCH, is_http

MOST_FILES, ANY_COPY_BYTES, MOST_GROWTH = 200_000, 10**9, 50
"""A copy may unpack to so many bytes, or to so many times its own size if that is more."""
COPY = re.compile(r"atlas-\d{8}T\d{6}Z-[0-9a-f]{12}\.zip")
_MEMBER = re.compile(r"\w[^/\\:]*\.(qgz|html|geojson)|(maps|analysis|pictures)(/(?!\.)[^/\\]+)+")
_DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError, ValueError, OSError)


def stored_files(atlas: Atlas) -> list[Path]:
    """Our own files, and every sound map. Not the ledger, nor activations, which can be huge."""
    own = set(own_files(atlas.root))
    others = filter(is_sound, readable(set(atlas.map_paths()) - own))
    return sorted({*own, *(one.path for one in others)})


def copy_name() -> str:
    return f"atlas-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{uuid4().hex[:12]}.zip"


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
        return sorted(filter(COPY.fullmatch, self.names()), reverse=True)

    @contextmanager
    def unpacked(self, name: str) -> Iterator[Atlas | None]:
        """With its ledger checked. None if another run has replaced the copy meanwhile."""
        with tempfile.TemporaryDirectory(prefix="blind-earth-") as scratch:
            archive, copy = Path(scratch, name), Atlas(Path(scratch, "atlas"))
            try:
                with urls.explained(self.url, StoppedError):
                    self._files.get_file(self._place(name), str(archive))
            except StoppedError:
                if name in self.copies():
                    raise
                yield None
                return
            shown = f"{name} in the store {self.url}"
            _extract(archive, copy, shown)
            archive.unlink()
            checked_copy(copy.ledger, archive, f"of {shown}")
            # An older one is left to be migrated together with its maps.
            if not awaits_rereading(copy.ledger):
                archive.replace(copy.ledger)
            yield copy

    def put(self, name: str, atlas: Atlas) -> None:
        """A run may be writing meanwhile. The copy gets its name only when it is whole."""
        with tempfile.TemporaryDirectory(prefix="blind-earth-") as scratch:
            archive, ledger = Path(scratch, name), Path(scratch, atlas.ledger.name)
            kept = f"Every answer is still in {atlas.root}, and the next run saves it. "
            with urls.explained(self.url, StoppedError, kept):
                # A ledger that would pack too well to be unpacked again stays as it is.
                for method in (zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED):
                    if not _grows_too_much(_pack(atlas, archive, ledger, method), archive):
                        break
                urls.upload(self._files, archive, self._place(name))

    def delete(self, names: Iterable[str]) -> None:
        """Also the uploads of killed runs. A copy that stays is only merged again."""
        wanted = set(names)
        with suppress(StoppedError):
            for name in self.names():
                whole = name.removeprefix(SCRATCH)
                if COPY.fullmatch(whole) and (name in wanted or name != whole):
                    self.remove(name)

    def names(self) -> list[str]:
        with urls.explained(self.url, StoppedError), suppress(FileNotFoundError):
            return [path.rpartition("/")[2] for path in self._files.ls(self._root, detail=False)]
        return []

    def read(self, name: str, size: int = 300) -> str | None:
        """The beginning of a small file."""
        with urls.explained(self.url, StoppedError), suppress(FileNotFoundError):
            return str(self._files.cat_file(self._place(name))[:size].decode(errors="replace"))
        return None

    def write(self, name: str, text: str) -> None:
        with urls.explained(self.url, StoppedError):
            urls.make_folder(self._files, self._root)
            self._files.pipe_file(self._place(name), text.encode())

    def remove(self, name: str) -> None:
        with urls.explained(self.url, StoppedError), suppress(FileNotFoundError):
            self._files.rm_file(self._place(name))

    def _place(self, name: str) -> str:
        return f"{self._root.rstrip('/')}/{name}"


def _pack(atlas: Atlas, archive: Path, ledger: Path, method: int) -> list[zipfile.ZipInfo]:
    with zipfile.ZipFile(archive, "w", strict_timestamps=False) as opened:
        for path in (*stored_files(atlas), atlas.root / HISTORY, atlas.root / RECORD):
            with suppress(FileNotFoundError):
                opened.write(path, path.relative_to(atlas.root))
        # Last, so that it holds every answer of those maps.
        snapshot(atlas.ledger, ledger)
        opened.write(ledger, ledger.name, method, 1)
        return opened.infolist()


def _grows_too_much(members: list[zipfile.ZipInfo], archive: Path) -> bool:
    size = sum(one.file_size for one in members)
    return size > max(ANY_COPY_BYTES, MOST_GROWTH * archive.stat().st_size)


def _extract(archive: Path, copy: Atlas, shown: str) -> None:
    cause = "is damaged"
    try:
        with zipfile.ZipFile(archive) as opened:
            members, ledger = opened.infolist(), opened.getinfo(copy.ledger.name)
            size = sum(one.file_size for one in members)
            if len(members) > MOST_FILES:
                cause = f"has {len(members):,} files, and the limit is {MOST_FILES:,}"
            elif _grows_too_much(members, archive):
                cause = (
                    f"would unpack to {size / 1e9:,.1f} GB. Past {ANY_COPY_BYTES / 1e9:g} GB, "
                    f"the limit is {MOST_GROWTH} times a copy's own size"
                )
            elif size > shutil.disk_usage(archive).free:
                raise disk_full(archive)
            # The other methods unpack a block whole, whatever size the member declares.
            elif {one.compress_type for one in members} <= {
                zipfile.ZIP_STORED,
                zipfile.ZIP_DEFLATED,
            }:
                opened.extractall(copy.root, [ledger, *filter(_is_of_an_atlas, members)])
                return
    except _DAMAGE as error:
        if getattr(error, "errno", None) in NO_SPACE:
            raise disk_full(archive) from error
    raise InputError(
        f"The copy {shown} {cause}. Nothing was changed. Restore an earlier version of it, or "
        "move it away to go on without it."
    )


def _is_of_an_atlas(member: zipfile.ZipInfo) -> bool:
    return member.filename in (HISTORY, RECORD) or bool(_MEMBER.fullmatch(member.filename))


def is_sound(map_: Map) -> bool:
    tags = map_.tags
    try:
        kind = tags.answer_kind
        for date in filter(None, (tags.created, tags.updated, tags.edited)):
            datetime.fromisoformat(date)
        return set(map_.bands) == set(kind.band_names) and all(
            np.isin(kind.from_values(map_.name, bands)["status"], list(Status)).all()
            for _, bands in map_.windows()
        )
    except ValueError:
        return False
