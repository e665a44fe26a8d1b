"""The flows that work on an atlas's maps, and ask no model."""

from pathlib import Path
from typing import Any

from prefect import flow, get_run_logger
from prefect.artifacts import create_table_artifact

from blind_earth.analysis.rows import ScoreRow
from blind_earth.atlas.folder import Atlas
from blind_earth.experiment import AnalysisSettings
from blind_earth.workflows import stages
from blind_earth_flows.tasks import as_task, lasting_path

_SHOWN = (
    *("rank", "name", "coverage", "accuracy", "auc", "brier", "verdict"),
    *("title", "accuracy_debiased", "verdict_shape", "verdict_lean"),
)


@flow(name="score", persist_result=False)
def score(
    atlas: str = "atlas",
    analysis: AnalysisSettings = AnalysisSettings(score=True),
    report: bool = True,
) -> list[ScoreRow]:
    """Score every map of an atlas.

    Args:
        atlas: The atlas folder.
        analysis: Which truth to score against.
        report: Rebuild pictures, QGIS project and gallery afterwards.
    """
    folder = Atlas.existing(lasting_path(Path(atlas)))
    with folder.lock():
        rows = as_task(stages.score, folder, analysis)
        table = [{key: _rounded(row.get(key)) for key in _SHOWN} for row in rows]
        create_table_artifact(table, key="scores", description="Scores, weighted by area")
        if report:
            _report(folder)
    return rows


@flow(name="report", persist_result=False)
def report(atlas: str = "atlas") -> None:
    """Rebuild an atlas's pictures, QGIS project and gallery.

    Args:
        atlas: The atlas folder.
    """
    _report(Atlas.existing(lasting_path(Path(atlas))))


def _report(atlas: Atlas) -> None:
    for warning in as_task(stages.report, atlas).warnings:
        get_run_logger().warning(warning)


def _rounded(value: Any) -> Any:
    return round(value, 3) if isinstance(value, float) else value
