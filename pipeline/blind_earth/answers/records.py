"""What a method gave at some points, and the map bands that follow from it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from blind_earth.grid import Floats, Integers, Points

BANDS = ("probability", "log_odds", "answer_mass", "samples", "status")
LOG_FLOOR = math.log(1e-30)
"""Probabilities are floored here, so that log-odds stay finite."""


class Status(IntEnum):
    NOT_ASKED = 0
    MEASURED = 1
    BOUNDED = 2
    INFERRED = 3
    NEITHER = 4
    FAILED = 5

    @property
    def meaning(self) -> str:
        return (
            "not asked",
            "measured",
            "bounded: a label fell outside the top list",
            "inferred from neighbours",
            "the model said neither",
            "request failed",
        )[self]


@dataclass(frozen=True)
class Reply:
    """One thing that a hosted model really sent, or the reason why it sent nothing."""

    text: str | None = None
    top: tuple[tuple[str, float], ...] = ()
    """The listed tokens with their log-probabilities, at the position that was read."""
    upstream: str | None = None
    error: str | None = None


@dataclass(frozen=True)
class Answer:
    """The answer at one point."""

    status: Status
    logprobs: tuple[float, float] = (math.nan, math.nan)
    """Natural logarithms of the two labels' probabilities, not scaled; NaN for samples."""
    counts: tuple[int, int, int] = (0, 0, 0)
    """Samples that gave the first label, the second, and neither."""
    replies: tuple[Reply, ...] = ()


@dataclass(frozen=True, eq=False)
class Answers:
    """The fields of `Answer` for many points. From a worker, counts are the new samples only."""

    points: Points
    status: NDArray[np.uint8]
    logprobs: Floats
    counts: Integers
    replies: dict[int, tuple[Reply, ...]] = field(default_factory=dict)
    """By position in `points`."""

    @classmethod
    def unasked(cls, points: Points) -> Answers:
        """Every point NOT_ASKED, to be filled in."""
        size = len(points)
        return cls(
            points,
            np.zeros(size, np.uint8),
            np.full((size, 2), np.nan),
            np.zeros((size, 3), np.int64),
        )

    @classmethod
    def gather(cls, points: Points, each: Sequence[Answer | None]) -> Answers:
        """One entry per point, None where it was not asked."""
        answers = cls.unasked(points)
        for index, answer in enumerate(each):
            if answer is not None:
                answers.status[index] = answer.status
                answers.logprobs[index] = answer.logprobs
                answers.counts[index] = answer.counts
                if answer.replies:
                    answers.replies[index] = answer.replies
        return answers

    @property
    def answered(self) -> NDArray[np.bool_]:
        """Where the model replied, if only with neither label."""
        return ~np.isin(self.status, (Status.NOT_ASKED, Status.FAILED))

    def lacking(self, samples: int) -> Integers:
        """How many more draws each point needs. Logprobs are whole after one."""
        drawn = self.counts.sum(axis=1)
        sampled_more = np.where(drawn > 0, np.maximum(samples - drawn, 0), 0)
        return np.where(self.answered, sampled_more, samples)

    def bands(self) -> dict[str, Floats]:
        """The five bands of a map, one value per point."""
        first, second, neither = self.counts.T
        valid, drawn = first + second, first + second + neither
        sampled = drawn > 0
        read = (self.status == Status.MEASURED) | (self.status == Status.BOUNDED)
        floored = np.maximum(self.logprobs, LOG_FLOOR)
        log_odds = np.where(
            sampled, np.log((first + 0.5) / (second + 0.5)), floored[:, 0] - floored[:, 1]
        )
        with np.errstate(invalid="ignore", divide="ignore"):
            probability = np.where(sampled, first / valid, 1 / (1 + np.exp(-log_odds)))
            mass = np.where(sampled, valid / drawn, np.exp(self.logprobs).sum(axis=1))
        return {
            "probability": np.where(read, probability, np.nan),
            "log_odds": np.where(read, log_odds, np.nan),
            "answer_mass": np.minimum(mass, 1),
            "samples": np.where(self.answered, valid, np.nan),
            "status": self.status.astype(float),
        }
