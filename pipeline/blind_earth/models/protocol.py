"""What the survey needs of a model, and what a model may expect of the survey."""

from __future__ import annotations

import math
import threading
import time
from dataclasses import dataclass, field
from typing import Protocol

from blind_earth.answers.records import Answers
from blind_earth.errors import ModelError
from blind_earth.grid import Integers, Points
from blind_earth.method import Method, Pins
from blind_earth.spending import Spending


class Signal:
    """Stop and back-off, shared by a model's tiles. No call blocks.

    This one reaches a single process; the survey's subclass relays to every worker.
    """

    def __init__(self) -> None:
        self.stopped = False
        self._resume_at = 0.0

    def stop(self) -> None:
        """Start no new request or batch. What is in flight is finished and returned."""
        self.stopped = True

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
            if self._requests < 1 or max(worst, self.dearest) > self._cost + 1e-12:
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
class Seat:
    """One worker's share of a model's work. Tiles of one seat run at once and share its pace."""

    id: str = "only"
    index: int = 0
    """Counts the seats on one machine from 0, to choose a GPU."""
    threads: int | None = None
    """CPU threads for a local model; None leaves the process's own setting."""
    concurrency: int = 1
    rpm: float | None = None


@dataclass(frozen=True)
class Terms:
    """The terms on which a worker asks."""

    seat: Seat = Seat()
    signal: Signal = field(default_factory=Signal)
    allowance: Allowance = field(default_factory=Allowance)
    worst: float = 0.0
    """The least to reserve per request: the driver raises it when replies cost more than quoted."""


@dataclass(frozen=True)
class Quote:
    """What one cell will take. Costs are USD, and None where the price is unknown."""

    mode: str
    requests: int = 0
    """Per cell, with all its samples; 0 for a local model."""
    cost: float | None = 0.0
    """Expected, per cell."""
    worst: float | None = 0.0
    """The most that one request can cost."""
    seconds: float | None = None
    """Per request, as the preflight measured."""


@dataclass(frozen=True)
class Room:
    """What one machine has for a local model."""

    copies: int
    """How many copies fit and can work at once: at least 1."""
    cores: int
    tile_cells: int


@dataclass(frozen=True)
class Outcome:
    """A tile's result. After an error it still holds every answer received."""

    answers: Answers
    error: ModelError | None = None
    notes: tuple[str, ...] = ()


class Model(Protocol):
    """Settings only, so it pickles. Weights and clients are opened in the worker, once.

    Failures are an InputError where the user must change something, and else a ModelError.
    """

    def identify(self, method: Method) -> Method:
        """On the driver: add digests, and drop local paths. Quick; asks and loads no model."""

    def quote(self, method: Method, pins: Pins | None, samples: int) -> list[Quote]:
        """On the driver, with no key: one quote per mode that may still be chosen."""

    def key_names(self) -> list[str]:
        """The environment variables that a worker reads for this model."""

    def check(self) -> None:
        """On a worker: raise InputError if an extra or a key is missing. Quick; no request."""

    def room(self, method: Method, pins: Pins | None) -> Room | None:
        """On a worker, before loading: raise InputError if it cannot be had or cannot fit.

        A hosted model only gets ready, and returns None.
        """

    def preflight(self, method: Method, terms: Terms) -> Pins:
        """On a worker, once in a method's life: find out how it will be asked."""

    def confirm(self, method: Method, pins: Pins) -> None:
        """Before a run spends, with no key: raise ModelError if what was pinned is gone."""

    def ask(
        self, method: Method, pins: Pins, points: Points, draws: Integers, terms: Terms
    ) -> Outcome:
        """On a worker: answer the points, taking `draws` samples of each if sampling.

        Points that the signal or the allowance cut off stay NOT_ASKED, or get fewer samples.
        """

    def release(self) -> None:
        """On a worker: free the weights or close the client."""
