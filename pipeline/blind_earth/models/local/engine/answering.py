"""A loaded network that answers questions about many points."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from blind_earth.answers.kind import LabelTokens
from blind_earth.answers.records import Answers, Status
from blind_earth.errors import InputError
from blind_earth.grid import Points
from blind_earth.models.context import Signal
from blind_earth.models.local.engine.passes import (
    Batches,
    TokenPlace,
    Trees,
    decoder_layers,
)
from blind_earth.models.local.engine.recorder import Recorder
from blind_earth.models.local.labels import find_labels
from blind_earth.models.local.prompts import Prompts, Tokens
from blind_earth.question import Question

CHECKED_CELLS = ((41.0, -73.0), (41.0, -7.0), (-8.0, 115.0))
"""Two of one row and one of another, so that the tree branches early and late."""
TOLERANCE = {torch.float32: 1e-4, torch.float16: 0.02, torch.bfloat16: 0.1}
"""The mean change of a token's log-probability that rounding can explain."""


@dataclass(frozen=True)
class PreparedQuestion:
    """One question, made ready for one network."""

    prompts: Prompts
    labels: list[LabelTokens]
    passes: Trees | Batches
    notes: tuple[str, ...]


class _Stopped(BaseException):
    """Leaves a pass between two layers. No `except Exception` may take it for a fault."""


class Engine:
    def __init__(self, network: Any, tokenizer: Any) -> None:
        self.network = network
        self.tokenizer = tokenizer
        self._ready: dict[tuple[str, str], PreparedQuestion] = {}

    def ask(
        self,
        question: Question,
        date: str,
        points: Points,
        signal: Signal,
        recorder: Recorder | None = None,
    ) -> tuple[Answers, tuple[str, ...]]:
        """The answers, as far as the signal allowed, and notes on how they were had."""
        answers, notes = Answers.unasked(points, len(question.labels)), tuple[str, ...]()
        if not len(points):
            return answers, notes
        listening = recorder.attached(self.network) if recorder else contextlib.nullcontext()
        with torch.inference_mode(), listening, self._stoppable(signal):
            prepared = self._prepare(question, date)
            notes = prepared.notes
            prompts = self._tokens(prepared.prompts, points)
            watched = (
                recorder.positions(prepared.prompts, points, prompts)
                if recorder
                else [[] for _ in prompts]
            )
            first = min(min([len(p) - 1, *at]) for p, at in zip(prompts, watched, strict=True))
            extra = sum(len(label.word[:-1]) for label in prepared.labels)
            for cells in prepared.passes.plan(prompts, extra, first):
                if signal.stopped:
                    break
                sequences, read = _lay_out([prompts[cell] for cell in cells], prepared.labels)
                each = len(sequences) // len(cells)
                watch = [(n * each, at) for n, cell in enumerate(cells) for at in watched[cell]]
                outputs = recorder.outputs if recorder else {}
                result = prepared.passes.run(sequences, read, watch, **outputs)
                if recorder:
                    recorder.take(cells, [len(watched[cell]) for cell in cells], result)
                logprobs = _score(result.logits.unflatten(0, (len(cells), -1)), prepared.labels)
                broken = np.isnan(logprobs).any(axis=1)
                answers.logprobs[cells] = np.where(broken[:, None], np.nan, logprobs)
                answers.status[cells] = np.where(broken, Status.FAILED, Status.MEASURED)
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
            labels = find_labels(prompts)
            # For each question anew: a model may be right only up to some length of prompt.
            trees = Trees(self.network)
            fault = self._fault(trees, prompts)
            note = (
                f"This model cannot share the prompts' common beginning ({fault}), so whole "
                "prompts are run in batches. The answers are right, but several times slower."
            )
            self._ready[key] = (
                PreparedQuestion(prompts, labels, Batches(self.network), (note,))
                if fault
                else PreparedQuestion(prompts, labels, trees, ())
            )
        return self._ready[key]

    def _fault(self, trees: Trees, prompts: Prompts) -> str | None:
        """Why a tree does not give what a plain pass gives, if it doesn't."""
        tokens = self._tokens(prompts, Points.from_degrees(*zip(*CHECKED_CELLS, strict=True)))
        ends = [(index, len(prompt) - 1) for index, prompt in enumerate(tokens)]
        plain = Batches(self.network)
        expected = torch.cat([plain.run([p], [(0, len(p) - 1)], []).logits for p in tokens])
        try:
            trees.plan(tokens, 0, min(end for _, end in ends))
            found = trees.run(tokens, ends, []).logits
            change = (found.float().log_softmax(-1) - expected.float().log_softmax(-1)).abs()
        except Exception as error:
            return f"its forward pass raised {type(error).__name__}"
        worst = float(change.nanmean(-1).max())
        if not worst <= TOLERANCE.get(self.network.dtype, 0.1):
            return f"that moved its log-probabilities by {worst:.2g}"
        # Rounding in half precision can hide a small fault, so the known cause is ruled out too.
        layers = decoder_layers(self.network)
        if any(isinstance(part, torch.nn.Conv1d) for layer in layers for part in layer.modules()):
            return "it has convolution layers"
        return None

    @contextlib.contextmanager
    def _stoppable(self, signal: Signal) -> Iterator[None]:
        """One pass of a large model takes minutes on a CPU, so look before every layer."""

        def look(*_: Any) -> None:
            if signal.stopped:
                raise _Stopped

        with contextlib.suppress(_Stopped), contextlib.ExitStack() as hooks:
            for layer in decoder_layers(self.network):
                hooks.enter_context(layer.register_forward_pre_hook(look))
            yield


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
