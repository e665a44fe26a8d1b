"""Answers to a question with three labels or more. Their map holds each label's probability."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from blind_earth.answers.labels import fold
from blind_earth.answers.names import name_key, names_of
from blind_earth.answers.reading import USUAL_MASS, Reading, TopList
from blind_earth.answers.records import Answers, Status
from blind_earth.answers.wrappers import unwrapped
from blind_earth.errors import InputError
from blind_earth.grid import Bands, Floats, Mask, Values
from blind_earth.kinds.choice.questions import QUESTIONS
from blind_earth.kinds.choice.replies import read_along
from blind_earth.kinds.interface.kind import AnswerKind, ColourKey, Estimates, Labels
from blind_earth.system.digests import digest

MOST_LABELS = 300
MOST_VALUES = 100_000_000
"""Cells times labels. A map must fit in memory to be scored."""
FIRST_BANDS = ("answer", "answer_probability", "answer_mass", "samples", "status")
SURE_LEAD = 0.2
"""An answer is unsure unless it leads every other label by so much."""


def band_of(label: str) -> str:
    return f"p:{label}"


def answer_bands(labels: Sequence[str], probabilities: Values) -> dict[str, Any]:
    """From the labels' probabilities along the first axis, which are NaN where there is none."""
    top = probabilities.max(axis=0)
    answer = np.where(np.isnan(top), np.nan, probabilities.argmax(axis=0) + 1).astype(top.dtype)
    each = dict(zip(map(band_of, labels), probabilities, strict=True))
    return {"answer": answer, "answer_probability": top, **each}


@dataclass(frozen=True)
class Choice(AnswerKind):
    name = "choice"
    noun = "many labels"
    no_answer = "no label"
    distance_name = "Probabilities"
    prunes = True
    questions = QUESTIONS

    @property
    def subject(self) -> str:
        own = f"{len(self.labels)} labels {digest(sorted(map(fold, self.labels)))[:8]}"
        return self.built_in.name if self.built_in else own

    @property
    def answer_set(self) -> frozenset[str]:
        return frozenset(self.labels)

    @property
    def band_names(self) -> tuple[str, ...]:
        return FIRST_BANDS + self.value_bands

    @property
    def label_bands(self) -> dict[str, str]:
        return {label: band_of(label) for label in self.labels}

    @property
    def inferable_bands(self) -> tuple[str, ...]:
        return self.value_bands

    def check_size(self, sites: int, where: str) -> None:
        if sites * self.width > MOST_VALUES:
            raise InputError(
                f"A map of {self.width} labels takes up to {MOST_VALUES // self.width:,} cells, "
                f"and {where} has {sites:,}. Use a larger step, or a smaller region."
            )

    def check(self) -> None:
        words = [name_key(label) for label in self.labels]
        for word, count in Counter(words).items():
            if count > 1 or not word or not word.isprintable():
                alike = [repr(one) for one in self.labels if name_key(one) == word]
                raise InputError(
                    f"No reply could be told to mean {' and not '.join(alike)}. A label is one "
                    "line, whose case, dashes and outer spaces are ignored. Change one."
                )

    def read_top_list(self, top: TopList, answer: str) -> Reading:
        return read_along(top, answer, self.labels)

    def read_text(self, answer: str) -> int:
        names, said = names_of(self.labels), unwrapped(answer, self.labels)
        place = names.read(said)
        return names.stated(said) if place == names.neither else place

    def bands(self, answers: Answers) -> dict[str, Floats]:
        valid, drawn = answers.counts[:, :-1], answers.counts.sum(axis=1)
        weights = np.where(drawn[:, None] > 0, valid, np.exp(answers.logprobs))
        total = weights.sum(axis=1)
        read = (answers.shown_status == Status.MEASURED) & (total > 0)
        return {
            **answer_bands(self.labels, weights.T / np.where(read, total, np.nan)),
            "answer_mass": np.minimum(total / np.maximum(drawn, 1), 1),
            "samples": np.where(answers.answered, valid.sum(axis=1), np.nan),
            "status": answers.shown_status.astype(float),
        }

    def stacked(self, bands: Bands) -> Values:
        """The labels' probabilities along a first axis."""
        return np.stack([bands[band] for band in self.value_bands])

    def from_values(self, name: str, bands: Bands) -> Bands:
        if not bands.keys() >= set(self.value_bands):
            raise InputError(
                f"{name} lacks some labels' probabilities. Give the whole map, or the variable "
                "`probabilities` with all its labels."
            )
        each = self.stacked(bands)
        known = ~np.isnan(each).all(axis=0)
        total, least = each.sum(axis=0)[known], each.min(axis=0)[known]
        if not ((least >= 0) & (abs(total - 1) < 0.01)).all():
            raise InputError(
                f"{name} has cells whose labels do not add up to 1. Give probabilities, with NaN "
                "for all of a cell's labels or for none."
            )
        return {**bands, **answer_bands(self.labels, each)}

    def aligned(self, bands: Bands, other: AnswerKind) -> tuple[AnswerKind, Bands]:
        if other == self or other.answer_set != self.answer_set:
            return self, bands
        kind = Choice(other.labels)
        return kind, {**bands, **answer_bands(kind.labels, kind.stacked(bands))}

    def is_sure(self, low: Estimates, high: Estimates) -> Mask:
        # A label that leads by its least is the one with the highest most.
        return np.asarray(low.max(axis=0) > np.sort(high, axis=0)[-2] + SURE_LEAD)

    def certainty(self, estimates: Estimates) -> Values:
        second, first = np.sort(estimates, axis=0)[-2:]
        return np.asarray(np.nan_to_num(first - second, nan=1))

    def agree(self, one: Estimates, other: Estimates) -> Mask:
        ours, theirs = (answer_bands(self.labels, each)["answer"] for each in (one, other))
        return np.asarray(ours == theirs)

    def distance(self, one: Estimates, other: Estimates) -> Values:
        """The share of the probability that has moved to other labels."""
        return np.asarray(np.abs(one - other).sum(axis=0) / 2)

    def inferred_bands(self, estimates: Estimates, sampled: bool) -> dict[str, Floats]:
        return answer_bands(self.labels, estimates.astype(float))

    def colour_key(self) -> ColourKey:
        return ColourKey("Answer", classes=self.labels)

    def remarks(self, low: float, high: float, mass: float, cells: int, fix: str) -> Iterator[str]:
        if mass < USUAL_MASS:
            yield (
                f"The labels get only {mass:.0%} of this model's probability: it would mostly say "
                "something else. The map shows which of them it prefers."
            )
        if cells > 1 and low == high:
            yield (
                f"Every answer is {self.labels[int(low) - 1]}. That shows a bias, not a shape; "
                "the debiased view shows what varies."
            )

    def columns(self, bands: Bands) -> Mapping[str, Any]:
        return {**bands, **({"label": self._named(bands["answer"])} if "answer" in bands else {})}

    def truth_columns(self, truth: Values, labels: Labels) -> Mapping[str, Any]:
        """By the numbers that the map gives its labels."""
        own = np.array([np.nan, *(self.labels.index(label) + 1 for label in labels)])
        numbers = own[np.nan_to_num(truth).astype(int)]
        return {"truth": numbers, "true_label": self._named(numbers)}

    def _named(self, numbers: Values) -> Values:
        return np.take(np.array([None, *self.labels]), np.nan_to_num(numbers).astype(int))
