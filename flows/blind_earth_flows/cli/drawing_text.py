"""What `draw` and `plan` print, and maps in the terminal."""

from collections.abc import Sequence
from dataclasses import replace
from textwrap import indent

from blind_earth.analysis.stored_layers import layer_path
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map
from blind_earth.commands.draw import Drawing, DrawnMap
from blind_earth.commands.lookup import find_maps, named_apart
from blind_earth.commands.plan import MapPreview, Preview
from blind_earth.places import Places
from blind_earth.spec.experiment import AnalysisSettings
from blind_earth.spec.spending import dollars
from blind_earth.text import counted
from blind_earth.views.contents import Contents, Item
from blind_earth.views.definitions import DEBIASED, PLAIN, View
from blind_earth.views.selection import selected
from blind_earth.views.terminal import terminal_picture
from blind_earth_flows.cli.comparison_tables import print_sweeps
from blind_earth_flows.cli.score_tables import print_scores
from blind_earth_flows.console import complain, out, say


def show_picture(
    item: Item, view: View = PLAIN, among: Contents | None = None, coastline: bool = False
) -> None:
    out.print(terminal_picture(item, out.width, bool(out.color_system), view, among, coastline))


def show_maps(
    maps: Sequence[str], view: str, label: str | None, truth: AnalysisSettings, coastline: bool
) -> None:
    selection, views = selected(named_apart(find_maps(maps)), truth, view, label, with_scores=False)
    shown = [(one, item) for one in views for item in selection.having(one)]
    for at, (one, item) in enumerate(shown):
        source = replace(selection.source(one, item), title=item.title)
        if at:
            say()
        show_picture(source, one, selection.contents, coastline)


def show_drawing(drawing: Drawing, details: bool = False) -> None:
    scored = {row["name"] for row in drawing.scores}
    for one in drawing.maps:
        if one.path:
            _show_map(one, one.name in scored)
    if drawing.scores:
        print_scores(
            drawing.scores, {one.name: one.path for one in drawing.maps if one.path}, details
        )
        say()
    if drawing.sweeps:
        print_sweeps(drawing.sweeps, Atlas(drawing.atlas), drawing.scores)
        say()
    for drift in drawing.drift:
        since = f" since {drift.before}" if drift.before else ""
        say(f"{drift.name}: {drift.verdict}{since}. {drift.detail}".strip())
    for label, path in drawing.views.items():
        say(f"{label}: {path}")


def _show_map(drawn: DrawnMap, is_scored: bool) -> None:
    item = Item.of(Map.open(drawn.path or ""))
    grid, layers = item.raster.grid, []
    atlas = Atlas.holding(item.raster.path) if is_scored else None
    if atlas and (path := layer_path(atlas, drawn.name, "debiased", grid)).exists():
        layers.append(replace(Item.of(Map.open(path)).as_layer_of(item), title=item.title))
    both = Contents([item], layers, {}, {}, [])
    show_picture(item, PLAIN, both)
    for layer in layers:
        show_picture(layer, DEBIASED, both)
    unusual = {
        s: n for s, n in drawn.cells.items() if n and s not in ("measured", "not_asked", "outside")
    }
    size = counted(drawn.size, "place" if isinstance(grid, Places) else "cell")
    facts = [f"{drawn.done:,} of {size}", f"{drawn.asked:,} asked in this run"]
    facts += [f"{count:,} {status}" for status, count in unusual.items()]
    if drawn.cost != 0:
        facts.append(f"cost in all runs: {dollars(drawn.cost)}")
    say(", ".join(facts))
    for remark in drawn.remarks:
        complain(f"Note: {remark}")
    say(f"Map: {drawn.path}\n")


def show_plan(preview: Preview) -> None:
    for one in preview.maps:
        _show_planned(one)
    if bill := preview.bill:
        amount = _range(bill.low, bill.high)
        if not bill.is_known:
            amount = f"unknown, but at least {dollars(bill.low)}" if bill.low else "unknown"
        say(f"This run: {amount}. Spent on these methods before: {dollars(bill.before)}.")
        for note in bill.notes:
            complain(f"Note: {note}")


def _show_planned(preview: MapPreview) -> None:
    def line(label: str, text: object) -> None:
        say(f"  {label:<8}{indent(str(text), ' ' * 10).lstrip()}")

    plan, left = preview.plan, preview.to_ask
    say(plan.name)
    line("Model", plan.method.model)
    is_places = isinstance(plan.grid, Places)
    line("Points" if is_places else "Grid", plan.grid)
    if plan.region:
        line("Region", plan.region.name)
    if plan.question.system:
        line("System", plan.question.system)
    line("Prompt", preview.prompt)
    for doubt in plan.doubts:
        line("Note", doubt)
    if plan.error:
        line("Problem", plan.error)
        say()
        return
    held = f"{plan.held:,} in open batches, " * bool(plan.held)
    most = "at most " if plan.adaptive and left else ""
    same = f"{plan.repeats:,} with the prompt of another, " * bool(plan.repeats)
    counts = f"{plan.size:,} in all, {plan.known - plan.repeats:,} known, {same}{held}"
    line("Places" if is_places else "Cells", f"{counts}{most}{left:,} to ask")
    options = preview.estimates
    for estimate in options:
        line("Cost", f"{'if ' if len(options) > 1 else ''}{estimate}")
    if len(ways := preview.ways_to_pay) > 1:
        width = max(map(len, ways)) + 2
        lines = [f"{way:<{width}}{_range(*costs)}" for way, costs in ways.items()]
        line("Ways", "\n".join(lines))
    if not plan.model.traits.billed:
        line("Cost", "free: it runs on your own workers")
    for advice in preview.advice:
        line("Note", advice)
    if preview.better_step:
        step, known, size = preview.better_step
        line("Tip", f"--step {step:g} would reuse {known:,} stored answers, of its {size:,} cells")
    say()


def _range(low: float, high: float) -> str:
    return " to ".join(dict.fromkeys([dollars(low), dollars(high)]))
