"""Sending the requests of one tile, and collecting its answers."""

from dataclasses import replace

from blind_earth.answers.records import Answer, Answers, Status
from blind_earth.errors import ModelError
from blind_earth.grid import Integers, Points
from blind_earth.models.hosted.faults import Fault
from blind_earth.models.hosted.replies import Completion, failure, read_measured, read_sampled
from blind_earth.models.hosted.request import RequestSpec
from blind_earth.models.hosted.transport import Transport
from blind_earth.models.protocol import Outcome

READINGS = 2
"""Requests for one cell whose logprobs are missing or broken: each is paid for."""


class TileRequests:
    def __init__(self, transport: Transport, spec: RequestSpec, points: Points) -> None:
        self._transport, self._spec, self._points = transport, spec, points
        self._places = list(points)
        self._answers: list[Answer | None] = [None] * len(points)
        self._error: ModelError | None = None
        self._notes: list[str] = []

    async def ask(self, draws: Integers) -> Outcome:
        ticket = self._transport.rate_limit.ticket
        await self._transport.run(
            self._sample(index, count, ticket())
            if self._spec.mode == "sample"
            else self._measure(index, ticket())
            for index, count in enumerate(draws.tolist())
            if count > 0
        )
        answers = Answers.gather(self._points, len(self._spec.question.labels), self._answers)
        return Outcome(answers, self._error, tuple(dict.fromkeys(self._notes)))

    async def _measure(self, index: int, ticket: int) -> None:
        for _ in range(READINGS):
            if not (completion := await self._send(index, 1, ticket)):
                return
            reading = read_measured(completion, self._spec)
            self._answers[index] = reading.answer
            self._notes += reading.notes
            if not reading.unreadable:
                return

    async def _sample(self, index: int, draws: int, ticket: int) -> None:
        completions: list[Completion] = []
        try:
            while wanted := min(draws, self._spec.n):
                if not (completion := await self._send(index, wanted, ticket)):
                    return
                completions.append(replace(completion, choices=completion.choices[:wanted]))
                draws -= len(completions[-1].choices)
        finally:
            # Samples are paid for, so they are kept after a failed request or a stop too.
            if completions:
                reading = read_sampled(completions, self._spec)
                self._notes += reading.notes
                if reading.answer.status != Status.FAILED or self._answers[index] is None:
                    self._answers[index] = reading.answer

    async def _send(self, index: int, n: int, ticket: int) -> Completion | None:
        transport, spec = self._transport, self._spec
        result = await transport.send(spec, self._places[index], n, ticket)
        if isinstance(result, Fault):
            if transport.is_fatal(result):
                self._error = self._error or transport.error(result, spec.upstream)
                transport.context.signal.stop()
            else:
                self._answers[index] = failure(str(result))
            return None
        pinned = spec.upstream_name
        if result and pinned and result.upstream not in (None, pinned):
            self._notes.append(
                f"replies came from {result.upstream!r} although {pinned!r} is pinned, so the map "
                "mixes hosts. `info --at` shows each cell's."
            )
        return result
