"""The chart of some series: two of their scores, against size or checkpoint."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import (
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    NullLocator,
    PercentFormatter,
    StrMethodFormatter,
)
from matplotlib.transforms import ScaledTranslation

from blind_earth.analysis.ranking import region_text
from blind_earth.kinds.registry import tables_of
from blind_earth.scoring.rows import ScoreRow
from blind_earth.spec.series import Against, number_text
from blind_earth.views.captions import weighting
from blind_earth.views.colours import DISTINCT
from blind_earth.views.figures.fonts import font_for, wrap
from blind_earth.views.figures.style import DPI, INK, MUTED, RULE, StyledFigure, style
from blind_earth.views.series import Series

WIDTH, _HEIGHT, _SMALL, TEXT, TITLE = 2240, 1000, 25, 30, 38
"""In pixels."""
_DASHES = ("--", "-.", ":")
_AXIS_TITLES = {"params": "Parameters", "checkpoint": "Checkpoint"}
MARKERS = "osD^vP<X>"
_LEGEND_COLUMNS = 4


@style()
def draw_chart(
    series: Sequence[Series],
    scores: Mapping[str, ScoreRow],
    title: str = "",
    width: int | None = None,
) -> Figure:
    """All the maps must share a truth and a region. `width` is in pixels."""
    rows: list[list[Any]] = [[scores[item.raster.name] for item in one.maps] for one in series]
    # The baselines of the finest grid, as they differ a little from grid to grid.
    finest = min((row for line in rows for row in line), key=lambda row: row["step"] or 360)
    tables, width = tables_of(finest), width or WIDTH
    baselines, columns = tables.baselines(finest), max(1, round(_LEGEND_COLUMNS * width / WIDTH))
    scope = f"{finest['truth']}, over {region_text(finest['region'])}"
    if finest["step"] and len({row["step"] for line in rows for row in line}) > 1:
        scope += f". The baselines are those of the {finest['step']:g}° grid"
    note = f"{weighting(finest).capitalize()}, with 95% intervals. Truth: {scope}."
    foot = wrap(note, width - 80, TEXT, 6)
    legend_rows = -(-(len(series) + len(baselines)) // columns) + max(len(foot) - 2, 0)
    # In a journal's column, one lies under the other.
    is_narrow = width < 0.6 * WIDTH
    height = _HEIGHT * (1.4 if is_narrow else width / WIDTH)
    height += 1.6 * TEXT * legend_rows + 2 * TITLE * bool(title)
    figure = StyledFigure(((width + 0.01) / DPI, height / DPI), dpi=DPI, layout="constrained")
    panels, levels = figure.subplots(*(2, 1) if is_narrow else (1, 2)), {}
    for axes, shown in zip(panels, tables.measures(finest), strict=False):
        measure, name = shown.key, shown.title
        looks = zip(cycle(DISTINCT), cycle(MARKERS))
        handles = [
            _line(axes, one, own, measure, shift, *look)
            for one, own, shift, look in zip(series, rows, _shifts(series), looks, strict=False)
        ]
        for (rival, baseline), dashes in zip(baselines.items(), cycle(_DASHES)):
            if (level := baseline[measure]) is not None:
                is_least = rival == list(baselines)[-1] and tables.least_in_charts
                line = axes.axhline(level, color=MUTED, ls=dashes, lw=0.7, zorder=1)
                levels[is_least or rival] = line
        axes.set_title(name, loc="left", font=font_for(name, TEXT + 3, bold=True), color=INK)
        _dress(axes, series[0].against, sorted({n for one in series for n in one.numbers}))
        if shown.lower_is_better:
            axes.set_ylim(bottom=0, top=axes.get_ylim()[1] * 1.03)
            axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
        else:
            # The others are shares and correlations.
            axes.set_ylim(top=min(axes.get_ylim()[1], 1.005))
        if shown.form.endswith("%"):
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))

    names, handles = [*(one.title for one in series), *levels], [*handles, *levels.values()]
    add_words(figure, handles, names, columns, foot, title, width)
    return figure


def add_words(
    figure: Figure,
    handles: list[Any],
    names: list[str],
    columns: int,
    foot: list[str],
    title: str,
    width: int,
) -> None:
    """The legend under the lines of `foot`, and the title."""
    wrapped = [wrap(name, width / columns - 4 * TEXT, TEXT, 2) for name in names]
    # Named afterwards, as matplotlib 3.9 skips labels that begin with an underscore.
    legend = figure.legend(
        handles,
        [""] * len(handles),
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        prop=font_for("", TEXT),
    )
    for text, lines in zip(legend.get_texts(), wrapped, strict=True):
        text.set(text="\n".join(lines), font=font_for("".join(lines), TEXT), color=INK)
    legend.set_title("\n".join(foot), font_for("".join(foot), TEXT))
    legend.get_title().set_color(MUTED)
    if heading := wrap(title, width - 80, TITLE, bold=True):
        figure.suptitle(heading[0], font=font_for(title, TITLE, bold=True), color=INK)


def _shifts(series: Sequence[Series]) -> list[float]:
    """In points. Series that share a number stand a little apart, so that all intervals show."""
    uses = Counter(number for one in series for number in set(one.numbers))
    sharing = [one for one in series if any(uses[number] > 1 for number in one.numbers)]
    gap, middle = min(2, 10 / max(len(sharing), 1)), (len(sharing) - 1) / 2
    return [gap * (sharing.index(one) - middle) if one in sharing else 0 for one in series]


def _line(
    axes: Axes, series: Series, rows: list[Any], measure: str, shift: float, colour: str, mark: str
) -> Any:
    value, low, high = (
        np.array([row[measure + end] for row in rows], float) for end in ("", "_low", "_high")
    )
    numbers, is_long = series.numbers, len(rows) > 12
    if is_long:
        axes.fill_between(numbers, low, high, color=colour, alpha=0.18, linewidth=0)
        shifted = []
    else:
        shifted = axes.plot([numbers] * 2, [low, high], color=colour, alpha=0.5, linewidth=1)
    size, width = 2 if is_long else 4, 1.2 * (len(rows) > 1)
    (line,) = axes.plot(numbers, value, color=colour, marker=mark, markersize=size, lw=width)
    moved = ScaledTranslation(shift / 72, 0, axes.figure.dpi_scale_trans)
    for one in [*shifted, line] if shifted else ():
        one.set_transform(axes.transData + moved)
    for number, height, words in zip(numbers, value, series.departures, strict=True):
        for text in wrap(words, WIDTH / 6, _SMALL):
            side = "right" if number == numbers[-1] else "left"
            offset, font = (4 if side == "left" else -4, -8), font_for(text, _SMALL)
            label = axes.annotate(text, (number, height), offset, textcoords="offset points")
            label.set(ha=side, font=font, color=colour, in_layout=False)
    return line


def _dress(axes: Axes, against: Against, numbers: list[float]) -> None:
    positive = [number for number in numbers if number > 0]
    # Sizes grow by factors, and so do some schedules of checkpoints.
    is_crowded = len(positive) > 2 and np.median(numbers) < numbers[-1] / 8
    if against == "params" or (is_crowded and numbers[0] > 0):
        axes.set_xscale("log")
        decades = np.log10(numbers[-1] / numbers[0])
        places = (1,) if decades > 2.2 else (1, 2, 5)
        axes.xaxis.set_major_locator(LogLocator(subs=places))
        if len(numbers) <= 6 and (np.diff(np.log10(numbers)) >= decades / 8).all():
            axes.set_xticks(numbers)
    elif is_crowded:
        axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(positive[0])), linscale=0.5)
        axes.set_xlim(-positive[0] / 4, numbers[-1] * 1.5)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=numbers[-1] >= 5, min_n_ticks=1))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda at, _: number_text(against, at)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel(_AXIS_TITLES[against], font=font_for("", TEXT), color=INK)
    axes.tick_params(color=RULE, labelcolor=INK, labelsize=font_for("", TEXT).get_size())
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(RULE)
