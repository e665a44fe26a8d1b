"""Sending a map's cells as batches: a trial first, and never a cell twice."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import takewhile
from uuid import uuid4

import numpy as np

from blind_earth.drawing.batching import LONGEST_PAUSE, clock_time
from blind_earth.drawing.plan import MapPlan
from blind_earth.drawing.run import Run
from blind_earth.drawing.tiles import Tile
from blind_earth.errors import ModelError, StoppedError
from blind_earth.execution.interrupts import deferred_interrupts
from blind_earth.models.batching import BatchSender, NotCreatedError
from blind_earth.spec.batches import DISCOUNT, Batch, State
from blind_earth.spec.spending import dollars
from blind_earth.system.digests import digest
from blind_earth.text import counted

TRIAL_CELLS = 5
FRUITLESS_BATCHES = 3
"""In a row, after which one command sends no more."""
FIRST_PAUSE = 15.0
QUEUE_PATIENCE = 86_400.0
"""Seconds for which one command waits for room. By then, all that was queued has expired."""
GROWTH = 4
_TO_REACH = {"id", "base_url", "server_name", "served_model", "api_key_env", "price", "mode"}


def submit(run: Run, plan: MapPlan, tiles: Sequence[Tile]) -> None:
    """Send as many of the cells as may go now. Raises if some are left, and no batch is open."""
    cells = Tile(np.concatenate([t.cells for t in tiles]), np.concatenate([t.draws for t in tiles]))
    submitter = _Submitter(run, plan)
    try:
        submitter.send(cells)
    except ModelError as error:
        if not run.ledger.open_batches(plan.method_id):
            raise
        run.progress.warn_once(f"{plan.name} sends no more for now. {error}")


def size_limit(history: Sequence[Batch]) -> float:
    """The requests that a batch may have: half of one that was refused, more after one is taken."""
    limit, was_full = math.inf, False
    for batch in history:
        if batch.was_refused:
            # If even the smallest has found no room, size was not the trouble.
            limit, was_full = batch.requests // 2, batch.cells <= TRIAL_CELLS
        elif batch.state >= State.COLLECTED:
            limit = math.inf if was_full else limit * GROWTH
    return limit


def next_offer(refused: Sequence[Batch]) -> float:
    """After refusals in a row. A pause is as long as they have lasted, so that it doubles."""
    first, last = refused[0], refused[-1]
    wanted = last.due - last.sent if last.due else 0
    return last.sent + min(max(FIRST_PAUSE, last.sent - first.sent, wanted), LONGEST_PAUSE)


class _Submitter:
    def __init__(self, run: Run, plan: MapPlan) -> None:
        self._run, self._plan, (self._method_id, self._pins) = run, plan, plan.pinned
        self._sender: BatchSender = run.batching.sender(plan.settings)
        self._request_id = digest([plan.method.lineage, self._pins.mode, self._pins.request])[:16]

    def send(self, cells: Tile) -> None:
        ledger = self._run.ledger
        alike = [one for one in ledger.batches() if one.request_id == self._request_id]
        own = [one for one in alike if one.fingerprint == self._plan.method.fingerprint]
        self._check_history(own)
        # After a batch that had to stop the run, a trial must show that this has passed.
        telling = [one for one in alike if one.answered or one.stop]
        is_proven = bool(telling) and not telling[-1].stop
        full_size = self._sender.most_requests(self._pins)
        floor = self._sender.requests(self._pins, cells.draws[:TRIAL_CELLS]).sum()
        most = int(min(full_size, max(floor, size_limit(own))))
        is_alone = most < full_size or not is_proven
        if (is_alone and ledger.open_batches(self._method_id)) or self._pause():
            return
        for part, requests in self._parts(cells if is_proven else cells[:TRIAL_CELLS], most):
            if not self._send(part, requests, not is_proven):
                self._pause(is_just_refused=True)
                return
            cells = cells[len(part) :]
            if is_alone:
                break
        self._advise_on(cells)

    def _pause(self, is_just_refused: bool = False) -> bool:
        """Whether the last batches were refused, so that the command must wait to offer another."""
        run, plan = self._run, self._plan
        own = [one for one in run.ledger.batches() if one.fingerprint == plan.method.fingerprint]
        offered = [one for one in own if one.was_refused or one.state != State.DROPPED]
        if not (refused := list(takewhile(lambda one: one.was_refused, offered[::-1]))[::-1]):
            return False
        last, due = refused[-1], next_offer(refused)
        why = (last.failure or "no reason given").rstrip(".")
        if last.sent - max(refused[0].sent, run.batching.began) > QUEUE_PATIENCE:
            raise ModelError(
                f"For a day, the provider has had no room for a batch: {why}. Run the same command "
                "when the account's queue is free, or draw without --tier batch.",
                transient=True,
            )
        if time.time() >= due and not is_just_refused:
            return False
        run.batching.awaited.append(last.changed(due=due))
        run.progress.tell_once(
            f"{plan.name}: The provider has no room for {counted(last.requests, 'request')}: "
            f"{why}. No batch is offered before {clock_time(due)}."
        )
        return True

    def _advise_on(self, unsent: Tile) -> None:
        """Beginning with the trial, so that the budget can be raised before days have passed."""
        quote, worst = self._plan.quotes[0], self._worst
        if worst and len(unsent):
            requests = int(self._sender.requests(self._pins, unsent.draws).sum())
            usual = min(worst, (quote.cost or 0) / quote.requests)
            if advice := self._run.budget.advice_on_rounds(requests, worst, usual):
                self._run.progress.warn_once(f"{self._plan.name}: {advice}")

    def _check_history(self, batches: list[Batch]) -> None:
        batching = self._run.batching
        seen = batching.waited_for.keys() | batching.collected
        ended = [one for one in batches if one.key in seen and not one.is_open]
        for one in ended:
            if one.stop:
                raise ModelError(one.stop)
            before = batching.waited_for.get(one.key, one)
            if (one.is_cancelled, one.cancels) != (before.is_cancelled, before.cancels):
                raise ModelError(f"The {one} was cancelled. The same command asks what it lacks.")
        last = [one for one in ended if not one.was_refused]
        if len(last) >= FRUITLESS_BATCHES and not any(
            b.answered for b in last[-FRUITLESS_BATCHES:]
        ):
            why = f" The last failure: {last[-1].failure.rstrip('.')}." if last[-1].failure else ""
            raise ModelError(
                f"{FRUITLESS_BATCHES} batches in a row brought no answer.{why} The same command "
                "asks those cells again."
            )

    @property
    def _worst(self) -> float | None:
        quoted, dearest = self._plan.quotes[0].worst, self._run.ledger.dearest(self._method_id)
        return None if quoted is None else max(quoted, dearest) * DISCOUNT

    def _parts(self, cells: Tile, most: int) -> Iterator[tuple[Tile, int]]:
        """Each with its number of requests, and within the caps as they stand when it is due."""
        needed = self._sender.requests(self._pins, cells.draws)
        while len(cells):
            room = min(max(most, needed[0]), self._run.budget.affordable(self._worst))
            if not (count := int(np.searchsorted(np.cumsum(needed), room, "right"))):
                if self._run.budget.must_wait(int(needed[0])):
                    return
                raise ModelError(self._run.budget.refusal_of(int(needed[0])))
            yield cells[:count], int(needed[:count].sum())
            cells, needed = cells[count:], needed[count:]

    def _send(self, part: Tile, requests: int, is_trial: bool) -> bool:
        """False if the provider has no room for it."""
        run, plan = self._run, self._plan
        batch = Batch(
            key=uuid4().hex[:16],
            fingerprint=plan.method.fingerprint,
            map=plan.name,
            settings=plan.settings.model_dump(mode="json", include=_TO_REACH, exclude_none=True),
            key_proof=self._sender.key_proof,
            request_id=self._request_id,
            is_trial=is_trial,
            cells=len(part),
            requests=requests,
            worst=self._worst,
            sent=time.time(),
        )

        def record(staged: Batch) -> None:
            nonlocal batch
            # Until now nothing is bought, so Ctrl-C need not wait for an upload.
            interrupted = held.enter_context(deferred_interrupts())
            run.ledger.record_batch(batch := staged.changed(sent=time.time()))
            try:
                # Or a machine that has only the store would send it again.
                run.batching.save()
            except StoppedError as error:
                raise NotCreatedError(str(error), transient=True) from None
            if interrupted.is_set():
                raise NotCreatedError("the run was interrupted.", transient=True)

        points, held = plan.grid.points(part.cells), ExitStack()
        with held:
            run.ledger.record_batch(batch, (points, part.draws))
            try:
                created = self._sender.submit(batch, self._pins, points, part.draws, record)
            except NotCreatedError as error:
                self._drop(batch, error)
                return False
            except ModelError as error:
                run.ledger.record_batch(batch.changed(sent=time.time(), failure=str(error)))
                run.budget.claim_batch(batch.claim)
                raise ModelError(
                    f"It is not known whether its batch was created: {error} That is looked up "
                    "before its cells are sent again."
                ) from None
            except BaseException:
                if batch.state == State.INTENDED:
                    self._discard(batch)
                raise
            run.ledger.record_batch(batch := batch.changed(id=created, state=State.SUBMITTED))
        run.budget.claim_batch(batch.claim)
        run.batching.sent.add(batch.key)
        kind = "as a trial, before the rest" if is_trial else "to be answered within a day"
        cost = "" if batch.worst is None else f" (at worst {dollars(batch.claim.cost)})"
        run.progress.tell(f"Sent {batch}: {counted(requests, 'request')}{cost}, {kind}.")
        return True

    def _discard(self, batch: Batch) -> None:
        self._run.ledger.record_batch(batch.changed(state=State.DROPPED))
        with suppress(ModelError):
            self._sender.delete_files(batch)

    def _drop(self, batch: Batch, error: NotCreatedError) -> None:
        """Raises, unless a later or a smaller batch may be taken."""
        lacks_room = error.is_over_quota and (error.transient or batch.cells > TRIAL_CELLS)
        now = time.time()
        due = now + min(error.wait or 0, LONGEST_PAUSE)
        self._discard(
            batch.changed(is_over_quota=lacks_room, failure=str(error), sent=now, due=due)
        )
        if lacks_room:
            return
        fix = "If that cannot be mended, or this server has no batches, draw without --tier batch."
        if error.transient:
            fix = "Run the same command again later."
        raise ModelError(f"The batch was not taken: {error} {fix}", error.transient)
