"""Planning an experiment: as the first stage of a run, and as the command `plan`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from blind_earth.analysis.truths import check_truth
from blind_earth.atlas.folder import Atlas
from blind_earth.drawing.estimate import (
    Estimate,
    better_step,
    check_affordable,
    estimates,
    even_advice,
    spent_before,
    total,
    ways_to_pay,
)
from blind_earth.drawing.plan import MapPlan, Plan
from blind_earth.drawing.planning import make_plan
from blind_earth.errors import InputError, require_extra
from blind_earth.execution.pool import WorkerPool
from blind_earth.ledger.ledger import Ledger
from blind_earth.models.registry import ModelOpener, open_model
from blind_earth.sharing.syncing import ledger_to_plan_with
from blind_earth.spec.experiment import Experiment
from blind_earth.spec.spending import dollars
from blind_earth.system.environment import check_proj_data, read_dotenv


def plan(
    experiment: Experiment, key_folders: Sequence[Path] = (), opener: ModelOpener = open_model
) -> tuple[Plan, WorkerPool]:
    """Plan, and refuse bad input. It writes nothing and starts nothing."""
    check_proj_data()
    with Ledger(Atlas(experiment.out).ledger) as ledger:
        planned = make_plan(experiment, ledger, opener)
    check_truth(experiment.analysis, experiment.questions, [one.grid for one in planned.maps])
    check_affordable(planned)
    names = {name for one in planned.maps for name in one.model.traits.keys}
    keys = read_dotenv([Path.cwd(), *key_folders], names)
    pool = WorkerPool(experiment.workers, experiment.scheduler, keys, experiment.dashboard)
    if pool.is_ours:
        if experiment.dashboard:
            require_extra("Dask's dashboard", "bokeh", extra="dashboard")
        check_workers(pool, planned)
    return planned, pool


def check_workers(pool: WorkerPool, planned: Plan) -> None:
    pool.check([one.model for one in planned.pending])


@dataclass(frozen=True)
class MapPreview:
    plan: MapPlan
    experiment: Experiment
    better_step: tuple[float, int, int] | None
    """A step nearby, the stored answers that it would reuse, and its cells."""

    @property
    def prompt(self) -> str:
        return self.plan.first_prompt

    @property
    def to_ask(self) -> int:
        return self.plan.size - self.plan.known - self.plan.held if self.plan.lacking else 0

    @property
    def estimates(self) -> list[Estimate]:
        return estimates(self.plan, self.experiment.limits)

    @property
    def ways_to_pay(self) -> dict[str, tuple[float, float]]:
        return ways_to_pay(self.plan, self.experiment.limits)

    @property
    def advice(self) -> Sequence[str]:
        # Another cluster's disks and processors are not this machine's.
        if self.experiment.scheduler or not self.to_ask:
            return ()
        return self.plan.model.advise(self.plan.method, self.plan.pins, self.to_ask)

    def row(self) -> dict[str, Any]:
        plan, options = self.plan, self.estimates
        costs = [one.cost for one in options]
        return {
            "name": plan.name,
            "model": plan.method.model,
            "cells": plan.size,
            "known": plan.known,
            "to_ask": self.to_ask,
            "requests": max((one.requests for one in options), default=0),
            "cost": None if None in costs else max(filter(None, costs), default=0.0),
            "spent": plan.spent.cost,
            "prompt": self.prompt,
            "notes": plan.doubts,
            "problem": str(plan.error) if plan.error else None,
        }


@dataclass(frozen=True)
class Bill:
    """In USD, for the whole run."""

    low: float
    high: float
    is_known: bool
    before: float
    """What its methods have cost already."""
    notes: list[str]


@dataclass(frozen=True)
class Preview:
    maps: list[MapPreview]
    bill: Bill | None
    """None if no model is billed."""


def preview(experiment: Experiment) -> Preview:
    """What `draw` would ask and cost. It needs no key, and writes nothing."""
    with ledger_to_plan_with(Atlas(experiment.out), experiment.store) as ledger:
        whole = make_plan(experiment, ledger)
        maps = [
            MapPreview(one, experiment, None if one.error else better_step(one, ledger))
            for one in whole.maps
        ]
    is_billed = any(one.model.traits.billed for one in whole.maps)
    return Preview(maps, _bill(whole) if is_billed else None)


def _bill(whole: Plan) -> Bill:
    low, high, before = total(whole, min), total(whole, max), spent_before(whole)
    budget, notes = whole.experiment.limits.budget, []
    if budget is not None and high and before + high > budget:
        stop = f"the budget of {dollars(budget)} may stop `draw` with partial maps."
        notes.append(stop + even_advice(whole))
    try:
        check_affordable(whole)
    except InputError as refusal:
        notes.append(f"`draw` would refuse. {refusal}")
    is_known = all(quote.cost is not None for one in whole.pending for quote in one.quotes)
    return Bill(low, high, is_known, before, notes)
