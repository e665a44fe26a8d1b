"""Every request passes here: the rate limit, the allowance, and the one layer of retries."""

from __future__ import annotations

import asyncio
import random
import re
import time
from collections.abc import Coroutine, Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from blind_earth.errors import ModelError
from blind_earth.grid import Point
from blind_earth.models.context import TaskContext
from blind_earth.models.hosted.checks import address_hint
from blind_earth.models.hosted.faults import LONGEST_WAIT, Cause, Fault
from blind_earth.models.hosted.prices import spending_of
from blind_earth.models.hosted.rate_limit import RateLimit
from blind_earth.models.hosted.replies import Completion
from blind_earth.models.hosted.request import ATTEMPTS, RequestSpec
from blind_earth.models.hosted.service import Service
from blind_earth.spec.keys import address, key_name, read_key
from blind_earth.spec.spending import Spending

if TYPE_CHECKING:
    from blind_earth.models.hosted.connection import EventLoop

FIRST_DELAY = 0.5
THROTTLED_ROUNDS = 10
"""With no answer in between, after which the service is given up for now."""
DEADLINE = 120.0
DEADLINE_PER_TOKEN = 0.1
FLEX_DEADLINE = 900.0
FLEX_THROTTLED_ROUNDS = 60
"""Flex often has no capacity. These take about an hour."""
GRACE = 2.0
"""Seconds that requests in flight get after a stop."""


