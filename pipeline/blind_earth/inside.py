"""Looking inside a local model: record, analyse, report. The flows run these same stages."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from blind_earth import stages
from blind_earth.atlas.activations import Activations
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.geotiff import Raster
from blind_earth.atlas.ledger import Ledger
from blind_earth.errors import InputError
from blind_earth.experiment import Experiment
from blind_earth.models.local.model import require_extra
from blind_earth.models.local.recording import Watch, Where
from blind_earth.progress import Progress
from blind_earth.stages import Stage, plainly
from blind_earth.survey.crew import Crew
from blind_earth.survey.plan import Plan
from blind_earth.survey.recording import Recording
from blind_earth.survey.surveyor import Surveyor

MAX_CELLS = 300_000
"""The analysis holds one layer of the whole grid in memory. The globe at 0.5° fits."""
CONTROL_SEED = 0


@dataclass(frozen=True)
class Findings:
    """What a look inside found, and where it is written."""

    summary: list[str]
    rows: list[dict[str, object]]
    """The table, in its order."""
    paths: dict[str, Path] = field(default_factory=dict)


def experts(
    experiment: Experiment,
    layers: str | None = None,
    at: Where = "answer",
    progress: Progress | None = None,
    stage: Stage = plainly,
) -> Findings:
    """Map a mixture-of-experts model's routing, and rank its experts by their tie to place."""
    progress, atlas = progress or Progress(), Atlas(experiment.out)
    with atlas.lock():
        whole, crew = stage("plan", None, partial(prepare, experiment, layers))
        plan = whole.maps[0]
        chosen, (store,) = _record(whole, crew, [Watch("routing", at)], layers, progress, stage)
        work = partial(_map_experts, experiment, Raster.open(plan.path), store, chosen, at)
        return _reported(experiment, stage("experts", plan.name, work), progress, stage)


def probe(
    experiment: Experiment,
    layers: str | None = None,
    at: Where = "answer",
    progress: Progress | None = None,
    stage: Stage = plainly,
) -> Findings:
    """Probe each layer for the truth, beside random weights and the bare coordinates."""
    progress, atlas = progress or Progress(), Atlas(experiment.out)
    with atlas.lock():
        whole, crew = stage("plan", None, partial(prepare, experiment, layers, probing=True))
        plan = whole.maps[0]
        watches = [Watch("states", at), Watch("states", at, random_seed=CONTROL_SEED)]
        chosen, stores = _record(whole, crew, watches, layers, progress, stage)
        progress.tell(f"Fitting probes to {len(chosen)} layers, and their controls...")
        work = partial(_fit_probes, experiment, Raster.open(plan.path), stores, chosen, at)
        return _reported(experiment, stage("probe", plan.name, work), progress, stage)


def prepare(experiment: Experiment, layers: str | None, probing: bool = False) -> tuple[Plan, Crew]:
    """Plan, and refuse bad input. It writes nothing and starts nothing."""
    if len(experiment.models) * len(experiment.questions) != 1:
        raise InputError("Looking inside takes one model and one question. Remove the others.")
    settings = experiment.models[0]
    if not settings.is_local:
        raise InputError(
            f"{settings.id} is a hosted model, whose inside cannot be seen. "
            "Name a local one, as hf:REPO or hf:FOLDER."
        )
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
    if probing:
        from blind_earth.analysis.interpret.probes import Folds
        from blind_earth.analysis.truth import truth_mask

        Folds.of(grid).check(truth_mask(grid, experiment.analysis).ravel())
    return stages.prepare(experiment)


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
    crew: Crew,
    watches: list[Watch],
    layers: str | None,
    progress: Progress,
    stage: Stage,
) -> tuple[tuple[int, ...], list[Activations]]:
    """Fill the stores, and draw the map that the model says from the same passes."""
    atlas, (plan,) = whole.atlas, whole.maps
    with crew:
        recording = Recording(atlas, plan, crew, progress)
        found = stage("inspect", plan.name, partial(recording.anatomy, watches[0]))
        chosen = choose_layers(layers, found.layers)
        watches = [replace(watch, layers=chosen) for watch in watches]
        recording.check_space(watches, found.width)
        with Ledger(atlas.ledger, write=True) as ledger:
            surveyor = Surveyor(whole, ledger, crew, progress)
            if plan.pins is None:
                stage("preflight", plan.name, partial(surveyor.preflight, plan))
            stores = []
            for watch in watches:
                name = "record" if watch.random_seed is None else "record control"
                stores.append(stage(name, plan.name, partial(recording.fill, watch, found, ledger)))
            plan.take_stock(ledger)
            stage("draw", plan.name, partial(surveyor.draw, plan))
    if summary := surveyor.summaries.get(plan.name):
        for remark in summary.remarks(plan.question.labels):
            progress.warn(remark)
    return chosen, stores


def _map_experts(
    experiment: Experiment, said: Raster, store: Activations, layers: Sequence[int], at: Where
) -> Findings:
    from blind_earth.analysis.interpret.expert_layers import write_experts
    from blind_earth.analysis.interpret.shelf import Shelf
    from blind_earth.views.interpret import write_sheet

    shelf = Shelf.of(Atlas(experiment.out), "experts", said, at, experiment.analysis)
    ranking, featured = write_experts(shelf, store, layers)
    paths = {"Table": shelf.table, "Activations": store.path}
    if experiment.report:
        paths["Sheet of experts"] = write_sheet(shelf.folder, featured, 3)
    return Findings(ranking.summary(), ranking.rows, paths)


def _fit_probes(
    experiment: Experiment,
    said: Raster,
    stores: Sequence[Activations],
    layers: Sequence[int],
    at: Where,
) -> Findings:
    from blind_earth.analysis.interpret.probe_layers import write_probes
    from blind_earth.analysis.interpret.shelf import Shelf
    from blind_earth.views.interpret import write_chart, write_sheet

    shelf = Shelf.of(Atlas(experiment.out), "probe", said, at, experiment.analysis)
    study, featured = write_probes(shelf, stores[0], stores[1], layers)
    paths = {"Table": shelf.table, "Activations": stores[0].path}
    if experiment.report:
        paths["Chart"] = write_chart(shelf.folder, study, said.tags.title)
        paths["Sheet of probes"] = write_sheet(
            shelf.folder, [said.path, *featured], 2, coastline=True
        )
    return Findings(study.summary(), study.rows(), paths)


def _reported(
    experiment: Experiment, findings: Findings, progress: Progress, stage: Stage
) -> Findings:
    if not experiment.report:
        return findings
    from blind_earth.views.report import build_report

    report = stage("report", None, partial(build_report, Atlas(experiment.out)))
    for warning in report.warnings:
        progress.warn(warning)
    views = {"Gallery": report.gallery, "QGIS project": report.project}
    return replace(findings, paths=findings.paths | views)
