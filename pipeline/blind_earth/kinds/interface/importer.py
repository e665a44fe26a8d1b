"""What a kind of answer provides for making its bands of other people's results."""

import math
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from blind_earth.answers.units import note_on_unit, units_differ
from blind_earth.errors import InputError
from blind_earth.grid import Bands, Floats, Integers, Values
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.tabular.cells import word
from blind_earth.tabular.table import Rows, Table
from blind_earth.text import counted

ANSWER_COLUMNS = ("pred", "answer", "prediction")
SAMPLES_COLUMNS = ("n_valid", "samples")
TRUST_COLUMNS = {"mass": ("answer_mass",), "samples": SAMPLES_COLUMNS}
"""The roles that `mass_and_samples` reads."""
FOR_NUMBERS = "If the answers are numbers, give --question or --range."
TIE = 0.005
"""Probabilities that are this close may be equal but for rounding."""


@dataclass
class Importer(ABC):
    """Reads one source. Its places, statuses, models and duplicates are no concern of a kind.

    The bands that it gives are flat, and the first is NaN where there is no answer. It gives no
    `status`, and may leave out a band that is unknown throughout.
    """

    kind: AnswerKind
    """If that is only assumed, the source may correct it."""
    is_assumed: bool
    value_column: str | None
    """The column, array or band that the user has named."""
    notes: list[str]
    """What the user should know about how the source was read."""
    array_names: ClassVar[tuple[str, ...]] = ()
    """What the array of its values may be called, the best first."""
    further_arrays: ClassVar[tuple[tuple[str, ...], ...]] = ()
    """The same for each band that may come with it. The first name is the band's."""
    wanted_column: ClassVar[str] = "probability or answer"
    """Ends "No column is known as the ..."."""

    @abstractmethod
    def find_columns(self, table: Table) -> list[str]:
        """Give its columns roles, and name those with the answers. The user's has `value`."""

    @abstractmethod
    def from_rows(self, rows: Rows, table: Table) -> Bands:
        """Of the table's rows whose requests succeeded."""

    def from_array(self, values: Values, place: Callable[[int], str], further: Bands) -> Bands:
        """For a kind that `is_one_band`. `place` tells where a value lies in the source."""
        return self.kind.from_values("It", {self.kind.band_names[0]: values})

    def check_unit(self, stated: str) -> None:
        """That which the source states for its values, if any."""
        if units_differ(stated, asked := self.kind.colour_key().unit):
            raise InputError(
                f"It is in {stated!r}, and the question in {asked!r}. Convert the file, or give "
                "its --unit and a --range in that unit."
            )
        self.notes += filter(None, [note_on_unit(stated, asked)])

    def is_like_an_answer(self, said: str) -> bool:
        """Whether a row that has this `word` and no place is a mistake, and not a remark."""
        labels = (rf"{re.escape(word(label))}\b" for label in self.kind.labels)
        return bool(said and re.match("|".join([r"\W?\d", *labels]), said))


def mass_and_samples(rows: Rows) -> dict[str, Floats]:
    mass, samples = rows.shares("mass", slack=0.02), rows.numbers("samples")
    rows.refuse(
        "samples", (samples < 0) | (samples > np.floor(samples)), "is no count. Correct it."
    )
    return {"answer_mass": mass, "samples": samples}


@dataclass
class Agreement:
    """Of the rows that have both an answer and the probabilities of the labels."""

    against: int = 0
    """Those whose answer is not the likeliest label."""
    first_row: int = 0
    by_chance: float = 0.0
    """How many those would be, if each answer were a sample from its row's probabilities."""

    def add(self, lines: Integers, of_answer: Values, of_likeliest: Values) -> None:
        against = of_answer < of_likeliest - TIE
        if against.any() and not self.against:
            self.first_row = int(lines[against][0])
        self.against += int(against.sum())
        self.by_chance += float(np.sum(1 - of_likeliest))

    @property
    def rows(self) -> str:
        return f"{counted(self.against, 'row')}, from row {self.first_row}"

    @property
    def may_be_samples(self) -> bool:
        return self.against <= self.by_chance + 3 * math.sqrt(max(0, self.by_chance))


def commonest(words: Counter[str]) -> str:
    return f"{words.total():,}, most often {words.most_common(1)[0][0]!r}"
