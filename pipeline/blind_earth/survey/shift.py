"""The Dask loop: one model's jobs, fed to its seats through a bounded window."""

from __future__ import annotations

import asyncio
import concurrent.futures
import itertools
import threading
import time
import uuid
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from blind_earth.errors import InputError, ModelError
from blind_earth.models.protocol import Model, Seat, Terms
from blind_earth.progress import logger
from blind_earth.survey import worker
from blind_earth.survey.seating import Seating
from blind_earth.survey.worker import Grant, Job, Result

if TYPE_CHECKING:
    from distributed import Future

    from blind_earth.survey.crew import Crew

GRACE_SECONDS = 3.0
"""How long an interrupted run waits for the tiles in flight."""
REVIEW_SECONDS = 1.0
WORKERLESS_SECONDS = 120.0
DEATHS_IN_A_ROW = 4

T = TypeVar("T")


@dataclass(frozen=True)
class Task:
    """A job, what it may spend, and who gets its result. None is the result of a lost job."""

    job: Job
    receive: Callable[[Result | None], None]
    grant: Grant = Grant()  # noqa: RUF009  (frozen)


class Source(Protocol):
    def __call__(self) -> Task | None:
        """The next task, or None if there is none for now. With none in flight, that ends it."""


@dataclass(frozen=True)
class _Flight:
    task: Task
    seat: Seat


