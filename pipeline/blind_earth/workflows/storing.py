"""Working on an atlas that has a store: fetch it first, and save it meanwhile and at the end.

A run adds a copy of its own, and deletes only those whose content it has. So two runs never
overwrite each other: each leaves a copy, and the next run merges them.
"""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from pathlib import Path

from blind_earth.atlas.files import copy_file, write_text
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.geotiff import readable
from blind_earth.atlas.ledger import Ledger
from blind_earth.atlas.ledger_merge import merge_ledger
from blind_earth.atlas.store import Store, copy_name, stored_files
from blind_earth.digests import digest
from blind_earth.errors import BlindEarthError, InputError
from blind_earth.execution.interrupts import deferred_interrupts, unwinding_first
from blind_earth.experiment import with_home
from blind_earth.paths import is_url
from blind_earth.progress import Progress
from blind_earth.workflows.edit import take_later_edits
from blind_earth.workflows.merge import Merged, merge_atlas

SAVE_SECONDS = 120.0


@contextmanager
def working_on(atlas: Atlas, store: str | None, progress: Progress) -> Iterator[Callable[[], None]]:
    """Be the atlas's only writer. However the block ends, its store gets all that was done.

    It yields a function that saves at once.
    """
    with unwinding_first(), atlas.lock():
        if not store:
            yield lambda: None
            return
        sync, ending = _Sync(atlas, _opened(store, atlas), progress), threading.Event()
        sync.fetch()
        saver = threading.Thread(target=copy_context().run, args=(sync.keep_saving, ending))
        saver.start()
        try:
            yield sync.save
        finally:
            ending.set()
            with deferred_interrupts():
                saver.join()
                sync.save()


@contextmanager
def ledger_to_plan_with(atlas: Atlas, store: str | None) -> Iterator[Ledger]:
    """With the store's answers too, and with nothing written to the atlas."""
    if not store:
        with Ledger(atlas.ledger) as ledger:
            yield ledger
        return
    opened = _opened(store, atlas)
    with (
        tempfile.TemporaryDirectory(prefix="blind-earth-") as scratch,
        Ledger(Atlas(Path(scratch)).ledger, write=True) as ledger,
    ):
        if atlas.ledger.exists():
            merge_ledger(ledger, atlas.ledger)
        for name in sorted(set(opened.copies()) - _copies_of(atlas)):
            with opened.unpacked(name) as copy:
                if copy:
                    merge_ledger(ledger, copy.ledger)
        yield ledger


def _opened(store: str, atlas: Atlas) -> Store:
    if not is_url(store) and with_home(store).resolve().is_relative_to(atlas.root.resolve()):
        raise InputError(f"The store {store} lies in the atlas itself. Give another place.")
    return Store(store if is_url(store) else str(with_home(store)))


def _copies_of(atlas: Atlas) -> set[str]:
    with Ledger(atlas.ledger, verify=False) as ledger:
        return ledger.copies()


class _Sync:
    def __init__(self, atlas: Atlas, store: Store, progress: Progress) -> None:
        self._atlas, self._store, self._progress = atlas, store, progress
        self._saving = threading.Lock()
        self._record = atlas.root / ".store"
        """The name of the copy that the atlas last equalled, and the state of its files then."""

    def fetch(self) -> None:
        self._store.copies()
        self._store.check_writable()
        while new := [one for one in self._store.copies() if one not in _copies_of(self._atlas)]:
            with self._store.unpacked(new[0]) as copy, deferred_interrupts():
                if copy:
                    self._progress.tell(f"Fetching the atlas from {self._store.url}...")
                    self._take_in(new[0], copy)

    def keep_saving(self, ending: threading.Event) -> None:
        while not ending.wait(SAVE_SECONDS):
            try:
                self.save()
            except BlindEarthError as error:
                self._progress.warn_once(f"The run goes on, but could not save. {error}")

    def save(self) -> None:
        with self._saving:
            self._save()

    def _save(self) -> None:
        atlas = self._atlas
        if not (atlas.ledger.exists() or atlas.map_paths()):
            return
        with suppress(BlindEarthError):
            if self._equal_copy() in self._store.copies():
                return
        name = copy_name()
        with Ledger(atlas.ledger, write=True, verify=False) as ledger:
            replaced = ledger.copies()
            ledger.add_copies([name])
        state = self._state()
        self._store.put(name, atlas)
        write_text(self._record, f"{name} {state}")
        self._store.delete(replaced)

    def _take_in(self, name: str, copy: Atlas) -> None:
        atlas = self._atlas
        try:
            with Ledger(copy.ledger, write=True) as ledger:
                ledger.add_copies([name])
                included = ledger.copies()
        except InputError as error:
            raise InputError(
                str(error).replace(str(copy.ledger), f"in {name} at {self._store.url}")
            ) from None
        is_empty = not (atlas.ledger.exists() or atlas.map_paths())
        if is_empty or self._equal_copy() in included:
            # Only the store has changed, so what was renamed or removed there is so here too.
            self._replace_with(copy, [] if is_empty else stored_files(atlas))
            write_text(self._record, f"{name} {self._state()}")
            return
        take_later_edits(atlas, maps := readable(copy.map_paths()))
        merge_atlas(copy, maps, atlas, merged := Merged())
        with Ledger(atlas.ledger, write=True, verify=False) as ledger:
            ledger.add_copies(included)
        for note in merged.notes:
            self._progress.warn(note)

    def _replace_with(self, copy: Atlas, old: list[Path]) -> None:
        new = {self._atlas.root / one.relative_to(copy.root): one for one in stored_files(copy)}
        for path, source in new.items():
            copy_file(source, path)
        for path in set(old) - set(new):
            path.unlink()
        for suffix in ("-wal", "-shm"):
            Path(f"{self._atlas.ledger}{suffix}").unlink(missing_ok=True)
        # Last, as it says that the atlas has this copy.
        copy_file(copy.ledger, self._atlas.ledger)

    def _equal_copy(self) -> str | None:
        with suppress(OSError, ValueError):
            name, state = self._record.read_text().split()
            return name if state == self._state() else None
        return None

    def _state(self) -> str:
        atlas, found = self._atlas, []
        for path in (*stored_files(atlas), atlas.ledger, Path(f"{atlas.ledger}-wal")):
            with suppress(FileNotFoundError):
                if (stat := path.stat()).st_size:
                    found.append(
                        [str(path.relative_to(atlas.root)), stat.st_size, stat.st_mtime_ns]
                    )
        return digest(found)
