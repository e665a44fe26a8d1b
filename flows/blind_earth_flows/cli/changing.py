"""What the commands that change an atlas share: its store, its lock and its report."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cyclopts import Parameter

from blind_earth.atlas.folder import Atlas
from blind_earth.errors import InputError
from blind_earth_flows.cli.report import refresh


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class AtlasFlags:
    out: Path = Path("atlas")
    """The atlas folder."""
    store: str | None = None
    """Fetch the atlas from this store first, and save it there afterwards."""
    no_report: bool = False
    """Leave the pictures, QGIS project and gallery as they are."""


@contextmanager
def changing(flags: AtlasFlags, maps: Sequence[str] = ()) -> Iterator[tuple[Atlas, list[Path]]]:
    """The atlas, and the files of the maps. A map that is given by its path names its own atlas."""
    from blind_earth.atlas.lookup import map_in_atlas
    from blind_earth.workflows.storing import working_on
    from blind_earth_flows.cli.progress import TerminalProgress

    atlas = Atlas(flags.out) if flags.store or not maps else map_in_atlas(maps[0], flags.out)[0]
    with working_on(atlas, flags.store, TerminalProgress()):
        found = [map_in_atlas(one, flags.out) for one in maps]
        for home, path in found:
            if home.root.resolve() != atlas.root.resolve():
                raise InputError(f"{path} is not in {atlas.root}. Change one atlas at a time.")
        yield atlas, list(dict.fromkeys(atlas.maps / path.name for _, path in found))
        if not flags.no_report:
            refresh(atlas)
