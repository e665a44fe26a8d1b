"""The local engine with nothing round it: one process for each core, as the product runs it."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from blind_earth.answers.records import Answers
from blind_earth.grid import Grid, Points
from blind_earth.models.context import Slot, TaskContext
from blind_earth.models.local.machine import cores
from blind_earth.models.local.model import LocalModel
from blind_earth.spec.experiment import DEFAULT_MODEL, ModelSettings
from blind_earth.spec.method import Method, Pins
from blind_earth.spec.question import Question

GRID = Grid.from_bbox(step=2)
MODEL = LocalModel(ModelSettings(id=DEFAULT_MODEL))
ONE_THREAD = TaskContext(Slot(threads=1))


def row(number: int, grid: Grid = GRID) -> Points:
    return grid.points(grid.cells_of(range(number, number + 1)))


def spread_rows(count: int, grid: Grid = GRID) -> list[int]:
    """Rows from pole to pole, in an order that keeps neighbours apart."""
    return [(7 + 37 * turn) % grid.rows for turn in range(count)]


@cache
def local_model(name: str) -> LocalModel:
    return LocalModel(ModelSettings(id=name))


@cache
def settled(
    question: Question, name: str = DEFAULT_MODEL, dtype: str | None = None
) -> tuple[Method, Pins]:
    method = Method(model=name, question=question, dtype=dtype)
    return method, local_model(name).preflight(method, ONE_THREAD)


def ask(
    points: Points, question: Question, name: str = DEFAULT_MODEL, dtype: str | None = None
) -> Answers:
    """All of them, although a slow model returns after each pass."""
    answers = Answers.unasked(points, question.answer_kind.width)
    while len(left := np.flatnonzero(~answers.answered)):
        outcome = local_model(name).ask(
            *settled(question, name, dtype), points[left], np.ones_like(left), ONE_THREAD
        )
        if outcome.error or outcome.notes:
            raise RuntimeError(outcome.error or outcome.notes)
        answers.logprobs[left], answers.status[left] = (
            outcome.answers.logprobs,
            outcome.answers.status,
        )
        answers.values.update({left[at]: one for at, one in outcome.answers.values.items()})
        answers.replies.update({left[at]: one for at, one in outcome.answers.replies.items()})
    return answers


def log_odds(answers: Answers) -> Any:
    return answers.logprobs[:, 0] - answers.logprobs[:, 1]


def _timed(job: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = job(*arguments)
    return time.perf_counter() - start, result


class Processes:
    def __init__(self, pools: Sequence[ProcessPoolExecutor]) -> None:
        self._pools = pools

    def __len__(self) -> int:
        return len(self._pools)

    def run(self, job: Callable[..., Any], each: Sequence[Any], *more: Any) -> list[Any]:
        """Give each process one item at the same time. Returns (seconds, result) for each."""
        pairs = zip(self._pools, each, strict=True)
        futures = [pool.submit(_timed, job, item, *more) for pool, item in pairs]
        return [future.result() for future in futures]

    def rate(self, job: Callable[..., Any], tiles: Sequence[Points], *more: Any) -> float:
        """Cells a second, when each process does one tile."""
        timings = self.run(job, tiles, *more)
        return sum(len(tile) / seconds for tile, (seconds, _) in zip(tiles, timings, strict=True))

    def warm(self, job: Callable[..., Any], *more: Any) -> None:
        self.run(job, [row(0)[:10]] * len(self), *more)


def _one_thread() -> None:
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")


@contextlib.contextmanager
def processes() -> Iterator[Processes]:
    spawn = multiprocessing.get_context("spawn")
    with contextlib.ExitStack() as stack:
        pools = [ProcessPoolExecutor(1, spawn, _one_thread) for _ in range(cores())]
        yield Processes([stack.enter_context(pool) for pool in pools])