class Shift:
    """One model's time on the crew. Workers may join or die meanwhile."""

    def __init__(self, crew: Crew, model: Model, seating: Seating) -> None:
        self._crew, self._model, self._seating = crew, model, seating
        self._client = crew.client
        self._id = f"blind-earth-{uuid.uuid4().hex[:12]}"
        self._keys = (f"tile-{self._id[-12:]}{number:08x}" for number in itertools.count())
        self._seats: dict[Seat, str] = {}
        self._members: set[str] = set()
        self._unfit: set[str] = set()
        self._flights: dict[concurrent.futures.Future[Any], _Flight] = {}
        self._reviewed = self._staffed = time.monotonic()
        self._deaths = 0
        self.stopped = False

    @property
    def tile_cells(self) -> int:
        return self._seating.tile_cells

    def begin(self) -> None:
        self._client.subscribe_topic(self._id, self._relay)
        self._review()
        while not self._seats:
            time.sleep(0.2)
            self._review()

    def run(self, source: Source, interrupted: threading.Event | None = None) -> None:
        """Run tasks until the source is dry or the shift is stopped, and all are back."""
        deadline = None
        try:
            while True:
                if interrupted and interrupted.is_set() and deadline is None:
                    self.stop()
                    deadline = time.monotonic() + GRACE_SECONDS
                dry = self.stopped or not self._feed(source)
                if (dry and not self._flights) or (deadline and time.monotonic() > deadline):
                    return
                self._collect()
                if time.monotonic() - self._reviewed > REVIEW_SECONDS and deadline is None:
                    self._review()
        except BaseException:
            self.stop()
            raise
        finally:
            self._abandon(list(self._flights))

    def each(
        self,
        items: Iterable[T],
        job_for: Callable[[T], Job],
        receive: Callable[[T, Any], None],
        interrupted: threading.Event | None = None,
    ) -> None:
        """Run a free job for each item, again if its worker dies. A job's error is raised."""
        fresh = iter(items)
        lost: deque[T] = deque()

        def received(item: T, result: Result | None) -> None:
            if result is None:
                lost.append(item)
            else:
                receive(item, result.unwrap())

        def source() -> Task | None:
            for item in [lost.popleft()] if lost else fresh:
                return Task(job_for(item), partial(received, item))
            return None

        self.run(source, interrupted)

    def perform(self, job: Callable[[Terms], T]) -> T:
        """Run one free job on a seated worker."""
        values: list[T] = []
        self.each([job], lambda job: job, lambda _, value: values.append(value))
        if not values:
            raise ModelError("The model's work was stopped. Run the same command again.", True)
        return values[0]

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        value: T = self.perform(partial(worker.untermed, function, arguments))
        return value

    def stop(self) -> None:
        """Have workers return what they have, and start nothing new."""
        if not self.stopped:
            self.stopped = True
            self._in_background(self._tell(None))

    def end(self) -> None:
        """Free the workers' memory. It must not fail, as the cluster itself may be gone."""
        self.stop()
        with suppress(Exception):
            self._client.unsubscribe_topic(self._id)
            leave = partial(worker.leave, self._id, self._model)
            live = self._members & set(self._crew.hosts())
            leaving = [self._submit(address, next(self._keys), leave) for address in live]
            concurrent.futures.wait(leaving, timeout=10)

    def _feed(self, source: Source) -> bool:
        """Fill the window, emptiest seat first. False if the source ran dry."""
        load = Counter(flight.seat for flight in self._flights.values())
        while free := [seat for seat in self._seats if load[seat] < self._seating.window(seat)]:
            if (task := source()) is None:
                return False
            seat = min(free, key=lambda seat: load[seat] / self._seating.window(seat))
            fetch = self._launch(self._seats[seat], task.job, seat, task.grant)
            self._flights[fetch] = _Flight(task, seat)
            load[seat] += 1
        return True

    def _collect(self) -> None:
        if not self._flights:
            time.sleep(0.1)
        done, _ = concurrent.futures.wait(self._flights, 0.1, concurrent.futures.FIRST_COMPLETED)
        for fetch in done:
            flight, result = self._flights.pop(fetch), fetch.result()
            if result is not None:
                self._deaths = 0
            elif address := self._seats.get(flight.seat):
                self._dismiss({address})
            flight.task.receive(result)

    def _review(self) -> None:
        """Give up on the dead workers' tiles, and seat whoever is there now."""
        hosts = self._crew.hosts()
        self._dismiss(self._members - set(hosts))
        gone = [fetch for fetch, flight in self._flights.items() if self._is_orphan(flight)]
        self._abandon(gone)
        if self._deaths >= DEATHS_IN_A_ROW + len(self._members):
            raise ModelError(
                "Workers keep dying before they answer. If they lack memory, use fewer --workers, "
                "a smaller --dtype or a smaller model.",
                transient=True,
            )
        for address in set(hosts) - self._members - self._unfit:
            self._admit(address)
        members = {address: host for address, host in hosts.items() if address in self._members}
        with suppress(_WorkerLostError):
            self._seating.fill(self._seats, members, self._call_on)
        self._reviewed = time.monotonic()
        if self._seats:
            self._staffed = self._reviewed
        elif self._reviewed - self._staffed > WORKERLESS_SECONDS:
            raise ModelError(
                f"No fit Dask worker has been there for {WORKERLESS_SECONDS:.0f} seconds. "
                "Start one, then run the same command again.",
                transient=True,
            )

    def _is_orphan(self, flight: _Flight) -> bool:
        return flight.seat not in self._seats

    def _admit(self, address: str) -> None:
        if not self._crew.is_ours and (problem := self._crew.unfit(address, [self._model])):
            logger.warning("%s It is left out.", problem)
            self._unfit.add(address)
        elif self._crew.run(address, worker.join, self._id) is None:
            self._members.add(address)

    def _dismiss(self, addresses: set[str]) -> None:
        # Workers that go together count once: that is a cluster shrinking, not a model killing.
        self._deaths += bool(addresses)
        self._members -= addresses
        self._seats = {seat: at for seat, at in self._seats.items() if at not in addresses}

    def _abandon(self, fetches: list[concurrent.futures.Future[Any]]) -> None:
        for fetch in fetches:
            flight = self._flights.pop(fetch)
            result = None if fetch.cancel() else fetch.result()
            flight.task.receive(result)

    def _call_on(self, address: str, job: Job) -> Any:
        fetch = self._launch(address, job, Seat(), Grant())
        while not concurrent.futures.wait([fetch], 0.5).done:
            if address not in self._crew.hosts():
                fetch.cancel()
                raise _WorkerLostError
        if (result := fetch.result()) is None:
            raise _WorkerLostError
        if isinstance(result.error, InputError) and not self._crew.is_ours:
            raise InputError(f"On the Dask worker {address}: {result.error}")
        return result.unwrap()

    def _launch(
        self, address: str, job: Job, seat: Seat, grant: Grant
    ) -> concurrent.futures.Future[Any]:
        key = next(self._keys)
        call = partial(worker.execute, self._id, key, job, seat, grant, self._seating.waits)
        return self._submit(address, key, call)

    def _submit(
        self, address: str, key: str, call: Callable[[], Any]
    ) -> concurrent.futures.Future[Any]:
        future = self._client.submit(call, key=key, workers=[address])
        # Fetched on the client's own loop: a result that died with its worker never arrives.
        return self._in_background(_fetch(future))

    def _in_background(self, coroutine: Any) -> concurrent.futures.Future[Any]:
        loop: Any = self._client.loop
        return asyncio.run_coroutine_threadsafe(coroutine, loop.asyncio_loop)

    async def _relay(self, event: tuple[float, dict[str, Any]]) -> None:
        pause = event[1]["pause"]
        self.stopped = self.stopped or pause is None
        self._in_background(self._tell(pause))

    async def _tell(self, pause: float | None) -> None:
        with suppress(Exception):
            workers = list(self._members)
            await self._client.run(worker.hear, self._id, pause, workers=workers, on_error="ignore")


class _WorkerLostError(Exception):
    pass


async def _fetch(future: Future[Any]) -> Any:
    from distributed import KilledWorker

    try:
        return await future
    except asyncio.CancelledError:
        # Not at once: Dask may be starting to gather it, and would log a traceback.
        asyncio.get_running_loop().call_later(1, future.release)
        raise
    except (KilledWorker, concurrent.futures.CancelledError, OSError):
        return None
    except Exception as error:
        return Result(error=ModelError(f"Dask could not run a tile: {error!r}"))
