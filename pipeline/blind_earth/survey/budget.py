"""The caps on money and requests. Nothing is asked without a claim."""

import math
from dataclasses import dataclass

from blind_earth.atlas.ledger import Ledger
from blind_earth.execution.worker import Grant, TaskResult
from blind_earth.experiment import Limits
from blind_earth.spending import Spending, dollars

UNBUDGETED_STOP = 10.0
"""Where a run without a budget stops, in case its estimate was far too low."""


@dataclass(frozen=True)
class Claim:
    id: int | None
    method_id: int
    grant: Grant
    worst_case: Spending
    covered: int
    """The requests that are paid for even if each costs its worst."""


class Budget:
    """`earlier` is what the experiment's methods cost before this run."""

    def __init__(self, ledger: Ledger, limits: Limits, earlier: float) -> None:
        self._ledger, self._limits, self._earlier = ledger, limits, earlier
        self._money = UNBUDGETED_STOP if limits.budget is None else limits.budget - earlier
        self._requests = math.inf if limits.max_requests is None else limits.max_requests
        self.spent = Spending()
        """By this run, lost claims included."""

    def claim(self, method_id: int, requests: int, quoted: float | None) -> Claim | None:
        """Claim the worst case of up to so many requests, or None if not even one fits."""
        worst = max(quoted or 0, self._ledger.dearest(method_id))
        requests = int(min(requests, self._requests))
        covered = int(min(requests, self._money / worst + 1e-9)) if worst else requests
        if covered < 1:
            return None
        cost = min(requests * worst, self._money) if worst else 0.0
        claimed = Spending(requests, cost=cost, unpriced=requests if quoted is None else 0)
        number = self._ledger.claim(method_id, claimed)
        self._money -= cost
        self._requests -= requests
        # A server that is taken to be free may yet report a cost.
        grant = Grant(cost if worst else max(self._money, 0), requests, worst)
        return Claim(number, method_id, grant, claimed, covered)

    def settle(self, claim: Claim, result: TaskResult | None) -> None:
        """Return what a job did not spend. A lost job is taken to have spent it all."""
        claimed = claim.worst_case
        if result is None:
            self.spent += claimed
            return
        self._ledger.settle(claim.method_id, claim.id, result.spent, result.dearest)
        self._money += claimed.cost - result.spent.cost
        self._requests += claimed.requests - result.spent.requests
        self.spent += result.spent

    @property
    def refusal(self) -> str:
        """Which cap stopped the run, and the way on."""
        if self._requests < 1:
            return (
                f"This run has used its {self._limits.max_requests:,} requests. "
                "Run the same command again for more, or raise --max-requests."
            )
        if self._limits.budget is None:
            return (
                f"This run has cost {dollars(self.spent.cost)}, well above its estimate. "
                "Give --budget to go on."
            )
        return (
            f"The budget of {dollars(self._limits.budget)} does not cover another request: these "
            f"methods have cost {dollars(self._earlier + self.spent.cost)} in all runs. "
            "Raise --budget to go on."
        )
