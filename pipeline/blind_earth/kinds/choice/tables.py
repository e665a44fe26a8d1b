"""The scores of maps with many labels, as they are stored and shown."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from pydantic import BaseModel

from blind_earth.kinds.interface.tables import LABEL_READINGS, ScoreTables, baseline_key
from blind_earth.scoring.rows import (
    ACCURACY,
    DEBIASED,
    Measure,
    Row,
    ScoreRow,
    TextTable,
    decimal,
    percent,
    span,
    with_intervals,
)

TOP3 = Measure("accuracy_top3", "First three", ".1%")
DISTANCE = Measure("distance_km", "Km off", ",.0f", lower_is_better=True)
_SCORES = ("accuracy", TOP3.key, DISTANCE.key)
_LABELS, _CONFUSIONS = 15, 5


class _Confusion(BaseModel, extra="allow"):
    truth: str
    answer: str
    share: float


class ChoiceTables(ScoreTables):
    ranked_by = "debiased accuracy"
    scoring = (
        "Maps of many labels are ranked by debiased accuracy: the share where the likeliest label "
        "is right, after one constant is added to each label's log-probability so that it wins its "
        "true share. The baselines know only the latitude or only the hemispheres, and are fitted "
        "to the truth."
    )
    readings: ClassVar = LABEL_READINGS
    fields: ClassVar = {
        **with_intervals(DEBIASED.key, *_SCORES),
        **dict.fromkeys(("accuracy_unweighted", "lean", "distance_km_median"), float | None),
        **{
            baseline_key(name, key): float | None
            for name in ("commonest", "hemispheres", "latitude")
            for key in _SCORES
        },
        **{
            baseline_key(name, DEBIASED.key): float | None
            for name in ("chance", "hemispheres", "latitude")
        },
        "commonest_label": str | None,
        "by_label": dict[str, Row] | None,
        "confusions": list[_Confusion] | None,
        "as_land_or_water": Row | None,
    }

    def measures(self, row: ScoreRow) -> list[Measure]:
        return [DEBIASED, ACCURACY, TOP3, *[DISTANCE] * (row[DISTANCE.key] is not None)]

    def swept_measures(self, row: ScoreRow) -> list[Measure]:
        return [ACCURACY, DEBIASED]

    def caption(self, row: ScoreRow) -> str:
        return "Answers"

    def least_baseline(self, row: ScoreRow) -> tuple[str, dict[str, float | None]]:
        least = self.baseline(row, "commonest") | {DEBIASED.key: row["baseline_chance_debiased"]}
        return f"Always {row['commonest_label'] or 'one label'}", least

    def details(self, rows: Sequence[ScoreRow]) -> Iterator[TextTable]:
        return iter([_by_label(rows), _confusions(rows), _as_land_or_water(rows)])


PROVIDES = ChoiceTables


def _by_label(rows: Sequence[ScoreRow]) -> TextTable:
    each = [row["by_label"] or {} for row in rows]
    true = {
        label: one["true_share"] for own in each for label, one in own.items() if one["true_share"]
    }
    lines = [
        [
            label,
            percent(true[label]),
            *(percent(one.get(label, {}).get("accuracy")) for one in each),
        ]
        for label in sorted(true, key=true.__getitem__, reverse=True)[:_LABELS]
    ]
    header = ["Accuracy by label", "Of the area", *(row["title"] for row in rows)]
    foot = f"--json has all {len(true)} labels that are true somewhere."
    return TextTable(header, lines, foot=foot * (len(true) > _LABELS))


def _confusions(rows: Sequence[ScoreRow]) -> TextTable:
    lines = [
        [
            *(row["title"] * (not at), one["truth"], one["answer"], percent(one["share"])),
            span(one, "share_low", "share_high", as_percent=True),
        ]
        for row in rows
        for at, one in enumerate((row["confusions"] or [])[:_CONFUSIONS])
    ]
    header = ["Confusions", "Truth", "Answer", "Of the area", "95% interval"]
    return TextTable(header, lines, (0, 1, 2))


def _as_land_or_water(rows: Sequence[ScoreRow]) -> TextTable:
    lines = [
        [
            *(row["title"], decimal(land["auc"]), percent(land["accuracy_debiased"])),
            *(percent(land["accuracy"]), land["verdict_shape"], land["verdict_lean"] or ""),
        ]
        for row in rows
        if (land := row["as_land_or_water"])
    ]
    header = ["As Land or Water", "AUC", "Debiased", "Accuracy", "Shape", "Lean"]
    return TextTable(header, lines, (0, 4, 5))
