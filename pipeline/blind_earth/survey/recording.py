"""Filling activation stores, through the tiles and workers that draw a map."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from blind_earth.answers.records import Status
from blind_earth.atlas.activations import Activations, check_space, in_words, size_on_disk
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.ledger import Ledger
from blind_earth.atlas.naming import default_name
from blind_earth.errors import ModelError
from blind_earth.grid import Integers
from blind_earth.method import Pins
from blind_earth.models.local import LocalModel
from blind_earth.models.local.recording import Anatomy, Arrays, Watch, anatomy, record
from blind_earth.models.protocol import Outcome
from blind_earth.progress import Progress
from blind_earth.survey.crew import Crew
from blind_earth.survey.interrupts import deferred_interrupts
from blind_earth.survey.plan import MapPlan
from blind_earth.survey.shift import Shift
from blind_earth.survey.worker import Job

_PINNED = {"revision", "dtype", "details"}


class Recording:
    """The stores of one map's method and grid. Each step does only what they still lack."""

    def __init__(self, atlas: Atlas, plan: MapPlan, crew: Crew, progress: Progress) -> None:
        assert isinstance(plan.model, LocalModel)
        self._atlas, self._plan, self._model = atlas, plan, plan.model
        self._crew, self._progress = crew, progress

    def anatomy(self, watch: Watch) -> Anatomy:
        """From the store if there is one, so that no worker has to start."""
        if store := self._open(watch):
            return Anatomy(store.layers, store.width)
        plan = self._plan
        return self._shift().call(anatomy, self._model, plan.method, plan.pins, watch.kind)

    def check_space(self, watches: Sequence[Watch], width: int) -> None:
        """Tell what is still to be stored, and refuse it if the disk cannot hold it."""
        grid, size = self._plan.grid, 0
        for watch in watches:
            store = self._open(watch)
            cells = store.lacking(watch.layers).sum() if store else grid.size * len(watch.layers)
            size += size_on_disk(watch.kind, width, grid, int(cells))
        if size:
            check_space(self._atlas.activations, size)
            self._progress.tell(
                f"Activations will take {in_words(size)} in {self._atlas.activations}."
            )
        else:
            self._progress.tell(f"Using the activations stored in {self._atlas.activations}.")

    def store(self, watch: Watch, found: Anatomy) -> Activations:
        """Made empty if it is new."""
        return self._open(watch) or Activations.create(
            self._path(watch), self._plan.grid, self._about(watch), found.layers, found.width
        )

    def fill(self, watch: Watch, found: Anatomy, ledger: Ledger) -> Activations:
        """Record what is lacking. The model's own answers go to the ledger on the way."""
        plan, grid = self._plan, self._plan.grid
        store = self.store(watch, found)
        lacking = store.lacking(watch.layers)
        if not len(cells := np.flatnonzero(lacking.any(axis=0))):
            return store
        layers = tuple(np.array(watch.layers)[lacking.any(axis=1)].tolist())
        job = partial(record, self._model, plan.method, self._pins, replace(watch, layers=layers))

        def job_for(tile: Integers) -> Job:
            return partial(job, grid.points(tile))

        def receive(tile: Integers, result: tuple[Outcome, Arrays]) -> None:
            outcome, arrays = result
            done = outcome.answers.answered
            if done.any():
                store.write(layers, tile[done], {name: a[:, done] for name, a in arrays.items()})
                self._progress.advance(int(done.sum()))
            if watch.random_seed is None and plan.method_id is not None:
                # A stored answer stays, so that the map does not change in its last digits.
                known = ledger.read(plan.method_id, outcome.answers.points).answered
                status = np.where(known, np.uint8(Status.NOT_ASKED), outcome.answers.status)
                ledger.store(plan.method_id, replace(outcome.answers, status=status))
            for note in outcome.notes:
                self._progress.warn_once(f"{plan.method.model}: {note}")
            if outcome.error:
                raise outcome.error

        shift = self._shift()
        size = shift.tile_cells // grid.cols * grid.cols or shift.tile_cells
        tiles = (cells[start : start + size] for start in range(0, len(cells), size))
        self._progress.start(store.path.stem, grid.size - len(cells), grid.size)
        try:
            with deferred_interrupts() as interrupted:
                shift.each(tiles, job_for, receive, interrupted)
        finally:
            self._progress.finish()
        if left := int(store.lacking(watch.layers).any(axis=0).sum()):
            raise ModelError(f"{left:,} cells could not be recorded. Run the same command again.")
        return store

    @property
    def _pins(self) -> Pins:
        if self._plan.pins is None:
            raise ModelError(f"{self._plan.name} has had no preflight.")
        return self._plan.pins

    def _open(self, watch: Watch) -> Activations | None:
        if self._plan.pins is None:
            return None
        return Activations.open(self._path(watch), self._plan.grid, self._about(watch))

    def _path(self, watch: Watch) -> Path:
        words = [default_name(self._plan.method, self._plan.grid), watch.kind]
        words += [watch.at] * (watch.at != "answer") + ["random"] * (watch.random_seed is not None)
        return self._atlas.activations / f"{'-'.join(words)}.zarr"

    def _about(self, watch: Watch) -> dict[str, Any]:
        method = self._plan.method
        return {
            "kind": watch.kind,
            "at": watch.at,
            "random_seed": watch.random_seed,
            "fingerprint": method.fingerprint,
            "pins": self._pins.model_dump(mode="json", exclude_none=True, include=_PINNED),
        }

    def _shift(self) -> Shift:
        plan = self._plan
        return self._crew.shift(plan.settings, plan.model, plan.method, plan.pins)
