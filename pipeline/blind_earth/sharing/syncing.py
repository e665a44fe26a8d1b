"""Keeping an atlas in step with its store: hold that, fetch it first, and save to it.

A run adds a copy of its own, and deletes only those whose content it has. So even a run that has
lost its hold overwrites nothing: each leaves a copy, and the next run merges them.
"""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass
from pathlib import Path

from blind_earth.atlas.drawn_maps import mend_maps
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.history import HISTORY, History
from blind_earth.atlas.maps import Map, readable
from blind_earth.atlas.own_files import MAP_SUFFIXES, is_free
from blind_earth.atlas.replacement import replace_with
from blind_earth.errors import BlindEarthError, InputError
from blind_earth.execution.interrupts import deferred_interrupts
from blind_earth.ledger.ledger import Ledger, RunCost
from blind_earth.ledger.merging import merge_ledger
from blind_earth.ledger.schema import snapshot
from blind_earth.progress import Progress
from blind_earth.sharing.edits import delete_maps, take_later_edits
from blind_earth.sharing.merging import Merged, checked_maps, merge_atlas
from blind_earth.sharing.store import Store, copy_name, stored_files
from blind_earth.sharing.store_costs import StoreCosts
from blind_earth.sharing.store_hold import Hold
from blind_earth.spec.experiment import with_home
from blind_earth.system.digests import digest
from blind_earth.system.files import write_hidden
from blind_earth.system.paths import is_url

SAVE_SECONDS = 120.0


@dataclass(frozen=True)
class Writing:
    save: Callable[[], None] = lambda: None
    """Brings the store up to date at once."""
    before_paying: Callable[[RunCost | None], None] = lambda _: None
    """Raises if another run may have the store by now, or the store cannot be told of the cost."""


@contextmanager
def synced(atlas: Atlas, store: str, progress: Progress) -> Iterator[Writing]:
    """Hold the atlas's lock. However the block ends, its store gets all that was done."""
    opened, ending = _opened(store, atlas), threading.Event()
    with (hold := Hold(opened, progress)).held():
        sync, costs = _Sync(atlas, opened, progress), StoreCosts(opened, atlas.ledger)
        sync.fetch()
        for lost in costs.lost:
            with Ledger(atlas.ledger, write=True, verify=False) as ledger:
                ledger.count_at_least(lost)

        def before_paying(cost: RunCost | None) -> None:
            hold.check()
            if cost:
                costs.tell(cost)

        saver = threading.Thread(target=copy_context().run, args=(sync.keep_saving, ending))
        saver.start()
        try:
            yield Writing(sync.save, before_paying)
        finally:
            ending.set()
            with deferred_interrupts():
                saver.join()
                sync.save()
                costs.remove()


@contextmanager
def ledger_to_plan_with(atlas: Atlas, store: str | None) -> Iterator[Ledger]:
    """With the store's answers too, and with nothing written to the atlas."""
    if not store:
        with Ledger(atlas.ledger) as ledger:
            yield ledger
        return
    opened = _opened(store, atlas)
    with tempfile.TemporaryDirectory(prefix="blind-earth-") as scratch:
        path = Atlas(Path(scratch)).ledger
        if atlas.ledger.exists():
            snapshot(atlas.ledger, path)
        with Ledger(path, write=True, verify=False) as ledger:
            for name in sorted(set(opened.copies()) - ledger.copies()):
                with opened.unpacked(name) as copy:
                    if copy:
                        merge_ledger(ledger, copy.ledger, is_own_store=True)
            for lost in StoreCosts(opened, atlas.ledger).lost:
                ledger.count_at_least(lost)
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
                # A run may have been killed before it deleted the copies that this one replaced.
                self._store.delete(_copies_of(atlas) - {self._equal_copy()})
                return
        name = copy_name()
        with Ledger(atlas.ledger, write=True, verify=False) as ledger:
            replaced = ledger.copies()
            ledger.add_copies([name])
        state = self._state()
        self._store.put(name, atlas)
        write_hidden(self._record, f"{name} {state}")
        self._store.delete(replaced)

    def _take_in(self, name: str, copy: Atlas) -> None:
        atlas = self._atlas
        try:
            checked_maps(one.path for one in readable(copy.map_paths()))
            history = History.of(atlas).joined(History.of(copy))
        except InputError as error:
            place = f"{name} in the store {self._store.url}, at "
            raise InputError(str(error).replace(f"{copy.root}/", place)) from None
        mend_maps(copy, self._progress)
        with Ledger(copy.ledger, write=True, verify=False) as ledger:
            ledger.add_copies([name])
            included = ledger.copies()
        is_empty = not (atlas.ledger.exists() or atlas.map_paths())
        theirs = {atlas.root / path.relative_to(copy.root) for path in stored_files(copy)}
        needed = {path for path in theirs if path.suffix == ".json"}
        for path in (path for path in theirs if path.suffix in MAP_SUFFIXES):
            needed.update(map(path.with_suffix, MAP_SUFFIXES))
        has_room = all(map(is_free, needed))
        if has_room and (is_empty or self._equal_copy() in included):
            # Only the store has changed, so what was renamed or removed there is so here too.
            history.save(copy)
            replace_with(atlas.root, copy.root, set(stored_files(atlas)) - theirs)
            write_hidden(self._record, f"{name} {self._state()}")
        else:
            self._merge(copy, readable(copy.map_paths()), history)
            with Ledger(atlas.ledger, write=True, verify=False) as ledger:
                ledger.add_copies(included)

    def _merge(self, copy: Atlas, maps: list[Map], history: History) -> None:
        atlas, merged = self._atlas, Merged()
        own = readable(filter(is_free, atlas.map_paths()))
        delete_maps(atlas, [one.path for one in own if history.has_removed(one)])
        history.save(atlas)
        take_later_edits(atlas, maps := [one for one in maps if not history.has_removed(one)])
        merge_atlas(copy, maps, atlas, merged, is_own_store=True)
        for note in merged.notes:
            self._progress.warn(note)

    def _equal_copy(self) -> str | None:
        with suppress(OSError, ValueError):
            name, state = self._record.read_text().split()
            return name if state == self._state() else None
        return None

    def _state(self) -> str:
        atlas, found = self._atlas, []
        others = atlas.root / HISTORY, atlas.ledger, Path(f"{atlas.ledger}-wal")
        for path in (*stored_files(atlas), *others):
            with suppress(FileNotFoundError):
                if (stat := path.stat()).st_size:
                    found.append(
                        [str(path.relative_to(atlas.root)), stat.st_size, stat.st_mtime_ns]
                    )
        return digest(found)
