"""A question and its labels as the very tokens that a model sees."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property
from itertools import chain
from typing import Any

from jinja2 import TemplateError

from blind_earth.answers.reading import TokenPaths
from blind_earth.errors import InputError
from blind_earth.grid import Point
from blind_earth.spec.question import PLACEHOLDER, Question

TEMPLATE_DATE = "2025-01-01"
"""Some chat templates write today's date, which would give each day another prompt."""

OVERLAP_LETTERS, SEAM_TOKENS = 160, 8
CUT = "\uffff"
"""No character of any text. It marks where a prompt is tokenised in pieces."""

Tokens = list[int]

# Templates that ignore enable_thinking, by how they end, and what takes them on to the answer.
PAST_THINKING = (
    (re.compile(r"<think>\s*\Z"), "\n</think>\n\n"),
    (re.compile(r"<\|start\|>assistant\Z"), "<|channel|>final<|message|>"),
)


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(first), len(second)))


def prefer_completion(question: Question) -> Question:
    """After examples, a number or a position comes at once, and in a shape that can be read."""
    completes = question.examples and not question.labels and not question.form
    return question.in_form("completion") if completes else question


def settle_form(question: Question, tokenizer: Any, name: str) -> Question:
    if question.form == "chat" and not tokenizer.chat_template:
        raise InputError(
            f"{name} has no chat template, so it cannot be asked in the chat form. "
            "Leave the form unset, or use completion."
        )
    question = prefer_completion(question)
    return question.in_form(question.form or ("chat" if tokenizer.chat_template else "completion"))


def _clock(date: str) -> str:
    """A macro that hides the templates' own clock. Only plain data can be passed to them."""
    day = datetime.fromisoformat(date)
    fields = {f"%{code}": day.strftime(f"%{code}") for code in "aAbBdHIjmMpSyY"}
    fields |= {"%-d": str(day.day), "%e": f"{day.day:2}", "%-m": str(day.month), "%F": date}
    filled = "".join(f"|replace('{code}', '{text}')" for code, text in fields.items())
    return "{% macro strftime_now(format) %}{{ format" + filled + " }}{% endmacro %}\n"


