"""The Dask loop: one model's jobs, fed to its slots through a bounded window."""

import asyncio
import concurrent.futures
import itertools
import math
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar, cast

from distributed import Client, Future, KilledWorker

from blind_earth.errors import InputError, ModelError
from blind_earth.execution import worker
from blind_earth.execution.dask_internals import on_client_loop
from blind_earth.execution.worker import Grant, Job, TaskResult
from blind_earth.models.context import Slot, TaskContext
from blind_earth.models.protocol import Model, Slots
from blind_earth.progress import Activity, logger

GRACE_SECONDS = 3.0
"""How long an interrupted run waits for the tiles in flight."""
REVIEW_SECONDS = 1.0
WORKERLESS_SECONDS = 120.0
DEATHS_IN_A_ROW = 4

T = TypeVar("T")
Fetch = concurrent.futures.Future[Any]
"""A task's result on its way to the driver."""


@dataclass(frozen=True)
class Task:
    """A job, what it may spend, and who gets its result. None is the result of a lost job."""

    job: Job
    receive: Callable[[TaskResult | None], None]
    grant: Grant = Grant()


class _Sent(NamedTuple):
    task: Task
    slot: Slot
    key: str


NextTask = Callable[[], Task | None]
"""Gives None if there is no task for now. With none in flight, that ends the run."""


class Pool(Protocol):
    """What a dispatcher needs of `WorkerPool`."""

    is_ours: bool

    @property
    def client(self) -> Client: ...

    def hosts(self) -> dict[str, str]: ...

    def unfit(self, address: str, models: Sequence[Model]) -> str | None: ...

    def run(self, address: str, function: Any, *arguments: Any) -> Any: ...


