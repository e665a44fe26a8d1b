"""Asking one method for the cells that the ledger lacks."""

from __future__ import annotations

import math
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from blind_earth.answers.records import Answers, Status
from blind_earth.atlas.ledger import Ledger
from blind_earth.errors import BlindEarthError, ModelError
from blind_earth.grid import Integers
from blind_earth.method import Pins
from blind_earth.models.protocol import Outcome
from blind_earth.progress import Progress
from blind_earth.survey.budget import Budget, Claim
from blind_earth.survey.plan import MapPlan
from blind_earth.survey.shift import Shift, Task
from blind_earth.survey.tiles import Tile, TileQueue
from blind_earth.survey.worker import Grant, Result

FAILURE_WINDOW = 40
"""A run stops when most of the last so many cells have failed."""
MAX_ATTEMPTS = 8
"""How often a tile may come back with no progress."""


@dataclass
class Asking:
    """Turns cells into tiles with claims, and their results into the ledger's rows."""

    ledger: Ledger
    budget: Budget
    progress: Progress
    shift: Shift
    plan: MapPlan
    method_id: int
    pins: Pins

    asked: int = 0
    """Cells that got anything: an answer, some samples or a failure."""
    answered: int = 0
    """Cells that now need nothing more."""
    failed: int = 0
    failure: str | None = None
    """Why the latest failed cell failed."""
    _error: BlindEarthError | None = None
    _recent: deque[bool] = field(default_factory=lambda: deque(maxlen=FAILURE_WINDOW))

    def ask(self, cells: Iterable[Integers], interrupted: threading.Event) -> None:
        """Ask in the order given. Raises, with every answer stored, if it has to stop early."""
        queue = TileQueue(self._lacking(cells))
        self.shift.run(partial(self._next_task, queue), interrupted)
        if self._error:
            raise self._error
        if not interrupted.is_set() and queue:
            if self.shift.stopped:
                raise ModelError("A worker stopped the run, and its reason was lost.", True)
            raise ModelError(self.budget.refusal)

    def _lacking(self, blocks: Iterable[Integers]) -> Iterator[Tile]:
        """Cells that failed before come last, as they may well fail again and hold up the rest."""
        last = []
        for cells in blocks:
            stored = self.ledger.read(self.method_id, self.plan.grid.points(cells))
            tile = Tile(cells, stored.lacking(self.plan.settings.samples))
            failed = stored.status == Status.FAILED
            last.append(replace(tile[failed], failed_before=True))
            yield tile[(tile.draws > 0) & ~failed]
        yield from last

    def _next_task(self, queue: TileQueue) -> Task | None:
        if (tile := queue.take(self.shift.tile_cells)) is None:
            return None
        claim, plan, quote = None, self.plan, self.plan.quotes[0]
        if quote.requests:
            needed = np.cumsum(np.ceil(tile.draws * quote.requests / plan.settings.samples))
            # Some room for retries, and more for a tile that has run out of it before.
            wanted = math.ceil(needed[-1] * 1.25 + 1) * 2 ** min(tile.attempt, 3)
            claim = self.budget.claim(self.method_id, wanted, quote.worst)
            covered = max(1, int((needed <= claim.covered).sum())) if claim else 0
            tile, rest = tile.split(covered)
            queue.put_back(rest)
            if claim is None:
                return None
        points = plan.grid.points(tile.cells)
        job = partial(plan.model.ask, plan.method, self.pins, points, tile.draws)
        receive = partial(self._receive, queue, tile, claim)
        return Task(job, receive, claim.grant if claim else Grant())

    def _receive(
        self, queue: TileQueue, tile: Tile, claim: Claim | None, result: Result | None
    ) -> None:
        outcome: Outcome | None = result.value if result else None
        with self.ledger.transaction():
            if outcome:
                self.ledger.store(self.method_id, outcome.answers)
            if claim:
                self.budget.settle(claim, result)
        if result is None or outcome is None:
            queue.put_back(tile)
            self._stop_on(result.error if result else None)
            return
        self._stop_on(outcome.error)
        for note in outcome.notes:
            self.progress.warn_once(f"{self.plan.method.model}: {note}")
        self._count_failures(tile, outcome.answers)
        queue.put_back(self._unfinished(tile, outcome.answers))

    def _unfinished(self, tile: Tile, answers: Answers) -> Tile:
        """What the allowance or the stop signal cut off. Failed cells wait for the next run."""
        drawn = answers.counts.sum(axis=1)
        left = tile.draws - np.where(drawn > 0, drawn, tile.draws * answers.answered)
        again = (left > 0) & (answers.status != Status.FAILED)
        self.asked += int((answers.status != Status.NOT_ASKED).sum())
        self.answered += int((left <= 0).sum())
        self.progress.advance(int((~again).sum()))
        attempt = 1 if (answers.status != Status.NOT_ASKED).any() else tile.attempt + 1
        if attempt > MAX_ATTEMPTS:
            self._stop_on(ModelError("Tiles keep coming back with no answer.", transient=True))
        return replace(tile, draws=left, attempt=attempt)[again]

    def _count_failures(self, tile: Tile, answers: Answers) -> None:
        failed = answers.status == Status.FAILED
        self.failed += int(failed.sum())
        if not tile.failed_before:
            self._recent.extend(failed[answers.status != Status.NOT_ASKED].tolist())
        for index in np.flatnonzero(failed):
            errors = [reply.error for reply in answers.replies.get(int(index), ()) if reply.error]
            self.failure = errors[-1] if errors else self.failure
        if sum(self._recent) > FAILURE_WINDOW / 2:
            self._stop_on(ModelError(f"Most cells are failing. {self._why_failed}", transient=True))

    def raise_failures(self) -> None:
        """Some cells failed, if only for part of their samples, so the map is incomplete."""
        if self.failed:
            raise ModelError(f"{self.failed:,} of its cells failed. {self._why_failed}", True)

    @property
    def _why_failed(self) -> str:
        cause = f"The last failure: {self.failure.rstrip('.')}. " if self.failure else ""
        return f"{cause}The same command asks them again."

    def _stop_on(self, error: BlindEarthError | None) -> None:
        if error:
            self._error = self._error or error
            self.shift.stop()
