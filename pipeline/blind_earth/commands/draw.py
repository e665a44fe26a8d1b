"""Drawing an experiment: plan, preflight, draw, check drift, score, report."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

from blind_earth.analysis.writing import score_atlas, write_sweep, write_sweep_table
from blind_earth.atlas.drawn_maps import complete_maps
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.naming import default_name, default_title
from blind_earth.commands import plan as planning
from blind_earth.commands.writing import Target, refresh, writing
from blind_earth.drawing import runner
from blind_earth.drawing.batching import Batching, collect, wait
from blind_earth.drawing.estimate import check_affordable
from blind_earth.drawing.mapping import map_spending
from blind_earth.drawing.plan import MapPlan, Plan
from blind_earth.drawing.run import MapRun, Run
from blind_earth.drawing.runner import dropping_weights
from blind_earth.drift.judging import Drift
from blind_earth.drift.watching import edition_left_waiting, watch_drift
from blind_earth.errors import AtlasBusyError, BlindEarthError, InputError, ModelError, StoppedError
from blind_earth.execution.pool import WorkerPool
from blind_earth.ledger.batch_table import unfinished_batches
from blind_earth.ledger.ledger import Ledger
from blind_earth.models.registry import ModelOpener, open_model
from blind_earth.progress import Progress, RunStage, directly
from blind_earth.scoring.rows import Row, ScoreRow
from blind_earth.scoring.truth import NO_TRUTH
from blind_earth.sharing.syncing import Writing
from blind_earth.spec.experiment import Experiment, ModelSettings
from blind_earth.spec.question import Question
from blind_earth.system.digests import digest

_WAITING = (
    "It waits for batches, which `blind-earth list` shows. The same command collects them, "
    "and `blind-earth cancel` ends them."
)
_PAUSED = "It waits for room at the provider, with no batch open. Run the same command again later."


@dataclass(frozen=True)
class DrawnMap:
    name: str
    title: str
    model: str
    path: Path | None
    """None if the model gave no answer at all."""
    size: int
    cells: dict[str, int]
    """How many cells have each status."""
    asked: int
    """The cells asked in this run."""
    cost: float | None
    """USD for what it has asked in all runs; None if the price is unknown."""
    remarks: tuple[str, ...]
    problem: str | None
    """Why it is incomplete, if it is."""
    waiting: bool = False
    """Whether it lacks cells that open batches hold."""

    @property
    def done(self) -> int:
        missing = ("not_asked", "failed", "outside")
        return sum(count for status, count in self.cells.items() if status not in missing)


@dataclass
class Drawing:
    atlas: Path
    maps: list[DrawnMap]
    scores: list[ScoreRow] = field(default_factory=list)
    sweeps: list[Row] = field(default_factory=list)
    drift: list[Drift] = field(default_factory=list)
    views: dict[str, Path] = field(default_factory=dict)
    """What to open, by what it is: the gallery, the QGIS project, the contact sheet."""


class IncompleteError(StoppedError):
    """Some map is incomplete. `drawing` holds all that was done."""

    def __init__(self, message: str, drawing: Drawing | None = None) -> None:
        super().__init__(message)
        self.drawing = drawing


class WaitingError(IncompleteError):
    """Nothing went wrong, but some maps wait for their batches."""


def draw_experiment(
    experiment: Experiment,
    progress: Progress,
    run_stage: RunStage = directly,
    key_folders: Sequence[Path] = (),
    opener: ModelOpener = open_model,
    resume_edition: bool = False,
) -> Drawing:
    """Without batches it takes one pass. Between passes it waits for them, and holds no lock.

    With `resume_edition`, an edition that was left waiting is finished in place of a new one.
    """
    atlas, batching = Atlas(experiment.out), Batching(key_folders, experiment.models)
    target = Target(experiment.out, experiment.store, False, progress, run_stage)
    while True:
        try:
            with writing(target, create=True) as held:
                batching.save = held.save
                collect(atlas, batching, progress)
                if resume_edition and (label := edition_left_waiting(atlas, experiment)):
                    experiment = experiment.model_copy(update={"edition": label})
                batching.awaited = []
                plan, pool = run_stage(planning.plan, experiment, key_folders, opener)
                return _draw_pass(plan, pool, batching, held, target)
        except IncompleteError:
            if not (experiment.wait and batching.awaited):
                raise
        except AtlasBusyError:
            if not batching.awaited:
                raise
        batching.waited_for = {one.key: one for one in batching.awaited} | batching.waited_for
        if any(one.is_open for one in batching.awaited):
            progress.tell_once("Waiting for batches. After Ctrl-C, the same command collects them.")
        wait(batching.awaited, batching, progress)


def check_experiment(
    experiment: Experiment, progress: Progress, key_folders: Sequence[Path], finish: bool
) -> Drawing | None:
    """Refuse bad input, and ask no model. With `finish`, a run with nothing to ask is done here."""
    target = Target(experiment.out, experiment.store, False, progress)
    with writing(target, create=True) as held:
        # What they have answered and cost is known only once they are collected.
        if unfinished_batches(target.atlas.ledger):
            return None
        plan, pool = planning.plan(experiment, key_folders)
        if plan.pending or not finish:
            return None
        return _draw_pass(plan, pool, Batching(key_folders, experiment.models), held, target)


def _draw_pass(
    plan: Plan, pool: WorkerPool, batching: Batching, held: Writing, target: Target
) -> Drawing:
    progress, run_stage = target.progress, target.run_stage
    ledger = Ledger(
        plan.atlas.ledger, write=True, warn=progress.warn, before_paying=held.before_paying
    )
    with ledger, pool:
        run = Run(plan, ledger, pool, progress, batching)
        collected = {one.fingerprint for one in ledger.batches() if one.key in batching.collected}
        others = [path for path in plan.atlas.map_paths() if path.stem not in run.maps]
        complete_maps(others, ledger, collected)
        if not pool.is_ours:
            run_stage(planning.check_workers, pool, plan)
        if plan.experiment.dashboard and plan.pending:
            progress.tell(f"Dask's dashboard: {pool.client.dashboard_link}")
        with _shown_if_interrupted(run, target):
            _draw_maps(run, run_stage)
            drifts = watch_drift(run, run_stage)
        batching.requests += run.budget.spent.requests
        batching.asked.update({name: one.asked for name, one in run.maps.items()})
        maps = [_drawn(one, ledger, batching) for one in run.maps.values()]
    drawing = Drawing(plan.atlas.root, maps, drift=drifts)
    errors = [one.error for one in run.maps.values()]
    if all(isinstance(error, InputError) for error in errors) and not any(m.path for m in maps):
        raise InputError("\n".join(dict.fromkeys(map(str, errors))))
    problems = [f"{one.name}: {one.problem}" for one in maps if one.problem]
    error_type = IncompleteError if any(errors) else WaitingError
    try:
        _analyse_and_report(run, drawing, target)
    except (InputError, StoppedError) as error:
        problems, error_type = [*problems, str(error)], IncompleteError
    if problems:
        raise error_type("\n".join(problems), drawing)
    return drawing


def sweep(atlas: Atlas, plans: Sequence[MapPlan], scores: Sequence[ScoreRow]) -> list[Row]:
    """Set each model's maps of several wordings against each other."""
    rows = []
    for settings, subject, maps in _wordings(plans, scores):
        if len(maps) > 1:
            unworded = maps[0].shown.model_copy(update={"question": Question(form=settings.form)})
            name = settings.name or default_name(unworded, maps[0].grid, maps[0].region)
            name += f"-{digest(sorted(subject))[:6]}" * (
                not maps[0].question.answer_kind.is_land_or_water
            )
            title = settings.title or default_title(unworded)
            rows.append(write_sweep(atlas, title, name, [one.path for one in maps], scores))
    write_sweep_table(atlas, rows)
    return rows


