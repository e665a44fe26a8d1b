"""Every request passes through here: the pace, the allowance, and the one layer of retries."""

from __future__ import annotations

import asyncio
import random
import time
from collections.abc import Coroutine, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from blind_earth.errors import ModelError
from blind_earth.experiment import ModelSettings
from blind_earth.keys import address, key_name, read_key
from blind_earth.models.hosted import loose
from blind_earth.models.hosted.faults import LONGEST_WAIT, Fault, Kind
from blind_earth.models.hosted.prices import Price, Usage, read_usage
from blind_earth.models.hosted.recipe import Recipe
from blind_earth.models.protocol import Terms
from blind_earth.providers import PROVIDERS, Fields
from blind_earth.spending import Spending

if TYPE_CHECKING:
    from blind_earth.models.hosted.connection import Runner

ATTEMPTS = 4
FIRST_DELAY = 0.5
THROTTLED_ROUNDS = 10
"""With no answer in between, after which the service is given up for now."""
DEADLINE = 120.0
DEADLINE_PER_TOKEN = 0.1
GRACE = 2.0
"""Seconds that requests in flight get after a stop."""


@dataclass(frozen=True)
class Received:
    choices: list[Fields]
    usage: Usage
    seconds: float
    upstream: str | None
    model: str


class Line:
    """The requests of one tile or preflight."""

    def __init__(self, runner: Runner, settings: ModelSettings, terms: Terms) -> None:
        self.settings, self.terms = settings, terms
        self.pace = runner.pace(terms.seat)
        self.last_fault: Fault | None = None
        headers = PROVIDERS[settings.provider].headers
        self._endpoint = runner.endpoint(address(settings), read_key(settings), headers)
        self._in_flight: set[asyncio.Task[Any] | None] = set()

    async def run(self, jobs: Iterable[Coroutine[Any, Any, None]]) -> None:
        """Do the jobs at once, until they are done or the signal stops them."""
        tasks = [asyncio.create_task(job) for job in jobs]
        pending, give_up = set(tasks), None
        try:
            while pending:
                _, pending = await asyncio.wait(pending, timeout=0.1)
                if self.terms.signal.stopped:
                    give_up = give_up or time.monotonic() + GRACE
                    for task in pending:
                        if task not in self._in_flight or time.monotonic() > give_up:
                            task.cancel()
        finally:
            for task in pending:
                task.cancel()
        for error in [task.exception() for task in tasks if not task.cancelled()]:
            if error:
                raise error

    async def send(
        self, recipe: Recipe, price: Price | None, point: tuple[float, float], n: int, ticket: int
    ) -> Received | Fault | None:
        """A reply, or the fault that retries did not mend. None if the terms allow no attempt."""
        failures = 0
        fault = None
        while True:
            await self.pace.enter(ticket, self.terms.signal)
            try:
                result = await self._attempt(recipe, price, point, n)
            finally:
                self.pace.leave()
            if result is None and fault and fault.billed and not self.terms.signal.stopped:
                # Left unasked, a cell that always fails would be paid for again and again.
                return fault
            if not isinstance(result, Fault):
                return result
            fault = self.last_fault = result
            if fault.kind is Kind.THROTTLED:
                if self.pace.refusals >= THROTTLED_ROUNDS:
                    self.pace.refusals = 0
                    return fault
            elif fault.kind in (Kind.PASSING, Kind.UNREACHABLE) and failures + 1 < ATTEMPTS:
                delay = FIRST_DELAY * 2**failures * random.uniform(0.75, 1.25)
                failures += 1
                await asyncio.sleep(max(delay, min(fault.wait or 0, LONGEST_WAIT)))
            else:
                return fault

    async def _attempt(
        self, recipe: Recipe, price: Price | None, point: tuple[float, float], n: int
    ) -> Received | Fault | None:
        signal, allowance = self.terms.signal, self.terms.allowance
        body = recipe.body(self.settings.model, *point, n)
        worst = recipe.worst(price, n)
        reserved = max(worst or 0.0, self.terms.worst)
        if signal.stopped or not allowance.reserve(reserved):
            return None
        spent = Spending(1, cost=reserved, unpriced=int(worst is None))
        started = time.monotonic()
        self._in_flight.add(task := asyncio.current_task())
        try:
            deadline = DEADLINE + DEADLINE_PER_TOKEN * recipe.max_tokens
            reply, fault = await self._endpoint.attempt(recipe.path, body, deadline)
            usage = read_usage(reply)
            spent = _spending(usage, price, spent if not fault or fault.billed else Spending(1))
        finally:
            self._in_flight.discard(task)
            allowance.settle(reserved, spent)
        if fault:
            if fault.kind is Kind.THROTTLED:
                signal.pause(self.pace.throttled(started, fault.wait))
            return fault
        self.pace.answered(started)
        reply = reply[0] if isinstance(reply, list) else reply
        upstream, model = (loose.text(reply.get(name))[:100] for name in ("provider", "model"))
        return Received(
            reply["choices"], usage, time.monotonic() - started, upstream or None, model
        )

    def is_fatal(self, fault: Fault) -> bool:
        """Whether every other cell would meet the same."""
        if fault.kind is Kind.REFUSED:
            return "logprob" in fault.detail.lower()
        return fault.kind is not Kind.PASSING

    def error(self, fault: Fault, upstream: str | None = None) -> ModelError:
        """A fault as the reason to stop, with the way on."""
        name = key_name(self.settings)
        again = "run the same command again"
        anew = "draw a new edition with --edition LABEL"
        fix = {
            Kind.KEY: f"Check {name}." if name else "Name the key's variable with --api-key-env.",
            Kind.CREDIT: f"Add credit or raise the limit in the provider's billing, then {again}.",
            Kind.QUOTA: f"Raise the quota or wait for it, then {again}.",
            Kind.GONE: f"It is pinned to {upstream}. If that host does not return, {anew}."
            if upstream
            else "Check its name and address: it may have been retired.",
            Kind.MOVED: "No key follows a redirect: give the final address with --base-url.",
            Kind.REFUSED: f"One map cannot mix methods: {anew}, or use --mode sample.",
            Kind.THROTTLED: f"Lower --concurrency or set --rpm, and {again}.",
            Kind.UNREACHABLE: f"Check that {address(self.settings)} is up, and {again}.",
        }.get(fault.kind, f"Wait a little, and {again}.")
        transient = fault.kind in (Kind.THROTTLED, Kind.PASSING, Kind.UNREACHABLE)
        reason = str(fault)
        message = f"{reason[0].upper()}{reason[1:]}. {fix}"
        return ModelError(message, transient, gone=fault.kind is Kind.GONE)


def _spending(usage: Usage, price: Price | None, otherwise: Spending) -> Spending:
    cost = usage.cost
    if cost is None and usage.input is None:
        return otherwise
    tokens = usage.input or 0, usage.output or 0
    if cost is None and price:
        cost = price.of(*tokens)
    return Spending(1, *tokens, cost or 0.0, int(cost is None))
