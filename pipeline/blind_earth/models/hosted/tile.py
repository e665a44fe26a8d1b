"""Answering a tile's points with a frozen request."""

from __future__ import annotations

from blind_earth.answers.records import Answer, Answers, Reply, Status
from blind_earth.errors import ModelError
from blind_earth.grid import Integers, Points
from blind_earth.models.hosted.faults import Fault
from blind_earth.models.hosted.line import Line, Received
from blind_earth.models.hosted.logprobs import UnreadableError, read_logprobs
from blind_earth.models.hosted.prices import Price
from blind_earth.models.hosted.recipe import Recipe
from blind_earth.models.hosted.samples import read_choice, read_label
from blind_earth.models.protocol import Outcome

KEPT_CHARACTERS = 200
READINGS = 2
"""Requests for one cell whose logprobs are missing or broken: each is paid for."""


class Tile:
    def __init__(self, line: Line, recipe: Recipe, price: Price | None, points: Points) -> None:
        self._line, self._recipe, self._price, self._points = line, recipe, price, points
        self._answers: list[Answer | None] = [None] * len(points)
        self._error: ModelError | None = None
        self._notes: dict[str, None] = {}
        self._ran_out = (
            f"the allowance of {recipe.max_tokens} tokens ran out before any answer. "
            "Raise --max-tokens"
        )

    async def ask(self, draws: Integers) -> Outcome:
        cells = enumerate(zip(self._points, draws.tolist(), strict=True))
        await self._line.run(
            self._sample(index, point, count, self._line.pace.ticket())
            if self._recipe.mode == "sample"
            else self._measure(index, point, self._line.pace.ticket())
            for index, (point, count) in cells
            if count > 0
        )
        return Outcome(Answers.gather(self._points, self._answers), self._error, tuple(self._notes))

    async def _measure(self, index: int, point: tuple[float, float], ticket: int) -> None:
        recipe = self._recipe
        for _ in range(READINGS):
            if not (received := await self._send(index, point, 1, ticket)):
                return
            choice = received.choices[0]
            said = read_choice(choice)
            text = said.answer[:KEPT_CHARACTERS]
            if said.cut_short and (said.thinking or not choice.get("logprobs")):
                self._fail(index, self._ran_out, text)
                return
            try:
                reading = read_logprobs(choice, said, recipe.question.labels, recipe.top)
            except UnreadableError as error:
                self._fail(index, str(error), text)
                continue
            if reading.collided:
                self._note(
                    "the server lists two tokens under one key, so some probabilities are too "
                    "low. Upgrade it, or lower --top-logprobs."
                )
            if reading.pieced:
                self._note(
                    f"the first token of {reading.pieced!r} does not identify it, so it is "
                    "measured only where the model said it. --mode sample is fairer."
                )
            reply = Reply(text, reading.top, received.upstream)
            self._answers[index] = Answer(reading.status, reading.logprobs, replies=(reply,))
            return

    async def _sample(
        self, index: int, point: tuple[float, float], draws: int, ticket: int
    ) -> None:
        counts = [0, 0, 0]
        replies: list[Reply] = []
        while wanted := min(draws - len(replies), self._recipe.n):
            if not (received := await self._send(index, point, wanted, ticket)):
                return
            for said in map(read_choice, received.choices[:wanted]):
                counts[read_label(said.answer, self._recipe.question.labels)] += 1
                error = self._ran_out if said.cut_short else None
                replies.append(Reply(said.answer[:KEPT_CHARACTERS], (), received.upstream, error))
                if error:
                    self._note(f"in some replies {error}.")
            if all(reply.error for reply in replies):
                self._fail(index, self._ran_out)
                continue
            status = Status.MEASURED if counts[0] + counts[1] else Status.NEITHER
            drawn = (counts[0], counts[1], counts[2])
            self._answers[index] = Answer(status, counts=drawn, replies=tuple(replies))

    async def _send(
        self, index: int, point: tuple[float, float], n: int, ticket: int
    ) -> Received | None:
        line, recipe = self._line, self._recipe
        result = await line.send(recipe, self._price, point, n, ticket)
        if isinstance(result, Fault):
            if line.is_fatal(result):
                self._error = self._error or line.error(result, recipe.upstream)
                line.terms.signal.stop()
            else:
                self._fail(index, str(result))
            return None
        pinned = recipe.upstream_name
        if result and pinned and result.upstream not in (None, pinned):
            self._note(
                f"replies came from {result.upstream!r} although {pinned!r} is pinned, so the map "
                "mixes hosts. `info --at` shows each cell's."
            )
        return result

    def _fail(self, index: int, reason: str, text: str | None = None) -> None:
        held = self._answers[index]
        if held is None or held.status == Status.FAILED:
            self._answers[index] = Answer(Status.FAILED, replies=(Reply(text, error=reason),))

    def _note(self, note: str) -> None:
        self._notes[note] = None
