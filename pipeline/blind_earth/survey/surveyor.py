"""The steps that take a planned map to a drawn one."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from blind_earth.atlas.ledger import Ledger
from blind_earth.errors import ModelError
from blind_earth.grid import Integers
from blind_earth.method import Pins
from blind_earth.progress import Progress
from blind_earth.survey import tiles
from blind_earth.survey.adaptive import first_stride
from blind_earth.survey.asking import Asking
from blind_earth.survey.budget import Budget, Claim
from blind_earth.survey.crew import Crew
from blind_earth.survey.estimate import estimates, spent_before
from blind_earth.survey.interrupts import deferred_interrupts
from blind_earth.survey.mapping import Summary, write_map
from blind_earth.survey.plan import MapPlan, Plan
from blind_earth.survey.shift import Shift, Task
from blind_earth.survey.worker import Job, Result, library_versions

PREFLIGHT_REQUESTS = 40


class Surveyor:
    """Each step can be repeated: it asks only what the ledger still lacks."""

    def __init__(self, plan: Plan, ledger: Ledger, crew: Crew, progress: Progress) -> None:
        self._ledger, self._crew, self._progress = ledger, crew, progress
        self._limits = plan.experiment.limits
        self._confirmed: set[str] = set()
        self._askers: defaultdict[str, set[str]] = defaultdict(set)
        self.budget = Budget(ledger, self._limits, spent_before(plan))
        self.asked = {one.name: 0 for one in plan.maps}
        self.summaries: dict[str, Summary] = {}

    def preflight(self, plan: MapPlan) -> None:
        """Pin how the method is asked, or confirm that what was pinned still stands."""
        plan.entry = self._ledger.enter(plan.method)
        shift = self._shift(plan)
        if plan.pins is None:
            pins = self._find_pins(plan, plan.entry.id, shift)
            versions = shift.call(library_versions, plan.settings.is_local)
            self._ledger.pin(plan.entry.id, pins, versions)
            for note in pins.notes:
                self._progress.warn(f"{plan.method.model}: {note}")
        elif plan.method.fingerprint not in self._confirmed:
            shift.call(plan.model.confirm, plan.method, plan.pins)
        self._confirmed.add(plan.method.fingerprint)
        plan.take_stock(self._ledger)
        for estimate in estimates(plan, self._limits):
            host = f" on {plan.pins.upstream}" if plan.pins and plan.pins.upstream else ""
            self._progress.tell(f"{plan.name}{host}: {estimate}.")

    def sketch(self, plans: Sequence[MapPlan]) -> None:
        """Give each map its coarse passes in turn, so that a budget leaves every one a globe."""
        passes = [(s, plan) for plan in plans for s in tiles.sketch_strides(plan.grid)]
        failed: set[str] = set()
        try:
            for stride, plan in sorted(passes, key=lambda one: one[1].grid.size / one[0] ** 2):
                if plan.name in failed or (plan.adaptive and stride < first_stride(plan.grid)):
                    continue
                try:
                    self.ask(plan, tiles.one_pass(plan.grid, stride))
                except ModelError as error:
                    # An outage is left to the map's own stage, which may be retried.
                    plan.error = None if error.transient else error
                    failed.add(plan.name)
        except BaseException:
            for plan in plans:
                self.write(plan)
            raise

    def ask(self, plan: MapPlan, cells: Iterable[Integers]) -> None:
        """Ask some of a map's cells."""
        with self._asking(plan) as (asking, interrupted):
            asking.ask(cells, interrupted)

    def draw(self, plan: MapPlan) -> None:
        """Ask what the map lacks. However that ends, write the map."""
        if plan.lacking and self._askers[plan.method.fingerprint] - {plan.name}:
            # Another map of the same method may have supplied its points.
            plan.take_stock(self._ledger)
        try:
            if plan.lacking:
                with self._asking(plan) as (asking, interrupted):
                    for cells in self._rounds(plan):
                        asking.ask(cells, interrupted)
                        if interrupted.is_set():
                            break
                    asking.raise_failures()
        finally:
            self.write(plan)

    def write(self, plan: MapPlan) -> None:
        """Write the map, if the ledger has anything for it."""
        if self.asked[plan.name] or (plan.entry and plan.lacking < plan.grid.size):
            self.summaries[plan.name] = write_map(plan, self._ledger)

    def _rounds(self, plan: MapPlan) -> Iterator[Iterable[Integers]]:
        """Each round is asked to its end before the next is chosen."""
        if not plan.adaptive:
            yield (tiles.by_rows if plan.settings.is_local else tiles.coarse_to_fine)(plan.grid)
            return
        refinement = plan.refinement(self._ledger)
        for cells in refinement.rounds():
            # A local model costs no money, and is faster along rows.
            yield [cells[cells.argsort()] if plan.settings.is_local else cells]
        yield [refinement.sample()]

    @contextmanager
    def _asking(self, plan: MapPlan) -> Iterator[tuple[Asking, threading.Event]]:
        if plan.entry is None or plan.entry.pins is None:
            raise ModelError(f"{plan.name} has had no preflight.")
        asking = Asking(
            self._ledger,
            self.budget,
            self._progress,
            self._shift(plan),
            plan,
            plan.entry.id,
            plan.entry.pins,
        )
        self._askers[plan.method.fingerprint].add(plan.name)
        self._progress.start(plan.name, plan.known, plan.grid.size)
        try:
            with deferred_interrupts() as interrupted:
                yield asking, interrupted
        finally:
            self.asked[plan.name] += asking.asked
            plan.known += asking.answered
            self._progress.finish()

    def _shift(self, plan: MapPlan) -> Shift:
        return self._crew.shift(plan.settings, plan.model, plan.method, plan.pins, self._limits)

    def _find_pins(self, plan: MapPlan, method_id: int, shift: Shift) -> Pins:
        job = partial(plan.model.preflight, plan.method)
        if plan.settings.is_local:
            return shift.perform(job)
        prices = [quote.worst for quote in plan.quotes]
        worst = None if None in prices else max(price or 0 for price in prices)
        while claim := self.budget.claim(method_id, PREFLIGHT_REQUESTS, worst):
            if (result := self._spend(shift, job, claim)) is None:
                raise ModelError("The preflight's worker died. Run the same command again.", True)
            # Replies that cost more than quoted use a claim up early. The next one knows better.
            cut_short = result.error and result.spent.cost + result.dearest > claim.grant.cost
            if not (cut_short and result.dearest > claim.grant.worst) or shift.stopped:
                pins: Pins = result.unwrap()
                return pins
        raise ModelError(self.budget.refusal)

    def _spend(self, shift: Shift, job: Job, claim: Claim) -> Result | None:
        results: list[Result | None] = []

        def receive(result: Result | None) -> None:
            self.budget.settle(claim, result)
            results.append(result)

        with deferred_interrupts() as interrupted:
            shift.run(partial(next, iter([Task(job, receive, claim.grant)]), None), interrupted)
        return results[0] if results else None
