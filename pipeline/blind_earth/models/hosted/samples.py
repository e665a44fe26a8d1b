"""Reading the text of a reply: what is thinking, and which label the rest gives."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass

from blind_earth.answers.labels import fold
from blind_earth.models.hosted import loose
from blind_earth.providers import Fields

NEITHER = 2
THINKING_STARTS = re.compile(
    r"\s*(<(think|thinking|thought|reasoning)>|\[THINK\]|◁think▷|<\|channel\|?>)", re.I
)
THINKING_ENDS = re.compile(
    r"</(?:think|thinking|thought|reasoning)>|\[/THINK\]|◁/think▷|<channel\|>"
    r"|<\|channel\|>final<\|message\|>",
    re.I,
)


@dataclass(frozen=True)
class Said:
    """One choice of a reply."""

    answer: str
    thinking: str
    cut_short: bool
    """The token allowance ran out before any answer."""


def read_choice(choice: Fields) -> Said:
    message = loose.fields(choice.get("message"))
    content = message.get("content") or message.get("refusal") or choice.get("text")
    thinking = loose.text(message.get("reasoning_content") or message.get("reasoning"))
    if isinstance(content, list):
        chunks = [loose.fields(chunk) for chunk in content]
        thinking += "".join(str(chunk["thinking"]) for chunk in chunks if chunk.get("thinking"))
        content = "".join(loose.text(c.get("text")) for c in chunks if c.get("type") == "text")
    *thoughts, answer = THINKING_ENDS.split(loose.text(content))
    if THINKING_STARTS.match(answer):
        thoughts, answer = [*thoughts, answer], ""
    thinking += "".join(THINKING_STARTS.sub("", thought) for thought in thoughts)
    ran_out = choice.get("finish_reason") in ("length", "max_tokens")
    return Said(answer, thinking.strip(), ran_out and not answer.strip())


def read_label(answer: str, labels: tuple[str, str]) -> int:
    """0 or 1 for the label that the answer begins with, formatting aside, or else NEITHER."""
    words = [_plain(label) for label in labels]
    said = _plain(answer)
    for start, character in enumerate(said):
        for index, word in enumerate(words):
            if said.startswith(word, start):
                rest = said[start + len(word) :]
                whole = not (rest and _joins(word[-1]) and _joins(rest[0]))
                return index if whole and not _hedges(rest, words[1 - index]) else NEITHER
        if character.isalnum():
            break
    return NEITHER


def _plain(text: str) -> str:
    return fold(unicodedata.normalize("NFKC", text))


def _joins(character: str) -> bool:
    """Whether it is part of a word, in a script that puts spaces between words."""
    spaced = (
        unicodedata.east_asian_width(character) != "W" and not "\u0e00" <= character <= "\u0eff"
    )
    return spaced and unicodedata.category(character)[0] in "LMN"


def _hedges(rest: str, other: str) -> bool:
    """Whether the other label comes right after, as in "Land or Water" and "Land/Water"."""
    gap = r"[^\w\n.。]*"
    end = r"(?!\w)" if _joins(other[-1]) else ""
    between = r"(?!not?\b)\w{1,4}\b" if _joins(other[0]) else r"\w{1,2}"
    return bool(re.match(rf"{gap}(?:{between}{gap})?{re.escape(other)}{end}", rest))
