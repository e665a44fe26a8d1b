"""The scores of maps of positions, as they are stored and shown."""

from typing import ClassVar

from blind_earth.kinds.interface.tables import ScoreTables, baseline_key
from blind_earth.scoring.rows import Measure, ScoreRow, with_intervals

MEASURES = (
    Measure(
        "distance_km_median", "Median km", "z,.0f", "Median error (km)", "median {} km off", True
    ),
    Measure("distance_km", "Mean km", "z,.0f", "Mean error (km)", "mean {} km", True),
    Measure("within_100_km", "In 100 km", ".1%", "Within 100 km", "{} within 100 km"),
    Measure("within_1000_km", "In 1,000 km", ".1%", "Within 1,000 km", "{} within 1,000 km"),
)


class PositionTables(ScoreTables):
    ranked_by = "median distance"
    scoring = (
        "Maps of positions are ranked by the median great-circle distance from the true position. "
        "The baseline answers the middle of each place's country in Natural Earth."
    )
    readings: ClassVar = {
        "local": "the reply was the likeliest token at each step",
        "sample": "the one nearest to all the others counts",
    }
    fields: ClassVar = with_intervals(*(one.key for one in MEASURES)) | {
        baseline_key("country", one.key): float | None for one in MEASURES
    }

    def measures(self, row: ScoreRow) -> list[Measure]:
        return list(MEASURES)

    def swept_measures(self, row: ScoreRow) -> list[Measure]:
        return list(MEASURES[:1])

    def caption(self, row: ScoreRow) -> str:
        return "Positions"

    def least_baseline(self, row: ScoreRow) -> tuple[str, dict[str, float | None]]:
        return "The country alone", self.baseline(row, "country")

    def baselines(self, row: ScoreRow) -> dict[str, dict[str, float | None]]:
        return dict([self.least_baseline(row)])


PROVIDES = PositionTables
