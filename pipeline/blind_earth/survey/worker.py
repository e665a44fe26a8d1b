"""The part of the survey that runs on a Dask worker."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any

from distributed import Worker, get_worker, secede

from blind_earth.errors import BlindEarthError, InputError, ModelError
from blind_earth.models.protocol import Allowance, Model, Seat, Signal, Terms
from blind_earth.spending import Spending

Job = Callable[[Terms], Any]


@dataclass(frozen=True)
class Grant:
    """What a job may spend."""

    cost: float = math.inf
    requests: float = math.inf
    worst: float = 0.0


@dataclass(frozen=True)
class Result:
    """What a job returned or raised, with what it spent either way."""

    value: Any = None
    error: BlindEarthError | None = None
    spent: Spending = field(default_factory=Spending)
    dearest: float = 0.0

    def unwrap(self) -> Any:
        if self.error:
            raise self.error
        return self.value


class RelayedSignal(Signal):
    """Tells the driver, which passes the word to the other workers."""

    def __init__(self, worker: Worker, shift: str) -> None:
        super().__init__()
        self._worker, self._shift = worker, shift

    def stop(self) -> None:
        if not self.stopped:
            self._worker.log_event(self._shift, {"pause": None})
        super().stop()

    def pause(self, seconds: float) -> None:
        if seconds > self.paused_for + 0.05:
            self._worker.log_event(self._shift, {"pause": seconds})
        super().pause(seconds)


@dataclass
class _Shift:
    signal: Signal
    begun: set[str] = field(default_factory=set)


# By worker too, because workers that are threads share this module.
_shifts: dict[tuple[str, str], _Shift] = {}


def join(shift: str, dask_worker: Worker) -> None:
    _shifts.setdefault((dask_worker.id, shift), _Shift(RelayedSignal(dask_worker, shift)))


def hear(shift: str, pause: float | None, dask_worker: Worker) -> None:
    """Pause, or with None stop, without relaying it again."""
    if state := _shifts.get((dask_worker.id, shift)):
        if pause is None:
            Signal.stop(state.signal)
        else:
            Signal.pause(state.signal, pause)


def leave(shift: str, model: Model) -> None:
    _shifts.pop((get_worker().id, shift), None)
    model.release()


def execute(shift: str, key: str, job: Job, seat: Seat, grant: Grant, waits: bool) -> Result | None:
    """Run a job, at most once. None tells the driver that an earlier execution was lost."""
    state = _shifts.get((get_worker().id, shift))
    # Dask runs a task again when its result is lost, but its claim covers one execution.
    if state is None or key in state.begun:
        return None
    state.begun.add(key)
    if waits:
        # Hosted tiles must overlap even on a worker with one thread.
        secede()
    allowance = Allowance(grant.cost, grant.requests)
    value, error = None, None
    try:
        value = job(Terms(seat, state.signal, allowance, grant.worst))
    except (InputError, ModelError) as failure:
        # Without its traceback and cause, which may hold a client or a key.
        error = type(failure)(str(failure))
        error.__dict__.update(failure.__dict__)
    except Exception as failure:
        error = ModelError(f"A worker failed with {type(failure).__name__}: {failure}")
    return Result(value, error, allowance.spent, allowance.dearest)


def untermed(function: Callable[..., Any], arguments: tuple[Any, ...], terms: Terms) -> Any:
    """Make a job of a call that spends nothing."""
    return function(*arguments)


def lacking(models: list[Model]) -> str | None:
    """What this worker lacks for some models: an extra, or a key."""
    try:
        for model in models:
            model.check()
    except InputError as error:
        return str(error)
    return None


def library_versions(local: bool) -> dict[str, str]:
    versions = {}
    for name in ("blind-earth", *(("torch", "transformers") if local else ("openai",))):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
