"""Where things lie in an atlas, and who may write there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from blind_earth.atlas.files import SCRATCH, check_name
from blind_earth.errors import AtlasBusyError, InputError
from blind_earth.paths import check_local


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

    def map_path(self, name: str) -> Path:
        return self.maps / f"{check_name(name)}.tif"

    def map_paths(self) -> list[Path]:
        return _rasters(self.maps)

    def layer_paths(self) -> list[Path]:
        """The rasters of the analysis, in any of its subfolders."""
        return _rasters(self.analysis, "**/*.tif")

    def remove_raster(self, path: Path) -> None:
        """With the style, the pictures and GDAL's notes that belong to it."""
        beside = [path.with_suffix(suffix) for suffix in (".qml", ".png", ".tif.aux.xml")]
        is_map = path.parent.name == "maps"
        views = (self.root / "pictures").glob("*/") if is_map else ()
        for file in (*beside, *(view / f"{path.stem}.png" for view in views), path):
            file.unlink(missing_ok=True)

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
            lock = FileLock(path, timeout=0, is_singleton=True)
            lock.acquire()
        except Timeout:
            raise AtlasBusyError(
                f"The atlas {self.root} is busy: another run is writing to it. "
                "Wait for that run, or choose another folder with --out."
            ) from None
        except OSError as error:
            raise InputError(
                f"The folder {self.root} cannot be written: {error.strerror}. "
                "Choose another with --out."
            ) from None
        try:
            if lock.lock_counter == 1:
                self._sweep()
            yield
        finally:
            # A run that was refused leaves no empty atlas behind.
            if is_new and list(path.parent.glob("*")) == [path]:
                with suppress(OSError):
                    path.unlink()
                    path.parent.rmdir()
            lock.release()

    def _sweep(self) -> None:
        """Remove the scratch files of a run that was killed."""
        for folder, depth in ((self.root, ""), (self.maps, ""), (self.analysis, "**/")):
            for path in folder.glob(f"{depth}{SCRATCH}*"):
                path.unlink(missing_ok=True)


def _rasters(folder: Path, pattern: str = "*.tif") -> list[Path]:
    return sorted(path for path in folder.glob(pattern) if not path.name.startswith("."))
