"""A loaded network that answers questions about many points."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch

from blind_earth.answers.records import Answer, Answers, Status
from blind_earth.errors import InputError
from blind_earth.grid import Point, Points
from blind_earth.models.context import Stopped, TaskContext
from blind_earth.models.local.engine.branches import Branches
from blind_earth.models.local.engine.numbers import Numbers
from blind_earth.models.local.engine.passes import (
    CHECKED_POINTS,
    Batches,
    Trees,
    decoder_layers,
    tree_fault,
)
from blind_earth.models.local.engine.reading import Reading
from blind_earth.models.local.engine.recorder import Recorder
from blind_earth.models.local.engine.replies import LikeliestReply
from blind_earth.models.local.prompts import (
    Prompts,
    Tokens,
    always_followed,
    find_labels,
    shared_length,
)
from blind_earth.progress import Activity
from blind_earth.spec.question import Question

SLOW_SECONDS = 10.0
"""A pass that takes longer is stored as soon as it ends, and reported on while it runs."""


@dataclass
class PreparedQuestion:
    """One question, made ready for one network."""

    prompts: Prompts
    reading: Reading
    passes: Trees | Batches | None = None
    """None until the tree has been checked."""
    notes: tuple[str, ...] = ()

    @property
    def extra_tokens(self) -> int:
        return len(self.reading.at_once) - 1

    def tokens_a_cell(self, prompts: list[Tokens]) -> float:
        if isinstance(self.passes, Batches):
            return (len(prompts[0]) + self.extra_tokens) * (1 + self.reading.later_tokens)
        own = [len(b) - shared_length(a, b) for a, b in pairwise(sorted(prompts))]
        return max(1, sum(own) / max(1, len(own))) + self.extra_tokens + self.reading.later_tokens


class Engine:
    def __init__(
        self, network: Any, tokenizer: Any, pass_tokens: int, notes: tuple[str, ...] = ()
    ) -> None:
        self.network, self.tokenizer = network, tokenizer
        self._pass_tokens, self._notes = pass_tokens, notes
        self._pace = Pace(network, pass_tokens)
        self._ready: dict[tuple[str, str], PreparedQuestion] = {}

    def ask(
        self,
        question: Question,
        date: str,
        points: Points,
        context: TaskContext,
        recorder: Recorder | None = None,
    ) -> tuple[Answers, tuple[str, ...]]:
        """The answers, and notes on how they were had.

        It returns early on a stop, and after a slow pass, so that a kill loses that pass at most.
        """
        if not len(points):
            return Answers.unasked(points, question.answer_kind.width), ()
        found: dict[int, Answer] = {}
        prepared = self._prepare(question, date)
        prompts = self._tokens(prepared.prompts, points.each())
        with (
            torch.inference_mode(),
            recorder.attached(self.network) if recorder else contextlib.nullcontext(),
            contextlib.suppress(Stopped),
            self._pace.following(context, prepared.tokens_a_cell(prompts)),
        ):
            passes = prepared.passes or self._choose_passes(prepared)
            watched = (
                recorder.positions(prepared.prompts, points, prompts)
                if recorder
                else [[] for _ in prompts]
            )
            first = min(min([len(p) - 1, *at]) for p, at in zip(prompts, watched, strict=True))
            later = prepared.reading.later_tokens
            for cells in passes.plan(prompts, prepared.extra_tokens, first, later):
                context.signal.raise_if_stopped()
                self._pace.expect(len(cells))
                began = time.monotonic()
                read = _read(prepared.reading, passes, prompts, watched, recorder, cells)
                found.update(zip(cells, read, strict=True))
                if time.monotonic() - began > SLOW_SECONDS:
                    break
        each = [found.get(cell) for cell in range(len(points))]
        answers = Answers.gather(points, question.answer_kind.width, each)
        notes = self._notes + prepared.notes
        if (answers.status == Status.FAILED).any():
            notes += (
                "The model gave NaN for some cells, which count as failed. Its weights are "
                "damaged, or overflow in half precision: try --dtype float32.",
            )
        return answers, notes

    def _tokens(self, prompts: Prompts, points: Sequence[Point]) -> list[Tokens]:
        tokens = prompts.tokens(points)
        longest = max(map(len, tokens))
        limit = getattr(self.network.config.get_text_config(), "max_position_embeddings", None)
        if limit and 0 < limit < longest:
            raise InputError(
                f"The prompt has {longest:,} tokens, and the model reads at most {limit:,}. "
                "Shorten it, or give fewer examples."
            )
        return tokens

    def _prepare(self, question: Question, date: str) -> PreparedQuestion:
        key = (question.model_dump_json(), date)
        if key not in self._ready:
            prompts = Prompts(self.tokenizer, question, date)
            self._ready[key] = PreparedQuestion(prompts, self._reading(prompts))
        return self._ready[key]

    def _reading(self, prompts: Prompts) -> Reading:
        kind = prompts.question.answer_kind
        if kind.local_reading == "numbers":
            return Numbers(prompts)
        if kind.local_reading == "likeliest reply":
            ends = self.network.generation_config.eos_token_id
            return LikeliestReply(prompts, set(ends if isinstance(ends, list) else [ends]))
        return Branches(find_labels(prompts), kind.width, always_followed(prompts))

    def _choose_passes(self, prepared: PreparedQuestion) -> Trees | Batches:
        """For each question anew: a model may be right only up to some length of prompt."""
        trees = Trees(self.network, self._pass_tokens)
        if fault := tree_fault(self.network, trees, self._tokens(prepared.prompts, CHECKED_POINTS)):
            prepared.notes = (
                f"This model cannot share the prompts' common beginning ({fault}), so whole "
                "prompts are run in batches. The answers are right, but several times slower.",
            )
        prepared.passes = Batches(self.network, self._pass_tokens) if fault else trees
        return prepared.passes


def _read(
    reading: Reading,
    passes: Trees | Batches,
    prompts: list[Tokens],
    watched: list[list[int]],
    recorder: Recorder | None,
    cells: list[int],
) -> list[Answer]:
    """The answers at some of a tile's cells."""
    some, each = [prompts[cell] for cell in cells], len(reading.at_once)
    sequences = [[*prompt, *run] for prompt in some for run in reading.at_once]
    read = [(n, len(sequence) - 1) for n, sequence in enumerate(sequences)]
    watch = [(n * each, at) for n, cell in enumerate(cells) for at in watched[cell]]
    with passes.growing() if reading.grows else contextlib.nullcontext():
        first = passes.run(sequences, read, watch, **recorder.outputs if recorder else {})
        if recorder:
            recorder.take(cells, [len(watched[cell]) for cell in cells], first)
        return reading.answers(passes, some, first.logits)


