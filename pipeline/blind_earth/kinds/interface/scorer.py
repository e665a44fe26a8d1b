"""What a kind of answer provides for setting a map against the truth."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from blind_earth.grid import Bands, Grid, Integers, Mask
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.scoring.bootstrap import Bootstrap, Estimate
from blind_earth.scoring.layers import Layer
from blind_earth.scoring.rows import Row
from blind_earth.scoring.sites import Sites
from blind_earth.scoring.truth import Truth, TruthSource

Kind = TypeVar("Kind", bound=AnswerKind)


class SiteScores(NamedTuple):
    """A map that was debiased over all its sites, and can be scored on any part of them."""

    chosen: Mask
    """The sites that have an answer and a truth."""
    estimates: Callable[[Integers, Bootstrap], dict[str, Estimate]]
    """From the places of some among the chosen, and their resamples."""


@dataclass(frozen=True)
class Scorer(ABC, Generic[Kind]):
    """Bands have passed `AnswerKind.from_values`. Sites without an answer are left out."""

    kind: Kind
    truth_roles: ClassVar[tuple[str, ...]] = ("truth",)
    """Those of `truth_layers`, from which a truth can be read back."""

    @abstractmethod
    def truth_from(self, source: TruthSource) -> Truth | None:
        """None if the source has nothing to say of these answers."""

    @abstractmethod
    def why_unfit(self, source: TruthSource) -> str:
        """The cause of that, and the fix."""

    def takes_on_trust(self, source: TruthSource) -> bool:
        """Whether the source fits only because the user says so."""
        return False

    def order_for(self, truth: Truth) -> AnswerKind:
        """What a map must be aligned to before it is set against this truth."""
        return self.kind

    @abstractmethod
    def notes_on(self, truth: Truth) -> list[str]:
        """What to tell the user of how these answers meet the truth, or lack one."""

    @abstractmethod
    def truth_layers(self, truth: Truth, sites: Sites) -> list[Layer]: ...

    @abstractmethod
    def score(self, bands: Bands, truth: Truth, sites: Sites, coverage: float) -> Row:
        """Its `ScoreTables.fields`, and the verdicts. It may add `notes` and `unranked`."""

    @abstractmethod
    def site_scores(self, bands: Bands, truth: Truth, sites: Sites) -> SiteScores:
        """For a map that `score` could score. It gives `ScoreTables.zone_measures`, or more."""

    def patterns(self, bands: Bands, grid: Grid) -> Row:
        """Any fields that need each cell's neighbours, and no truth."""
        return {}

    @abstractmethod
    def layers(self, bands: Bands, truth: Truth, sites: Sites) -> list[Layer]:
        """Where the map is right and where it is wrong, and the map without its lean."""


def scorer_of(kind: AnswerKind) -> Scorer[Any]:
    scorer: Scorer[Any] = kind.part("scorer")(kind)
    return scorer