def _wordings(
    plans: Sequence[MapPlan], scores: Sequence[ScoreRow]
) -> Iterator[tuple[ModelSettings, frozenset[str], list[MapPlan]]]:
    """Each model's maps that ask the same thing."""
    truths = {row["name"]: row["truth_id"] for row in scores if row["truth"] != NO_TRUTH}
    for settings, group in groupby(plans, key=lambda one: one.settings):
        alike: dict[frozenset[str], list[MapPlan]] = {}
        for one in group:
            subject = (kind := one.question.answer_kind).answer_set
            if kind.fits_any_question:
                # Only one truth or one prompt makes them alike.
                subject |= {truths.get(one.name, one.question.prompt)}
            alike.setdefault(subject, []).append(one)
        yield from ((settings, *pair) for pair in alike.items())


def _draw_maps(run: Run, run_stage: RunStage) -> None:
    def attempt(stage: Callable[[Run, str], None], name: str) -> None:
        try:
            run_stage(stage, run, name)
        except (ModelError, InputError) as error:
            run.maps[name].error = error
            if len(run.maps) > 1:
                run.progress.warn(f"{name} stopped: {error}")

    for doubt in (doubt for plan in run.plan.maps for doubt in plan.doubts):
        run.progress.warn_once(doubt)
    for plan in run.plan.pending:
        attempt(runner.preflight, plan.name)
    # Again, now that the mode and the real token counts are known.
    check_affordable(run.plan)
    traits = {plan.name: plan.model.traits for plan in run.plan.pending}
    if len(billed := [name for name, own in traits.items() if own.billed and not own.batched]) > 1:
        run_stage(runner.sketch, run, billed)
    for _, group in groupby(run.maps.values(), lambda one: one.plan.settings.id):
        maps = list(group)
        with dropping_weights(
            run, [one.plan for one in maps if one.plan.lacking and not one.error]
        ):
            for one in maps:
                if one.error:
                    runner.write(run, one)
                else:
                    attempt(runner.draw, one.plan.name)


