"""The scores of maps of numbers, as they are stored and shown."""

from typing import ClassVar

from blind_earth.kinds.interface.tables import ScoreTables, baseline_key
from blind_earth.scoring.rows import Measure, ScoreRow, form_for, with_intervals

RANK = Measure("rank_correlation", "Rank corr.", "z.3f", "Rank correlation", "rank correlation {}")
WITHIN = Measure("within_q10_q90", "In q10-q90", ".1%")
_AGAINST_BASELINES = (RANK.key, "mae_debiased", "mae")


class NumberTables(ScoreTables):
    ranked_by, least_in_charts = "rank correlation", "A constant"
    scoring = (
        "Maps of numbers are ranked by Spearman's correlation of the mean answer with the truth. "
        "The debiased mean absolute error is taken after the answers are given the truth's "
        "distribution, in their own order. On a logarithmic scale the mean is geometric, and "
        "errors are in powers of ten. The baselines answer the truth's median, overall or in each "
        "band of latitude."
    )
    readings: ClassVar = {
        "local": "the distribution of the numbers in the range was estimated from evenly spaced "
        "paths through the tokens that spell them",
        "sample": "those that gave one number in the range make the mean, spread and quantiles",
    }
    fields: ClassVar = {
        **with_intervals(*_AGAINST_BASELINES, "rmse", "bias", WITHIN.key),
        **{baseline_key("latitude", key): float | None for key in _AGAINST_BASELINES},
        "baseline_constant_mae": float | None,
        "unit": str | None,
    }

    def measures(self, row: ScoreRow) -> list[Measure]:
        return [
            RANK,
            _error(row, "mae_debiased", "Debiased MAE", "Debiased mean error", "off debiased"),
            _error(row, "mae", "MAE", "Mean error", "off as answered"),
        ]

    def swept_measures(self, row: ScoreRow) -> list[Measure]:
        return self.measures(row)[::2]

    def zone_measures(self, row: ScoreRow) -> list[Measure]:
        return [*self.measures(row)[1:], _error(row, "bias", "Bias"), RANK]

    def more_measures(self, row: ScoreRow) -> list[Measure]:
        return [_error(row, "rmse", "RMSE"), _error(row, "bias", "Bias"), WITHIN]

    def caption(self, row: ScoreRow) -> str:
        return "Mean"

    def least_baseline(self, row: ScoreRow) -> tuple[str, dict[str, float | None]]:
        error = row["baseline_constant_mae"]
        rank = None if error is None else 0.0
        return "Always the median", {RANK.key: rank, "mae_debiased": error, "mae": error}

    def baselines(self, row: ScoreRow) -> dict[str, dict[str, float | None]]:
        return dict([("Latitude alone", self.baseline(row, "latitude")), self.least_baseline(row)])


PROVIDES = NumberTables


def _error(row: ScoreRow, key: str, heading: str, title: str = "", phrase: str = "") -> Measure:
    unit, form = row["unit"] or "", form_for(row["baseline_constant_mae"])
    suffix = f" ({unit})" * bool(unit)
    words = " ".join(filter(None, ["{}", unit.replace("{", "{{").replace("}", "}}"), phrase]))
    return Measure(key, heading + suffix, form, (title or heading) + suffix, words, True)
