"""The text of a reply: which part is thinking, and which is the answer."""

import re
from dataclasses import dataclass
from typing import Any

from blind_earth.answers.wrappers import split_thinking
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.models.hosted.json_fields import as_dict, as_text
from blind_earth.spec.providers import Fields

_STOPPED_EARLY = re.compile("length|max_tokens|context|filter|refusal|error", re.I)
_BARE_VALUE_WORDS = 6


@dataclass(frozen=True)
class Choice:
    """One choice of a reply."""

    answer: str
    thinking: str
    ran_out: bool
    """It ends because the token allowance does."""
    logprobs: Any
    """As they came."""
    is_cut: bool = False
    """It ends before the model did, for whatever reason."""

    @property
    def cut_short(self) -> bool:
        """The token allowance ran out before any answer."""
        return self.ran_out and not self.answer.strip()

    @property
    def ran_out_unseen(self) -> bool:
        """It was cut short while thinking, or with no token to read."""
        return self.cut_short and bool(self.thinking or not self.logprobs)


def read_choice(choice: Fields, kind: AnswerKind) -> Choice:
    message = as_dict(choice.get("message"))
    content = message.get("content") or message.get("refusal") or choice.get("text")
    thinking = as_text(message.get("reasoning_content") or message.get("reasoning"))
    if isinstance(content, list):
        chunks = [as_dict(chunk) for chunk in content]
        thinking += "".join(str(chunk["thinking"]) for chunk in chunks if chunk.get("thinking"))
        content = "".join(as_text(c.get("text")) for c in chunks if c.get("type") == "text")
    thought, answer = split_thinking(as_text(content))
    ran_out, logprobs = (
        choice.get("finish_reason") in ("length", "max_tokens"),
        choice.get("logprobs"),
    )
    if not (ran_out or answer.strip()):
        # A server that waits for the end of the thinking files a direct answer under it.
        before, last = split_thinking(thinking)
        if before or _is_bare_answer(last, kind):
            thinking, answer = before, last
            if listed := as_dict(logprobs).get("reasoning_content"):
                logprobs = {"content": listed}
    is_cut = bool(_STOPPED_EARLY.search(as_text(choice.get("finish_reason"))))
    return Choice(answer, (thinking + thought).strip(), ran_out, logprobs, is_cut)


def _is_bare_answer(text: str, kind: AnswerKind) -> bool:
    if (place := kind.read_text(text)) == kind.width:
        return False
    most = len(kind.labels[place].split()) if kind.labels else _BARE_VALUE_WORDS
    return len(text.split()) <= most
