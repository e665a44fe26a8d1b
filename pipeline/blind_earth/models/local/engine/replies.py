"""A model's likeliest reply: at each step, its likeliest token."""

import re

import numpy as np
from torch import Tensor

from blind_earth.answers.records import Answer, Reply, Status
from blind_earth.grid import Values
from blind_earth.models.local.engine.reading import Path, Walk, Walks
from blind_earth.models.local.prompts import Prompts

_HEMISPHERE_LAST = re.compile(r"[\d°′″'\"] ?[NSEW]\Z")
_WHOLE_SENTENCES = re.compile(r".*[.!)](?=\s)", re.DOTALL)


class LikeliestReply(Walks):
    later_tokens = 16

    def __init__(self, prompts: Prompts, end_tokens: set[int]) -> None:
        self._prompts, self._kind = prompts, prompts.question.answer_kind
        self._end_tokens = end_tokens | prompts.special_tokens.keys()

    def rows(self, logits: Tensor) -> Values:
        """The likeliest token, or -1 for NaN."""
        best, tokens = logits.max(-1)
        return np.asarray(tokens.masked_fill(best.isnan(), -1).cpu().numpy())

    def walk(self, first: Values) -> Walk:
        run: Path = ()
        token, text = int(first), ""
        while token not in self._end_tokens:
            if token < 0:
                return Answer(Status.FAILED)
            run += (token,)
            text = self._prompts.decode(run)
            if (whole := self._whole_reply(text)) is not None:
                return self._answer(whole, whole)
            if len(run) >= self._kind.reply_tokens:
                # The last sentence may lack a digit or a hemisphere.
                sentences = _WHOLE_SENTENCES.match(text)
                return self._answer(text, sentences[0] if sentences else "")
            (token,) = (yield [run]).tolist()
        return self._answer(text, text)

    def _whole_reply(self, text: str) -> str | None:
        """The reply, if what the model would go on to write cannot belong to it."""
        lines, newline, _ = text.rpartition("\n")
        # In a list, the next line is about another place. In a chat, it may hold the longitude.
        if newline and self._prompts.question.form == "completion":
            return text.partition("\n")[0]
        if newline and self._kind.values_in(lines):
            return lines
        return text if _HEMISPHERE_LAST.search(text) and self._kind.values_in(text) else None

    def _answer(self, text: str, readable: str) -> Answer:
        values, replies = self._kind.values_in(readable), (Reply(text.strip()),)
        status, logprob = (Status.MEASURED, 0.0) if values else (Status.NEITHER, -np.inf)
        return Answer(status, (logprob,), replies=replies, values=values)
