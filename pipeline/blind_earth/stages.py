"""The way through: plan, preflight, draw, analyse, report. The flows run these same stages."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.ledger import Ledger
from blind_earth.drawing import Drawing, DrawnMap, IncompleteError
from blind_earth.errors import InputError, ModelError, StoppedError
from blind_earth.experiment import Experiment
from blind_earth.models import open_model
from blind_earth.progress import Progress
from blind_earth.survey.crew import Crew
from blind_earth.survey.estimate import check_affordable
from blind_earth.survey.plan import MapPlan, ModelOpener, Plan, make_plan
from blind_earth.survey.surveyor import Surveyor

T = TypeVar("T")


class Stage(Protocol):
    def __call__(self, stage: str, subject: str | None, work: Callable[[], T]) -> T:
        """Run one stage. Prefect makes a task of it."""


def plainly(stage: str, subject: str | None, work: Callable[[], T]) -> T:
    return work()


def draw(experiment: Experiment | Mapping[str, Any] | str | os.PathLike[str]) -> Drawing:
    """Draw an experiment's maps, without Prefect, on the caller's Dask client if there is one.

    >>> drawing = draw(Experiment(grid={"step": 6}))
    >>> open_map(drawing.maps[0].path)

    The experiment may also be a dict of its fields, or the path of a YAML file.

    Raises InputError for bad input. If a map is left incomplete, it raises StoppedError after all
    else is done: the error's `drawing` holds the result, and the same call resumes.
    """
    if isinstance(experiment, str | os.PathLike):
        from blind_earth.experiment_file import load_experiment

        path = Path(experiment)
        return run(load_experiment(path), Progress(), key_folders=[path.parent])
    if not isinstance(experiment, Experiment):
        experiment = Experiment(**experiment)
    return run(experiment, Progress())


def prepare(
    experiment: Experiment, key_folders: Sequence[Path] = (), opener: ModelOpener = open_model
) -> tuple[Plan, Crew]:
    """Plan, and refuse bad input. It writes nothing and starts nothing."""
    with Ledger(Atlas(experiment.out).ledger) as ledger:
        plan = make_plan(experiment, ledger, opener)
    if experiment.analysis.truth:
        from blind_earth.analysis.truth import check_truth

        check_truth(experiment.analysis)
    check_affordable(plan)
    keys: dict[str, str] = {}
    if names := {name for one in plan.maps for name in one.model.key_names()}:
        from blind_earth.dotenv_file import read_dotenv

        keys = read_dotenv([Path.cwd(), *key_folders], names)
    crew = Crew(experiment.workers, experiment.scheduler, keys)
    if crew.is_ours:
        crew.check([one.model for one in plan.pending])
    return plan, crew


def run(
    experiment: Experiment,
    progress: Progress,
    stage: Stage = plainly,
    key_folders: Sequence[Path] = (),
    opener: ModelOpener = open_model,
) -> Drawing:
    from blind_earth import afterwards

    atlas = Atlas(experiment.out)
    with atlas.lock():
        plan, crew = stage("plan", None, partial(prepare, experiment, key_folders, opener))
        with Ledger(atlas.ledger, write=True) as ledger, crew:
            surveyor = Surveyor(plan, ledger, crew, progress)
            if not crew.is_ours:
                stage("check workers", None, partial(crew.check, [m.model for m in plan.pending]))
            _survey(plan, surveyor, progress, stage)
            drifts = afterwards.watch_drift(plan, surveyor, ledger, stage)
            maps = [_drawn(one, surveyor, ledger) for one in plan.maps]
        drawing = Drawing(atlas.root, maps, drift=drifts)
        errors = [one.error for one in plan.maps]
        if all(isinstance(error, InputError) for error in errors) and not any(m.path for m in maps):
            raise InputError("\n".join(dict.fromkeys(map(str, errors))))
        problems = [f"{one.name}: {one.problem}" for one in maps if one.problem]
        try:
            afterwards.analyse_and_report(plan, drawing, progress, stage)
        except (InputError, StoppedError) as error:
            problems.append(str(error))
    if problems:
        raise IncompleteError("\n".join(problems), drawing)
    return drawing


def _survey(plan: Plan, surveyor: Surveyor, progress: Progress, stage: Stage) -> None:
    def attempt(name: str, step: Callable[[MapPlan], None], one: MapPlan) -> None:
        try:
            stage(name, one.name, partial(step, one))
        except (ModelError, InputError) as error:
            one.error = error
            if len(plan.maps) > 1:
                progress.warn(f"{one.name} stopped: {error}")

    for one in plan.pending:
        attempt("preflight", surveyor.preflight, one)
    # Again, now that the mode and the real token counts are known.
    check_affordable(plan)
    if len(hosted := [one for one in plan.pending if not one.settings.is_local]) > 1:
        stage("sketch", "hosted maps", partial(surveyor.sketch, hosted))
        for one in hosted:
            surveyor.write(one)
    for one in plan.maps:
        if one.error:
            surveyor.write(one)
        else:
            attempt("draw", surveyor.draw, one)


def _drawn(plan: MapPlan, surveyor: Surveyor, ledger: Ledger) -> DrawnMap:
    summary = surveyor.summaries.get(plan.name)
    return DrawnMap(
        name=plan.name,
        title=plan.title,
        model=plan.method.model,
        path=plan.path if summary else None,
        size=plan.grid.size,
        cells=summary.cells if summary else {},
        asked=surveyor.asked[plan.name],
        cost=plan.spending(ledger).known_cost,
        remarks=tuple(summary.remarks(plan.question.labels)) if summary else (),
        problem=str(plan.error) if plan.error else None,
    )
