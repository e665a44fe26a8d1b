"""The `blind-earth` command."""

import gc
import io
import os
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter, UnknownOptionError

from blind_earth import BlindEarthError, InputError, __version__
from blind_earth.errors import near_match
from blind_earth.execution.interrupts import like_ctrl_c
from blind_earth_flows.console import complain

COMMANDS = {
    "draw": ("drawing:draw", "Ask models for every cell, and write their maps."),
    "plan": ("drawing:plan", "Show what `draw` would ask and cost. Asks no model."),
    "score": ("analysis:score", "Score maps against the truth, also zone by zone."),
    "compare": ("analysis:compare", "Compare two maps, or find what many share."),
    "figure": ("analysis:figure", "Draw maps side by side, or chart a series: PNG, SVG or PDF."),
    "import": ("importing:import_", "Turn a table of points, an array or a GeoTIFF into a map."),
    "report": ("analysis:report", "Rebuild an atlas's pictures, QGIS project and gallery."),
    "info": ("managing:info", "Show how a map was made, or one cell's prompt and replies."),
    "list": ("managing:list_", "List an atlas's maps, with their cells, scores and cost."),
    "edit": ("managing:edit", "Rename a map, or change its title, group, note or numbers."),
    "remove": ("managing:remove", "Delete maps, and if you say so their answers."),
    "merge": ("managing:merge", "Take in another atlas's answers and maps."),
    "cancel": ("drawing:cancel", "End an atlas's open batches, and keep what they have answered."),
    "export": ("analysis:export", "Write a row for each cell: CSV or Parquet."),
    "describe": ("managing:describe", "Write an atlas's methods, references and experiment file."),
    "publish": ("managing:publish", "Copy what may be public to a folder or a bucket."),
    "experts": ("drawing:experts", "Map the routing of a mixture-of-experts model."),
    "probe": ("drawing:probe", "Probe a model's layers for land and water, beside controls."),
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
    return status_of(lambda: build_app()(list(arguments), exit_on_error=False, print_error=False))


def status_of(command: Callable[[], object]) -> int:
    try:
        command()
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
    # Or Python would search all that was imported for garbage, for a third of a second.
    gc.freeze()
    return status


def explain(error: CycloptsError) -> str:
    error.verbose = False
    problem = _unknown_flag(error) if isinstance(error, UnknownOptionError) else str(error)
    command = " ".join(["blind-earth", *(error.command_chain or ())])
    return f"{problem} See `{command} --help`."


def _unknown_flag(error: UnknownOptionError) -> str:
    """Cyclopts would offer a flag that only looks alike, and some flags cost money."""
    # Without its value, which may be a key.
    flag = (error.token.keyword or error.token.value).partition("=")[0]
    word = flag.lstrip("-").replace("_", "-")
    arguments = error.argument_collection
    if word in ("model", "models") and any(one.field_info.name == "models" for one in arguments):
        return f"Unknown option: {flag}. Name a model with no flag before it, as provider:name."
    known = [name[2:] for one in arguments for name in one.names if name.startswith("--")]
    # A flag's opposite is spelt much like it.
    alike = [name for name in known if _is_negative(name) == _is_negative(word)]
    meant = near_match(word, alike)
    return f"Unknown option: {flag}." + (f" Did you mean --{meant}?" if meant else "")


def _is_negative(word: str) -> bool:
    return word.startswith("no") and not word.startswith("not")


def restart_in_utf8_mode() -> None:
    """There, Python turns other letters of paths and arguments into text that no library takes."""
    if sys.getfilesystemencoding() != "ascii" or os.environ.get("PYTHONUTF8") == "1":
        return
    # The terminal still gets only what it can show.
    variables = {"PYTHONIOENCODING": "ascii:replace", **os.environ, "PYTHONUTF8": "1"}
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], variables)
