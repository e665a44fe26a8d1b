"""A run's progress in Prefect's log and artifacts, and on the caller's display if there is one."""

from collections.abc import Sequence

from prefect import get_run_logger

from blind_earth.progress import Activity, Progress
from blind_earth_flows.server_link import ServerLink


class RunProgress(Progress):
    def __init__(self, link: ServerLink, display: Progress | None) -> None:
        super().__init__()
        self._link, self._display = link, display
        self._name, self._done, self._total = "", 0, 1

    def start(self, name: str, done: int, total: int) -> None:
        self._name, self._done, self._total = name, done, total
        self._note()
        if self._display:
            self._display.start(name, done, total)

    def advance(self, cells: int) -> None:
        self._done += cells
        if self._display:
            self._display.advance(cells)

    def observe(self, activities: Sequence[Activity]) -> None:
        self._note(underway=sum(one.cells for one in activities))
        if self._display:
            self._display.observe(activities)

    def finish(self) -> None:
        self._note()
        if self._display:
            self._display.finish()

    def complete(self, name: str) -> None:
        if name in self._link.percents:
            self._link.percents[name] = 100.0
        if self._display:
            self._display.complete(name)

    def tell(self, text: str) -> None:
        get_run_logger().info(text)
        if self._display:
            self._display.tell(text)

    def warn(self, text: str) -> None:
        get_run_logger().warning(text)
        if self._display:
            self._display.warn(text)

    def alarm(self, text: str) -> None:
        get_run_logger().warning(text)
        if self._display:
            self._display.alarm(text)

    def _note(self, underway: float = 0) -> None:
        self._link.percents[self._name] = min(100.0, 100 * (self._done + underway) / self._total)
