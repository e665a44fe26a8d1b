"""The `blind-earth` command."""

import gc
import io
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from blind_earth import BlindEarthError, InputError, __version__
from blind_earth.execution.interrupts import like_ctrl_c
from blind_earth_flows.cli.usage import explain
from blind_earth_flows.cli.utf8_mode import restart_in_utf8_mode
from blind_earth_flows.console import complain

COMMANDS = {
    "draw": ("draw:draw", "Ask models for every cell, and write their maps."),
    "plan": ("draw:plan", "Show what `draw` would ask and cost. Asks no model."),
    "score": ("score:run", "Score maps against Natural Earth."),
    "compare": ("compare:run", "Compare two maps, or find what many share."),
    "figure": ("figure:run", "Draw maps side by side, or chart a series: PNG, SVG or PDF."),
    "import": ("import_:run", "Turn a table of points, an array or a GeoTIFF into a map."),
    "report": ("report:run", "Rebuild an atlas's pictures, QGIS project and gallery."),
    "info": ("info:run", "Show how a map was made, or one cell's prompt and replies."),
    "list": ("list_:run", "List an atlas's maps, with their cells, scores and cost."),
    "edit": ("edit:run", "Rename a map, or change its title, group, note or numbers."),
    "remove": ("remove:run", "Delete maps, and if you say so their answers."),
    "merge": ("merge:run", "Take in another atlas's answers and maps."),
    "cancel": ("cancel:run", "End an atlas's open batches, and keep what they have answered."),
    "export": ("export:run", "Write a row for each cell: CSV or Parquet."),
    "publish": ("publish:run", "Copy what may be public to a folder or a bucket."),
    "experts": ("interpret:experts", "Map the routing of a mixture-of-experts model."),
    "probe": ("interpret:probe", "Probe a model's layers for land and water, beside controls."),
}


def build_app() -> App:
    app = App(
        name="blind-earth",
        help='Ask a language model "Land or Water?" for every cell of a grid, and map its answers.',
        version=__version__,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for position, (name, (function, summary)) in enumerate(COMMANDS.items()):
        # Named by a string, so that a command's imports wait until it is chosen.
        app.command(f"{__name__}.{function}", name=name, help=summary, sort_key=position)
    return app


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit status."""
    try:
        build_app()(list(arguments), exit_on_error=False, print_error=False)
    except CycloptsError as error:
        complain(f"Error: {explain(error)}")
        return 2
    except InputError as error:
        complain(f"Error: {error}")
        return 2
    except BlindEarthError as error:
        complain(f"Stopped: {error}")
        return 3
    except KeyboardInterrupt:
        complain("Interrupted. Every stored answer is kept, and the same command resumes.")
        return 130
    return 0


def main() -> int:
    restart_in_utf8_mode()
    # Large imports make no garbage, and looking for it so often slows them.
    gc.set_threshold(50_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A terminal that lacks ° or a label's script must not end a run.
            stream.reconfigure(errors="replace")
    with like_ctrl_c():
        status = run(sys.argv[1:])
    if server := sys.modules.get("blind_earth_flows.server"):
        server.exit_if_lost(status)
    return status
