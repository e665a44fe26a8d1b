"""The one model that a process holds in memory."""

from __future__ import annotations

import contextlib
import gc
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from blind_earth.models.context import Slot
from blind_earth.models.local import machine
from blind_earth.models.local.checkpoint import Checkpoint
from blind_earth.models.local.slots import Capacity

if TYPE_CHECKING:
    from blind_earth.models.local.engine.answering import Engine


@dataclass(frozen=True)
class _Resident:
    checkpoint: Checkpoint
    device: str
    capacity: Capacity
    engine: Engine


_lock = threading.RLock()
_resident: _Resident | None = None


def _holding(checkpoint: Checkpoint, device: str) -> _Resident | None:
    held = _resident
    return held if held and (held.checkpoint, held.device) == (checkpoint, device) else None


def capacity(checkpoint: Checkpoint, device: str) -> Capacity:
    with _lock:
        # Once the copies are loaded, the memory that they take is no longer free.
        if held := _holding(checkpoint, device):
            return held.capacity
        release()
        name, size = checkpoint.model.name, checkpoint.size(device)
        return machine.capacity(name, size, checkpoint.dtype, device)


@contextlib.contextmanager
def engine(checkpoint: Checkpoint, device: str, slot: Slot) -> Iterator[Engine]:
    """The loaded model, for one thread at a time."""
    global _resident
    import torch

    with _lock:
        if slot.threads:
            torch.set_num_threads(slot.threads)  # holds for the calling thread only
        if not _holding(checkpoint, device):
            release()
            _resident = _load(checkpoint, device, slot)
        assert _resident
        yield _resident.engine


def _load(checkpoint: Checkpoint, device: str, slot: Slot) -> _Resident:
    from blind_earth.models.local.engine.answering import Engine
    from blind_earth.models.local.engine.tuning import tune

    size = checkpoint.size(device)
    found = machine.capacity(checkpoint.model.name, size, checkpoint.dtype, device)
    network = checkpoint.network(machine.place(size, device, slot.index))
    tune(network)
    machine.return_freed_memory()
    machine.keep_freed_memory()
    return _Resident(checkpoint, device, found, Engine(network, checkpoint.tokenizer()))


def release() -> None:
    global _resident
    with _lock:
        if _resident is None:
            return
        device, _resident = _resident.device, None
        gc.collect()
        if device != "cpu":
            getattr(sys.modules["torch"], device.partition(":")[0]).empty_cache()
        machine.return_freed_memory()
