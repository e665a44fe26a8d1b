"""The scores of maps with two labels, as they are stored and shown."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import ClassVar

from blind_earth.geography.natural_earth import names, zone_names
from blind_earth.kinds.interface.tables import LABEL_READINGS, ScoreTables
from blind_earth.scoring.rows import (
    ACCURACY,
    DEBIASED,
    Measure,
    ScoreRow,
    TextTable,
    decimal,
    percent,
    with_intervals,
)

SHORES = ("Coast", "Interior", "Open water")
AUC = Measure("auc", "AUC", "z.3f", "AUC", "AUC {}")
_ARTEFACTS = {
    "Confidence": "confidence",
    "Cross": "cross",
    "Row streaks": "streaks_rows",
    "Column streaks": "streaks_columns",
    "N-S mirror": "mirror_north_south",
    "E-W mirror": "mirror_east_west",
    "Hemispheres": "hemisphere_share",
}


def key_of(place: str, measure: Measure = ACCURACY) -> str:
    return f"{measure.key}_{place.lower().replace(' ', '_')}"


class BinaryTables(ScoreTables):
    ranked_by, least_in_charts = "AUC", "Chance"
    scoring = (
        "Maps of two labels are ranked by AUC, the chance that a site where the first label is "
        "true has a higher probability of it than one where it is not. Accuracy is the share where "
        "the likelier label is right. Debiased accuracy gives the first label to sites from the "
        "highest probability down, until it has its true share. The baselines know only the "
        "latitude or only the hemispheres, and are fitted to the truth."
    )
    readings: ClassVar = LABEL_READINGS
    fields: ClassVar = with_intervals(
        "auc", "accuracy_debiased", "accuracy", "brier"
    ) | dict.fromkeys(
        (
            *("accuracy_unweighted", "auc_unweighted", "lean"),
            *("land_share", "true_land_share", "land_found", "water_found"),
            *("baseline_always_water", "baseline_chance_debiased"),
            *("baseline_hemispheres", "baseline_hemispheres_auc", "baseline_hemispheres_debiased"),
            *("baseline_latitude", "baseline_latitude_auc", "baseline_latitude_debiased"),
            *_ARTEFACTS.values(),
            *(key_of(at, one) for one in (ACCURACY, DEBIASED) for at in (*SHORES, *zone_names())),
        ),
        float | None,
    )

    def measures(self, row: ScoreRow) -> list[Measure]:
        return [AUC, DEBIASED, ACCURACY]

    def swept_measures(self, row: ScoreRow) -> list[Measure]:
        return [ACCURACY, AUC]

    def zone_measures(self, row: ScoreRow) -> list[Measure]:
        return [DEBIASED, ACCURACY, AUC]

    def more_measures(self, row: ScoreRow) -> list[Measure]:
        says = Measure("land_share", f"Says {self.caption(row)}", ".1%")
        return [says, Measure("brier", "Brier", ".3f", lower_is_better=True)]

    def caption(self, row: ScoreRow) -> str:
        return _labels(row)[0]

    def least_baseline(self, row: ScoreRow) -> tuple[str, dict[str, float | None]]:
        return f"Always {_labels(row)[1]}", {
            "auc": None if row["auc"] is None else 0.5,
            "accuracy_debiased": row["baseline_chance_debiased"],
            "accuracy": row["baseline_always_water"],
        }

    def details(self, rows: Sequence[ScoreRow]) -> Iterator[TextTable]:
        sides = {
            "land": [*names("continents"), "Interior", "Coast"],
            "water": [*names("oceans"), "Open water"],
        }
        for measure, (side, places) in product((DEBIASED, ACCURACY), sides.items()):
            fields = {_short(one): key_of(one, measure) for one in places}
            yield _table(f"{measure.heading} on {side}", rows, fields, percent)
        yield _table("Artefacts", rows, _ARTEFACTS, decimal)


PROVIDES = BinaryTables


def _labels(row: ScoreRow) -> tuple[str, str]:
    """A comma within a label has a space after it."""
    first, *rest = re.split(",(?! )", row["labels"], maxsplit=1)
    return first, "".join(rest)


def _short(place: str) -> str:
    return place.removesuffix(" Ocean").replace("North", "N.").replace("South ", "S. ")


def _table(
    heading: str,
    rows: Sequence[ScoreRow],
    fields: dict[str, str],
    show: Callable[[float | None], str],
) -> TextTable:
    filled = {name: key for name, key in fields.items() if any(r[key] is not None for r in rows)}
    lines = [[row["title"], *(show(row[key]) for key in filled.values())] for row in rows]
    return TextTable([heading, *filled], lines if filled else [])
