"""Drawing one raster with its title and legend, or many of them on a sheet."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from blind_earth.text import one_line
from blind_earth.views.canvas import INK, MUTED, RULE, Canvas, wrapped
from blind_earth.views.captions import remarks
from blind_earth.views.coast import coast_within, is_region
from blind_earth.views.colours import COAST, Scale
from blind_earth.views.legends import draw_gap_key, draw_legend, hatching
from blind_earth.views.surface import Surface

_MARGIN, _GAP = 40, 28
_CAUTION = "#9a4a0b"
_SHEET_COLUMNS = 5


@dataclass(frozen=True, eq=False)
class Panel:
    surface: Surface
    title: str
    scale: Scale
    group: str = ""
    subtitle: str = ""

    @classmethod
    def of(
        cls,
        surface: Surface,
        *,
        title: str | None = None,
        group: str = "",
        subtitle: str = "",
        stretch: bool = False,
    ) -> Panel:
        tags = surface.raster.tags
        scale = Scale.of(tags).stretch(surface.values) if stretch else Scale.of(tags)
        return cls(
            surface, one_line(title or tags.title), scale, one_line(group), one_line(subtitle)
        )


@dataclass(frozen=True)
class _Style:
    """Sizes in pixels."""

    width: int
    """The most that a map may take. It is at most `tallest` high."""
    tallest: int
    title: int
    small: int


def draw_picture(panel: Panel, coastline: bool = False) -> Canvas:
    """One raster, large."""
    style = _Style(
        max(1440, panel.surface.shown.shape[1]), max(1000, len(panel.surface.shown)), 34, 21
    )
    width = max(_size(panel, style)[0], 900)
    style = _Style(width, style.tallest, style.title, style.small)
    return _draw([[panel]], style, coastline)


def draw_sheet(
    panels: Sequence[Panel], coastline: bool = False, columns: int | None = None
) -> Canvas:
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
    return _draw(rows, _Style(width, math.ceil(width * slope), 28, 22), coastline)


def _columns(sizes: list[int]) -> int:
    total, largest = sum(sizes), max(sizes)
    if total <= 4:
        return total
    even = min(math.ceil(math.sqrt(total)), _SHEET_COLUMNS)
    return max(even, largest) if largest <= _SHEET_COLUMNS else max(even, 4)


def _draw(rows: list[list[Panel]], style: _Style, coastline: bool) -> Canvas:
    panels = [panel for row in rows for panel in row]
    pitch = style.width + _GAP
    inner = max(map(len, rows)) * pitch - _GAP
    # A legend that serves one panel lies under it. The others, and long ones, lie at the foot.
    uses = Counter(panel.scale for panel in panels)
    shared = [
        scale
        for scale, count in uses.items()
        if not scale.stretched and (count > 1 or len(scale.classes) > 6)
    ]
    gaps = any(np.isnan(panel.surface.shown).any() for panel in panels)

    def lay_out(canvas: Canvas | None) -> int:
        y, above = _MARGIN, None
        for row in rows:
            y += _headings(canvas, row, above, y, style)
            heads = [_head(None, panel, 0, 0, style) for panel in row]
            top = bottom = y + max(heads)
            for column, (panel, head) in enumerate(zip(row, heads, strict=True)):
                x, foot = _MARGIN + column * pitch, top + _size(panel, style)[1]
                _head(canvas, panel, x, top - head, style)
                if canvas:
                    _map(canvas, panel, x, top, style, coastline)
                if panel.scale not in shared:
                    foot += 12 + draw_legend(
                        canvas, panel.scale, x, foot + 12, style.width, style.small
                    )
                bottom = max(bottom, foot + _remarks(canvas, panel, x, foot, style))
            y, above = bottom + _GAP, row[-1].group
        y -= _GAP
        for scale in shared:
            y += 20 + draw_legend(canvas, scale, _MARGIN, y + 20, inner, style.small)
        if gaps:
            y += 12 + draw_gap_key(canvas, _MARGIN, y + 12, style.small)
        return y

    canvas = Canvas(inner + 2 * _MARGIN, lay_out(None) + _MARGIN - 8)
    lay_out(canvas)
    return canvas


# Each part returns the height that it takes, and only measures when it is given no canvas.


def _headings(
    canvas: Canvas | None, row: list[Panel], above: str | None, y: int, style: _Style
) -> int:
    x, height = _MARGIN, 0
    for group, members in groupby(row, lambda panel: panel.group):
        width = len(list(members)) * (style.width + _GAP) - _GAP
        if group and group != above:
            height = style.title + 32
            if canvas:
                _paragraph(canvas, group, x, y, width, style.title, MUTED, limit=1)
                canvas.box(x, y + style.title + 16, width, 2, RULE)
        x += width + _GAP
    return height


def _head(canvas: Canvas | None, panel: Panel, x: int, y: int, style: _Style) -> int:
    height = _paragraph(canvas, panel.title, x, y, style.width, style.title, INK, bold=True)
    height += _paragraph(canvas, panel.subtitle, x, y + height, style.width, style.small, MUTED)
    return height + 8


def _remarks(canvas: Canvas | None, panel: Panel, x: int, y: int, style: _Style) -> int:
    rescued = panel.scale.rescue(panel.surface.values)
    narrow = [f"nearly all values lie from {rescued.span}"] if rescued else []
    if not (said := "; ".join(narrow + remarks(panel.surface))):
        return 0
    said = said[0].upper() + said[1:]
    return 6 + _paragraph(canvas, said, x, y + 6, style.width, style.small, _CAUTION, limit=4)


def _paragraph(
    canvas: Canvas | None,
    text: str,
    x: int,
    y: int,
    width: int,
    size: int,
    colour: str,
    bold: bool = False,
    limit: int = 2,
) -> int:
    lines, leading = wrapped(text, width, size, limit, bold), round(size * 1.3)
    if canvas:
        for number, line in enumerate(lines):
            canvas.text(x, y + size + number * leading, line, size, colour, bold)
    return len(lines) * leading


def _size(panel: Panel, style: _Style) -> tuple[int, int]:
    rows, cols = panel.surface.shown.shape
    zoom = min(style.width / cols, style.tallest / rows)
    # Whole pixels make all cells alike, unless that would leave the map much smaller.
    if zoom >= 1 and math.floor(zoom) / zoom > 0.85:
        zoom = math.floor(zoom)
    return max(1, round(cols * zoom)), max(1, round(rows * zoom))


def _map(canvas: Canvas, panel: Panel, x: int, y: int, style: _Style, coastline: bool) -> None:
    width, height = _size(panel, style)
    grid, stride = panel.surface.raster.grid, panel.surface.stride
    down, across = (
        ((np.arange(pixels) + 0.5) * cells / pixels / stride).astype(int)
        for pixels, cells in ((height, grid.rows), (width, grid.cols))
    )
    pixels = panel.scale.paint(panel.surface.shown).take(down, axis=0).take(across, axis=1)
    if (empty := pixels[..., 3] == 0).any():
        pixels[empty] = hatching(height, width)[empty]
    canvas.box(x - 1, y - 1, width + 2, height + 2, RULE)
    canvas.paste(x, y, pixels)
    if coastline:
        corner = np.array([grid.west, grid.north])
        zoom = np.array([width / grid.cols, -height / grid.rows]) / grid.step
        coast = coast_within(grid.bounds, is_region(grid.bounds))
        canvas.lines(
            [(line - corner) * zoom + (x, y) for line in coast], COAST, 1.6 if width > 800 else 1.2
        )