class Dispatcher:
    """Sends one model's tasks to the pool's workers, which may join or die meanwhile."""

    def __init__(self, pool: Pool, model: Model, slots: Slots) -> None:
        self._pool, self.model, self._slots = pool, model, slots
        self._client = pool.client
        self._topic = f"blind-earth-{uuid.uuid4().hex[:12]}"
        self._keys = (f"tile-{self._topic[-12:]}{number:08x}" for number in itertools.count())
        self._taken: dict[Slot, str] = {}
        self._members: set[str] = set()
        self._unfit: set[str] = set()
        self._in_flight: dict[Fetch, _Sent] = {}
        self._activities: dict[str, Activity] = {}
        """The latest that each task has reported, by its Dask key."""
        self._reviewed = self._last_served = time.monotonic()
        self._deaths = 0
        self.stopped = False
        self.dearest = 0.0
        """The latest `Signal.dearest` of any worker, which is known before its tile is back."""

    @property
    def tile_cells(self) -> int:
        return self._slots.tile_cells

    def tile_cells_for(self, cells: int) -> int:
        """A map of little more than a tile is cut evenly, lest one worker get nearly all of it."""
        sharing = sum(bool(slot.cores) for slot in self._taken)
        is_small = self.tile_cells < cells < sharing * self.tile_cells
        return math.ceil(cells / sharing) if is_small else self.tile_cells

    def begin(self) -> None:
        """Wait until a worker has a slot."""
        try:
            self._client.subscribe_topic(self._topic, self._relay)
            self._review()
            while not self._taken:
                time.sleep(0.2)
                self._review()
        except BaseException:
            self.stop()
            raise

    def run(
        self,
        next_task: NextTask,
        interrupted: threading.Event | None = None,
        observe: Callable[[list[Activity]], None] = lambda activities: None,
    ) -> None:
        """Run tasks until there are no more or the dispatcher is stopped, and all are back."""
        deadline = None
        try:
            while True:
                if interrupted and interrupted.is_set() and deadline is None:
                    self.stop()
                    deadline = time.monotonic() + GRACE_SECONDS
                dry = self.stopped or not self._feed(next_task)
                if (dry and not self._in_flight) or (deadline and time.monotonic() > deadline):
                    return
                self._collect()
                observe(self._current_activities())
                if time.monotonic() - self._reviewed > REVIEW_SECONDS and deadline is None:
                    self._review()
        except BaseException:
            self.stop()
            raise
        finally:
            self._abandon(list(self._in_flight))

    def run_once(self, task: Task, interrupted: threading.Event | None = None) -> TaskResult | None:
        results: list[TaskResult | None] = [None]

        def receive(result: TaskResult | None) -> None:
            task.receive(result)
            results.append(result)

        self.run(partial(next, iter([replace(task, receive=receive)]), None), interrupted)
        return results[-1]

    def perform(self, job: Callable[[TaskContext], T]) -> T:
        """Run one free job, again if its worker dies. Its error is raised."""
        while not self.stopped:
            if result := self.run_once(Task(job, lambda _: None)):
                return cast(T, result.unwrap())
        raise ModelError("The model's work was stopped. Run the same command again.", True)

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        return self.perform(lambda _: function(*arguments))

    def stop(self) -> None:
        """Have workers return what they have, and start nothing new."""
        if not self.stopped:
            self.stopped = True
            on_client_loop(self._client, self._broadcast("stop"))

    def end(self) -> None:
        """Free the workers' memory. It must not fail, as the cluster itself may be gone."""
        self.stop()
        with suppress(Exception):
            self._client.unsubscribe_topic(self._topic)
            leave = partial(worker.leave, self._topic, self.model)
            live = self._members & set(self._pool.hosts())
            leaving = [self._submit(address, next(self._keys), leave) for address in live]
            concurrent.futures.wait(leaving, timeout=10)

    def _feed(self, next_task: NextTask) -> bool:
        """Fill the window, emptiest slot first. False if the tasks ran out."""
        load = Counter(sent.slot for sent in self._in_flight.values())
        is_idle, has_more, waiting = not load, True, []
        while free := [slot for slot in self._taken if load[slot] < self._slots.window(slot)]:
            if (task := next_task()) is None:
                has_more = False
                break
            slot = min(free, key=lambda slot: load[slot] / self._slots.window(slot))
            load[slot] += 1
            if slot.cores:
                waiting.append((task, slot))
            else:
                self._send(task, slot, slot)
        for task, slot in waiting:
            # These tasks are all that there is, so they share the cores of the idle workers.
            threads = slot.cores // len(load) if is_idle and not has_more else 0
            self._send(task, slot, replace(slot, threads=max(threads, slot.threads or 1)))
        return has_more

    def _send(self, task: Task, slot: Slot, given: Slot) -> None:
        key = next(self._keys)
        fetch = self._launch(self._taken[slot], key, task.job, given, task.grant)
        self._in_flight[fetch] = _Sent(task, slot, key)

    def _collect(self) -> None:
        if not self._in_flight:
            time.sleep(0.1)
        done, _ = concurrent.futures.wait(self._in_flight, 0.1, concurrent.futures.FIRST_COMPLETED)
        for fetch in done:
            (task, slot, key), result = self._in_flight.pop(fetch), fetch.result()
            self._activities.pop(key, None)
            if result is not None:
                self._deaths = 0
            elif address := self._taken.get(slot):
                self._drop_workers({address})
            task.receive(result)

    def _current_activities(self) -> list[Activity]:
        reported = (self._activities.get(sent.key) for sent in self._in_flight.values())
        return [activity for activity in reported if activity]

    def _review(self) -> None:
        """Give up on the dead workers' tiles, and give slots to whoever is there now."""
        hosts = self._pool.hosts()
        self._drop_workers(self._members - set(hosts))
        self._abandon([f for f, sent in self._in_flight.items() if sent.slot not in self._taken])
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
            self._slots.fill(self._taken, members, self._call_on)
        self._reviewed = time.monotonic()
        if self._taken:
            self._last_served = self._reviewed
        elif self._reviewed - self._last_served > WORKERLESS_SECONDS:
            raise ModelError(
                f"No fit Dask worker has been there for {WORKERLESS_SECONDS:.0f} seconds. "
                "Start one, then run the same command again.",
                transient=True,
            )

    def _admit(self, address: str) -> None:
        if not self._pool.is_ours and (problem := self._pool.unfit(address, [self.model])):
            logger.warning("%s It is left out.", problem)
            self._unfit.add(address)
        elif self._pool.run(address, worker.join, self._topic) is None:
            self._members.add(address)

    def _drop_workers(self, addresses: set[str]) -> None:
        # Workers that go together count once: that is a cluster shrinking, not a model killing.
        self._deaths += bool(addresses)
        self._members -= addresses
        self._taken = {slot: at for slot, at in self._taken.items() if at not in addresses}

    def _abandon(self, fetches: list[Fetch]) -> None:
        for fetch in fetches:
            task = self._in_flight.pop(fetch).task
            task.receive(None if fetch.cancel() else fetch.result())

    def _call_on(self, address: str, function: Callable[[], Any]) -> Any:
        fetch = self._launch(address, next(self._keys), lambda _: function(), Slot(), Grant())
        while not concurrent.futures.wait([fetch], 0.5).done:
            if address not in self._pool.hosts():
                fetch.cancel()
                raise _WorkerLostError
        if (result := fetch.result()) is None:
            raise _WorkerLostError
        if isinstance(result.error, InputError) and not self._pool.is_ours:
            raise InputError(f"On the Dask worker {address}: {result.error}")
        return result.unwrap()

    def _launch(self, address: str, key: str, job: Job, slot: Slot, grant: Grant) -> Fetch:
        call = partial(worker.execute, self._topic, key, job, slot, grant, self.model.traits.waits)
        return self._submit(address, key, call)

    def _submit(self, address: str, key: str, call: Callable[[], Any]) -> Fetch:
        future = self._client.submit(call, key=key, workers=[address])
        return on_client_loop(self._client, result_of(future))

    async def _relay(self, event: tuple[float, dict[str, Any]]) -> None:
        if "activity" in (message := event[1]):
            self._activities[message["key"]] = Activity(**message["activity"])
            return
        call, arguments = message["call"], message["arguments"]
        self.stopped = self.stopped or call == "stop"
        if call == "raise_dearest":
            self.dearest = max(self.dearest, *arguments)
        on_client_loop(self._client, self._broadcast(call, arguments))

    async def _broadcast(self, call: str, arguments: Sequence[float] = ()) -> None:
        with suppress(Exception):
            workers = list(self._members)
            await self._client.run(
                worker.receive_signal,
                self._topic,
                call,
                arguments,
                workers=workers,
                on_error="ignore",
            )


class _WorkerLostError(Exception):
    pass


async def result_of(future: "Future[Any]") -> Any:
    """None if it was lost. Await it on the client's loop, and give up on it at any moment."""
    try:
        # Dask gathers several results in one request, which cancelling would end for them all.
        return await asyncio.shield(_awaited(future))
    except asyncio.CancelledError:
        # Not at once: Dask may be starting to gather it, and would log a traceback.
        asyncio.get_running_loop().call_later(1, future.release)
        raise


async def _awaited(future: "Future[Any]") -> Any:
    try:
        return await future
    except (KilledWorker, concurrent.futures.CancelledError, OSError):
        return None
    except Exception as error:
        return TaskResult(error=ModelError(f"Dask could not run a tile: {error!r}"))
