"""A loaded network that answers questions about many points."""

import contextlib
import time
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from blind_earth.answers.kind import LabelTokens
from blind_earth.answers.records import Answers, Status
from blind_earth.errors import InputError
from blind_earth.grid import Points
from blind_earth.models.context import Stopped, TaskContext
from blind_earth.models.local.engine import pace
from blind_earth.models.local.engine.check import CHECKED_CELLS, tree_fault
from blind_earth.models.local.engine.passes import Batches, TokenPlace, Trees
from blind_earth.models.local.engine.recorder import Recorder
from blind_earth.models.local.labels import find_labels
from blind_earth.models.local.prompts import Prompts, Tokens, shared_length
from blind_earth.question import Question


@dataclass
class PreparedQuestion:
    """One question, made ready for one network."""

    prompts: Prompts
    labels: list[LabelTokens]
    passes: Trees | Batches | None = None
    """None until the tree has been checked."""
    notes: tuple[str, ...] = ()

    @property
    def extra_tokens(self) -> int:
        """What each prompt gains from labels that are read as whole words."""
        return sum(len(label.word[:-1]) for label in self.labels)

    def tokens_a_cell(self, prompts: list[Tokens]) -> float:
        if isinstance(self.passes, Batches):
            return len(prompts[0]) + self.extra_tokens
        own = [len(b) - shared_length(a, b) for a, b in pairwise(sorted(prompts))]
        return max(1, sum(own) / max(1, len(own))) + self.extra_tokens


class Engine:
    def __init__(
        self, network: Any, tokenizer: Any, pass_tokens: int, notes: tuple[str, ...] = ()
    ) -> None:
        self.network, self.tokenizer = network, tokenizer
        self._pass_tokens, self._notes = pass_tokens, notes
        self._pace = pace.Pace(network, pass_tokens)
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
        answers = Answers.unasked(points, len(question.labels))
        if not len(points):
            return answers, ()
        prepared = self._prepare(question, date)
        prompts = self._tokens(prepared.prompts, points)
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
            for cells in passes.plan(prompts, prepared.extra_tokens, first):
                context.signal.raise_if_stopped()
                self._pace.expect(len(cells))
                began = time.monotonic()
                sequences, read = _lay_out([prompts[cell] for cell in cells], prepared.labels)
                each = len(sequences) // len(cells)
                watch = [(n * each, at) for n, cell in enumerate(cells) for at in watched[cell]]
                result = passes.run(sequences, read, watch, **recorder.outputs if recorder else {})
                if recorder:
                    recorder.take(cells, [len(watched[cell]) for cell in cells], result)
                logprobs = _score(result.logits.unflatten(0, (len(cells), -1)), prepared.labels)
                broken = np.isnan(logprobs).any(axis=1)
                answers.logprobs[cells] = np.where(broken[:, None], np.nan, logprobs)
                answers.status[cells] = np.where(broken, Status.FAILED, Status.MEASURED)
                if time.monotonic() - began > pace.SLOW_SECONDS:
                    break
        notes = self._notes + prepared.notes
        if (answers.status == Status.FAILED).any():
            notes += (
                "The model gave NaN for some cells, which count as failed. Its weights are "
                "damaged, or overflow in half precision: try --dtype float32.",
            )
        return answers, notes

    def _tokens(self, prompts: Prompts, points: Points) -> list[Tokens]:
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
            self._ready[key] = PreparedQuestion(prompts, find_labels(prompts))
        return self._ready[key]

    def _choose_passes(self, prepared: PreparedQuestion) -> Trees | Batches:
        """For each question anew: a model may be right only up to some length of prompt."""
        points = Points.from_degrees(*zip(*CHECKED_CELLS, strict=True))
        trees = Trees(self.network, self._pass_tokens)
        if fault := tree_fault(self.network, trees, self._tokens(prepared.prompts, points)):
            prepared.notes = (
                f"This model cannot share the prompts' common beginning ({fault}), so whole "
                "prompts are run in batches. The answers are right, but several times slower.",
            )
        prepared.passes = Batches(self.network, self._pass_tokens) if fault else trees
        return prepared.passes


def _lay_out(
    prompts: list[Tokens], labels: list[LabelTokens]
) -> tuple[list[Tokens], list[TokenPlace]]:
    """The sequences to run, and for each prompt the places to read: its end, then each word's."""
    beginnings = [label.word[:-1] for label in labels if label.word] or [[]]
    sequences: list[Tokens] = []
    read: list[TokenPlace] = []
    for prompt in prompts:
        read.append((len(sequences), len(prompt) - 1))
        for beginning in beginnings:
            read += [(len(sequences), len(prompt) + at) for at in range(len(beginning))]
            sequences.append(prompt + beginning)
    return sequences, read


def _score(logits: Tensor, labels: list[LabelTokens]) -> Any:
    """From (cell, place read, token) to each label's log-probability."""
    logprobs = logits.float().log_softmax(-1)
    scores, used = [], 1
    for label in labels:
        ways = logprobs[:, 0, label.first]
        if label.word:
            places = [0, *range(used, used + len(label.word) - 1)]
            used += len(label.word) - 1
            ways = torch.cat([ways, logprobs[:, places, label.word].sum(-1, keepdim=True)], -1)
        scores.append(ways.cpu().double().logsumexp(-1))
    return torch.stack(scores, -1).numpy()
