"""Answers to a question with two labels. Their map holds the probability of the first."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from blind_earth.answers.labels import fold, identifies, plain, read_label
from blind_earth.answers.reading import (
    USUAL_MASS,
    Reading,
    Spelling,
    TopList,
    UnreadableError,
    telling_paths,
)
from blind_earth.answers.records import Answers, Status
from blind_earth.answers.sentences import read_sentence
from blind_earth.answers.wrappers import unwrapped
from blind_earth.errors import InputError
from blind_earth.grid import Bands, Floats, Mask, Values
from blind_earth.kinds.binary.meanings import LAND, NO, WATER, YES, is_reversed, meanings
from blind_earth.kinds.interface.kind import AnswerKind, ColourKey, Estimates, Labels

BANDS = ("probability", "log_odds", "answer_mass", "samples", "status")
LOG_FLOOR = math.log(1e-30)
"""Probabilities are floored here, so that log-odds stay finite."""
UNSURE = 0.1
"""An answer this close to one half is unsure."""
_MANY_HALVES = 0.05
"""Rounded probabilities and half-precision logits put a few cells at 0.5 by themselves."""

CERTAIN = 10.0
"""Beyond these log-odds, a change moves no probability that matters."""


@dataclass(frozen=True)
class Binary(AnswerKind):
    name = "binary"
    noun = "two labels"
    no_answer = "neither label"
    distance_name = "Log-odds"
    band_names = BANDS
    inferable_bands = ("probability", "log_odds")

    @property
    def subject(self) -> str:
        return meanings(self.labels)[0]

    @property
    def answer_set(self) -> frozenset[str]:
        return frozenset(meanings(self.labels))

    @property
    def is_land_or_water(self) -> bool:
        return self.answer_set == {LAND, WATER}

    @property
    def fits_any_question(self) -> bool:
        return self.answer_set == {YES, NO}

    @property
    def in_usual_order(self) -> AnswerKind:
        return Binary(self.labels[::-1]) if meanings(self.labels) == (WATER, LAND) else self

    def check(self) -> None:
        first, second = map(fold, self.labels)
        if first.startswith(second) or second.startswith(first):
            raise InputError(
                f"The labels {self.labels[0]!r} and {self.labels[1]!r} cannot be told apart: case "
                "and space are ignored, and neither may be empty or begin the other. Change one."
            )

    def pins_spellings(self, spelling: Spelling) -> bool:
        """Without the pin only the usual spelling counts: by its first piece, or else whole."""
        for label in self.labels:
            usual = tuple(spelling.expected(label))
            piece = fold(spelling.text(usual[:1]))
            is_enough = len(piece) > 1 and identifies(piece, label, self.labels)
            unpinned = usual[:1] if is_enough or piece == fold(label) else usual
            changed = {unpinned} ^ set(telling_paths(spelling, label, self.labels))
            # A token that is the whole label counts either way.
            if any(len(path) > 1 or fold(spelling.text(path)) != fold(label) for path in changed):
                return True
        return False

    def read_top_list(self, top: TopList, answer: str) -> Reading:
        found = [self._listed_logprob(top, label) for label in self.labels]
        index, pieced = read_label(answer, self.labels), None
        spoken = (*self.labels, None)[index]
        if spoken and not (_is_listed(top, spoken) or identifies(top.token, spoken, self.labels)):
            spelt = self._spelt_logprob(top, index)
            if spelt is not None:
                found[index], pieced = _log_sum([spelt, found[index]]), spoken
        if spoken and max(found) == -math.inf:
            raise UnreadableError(f"the reply says {spoken!r}, but gives that no probability")
        if not spoken and self._goes_elsewhere(top.token, answer):
            return Reading(Status.NEITHER, (math.nan, math.nan))
        lost, followed = self._lost(top), (top.token.encode(),)
        if max(found) == -math.inf:
            return Reading(Status.NEITHER, (math.nan, math.nan), lost=lost, followed=followed)
        status, mass = Status.MEASURED, sum(map(math.exp, found))
        if min(found) == -math.inf:
            status, found[found.index(-math.inf)] = Status.BOUNDED, top.ceiling
        return Reading(status, tuple(found), mass, bool(spoken), pieced, lost, followed)

    def _goes_elsewhere(self, token: str, answer: str) -> bool:
        """Whether a reply that gives no label began as one does, as "Land or Water?" does."""
        begun = [label for label in self.labels if identifies(token, label, self.labels)]
        rest = plain(answer).partition(plain(token))[2] if begun else ""
        return bool(rest) and not plain(begun[0]).startswith(plain(token) + rest)

    def _lost(self, top: TopList) -> dict[bytes, float]:
        """The tokens that may begin an unlisted label, and that the reply did not follow."""
        unlisted = [fold(one) for one in self.labels if self._listed_logprob(top, one) == -math.inf]
        return {
            token.encode(): math.exp(value)
            for token, value in top.listed
            if token != top.token and (piece := fold(token))
            if any(word.startswith(piece) for word in unlisted)
        }

    def _listed_logprob(self, top: TopList, label: str) -> float:
        """All spellings of a label, and its longest first piece if the label is not listed."""
        counted = {fold(label)}
        if not _is_listed(top, label):
            pieces = {fold(token) for token, _ in top.listed} - counted
            telling = (piece for piece in pieces if identifies(piece, label, self.labels))
            counted.add(max(telling, key=len, default=fold(label)))
        return _log_sum([value for token, value in top.listed if fold(token) in counted])

    def _spelt_logprob(self, top: TopList, index: int) -> float | None:
        """Of the very tokens with which the model wrote a label."""
        text, total = b"", 0.0
        for token, value, _ in top.written:
            if value is None:
                return None
            text, total = text + token, total + value
            if read_label(text.decode(errors="ignore"), self.labels) == index:
                return total
        return None

    def read_text(self, answer: str) -> int:
        said = unwrapped(answer, self.labels)
        if (place := read_label(said, self.labels)) < len(self.labels):
            return place
        stated = read_sentence(plain(said), {plain(one): at for at, one in enumerate(self.labels)})
        return place if stated is None else stated

    def bands(self, answers: Answers) -> dict[str, Floats]:
        first, second, neither = answers.counts.T
        valid, drawn = first + second, first + second + neither
        sampled = drawn > 0
        read = np.isin(status := answers.shown_status, (Status.MEASURED, Status.BOUNDED))
        floored = np.maximum(answers.logprobs, LOG_FLOOR)
        log_odds = np.where(
            sampled, np.log((first + 0.5) / (second + 0.5)), floored[:, 0] - floored[:, 1]
        )
        with np.errstate(invalid="ignore", divide="ignore"):
            probability = np.where(sampled, first / valid, 1 / (1 + np.exp(-log_odds)))
            mass = np.where(sampled, valid / drawn, np.exp(answers.logprobs).sum(axis=1))
        return {
            "probability": np.where(read, probability, np.nan),
            "log_odds": np.where(read, log_odds, np.nan),
            "answer_mass": np.minimum(mass, 1),
            "samples": np.where(answers.answered, valid, np.nan),
            "status": status.astype(float),
        }

    def from_values(self, name: str, bands: Bands) -> Bands:
        if (probability := bands.get("probability")) is None:
            raise InputError(f"{name} has no variable `probability`. Give that one as a DataArray.")
        if ((probability < -1e-6) | (probability > 1 + 1e-6)).any():
            raise InputError(
                f"{name} holds values from {np.nanmin(probability):g} to "
                f"{np.nanmax(probability):g}. Give probabilities from 0 to 1, with NaN for gaps."
            )
        return bands

    def aligned(self, bands: Bands, other: AnswerKind) -> tuple[AnswerKind, Bands]:
        if not (isinstance(other, Binary) and is_reversed(self.labels, other.labels)):
            return self, bands
        turned = {"log_odds": -bands["log_odds"]} if "log_odds" in bands else {}
        if "probability" in bands:
            # With no log-odds, only the precision keeps tiny probabilities apart.
            turned["probability"] = (np.float32 if turned else np.float64)(1) - bands["probability"]
        return Binary(self.labels[::-1]), {**bands, **turned}

    def is_sure(self, low: Estimates, high: Estimates) -> Mask:
        return np.asarray((low[0] > 0.5 + UNSURE) | (high[0] < 0.5 - UNSURE))

    def certainty(self, estimates: Estimates) -> Values:
        return np.asarray(np.nan_to_num(np.abs(estimates[0] - 0.5), nan=0.5))

    def agree(self, one: Estimates, other: Estimates) -> Mask:
        return np.asarray(np.sign(one[0] - 0.5) == np.sign(other[0] - 0.5))

    def distance(self, one: Estimates, other: Estimates) -> Values:
        return np.asarray(np.abs(one[1].clip(-CERTAIN, CERTAIN) - other[1].clip(-CERTAIN, CERTAIN)))

    def inferred_bands(self, estimates: Estimates, sampled: bool) -> dict[str, Floats]:
        probability, log_odds = estimates.astype(float)
        if not sampled:
            probability = 1 / (1 + np.exp(-log_odds))
        return {"probability": probability, "log_odds": log_odds}

    def colour_key(self) -> ColourKey:
        first, second = self.labels
        return ColourKey(f"P({first})", (second, first), is_reversed(self.labels))

    def remarks(self, low: float, high: float, mass: float, cells: int, fix: str) -> Iterator[str]:
        first, second = self.labels
        if mass < USUAL_MASS:
            yield (
                f"{first} and {second} get only {mass:.0%} of this model's probability: it would "
                "mostly say something else. The map shows which of the two it prefers."
            )
        if cells > 1 and low <= high and not low <= 0.5 <= high:
            yield (
                f"Every answer is {first if low > 0.5 else second}: P({first}) runs from "
                f"{low:.3f} to {high:.3f}. That shows a bias, not a shape; only a "
                "stretched view shows what varies."
            )

    def remarks_on_foreign(self, first_band: Values) -> list[str]:
        halves, answered = np.count_nonzero(first_band == 0.5), np.isfinite(first_band).sum()
        if halves < max(2, _MANY_HALVES * answered):
            return []
        return [
            f"{halves:,} of its {answered:,} answers are exactly 0.5, which is how some tools "
            "store a failed request. They count as answers: if they are failures, import them as "
            "empty values."
        ]

    def columns(self, bands: Bands) -> Mapping[str, Any]:
        if "probability" not in bands:
            return bands
        kind, bands = self.aligned(bands, self.in_usual_order)
        return {**bands, "probability_of": kind.labels[0]}

    def truth_columns(self, truth: Values, labels: Labels) -> Mapping[str, Any]:
        """1 where the label of `probability_of` is true."""
        first_is_inside = not is_reversed(self.labels, labels)
        return {"truth": truth if first_is_inside == (self == self.in_usual_order) else 1 - truth}


def _is_listed(top: TopList, label: str) -> bool:
    return any(token.strip() == label for token, _ in top.listed)


def _log_sum(values: list[float]) -> float:
    return min(0.0, float(np.logaddexp.reduce(values)))
