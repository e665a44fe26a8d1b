"""Holding Ctrl-C and SIGTERM back while answers are being saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def deferred_interrupts() -> Iterator[threading.Event]:
    """Yield an event that the first signal sets. It takes its usual effect when the block ends.

    A second signal takes effect at once.
    """
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield interrupted
        return
    received: list[int] = []
    previous = {
        number: handler
        for number in (signal.SIGINT, signal.SIGTERM)
        if (handler := signal.getsignal(number)) not in (None, signal.SIG_IGN)
    }

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def hold(number: int, frame: FrameType | None) -> None:
        received.append(number)
        interrupted.set()
        restore()

    for number in previous:
        signal.signal(number, hold)
    try:
        yield interrupted
    finally:
        restore()
        if received:
            signal.raise_signal(received[0])
