"""The chart of scores by zone: a line for each zone, with a dot and an interval for each map."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from blind_earth.analysis.zone_rows import most_cells, zone_order
from blind_earth.errors import InputError
from blind_earth.scoring.rows import Measure, Row
from blind_earth.views.colours import DISTINCT
from blind_earth.views.figures.charts import MARKERS, TEXT, TITLE, WIDTH, add_words
from blind_earth.views.figures.fonts import font_for, wrap
from blind_earth.views.figures.style import DPI, INK, RULE, StyledFigure, style

MOST_MAPS, MOST_ZONES = 16, 300
_FEW_ZONES, _COLUMN_WIDTH, _SMALL = 30, 720, 23
_STRIPE = "#f1f3f5"


@style()
def draw_zone_chart(
    maps: Sequence[tuple[str, Mapping[str, Row]]],
    measures: Sequence[Measure],
    is_ordered: bool,
    note: str,
    title: str = "",
    width: int | None = None,
) -> Figure:
    """`maps` are titles with their rows. Few zones show two measures, and many one, in columns."""
    each, width = [own for _, own in maps], width or WIDTH
    zones, first = zone_order(each), measures[0]
    if len(maps) > MOST_MAPS or len(zones) > MOST_ZONES:
        raise InputError(
            f"A chart by zone takes up to {MOST_MAPS} maps and {MOST_ZONES} zones, not {len(maps)} "
            f"and {len(zones)}. Name fewer, or shade them with --view zones."
        )
    if not is_ordered:
        zones.sort(key=lambda zone: -first.merit(np.nanmean(_figures(each, [zone], first.key))))
    if is_few := len(zones) <= _FEW_ZONES:
        parts = [(one, zones) for one in measures[: 1 + (width >= 0.6 * WIDTH)]]
    else:
        count = max(1, min(width // _COLUMN_WIDTH, -(-len(zones) // _FEW_ZONES)))
        length = -(-len(zones) // count)
        parts = [(first, zones[at : at + length]) for at in range(0, len(zones), length)]
    line = max(70, 30 + 15 * len(maps)) if is_few else min(24 + 5 * len(maps), 48)
    lines, columns = len(parts[0][1]), max(1, round(4 * width / WIDTH))
    foot = wrap(
        note + " Brackets hold each zone's number of sites." * (not is_few), width - 80, TEXT, 8
    )
    height = line * lines + 200 + 1.6 * TEXT * (-(-len(maps) // columns) + len(foot))
    size = (width + 0.01) / DPI, (height + 2 * TITLE * bool(title)) / DPI
    figure = StyledFigure(size, dpi=DPI, layout="constrained")
    is_shared = not is_few or all(one.form.endswith("%") for one, _ in parts)
    panels = figure.subplots(1, len(parts), sharex=is_shared, squeeze=False)[0]
    for at, (axes, (measure, shown)) in enumerate(zip(panels, parts, strict=True)):
        handles = _dots(axes, each, shown, measure, 3.6 if is_few else 2.4)
        room = width / 3.5 if is_few else width / len(parts) / 2
        names = shown if is_few else [f"{one} ({most_cells(each, one):,})" for one in shown]
        _name_lines(axes, [] if at and is_few else names, room, TEXT if is_few else _SMALL)
        axes.set_ylim(lines - 0.5, -0.5)
        _dress(axes, measure, is_long=not is_few)
    add_words(figure, handles, [name for name, _ in maps], columns, foot, title, width)
    return figure


def _figures(each: Sequence[Mapping[str, Row]], zones: Sequence[str], key: str) -> Any:
    """By map and zone."""
    return np.array([[own.get(zone, {}).get(key) for zone in zones] for own in each], float)


def _dots(
    axes: Axes, each: Sequence[Mapping[str, Row]], zones: list[str], measure: Measure, size: float
) -> list[Any]:
    figures = (_figures(each, zones, measure.key + end) for end in ("", "_low", "_high"))
    shifts = (np.arange(len(each)) - (len(each) - 1) / 2) * 0.8 / max(len(each), 3)
    handles = []
    for values, low, high, shift, colour, mark in zip(
        *figures, shifts, cycle(DISTINCT), cycle(MARKERS), strict=False
    ):
        places, has = np.arange(len(zones)) + shift, ~np.isnan(low)
        axes.hlines(places[has], low[has], high[has], colour, alpha=0.6, linewidth=size / 4)
        handles += axes.plot(values, places, ls="", color=colour, marker=mark, ms=size, mew=0)
    for at in range(0, len(zones), 2):
        axes.axhspan(at - 0.5, at + 0.5, color=_STRIPE, linewidth=0, zorder=0)
    return handles


def _name_lines(axes: Axes, zones: Sequence[str], room: float, size: int) -> None:
    names = ["\n".join(wrap(one, room, size, 2 if size == TEXT else 1)) for one in zones]
    axes.tick_params(color=RULE, labelcolor=INK, labelsize=font_for("", size).get_size())
    axes.tick_params(axis="y", length=0)
    axes.set_yticks(range(len(names)), names)
    for label, name in zip(axes.get_yticklabels(), names, strict=True):
        label.set_fontproperties(font_for(name, size))


def _dress(axes: Axes, measure: Measure, is_long: bool) -> None:
    name = measure.title or measure.heading
    font = font_for(name, _SMALL + 2 if is_long else TEXT + 3, bold=True)
    axes.set_title(name, loc="right" if is_long else "left", font=font, color=INK)
    is_share = measure.form.endswith("%")
    axes.xaxis.set_major_locator(MaxNLocator(3 if is_long else 6, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(
        PercentFormatter(1) if is_share else StrMethodFormatter("{x:,.10g}")
    )
    axes.tick_params(axis="x", top=is_long, labeltop=is_long)
    axes.grid(axis="x", color=RULE, linewidth=0.3)
    axes.set_axisbelow(True)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines[:].set_color(RULE)
