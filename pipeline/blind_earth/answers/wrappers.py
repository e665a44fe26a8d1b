"""What a model may write ahead of its answer: thinking, and tags that wrap the answer."""

import re
from collections.abc import Sequence

from blind_earth.answers.labels import fold

_NAMES = "(?:seed:)?(?:think|thinking|thought|reasoning)"
THINKING_STARTS = re.compile(
    rf"\s*(<{_NAMES}>|\[THINK\]|◁think▷|<\|channel\|?>|<\|START_THINKING\|>)", re.I
)
THINKING_ENDS = re.compile(
    rf"</{_NAMES}>|\[/THINK\]|◁/think▷|<channel\|>|<\|channel\|>final<\|message\|>"
    r"|<\|END_THINKING\|>",
    re.I,
)
_WRAPPER = re.compile(
    r"\W*?(?:<[|｜]?(?P<tag>[\w:▁]{1,40})[|｜]?>|\[(?P<word>ANSWER|RESPONSE|OUT)\]"
    r"|\\(?:boxed|text|textbf|mathrm)\{)"
)


def split_thinking(text: str) -> tuple[str, str]:
    """A reply's thinking, and what follows it. The opening tag may have been in the prompt."""
    *thoughts, answer = THINKING_ENDS.split(text)
    if THINKING_STARTS.match(answer):
        thoughts, answer = [*thoughts, answer], ""
    return "".join(THINKING_STARTS.sub("", thought) for thought in thoughts), answer


def wrappers_end(text: str, labels: Sequence[str]) -> int:
    """Where a text goes on after such tags as <answer> and <|begin_of_box|>. <Land> is none."""
    end = 0
    while found := _WRAPPER.match(text, end):
        if fold(found["tag"] or found["word"] or "").replace("_", " ") in map(fold, labels):
            break
        end = found.end()
    return end


def unwrapped(text: str, labels: Sequence[str]) -> str:
    return text[wrappers_end(text, labels) :]
