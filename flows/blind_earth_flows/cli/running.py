"""Running a workflow for a command: as a Prefect flow, or directly with --no-prefect."""

from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import blind_earth_flows
from blind_earth.atlas.folder import Atlas
from blind_earth.errors import StoppedError
from blind_earth.experiment import Experiment
from blind_earth.workflows import stages
from blind_earth.workflows.draw import draw_plan
from blind_earth.workflows.results import IncompleteError
from blind_earth.workflows.storing import working_on
from blind_earth_flows import server
from blind_earth_flows.caller import Caller, caller
from blind_earth_flows.cli.drawing_text import show_drawing
from blind_earth_flows.cli.flags import Flags
from blind_earth_flows.cli.progress import TerminalProgress


def draw(experiment: Experiment, flags: Flags) -> None:
    progress = TerminalProgress()
    try:
        with working_on(Atlas(experiment.out), experiment.store, progress):
            # Bad input and a busy atlas are told before the seconds that Prefect takes to start.
            plan, pool = stages.plan(experiment, flags.key_folders)
            if flags.no_prefect or not (plan.pending or server.users_own()):
                drawing = draw_plan(plan, pool, progress)
            else:
                drawing = run_flow("draw", Caller(True, progress, (plan, pool)), experiment)
    except IncompleteError as error:
        if error.drawing:
            show_drawing(error.drawing, flags.details)
        raise
    show_drawing(drawing, flags.details)


def run_flow(name: str, given: Caller, *parameters: Any) -> Any:
    progress, outcome = given.progress or TerminalProgress(), Future[Any]()
    if advice := server.advice_on_profile():
        progress.warn(advice)
    progress.tell("Starting the Prefect flow...")
    server.connect()
    # Only now, as Prefect reads its settings when it is imported.
    from blind_earth_flows.server_link import server_answers

    token = caller.set(replace(given, outcome=outcome))
    try:
        return getattr(blind_earth_flows, name)(*parameters)
    except Exception:
        if server_answers():
            raise
    finally:
        caller.reset(token)
    if not outcome.done():
        raise StoppedError("The Prefect server stopped answering. Try again, or pass --no-prefect.")
    progress.warn("The Prefect server stopped answering, so its record of this run is incomplete.")
    return outcome.result()
