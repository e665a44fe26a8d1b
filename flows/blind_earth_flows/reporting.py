"""The flows that work on an atlas's maps, and ask no model."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

from prefect import flow, get_run_logger
from prefect.artifacts import create_table_artifact

from blind_earth.atlas.folder import Atlas
from blind_earth.experiment import AnalysisSettings
from blind_earth_flows.tasks import as_task, lasting

_SHOWN = ("rank", "name", "coverage", "accuracy", "auc", "brier", "verdict")


@flow(name="score", persist_result=False)
def score(
    atlas: str = "atlas",
    analysis: AnalysisSettings = AnalysisSettings(score=True),  # noqa: B008  (frozen)
    report: bool = True,
) -> list[dict[str, Any]]:
    """Score every map of an atlas.

    Args:
        atlas: The atlas folder.
        analysis: Which truth to score against.
        report: Rebuild pictures, QGIS project and gallery afterwards.
    """
    from blind_earth.analysis.scoring import score_atlas

    folder = Atlas.existing(lasting(Path(atlas)))
    with folder.lock():
        rows = as_task("score", None, partial(score_atlas, folder, analysis))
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
    _report(Atlas.existing(lasting(Path(atlas))))


def _report(atlas: Atlas) -> None:
    from blind_earth.views.report import build_report

    for warning in as_task("report", None, partial(build_report, atlas)).warnings:
        get_run_logger().warning(warning)


def _rounded(value: Any) -> Any:
    return round(value, 3) if isinstance(value, float) else value
