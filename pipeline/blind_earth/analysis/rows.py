"""The rows of the analysis's tables. They are plain dicts, as JSON and pandas take them."""

import math
from typing import Any, TypedDict

Row = dict[str, Any]


class ScoreRow(TypedDict):
    """One map's scores. docs/scoring.md explains each; None is a figure that does not exist."""

    name: str
    rank: int | None
    title: str
    coverage: float
    accuracy: float | None
    accuracy_low: float | None
    accuracy_high: float | None
    accuracy_unweighted: float | None
    auc: float | None
    auc_low: float | None
    auc_high: float | None
    auc_unweighted: float | None
    brier: float | None
    brier_low: float | None
    brier_high: float | None
    land_share: float | None
    true_land_share: float | None
    land_found: float | None
    water_found: float | None
    verdict: str
    baseline_always_water: float | None
    baseline_hemispheres: float | None
    baseline_hemispheres_auc: float | None
    baseline_latitude: float | None
    baseline_latitude_auc: float | None
    confidence: float | None
    cross: float | None
    streaks_rows: float | None
    streaks_columns: float | None
    mirror_north_south: float | None
    mirror_east_west: float | None
    hemisphere_share: float | None
    answer_mass: float | None
    cells: int
    answered: int
    inferred: int
    coverage_unweighted: float
    step: float
    region: str
    subject: str
    labels: str
    kind: str
    truth: str
    truth_id: str
    unranked: str | None
    notes: str | None
    map_sha256: str | None
    rank_auc: int | None
    accuracy_debiased: float | None
    accuracy_debiased_low: float | None
    accuracy_debiased_high: float | None
    baseline_chance_debiased: float | None
    baseline_hemispheres_debiased: float | None
    baseline_latitude_debiased: float | None
    lean: float | None
    verdict_shape: str | None
    verdict_lean: str | None
    model: str | None
    group: str | None
    mode: str | None
    samples: int | None
    edition: str | None
    params: int | None
    checkpoint: int | float | None
    cost: float | None
    # A row also holds `accuracy_PLACE` for each of Natural Earth's continents and oceans.


_FIELDS = list(ScoreRow.__annotations__)
LAST_FIELDS = _FIELDS[_FIELDS.index("map_sha256") :]


def baselines_in(row: ScoreRow) -> dict[str, tuple[float | None, float | None, float | None]]:
    """Each baseline's AUC, debiased accuracy and accuracy, on the map's own cells."""
    return {
        "Latitude alone": (
            row["baseline_latitude_auc"],
            row["baseline_latitude_debiased"],
            row["baseline_latitude"],
        ),
        "Hemispheres": (
            row["baseline_hemispheres_auc"],
            row["baseline_hemispheres_debiased"],
            row["baseline_hemispheres"],
        ),
        f"Always {row['labels'].partition(',')[2]}": (
            None if row["auc"] is None else 0.5,
            row["baseline_chance_debiased"],
            row["baseline_always_water"],
        ),
    }


def without_nan(row: Row) -> Row:
    return {
        key: None if isinstance(value, float) and math.isnan(value) else value
        for key, value in row.items()
    }
