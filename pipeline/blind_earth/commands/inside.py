"""Looking inside a local model: record its activations, analyse them, report."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from blind_earth.analysis.truths import check_fits, truth_source
from blind_earth.atlas.maps import Map
from blind_earth.commands import plan as planning
from blind_earth.commands.writing import Target, refresh, writing
from blind_earth.drawing import runner
from blind_earth.drawing.batching import Batching, collect
from blind_earth.drawing.plan import Plan
from blind_earth.drawing.run import Run
from blind_earth.errors import InputError, require_extra
from blind_earth.execution.pool import WorkerPool
from blind_earth.inside import recording
from blind_earth.inside.activations import Activations
from blind_earth.inside.outputs import StudyFolder, truth_mask, write_experts, write_probes
from blind_earth.inside.pictures import write_chart, write_sheet
from blind_earth.inside.probes import Folds
from blind_earth.ledger.ledger import Ledger
from blind_earth.models.protocol import RecordedAt, RecordingSpec
from blind_earth.models.registry import open_model
from blind_earth.progress import Progress, RunStage, directly
from blind_earth.spec.experiment import Experiment

MAX_CELLS = 300_000
"""The analysis holds one layer of the whole grid in memory. The globe at 0.5° fits."""
CONTROL_SEED = 0

Subject = Literal["experts", "probe"]


@dataclass(frozen=True)
class Findings:
    """What `experts` or `probe` found, and where it is written."""

    summary: list[str]
    rows: list[dict[str, object]]
    """The table, in its order."""
    paths: dict[str, Path] = field(default_factory=dict)


def interpret(
    subject: Subject,
    experiment: Experiment,
    layers: str | None,
    at: RecordedAt,
    progress: Progress,
    run_stage: RunStage = directly,
    key_folders: Sequence[Path] = (),
) -> Findings:
    """Map a mixture of experts' routing, or probe each layer for the truth beside controls."""
    target = Target(experiment.out, experiment.store, False, progress, run_stage)
    specs = [RecordingSpec("routing", at)]
    if subject == "probe":
        specs = [RecordingSpec("states", at), RecordingSpec("states", at, random_seed=CONTROL_SEED)]
    with writing(target, create=True) as held:
        collect(target.atlas, Batching(key_folders, save=held.save), progress)
        whole, pool = run_stage(plan, subject, experiment, layers, key_folders)
        with pool:
            chosen, stores = _record(whole, pool, specs, layers, progress, run_stage)
        said = Map.open(whole.maps[0].path)
        folder = StudyFolder.of(target.atlas, subject, said, at, experiment.analysis)
        if subject == "probe":
            progress.tell(f"Fitting probes to {len(chosen)} layers, and their controls...")
        analyse = probe if subject == "probe" else experts
        findings = run_stage(analyse, folder, stores, chosen, experiment.report)
        views = refresh(target) if experiment.report else {}
    # The study has a sheet of its own.
    views.pop("Contact sheet", None)
    return replace(findings, paths=findings.paths | views)


def check_study(
    subject: Subject,
    experiment: Experiment,
    layers: str | None,
    progress: Progress,
    key_folders: Sequence[Path],
) -> None:
    """Refuse bad input, and load no model."""
    with writing(Target(experiment.out, experiment.store, False, progress), create=True):
        plan(subject, experiment, layers, key_folders)


