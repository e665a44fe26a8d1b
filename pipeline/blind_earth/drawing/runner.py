"""The steps from a planned map to a drawn one. Each asks only what the ledger still lacks."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from blind_earth.answers.records import Status
from blind_earth.drawing import tiles
from blind_earth.drawing.adaptive import first_stride
from blind_earth.drawing.estimate import estimates
from blind_earth.drawing.mapping import write_map
from blind_earth.drawing.plan import MapPlan
from blind_earth.drawing.run import MapRun, Run
from blind_earth.drawing.submitting import submit
from blind_earth.drawing.tile_loop import TileLoop
from blind_earth.drawing.tiles import Tile
from blind_earth.errors import ModelError
from blind_earth.execution.dispatcher import Task
from blind_earth.execution.interrupts import deferred_interrupts
from blind_earth.execution.worker import Job, library_versions
from blind_earth.grid import Integers, Point
from blind_earth.ledger.ledger import Ledger
from blind_earth.models.protocol import Outcome
from blind_earth.spec.method import Pins

PREFLIGHT_REQUESTS = 5
PREFLIGHT_ATTEMPTS = 12
"""Each repair starts its trials afresh."""
TRIAL_CELLS = 7

Round = Iterable[Integers]
"""Blocks of cells, in the order in which to ask them."""


def preflight(run: Run, map_name: str) -> None:
    """Pin how the method is asked, or confirm that what was pinned still stands."""
    one = run.maps[map_name]
    entry = run.ledger.enter(one.plan.method)
    # Kept even if the preflight fails, so that what it spent is reported.
    plan = one.plan = replace(one.plan, entry=entry)
    # Batches need no worker, once it is settled how they ask.
    call: Callable[..., Any] = (
        operator.call if plan.model.traits.batched and plan.pins else run.dispatcher(plan).call
    )
    if plan.pins is None:
        pins = _find_pins(run, plan, entry.id)
        versions = call(library_versions, plan.model.traits.packages)
        run.ledger.pin(entry.id, pins, versions)
        for note in pins.notes:
            run.progress.warn(f"{plan.method.model}: {note}")
    elif plan.method.fingerprint not in run.confirmed:
        call(plan.model.confirm, plan.method, plan.pins)
    run.confirmed.add(plan.method.fingerprint)
    one.replan(run.ledger)
    pins = one.plan.pinned[1]
    for advice in call(plan.model.advise, plan.method, pins, int(one.plan.lacking)):
        run.progress.warn_once(advice)
    upstream = pins.upstream
    for estimate in estimates(one.plan, run.experiment.limits):
        run.progress.tell(f"{map_name}{f' on {upstream}' if upstream else ''}: {estimate}.")


def sketch(run: Run, map_names: Sequence[str]) -> None:
    """Give each map its coarse passes in turn, so that a budget leaves every one a globe."""
    maps = [run.maps[name] for name in map_names]
    passes = [(stride, one) for one in maps for stride in tiles.sketch_strides(one.plan.grid)]
    failed: set[str] = set()
    try:
        for stride, one in sorted(passes, key=lambda pair: pair[1].plan.grid.size / pair[0] ** 2):
            plan = one.plan
            if plan.name in failed or (plan.adaptive and stride < first_stride(plan.grid)):
                continue
            try:
                ask(run, one, [tiles.one_pass(plan.grid, stride)])
            except ModelError as error:
                # An outage is left to the map's own stage, which may be retried.
                one.error = None if error.transient else error
                failed.add(plan.name)
    finally:
        for one in maps:
            write(run, one)


def draw(run: Run, map_name: str) -> None:
    """Ask what the map lacks. However that ends, write the map."""
    one = run.maps[map_name]
    asked = {o.plan.method.fingerprint for o in run.maps.values() if o is not one and o.asked}
    if one.plan.lacking and one.plan.method.fingerprint in asked:
        # Another map of the same method may have supplied its points.
        one.replan(run.ledger)
    try:
        if one.plan.lacking and one.plan.model.traits.batched:
            _submit_rounds(run, one)
        elif one.plan.lacking:
            loop = ask(run, one, _until_held(run, one))
            # An adaptive map is whole even if a few of its check cells have failed.
            if not one.plan.adaptive or one.plan.counted(run.ledger).lacking:
                loop.raise_failures()
        if one.is_waiting:
            _await(run, one.plan)
        else:
            run.progress.complete(map_name)
    finally:
        write(run, one)


def _until_held(run: Run, one: MapRun) -> Iterator[Round]:
    """A round is chosen from the answers of those before it, so none follows one that waits."""
    plan, ledger = one.plan, run.ledger
    for blocks in _rounds(plan, ledger):
        may_wait = plan.model.traits.batched or ledger.open_batches(plan.method_id)
        yield (blocks := list(blocks) if may_wait else blocks)
        if may_wait and (held := ledger.held(plan.method_id)):
            own = map(plan.askable, blocks)
            one.is_waiting |= any(held.among(plan.grid.points(cells)).any() for cells in own)
        if one.is_waiting:
            return


def _submit_rounds(run: Run, one: MapRun) -> None:
    """Cells that failed before go with their round's others, or else last, to hold up no round."""
    plan, failed = one.plan, list[Tile]()
    for blocks in _until_held(run, one):
        lacking = [tile for tile in _lacking(plan, run.ledger, blocks) if len(tile)]
        if all(tile.failed_before for tile in lacking):
            failed += lacking
        else:
            submit(run, plan, lacking)
            one.is_waiting = True
    if failed and not one.is_waiting:
        submit(run, plan, failed)
        one.is_waiting = True


