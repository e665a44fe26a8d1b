"""A question as the very tokens that a model sees."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from blind_earth.errors import InputError
from blind_earth.question import Question

TEMPLATE_DATE = "2025-01-01"
"""Some chat templates write today's date, which would give each day another prompt."""

Tokens = list[int]

# Templates that ignore enable_thinking, by how they end, and what takes them on to the answer.
PAST_THINKING = (
    (re.compile(r"<think>\s*\Z"), "\n</think>\n\n"),
    (re.compile(r"<\|start\|>assistant\Z"), "<|channel|>final<|message|>"),
)


def settle_form(question: Question, tokenizer: Any, name: str) -> Question:
    if question.form == "chat" and not tokenizer.chat_template:
        raise InputError(
            f"{name} has no chat template, so it cannot be asked in the chat form. "
            "Leave the form unset, or use completion."
        )
    return question.in_form(question.form or ("chat" if tokenizer.chat_template else "completion"))


class Prompts:
    """Whole prompts are tokenised, since a tokenizer may merge across any seam."""

    def __init__(self, tokenizer: Any, question: Question, date: str = TEMPLATE_DATE) -> None:
        self.tokenizer = tokenizer
        self.question = question
        self._date = datetime.fromisoformat(date)
        bare, dressed = self.encode(["a"])[0], tokenizer("a")["input_ids"]
        self._start: Tokens = dressed[: dressed.index(bare[0])] if bare[0] in dressed else []

    def text(self, lat: float, lon: float) -> str:
        if self.question.form == "completion":
            return self.question.completion(lat, lon)
        from jinja2 import TemplateError

        try:
            text: str = self.tokenizer.apply_chat_template(
                self.question.messages(lat, lon),
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
                thinking=False,
                strftime_now=self._date.strftime,
            )
        except TemplateError as error:
            raise InputError(
                f"The model's chat template refuses the question: {error}. If there is a system "
                "prompt, move it into the prompt; or else use the completion form."
            ) from None
        return text + "".join(more for end, more in PAST_THINKING if end.search(text))

    def encode(self, texts: list[str]) -> list[Tokens]:
        encoded = self.tokenizer(texts, add_special_tokens=False, return_attention_mask=False)
        return list(encoded["input_ids"])

    def tokens(self, points: Iterable[tuple[float, float]]) -> list[Tokens]:
        """Each prompt, with the tokenizer's start token once: templates write it or don't."""
        start = self._start
        return [
            tokens if tokens[: len(start)] == start else start + tokens
            for tokens in self.encode([self.text(lat, lon) for lat, lon in points])
        ]

    def continuation(self, label: str) -> Tokens:
        """A label's tokens as they would follow the prompt."""
        text = self.text(0, 0)
        word = f" {label}" if self.question.form == "completion" else label
        prompt, whole, alone = self.encode([text, text + word, word])
        return whole[len(prompt) :] if whole[: len(prompt)] == prompt else alone
