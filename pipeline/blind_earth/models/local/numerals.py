"""Which of a model's tokens can be part of a number, and what each does to the text before it.

A text is held as its *shape*, in which every digit is 0, and its digits as one whole number. So
"-3,57" is the shape "-0,00" with the digits 357.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from blind_earth.answers.numbers import spoilers
from blind_earth.grid import Floats, Values
from blind_earth.models.local.prompts import Prompts

MINUS = "\N{MINUS SIGN}"
_PRIVATE = 0xE000
"""From here on, characters stand for tokens that hold only some bytes of `MINUS`."""

_PART = re.compile(r" {0,2}[-+]?(?:[0-9.,]*|[0-9.,]*[0-9].*)", re.DOTALL)
_OPEN = re.compile(r" {0,2}[-+]?(?:0*|0+,|0{1,3}(?:,000)*,0{0,3}|(?:0*|0{1,3}(?:,000)+)\.0*)")
# Digits after a comma that make no group, as in 1,2, could be a fraction or a second number.
# So could what follows a dash.
_NUMBER = re.compile(r" {0,2}[-+]?(?=\.?0)(?>0{1,3}(?:,000)+|0*)(?!,?0)(?:\.0+)?+(?! ?-)")


class Shapes(NamedTuple):
    """What follows from some shapes."""

    is_open: Floats
    """Whether the next token may still belong to the number."""
    is_number: Floats
    """Whether it is one, if it ends here."""
    sign: Floats
    """0 while either can follow."""
    digits: Floats
    """How many belong to the number."""
    divisor: Floats
    """Of those digits, for its decimals."""
    has_point: Floats
    lacking: Floats
    """The factor of the digits that a group of thousands still needs."""


class Step(NamedTuple):
    """For each of some texts (rows), what each token (columns) makes of it."""

    shapes: list[str]
    which: Values
    """Among `shapes`."""
    factor: Floats
    added: Floats
    """The new digits are the old ones times `factor`, plus these."""


class Numerals:
    def __init__(self, prompts: Prompts) -> None:
        vocabulary = prompts.token_texts(before="a")
        texts = {
            token: text
            for token, written in enumerate(vocabulary)
            if (text := written.replace(MINUS, "-")) and _PART.fullmatch(text)
        }
        self._split_signs: set[str] = set()
        for spelling in map(prompts.continuation, (MINUS, f" {MINUS}")):
            if len(pieces := [token for token in spelling if token not in texts]) > 1:
                texts |= {token: chr(_PRIVATE + token) for token in pieces}
                self._split_signs.add("".join(texts[token] for token in pieces))
        self.tokens = sorted(texts, key=lambda token: (len(texts[token]), texts[token], token))
        spoils = spoilers(prompts.question.unit or "")
        self.spoilers = [token for token, text in enumerate(vocabulary) if spoils(text)]
        """After these, such as " million", a number does not count. Any other token ends it."""
        ordered = [texts[token] for token in self.tokens]
        digits = [re.sub("[^0-9]", "", text) for text in ordered]
        self._digits = np.array([float(some or 0) for some in digits])
        self._lengths = np.array([len(some) for some in digits])
        patterns = [re.sub("[0-9]", "0", text) for text in ordered]
        self._patterns, self._pattern_of = np.unique(np.array(patterns, str), return_inverse=True)
        # Most cells meet the same few shapes.
        self._step, self._facts = lru_cache(64)(self._find_step), lru_cache(None)(self._find_facts)

    def after(self, shapes: Sequence[str]) -> Step:
        before, rows = np.unique(shapes, return_inverse=True)
        step = self._step(tuple(before.tolist()))
        return Step(step.shapes, step.which[rows], step.factor[rows], step.added[rows])

    def _find_step(self, before: tuple[str, ...]) -> Step:
        joined = [[self._joined(shape, one) for one in self._patterns] for shape in before]
        found, which = np.unique(joined, return_inverse=True)
        which = which.reshape(len(before), -1)[:, self._pattern_of]
        counts = self.describe(found).digits[which] - self.describe(before).digits[:, None]
        taken = counts.clip(min=0)
        added = self._digits // 10.0 ** (self._lengths - taken)
        return Step(found.tolist(), which, 10.0**taken, added)

    def _joined(self, shape: str, pattern: str) -> str:
        text = shape + pattern
        return "-" if text.lstrip(" ") in self._split_signs else text

    def describe(self, shapes: Sequence[str] | Values) -> Shapes:
        return Shapes(*np.array(list(map(self._facts, shapes)), float).T)

    def _find_facts(self, text: str) -> tuple[float, ...]:
        """Those of `Shapes`."""
        bare, number = text.lstrip(" "), _NUMBER.match(text)
        is_in_sign = bool(bare) and any(sign.startswith(bare) for sign in self._split_signs)
        is_open = is_in_sign or bool(_OPEN.fullmatch(text))
        own = text if is_open else number[0] if number else ""
        group = re.search(",(00?)$", own)
        return (
            is_open,
            bool(number),
            -1 if is_in_sign or bare.startswith("-") else bool(bare),
            own.count("0"),
            10.0 ** len(own.partition(".")[2]),
            "." in own,
            10 ** (3 - len(group[1])) if group else 1,
        )
