"""The flows that draw."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from prefect import State
from prefect.artifacts import create_table_artifact
from prefect.events import emit_event
from prefect.states import Completed

from blind_earth.analysis.drift import Drift
from blind_earth.experiment import Experiment, with_home
from blind_earth.experiment_file import load_experiment
from blind_earth.spending import dollars
from blind_earth.workflows.draw import draw_experiment, draw_plan
from blind_earth.workflows.results import Drawing
from blind_earth_flows.caller import caller
from blind_earth_flows.run_names import scheduled_edition
from blind_earth_flows.tasks import as_task, atlas_flow, lasting_path, run_workflow

DRIFT_EVENT = "blind-earth.map.drifted"


@atlas_flow("draw")
def draw(experiment: Experiment = Experiment()) -> Drawing:
    """Draw an experiment's maps, asking only what the atlas lacks.

    Args:
        experiment: The models, grid, questions and limits.
    """
    return _draw(experiment, [])


@atlas_flow("keep-current")
def keep_current(
    experiment_file: str,
    out: str | None = None,
    scheduler: str | None = None,
    trust_endpoints: bool = False,
    store: str | None = None,
) -> Drawing:
    """Read an experiment file, draw what the atlas lacks, and refresh analysis and views.

    Args:
        experiment_file: The path of a YAML experiment, read anew on each run.
        out: The atlas folder, in place of the file's.
        scheduler: The address of an existing Dask scheduler.
        trust_endpoints: Let the file send a provider's key to another address, or name a store.
        store: Where a private copy of the atlas lives, such as s3://BUCKET/FOLDER.
    """
    return _draw_file(experiment_file, trust_endpoints, out=out, scheduler=scheduler, store=store)


@atlas_flow("watch-for-drift")
def watch_for_drift(
    experiment_file: str,
    out: str | None = None,
    edition: str | None = None,
    scheduler: str | None = None,
    trust_endpoints: bool = False,
    store: str | None = None,
) -> Drawing:
    """Draw a fresh edition of an experiment, and compare each map with its edition before.

    Args:
        experiment_file: The path of a YAML experiment, read anew on each run.
        out: The atlas folder, in place of the file's.
        edition: The label. By default the run's scheduled date, so that a retry resumes it.
        scheduler: The address of an existing Dask scheduler.
        trust_endpoints: Let the file send a provider's key to another address, or name a store.
        store: Where a private copy of the atlas lives, such as s3://BUCKET/FOLDER.
    """
    given = {"out": out, "scheduler": scheduler, "store": store}
    return _draw_file(
        experiment_file, trust_endpoints, edition=edition or scheduled_edition(), **given
    )


def _draw_file(file: str, trust_endpoints: bool, **given: str | None) -> Drawing:
    path = with_home(file)
    overrides: dict[str, str | None] = {key: value for key, value in given.items() if value}
    if "scheduler" in overrides:
        overrides["workers"] = None
    experiment = load_experiment(path, overrides, trust_endpoints)
    if "edition" in overrides:
        models = [model.model_copy(update={"edition": None}) for model in experiment.models]
        experiment = experiment.model_copy(update={"models": models})
    return _draw(experiment, [path.parent])


def _draw(experiment: Experiment, key_folders: Sequence[Path]) -> Drawing:
    lasting_path(experiment.out, experiment.store)
    work = partial(draw_experiment, experiment, run_stage=as_task, key_folders=key_folders)
    if planned := caller.get().planned:
        work = partial(draw_plan, *planned, run_stage=as_task)
    return run_workflow(work, _publish, _named_state)


def _named_state(drawing: Drawing) -> State[Drawing] | None:
    if drifted := [drift.name for drift in drawing.drift if drift.has_drifted]:
        message = f"The answers have drifted: {', '.join(drifted)}."
        return Completed(name="Drifted", message=message, data=drawing)
    return None


def _emit(drift: Drift) -> None:
    resource = {
        "prefect.resource.id": f"blind-earth.map.{drift.name}",
        "prefect.resource.name": drift.name,
    }
    emit_event(DRIFT_EVENT, resource, payload=asdict(drift))


def _publish(drawing: Drawing) -> None:
    for drifted in (one for one in drawing.drift if one.has_drifted):
        _emit(drifted)
    scores: dict[str, Mapping[str, Any]] = {row["name"]: row for row in drawing.scores}
    drifts = {drift.name: drift for drift in drawing.drift}
    rows = []
    for one in drawing.maps:
        row: dict[str, Any] = {
            "map": one.name,
            "cells": f"{one.done:,} of {one.size:,}",
            "asked now": one.asked,
            "cost in all": dollars(one.cost),
        }
        if scores:
            for figure in ("accuracy", "auc", "accuracy_debiased"):
                value = scores.get(one.name, {}).get(figure)
                row[figure] = "" if value is None else f"{value:.3f}"
        if drifts:
            drift = drifts.get(one.name)
            row["drift"] = f"{drift.verdict}. {drift.detail}".strip() if drift else ""
        rows.append(row | {"state": one.problem or "complete"})
    create_table_artifact(rows, key="maps", description="The maps of this run")
