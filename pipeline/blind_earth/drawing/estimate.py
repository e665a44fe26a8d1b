"""What a plan will cost, and whether it may start."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

from blind_earth.drawing.adaptive import MAX_CELLS
from blind_earth.drawing.plan import MapPlan, Plan
from blind_earth.errors import InputError
from blind_earth.grid import Grid
from blind_earth.ledger.answer_tables import is_packed
from blind_earth.ledger.ledger import Ledger
from blind_earth.spec.batches import DISCOUNT
from blind_earth.spec.experiment import Limits
from blind_earth.spec.providers import PROVIDERS
from blind_earth.spec.spending import dollars
from blind_earth.text import duration

ASK_FIRST_ABOVE = 5.0
REPEATED_CELLS = 200
EVEN_POINTS = 500
USUAL_ADAPTIVE_SHARES = (0.22, 0.49)
"""Of the cells, in the real 2° maps of benchmarks.adaptive."""
MOST_REQUESTS_A_SECOND = 500
"""No estimate assumes more: our own client stays below it on two cores, whatever the server."""


@dataclass(frozen=True)
class Estimate:
    mode: str
    requests: int
    cost: float | None
    seconds: float | None
    is_bound: bool
    """An adaptive map will ask less."""

    def __str__(self) -> str:
        time = f", about {duration(self.seconds)}" if self.seconds else ""
        most = "at most " if self.is_bound else ""
        return f"{self.mode}, {most}{self.requests:,} requests, cost {dollars(self.cost)}{time}"


def estimates(plan: MapPlan, limits: Limits) -> list[Estimate]:
    """One for each mode that a billed map may yet be asked in."""
    found = []
    again = repeat_count(plan.size) if plan.pins_before and plan.method.edition else 0
    cells = max(0, plan.lacking and plan.lacking + again - plan.held)
    least_gap = max(60 / (limits.rpm or math.inf), 1 / MOST_REQUESTS_A_SECOND)
    for quote in plan.quotes:
        if requests := math.ceil(quote.requests * cells):
            cost = None if quote.cost is None else quote.cost * cells
            gap = max((quote.seconds or 0) / limits.concurrency, least_gap)
            is_timed = quote.seconds is not None or limits.rpm
            seconds = requests * gap if is_timed and quote.discount == 1 else None
            found.append(Estimate(quote.mode, requests, cost, seconds, plan.adaptive))
    return found


def repeat_count(cells: int) -> int:
    """How many of a map's cells a drift check asks twice."""
    return min(cells, REPEATED_CELLS, max(20, cells // 4))


def ways_to_pay(plan: MapPlan, limits: Limits) -> dict[str, tuple[float, float]]:
    """The least and the most that a map would cost, as it was asked for and with cheaper flags."""
    priced = [one.cost for one in estimates(plan, limits) if one.cost]
    if not priced:
        return {}
    low, high = min(priced), max(priced)
    tiers = " or ".join(plan.quotes[0].cheaper_tiers) * (plan.quotes[0].discount == 1)
    # Refinement chooses among all cells, whichever are known.
    least, most = (min(1, share * plan.size / plan.lacking) for share in USUAL_ADAPTIVE_SHARES)
    has_labels = bool(plan.question.labels)
    # Those shares are of labels. Numbers vary more from cell to cell.
    most = most if has_labels else 1
    ways = {"as asked": (low * least, high * most) if plan.adaptive else (low, high)}
    if tiers:
        ways[f"--tier {tiers}"] = (ways["as asked"][0] * DISCOUNT, ways["as asked"][1] * DISCOUNT)
    if (
        has_labels
        and isinstance(plan.grid, Grid)
        and not plan.adaptive
        and plan.grid.size <= MAX_CELLS
    ):
        ways["--adaptive"] = (low * least, high * most)
        if tiers:
            ways["both"] = (low * least * DISCOUNT, high * most * DISCOUNT)
    return ways


def total(plan: Plan, pick: Callable[[Iterable[float]], float]) -> float:
    """The priced maps' cost in this run, each in its cheapest (min) or dearest (max) mode."""
    limits = plan.experiment.limits
    cap = math.inf if limits.max_requests is None else limits.max_requests
    cost = dearest = 0.0
    for one in plan.pending:
        if priced := [(e.cost, e.requests) for e in estimates(one, limits) if e.cost is not None]:
            cost += pick(amount for amount, _ in priced)
            dearest = max(dearest, pick(amount / requests for amount, requests in priced))
    return min(cost, cap * dearest) if dearest else 0.0


def spent_before(plan: Plan) -> float:
    """What the experiment's methods have cost. Requests without a price then get today's."""
    cost = 0.0
    for one in {one.method.fingerprint: one for one in plan.maps}.values():
        each = max(((q.cost or 0) / q.requests for q in one.quotes if q.requests), default=0)
        cost += one.spent.cost + one.spent.unpriced * each
    return cost


def check_affordable(plan: Plan) -> None:
    """Refuse a run whose cost is unknown or high, unless the user has capped it."""
    limits = plan.experiment.limits
    for one in plan.pending:
        if all(quote.worst is not None for quote in one.quotes):
            continue
        unknown = f"The price of {one.settings.id} is unknown"
        give = (
            "Give --price IN,OUT in USD per million tokens, which is 0,0 for a server of your "
            "own, or cap the run with --max-requests"
        )
        if limits.budget is not None:
            raise InputError(f"{unknown}, so --budget cannot be held. {give} in place of --budget.")
        # A server that no price list knows may state the cost in its trial replies.
        may_tell = not (one.pins or PROVIDERS[one.settings.provider].prices)
        if limits.max_requests is None and not may_tell:
            raise InputError(f"{unknown}, and unknown is not free. {give}.")
    if limits.budget is None and (cost := total(plan, min)) > ASK_FIRST_ABOVE:
        raise InputError(
            f"This run would cost about {dollars(cost)}, and above {dollars(ASK_FIRST_ABOVE)} it "
            f"needs your word. Give --budget {math.ceil((cost + spent_before(plan)) * 1.2)}, "
            f"or ask fewer cells or places.{even_advice(plan)}"
        )


def even_advice(plan: Plan) -> str:
    """A sentence on what the run's grids would cost as even points, or nothing."""
    shares = [_share_of_globe(one) for one in plan.pending]
    if not shares or min(shares) < 0.01:
        return ""
    # The points are laid over the globe, and only those in the region are asked.
    count = int(round(EVEN_POINTS / min(shares), -2))
    each = (max((quote.cost or 0 for quote in one.quotes), default=0) for one in plan.pending)
    cost = count * sum(share * one for share, one in zip(shares, each, strict=True))
    if not 0 < cost < total(plan, max):
        return ""
    return f" For just a score, --points even:{count} would cost about {dollars(cost)}."


def _share_of_globe(plan: MapPlan) -> float:
    """0 for places."""
    if not isinstance(grid := plan.grid, Grid):
        return 0
    inside = plan.region.mask(grid) if plan.region else True
    return float(grid.weights.sum(where=inside)) * grid.step / 720


def better_step(plan: MapPlan, ledger: Ledger) -> tuple[float, int, int] | None:
    """A step within a factor of two that reuses more: with the cells reused, and all its cells."""
    is_slow = is_packed(plan.question.answer_kind.width)
    if not (plan.entry and plan.lacking and isinstance(plan.grid, Grid)) or plan.region or is_slow:
        return None
    best, best_share = None, plan.known / plan.grid.size + 0.05
    for grid in _nearby(plan.grid):
        answers = ledger.read(plan.entry.id, grid.points(grid.cells_of(range(grid.rows))))
        if (known := int(answers.answered.sum())) / grid.size > best_share:
            best, best_share = (grid.step, known, grid.size), known / grid.size
    return best


def _nearby(grid: Grid) -> Iterable[Grid]:
    round_steps = (1, 1.2, 1.25, 1.5, 1.8, 2, 2.5, 3, 3.6, 4, 4.5, 5, 6, 7.5, 9)
    for step in (one * 10.0**power for power in range(-3, 2) for one in round_steps):
        if 0.499 < step / grid.step < 2.001 and grid.size * (grid.step / step) ** 2 < 2e6:
            with suppress(InputError):
                yield Grid.from_bbox(grid.bounds, step)
