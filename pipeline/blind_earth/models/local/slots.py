"""Dividing a local model's work: one slot per copy that a machine can hold."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from blind_earth.models.context import Slot
from blind_earth.models.protocol import Call, Workers


@dataclass(frozen=True)
class Capacity:
    """What one machine has for a model."""

    copies: int
    """How many copies fit and can work at once: at least 1."""
    cores: int
    tile_cells: int


class MachineSlots:
    """See `Slots`. `measure` runs on one worker of each machine."""

    def __init__(self, workers: Workers, measure: Callable[[], Capacity]) -> None:
        self._workers, self._measure = workers, measure
        self._capacities: dict[str, Capacity] = {}
        self.tile_cells = 1

    def window(self, slot: Slot) -> int:
        # The second tile waits on the worker, so that it never idles for the driver.
        return 2

    def fill(self, taken: dict[Slot, str], hosts: Mapping[str, str], call: Call) -> None:
        for address, host in hosts.items():
            if address in taken.values():
                continue
            if host not in self._capacities:
                self._capacities[host] = call(address, self._measure)
                self.tile_cells = min(one.tile_cells for one in self._capacities.values())
            capacity = self._capacities[host]
            workers = self._workers.grow(capacity.copies) or Counter(hosts.values())[host]
            used = {slot.index for slot, worker in taken.items() if hosts[worker] == host}
            if free := set(range(capacity.copies)) - used:
                threads = max(1, capacity.cores // min(capacity.copies, workers))
                taken[Slot(address, min(free), threads)] = address
