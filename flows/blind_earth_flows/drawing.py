"""The flows that draw."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from prefect import State
from prefect.events import emit_event
from prefect.states import Completed

from blind_earth.commands.draw import Drawing, draw_experiment
from blind_earth.drift.judging import Drift
from blind_earth.spec.experiment import Experiment, with_home
from blind_earth.spec.experiment_file import load_experiment
from blind_earth.spec.spending import dollars
from blind_earth_flows.artifacts import measures_of, table_artifact
from blind_earth_flows.run_options import RunOptions
from blind_earth_flows.secret_blocks import Variable
from blind_earth_flows.tasks import (
    Caller,
    atlas_flow,
    run_command,
    run_in_place_of,
    scheduled_edition,
)

DRIFT_EVENT = "blind-earth.map.drifted"


@atlas_flow("draw")
def draw(
    experiment: Experiment = Experiment(),
    publish: str | None = None,
    secrets: list[Variable] | None = None,
) -> Drawing:
    """Draw an experiment's maps, asking only what the atlas lacks.

    Args:
        experiment: The models, grid, questions and limits.
        publish: Where to publish the site afterwards: a folder, or s3://BUCKET/FOLDER.
        secrets: Variables to read from Secret blocks. OPENAI_API_KEY is in openai-api-key.
    """
    return _draw(experiment, [], publish, secrets)


@atlas_flow("keep-current")
def keep_current(
    experiment_file: str,
    out: str | None = None,
    scheduler: str | None = None,
    trust_endpoints: bool = False,
    store: str | None = None,
    wait: bool = False,
    publish: str | None = None,
    secrets: list[Variable] | None = None,
) -> Drawing:
    """Read an experiment file, draw what the atlas lacks, and refresh analysis and views.

    Args:
        experiment_file: The path of a YAML experiment, read anew on each run.
        out: The atlas folder, in place of the file's.
        scheduler: The address of an existing Dask scheduler.
        trust_endpoints: Let the file choose a key's variable or address, or name a store.
        store: Where a private copy of the atlas lives, such as s3://BUCKET/FOLDER.
        wait: Wait for batches. Otherwise the run ends as Waiting, and the next collects them.
        publish: Where to publish the site afterwards: a folder, or s3://BUCKET/FOLDER.
        secrets: Variables to read from Secret blocks. OPENAI_API_KEY is in openai-api-key.
    """
    given = {"out": out, "scheduler": scheduler, "store": store}
    experiment = _load(experiment_file, trust_endpoints, wait, **given)
    return _draw(experiment, [with_home(experiment_file).parent], publish, secrets)


@atlas_flow("watch-for-drift")
def watch_for_drift(
    experiment_file: str,
    out: str | None = None,
    edition: str | None = None,
    scheduler: str | None = None,
    trust_endpoints: bool = False,
    store: str | None = None,
    wait: bool = False,
    publish: str | None = None,
    secrets: list[Variable] | None = None,
) -> Drawing:
    """Draw a fresh edition of an experiment, and compare each map with its edition before.

    Args:
        experiment_file: The path of a YAML experiment, read anew on each run.
        out: The atlas folder, in place of the file's.
        edition: The label. By default the run's scheduled date, so that a retry resumes it.
        scheduler: The address of an existing Dask scheduler.
        trust_endpoints: Let the file choose a key's variable or address, or name a store.
        store: Where a private copy of the atlas lives, such as s3://BUCKET/FOLDER.
        wait: Wait for batches. Otherwise the run ends as Waiting, and the next collects them.
        publish: Where to publish the site afterwards: a folder, or s3://BUCKET/FOLDER.
        secrets: Variables to read from Secret blocks. OPENAI_API_KEY is in openai-api-key.
    """
    given = {"out": out, "scheduler": scheduler, "store": store}
    label = edition or scheduled_edition()
    experiment = _load(experiment_file, trust_endpoints, wait, edition=label, **given)
    models = [model.model_copy(update={"edition": None}) for model in experiment.models]
    experiment = experiment.model_copy(update={"models": models})
    return _draw(
        experiment,
        [with_home(experiment_file).parent],
        publish,
        secrets,
        resume_edition=not edition,
    )


def _load(file: str, trust_endpoints: bool, wait: bool, **given: str | None) -> Experiment:
    overrides: dict[str, Any] = {key: value for key, value in given.items() if value}
    if "scheduler" in overrides:
        overrides["workers"] = None
    return load_experiment(with_home(file), overrides | {"wait": wait}, trust_endpoints)


def attend(caller: Caller, experiment: Experiment, key_folders: Sequence[Path]) -> None:
    """The flow `draw`, for the command line."""
    run_in_place_of(draw, partial(_draw, experiment, key_folders, caller=caller), experiment)


def _draw(
    experiment: Experiment,
    key_folders: Sequence[Path],
    site: str | None = None,
    secrets: Sequence[str] | None = None,
    resume_edition: bool = False,
    caller: Caller | None = None,
) -> Drawing:
    options = RunOptions(experiment.out, experiment.store, site, secrets)
    work = partial(
        draw_experiment, experiment, key_folders=key_folders, resume_edition=resume_edition
    )
    return run_command(work, options, _make_artifacts, _named_state, caller)


def _named_state(drawing: Drawing) -> State[Drawing] | None:
    if drifted := [drift.name for drift in drawing.drift if drift.has_drifted]:
        message = f"The answers have drifted: {', '.join(drifted)}."
        return Completed(name="Drifted", message=message, data=drawing)
    if waiting := [one.name for one in drawing.maps if one.waiting]:
        message = f"A later run collects the batches of: {', '.join(waiting)}."
        return Completed(name="Waiting", message=message, data=drawing)
    return None


def _emit(drift: Drift) -> None:
    resource = {
        "prefect.resource.id": f"blind-earth.map.{drift.name}",
        "prefect.resource.name": drift.name,
    }
    emit_event(DRIFT_EVENT, resource, payload=asdict(drift))


def _make_artifacts(drawing: Drawing) -> None:
    # A run that finds an edition finished would tell of the same drift again.
    asked = {one.name for one in drawing.maps if one.asked}
    for drifted in (one for one in drawing.drift if one.has_drifted and one.name in asked):
        _emit(drifted)
    scores = {row["name"]: measures_of(row) for row in drawing.scores}
    drifts = {drift.name: drift for drift in drawing.drift}
    rows = []
    for one in drawing.maps:
        row: dict[str, Any] = {
            "map": one.name,
            "cells": f"{one.done:,} of {one.size:,}",
            "asked now": one.asked,
            "cost in all": dollars(one.cost),
            **scores.get(one.name, {}),
        }
        if drifts:
            drift = drifts.get(one.name)
            row["drift"] = f"{drift.verdict}. {drift.detail}".strip() if drift else ""
        rows.append(row | {"state": one.problem or "complete"})
    table_artifact(rows, "maps", "The maps of this run")
