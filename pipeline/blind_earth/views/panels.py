"""Drawing one raster with its title and legend, or many of them on a sheet."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from blind_earth.views.canvas import INK, MUTED, Canvas, text_width, wrapped
from blind_earth.views.captions import one_line, remarks
from blind_earth.views.coast import coast_within, is_region
from blind_earth.views.colours import COAST, Scale
from blind_earth.views.surface import Surface

_MARGIN, _GAP = 40, 28
_RULE, _CAUTION = "#c4cad2", "#9a4a0b"
_HATCH = np.array([[246, 246, 246, 255], [196, 196, 196, 255]], np.uint8)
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
    # A stretched ramp belongs to its panel. Fixed ones are shared, at the foot.
    shared = list(dict.fromkeys(panel.scale for panel in panels if not panel.scale.stretched))
    gaps = any(np.isnan(panel.surface.shown).any() for panel in panels)

    def lay_out(canvas: Canvas | None) -> int:
        y, above = _MARGIN, None
        for row in rows:
            y += _headings(canvas, row, above, y, style)
            head = max(_head(None, panel, 0, 0, style) for panel in row)
            bottom = 0
            for column, panel in enumerate(row):
                x = _MARGIN + column * pitch
                _head(canvas, panel, x, y, style)
                if canvas:
                    _map(canvas, panel, x, y + head, style, coastline)
                foot = y + head + _size(panel, style)[1]
                bottom = max(bottom, foot + _foot(canvas, panel, x, foot, style))
            y, above = bottom + _GAP, row[-1].group
        y -= _GAP
        return y + _legends(canvas, shared, gaps, y, inner, style.small)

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
                canvas.box(x, y + style.title + 16, width, 2, _RULE)
        x += width + _GAP
    return height


def _head(canvas: Canvas | None, panel: Panel, x: int, y: int, style: _Style) -> int:
    height = _paragraph(canvas, panel.title, x, y, style.width, style.title, INK, bold=True)
    height += _paragraph(canvas, panel.subtitle, x, y + height, style.width, style.small, MUTED)
    return height + 8


def _foot(canvas: Canvas | None, panel: Panel, x: int, y: int, style: _Style) -> int:
    height = 0
    if panel.scale.stretched:
        height = 10 + _ramp(canvas, panel.scale, x, y + 10, min(style.width, 720), style.small)
    rescued = panel.scale.rescue(panel.surface.values)
    narrow = [f"nearly all values lie from {rescued.span}"] if rescued else []
    if said := "; ".join(narrow + remarks(panel.surface)):
        said = said[0].upper() + said[1:]
        height += 6 + _paragraph(
            canvas, said, x, y + height + 6, style.width, style.small, _CAUTION, limit=4
        )
    return height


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
        pixels[empty] = _hatching(height, width)[empty]
    canvas.box(x - 1, y - 1, width + 2, height + 2, _RULE)
    canvas.paste(x, y, pixels)
    if coastline:
        corner = np.array([grid.west, grid.north])
        zoom = np.array([width / grid.cols, -height / grid.rows]) / grid.step
        coast = coast_within(grid.bounds, is_region(grid.bounds))
        canvas.lines(
            [(line - corner) * zoom + (x, y) for line in coast], COAST, 1.6 if width > 800 else 1.2
        )


def _hatching(height: int, width: int) -> NDArray[np.uint8]:
    return _HATCH[(np.add.outer(np.arange(height), np.arange(width)) % 8 == 0).astype(int)]


def _legends(
    canvas: Canvas | None, scales: list[Scale], gaps: bool, y: int, width: int, size: int
) -> int:
    height = 0
    for scale in scales:
        height += 20
        if scale.classes:
            height += _swatches(canvas, scale, y + height, width, size)
        else:
            height += _ramp(canvas, scale, _MARGIN, y + height, min(width, 720), size)
    if gaps:
        if canvas:
            canvas.box(_MARGIN - 1, y + height + 11, size + 2, size + 2, _RULE)
            canvas.paste(_MARGIN, y + height + 12, _hatching(size, size))
            canvas.text(_MARGIN + size + 10, y + height + 9 + size, "No value", size, MUTED)
        height += size + 16
    return height


def _ramp(canvas: Canvas | None, scale: Scale, x: int, y: int, width: int, size: int) -> int:
    bar = 14
    if canvas:
        ramp = scale.paint(np.linspace(scale.low, scale.high, width))
        canvas.paste(x, y, np.broadcast_to(ramp, (bar, width, 4)))
        low, high = (
            "".join(wrapped(one_line(text), width * 0.3, size, 1))
            for text in (
                f"{scale.number(scale.low)} {scale.words[0]}",
                f"{scale.words[1]} {scale.number(scale.high)}",
            )
        )
        room = width - 2 * max(text_width(low, size), text_width(high, size)) - 2 * size
        suffix = ", stretched" if scale.stretched else ""
        label = (
            "".join(wrapped(one_line(scale.label), room - text_width(suffix, size), size, 1))
            + suffix
        )
        baseline = y + bar + size + 5
        canvas.text(x, baseline, low, size)
        canvas.text(x + (width - text_width(label, size)) / 2, baseline, label, size, MUTED)
        canvas.text(x + width - text_width(high, size), baseline, high, size)
    return bar + size + 12


def _swatches(canvas: Canvas | None, scale: Scale, y: int, width: int, size: int) -> int:
    size = size if len(scale.classes) <= 16 else round(size * 0.75)
    names = ["".join(wrapped(one_line(one.name), width / 2.5, size, 1)) for one in scale.classes]
    pitch = round(max(text_width(name, size) for name in names)) + 2 * size + 10
    columns, leading = max(1, width // pitch), size + 10
    if canvas:
        for index, (swatch, name) in enumerate(zip(scale.classes, names, strict=True)):
            left, top = _MARGIN + index % columns * pitch, y + index // columns * leading
            canvas.box(left, top, size, size, swatch.colour)
            canvas.text(left + size + 8, top + size - 3, name, size)
    return math.ceil(len(names) / columns) * leading
