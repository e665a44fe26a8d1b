"""The text of a reply: which part is thinking, and which is the answer."""

import re
from dataclasses import dataclass
from typing import Any

from blind_earth.models.hosted.json_fields import as_dict, as_text
from blind_earth.providers import Fields

THINKING_STARTS = re.compile(
    r"\s*(<(think|thinking|thought|reasoning)>|\[THINK\]|◁think▷|<\|channel\|?>)", re.I
)
THINKING_ENDS = re.compile(
    r"</(?:think|thinking|thought|reasoning)>|\[/THINK\]|◁/think▷|<channel\|>"
    r"|<\|channel\|>final<\|message\|>",
    re.I,
)


@dataclass(frozen=True)
class Choice:
    """One choice of a reply."""

    answer: str
    thinking: str
    cut_short: bool
    """The token allowance ran out before any answer."""
    logprobs: Any
    """As they came."""

    @property
    def ran_out_unseen(self) -> bool:
        """It was cut short while thinking, or with no token to read."""
        return self.cut_short and bool(self.thinking or not self.logprobs)


def read_choice(choice: Fields) -> Choice:
    message = as_dict(choice.get("message"))
    content = message.get("content") or message.get("refusal") or choice.get("text")
    thinking = as_text(message.get("reasoning_content") or message.get("reasoning"))
    if isinstance(content, list):
        chunks = [as_dict(chunk) for chunk in content]
        thinking += "".join(str(chunk["thinking"]) for chunk in chunks if chunk.get("thinking"))
        content = "".join(as_text(c.get("text")) for c in chunks if c.get("type") == "text")
    *thoughts, answer = THINKING_ENDS.split(as_text(content))
    if THINKING_STARTS.match(answer):
        thoughts, answer = [*thoughts, answer], ""
    thinking += "".join(THINKING_STARTS.sub("", thought) for thought in thoughts)
    ran_out = choice.get("finish_reason") in ("length", "max_tokens")
    return Choice(answer, thinking.strip(), ran_out and not answer.strip(), choice.get("logprobs"))