def _await(run: Run, plan: MapPlan) -> None:
    batches = run.ledger.open_batches(plan.method_id)
    for batch in batches:
        if error := run.batching.errors.get(batch.key):
            raise ModelError(str(error))
    if plan.model.traits.batched:
        run.batching.awaited += [one for one in batches if one not in run.batching.awaited]


def ask(run: Run, one: MapRun, rounds: Iterable[Round]) -> TileLoop:
    """Ask some of a map's cells, and store their answers."""
    plan = one.plan
    method_id = plan.pinned[0]

    def job_for(tile: Tile) -> Job:
        pins = one.plan.pinned[1]
        return partial(plan.model.ask, plan.method, pins, plan.grid.points(tile.cells), tile.draws)

    def keep(tile: Tile, outcome: Outcome) -> None:
        run.ledger.store(method_id, outcome.answers)

    loop = TileLoop(run, one, job_for, keep)
    lacking = (_lacking(plan, run.ledger, blocks) for blocks in rounds)
    loop.ask(lacking, plan.name, plan.known + one.finished)
    return loop


def write(run: Run, one: MapRun) -> None:
    """Write the map, if the ledger has anything for it, or may have withdrawn all that it has."""
    plan = one.plan
    if one.asked or (
        plan.entry and (plan.lacking < plan.size - plan.repeats or plan.path.exists())
    ):
        one.summary = write_map(plan, run.ledger)


def _rounds(plan: MapPlan, ledger: Ledger) -> Iterator[Round]:
    order = plan.model.traits.order
    if not plan.adaptive:
        yield tiles.ORDERS[order](plan.grid)
        return
    refinement = plan.refinement(ledger)
    for cells in refinement.rounds():
        yield [cells[cells.argsort()] if order.startswith("rows") else cells]
    yield [refinement.sample()]


def _lacking(plan: MapPlan, ledger: Ledger, blocks: Round) -> Iterator[Tile]:
    """Cells that failed before come last, as they may well fail again and hold up the rest."""
    last, held = [], ledger.held(plan.method_id)
    for cells in blocks:
        cells = plan.askable(cells)
        if held:
            cells = cells[~held.among(plan.grid.points(cells))]
        stored = plan.stored(ledger, cells)
        tile = Tile(cells, stored.lacking(plan.settings.samples))
        failed = stored.status == Status.FAILED
        last.append(replace(tile[failed], failed_before=True))
        yield tile[(tile.draws > 0) & ~failed]
    yield from last


def _trial_places(plan: MapPlan) -> list[Point]:
    random, grid = np.random.default_rng(0), plan.grid
    among = np.flatnonzero(plan.region.mask(grid)) if plan.region else grid.size
    return grid.points(random.choice(among, TRIAL_CELLS)).each()


def _find_pins(run: Run, plan: MapPlan, method_id: int) -> Pins:
    dispatcher, job = (
        run.dispatcher(plan),
        partial(plan.model.preflight, plan.method, places=_trial_places(plan)),
    )
    if not plan.model.traits.billed:
        return dispatcher.perform(job)
    prices = [quote.worst for quote in plan.quotes]
    worst = None if None in prices else max(price or 0 for price in prices)
    while claim := run.budget.claim(
        method_id, plan.name, PREFLIGHT_REQUESTS, PREFLIGHT_ATTEMPTS, worst
    ):
        task = Task(job, partial(run.budget.settle, claim), claim.grant)
        with deferred_interrupts() as interrupted:
            result = dispatcher.run_once(task, interrupted)
        if result is None:
            raise ModelError("The preflight's worker died. Run the same command again.", True)
        # Replies that cost more than quoted use a claim up early. The next one knows better.
        cut_short = result.error and result.spent.cost + result.dearest > claim.grant.cost
        if not (cut_short and result.dearest > claim.grant.worst) or dispatcher.stopped:
            pins: Pins = result.unwrap()
            return pins
    raise ModelError(run.budget.refusal)


@contextmanager
def dropping_weights(run: Run, plans: Sequence[MapPlan]) -> Iterator[None]:
    """Each machine keeps what it had before. The rest goes, however the asking ends."""
    if not (run.experiment.drop_weights and plans):
        yield
        return
    pool, absent = run.pool, []
    for host, address in _one_worker_each(run).items():
        for plan in plans:
            # A model that cannot be fetched says so itself, when it is asked.
            paths = pool.run(address, plan.model.files_to_fetch, plan.pinned[1])
            if paths and isinstance(paths, list):
                absent.append((host, plan, paths))
    try:
        yield
    finally:
        if absent:
            # A file that is still mapped keeps its place on the disk.
            pool.release()
        for host, plan, paths in absent:
            worker = _one_worker_each(run).get(host)
            freed = pool.run(worker, plan.model.delete_fetched, paths) if worker else "no worker"
            if not isinstance(freed, int):
                run.progress.warn(
                    f"The weights of {plan.method.model} could not be deleted on {host} ({freed}). "
                    "Delete them there with `hf cache rm`."
                )
            elif freed:
                run.progress.tell(f"Deleted {freed / 1e6:,.0f} MB of {plan.method.model}.")


def _one_worker_each(run: Run) -> dict[str, str]:
    """A worker's address for each machine."""
    return {host: address for address, host in run.pool.hosts().items()}