class Prompts:
    """A prompt's tokens are those of its whole text: a tokenizer may merge across any seam."""

    def __init__(self, tokenizer: Any, question: Question, date: str = TEMPLATE_DATE) -> None:
        self.tokenizer = tokenizer
        self.question = question
        self._template = (
            _clock(date) + tokenizer.get_chat_template() if question.form == "chat" else None
        )
        bare, dressed = self.encode(["a"])[0], tokenizer("a")["input_ids"]
        self._start: Tokens = dressed[: dressed.index(bare[0])] if bare[0] in dressed else []

    def text(self, lat: float, lon: float, place: str = "") -> str:
        if self._template is None:
            return self.question.completion(lat, lon, place)
        try:
            text: str = self.tokenizer.apply_chat_template(
                self.question.messages(lat, lon, place),
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
                thinking=False,
                chat_template=self._template,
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

    def tokens(self, points: Iterable[Point]) -> list[Tokens]:
        texts = [self.text(lat, lon, self._as_text(place)) for lat, lon, place in points]
        return [
            self._started([*chain(*self.encode(text.split(CUT)))] if CUT in text else tokens)
            for text, tokens in zip(texts, self._encode_alike(texts), strict=True)
        ]

    @cached_property
    def special_tokens(self) -> dict[int, str]:
        added = self.tokenizer.added_tokens_decoder
        return {token: one.content for token, one in added.items() if one.special}

    def _as_text(self, place: str) -> str:
        """Cut through whatever in a name would become a special token, such as <|im_end|>."""
        for special in self.special_tokens.values() if place else ():
            place = place.replace(special, special[0] + CUT + special[1:])
        return place

    def _encode_alike(self, texts: list[str]) -> list[Tokens]:
        """Like `encode`, but a long common beginning, such as examples, is tokenised once.

        The seam lies well inside the common text, and is used only where it changes no token.
        """
        cut = shared_length(min(texts), max(texts)) - OVERLAP_LETTERS
        if cut > OVERLAP_LETTERS:
            whole, *tails = self.encode([texts[0], *(text[cut:] for text in texts)])
            rest, agreed = tails[0][SEAM_TOKENS:], tails[0][: 2 * SEAM_TOKENS]
            head = whole[: len(whole) - len(rest)]
            if head + rest == whole and all(tail[: 2 * SEAM_TOKENS] == agreed for tail in tails):
                return [head + tail[SEAM_TOKENS:] for tail in tails]
        return self.encode(texts)

    def _started(self, tokens: Tokens) -> Tokens:
        """With the tokenizer's start token once: some templates write it, and some don't."""
        return tokens if tokens[: len(self._start)] == self._start else self._start + tokens

    def coordinate_positions(self, lat: float, lon: float, place: str = "") -> list[int]:
        """Where in its prompt the tokens are that spell a point's coordinates."""
        text, asked = self.text(lat, lon, place), self.question.render(lat, lon, place)
        # Templates trim a message, and examples come before it.
        found = text.rfind(asked.strip())
        if found < 0 or not self.tokenizer.is_fast:
            raise InputError(
                "This model's template or tokenizer does not show which tokens are the "
                "coordinates. Use --at answer."
            )
        shift = found - (len(asked) - len(asked.lstrip()))
        written = self.question.written(lat, lon, place)
        spans = []
        for match in PLACEHOLDER.finditer(self.question.prompt):
            length = len(written[match[1]])
            spans.append((shift + match.start(), shift + match.start() + length))
            shift += length - len(match[0])
        encoded = self.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
        added = len(self._started(encoded["input_ids"])) - len(encoded["input_ids"])
        return [
            position
            for position, (first, last) in enumerate(encoded["offset_mapping"], added)
            if any(first < end and last > begin for begin, end in spans)
        ]

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    def token_texts(self, before: str = "") -> list[str]:
        """Tokens are decoded, as their stored names spell bytes. A first one may lose its space."""
        (start,) = self.encode([before])
        runs = [[*start, token] for token in range(len(self.tokenizer))]
        if backend := getattr(self.tokenizer, "backend_tokenizer", None):
            texts = backend.decode_batch(runs, skip_special_tokens=False)
        else:
            texts = self.tokenizer.batch_decode(runs)
        known = self.decode(start)
        return [text.removeprefix(known) for text in texts]

    def continuation(self, word: str) -> Tokens:
        """A word's tokens as they would follow the prompt."""
        text = self.text(0, 0)
        prompt, whole, alone = self.encode([text, text + word, word])
        return whole[len(prompt) :] if whole[: len(prompt)] == prompt else alone


def find_labels(prompts: Prompts) -> TokenPaths:
    return prompts.question.answer_kind.token_paths(_Spelling(prompts))


def always_followed(prompts: Prompts) -> list[Tokens]:
    """The spellings that are read for every cell, so that no label's probability is left at 0."""
    kind = prompts.question.answer_kind
    return [] if kind.prunes else list(map(_Spelling(prompts).expected, kind.labels))


def pins_spellings(prompts: Prompts) -> bool:
    return prompts.question.answer_kind.pins_spellings(_Spelling(prompts))


class _Spelling:
    """See `Spelling`."""

    def __init__(self, prompts: Prompts) -> None:
        self._prompts, self._tokenizer = prompts, prompts.tokenizer

    @cached_property
    def vocabulary(self) -> list[str]:
        return self._prompts.token_texts()

    def expected(self, label: str) -> Tokens:
        tokens = self._written(" " * (self._prompts.question.form == "completion") + label)
        if not tokens:
            raise InputError(
                f"The model's tokenizer cannot write the label {label!r}. Choose another label."
            )
        return tokens

    def both_ways(self, label: str) -> list[Tokens]:
        other = self._written(" " * (self._prompts.question.form != "completion") + label)
        return [tokens for tokens in (self.expected(label), other) if tokens]

    def text(self, tokens: Sequence[int]) -> str:
        return self._prompts.decode(tokens)

    def _written(self, word: str) -> Tokens:
        tokens = self._prompts.continuation(word)
        return [] if self._tokenizer.unk_token_id in tokens else tokens
