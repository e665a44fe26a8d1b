"""What `draw` prints."""

from blind_earth.atlas.geotiff import Raster
from blind_earth.spending import dollars
from blind_earth.views.terminal import terminal_picture
from blind_earth.workflows.results import Drawing, DrawnMap
from blind_earth_flows.cli.score_tables import print_scores, print_sweeps
from blind_earth_flows.console import complain, out, say

PICTURE_WIDTH = 72


def show_drawing(drawing: Drawing) -> None:
    for one in drawing.maps:
        if one.path:
            _show_map(one)
    if drawing.scores:
        print_scores(drawing.scores)
        say()
    if drawing.sweeps:
        print_sweeps(drawing.sweeps)
        say()
    for drift in drawing.drift:
        since = f" since {drift.before}" if drift.before else ""
        say(f"{drift.name}: {drift.verdict}{since}. {drift.detail}".strip())
    for label, path in drawing.views.items():
        say(f"{label}: {path}")


def _show_map(drawn: DrawnMap) -> None:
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
