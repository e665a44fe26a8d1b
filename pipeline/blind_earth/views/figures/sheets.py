"""Figures of one map with its title and legend, or of many on a sheet."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.offsetbox import AnchoredOffsetbox, OffsetBox
from matplotlib.patches import Rectangle
from matplotlib.transforms import Bbox

from blind_earth.errors import InputError
from blind_earth.views.captions import remarks
from blind_earth.views.colours import Scale
from blind_earth.views.figures.boxes import area, beside, column, lines, stack
from blind_earth.views.figures.legends import legend, no_value
from blind_earth.views.figures.maps import MapStyle
from blind_earth.views.figures.style import (
    CAUTION,
    DPI,
    INK,
    MUTED,
    PIXEL,
    RULE,
    StyledFigure,
    style,
)
from blind_earth.views.surface import Surface

_MARGIN, _GAP, _SHEET_COLUMNS = 40, 28, 5
_MANY, _NARROWEST, _COMFORTABLE = 20, 280, 480
"""The panels past which those of a contact sheet are small, and a panel's widths in pixels."""


@dataclass(frozen=True, eq=False)
class Panel:
    surface: Surface
    scale: Scale
    title: str
    group: str = ""
    subtitle: str = ""
    scores: str = ""
    has_legend: bool = True


@style()
def draw_picture(panel: Panel, look: MapStyle = MapStyle(), notes: Sequence[str] = ()) -> Figure:
    """One map, large."""
    rows, cols = (0, 0) if panel.surface.is_places else panel.surface.shape
    height = max(1000, rows)
    width = max(look.size(panel.surface, max(1440, cols), height)[0], 900)
    return _Layout([[panel]], width, height, 34, 21, look).draw("", notes)


