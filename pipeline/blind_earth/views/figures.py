"""matplotlib figures of one raster with its title and legend, or of many on a sheet.

Constrained layout fits the axes to the figure, which gives cells of uneven size. Here each map
has a whole number of pixels, and matplotlib's box packers fit the figure around the maps.
"""

import math
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.offsetbox import (
    AnchoredOffsetbox,
    DrawingArea,
    HPacker,
    OffsetBox,
    TextArea,
    VPacker,
)
from matplotlib.patches import Patch, Rectangle
from matplotlib.transforms import Bbox
from numpy.typing import NDArray

from blind_earth.text import one_line
from blind_earth.views.captions import remarks
from blind_earth.views.coast import coast_within, is_region
from blind_earth.views.colours import COAST, Scale
from blind_earth.views.fonts import font_for, text_width, wrap
from blind_earth.views.surface import Surface

INK, MUTED, RULE, _CAUTION = "#1b2430", "#5b6673", "#c4cad2", "#9a4a0b"
_DPI = 72
"""A point is then a pixel, which is the unit of every size here."""
_MARGIN, _GAP, _SHEET_COLUMNS = 40, 28, 5
_NO_VALUE: dict[str, Any] = {"facecolor": "#f6f6f6", "edgecolor": RULE, "hatch": "///"}
"""Hatched, as any plain grey could pass for a colour of some ramp."""
_STYLE: dict[Any, Any] = {"text.parse_math": False, "svg.fonttype": "none", "pdf.fonttype": 42}
_LEGEND: dict[str, Any] = {
    "loc": "upper left",
    "frameon": False,
    "borderpad": 0,
    "borderaxespad": 0,
}
_LEGEND |= {"handlelength": 1, "handleheight": 1.15, "handletextpad": 0.4, "columnspacing": 1}


@dataclass(frozen=True, eq=False)
class Panel:
    surface: Surface
    scale: Scale
    title: str
    group: str = ""
    subtitle: str = ""


@contextmanager
def style() -> Iterator[None]:
    """Build and save figures in this: users' rcParams do not apply, and text stays plain text."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The report has its own warning, with advice.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


@style()
def render(figure: Figure) -> NDArray[np.uint8]:
    """The figure's pixels, as RGBA."""
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())


@style()
def draw_picture(panel: Panel, coastline: bool = False) -> Figure:
    """One raster, large."""
    rows, cols = panel.surface.shown.shape
    height = max(1000, rows)
    width = max(_map_size(panel, max(1440, cols), height)[0], 900)
    return _Layout(Figure(dpi=_DPI), width, height, 34, 21, coastline).draw([[panel]])


@style()
def draw_sheet(
    panels: Sequence[Panel], coastline: bool = False, columns: int | None = None
) -> Figure:
    """Many rasters in the given order, under the headings of their groups."""
    groups = [list(members) for _, members in groupby(panels, lambda panel: panel.group)]
    columns = columns or _columns([len(group) for group in groups])
    rows: list[list[Panel]] = []
    for group in groups:
        # A group shares a row only if all of it fits, so that a ladder is never broken for that.
        if rows and len(rows[-1]) + len(group) <= columns:
            rows[-1] += group
        else:
            rows += [group[start : start + columns] for start in range(0, len(group), columns)]
    width = 720 if columns <= 3 else 540
    shapes = [panel.surface.shown.shape for panel in panels]
    # Rows are as high as most of the maps need, so that one tall box leaves no hole.
    slope = np.clip(np.median([height / length for height, length in shapes]), 0.5, 1)
    return _Layout(Figure(dpi=_DPI), width, math.ceil(width * slope), 28, 22, coastline).draw(rows)


def _columns(sizes: list[int]) -> int:
    total, largest = sum(sizes), max(sizes)
    if total <= 4:
        return total
    even = min(math.ceil(math.sqrt(total)), _SHEET_COLUMNS)
    return max(even, largest) if largest <= _SHEET_COLUMNS else max(even, 4)


