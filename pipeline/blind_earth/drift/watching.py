"""Checking each edition against the one before, while the workers are still there."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import takewhile

import numpy as np

from blind_earth.analysis.layers import derived
from blind_earth.analysis.writing import write_layers
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.map_files import row_windows
from blind_earth.atlas.maps import Map, layout_id, readable
from blind_earth.atlas.table_files import read_table, write_table
from blind_earth.drawing import runner
from blind_earth.drawing.estimate import repeat_count
from blind_earth.drawing.plan import MapPlan
from blind_earth.drawing.run import MapRun, Run
from blind_earth.drawing.runner import dropping_weights
from blind_earth.drift import judging
from blind_earth.drift.judging import Drift
from blind_earth.errors import InputError, ModelError
from blind_earth.grid import Integers
from blind_earth.kinds.interface.comparer import comparer_of
from blind_earth.ledger.ledger import Ledger
from blind_earth.places import Layout, Places
from blind_earth.progress import RunStage
from blind_earth.spec.experiment import Experiment
from blind_earth.system.digests import digest

_NOT_OF_THE_MAP = ("title", "group", "note", "params", "checkpoint", "api_key_env", "tier", "price")
"""Settings that change neither a map's answers nor its file name."""


def watch_drift(run: Run, run_stage: RunStage) -> list[Drift]:
    drifts = []
    for name, one in run.maps.items():
        if not one.plan.method.edition:
            continue
        if one.is_waiting and not one.error:
            key, edition = _maps_of(run.experiment), one.plan.method.edition
            drifts.append(Drift(name, "waiting", experiment=key, edition=edition))
        elif not one.error:
            try:
                drifts.append(run_stage(check_drift, run, name))
            except (ModelError, InputError) as error:
                one.error = error
        if one.error:
            gone = isinstance(one.error, ModelError) and one.error.gone
            why = "The model is no longer offered." if gone else "It was not asked to the end."
            drifts.append(Drift(name, "gone" if gone else "incomplete", detail=why))
    if drifts:
        _write_verdicts(run.atlas, drifts)
    return drifts


def edition_left_waiting(atlas: Atlas, experiment: Experiment) -> str | None:
    rows, key = (
        read_table(atlas.analysis / "drift", ("name", "experiment", "edition")),
        _maps_of(experiment),
    )
    return next((str(row["edition"]) for row in rows if row["experiment"] == key), None)


def _maps_of(experiment: Experiment) -> str:
    """The same for two runs that would draw the same maps, apart from the edition."""
    # Without defaults, so that a setting which a later release adds changes nothing.
    fields = experiment.model_dump(
        mode="json", include={"grid", "questions", "models"}, exclude_defaults=True
    )
    for model in fields.get("models", ()):
        for setting in _NOT_OF_THE_MAP:
            model.pop(setting, None)
        if "server_name" in model:
            model.pop("base_url", None)
    return digest(fields)[:16]


def check_drift(run: Run, map_name: str) -> Drift:
    one, ledger = run.maps[map_name], run.ledger
    plan = one.plan
    if (old := _edition_before(plan, ledger, run.atlas)) is None:
        return Drift(map_name, "first edition")
    if layout_id(old.grid) != layout_id(plan.grid):
        why = f"Its places differ from those of {old.name}, so the two were not compared."
        return Drift(map_name, "first edition", detail=why)
    new, repeat = Map.open(plan.path), MapRun(_repeat_plan(plan, ledger))
    old = _on_scale_of(new, old, ledger)
    cells = _repeated_cells(plan.askable(judging.comparable_cells(new, old)))
    points, repeat_id = plan.grid.points(cells), repeat.plan.pinned[0]
    if ledger.read(repeat_id, points).lacking(plan.settings.samples).any():
        try:
            with dropping_weights(run, [plan]):
                runner.ask(run, repeat, [[cells]])
        finally:
            one.asked += repeat.asked
        run.progress.complete(map_name)
    again = plan.question.answer_kind.bands(ledger.read(repeat_id, points))
    verdict = judging.judge(new, old, cells, again)
    _write_difference(run.atlas, new, old, verdict)
    if verdict.has_drifted:
        run.progress.alarm(f"{map_name} has drifted since {old.name}. {verdict.detail}")
    return verdict


def _edition_before(plan: MapPlan, ledger: Ledger, atlas: Atlas) -> Map | None:
    """The latest earlier map of this grid and method, edition aside, that is at least half done."""
    maps, area = {}, (_source(plan.grid), plan.region.key if plan.region else None)
    found = readable(atlas.map_paths())
    # Of one edition's maps of a table, the one with the very same places comes last.
    for raster in sorted(found, key=lambda one: layout_id(one.grid) == layout_id(plan.grid)):
        missing = sum(raster.tags.cells.get(status, 0) for status in ("not_asked", "failed"))
        if (_source(raster.grid), raster.tags.region_id) == area and missing <= plan.size / 2:
            maps[raster.tags.fingerprint] = raster
    earlier = takewhile(lambda entry: entry.id != plan.method_id, ledger.entries())
    for method in reversed([entry.method for entry in earlier]):
        before = maps.get(method.fingerprint)
        if before and method.lineage == plan.method.lineage and not method.is_merged:
            return before
    return None


def _on_scale_of(new: Map, old: Map, ledger: Ledger) -> Map:
    """The same answers give other means with --log, so those are worked out again."""
    kind, grid = new.answer_kind, old.grid
    if kind == old.answer_kind or not (entry := ledger.find(old.tags.fingerprint or "")):
        return old
    bands = {name: np.empty(grid.size, np.float32) for name in kind.band_names}
    for cells in map(grid.cells_of, row_windows(grid, len(bands))):
        for name, values in kind.bands(ledger.read(entry.id, grid.points(cells))).items():
            bands[name][cells] = values
    return Map.of(old.name, grid, bands, old.tags.model_copy(update=kind.tags))


def _source(grid: Layout) -> object:
    return grid.source if isinstance(grid, Places) else grid


def _repeat_plan(plan: MapPlan, ledger: Ledger) -> MapPlan:
    """A plan to ask a drawn map's cells again, in the very same way."""
    repeat = replace(plan, method=plan.method.repeated(), adaptive=False)
    if plan.entry and plan.entry.pins:
        ledger.pin(ledger.enter(repeat.method).id, plan.entry.pins, plan.entry.versions)
    return repeat.updated(ledger)


def _repeated_cells(comparable: Integers) -> Integers:
    size = repeat_count(len(comparable))
    return np.sort(np.random.default_rng(0).choice(comparable, size, replace=False))


def _write_difference(atlas: Atlas, new: Map, old: Map, drift: Drift) -> None:
    comparer, ends = comparer_of(new.answer_kind), ("this edition", "the last")
    layer = comparer.difference(new.flat(), old.flat(), ends, "Change")
    title, note = f"{new.tags.title}: {drift.verdict}", f"Minus the edition before. {drift.detail}"
    tags = {"group": "Drift", "note": note, "of": (new.name, old.name)}
    write_layers(atlas, new.name, [derived(replace(layer, role="drift"), new.grid, title, **tags)])


def _write_verdicts(atlas: Atlas, drifts: Sequence[Drift]) -> None:
    """Add to analysis/drift.json, which keeps one verdict per map."""
    path = atlas.analysis / "drift.json"
    rows = {row["name"]: row for row in read_table(path)}
    rows |= {drift.name: asdict(drift) for drift in drifts}
    write_table(path, list(rows.values()), with_csv=False)
