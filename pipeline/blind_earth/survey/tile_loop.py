"""The one loop that sends tiles to workers, and takes in what comes back."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from blind_earth.answers.records import Answers, Status
from blind_earth.errors import BlindEarthError, ModelError
from blind_earth.execution.dispatcher import Task
from blind_earth.execution.interrupts import deferred_interrupts
from blind_earth.execution.worker import Grant, Job, TaskResult
from blind_earth.models.protocol import Outcome
from blind_earth.survey.budget import Claim
from blind_earth.survey.run import MapRun, Run
from blind_earth.survey.tiles import Tile, TileQueue

FAILURE_WINDOW = 40
"""A run stops when most of the last so many cells have failed."""
MAX_ATTEMPTS = 8
"""How often a tile may come back with no progress."""

JobMaker = Callable[[Tile], Job]
Keeper = Callable[[Tile, Outcome], None]


class TileLoop:
    """Turns cells into tiles with claims. `keep` stores each outcome as its claim is settled."""

    def __init__(self, run: Run, map_run: MapRun, job_for: JobMaker, keep: Keeper) -> None:
        self._run, self._map, self._job_for, self._keep = run, map_run, job_for, keep
        self._dispatcher = run.dispatcher(map_run.plan)
        self._failed = 0
        self._why_failed = ""
        self._error: BlindEarthError | None = None
        self._recent: deque[bool] = deque(maxlen=FAILURE_WINDOW)

    def ask(self, rounds: Iterable[Iterable[Tile]], name: str, done: int) -> None:
        """Ask each round to its end before the next is chosen. `name` and `done` are shown.

        If it has to stop early, it raises with every answer stored.
        """
        self._run.progress.start(name, done, self._map.plan.size)
        try:
            with deferred_interrupts() as interrupted:
                for blocks in rounds:
                    queue = TileQueue(blocks)
                    next_task = partial(self._next_task, queue)
                    self._dispatcher.run(next_task, interrupted, self._run.progress.observe)
                    if self._error:
                        raise self._error
                    if interrupted.is_set():
                        return
                    if queue and self._dispatcher.stopped:
                        raise ModelError("A worker stopped the run, and its reason was lost.", True)
                    if queue:
                        raise ModelError(self._run.budget.refusal)
        finally:
            self._run.progress.finish()

    def _next_task(self, queue: TileQueue) -> Task | None:
        if (tile := queue.take(self._dispatcher.tile_cells)) is None:
            return None
        claim, plan = None, self._map.plan
        if plan.model.traits.billed:
            quote = plan.quotes[0]
            needed = np.cumsum(np.ceil(tile.draws * quote.requests / plan.settings.samples))
            # Some more for retries, and more still for a tile that has run out before.
            wanted = math.ceil(needed[-1] * 1.25 + 1) * 2 ** min(tile.attempt, 3)
            claim = self._run.budget.claim(plan.pinned[0], wanted, quote.worst)
            if claim is None:
                queue.put_back(tile)
                return None
            covered = max(1, int((needed <= claim.covered).sum()))
            queue.put_back(tile[covered:])
            tile = tile[:covered]
        receive = partial(self._receive, queue, tile, claim)
        return Task(self._job_for(tile), receive, claim.grant if claim else Grant())

    def _receive(
        self, queue: TileQueue, tile: Tile, claim: Claim | None, result: TaskResult | None
    ) -> None:
        outcome: Outcome | None = result.value if result else None
        with self._run.ledger.transaction():
            if outcome:
                self._keep(tile, outcome)
            if claim:
                self._run.budget.settle(claim, result)
        if result is None or outcome is None:
            queue.put_back(tile)
            self._stop_on(result.error if result else None)
            return
        self._stop_on(outcome.error)
        for note in outcome.notes:
            self._run.progress.warn_once(f"{self._map.plan.method.model}: {note}")
        self._count_failures(tile, outcome.answers)
        queue.put_back(self._unfinished(tile, outcome.answers))

    def _unfinished(self, tile: Tile, answers: Answers) -> Tile:
        """What the allowance or the stop signal cut off. Failed cells wait for the next run."""
        drawn = answers.counts.sum(axis=1)
        left = tile.draws - np.where(drawn > 0, drawn, tile.draws * answers.answered)
        again = (left > 0) & (answers.status != Status.FAILED)
        self._map.asked += int((answers.status != Status.NOT_ASKED).sum())
        self._map.finished += int((left <= 0).sum())
        self._run.progress.advance(int((~again).sum()))
        attempt = 1 if (answers.status != Status.NOT_ASKED).any() else tile.attempt + 1
        if attempt > MAX_ATTEMPTS:
            self._stop_on(ModelError("Tiles keep coming back with no answer.", transient=True))
        return replace(tile, draws=left, attempt=attempt)[again]

    def _count_failures(self, tile: Tile, answers: Answers) -> None:
        failed = answers.status == Status.FAILED
        self._failed += int(failed.sum())
        if not tile.failed_before:
            self._recent.extend(failed[answers.status != Status.NOT_ASKED].tolist())
        for index in np.flatnonzero(failed):
            for reply in answers.replies.get(int(index), ()):
                if reply.error:
                    self._why_failed = f"The last failure: {reply.error.rstrip('.')}. "
        if sum(self._recent) > FAILURE_WINDOW / 2:
            self._stop_on(self._failure("Most cells are failing"))

    def raise_failures(self) -> None:
        """Some cells failed, if only for part of their samples, so the map is incomplete."""
        if self._failed:
            raise self._failure(f"{self._failed:,} of its cells failed")

    def _failure(self, what: str) -> ModelError:
        return ModelError(f"{what}. {self._why_failed}The same command asks them again.", True)

    def _stop_on(self, error: BlindEarthError | None) -> None:
        if error:
            self._error = self._error or error
            self._dispatcher.stop()
