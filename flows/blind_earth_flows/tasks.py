"""How a command's run and its stages appear in Prefect."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial, wraps
from pathlib import PurePath
from typing import Any, ParamSpec, TypeVar, cast

from prefect import Flow, task
from prefect.cache_policies import NO_CACHE
from prefect.exceptions import CancelledRun, TerminationSignal
from prefect.runtime import deployment, flow_run
from prefect.settings import get_current_settings
from prefect.states import Cancelled

from blind_earth.commands.draw import IncompleteError, WaitingError
from blind_earth.errors import BlindEarthError, ModelError
from blind_earth.execution.cluster import environment
from blind_earth.execution.interrupts import like_ctrl_c
from blind_earth.progress import Progress, RunStage
from blind_earth.spec.experiment import Experiment
from blind_earth.text import one_line
from blind_earth_flows.run_options import RunOptions
from blind_earth_flows.secret_blocks import read_secrets
from blind_earth_flows.server_link import RunProgress, ServerLink, server_answers

P = ParamSpec("P")
T = TypeVar("T")

RETRY_SECONDS = [30.0, 300.0]
_TASK_NAMES = {"score_atlas": "score", "build_report": "report"}
_INTERRUPTED = "Interrupted. Every answer received is stored."


@dataclass(frozen=True)
class Caller:
    """A person who waits at the command line, and is told of an outage at once, with no retry."""

    progress: Progress
    outcome: Future[Any] = field(default_factory=Future)
    """Gets the command's result or error, which the flow cannot return without its server."""


class _InterruptibleFlow(Flow[P, T]):
    """Ctrl-C ends the run as Cancelled, and still reaches the caller as Ctrl-C."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().__call__(*args, **kwargs)
        except CancelledRun as error:
            if _INTERRUPTED in str(error):
                raise KeyboardInterrupt from None
            raise


def atlas_flow(name: str) -> Callable[[Callable[P, T]], Flow[P, T]]:
    """Decorate a flow. Its runs are named after their work."""
    return lambda body: _InterruptibleFlow(
        body, name=name, flow_run_name=partial(run_name, name), persist_result=False
    )


def run_in_place_of(flow: Flow[P, T], body: Callable[[], T], *parameters: Any) -> None:
    """Run `body` as a run of that flow. Prefect stores only the parameters."""
    atlas_flow(flow.name)(wraps(flow.fn)(lambda *_, **__: body()))(*parameters)


def _as_task(is_attended: bool, stage: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Run one of the library's stages as its Prefect task."""
    name = _TASK_NAMES.get(stage.__name__, stage.__name__.replace("_", " "))

    # A function, as Prefect would take braces in a string for a template.
    def task_name(parameters: dict[str, Any]) -> str:
        return f"{name} {parameters.get('map_name', '')}".strip()

    decorate = task(
        name=name,
        task_run_name=task_name,  # type: ignore[arg-type]
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=0 if is_attended else len(RETRY_SECONDS),
        retry_delay_seconds=RETRY_SECONDS,
        retry_condition_fn=_is_worth_retrying,
    )
    interrupts: list[BaseException] = []

    @wraps(stage)
    def cancellable(*args: P.args, **kwargs: P.kwargs) -> Any:
        try:
            return stage(*args, **kwargs)
        except (KeyboardInterrupt, TerminationSignal) as interrupt:
            interrupts.append(interrupt)
            return Cancelled(message=_INTERRUPTED)

    try:
        return cast(T, decorate(cancellable)(*args, **kwargs))
    finally:
        if interrupts:
            raise interrupts[0]


def run_command(
    work: Callable[[Progress, RunStage], T],
    options: RunOptions,
    make_artifacts: Callable[[Any], object],
    named_state: Callable[[T], object] = lambda _: None,
    caller: Caller | None = None,
) -> T:
    """The body of a flow. An incomplete result gets artifacts too, and is published.

    `named_state` may give a state that holds the result, in place of a plain Completed.
    """
    options.check()
    link, outcome = ServerLink(), caller.outcome if caller else Future()
    progress = RunProgress(link, caller.progress if caller else None)
    run_stage = cast(RunStage, partial(_as_task, bool(caller)))

    def work_and_publish() -> T:
        options.check_site()
        try:
            result = work(progress, run_stage)
        except IncompleteError as error:
            if error.drawing:
                link.last_call = partial(make_artifacts, error.drawing)
                if any(one.path for one in error.drawing.maps):
                    try:
                        options.publish(progress, run_stage)
                    except BlindEarthError as unpublished:
                        raise IncompleteError(f"{error}\n{unpublished}", error.drawing) from None
            raise
        link.last_call = partial(make_artifacts, result)
        options.publish(progress, run_stage)
        return result

    # Only the workers that the run itself starts inherit the keys.
    with like_ctrl_c(), environment(read_secrets(options.secrets or ())), link:
        try:
            outcome.set_result(work_and_publish())
        except BaseException as error:
            # Only a deployment's worker knows whether it cancels the run, or moves it elsewhere.
            if isinstance(error, TerminationSignal) and deployment.id:
                raise
            outcome.set_exception(
                KeyboardInterrupt() if isinstance(error, TerminationSignal) else error
            )
    if caller and not server_answers():
        # Or each of Prefect's last calls would keep the person waiting for a minute.
        get_current_settings().client.max_retries = 0
    if isinstance(outcome.exception(), KeyboardInterrupt):
        # Raised here, it would count as a crash.
        return cast(T, Cancelled(message=_INTERRUPTED))
    stop = outcome.exception()
    result = cast(T, stop.drawing) if isinstance(stop, WaitingError) else outcome.result()
    return cast(T, named_state(result) or result)


def _is_worth_retrying(task: Any, task_run: Any, state: Any) -> bool:
    error = state.result(raise_on_failure=False)
    return isinstance(error, ModelError) and error.transient


def run_name(flow_name: str) -> str:
    given, words = flow_run.parameters, [flow_name]
    if file := given.get("experiment_file"):
        words.append(PurePath(file).stem)
        if flow_name == "watch-for-drift":
            words.append(given.get("edition") or scheduled_edition())
    elif isinstance(experiment := given.get("experiment"), Experiment):
        first, *others = experiment.models
        words.append(first.name or first.model.rstrip("/").rpartition("/")[2])
        words += [f"and {len(others)} more"] * bool(others)
        points = experiment.points_for(experiment.questions[0])
        words.append(f"at {PurePath(points).name if points else f'{experiment.step_of(first):g}°'}")
    elif atlas := given.get("atlas"):
        words.append(PurePath(atlas).name)
    return one_line(" ".join(words))


def scheduled_edition() -> str:
    return str(flow_run.scheduled_start_time.strftime("%Y-%m-%d"))
