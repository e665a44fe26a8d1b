"""When a request may start. Used on the event loop's thread only."""

import asyncio
import heapq
import itertools
import math
import time

from blind_earth.models.context import Signal, Slot

FIRST_PAUSE = 1.0
LONGEST_PAUSE = 60.0
SPREAD = 0.9
LONGEST_GAP = 0.005


class RateLimit:
    """One slot's limit on requests in flight and a minute. The oldest ticket goes first."""

    def __init__(self, slot: Slot) -> None:
        self.slot = slot
        self.refusals = 0
        """Rounds of throttling since the last answer."""
        self._share = 1.0
        """Of the slot's concurrency: halved by throttling, and regained by answers."""
        self._slowed_at = self._next_start = 0.0
        self._quickest = math.inf
        self._active = 0
        self._waiting: list[tuple[int, int, asyncio.Future[None], Signal]] = []
        self._count = itertools.count()
        self._timer: asyncio.TimerHandle | None = None

    def ticket(self) -> int:
        """A place in the queue, which a cell keeps through its retries."""
        return next(self._count)

    async def enter(self, ticket: int, signal: Signal) -> None:
        turn = asyncio.get_running_loop().create_future()
        if not self._waiting:
            # Time in which nobody waited is not made up for.
            self._next_start = max(self._next_start, time.monotonic())
        heapq.heappush(self._waiting, (ticket, next(self._count), turn, signal))
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.leave()
            raise

    def leave(self) -> None:
        self._active -= 1
        self._admit()

    def answered(self, started: float) -> None:
        self._quickest = min(self._quickest, time.monotonic() - started)
        if started > self._slowed_at:
            self.refusals = 0
            # One more place for each full round of answers.
            self._share = min(1.0, self._share + 1 / (self._limit * self.slot.concurrency))

    def throttled(self, started: float, wait: float | None) -> float:
        """Slow down, once for all that were in flight together. Returns the seconds to pause."""
        if started > self._slowed_at:
            self._slowed_at = time.monotonic()
            self._share = max(self._share / 2, 1 / self.slot.concurrency)
            self.refusals += 1
        # The server's own figure is trusted until it has twice proved too short.
        if wait is not None and self.refusals <= 2:
            return wait
        backoff = FIRST_PAUSE * 2.0 ** min(self.refusals - (1 if wait is None else 3), 10)
        return max(wait or 0, min(backoff, LONGEST_PAUSE))

    @property
    def _limit(self) -> int:
        return max(1, int(self._share * self.slot.concurrency + 1e-9))

    @property
    def _gap(self) -> float:
        """Seconds between starts. Requests that start together end together, and queue for the CPU.

        Spreading them costs no rate, as no place comes free sooner than the quickest reply.
        """
        spread = SPREAD * self._quickest / self._limit if self._quickest < math.inf else 0.0
        return max(min(spread, LONGEST_GAP), 60 / (self.slot.rpm or math.inf))

    def _admit(self) -> None:
        while self._waiting and self._active < self._limit:
            *_, turn, signal = self._waiting[0]
            if not turn.cancelled():
                now = time.monotonic()
                if (wait := max(signal.paused_for, self._next_start - now)) > 0:
                    if self._timer is None:
                        loop = asyncio.get_running_loop()
                        self._timer = loop.call_later(min(wait, 0.25), self._wake)
                    return
                # A timer that fires a little late must not lower the rate.
                on_time = now - self._next_start < 0.005
                self._next_start = (self._next_start if on_time else now) + self._gap
                self._active += 1
                turn.set_result(None)
            heapq.heappop(self._waiting)

    def _wake(self) -> None:
        self._timer = None
        self._admit()
