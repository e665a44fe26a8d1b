"""What a task is given on a worker: its slot, the signal to stop, and what it may spend."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from blind_earth.progress import Activity
from blind_earth.spec.spending import Spending


class Stopped(BaseException):
    """Leaves a pass or a download. No `except Exception` may take it for a fault."""


class Signal:
    """Stop, back-off and the dearest reply, shared by a model's tiles. No call blocks.

    This one reaches a single process; the subclass in `execution` relays to every worker.
    """

    def __init__(self) -> None:
        self.stopped = False
        self.dearest = 0.0
        """The cost of a request that proved its worst case wrong. No later one reserves less."""
        self._resume_at = 0.0

    def raise_dearest(self, cost: float) -> None:
        self.dearest = max(self.dearest, cost)

    def stop(self) -> None:
        """Start no new request or batch. What is in flight is finished and returned."""
        self.stopped = True

    def raise_if_stopped(self) -> None:
        if self.stopped:
            raise Stopped

    def pause(self, seconds: float) -> None:
        self._resume_at = max(self._resume_at, time.monotonic() + seconds)

    @property
    def paused_for(self) -> float:
        return max(0.0, self._resume_at - time.monotonic())


class Allowance:
    """The money and requests that the driver has claimed for one tile or preflight."""

    def __init__(self, cost: float = math.inf, requests: float = math.inf) -> None:
        self._cost, self._requests = cost, requests
        self._lock = threading.Lock()
        self.spent = Spending()
        self.dearest = 0.0
        """The most that one request has cost, which may prove the quoted worst case wrong."""

    def reserve(self, worst: float) -> bool:
        """Call before every attempt. False means that it must not be sent."""
        with self._lock:
            if self._requests < 1 or worst > self._cost + 1e-12:
                return False
            self._cost -= worst
            self._requests -= 1
            return True

    def settle(self, worst: float, spent: Spending) -> None:
        """Call after every attempt, with what was reserved and what it cost or may have cost."""
        with self._lock:
            self._cost += worst - spent.cost
            self.spent += spent
            self.dearest = max(self.dearest, spent.cost)


@dataclass(frozen=True)
class Slot:
    """One worker's share of a model's work. Its tiles run at once, under one rate limit."""

    id: str = "only"
    index: int = 0
    """The number of its GPU, as its worker counts them, or else its own among the machine's."""
    threads: int | None = None
    """CPU threads for a local model; None leaves the process's own setting."""
    concurrency: int = 1
    rpm: float | None = None
    cores: int = 0
    """All of its machine's, which it may use while the other workers have nothing to do."""


@dataclass(frozen=True)
class TaskContext:
    slot: Slot = Slot()
    signal: Signal = field(default_factory=Signal)
    allowance: Allowance = field(default_factory=Allowance)
    worst: float = 0.0
    """The least to reserve per request: the driver raises it when replies cost more than quoted."""
    report: Callable[[Activity], None] = lambda activity: None
    """Tells the driver how far a long task has come. It may be called at any rate."""