@contextmanager
def _shown_if_interrupted(run: Run, target: Target) -> Iterator[None]:
    try:
        yield
    except Exception:
        raise
    except BaseException:
        paths = [one.plan.path for one in run.maps.values() if one.summary]
        for path in paths:
            run.progress.tell(f"Map so far: {path}")
        if paths and run.experiment.report:
            run.progress.tell("Making the views. Ctrl-C again leaves that to `blind-earth report`.")
            with suppress(BlindEarthError):
                for label, path in refresh(replace(target, run_stage=directly)).items():
                    run.progress.tell(f"{label}: {path}")
        raise


def _drawn(one: MapRun, ledger: Ledger, batching: Batching) -> DrawnMap:
    plan, summary = one.plan, one.summary
    methods = plan.method, plan.method.repeated()
    own, repeat = (map_spending(plan, ledger, method) for method in methods)
    awaited = [b for b in batching.awaited if b.fingerprint in {m.fingerprint for m in methods}]
    waiting = _PAUSED if awaited and not any(b.is_open for b in awaited) else _WAITING
    return DrawnMap(
        name=plan.name,
        title=plan.title,
        model=plan.shown.model,
        path=plan.path if summary else None,
        size=plan.size,
        cells=summary.cells if summary else {},
        asked=batching.asked[plan.name],
        cost=(own + repeat).known_cost,
        remarks=tuple(summary.remarks()) if summary else (),
        problem=str(one.error) if one.error else waiting if one.is_waiting else None,
        waiting=one.is_waiting,
    )


def _analyse_and_report(run: Run, drawing: Drawing, target: Target) -> None:
    experiment, atlas, run_stage = run.experiment, run.atlas, target.run_stage
    if not (drawn := [one.plan for one in run.maps.values() if one.summary]):
        return
    if experiment.analysis.is_wanted:
        names = [plan.name for plan in drawn]
        drawing.scores = run_stage(
            score_atlas, atlas, experiment.analysis, names, progress=target.progress
        )
    if len(experiment.questions) > 1:
        drawing.sweeps = run_stage(sweep, atlas, drawn, drawing.scores)
    if experiment.report:
        drawing.views = refresh(target)
