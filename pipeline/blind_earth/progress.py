"""How a run tells what it is doing. Display is the caller's business."""

import logging
import operator
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ParamSpec, Protocol, TypeVar

logger = logging.getLogger("blind_earth")

P = ParamSpec("P")
T = TypeVar("T")

QUIET_SECONDS = 4.0


@dataclass(frozen=True)
class Activity:
    """How far a worker has come with a tile that takes long."""

    cells: float = 0
    """The work that is done, in cells' worth. None of it is stored yet."""
    cells_a_second: float = 0
    downloaded: int = 0
    download_size: int = 0
    """In bytes, while it downloads the model."""


class Progress:
    """Logs to the `blind_earth` logger. Subclass it to show more."""

    def __init__(self) -> None:
        self._warned: set[str] = set()

    def start(self, name: str, done: int, total: int) -> None:
        """Work on a map begins or goes on, with so many of its cells done."""

    def advance(self, cells: int) -> None:
        """More cells of that map are done."""

    def observe(self, activities: Sequence[Activity]) -> None:
        """What the workers are in the middle of now."""

    def finish(self) -> None:
        """Work on that map ends, for now or for good."""

    def complete(self, name: str) -> None:
        """A map needs nothing more, though an adaptive one has not asked every cell."""

    def tell(self, text: str) -> None:
        logger.info(text)

    def warn(self, text: str) -> None:
        logger.warning(text)

    def alarm(self, text: str) -> None:
        """A warning that must not pass for a note."""
        self.warn(text)

    def through(self, steps: Iterable[T], total: int, what: str) -> Iterator[T]:
        """Yield the steps of some work, and tell now and then how far it is, if it takes long."""
        told = time.monotonic()
        for done, step in enumerate(steps, 1):
            yield step
            if done < total and time.monotonic() - told >= QUIET_SECONDS:
                self.tell(f"{what}: {done:,} of {total:,}")
                told = time.monotonic()

    def tell_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.tell(text)

    def warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.warn(text)


class RunStage(Protocol):
    """Calls a stage. The flows make it a Prefect task that has the function's name."""

    def __call__(self, stage: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T: ...


directly: RunStage = operator.call
