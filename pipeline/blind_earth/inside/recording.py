"""Filling activation stores, through the tiles and workers that draw a map."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from blind_earth.answers.records import Status
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.naming import default_name
from blind_earth.drawing.plan import MapPlan, Plan
from blind_earth.drawing.run import Run
from blind_earth.drawing.tile_loop import TileLoop
from blind_earth.drawing.tiles import Tile
from blind_earth.errors import InputError, ModelError
from blind_earth.execution.pool import WorkerPool
from blind_earth.execution.worker import Job
from blind_earth.grid import Grid
from blind_earth.inside.activations import Activations, check_space, in_words, size_on_disk
from blind_earth.models.protocol import (
    Model,
    Outcome,
    RecordableLayers,
    RecordableModel,
    RecordingSpec,
)
from blind_earth.progress import Progress
from blind_earth.text import counted

_PINNED = {"revision", "dtype", "details"}


@dataclass(frozen=True)
class Stores:
    """The activation stores of one map's method and grid."""

    atlas: Atlas
    plan: MapPlan

    @property
    def grid(self) -> Grid:
        """Places have been refused."""
        return cast("Grid", self.plan.grid)

    def open(self, spec: RecordingSpec) -> Activations | None:
        if self.plan.pins is None:
            return None
        return Activations.open(self._path(spec), self.grid, self._about(spec))

    def open_or_create(self, spec: RecordingSpec, found: RecordableLayers) -> Activations:
        return self.open(spec) or Activations.create(
            self._path(spec), self.grid, self._about(spec), found.layers, found.width
        )

    def check_space(self, specs: Sequence[RecordingSpec], width: int, progress: Progress) -> None:
        """Tell what is still to be stored, and refuse it if the disk cannot hold it."""
        grid, folder, size = self.grid, self.atlas.activations, 0
        for spec in specs:
            store = self.open(spec)
            cells = store.lacking(spec.layers).sum() if store else grid.size * len(spec.layers)
            size += size_on_disk(spec.kind, width, grid, int(cells))
        if size:
            check_space(folder, size)
            progress.tell(f"Activations will take {in_words(size)} in {folder}.")
        else:
            progress.tell(f"Using the activations stored in {folder}.")

    def _path(self, spec: RecordingSpec) -> Path:
        words = [default_name(self.plan.method, self.plan.grid), spec.kind]
        words += [spec.at] * (spec.at != "answer") + ["random"] * (spec.random_seed is not None)
        return self.atlas.activations / f"{'-'.join(words)}.zarr"

    def _about(self, spec: RecordingSpec) -> dict[str, Any]:
        return {
            "kind": spec.kind,
            "at": spec.at,
            "random_seed": spec.random_seed,
            "fingerprint": self.plan.method.fingerprint,
            "pins": self.plan.pinned[1].model_dump(mode="json", exclude_none=True, include=_PINNED),
        }


def recordable(model: Model, name: str) -> RecordableModel:
    if not isinstance(model, RecordableModel):
        raise InputError(
            f"{name} is a hosted model, whose inside cannot be seen. "
            "Name a local one, as hf:REPO or hf:FOLDER."
        )
    return model


def inspect(whole: Plan, pool: WorkerPool, map_name: str, spec: RecordingSpec) -> RecordableLayers:
    """From the store if there is one, so that no worker has to start."""
    (plan,) = (one for one in whole.maps if one.name == map_name)
    if store := Stores(whole.atlas, plan).open(spec):
        return RecordableLayers(store.layers, store.width)
    model = recordable(plan.model, plan.settings.id)
    dispatcher = pool.dispatcher(model, plan.method, plan.pins, whole.experiment.limits)
    return dispatcher.call(model.layers, plan.method, plan.pins, spec.kind)


def record(run: Run, map_name: str, spec: RecordingSpec, found: RecordableLayers) -> Activations:
    """Record what the store lacks. The model's own answers go to the ledger on the way."""
    one = run.maps[map_name]
    plan, grid, (method_id, pins) = one.plan, cast("Grid", one.plan.grid), one.plan.pinned
    store = Stores(run.atlas, plan).open_or_create(spec, found)
    lacking = store.lacking(spec.layers)
    if not len(cells := np.flatnonzero(lacking.any(axis=0))):
        return store
    needed = replace(spec, layers=tuple(np.array(spec.layers)[lacking.any(axis=1)].tolist()))
    model = recordable(plan.model, plan.settings.id)

    def job_for(tile: Tile) -> Job:
        return partial(model.record, plan.method, pins, needed, grid.points(tile.cells))

    def keep(tile: Tile, outcome: Outcome) -> None:
        answers = outcome.answers
        if (done := answers.answered).any():
            arrays = {name: values[:, done] for name, values in outcome.activations.items()}
            store.write(needed.layers, tile.cells[done], arrays)
        if spec.random_seed is None:
            # A stored answer stays, so that the map does not change in its last digits.
            known = run.ledger.read(method_id, answers.points).answered
            status = np.where(known, np.uint8(Status.NOT_ASKED), answers.status)
            run.ledger.store(method_id, replace(answers, status=status))

    # Whole rows where they fit, as the store is chunked by row.
    most = run.dispatcher(plan).tile_cells
    size = most // grid.cols * grid.cols or most
    blocks = (
        Tile(part, np.ones_like(part)) for part in np.split(cells, range(size, len(cells), size))
    )
    TileLoop(run, one, job_for, keep).ask([blocks], store.path.stem, grid.size - len(cells))
    if left := int(store.lacking(spec.layers).any(axis=0).sum()):
        raise ModelError(
            f"{counted(left, 'cell')} could not be recorded. Run the same command again."
        )
    return store
