"""What a method gave at some points, as workers return it and the ledger keeps it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blind_earth.grid import Floats, Integers, Points


class Status(IntEnum):
    NOT_ASKED = 0
    MEASURED = 1
    BOUNDED = 2
    INFERRED = 3
    NEITHER = 4
    FAILED = 5
    OUTSIDE = 6

    @property
    def meaning(self) -> str:
        return (
            "not asked",
            "measured",
            "bounded: a label fell outside the top list",
            "inferred from neighbours",
            "the model gave no answer that counts",
            "request failed",
            "outside the region",
        )[self]


def count_statuses(band: NDArray[Any]) -> dict[str, int]:
    """As a map's tags have them."""
    return named_counts([int((band == status).sum()) for status in Status])


def named_counts(counts: Sequence[int]) -> dict[str, int]:
    """Only a map with a region has `outside`."""
    pairs = zip(Status, map(int, counts), strict=True)
    return {status.name.lower(): n for status, n in pairs if n or status != Status.OUTSIDE}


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
    logprobs: tuple[float, ...] = ()
    """The natural logarithm of each label's probability, not scaled. Empty for samples."""
    counts: tuple[int, ...] = ()
    """The samples that gave each label, then those that gave none. Empty for logprobs."""
    replies: tuple[Reply, ...] = ()
    values: tuple[float, ...] = ()
    """The numbers that were answered, which are equally likely. A position takes two in turn."""


@dataclass(frozen=True, eq=False)
class Answers:
    """The fields of `Answer` for many points. From a worker, counts are the new samples only."""

    points: Points
    status: NDArray[np.uint8]
    logprobs: Floats
    counts: Integers
    replies: dict[int, tuple[Reply, ...]] = field(default_factory=dict)
    """By position in `points`."""
    values: dict[int, Floats] = field(default_factory=dict)
    """Likewise."""

    @classmethod
    def unasked(cls, points: Points, width: int) -> Answers:
        """Every point NOT_ASKED, to be filled in."""
        size = len(points)
        return cls(
            points,
            np.zeros(size, np.uint8),
            np.full((size, width), np.nan),
            np.zeros((size, width + 1), np.int64),
        )

    @classmethod
    def gather(cls, points: Points, width: int, each: Sequence[Answer | None]) -> Answers:
        """One entry per point, None where it was not asked."""
        answers = cls.unasked(points, width)
        for index, answer in enumerate(each):
            if answer is not None:
                answers.status[index] = answer.status
                answers.logprobs[index] = answer.logprobs or np.nan
                answers.counts[index] = answer.counts or 0
                if answer.replies:
                    answers.replies[index] = answer.replies
                if answer.values:
                    answers.values[index] = np.array(answer.values, float)
        return answers

    @property
    def answered(self) -> NDArray[np.bool_]:
        """Where the model replied, if only with neither label."""
        return ~np.isin(self.status, (Status.NOT_ASKED, Status.FAILED, Status.OUTSIDE))

    @property
    def shown_status(self) -> NDArray[np.uint8]:
        """As a map has it. The few samples with a label do not speak for the many without."""
        is_outvoted = self.counts[:, -1] > self.counts[:, :-1].sum(axis=1)
        return np.where(is_outvoted, np.uint8(Status.NEITHER), self.status)

    def lacking(self, samples: int) -> Integers:
        """How many more draws each point needs. Logprobs are whole after one."""
        drawn = self.counts.sum(axis=1)
        sampled_more = np.where(drawn > 0, np.maximum(samples - drawn, 0), 0)
        return np.where(self.answered, sampled_more, samples)
