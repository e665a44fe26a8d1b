"""`blind-earth draw`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from blind_earth_flows.cli.console import complain, out, say
from blind_earth_flows.cli.flags import Flags

if TYPE_CHECKING:
    from blind_earth.drawing import Drawing, DrawnMap
    from blind_earth.experiment import Experiment

PICTURE_WIDTH = 72


def run(*models: str, flags: Flags = Flags()) -> None:  # noqa: B008  (frozen)
    """Ask models for every cell, and write their maps. To resume, run the same command again.

    Parameters
    ----------
    models
        Each as provider:name, such as hf:REPO, hf:FOLDER, openrouter:NAME or ollama:TAG.
        If none is given: hf:HuggingFaceTB/SmolLM2-135M-Instruct.
    """
    from blind_earth.drawing import IncompleteError

    experiment = flags.to_experiment(models)
    try:
        _show(_draw(experiment, flags))
    except IncompleteError as error:
        if error.drawing:
            _show(error.drawing)
        raise


def _draw(experiment: Experiment, flags: Flags) -> Drawing:
    from blind_earth import stages
    from blind_earth.atlas.folder import Atlas
    from blind_earth_flows import server
    from blind_earth_flows.cli.progress import TerminalProgress

    progress = TerminalProgress()
    if flags.no_prefect:
        return stages.run(experiment, progress, key_folders=flags.key_folders)
    # Bad input and a busy atlas are told before the seconds that Prefect takes to start.
    with Atlas(experiment.out).lock():
        stages.prepare(experiment, flags.key_folders)
        progress.tell("Starting the Prefect flow...")
        server.connect()
        from blind_earth_flows.drawing import draw
        from blind_earth_flows.tasks import called_by

        with called_by(progress, flags.key_folders):
            return draw(experiment)


def _show(drawing: Drawing) -> None:
    for one in drawing.maps:
        if one.path:
            _show_map(one)
    if drawing.scores or drawing.sweeps:
        from blind_earth_flows.cli.score import print_scores, print_sweeps

        for rows, show in ((drawing.scores, print_scores), (drawing.sweeps, print_sweeps)):
            if rows:
                show(rows)
                say()
    for drift in drawing.drift:
        since = f" since {drift.before}" if drift.before else ""
        say(f"{drift.name}: {drift.verdict}{since}. {drift.detail}".strip())
    for label, path in drawing.views.items():
        say(f"{label}: {path}")


def _show_map(drawn: DrawnMap) -> None:
    from blind_earth.atlas.geotiff import Raster
    from blind_earth.spending import dollars
    from blind_earth.views.terminal import terminal_picture

    raster = Raster.open(drawn.path or "")
    out.print(terminal_picture(raster, min(out.width, PICTURE_WIDTH), bool(out.color_system)))
    unusual = {s: n for s, n in drawn.cells.items() if n and s not in ("measured", "not_asked")}
    facts = [f"{drawn.done:,} of {drawn.size:,} cells", f"{drawn.asked:,} asked in this run"]
    facts += [f"{count:,} {status}" for status, count in unusual.items()]
    if drawn.cost != 0:
        facts.append(f"cost in all runs: {dollars(drawn.cost)}")
    say(", ".join(facts))
    for remark in drawn.remarks:
        complain(f"Note: {remark}")
    say(f"Map: {drawn.path}\n")
