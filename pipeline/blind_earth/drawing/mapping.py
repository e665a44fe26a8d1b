"""What a plan adds to a drawn map: its tags, its region, its inferred cells and its own cost."""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from blind_earth._version import __version__
from blind_earth.answers.records import Status
from blind_earth.atlas.drawn_maps import MapWriter, Summary
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import readable
from blind_earth.atlas.naming import check_replaceable
from blind_earth.atlas.tags import Tags
from blind_earth.drawing.adaptive import Check, Refinement
from blind_earth.drawing.plan import MapPlan
from blind_earth.grid import Bands
from blind_earth.ledger.ledger import Ledger, StoredMethod
from blind_earth.spec.method import Method
from blind_earth.spec.spending import Spending


def write_map(plan: MapPlan, ledger: Ledger) -> Summary:
    before = check_replaceable(plan.path, plan.method, plan.grid, plan.region)
    refinement = plan.refinement(ledger) if plan.adaptive else None
    for _ in refinement.rounds() if refinement else ():
        pass
    check = refinement.check() if refinement else None
    entry = ledger.enter(plan.method)
    _assign_runs(plan, ledger, entry)
    tags = _tags(plan, entry, before.tags if before else None, check)
    writer = MapWriter(ledger, entry, plan.path, plan.grid, before)
    summary = writer.write(tags, partial(_backdrop, plan, refinement))
    summary.notes = (check.remark(summary.cells["inferred"]),) if check else ()
    return summary


def _backdrop(plan: MapPlan, refinement: Refinement | None, rows: range) -> Bands:
    cells = plan.grid.cells_of(rows)
    status = np.where(plan.is_inside(cells), Status.NOT_ASKED, Status.OUTSIDE)
    if not refinement:
        return {"status": status}
    inferred, guesses = refinement.guesses(cells)
    bands = {name: np.where(inferred, values, np.nan) for name, values in guesses.items()}
    return bands | {"status": np.where(inferred, Status.INFERRED, status)}


def _tags(plan: MapPlan, entry: StoredMethod, before: Tags | None, check: Check | None) -> Tags:
    sampled = entry.pins is not None and entry.pins.mode == "sample"
    # What the experiment leaves unset stays as an earlier run or `edit` had it.
    kept = {
        key: getattr(before, key, None) if (given := getattr(plan.settings, key)) is None else given
        for key in ("group", "note", "checkpoint")
    }
    details: dict[str, Any] = {"inference_check": asdict(check)} if check else {}
    details |= {"bbox": list(plan.bbox)} if plan.bbox else {}
    return Tags(
        kind="drawn",
        title=plan.title,
        **kept,
        former_names=before.former_names if before else None,
        edited=before.edited if before else None,
        params=plan.settings.params
        or (before and before.params)
        or (entry.pins and entry.pins.params),
        position=plan.position,
        **plan.method.question.answer_kind.tags,
        region=plan.region.name if plan.region else None,
        region_id=plan.region.key if plan.region else None,
        method=plan.shown,
        fingerprint=plan.method.fingerprint,
        prompt=plan.first_prompt,
        samples=plan.settings.samples if sampled else None,
        versions={"blind-earth": __version__, **entry.versions},
        details=details,
    )


def map_spending(plan: MapPlan, ledger: Ledger, method: Method) -> Spending:
    """What a map has asked of a method: its own, or that of its cells which were asked twice."""
    if (entry := ledger.find(method.fingerprint)) is None:
        return Spending()
    _assign_runs(plan, ledger, entry)
    return ledger.spent(entry.id, plan.name)


def _assign_runs(plan: MapPlan, ledger: Ledger, entry: StoredMethod) -> None:
    """Older maps hold their method's total of the time, which tells the runs that drew them."""
    if not (runs := ledger.unassigned_runs(entry.id)):
        return
    totals = sorted(
        (one.tags.requests or 0, one.name)
        for one in readable(Atlas(plan.path.parents[1]).map_paths())
        if one.tags.fingerprint == entry.method.fingerprint
    )
    for run, so_far in runs.items():
        owner = next((name for total, name in totals if total >= so_far), plan.name)
        ledger.assign_run(entry.id, run, owner)