def plan(
    subject: Subject, experiment: Experiment, layers: str | None, key_folders: Sequence[Path] = ()
) -> tuple[Plan, WorkerPool]:
    """Plan, and refuse bad input. It writes nothing and starts nothing."""
    models = sum(len(one.revisions or [one]) for one in experiment.models)
    if models * len(experiment.questions) != 1:
        raise InputError("Looking inside takes one model and one question. Remove the others.")
    area = experiment.grid
    if area.region or area.points or experiment.questions[0].answer_kind.name != "binary":
        raise InputError(
            "Looking inside takes two labels, and a box in place of a region or places."
        )
    settings = experiment.models[0]
    recording.recordable(open_model(settings), settings.id)
    if experiment.adaptive or settings.adaptive:
        raise InputError("Looking inside needs every cell asked. Remove `adaptive`.")
    if (grid := experiment.grid_of(settings)).size > MAX_CELLS:
        raise InputError(
            f"Looking inside takes up to {MAX_CELLS:,} cells, and {grid} has {grid.size:,}. "
            "Use a larger --step or a smaller --bbox."
        )
    if layers is not None:
        _ranges(layers)
    require_extra("Looking inside a model", "zarr")
    truth = truth_source(experiment.analysis, [grid])
    if subject == "probe" or truth.sampler:
        check_fits(truth, [kind := experiment.questions[0].answer_kind])
        is_true = truth_mask(truth, kind, grid)
        if subject == "probe":
            Folds.of(grid).check(is_true)
    return planning.plan(experiment, key_folders)


def experts(
    folder: StudyFolder, stores: Sequence[Activations], layers: Sequence[int], pictures: bool
) -> Findings:
    ranking, featured = write_experts(folder, stores[0], layers)
    paths = {"Table": folder.table, "Activations": stores[0].path}
    if pictures:
        paths["Sheet of experts"] = write_sheet(folder.path, featured, 3)
    return Findings(ranking.summary(), ranking.rows, paths)


def probe(
    folder: StudyFolder, stores: Sequence[Activations], layers: Sequence[int], pictures: bool
) -> Findings:
    study, featured = write_probes(folder, stores[0], stores[1], layers)
    paths = {"Table": folder.table, "Activations": stores[0].path}
    if pictures:
        paths["Chart"] = write_chart(folder.path, study, folder.said.tags.title)
        shown = [folder.said.path, *featured]
        paths["Sheet of probes"] = write_sheet(folder.path, shown, 2, coastline=True)
    return Findings(study.summary(), study.rows(), paths)


def choose_layers(text: str | None, available: Sequence[int]) -> tuple[int, ...]:
    """Read a list such as 0,4,10-12. Nothing means all."""
    if text is None:
        return tuple(available)
    ranges = _ranges(text)
    for end in (end for pair in ranges for end in pair):
        if end not in available:
            every = list(available) == list(range(available[0], available[-1] + 1))
            listed = f"{available[0]}-{available[-1]}" if every else ",".join(map(str, available))
            raise InputError(f"The model has no layer {end} to record. Choose among {listed}.")
    return tuple(layer for layer in available if any(a <= layer <= b for a, b in ranges))


def _ranges(text: str) -> list[tuple[int, int]]:
    ranges = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*([0-9]{1,6})\s*(?:-\s*([0-9]{1,6})\s*)?", part)
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise InputError(f"{text!r} is no list of layers. Count from 0, as in 0,4,10-12.")
        ranges.append((int(match[1]), int(match[2] or match[1])))
    return ranges


def _record(
    whole: Plan,
    pool: WorkerPool,
    specs: list[RecordingSpec],
    layers: str | None,
    progress: Progress,
    run_stage: RunStage,
) -> tuple[tuple[int, ...], list[Activations]]:
    """Fill the stores, and draw the map that the model says from the same passes."""
    atlas, name = whole.atlas, whole.maps[0].name
    found = run_stage(recording.inspect, whole, pool, name, specs[0])
    chosen = choose_layers(layers, found.layers)
    specs = [replace(spec, layers=chosen) for spec in specs]
    recording.Stores(atlas, whole.maps[0]).check_space(specs, found.width, progress)
    with Ledger(atlas.ledger, write=True, warn=progress.warn) as ledger:
        run = Run(whole, ledger, pool, progress)
        one = run.maps[name]
        if one.plan.pins is None:
            run_stage(runner.preflight, run, name)
        stores = [run_stage(recording.record, run, name, spec, found) for spec in specs]
        one.replan(ledger)
        run_stage(runner.draw, run, name)
    for remark in one.summary.remarks() if one.summary else ():
        progress.warn(remark)
    return chosen, stores
