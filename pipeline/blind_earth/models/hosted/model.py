"""A model behind an API."""

import math
import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib import import_module

from dask.system import CPU_COUNT

from blind_earth.grid import Integers, Point, Points
from blind_earth.models.batching import BatchSender
from blind_earth.models.context import Slot, TaskContext
from blind_earth.models.hosted.preflight import Preflight, samples_per_request
from blind_earth.models.hosted.served import Served
from blind_earth.models.hosted.service import Service
from blind_earth.models.hosted.tile_requests import TileRequests
from blind_earth.models.hosted.transport import Transport
from blind_earth.models.protocol import Call, Model, Outcome, Quote, Slots, Traits, Workers
from blind_earth.spec.experiment import Limits
from blind_earth.spec.keys import account_headers, account_variables, address, key_name, read_key
from blind_earth.spec.method import Method, Pins

REQUESTS_PER_WORKER = 32
"""About as many requests in flight as one process keeps up with."""
ANSWERS_AT_RISK = 3
"""Points in flight per unit of concurrency: all that a kill -9 can lose."""


class HostedModel(Model):
    """See `Model` for what each method promises. Only workers import the openai SDK."""

    def __init__(self, service: Service) -> None:
        self.settings, self._service = service.settings, service
        key = key_name(self.settings)
        account = account_variables(self.settings.base_url or service.provider.url)
        self.traits = Traits(
            billed=True,
            waits=True,
            # A run that the budget stops then still shows the whole globe.
            order="coarse to fine",
            packages=("openai",),
            keys=(key, *account.values()) if key else (),
            batched=self.settings.tier == "batch",
        )

    def identify(self, method: Method) -> Method:
        return self._service.identify(method)

    def quote(self, method: Method, pins: Pins | None, samples: int) -> list[Quote]:
        service = self._service
        quotes = []
        for spec in [service.pinned_spec(pins)] if pins else service.expected_specs(method):
            if not pins and spec.mode == "sample" and service.provider.n:
                spec = replace(spec, n=samples_per_request(samples), input_per_sample=False)
            quote, discount = spec.quote(service.price(spec), samples), service.discount(spec)
            cost, tiers = quote.cost and quote.cost * discount, service.cheaper_tiers(spec)
            quotes.append(replace(quote, cost=cost, discount=discount, cheaper_tiers=tiers))
        return quotes

    def divide(self, method: Method, pins: Pins | None, limits: Limits, workers: Workers) -> Slots:
        return RequestSlots(workers, limits, _import_sdk)

    def check(self) -> None:
        read_key(self.settings)
        account_headers(address(self.settings))

    def preflight(self, method: Method, context: TaskContext, places: Sequence[Point] = ()) -> Pins:
        from blind_earth.models.hosted.connection import run

        service, specs = self._service, self._service.trial_specs(method)
        return run(
            lambda loop: Preflight(Transport(loop, service, context), method, places).run(specs)
        )

    def join_pins(self, stored: Pins, found: Pins) -> Pins:
        ours = Served.from_pins(stored)
        theirs = self._service.renamed(Served.from_pins(found), ours.model)
        return ours.joined(theirs).pinned_in(stored)

    def check_pins(self, pins: Pins) -> None:
        self._service.check_name(Served.from_pins(pins))

    def advise(self, method: Method, pins: Pins | None, cells: int) -> list[str]:
        return self._service.advise(pins) if pins else []

    def confirm(self, method: Method, pins: Pins) -> None:
        self._service.confirm(method, pins)

    def ask(
        self, method: Method, pins: Pins, points: Points, draws: Integers, context: TaskContext
    ) -> Outcome:
        from blind_earth.models.hosted.connection import run

        service, is_flex = self._service, self.settings.tier == "flex"
        spec = service.sent_spec(pins)
        return run(
            lambda loop: TileRequests(
                Transport(loop, service, context, is_flex), pins, spec, points
            ).ask(draws)
        )

    def batch_sender(self) -> BatchSender:
        from blind_earth.models.hosted.batch.sender import HostedBatches

        return HostedBatches(self._service)

    def release(self) -> None:
        from blind_earth.models.hosted.connection import close_if_idle

        close_if_idle()


def _import_sdk() -> None:
    """That takes a second, during which the slot's share of the rate limit would go unused."""
    import_module("blind_earth.models.hosted.connection")


class RequestSlots:
    """See `Slots`. The shares stay as they are, whoever joins or dies."""

    def __init__(self, workers: Workers, limits: Limits, get_ready: Callable[[], None]) -> None:
        self._get_ready = get_ready
        wanted = min(CPU_COUNT, math.ceil(limits.concurrency / REQUESTS_PER_WORKER))
        count = max(1, min(workers.grow(wanted) or len(workers.hosts()), limits.concurrency))
        shares = [len(range(index, limits.concurrency, count)) for index in range(count)]
        self._slots = [
            Slot(
                uuid.uuid4().hex,
                index,
                concurrency=share,
                rpm=limits.rpm * share / limits.concurrency if limits.rpm else None,
            )
            for index, share in enumerate(shares)
        ]
        self.tile_cells = max(1, min(shares) // 2)

    def window(self, slot: Slot) -> int:
        return ANSWERS_AT_RISK * slot.concurrency // self.tile_cells

    def fill(self, taken: dict[Slot, str], hosts: Mapping[str, str], call: Call) -> None:
        for slot in self._slots:
            if hosts and slot not in taken:
                address = min(hosts, key=Counter(taken.values()).__getitem__)
                call(address, self._get_ready)
                taken[slot] = address
