"""What a kind of answer provides for storing and showing its rows of scores."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from blind_earth.scoring.rows import Measure, ScoreRow, TextTable


class ScoreTables(ABC):
    fields: ClassVar[dict[str, Any]]
    """Its own fields of a row, with their types. A stored row is checked against them."""
    ranked_by: ClassVar[str]
    """Ends "best ... first"."""
    scoring: ClassVar[str]
    """For a paper's methods: what its scores are."""
    readings: ClassVar[dict[str, str]]
    """Likewise, how an answer is read: "local", "logprobs", and "sample", after "of which"."""
    least_in_charts: ClassVar[str | None] = None
    """Another name for the least baseline, where a chart shows only scores without a lean."""

    @abstractmethod
    def measures(self, row: ScoreRow) -> list[Measure]:
        """Those that every table shows. The first ranks the maps."""

    def swept_measures(self, row: ScoreRow) -> list[Measure]:
        """Those that a sweep follows over the wordings."""
        return self.measures(row)

    def zone_measures(self, row: ScoreRow) -> list[Measure]:
        """Those of the zones of the map with this row. Every zone can have the first."""
        return self.measures(row)

    def more_measures(self, row: ScoreRow) -> list[Measure]:
        return []

    @abstractmethod
    def caption(self, row: ScoreRow) -> str:
        """What was set against the truth."""

    @abstractmethod
    def least_baseline(self, row: ScoreRow) -> tuple[str, dict[str, float | None]]:
        """The name and the measures of the baseline that knows nothing."""

    def details(self, rows: Sequence[ScoreRow]) -> Iterator[TextTable]:
        """For some maps that are ranked together."""
        return iter(())

    def baselines(self, row: ScoreRow) -> dict[str, dict[str, float | None]]:
        """Each baseline's measures on the map's own sites, from the one that knows most."""
        name, least = self.least_baseline(row)
        return {
            "Latitude alone": self.baseline(row, "latitude"),
            "Hemispheres": self.baseline(row, "hemispheres"),
            name: least,
        }

    def baseline(self, row: ScoreRow, name: str) -> dict[str, float | None]:
        return {one.key: row.get(baseline_key(name, one.key)) for one in self.measures(row)}


def baseline_key(name: str, measure: str) -> str:
    return f"baseline_{name}_{measure.removeprefix('accuracy').lstrip('_')}".rstrip("_")


LABEL_READINGS = {
    "local": "the probabilities of the labels' tokens were read, and scaled to sum to 1",
    "logprobs": "the labels' probabilities were read from the reply's list of likeliest tokens, "
    "and scaled to sum to 1",
    "sample": "each label's share among those with a label is its probability",
}