@dataclass(frozen=True)
class _Layout:
    figure: Figure
    width: int
    height: int
    """The most that one map may take."""
    title_size: int
    text_size: int
    coastline: bool

    def draw(self, rows: list[list[Panel]]) -> Figure:
        panels = [panel for row in rows for panel in row]
        # A legend that serves one panel lies under it. The others, and long ones, lie at the foot.
        shared = [
            scale
            for scale, count in Counter(panel.scale for panel in panels).items()
            if not scale.stretched and (count > 1 or len(scale.classes) > 6)
        ]
        blocks, above = [], ""
        for row in rows:
            groups = [list(members) for _, members in groupby(row, lambda panel: panel.group)]
            headings = _beside([self._heading(group, above) for group in groups])
            titles = _beside([self._title(panel) for panel in row], "bottom")
            maps = _beside([self._body(panel, panel.scale not in shared) for panel in row])
            blocks.append(_stack([headings, titles, maps], 10))
            above = row[-1].group
        width = self._span(max(map(len, rows)))
        legends = [self._legend(scale, width) for scale in shared]
        if any(np.isnan(panel.surface.shown).any() for panel in panels):
            legends.append(self._swatches([Patch(label="No value", **_NO_VALUE)], width, MUTED))
        content = _stack([_stack(blocks, _GAP), *legends], 18)
        # Drawn first, as the axes follow its boxes.
        page = AnchoredOffsetbox("center", child=content, pad=0, frameon=False, zorder=-1)
        page.set_bbox_to_anchor(self.figure.bbox)
        height = math.ceil(self.figure.add_artist(page).get_window_extent().height)
        self.figure.set_size_inches((width + 2 * _MARGIN) / _DPI, (height + 2 * _MARGIN) / _DPI)
        return self.figure

    def _span(self, panels: int) -> int:
        return panels * (self.width + _GAP) - _GAP

    def _heading(self, group: list[Panel], above: str) -> OffsetBox:
        name, width = group[0].group, self._span(len(group))
        if name in ("", above):
            return DrawingArea(width, 0)
        rule = DrawingArea(width, 6)
        rule.add_artist(Rectangle((0, 4), width, 2, facecolor=RULE))
        return _stack([*_lines(name, width, self.title_size, MUTED, 1), rule], 12)

    def _title(self, panel: Panel) -> OffsetBox:
        title = _lines(panel.title, self.width, self.title_size, INK, 2, bold=True)
        subtitle = _lines(panel.subtitle, self.width, self.text_size, MUTED, 2)
        return self._column(title + subtitle, 6)

    def _body(self, panel: Panel, with_legend: bool) -> OffsetBox:
        stretched = panel.scale.stretch_if_blank(panel.surface.values)
        narrow = [f"nearly all values lie from {stretched.span}"] if stretched else []
        notes = "; ".join(narrow + remarks(panel.surface))
        caution = _lines(notes[:1].upper() + notes[1:], self.width, self.text_size, _CAUTION, 4)
        parts = [self._map(panel)]
        if with_legend:
            parts.append(self._legend(panel.scale, self.width))
        return self._column([_stack(parts, 12), *caution], 8)

    def _column(self, boxes: list[OffsetBox], gap: int) -> OffsetBox:
        # A packer's own `width` would not follow the dpi of `savefig`.
        return _stack([_stack(boxes or [DrawingArea(0, 0)], gap), DrawingArea(self.width, 0)])

    def _map(self, panel: Panel) -> OffsetBox:
        width, height = _map_size(panel, self.width, self.height)
        box = DrawingArea(width, height)
        axes, surface = self._axes(box), panel.surface
        grid, cells = surface.raster.grid, panel.scale.paint(surface.shown)
        west, south, east, north = grid.bounds
        # The last block of a thinned map may overhang, and is cut off by the limits.
        down, across = np.multiply(cells.shape[:2], grid.step * surface.stride)
        extent = (west, west + across, north - down, north)
        axes.imshow(cells, extent=extent, aspect="auto", interpolation="none")
        axes.set(xlim=(west, east), ylim=(south, north))
        # The background's edge is the frame, since spines would cover the outer cells.
        axes.patch.set(visible=True, linewidth=2, **_NO_VALUE)
        if cells[..., 3].all():
            axes.patch.set_hatch("")
        if self.coastline:
            coast = coast_within(grid.bounds, is_region(grid.bounds))
            pen = 1.6 if width > 800 else 1.2
            axes.add_collection(LineCollection(coast, colors=COAST, linewidths=pen, snap=False))
        return box

    def _legend(self, scale: Scale, width: int) -> OffsetBox:
        patches = [Patch(facecolor=one.colour, label=one.name) for one in scale.classes]
        return self._swatches(patches, width) if patches else self._bar(scale, min(width, 720))

    def _bar(self, scale: Scale, width: int) -> OffsetBox:
        box, size = DrawingArea(width, 14), self.text_size
        low, high = (_cut(word, width * 0.22, size) for word in scale.words)
        low = f"{scale.number(scale.low)} {low}".strip()
        high = f"{high} {scale.number(scale.high)}".strip()
        suffix = ", stretched" if scale.stretched else ""
        space = width - 2 * max(text_width(low, size), text_width(high, size)) - size
        label = _cut(scale.label, space - text_width(suffix, size), size) + suffix
        colours = ListedColormap(scale.paint(np.linspace(scale.low, scale.high, 256)) / 255)
        axes = self._axes(box)
        ramp = ScalarMappable(Normalize(0, 1), colours)
        bar = self.figure.colorbar(ramp, axes, orientation="horizontal")
        bar.set_ticks([0, 0.5, 1], labels=[low, label, high])
        axes.set_frame_on(False)
        axes.tick_params(length=0, pad=8)
        looks = ("left", INK), ("center", MUTED), ("right", INK)
        for text, (side, colour) in zip(axes.get_xticklabels(), looks, strict=True):
            text.set(font=font_for(text.get_text(), size), ha=side, color=colour)
        return _stack([box, DrawingArea(width, size + 10)])

    def _swatches(self, patches: list[Patch], width: int, colour: str = INK) -> OffsetBox:
        size = self.text_size if len(patches) <= 16 else round(self.text_size * 0.75)
        names = [_cut(str(patch.get_label()), width / 2.5, size) for patch in patches]
        columns = max(1, int(width // (max(text_width(name, size) for name in names) + 2.5 * size)))
        # matplotlib fills column by column, and these read row by row.
        order = sorted(range(len(names)), key=lambda index: index % columns)
        box = DrawingArea(width, 0)
        # Named afterwards, as matplotlib 3.9 skips labels that begin with an underscore.
        handles, blank = [patches[at] for at in order], [""] * len(order)
        legend = self._axes(box).legend(handles, blank, ncols=columns, fontsize=size, **_LEGEND)
        for text, at in zip(legend.get_texts(), order, strict=True):
            text.set(text=names[at], font=font_for(names[at], size), color=colour)
        box.height = legend.get_window_extent().height
        return box

    def _axes(self, box: DrawingArea) -> Axes:
        """Bare axes that lie where the packers put the box, on whole pixels."""

        def locate(_: Axes, renderer: RendererBase) -> Bbox:
            place = box.get_window_extent(renderer)
            whole = place.translated(*(np.rint(place.p0) - place.p0))
            return whole.transformed(self.figure.transFigure.inverted())

        axes = self.figure.add_axes((0, 0, 1, 1), xticks=[], yticks=[], axes_locator=locate)
        axes.spines[:].set_visible(False)
        axes.patch.set_visible(False)
        return axes


def _map_size(panel: Panel, width: int, height: int) -> tuple[int, int]:
    rows, cols = panel.surface.shown.shape
    zoom = min(width / cols, height / rows)
    # Whole pixels make all cells alike, unless that would leave the map much smaller.
    if zoom >= 1 and math.floor(zoom) / zoom > 0.85:
        zoom = math.floor(zoom)
    return max(1, round(cols * zoom)), max(1, round(rows * zoom))


def _lines(
    text: str, width: int, size: int, colour: str, limit: int, bold: bool = False
) -> list[OffsetBox]:
    return [
        TextArea(line, textprops={"font": font_for(line, size, bold), "color": colour})
        for line in wrap(one_line(text), width, size, limit, bold)
    ]


def _cut(text: str, width: float, size: int) -> str:
    return "".join(wrap(one_line(text), width, size))


def _stack(boxes: Sequence[OffsetBox], gap: int = 0) -> OffsetBox:
    return VPacker(sep=gap, align="left", children=list(boxes))


def _beside(boxes: Sequence[OffsetBox], align: Literal["top", "bottom"] = "top") -> OffsetBox:
    return HPacker(sep=_GAP, align=align, children=list(boxes))
