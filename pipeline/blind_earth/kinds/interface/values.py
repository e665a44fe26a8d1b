"""What the kinds share whose answers are values, and no labels."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from blind_earth.answers.reading import USUAL_MASS
from blind_earth.answers.records import Answers, Status
from blind_earth.grid import Bands, Floats, Values
from blind_earth.kinds.interface.kind import AnswerKind, Estimates, Labels


@dataclass(frozen=True)
class ValueKind(AnswerKind):
    """It has one outcome, that a value was given. The values are in `Answers.values`."""

    labels: Labels = ()

    reads_top_lists = False
    width = 1
    # Models often repeat the question's coordinates in a sentence.
    reply_tokens = 48

    @abstractmethod
    def summarise(self, values: Floats, sampled: bool) -> dict[str, Floats]:
        """The bands that follow from some sites' values, of which each has a row."""

    def read_text(self, answer: str) -> int:
        return 0 if self.values_in(answer) else self.width

    def bands(self, answers: Answers) -> dict[str, Floats]:
        status, valid, drawn = (
            answers.shown_status,
            answers.counts[:, 0],
            answers.counts.sum(axis=1),
        )
        mass = np.where(drawn > 0, valid / np.maximum(drawn, 1), np.exp(answers.logprobs[:, 0]))
        bands = {name: np.full(len(status), np.nan) for name in self.band_names} | {
            "answer_mass": np.minimum(mass, 1),
            "samples": np.where(answers.answered, valid, np.nan),
            "status": status.astype(float),
        }
        alike: dict[tuple[int, bool], list[int]] = {}
        for at, values in answers.values.items():
            if status[at] == Status.MEASURED:
                alike.setdefault((len(values), bool(drawn[at])), []).append(at)
        for (_, sampled), sites in alike.items():
            stacked = np.array([answers.values[at] for at in sites], float)
            for name, found in self.summarise(stacked, sampled).items():
                bands[name][sites] = found
        return bands

    def aligned(self, bands: Bands, other: AnswerKind) -> tuple[AnswerKind, Bands]:
        return self, bands

    def inferred_bands(self, estimates: Estimates, sampled: bool) -> dict[str, Floats]:
        return dict(zip(self.inferable_bands, estimates.astype(float), strict=True))

    def remarks(self, low: float, high: float, mass: float, cells: int, fix: str) -> Iterator[str]:
        if mass < USUAL_MASS:
            yield (
                f"Only {mass:.0%} of what this model would say is among {self.description}, and "
                f"the map shows that part alone. {fix}"
            )
        if cells > 1 and low == high:
            yield f"Every {self.band_names[0]} is {low:g}. That shows a bias, not a shape."

    def columns(self, bands: Bands) -> Mapping[str, Any]:
        return bands

    def truth_columns(self, truth: Values, labels: Labels) -> Mapping[str, Any]:
        return {"truth": truth}