class Transport:
    """The requests of one tile or preflight."""

    def __init__(
        self, loop: EventLoop, service: Service, context: TaskContext, is_flex: bool = False
    ) -> None:
        self._loop, self.service, self.context = loop, service, context
        self._is_flex = is_flex
        self._address, self._key = address(service.settings), read_key(service.settings)
        self.reply_ids = loop.reply_ids[self._address, service.settings.model]
        self.last_fault: Fault | None = None
        self._first_name: str | None = None
        self._in_flight: set[asyncio.Task[Any] | None] = set()

    @cached_property
    def rate_limit(self) -> RateLimit:
        """Looked up on the loop's thread, so that the tiles of a slot never get one each."""
        return self._loop.rate_limit(self.context.slot)

    async def run(self, jobs: Iterable[Coroutine[Any, Any, None]]) -> None:
        """Do the jobs at once, until they are done or the signal stops them."""
        tasks = [asyncio.create_task(job) for job in jobs]
        pending, give_up = set(tasks), None
        try:
            while pending:
                _, pending = await asyncio.wait(pending, timeout=0.1)
                if self.context.signal.stopped:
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
        self, spec: RequestSpec, point: Point, n: int, ticket: int
    ) -> Completion | Fault | None:
        """A reply, or the fault that retries did not mend. None if no attempt is allowed."""
        failures = 0
        while True:
            await self.rate_limit.enter(ticket, self.context.signal)
            try:
                result = await self._attempt(spec, point, n)
            finally:
                self.rate_limit.leave()
            if not isinstance(result, Fault):
                return result and await self._under_one_name(spec, result)
            fault = self.last_fault = result
            if fault.cause is Cause.THROTTLED:
                if self.rate_limit.refusals >= (
                    FLEX_THROTTLED_ROUNDS if self._is_flex else THROTTLED_ROUNDS
                ):
                    self.rate_limit.refusals = 0
                    return fault
            elif fault.cause in (Cause.PASSING, Cause.UNREACHABLE) and failures + 1 < ATTEMPTS:
                delay = FIRST_DELAY * 2**failures * random.uniform(0.75, 1.25)
                failures += 1
                await asyncio.sleep(max(delay, min(fault.wait or 0, LONGEST_WAIT)))
            else:
                return fault

    async def _attempt(self, spec: RequestSpec, point: Point, n: int) -> Completion | Fault | None:
        signal, allowance = self.context.signal, self.context.allowance
        settings, price = self.service.settings, self.service.price(spec)
        body = spec.body(settings.model, point, n)
        if self._is_flex:
            body = self.service.in_flex(spec, body)
        worst = spec.worst(price, n)
        reserved = max(worst or 0.0, self.context.worst, signal.dearest)
        if signal.stopped or not allowance.reserve(reserved):
            return None
        spent = Spending(1, cost=reserved, unpriced=int(worst is None))
        started = time.monotonic()
        self._in_flight.add(task := asyncio.current_task())
        try:
            deadline = FLEX_DEADLINE if self._is_flex else DEADLINE
            deadline += DEADLINE_PER_TOKEN * spec.max_tokens
            with self._loop.client(settings.provider, self._address, self._key) as client:
                result = await client.attempt(spec, body, deadline)
            result = self._as_flex(result) if self._is_flex else result
            if price and isinstance(result, Completion):
                price = price.times(self.service.tier_factor(result.tier))
            billed = not isinstance(result, Fault) or result.billed
            spent = spending_of(result.usage, price, spent if billed else Spending(1))
        finally:
            self._in_flight.discard(task)
            allowance.settle(reserved, spent)
        if spent.cost > reserved:
            signal.raise_dearest(spent.cost)
        if isinstance(result, Fault):
            if result.cause is Cause.THROTTLED:
                signal.pause(self.rate_limit.throttled(started, result.wait))
            return result
        self.rate_limit.answered(started)
        self.reply_ids.add(result)
        return replace(result, seconds=time.monotonic() - started)

    async def _under_one_name(self, spec: RequestSpec, reply: Completion) -> Completion:
        name = self._first_name = spec.served.model or self._first_name or reply.served.model
        if not self.service.routes or reply.served.model == name:
            return reply
        # That may fetch a list, and the reply is paid for, so a stop gives it time.
        self._in_flight.add(task := asyncio.current_task())
        try:
            served = await asyncio.to_thread(self.service.renamed, reply.served, name)
        finally:
            self._in_flight.discard(task)
        return replace(reply, served=served)

    def _as_flex(self, result: Completion | Fault) -> Completion | Fault:
        if isinstance(result, Fault):
            is_full = result.status == 503 and not result.billed
            return replace(result, cause=Cause.THROTTLED) if is_full else result
        is_sure = self.service.provider.keeps_flex and not result.tier
        return replace(result, tier="flex") if is_sure else result

    def _is_about_flex(self, fault: Fault) -> bool:
        return self._is_flex and bool(re.search("flex|service.tier", fault.detail.lower()))

    def is_fatal(self, fault: Fault) -> bool:
        """Whether every other cell would meet the same."""
        if fault.cause is Cause.REFUSED:
            return "logprob" in fault.detail.lower() or self._is_about_flex(fault)
        return fault.cause is not Cause.PASSING

    def error(self, fault: Fault, upstream: str | None = None, first: bool = False) -> ModelError:
        """A fault as the reason to stop, with the way on. `first` is for the preflight."""
        name = key_name(self.service.settings)
        again = "run the same command again"
        anew = "draw a new edition with --edition LABEL"
        fix = {
            Cause.KEY: f"Check {name}." if name else "Name the key's variable with --api-key-env.",
            Cause.WORKSPACE: "Set that variable, which goes to Anthropic's own address alone, or "
            "use a key that belongs to one workspace.",
            Cause.CREDIT: f"Add credit or raise the limit in the provider's billing, then {again}.",
            Cause.QUOTA: f"Raise the quota or wait for it, then {again}.",
            Cause.GONE: f"It is pinned to {upstream}. If that host does not return, {anew}."
            if upstream
            else "Check its name and address: it may have been retired.",
            Cause.NO_ROUTE: "Check --base-url.",
            Cause.MOVED: "No key follows a redirect: give the final address with --base-url.",
            Cause.REFUSED: f"One map cannot mix methods: {anew}, or use --mode sample.",
            Cause.THROTTLED: f"Lower --concurrency or set --rpm, and {again}.",
            Cause.UNREACHABLE: f"Check that {self._address} is up, and {again}.",
        }.get(fault.cause, f"Wait a little, and {again}.")
        if self._is_flex and fault.cause is Cause.THROTTLED:
            fix = f"Flex has had no capacity for long. Later, {again}, or leave out --tier."
        elif self._is_about_flex(fault):
            fix = "This model may have no flex tier. Leave out --tier, or try --tier batch."
        if first and fault.cause in (Cause.NO_ROUTE, Cause.GONE, Cause.PASSING):
            fix += address_hint(self.service.settings)
        reason = str(fault)
        message = f"{reason[0].upper()}{reason[1:]}. {fix}"
        return ModelError(message, fault.is_transient, gone=fault.cause is Cause.GONE)