class Pace:
    """A network's speed so far, and how far its tile has come: a large pass takes minutes."""

    def __init__(self, network: Any, pass_tokens: int) -> None:
        self._network, self._pass_tokens = network, pass_tokens
        self._layers = decoder_layers(network)
        self._seconds = self._tokens = 0.0
        self._tokens_a_layer = self._layer_began = 0.0
        self._cells = self._most_cells = 0.0
        self._tokens_a_cell, self._tokens_at_once = 1.0, float(pass_tokens)

    def expect(self, cells: int) -> None:
        """A pass begins that answers so many more of the tile's cells."""
        self._cells = self._most_cells
        self._most_cells += cells
        self._tokens_at_once = max(self._pass_tokens, cells * self._tokens_a_cell)

    @contextlib.contextmanager
    def following(self, context: TaskContext, tokens_a_cell: float) -> Iterator[None]:
        """For one tile. A stop leaves the pass before its next layer."""
        self._cells, self._most_cells, self._tokens_a_cell = 0, 0, tokens_a_cell

        def begin_pass(_: Any, given: tuple[Any, ...]) -> None:
            self._tokens_a_layer = given[0].numel() / max(1, len(self._layers)) if given else 0

        def begin_layer(*_: Any) -> None:
            context.signal.raise_if_stopped()
            self._layer_began = time.monotonic()

        with contextlib.ExitStack() as hooks:
            embeddings = self._network.get_input_embeddings()
            hooks.enter_context(embeddings.register_forward_pre_hook(begin_pass))
            for layer in self._layers:
                hooks.enter_context(layer.register_forward_pre_hook(begin_layer))
                hooks.enter_context(layer.register_forward_hook(lambda *_: self._count(context)))
            yield

    def _count(self, context: TaskContext) -> None:
        self._seconds += time.monotonic() - self._layer_began
        self._tokens += self._tokens_a_layer
        self._cells += self._tokens_a_layer / self._tokens_a_cell
        if self._tokens and self._seconds / self._tokens * self._tokens_at_once > SLOW_SECONDS:
            rate = self._tokens / self._tokens_a_cell / self._seconds
            context.report(Activity(cells=min(self._cells, self._most_cells), cells_a_second=rate))
