"""Sending the requests of one tile, until each cell has the replies that it needs."""

from blind_earth.errors import ModelError
from blind_earth.grid import Integers, Points
from blind_earth.models.hosted.collector import Collector
from blind_earth.models.hosted.replies import Completion
from blind_earth.models.hosted.request import RequestSpec
from blind_earth.models.hosted.transport import Transport
from blind_earth.models.protocol import Outcome
from blind_earth.spec.method import Pins

COPIES = 3
"""Of one reply, which prove a cache. Fewer may be chance, as Ollama has only 999 ids."""
_CACHED = (
    "The server answers a repeated request with a copy of its first reply, which is no new sample. "
    "Turn off its cache, or draw a new edition with --edition LABEL, which tries to get past it."
)


class TileRequests:
    def __init__(self, transport: Transport, pins: Pins, spec: RequestSpec, points: Points) -> None:
        self._transport, self._pins, self._spec = transport, pins, spec
        self._places = points.each()
        self._collector = Collector(transport.service, pins, spec, points, transport.reply_ids)

    async def ask(self, draws: Integers) -> Outcome:
        ticket = self._transport.rate_limit.ticket
        await self._transport.run(
            self._sample(index, count, ticket())
            if self._spec.mode == "sample"
            else self._measure(index, ticket())
            for index, count in enumerate(draws.tolist())
            if count > 0
        )
        found = self._collector
        answers, notes = found.take(list(range(len(draws)))), tuple(dict.fromkeys(found.notes))
        pins = None if found.pins == self._pins else found.pins
        return Outcome(answers, found.error, notes, pins=pins)

    async def _measure(self, cell: int, ticket: int) -> None:
        while await self._send(cell, 1, ticket):
            if len(self._collector.replies[cell]) >= self._collector.read(cell).tries:
                return

    async def _sample(self, cell: int, draws: int, ticket: int) -> None:
        replies, lacking, copies = self._collector.replies[cell], draws, 0
        try:
            while lacking > 0 and await self._send(cell, min(lacking, self._spec.n), ticket):
                originals = self._collector.originals(cell)
                lacking = draws - sum(len(one.choices) for one in originals)
                copies = len(replies) - len(originals)
                if copies and sum(one.id == replies[-1].id for one in replies) > COPIES:
                    self._stop(ModelError(_CACHED))
                    return
        finally:
            # Samples are paid for, so they are kept after a failed request or a stop too.
            # But not if they were being copied: the next run would get the same and add it.
            if replies and not (lacking and copies):
                self._collector.read(cell)

    async def _send(self, cell: int, n: int, ticket: int) -> bool:
        """Whether the cell has got one more reply."""
        transport, spec = self._transport, self._spec
        result = await transport.send(spec, self._places[cell], n, ticket)
        if isinstance(result, Completion):
            if self._collector.add(cell, result, n):
                self._note_tier(result.tier)
                return True
            transport.context.signal.stop()
        elif result and transport.is_fatal(result):
            self._stop(transport.error(result, spec.upstream))
        elif result:
            self._collector.fail(cell, result)
        return False

    def _note_tier(self, tier: str) -> None:
        service, notes = self._transport.service, self._collector.notes
        if (factor := service.tier_factor(tier)) > 1:
            notes.append(
                f"replies come from the service tier {tier!r}, and count at {factor:g} times "
                "the price. Choose the default tier in the account's settings."
            )
        if service.settings.tier == "flex" and tier in ("default", "standard"):
            notes.append("some replies come from the standard tier, and count at its price.")

    def _stop(self, error: ModelError) -> None:
        self._collector.error = self._collector.error or error
        self._transport.context.signal.stop()
