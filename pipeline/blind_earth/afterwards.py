"""The stages that follow the drawing: drift, scores, sweeps and the report."""

from __future__ import annotations

from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

from blind_earth.analysis import drift
from blind_earth.analysis.drift import Drift
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.geotiff import Raster
from blind_earth.atlas.ledger import Ledger
from blind_earth.atlas.naming import default_name, default_title
from blind_earth.drawing import Drawing
from blind_earth.errors import InputError, ModelError
from blind_earth.progress import Progress
from blind_earth.question import Question
from blind_earth.survey import editions
from blind_earth.survey.plan import MapPlan, Plan
from blind_earth.survey.surveyor import Surveyor

if TYPE_CHECKING:
    from blind_earth.stages import Stage


def watch_drift(plan: Plan, surveyor: Surveyor, ledger: Ledger, stage: Stage) -> list[Drift]:
    """Judge each map that has an edition against the edition before it."""
    drifts = []
    for one in (one for one in plan.maps if one.method.edition):
        if not one.error:
            try:
                judge = partial(_judge, one, surveyor, ledger, plan.atlas)
                drifts.append(stage("check drift", one.name, judge))
            except (ModelError, InputError) as error:
                one.error = error
        if one.error:
            gone = isinstance(one.error, ModelError) and one.error.gone
            why = "The model is no longer offered." if gone else "It was not asked to the end."
            drifts.append(Drift(one.name, "gone" if gone else "incomplete", detail=why))
    if drifts:
        drift.write_verdicts(plan.atlas, drifts)
    return drifts


def _judge(plan: MapPlan, surveyor: Surveyor, ledger: Ledger, atlas: Atlas) -> Drift:
    if (old := editions.edition_before(plan, ledger, atlas)) is None:
        return Drift(plan.name, "first edition")
    new, repeat = Raster.open(plan.path), editions.repeat_plan(plan, ledger)
    cells = editions.repeated_cells(drift.comparable_cells(new, old))
    points = plan.grid.points(cells)
    if ledger.read(repeat.method_id, points).lacking(plan.settings.samples).any():
        surveyor.ask(repeat, [cells])
    verdict = drift.judge(
        new, old, cells, ledger.read(repeat.method_id, points).bands()["log_odds"]
    )
    drift.write_difference(atlas, new, old, verdict)
    return verdict


def analyse_and_report(plan: Plan, drawing: Drawing, progress: Progress, stage: Stage) -> None:
    experiment, atlas = plan.experiment, plan.atlas
    if not (names := [one.name for one in drawing.maps if one.path]):
        return
    if experiment.analysis.score or experiment.analysis.truth:
        from blind_earth.analysis.scoring import score_atlas

        scores = stage("score", None, partial(score_atlas, atlas, experiment.analysis, names))
        drawing.scores = [row for row in scores if row["name"] in names]
    if len(experiment.questions) > 1:
        drawn = [one for one in plan.maps if one.name in names]
        drawing.sweeps = stage("sweep", None, partial(_sweeps, atlas, drawn, drawing.scores))
    if experiment.report:
        from blind_earth.views.report import build_report

        report = stage("report", None, partial(build_report, atlas))
        drawing.views = report.paths
        for warning in report.warnings:
            progress.warn(warning)


def _sweeps(atlas: Atlas, plans: list[MapPlan], scores: list[dict[str, Any]]) -> list[Any]:
    from blind_earth.analysis.sweeps import analyse_sweep, write_sweeps

    rows = []
    for settings, group in groupby(plans, key=lambda one: one.settings):
        if len(maps := list(group)) > 1:
            unworded = maps[0].method.model_copy(update={"question": Question(form=settings.form)})
            name = settings.name or default_name(unworded, maps[0].grid)
            title = settings.title or default_title(unworded)
            paths = [one.path for one in maps]
            rows.append(analyse_sweep(atlas, title, name, paths, scores or None))
    write_sweeps(atlas, rows)
    return rows
