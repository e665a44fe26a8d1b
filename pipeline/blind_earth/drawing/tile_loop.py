"""The one loop that sends tiles to workers, and takes in what comes back."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from blind_earth.answers.records import Answers, Status
from blind_earth.drawing.budget import Claim
from blind_earth.drawing.failures import Failures, Unlabelled
from blind_earth.drawing.run import MapRun, Run
from blind_earth.drawing.tiles import Tile, TileQueue
from blind_earth.errors import BlindEarthError, ModelError, StoppedError
from blind_earth.execution.dispatcher import Task
from blind_earth.execution.interrupts import deferred_interrupts
from blind_earth.execution.worker import Grant, Job, TaskResult
from blind_earth.models.protocol import Outcome
from blind_earth.spec.method import Pins

MAX_ATTEMPTS = 8
"""How often a tile may come back with no progress."""

JobMaker = Callable[[Tile], Job]
Keeper = Callable[[Tile, Outcome], None]


class TileLoop:
    """Turns cells into tiles with claims. `keep` stores each outcome as its claim is settled."""

    def __init__(self, run: Run, map_run: MapRun, job_for: JobMaker, keep: Keeper) -> None:
        self._run, self._map, self._job_for, self._keep = run, map_run, job_for, keep
        self._dispatcher = run.dispatcher(map_run.plan)
        self._failures = Failures()
        self._unlabelled = Unlabelled(map_run.plan, run.ledger)
        self._error: BlindEarthError | None = None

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
        size = self._dispatcher.tile_cells_for(math.ceil(self._map.plan.lacking))
        if (tile := queue.take(size)) is None:
            return None
        claim, plan = None, self._map.plan
        if plan.model.traits.billed:
            quote = plan.quotes[0]
            needed = np.cumsum(np.ceil(tile.draws * quote.requests / plan.settings.samples))
            # Throttled requests use up a grant too, so a tile that ran out gets a larger one.
            attempts = quote.attempts * 2 ** min(tile.attempt, 3)
            dearest = self._dispatcher.dearest
            worst = max(quote.worst or 0, dearest) if dearest else quote.worst
            try:
                claim = self._run.budget.claim(
                    plan.pinned[0], plan.name, int(needed[-1]), attempts, worst
                )
            except StoppedError as error:
                # The tiles in flight are paid for, so they must still come back.
                self._stop_on(error)
            if claim is None:
                queue.put_back(tile)
                return None
            covered = max(1, int((needed <= claim.covered).sum()))
            if not tile.is_control:
                queue.put_back(tile[covered:])
            tile = tile[:covered]
        receive = partial(self._receive, queue, tile, claim)
        return Task(self._job_for(tile), receive, claim.grant if claim else Grant())

    def _receive(
        self, queue: TileQueue, tile: Tile, claim: Claim | None, result: TaskResult | None
    ) -> None:
        outcome: Outcome | None = result.value if result else None
        with self._run.ledger.transaction():
            if outcome and outcome.pins:
                outcome = self._joined(outcome, outcome.pins)
            if outcome and not tile.is_control:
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
        if tile.is_control:
            self._stop_on(self._unlabelled.judge(outcome.answers.status.tolist()))
            return
        self._stop_on(self._failures.add(tile, outcome.answers))
        queue.put_back(self._unfinished(tile, outcome.answers))
        if self._map.plan.model.traits.billed:
            self._unlabelled.add(tile, outcome.answers)
            if (control := self._unlabelled.control()) is not None:
                queue.put_back(control)
                self._stop_on(None if len(control) else self._unlabelled.judge([]))

    def _joined(self, outcome: Outcome, found: Pins) -> Outcome:
        """Pin what a tile's replies showed. If another tile showed otherwise, drop its answers."""
        plan, ledger = self._map.plan, self._run.ledger
        entry = ledger.enter(plan.method)
        try:
            pins = plan.model.join_pins(entry.pins or found, found)
        except ModelError as error:
            unasked = Answers.unasked(outcome.answers.points, plan.question.answer_kind.width)
            return replace(outcome, answers=unasked, error=error)
        self._map.plan = replace(plan, entry=replace(entry, pins=pins))
        if pins != entry.pins:
            ledger.add_to_pins(entry.id, pins)
        return outcome

    def _unfinished(self, tile: Tile, answers: Answers) -> Tile:
        """What the allowance or the stop signal cut off. Failed cells wait for the next run."""
        drawn = answers.counts.sum(axis=1)
        left = tile.draws - np.where(drawn > 0, drawn, tile.draws * answers.answered)
        again = (left > 0) & (answers.status != Status.FAILED)
        self._map.count_asked(tile.cells[answers.status != Status.NOT_ASKED])
        self._map.finished += int((left <= 0).sum())
        self._run.progress.advance(int((~again).sum()))
        attempt = 1 if (answers.status != Status.NOT_ASKED).any() else tile.attempt + 1
        if attempt > MAX_ATTEMPTS:
            self._stop_on(ModelError("Tiles keep coming back with no answer.", transient=True))
        return replace(tile, draws=left, attempt=attempt)[again]

    def raise_failures(self) -> None:
        """Some cells failed, if only for part of their samples, so the map is incomplete."""
        if count := self._failures.count:
            raise self._failures.error(f"{count:,} of its cells failed")

    def _stop_on(self, error: BlindEarthError | None) -> None:
        if error:
            self._error = self._error or error
            self._dispatcher.stop()
