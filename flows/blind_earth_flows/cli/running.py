"""Running a workflow for a command: as a Prefect flow, or directly with --no-prefect."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from blind_earth.atlas.folder import Atlas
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
            with prefect_started(experiment, flags, check):
                from blind_earth_flows.drawing import draw as flow

                drawing = flow(experiment)
    except IncompleteError as error:
        if error.drawing:
            show_drawing(error.drawing, flags.details)
        raise
    show_drawing(drawing, flags.details)


@contextmanager
def prefect_started(
    experiment: Experiment, flags: CommonFlags, check: Callable[[], object]
) -> Iterator[None]:
    """Bad input and a busy atlas are told before the seconds that Prefect takes to start."""
    with Atlas(experiment.out).lock():
        check()
        progress = TerminalProgress()
        progress.tell("Starting the Prefect flow...")
        server.connect()
        # Only now, as Prefect reads its settings when it is imported.
        from blind_earth_flows.tasks import Caller, caller

        token = caller.set(Caller(True, progress, flags.key_folders))
        try:
            yield
        finally:
            caller.reset(token)
