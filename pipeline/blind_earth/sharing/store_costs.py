"""Telling a store what a run may cost before it pays, so that a budget outlasts the run's disk.

A run's file is small, unlike a copy of the atlas. It says a little more than the run has spent,
and is written again when that is used up. Whoever finds it, and lacks the run's ledger, counts
that much as spent.
"""

import re
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

from pydantic import TypeAdapter, ValidationError

from blind_earth.errors import StoppedError
from blind_earth.ledger.ledger import Ledger, RunCost
from blind_earth.sharing.store import Store
from blind_earth.spec.spending import Spending

AHEAD_SECONDS = 10.0
_FILE = re.compile(r"costs-[0-9a-f]{32}\.json")
_COSTS = TypeAdapter(list[RunCost])
_MOST_BYTES = 1 << 27


class StoreCosts:
    def __init__(self, store: Store, ledger_path: Path) -> None:
        """Make it before the store is fetched: a run that this ledger knows by then is its own."""
        self._store, self._name = store, f"costs-{uuid4().hex}.json"
        self._earlier = list(filter(_FILE.fullmatch, store.names()))
        self._costs: dict[object, RunCost] = {}
        self._began: dict[object, float] = {}
        self._told: dict[object, float] = {}
        self.lost: list[RunCost] = []
        """Of killed runs whose ledgers were elsewhere."""
        for name in self._earlier:
            # Only a kill in mid-write leaves one that cannot be read.
            with suppress(ValidationError), Ledger(ledger_path, verify=False) as ledger:
                told, own = _COSTS.validate_json(store.read(name, _MOST_BYTES) or ""), ledger.runs()
                self.lost += [one for one in told if one.run not in own]

    def tell(self, cost: RunCost) -> None:
        """`cost` includes what is about to be asked."""
        key = cost.run, cost.method.fingerprint
        self._costs[key] = cost
        seconds = time.monotonic() - self._began.setdefault(key, time.monotonic())
        if cost.spent.cost <= self._told.get(key, 0):
            return
        factor = 1 + AHEAD_SECONDS / max(seconds, AHEAD_SECONDS)
        ahead = Spending(int(cost.spent.requests * factor), cost=cost.spent.cost * factor)
        costs = self._costs | {key: replace(cost, spent=ahead)}
        text = _COSTS.dump_json(list(costs.values()), exclude_none=True).decode()
        self._store.write(self._name, text)
        self._told = {key: one.spent.cost for key, one in costs.items()}

    def remove(self) -> None:
        """Once the store's copy holds all those costs."""
        with suppress(StoppedError):
            for name in self._earlier + [self._name] * bool(self._told):
                self._store.remove(name)
