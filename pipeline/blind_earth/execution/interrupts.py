"""Ctrl-C and its like. The driver holds them back while it saves answers; workers ignore them."""

import signal
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

INTERRUPTS = tuple(
    signal.Signals[name]
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
    if hasattr(signal, name)
)
REPEAT_SECONDS = 0.5
"""A Ctrl-C that follows sooner is the same one, passed on by a program such as make."""

Handler = Callable[[int, FrameType | None], object]


@contextmanager
def deferred_interrupts() -> Iterator[threading.Event]:
    """Yield an event that the first signal sets. It takes its usual effect when the block ends.

    A second Ctrl-C takes effect at once. Other signals often come twice unasked.
    """
    interrupted = threading.Event()
    received: list[tuple[int, float]] = []

    def hold(number: int, frame: FrameType | None) -> None:
        received.append((number, time.monotonic()))
        interrupted.set()
        if number == signal.SIGINT and time.monotonic() - received[0][1] > REPEAT_SECONDS:
            received.clear()
            raise KeyboardInterrupt

    try:
        with _handling(INTERRUPTS, hold):
            yield interrupted
    finally:
        if received:
            signal.raise_signal(received[0][0])


@contextmanager
def like_ctrl_c() -> Iterator[list[int]]:
    """A signal that would end the process at once raises KeyboardInterrupt. Yields those met."""
    received: list[int] = []

    def interrupt(number: int, frame: FrameType | None) -> None:
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt

    with _handling([n for n in INTERRUPTS if signal.getsignal(n) == signal.SIG_DFL], interrupt):
        yield received


@contextmanager
def unwinding_first() -> Iterator[None]:
    """As `like_ctrl_c`, but the signal then ends the process, as its program would expect."""
    received: list[int] = []
    try:
        with like_ctrl_c() as received:
            yield
    finally:
        if received:
            signal.raise_signal(received[0])


@contextmanager
def _handling(numbers: Collection[int], handler: Handler) -> Iterator[None]:
    """Signals that are ignored, as SIGHUP is under nohup, stay so."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in numbers:
                if signal.getsignal(number) not in (None, signal.SIG_IGN):
                    stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


def dask_setup(worker: object) -> None:
    """Dask calls this in each of our own workers, so that the driver can wind them down."""
    for number in INTERRUPTS:
        signal.signal(number, signal.SIG_IGN)
