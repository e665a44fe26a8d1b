"""Where things lie in an atlas, and who may write there."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from filelock import FileLock, Timeout

from blind_earth.atlas import own_files
from blind_earth.atlas.own_files import MAP_SUFFIXES
from blind_earth.atlas.replacement import finish_replacing
from blind_earth.errors import AtlasBusyError, InputError
from blind_earth.places import Layout, Places
from blind_earth.system.files import check_name, remove_scratch
from blind_earth.system.paths import check_local


@dataclass(frozen=True)
class Atlas:
    root: Path

    def __post_init__(self) -> None:
        check_local(self.root)

    @classmethod
    def existing(cls, path: str | os.PathLike[str]) -> "Atlas":
        atlas = cls(Path(path))
        if not (atlas.maps.is_dir() or atlas.analysis.is_dir() or atlas.ledger.exists()):
            raise InputError(
                f"{path} is no atlas: it has no maps folder. Name the folder that --out made, "
                "or make one with `blind-earth draw` or `blind-earth import`."
            )
        return atlas

    @classmethod
    def holding(cls, map_path: Path) -> "Atlas | None":
        """The atlas that a map lies in, if any."""
        folder = map_path.absolute().parent
        return cls(folder.parent) if folder.name == "maps" else None

    @property
    def ledger(self) -> Path:
        return self.root / "answers.sqlite"

    @property
    def maps(self) -> Path:
        return self.root / "maps"

    @property
    def analysis(self) -> Path:
        return self.root / "analysis"

    @property
    def activations(self) -> Path:
        return self.root / "activations"

    @property
    def project(self) -> Path:
        return self.root / "atlas.qgz"

    @property
    def gallery(self) -> Path:
        return self.root / "index.html"

    def map_path(self, name: str, grid: Layout | None = None) -> Path:
        """Where a map on these sites is written. Without them: where the map of this name lies."""
        check_name(name)
        return self.find(name) if grid is None else self.maps / f"{name}{suffix_of(grid)}"

    def find(self, name: str) -> Path:
        """Any name will do, as a user may have renamed the file. There may be no such map."""
        paths = [self.maps / f"{name}{suffix}" for suffix in MAP_SUFFIXES]
        if len(there := list(filter(os.path.lexists, paths))) > 1:
            raise InputError(
                f"The maps {there[0]} and {there[1].name} share a name, and so would share their "
                "scores. Rename one of the files, or move it out of the atlas."
            )
        return (there or paths)[0]

    def map_paths(self) -> list[Path]:
        return map_files(self.maps)

    def layer_paths(self) -> list[Path]:
        """Those of the analysis, in any of its subfolders."""
        return map_files(self.analysis, "**/*")

    def remove_raster(self, path: Path) -> None:
        """With our style and pictures of it."""
        self._remove_views(path)
        own_files.remove(path.with_suffix(".qml"))
        own_files.delete(path)

    def move_raster(self, path: Path, target: Path) -> None:
        self._remove_views(path)
        self.move_style(path, target)
        own_files.move(path, target)

    def move_style(self, raster: Path, target: Path) -> None:
        """Also one that the user has changed."""
        style, new = raster.with_suffix(".qml"), target.with_suffix(".qml")
        if style.exists() and (own_files.is_free(new) or new.samefile(style)):
            own_files.move(style, new)

    def _remove_views(self, raster: Path) -> None:
        """Its pictures, and its QGIS layer file, which names its path."""
        own_files.remove(raster.with_suffix(".qlr"))
        views = (self.root / "pictures").glob("*/") if raster.parent.name == "maps" else ()
        for folder in (raster.parent, *views):
            own_files.remove(folder / f"{raster.stem}.png")

    def _check_writable(self) -> None:
        """Refuse now what would otherwise fail after the answers were paid for."""
        for folder in (self.root, self.maps, self.analysis):
            usable = folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)
            if os.path.lexists(folder) and not usable:
                raise InputError(
                    f"The folder {folder} cannot be written: it is read-only, or is no folder. "
                    "Mend that, or choose another atlas with --out."
                )

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Make the folder if need be, and be its only writer. One thread may nest this."""
        path = self.root.resolve() / ".lock"
        is_new = not os.path.lexists(self.root)
        self._check_writable()
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            # The system drops the lock with its process, so kill -9 leaves none behind.
            lock = FileLock(path, timeout=0, is_singleton=True, fallback_to_soft=False)
            lock.acquire()
        except Timeout:
            raise AtlasBusyError(
                f"The atlas {self.root} is busy: another run is writing to it. "
                "Run this again when that one has ended."
            ) from None
        except OSError as error:
            if error.errno in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise InputError(
                    f"The atlas {self.root} lies on a filesystem that has no file locks. Keep it "
                    "on a local disk with --out, and a copy on this one with --store."
                ) from None
            raise InputError(
                f"The folder {self.root} cannot be written: {error.strerror}. "
                "Choose another with --out."
            ) from None
        try:
            if lock.lock_counter == 1:
                self._recover()
            yield
        finally:
            # A run that was refused leaves no empty atlas behind.
            left = sorted(path.parent.glob("*")) if is_new else []
            if [one.name for one in left] == [path.name, own_files.RECORD]:
                with suppress(OSError):
                    for one in left:
                        one.unlink()
                    path.parent.rmdir()
            lock.release()

    def _recover(self) -> None:
        """From a run that was killed."""
        below = (self.root.glob(f"{name}/*/") for name in ("analysis", "pictures"))
        for folder in (self.root, self.maps, self.analysis, self.root / "pictures", *chain(*below)):
            remove_scratch(folder)
        own_files.start_record(self.root)
        finish_replacing(self.root)


def suffix_of(grid: Layout) -> str:
    return MAP_SUFFIXES[isinstance(grid, Places)]


def without_suffix(name: str) -> str:
    """A map's name, from that or from its file's."""
    stem, dot, ending = name.rpartition(".")
    return stem if dot + ending in MAP_SUFFIXES else name


def map_files(folder: Path, stems: str = "*") -> list[Path]:
    """Maps or layers, by a pattern for their names."""
    found = (path for suffix in MAP_SUFFIXES for path in folder.glob(stems + suffix))
    return sorted(path for path in found if not path.name.startswith("."))
