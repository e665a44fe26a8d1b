"""A run's progress on stderr: a bar in a terminal, and a line now and then in a log."""

import math
import time
from collections.abc import Sequence

from rich import progress as rich
from rich.table import Column

from blind_earth.progress import Activity, Progress
from blind_earth.text import duration
from blind_earth_flows.console import complain, err

LOG_SECONDS = 15
REPORT_LIFETIME_SECONDS = 5


class TerminalProgress(Progress):
    def __init__(self) -> None:
        super().__init__()
        self._bar = rich.Progress(
            rich.TextColumn(
                "{task.description}", markup=False, table_column=Column(max_width=28, no_wrap=True)
            ),
            rich.BarColumn(None),
            rich.TextColumn("{task.fields[words]}"),
            console=err,
            transient=True,
            refresh_per_second=2,
            disable=not err.is_terminal,
        )
        self._task = self._bar.add_task("", words="")
        self._name, self._total = "", 0
        self._in_log: set[str] = set()
        self._done = self._done_before = 0
        self._began = self._logged = self._rate = self._reported = 0.0

    def start(self, name: str, done: int, total: int) -> None:
        self._name, self._total = name, total
        self._done = self._done_before = done
        self._began = self._logged = time.monotonic()
        self._rate, self._reported = 0.0, -math.inf
        self.observe([])
        self._bar.start()

    def advance(self, cells: int) -> None:
        self._done += cells

    def observe(self, activities: Sequence[Activity]) -> None:
        now = time.monotonic()
        if size := sum(one.download_size for one in activities):
            self._began, done = now, sum(one.downloaded for one in activities)
            self._show(done, size, f"downloading, {done / 1e9:,.1f} of {size / 1e9:,.1f} GB")
            return
        cells = min(self._total, self._done + sum(one.cells for one in activities))
        # A slow model's workers tell their speed long before their first tile is back.
        if reported := sum(one.cells_a_second for one in activities):
            self._rate, self._reported = reported, now
        measured = (self._done - self._done_before) / max(now - self._began, 1e-9)
        is_stale = now - self._reported > REPORT_LIFETIME_SECONDS
        rate = measured if measured and is_stale else self._rate
        left = (self._total - cells) / rate if rate else 0
        words = f"{cells:,.0f} of {self._total:,}"
        self._show(cells, self._total, f"{words}, {duration(left)} left" if left else words)

    def _show(self, done: float, total: int, words: str) -> None:
        self._bar.update(
            self._task, description=self._name, completed=done, total=total, words=words
        )
        if not err.is_terminal and time.monotonic() - self._logged > LOG_SECONDS:
            self._logged = time.monotonic()
            self._in_log.add(self._name)
            complain(f"{self._name}: {words}")

    def finish(self) -> None:
        if err.is_terminal:
            self._bar.stop()

    def complete(self, name: str) -> None:
        if name in self._in_log:
            self._in_log.remove(name)
            complain(f"{name}: 100%")

    def tell(self, text: str) -> None:
        complain(text)

    def warn(self, text: str) -> None:
        complain(f"Note: {text}")

    def alarm(self, text: str) -> None:
        complain(f"Warning: {text}")
