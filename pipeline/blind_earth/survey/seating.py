"""Which workers serve a model, and with what share of the cores or of the pace."""

from __future__ import annotations

import uuid
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from blind_earth.experiment import Limits
from blind_earth.method import Method, Pins
from blind_earth.models.protocol import Model, Room, Seat
from blind_earth.survey.worker import Job, untermed

if TYPE_CHECKING:
    from blind_earth.survey.crew import Crew

ANSWERS_AT_RISK = 4
"""Points in flight per unit of concurrency: all that a kill -9 can lose."""

Call = Callable[[str, Job], Any]


class Seating(Protocol):
    waits: bool
    """Whether tiles mostly wait for the network."""
    tile_cells: int

    def window(self, seat: Seat) -> int:
        """How many tiles a seat may have in flight."""

    def fill(self, taken: dict[Seat, str], hosts: Mapping[str, str], call: Call) -> None:
        """Give free seats to live workers, by adding to `taken`."""


class LocalSeating:
    """One seat per copy of the model that a machine has room for."""

    waits = False

    def __init__(self, crew: Crew, model: Model, method: Method, pins: Pins | None) -> None:
        self._crew = crew
        self._measure = partial(untermed, model.room, (method, pins))
        self._rooms: dict[str, Room] = {}
        self.tile_cells = 1

    def window(self, seat: Seat) -> int:
        # The second tile waits on the worker, so that it never idles for the driver.
        return 2

    def fill(self, taken: dict[Seat, str], hosts: Mapping[str, str], call: Call) -> None:
        for address, host in hosts.items():
            if address in taken.values():
                continue
            if host not in self._rooms:
                self._rooms[host] = call(address, self._measure)
                self.tile_cells = min(room.tile_cells for room in self._rooms.values())
            room = self._rooms[host]
            workers = self._crew.grow(room.copies) or Counter(hosts.values())[host]
            used = {seat.index for seat, seated in taken.items() if hosts[seated] == host}
            if free := set(range(room.copies)) - used:
                threads = max(1, room.cores // min(room.copies, workers))
                taken[Seat(address, min(free), threads)] = address


class HostedSeating:
    """A fixed set of seats whose shares add up to the limits, whoever joins or dies."""

    waits = True

    def __init__(self, model: Model, method: Method, limits: Limits, workers: int) -> None:
        self._get_ready = partial(untermed, model.room, (method, None))
        count = max(1, min(workers, limits.concurrency))
        shares = [len(range(index, limits.concurrency, count)) for index in range(count)]
        self._seats = [
            Seat(
                uuid.uuid4().hex,
                index,
                concurrency=share,
                rpm=limits.rpm * share / limits.concurrency if limits.rpm else None,
            )
            for index, share in enumerate(shares)
        ]
        self.tile_cells = max(1, min(shares) // 2)

    def window(self, seat: Seat) -> int:
        return ANSWERS_AT_RISK * seat.concurrency // self.tile_cells

    def fill(self, taken: dict[Seat, str], hosts: Mapping[str, str], call: Call) -> None:
        for seat in self._seats:
            if hosts and seat not in taken:
                address = min(hosts, key=Counter(taken.values()).__getitem__)
                call(address, self._get_ready)
                taken[seat] = address
