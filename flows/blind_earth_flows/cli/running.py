"""Running a workflow for a command: as a Prefect flow, or directly with --no-prefect."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

import blind_earth_flows
from blind_earth.atlas.folder import Atlas
from blind_earth.errors import StoppedError
from blind_earth.experiment import Experiment
from blind_earth.workflows import stages
from blind_earth.workflows.draw import draw_experiment
from blind_earth.workflows.results import IncompleteError
from blind_earth_flows import server
from blind_earth_flows.cli.drawing_text import show_drawing
from blind_earth_flows.cli.flags import CommonFlags, Flags
from blind_earth_flows.cli.progress import TerminalProgress


def draw(experiment: Experiment, flags: Flags) -> None:
    try:
        if flags.no_prefect:
            drawing = draw_experiment(experiment, TerminalProgress(), key_folders=flags.key_folders)
        else:
            check = partial(stages.plan, experiment, flags.key_folders)
            drawing = run_flow("draw", experiment, flags, check)
    except IncompleteError as error:
        if error.drawing:
            show_drawing(error.drawing, flags.details)
        raise
    show_drawing(drawing, flags.details)


def run_flow(
    name: str, experiment: Experiment, flags: CommonFlags, check: Callable[[], object], *more: Any
) -> Any:
    """Bad input and a busy atlas are told before the seconds that Prefect takes to start."""
    with Atlas(experiment.out).lock():
        check()
        progress = TerminalProgress()
        progress.tell("Starting the Prefect flow...")
        server.connect()
        # Only now, as Prefect reads its settings when it is imported.
        from blind_earth_flows.server_link import server_answers
        from blind_earth_flows.tasks import Caller, caller

        outcome: Future[Any] = Future()
        token = caller.set(Caller(True, progress, flags.key_folders, outcome))
        try:
            return getattr(blind_earth_flows, name)(experiment, *more)
        except Exception:
            if server_answers():
                raise
        finally:
            caller.reset(token)
    if not outcome.done():
        raise StoppedError("The Prefect server stopped answering. Try again, or pass --no-prefect.")
    progress.warn("The Prefect server stopped answering, so its record of this run is incomplete.")
    return outcome.result()
