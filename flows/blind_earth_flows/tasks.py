"""How the library's stages and progress appear in Prefect."""

import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from prefect import get_run_logger, task
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.cache_policies import NO_CACHE
from prefect.runtime import deployment

from blind_earth.errors import InputError, ModelError
from blind_earth.experiment import with_home
from blind_earth.progress import Activity, Progress

P = ParamSpec("P")
T = TypeVar("T")

RETRY_SECONDS = [30.0, 300.0]
UPDATE_SECONDS = 15.0


@dataclass(frozen=True)
class Caller:
    """What the command line hands a flow beside its parameters, which Prefect would store."""

    attended: bool = False
    """Whether a person waits, who is told of an outage at once. Otherwise it is retried."""
    progress: Progress | None = None
    key_folders: Sequence[Path] = ()


caller: ContextVar[Caller] = ContextVar("caller", default=Caller())


def as_task(stage: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Run one of the library's stages as its Prefect task."""
    name = stage.__name__.replace("_", " ")

    # A function, as Prefect would take braces in a string for a template.
    def run_name(parameters: dict[str, Any]) -> str:
        return f"{name} {parameters.get('map_name', '')}".strip()

    decorate = task(
        name=name,
        task_run_name=run_name,  # type: ignore[arg-type]
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(RETRY_SECONDS),
        retry_delay_seconds=RETRY_SECONDS,
        retry_condition_fn=_is_worth_retrying,
    )
    result: T = decorate(stage)(*args, **kwargs)
    return result


def _is_worth_retrying(task: Any, task_run: Any, state: Any) -> bool:
    error = state.result(raise_on_failure=False)
    return isinstance(error, ModelError) and error.transient and not caller.get().attended


def lasting_path(path: Path) -> Path:
    """Refuse a relative path in a deployed run whose working directory Prefect will delete."""
    path, here = with_home(path), Path.cwd().resolve()
    scratch = Path(tempfile.gettempdir()).resolve()
    doomed = any(p.parent == scratch and "prefect" in p.name for p in (here, *here.parents))
    if deployment.id and doomed and path.resolve().is_relative_to(here):
        raise InputError(
            f"{path} lies in {here}, which Prefect deletes after the run. Give `out` as an "
            "absolute path, or set the deployment's working directory."
        )
    return path


class RunProgress(Progress):
    """Writes to the run's log and a progress artifact, and to the caller's display if any."""

    def __init__(self) -> None:
        super().__init__()
        self._display = caller.get().progress
        self._artifacts: dict[str, Any] = {}
        self._name, self._done, self._total, self._sent = "", 0, 1, 0.0
        self._underway = 0.0

    def start(self, name: str, done: int, total: int) -> None:
        self._name, self._done, self._total = name, done, total
        self._send()
        if self._display:
            self._display.start(name, done, total)

    def advance(self, cells: int) -> None:
        self._done += cells
        if time.monotonic() - self._sent > UPDATE_SECONDS:
            self._send()
        if self._display:
            self._display.advance(cells)

    def observe(self, activities: Sequence[Activity]) -> None:
        self._underway = sum(one.cells for one in activities)
        if activities and time.monotonic() - self._sent > UPDATE_SECONDS:
            self._send()
        if self._display:
            self._display.observe(activities)

    def finish(self) -> None:
        self._underway = 0.0
        self._send()
        if self._display:
            self._display.finish()

    def tell(self, text: str) -> None:
        get_run_logger().info(text)
        if self._display:
            self._display.tell(text)

    def warn(self, text: str) -> None:
        get_run_logger().warning(text)
        if self._display:
            self._display.warn(text)

    def _send(self) -> None:
        percent = min(100.0, 100 * (self._done + self._underway) / self._total)
        # A progress bar that cannot be sent is no reason to stop asking.
        with suppress(Exception):
            if self._name in self._artifacts:
                update_progress_artifact(self._artifacts[self._name], percent)
            else:
                self._artifacts[self._name] = create_progress_artifact(
                    percent, description=f"Cells of {self._name}"
                )
        self._sent = time.monotonic()