@style()
def draw_sheet(
    panels: Sequence[Panel],
    look: MapStyle = MapStyle(),
    columns: int | None = None,
    notes: Sequence[str] = (),
    title: str = "",
    width: int | None = None,
) -> Figure:
    """Many maps in the given order, under the headings of their groups. `width` is in pixels."""
    if width is None:
        return _usual(_rows(panels, columns), look).draw(title, notes)
    margin = 8
    room = width - 2 * margin + _GAP
    rows = _rows(panels, columns, max(1, room // (_COMFORTABLE + _GAP)))
    count = max(map(len, rows))
    if (each := room // count - _GAP) < _NARROWEST:
        raise InputError(
            f"{count} columns do not fit a width of {width / DPI * 25.4:.0f} mm. "
            "Give fewer --columns, or a larger --width."
        )
    # Text is of 7 and 6 points at any width.
    look = replace(look, whole_pixels=False)
    layout = _Layout(rows, each, _height(rows, each, look), 29, 25, look, margin)
    return layout.draw(title, notes, width)


def contact_strips(
    panels: Sequence[Panel], look: MapStyle, notes: Sequence[str]
) -> list[tuple[object, Callable[[], Figure]]]:
    """A sheet as figures to be stacked, a row each, so that unchanged rows need not be drawn.

    Each comes with all that it depends on.
    """
    layout = _usual(_rows(panels, None), look)
    if len(panels) > _MANY:
        height = _height(layout.rows, 360, look)
        layout = replace(layout, width=360, height=height, title_size=21, text_size=17)
    strips = range(len(layout.rows) + 1)
    return [(layout.facts(at, notes), partial(layout.strip, at, notes)) for at in strips]


def _rows(
    panels: Sequence[Panel], columns: int | None, most: int | None = None
) -> list[list[Panel]]:
    groups = [list(members) for _, members in groupby(panels, lambda panel: panel.group)]
    columns = columns or min(_columns([len(group) for group in groups]), most or len(panels))
    rows: list[list[Panel]] = []
    for group in groups:
        # A group shares a row only if all of it fits, so that a ladder is never broken for that.
        if rows and len(rows[-1]) + len(group) <= columns:
            rows[-1] += group
        else:
            rows += [group[start : start + columns] for start in range(0, len(group), columns)]
    return rows


def _usual(rows: list[list[Panel]], look: MapStyle) -> "_Layout":
    columns = max(map(len, rows))
    width = {1: 1440, 2: 1080, 3: 720}.get(columns, 540)
    # Up to four columns fill a page's width, and their text is then of 6.5 and 8 points.
    sizes = (33, 27) if columns <= 4 else (28, 22)
    return _Layout(rows, width, _height(rows, width, look), *sizes, look)


def _height(rows: list[list[Panel]], width: int, look: MapStyle) -> int:
    """As high as most of the maps need, so that one tall box leaves no hole."""
    shapes = [look.shape(panel.surface) for row in rows for panel in row]
    slope = float(np.median([down / across for across, down in shapes]))
    return math.ceil(width * min(max(slope, 0.5), 1))


def _columns(sizes: list[int]) -> int:
    total, largest = sum(sizes), max(sizes)
    if total <= 4:
        return total
    even = min(math.ceil(math.sqrt(total)), _SHEET_COLUMNS)
    return max(even, largest) if largest <= _SHEET_COLUMNS else max(even, 4)


@dataclass(frozen=True)
class _Layout:
    rows: list[list[Panel]]
    width: int
    height: int
    """The most that one map may take."""
    title_size: int
    text_size: int
    look: MapStyle
    margin: int = _MARGIN

    def draw(self, title: str, notes: Sequence[str], width: int | None = None) -> Figure:
        figure, size = StyledFigure(dpi=DPI), round(self.title_size * 1.25)
        head = lines(title, self._whole, size, INK, 2, bold=True)
        rows = stack([self._row(figure, at) for at in range(len(self.rows))], _GAP)
        content = stack([*head, rows, *self._foot(self._panels, notes)], 22)
        return self._page(figure, content, self.margin, self.margin, width)

    @style()
    def strip(self, at: int, notes: Sequence[str]) -> Figure:
        """A row, or the foot after the last. A row explains its own gaps, so no other is read."""
        figure = StyledFigure(dpi=DPI)
        if at == len(self.rows):
            return self._page(figure, stack(self._foot([], notes), 22), _GAP, self.margin)
        row = stack([self._row(figure, at), *self._gaps(self.rows[at])], 12)
        return self._page(figure, row, _GAP if at else self.margin, 2)

    def facts(self, at: int, notes: Sequence[str]) -> object:
        """All that a strip shows."""
        sizes = self.width, self.height, self.title_size, self._whole
        if at == len(self.rows):
            return sizes, list(map(repr, self._shared.values())), list(notes)
        shown = [
            (
                *(one.surface.raster.file_sha256, one.surface.origin.file_sha256, repr(one.scale)),
                *(one.title, one.group, one.subtitle, self._has_own_legend(one)),
            )
            for one in self.rows[at]
        ]
        return sizes, shown, self._above(at), not at

    @cached_property
    def _panels(self) -> list[Panel]:
        return [panel for row in self.rows for panel in row]

    @cached_property
    def _shared(self) -> dict[object, Scale]:
        """A legend of one panel lies under it. The others, and long ones, lie at the foot."""
        scales = [one.scale for one in self._panels if one.has_legend and not one.scale.stretched]
        counts, shared = Counter(one.key for one in scales), dict[object, Scale]()
        for one in scales:
            if counts[one.key] > 1 or len(one.classes) > 6 or one.is_answers:
                shared.setdefault(one.key, one)
        return shared

    def _has_own_legend(self, panel: Panel) -> bool:
        return panel.has_legend and panel.scale.key not in self._shared

    def _gaps(self, panels: list[Panel]) -> list[OffsetBox]:
        found = {one.surface.is_places for one in panels if one.surface.has_gaps}
        return [no_value(self._whole, self.text_size, is_place) for is_place in sorted(found)]

    def _above(self, at: int) -> str:
        return self.rows[at - 1][-1].group if at else ""

    def _row(self, figure: Figure, at: int) -> OffsetBox:
        row = self.rows[at]
        groups = [list(members) for _, members in groupby(row, lambda panel: panel.group)]
        headings = beside([self._heading(group, self._above(at)) for group in groups], _GAP)
        titles = beside([self._title(panel) for panel in row], _GAP, "bottom")
        return stack([headings, titles, beside([self._body(figure, one) for one in row], _GAP)], 10)

    def _foot(self, panels: list[Panel], notes: Sequence[str]) -> list[OffsetBox]:
        width, size = self._whole, self.text_size
        foot = [legend(one, width, size) for one in self._shared.values() if one.classes]
        # Bars stand side by side, as far as there is room.
        count = (
            min(
                len(ramps := [one for one in self._shared.values() if not one.classes]),
                width // (26 * size),
            )
            or 1
        )
        bars = [legend(one, (width + 3 * _GAP) // count - 3 * _GAP, size) for one in ramps]
        foot += [beside(bars[at : at + count], 3 * _GAP) for at in range(0, len(bars), count)]
        foot += self._gaps(panels)
        if note := lines(" ".join(dict.fromkeys(filter(None, notes))), width, size, MUTED, 12):
            foot.append(stack(note, 6))
        return foot

    def _page(
        self, figure: Figure, content: OffsetBox, top: int, bottom: int, width: int | None = None
    ) -> Figure:
        whole = stack([area(self._whole, top), content, area(self._whole, bottom)])
        # Drawn first, as the axes follow its boxes.
        page = AnchoredOffsetbox("center", child=whole, pad=0, frameon=False, zorder=-1)
        page.set_bbox_to_anchor(figure.bbox)
        height = math.ceil(figure.add_artist(page).get_window_extent().height)
        # A little more, as the canvas rounds its size down.
        size = np.array([width or self._whole + 2 * self.margin, height]) + 0.01
        figure.set_size_inches(*size / DPI)
        return figure

    @property
    def _whole(self) -> int:
        return self._span(max(map(len, self.rows)))

    def _span(self, panels: int) -> int:
        return panels * (self.width + _GAP) - _GAP

    def _heading(self, group: list[Panel], above: str) -> OffsetBox:
        name, width = group[0].group, self._span(len(group))
        if name in ("", above):
            return area(width)
        rule = area(width, 6)
        rule.add_artist(Rectangle((0, 4 * PIXEL), rule.width, 2 * PIXEL, facecolor=RULE))
        return stack([*lines(name, width, self.title_size, MUTED), rule], 12)

    def _title(self, panel: Panel) -> OffsetBox:
        title = lines(panel.title, self.width, self.title_size, INK, 3, bold=True)
        subtitle = lines(panel.subtitle, self.width, self.text_size, MUTED, 4)
        return column(title + subtitle, self.width, 6)

    def _body(self, figure: Figure, panel: Panel) -> OffsetBox:
        width, size = self.width, self.text_size
        stretched = panel.scale.stretch_if_blank(panel.surface.seen)
        narrow = [f"nearly all values lie from {stretched.span}"] if stretched else []
        notes = "; ".join(narrow + remarks(panel.surface))
        parts = [self._map(figure, panel)]
        if self._has_own_legend(panel):
            parts.append(legend(panel.scale, width, size))
        below = lines(panel.scores, width, size, INK, 3)
        below += lines(notes[:1].upper() + notes[1:], width, size, CAUTION, 4)
        return column([*parts, *[stack(below, 6)] * bool(below)], width, 12)

    def _map(self, figure: Figure, panel: Panel) -> OffsetBox:
        size = self.look.size(panel.surface, self.width, self.height)
        box = area(*size)

        def locate(_: Axes, renderer: RendererBase) -> Bbox:
            """Where the packers put the box, on whole pixels."""
            place = box.get_window_extent(renderer)
            whole = Bbox.from_bounds(*np.rint(place.p0), *np.round(place.size, 6))
            return whole.transformed(figure.transFigure.inverted())

        axes = figure.add_axes((0, 0, 1, 1), axes_locator=locate, label=panel.title)
        axes.set_axis_off()
        self.look.draw(axes, panel.surface, panel.scale, size)
        self.look.write_names(
            axes, panel.surface, panel.scale, size[0], min(26, max(15, size[0] // 42))
        )
        return box
