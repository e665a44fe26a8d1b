"""The pictures of a look inside: a sheet of the most telling rasters, and the probes' chart."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from blind_earth.atlas.maps import Map
from blind_earth.atlas.own_files import free_path, writing
from blind_earth.inside.probes import Study
from blind_earth.text import one_line
from blind_earth.views.contents import Item
from blind_earth.views.definitions import PLAIN, STRETCHED
from blind_earth.views.figures.maps import MapStyle
from blind_earth.views.figures.sheets import Panel, draw_sheet
from blind_earth.views.figures.style import INK, MUTED, RULE, style
from blind_earth.views.picture_files import save_picture

_MODEL, _RANDOM, _COORDINATES = "#0072b2", "#d55e00", "#009e73"
_HEADINGS = {
    "expert": "The experts most tied to land, to hemisphere and to digits",
    "leading_expert": "The layers whose leading expert varies most",
    "routing_entropy": "How undecided their routers are",
}


def write_sheet(
    folder: Path, rasters: Sequence[Path], columns: int, coastline: bool = False
) -> Path:
    panels = []
    for item in (Item.of(Map.open(path)) for path in rasters):
        tags = item.raster.tags
        is_map = tags.kind == "drawn"
        panels.append(
            Panel(
                *(STRETCHED if is_map else PLAIN).read(item),
                title=f"What {item.title} says" if is_map else item.title,
                group=_HEADINGS.get(tags.role or "", ""),
                subtitle="Stretched to its own range" if is_map else tags.note or "",
            )
        )
    sheet = draw_sheet(panels, MapStyle(coastline), columns)
    return save_picture(folder / "contact-sheet.png", sheet)


def write_chart(folder: Path, study: Study, title: str) -> Path:
    """AUC by layer, beside both controls and the model's own answers."""
    path = free_path(folder / "auc-by-layer.png")
    with style():
        figure = Figure((9, 5.4), dpi=150, layout="constrained")
        axes = figure.subplots()
        layers = list(study.model)
        across = (layers[0] - 0.6, layers[-1] + 0.6)
        for name, results, colour, aside in (
            ("Probe of the model", study.model, _MODEL, -0.12),
            ("Control: random weights", study.random, _RANDOM, 0.12),
        ):
            places = [layer + aside for layer in layers]
            low, high = zip(*(result.interval for result in results.values()), strict=True)
            axes.vlines(places, low, high, color=colour, alpha=0.45)
            values = [result.auc for result in results.values()]
            axes.plot(places, values, "o-", color=colour, markersize=4, label=name)
        for name, result, colour, line in (
            ("Control: the bare coordinates", study.coordinates, _COORDINATES, "--"),
            ("What the model says", study.said, MUTED, ":"),
        ):
            axes.fill_between(across, *result.interval, color=colour, alpha=0.12, linewidth=0)
            axes.axhline(result.auc, color=colour, linestyle=line, label=name)
        axes.axhline(0.5, color=RULE, zorder=0)
        axes.set(xlim=across, xlabel="Layer", ylabel="AUC by area, with 95% intervals")
        axes.set_ylim(top=1)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.spines[["top", "right"]].set_visible(False)
        figure.suptitle(one_line(title), color=INK, fontweight="bold")
        axes.set_title(study.verdict, color=INK, fontsize=11)
        figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize=9.5)
        with writing(path) as scratch:
            figure.savefig(scratch, format="png")
    return path
