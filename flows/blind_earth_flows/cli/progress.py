"""A run's progress on stderr: a bar in a terminal, and a line now and then in a log."""

import time

from rich import progress as rich

from blind_earth.progress import Progress
from blind_earth.survey.estimate import duration
from blind_earth_flows.console import complain, err

LOG_SECONDS = 15


class TerminalProgress(Progress):
    def __init__(self) -> None:
        super().__init__()
        self._bar = rich.Progress(
            rich.TextColumn("{task.description}", markup=False),
            rich.BarColumn(),
            rich.MofNCompleteColumn(),
            rich.TimeRemainingColumn(),
            rich.TextColumn("left"),
            console=err,
            transient=True,
            refresh_per_second=2,
            # Long, because a large model may take minutes over one tile.
            speed_estimate_period=3600,
            disable=not err.is_terminal,
        )
        self._task = self._bar.add_task("")
        self._logged = 0.0

    def start(self, name: str, done: int, total: int) -> None:
        self._bar.reset(self._task, description=name, total=total, completed=done)
        self._bar.advance(self._task, 0)
        self._logged = time.monotonic()
        self._bar.start()

    def advance(self, cells: int) -> None:
        self._bar.advance(self._task, cells)
        if not err.is_terminal and time.monotonic() - self._logged > LOG_SECONDS:
            self._logged = time.monotonic()
            task = self._bar.tasks[0]
            left = f", {duration(task.time_remaining)} left" if task.time_remaining else ""
            complain(f"{task.description}: {task.completed:,.0f} of {task.total:,.0f} cells{left}")

    def finish(self) -> None:
        if err.is_terminal:
            self._bar.stop()

    def tell(self, text: str) -> None:
        complain(text)

    def warn(self, text: str) -> None:
        complain(f"Note: {text}")
