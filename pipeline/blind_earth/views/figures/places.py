"""Places on their axes: a dot for each, and the lines that lead from them."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import Collection, LineCollection

from blind_earth.grid import Floats, Integers
from blind_earth.views.coast import Bounds, into
from blind_earth.views.colours import Scale
from blind_earth.views.figures.style import MUTED, PIXEL
from blind_earth.views.projections import Projection
from blind_earth.views.surface import MOST_LINES, Surface

_MOST_AS_VECTORS = 10_000
"""More dots are one image in an SVG or a PDF, which would be slow to open otherwise."""
_SMALLEST, _LEAST_WITH_RIM = 2.2, 4.5
"""A dot's widths in pixels."""


def draw_places(
    axes: Axes, surface: Surface, scale: Scale, projection: Projection, frame: Bounds, pixels: int
) -> list[Collection]:
    """On a map of so many pixels in all."""
    dots, colours = into(frame, surface.positions), surface.painted(scale) / 255
    has_value, drawn = colours[:, 3] > 0, []
    # Shuffled, so that the table's order puts no continent on top.
    order = np.random.default_rng(0).permutation(len(dots))
    order = order[surface.inside[order]]
    size = _dot_size(projection.forward(dots[order], frame), projection.outline(frame), pixels)
    gaps, order = order[~has_value[order]], order[has_value[order]]

    def mark(places: Integers, size: float, **look: Any) -> Collection:
        x, y = projection.forward(dots[places], frame).T
        look |= {"linewidths": max(0.6, size / 14) * PIXEL, "zorder": 2}
        return axes.scatter(x, y, (size * PIXEL) ** 2, rasterized=len(x) > _MOST_AS_VECTORS, **look)

    if surface.line_ends is not None:
        joined = order[:MOST_LINES]
        # The long ones first, as they would hide the others.
        joined = joined[np.argsort(-surface.values[joined])]
        reach = (surface.line_ends - surface.positions)[joined]
        lines, which = _within(frame, dots[joined], reach)
        paths = projection.forward(lines.reshape(-1, 2), frame).reshape(lines.shape)
        width, size = max(size / 7, 0.7) * PIXEL, max(size * 0.6, _SMALLEST)
        pen = LineCollection(
            list(paths), colors=colours[joined[which]], linewidths=width, alpha=0.6
        )
        drawn.append(axes.add_collection(pen, autolim=False))
    if gaps.size:
        drawn.append(mark(gaps, 0.6 * size, marker="x", color=MUTED))
    rims = colours[order] * (0.55, 0.55, 0.55, 1) if size >= _LEAST_WITH_RIM else "none"
    return [*drawn, mark(order, size, facecolors=colours[order], edgecolors=rims)]


def _dot_size(dots: Floats, outline: Floats, pixels: int) -> float:
    """In pixels across: such that they would nearly fill the part of the map that has any."""
    extent = np.column_stack([outline.min(axis=0), outline.max(axis=0)])
    used = (np.histogram2d(dots[:, 0], dots[:, 1], (12, 6), extent)[0] > 0).mean()
    size = 0.62 * math.sqrt(max(used, 0.5) * pixels / max(len(dots), 1))
    return float(np.clip(size, _SMALLEST, max(8, math.sqrt(pixels) / 55)))


def _within(frame: Bounds, starts: Floats, reach: Floats) -> tuple[Floats, Integers]:
    """Lines in short steps, for a projection to bend, and whose each is.

    One that leaves the globe at a side comes in again at the other.
    """
    lines = starts[:, None] + reach[:, None] * np.linspace(0, 1, 9)[:, None]
    turns = (lines[:, -1, 0] < frame[0]).astype(int) - (lines[:, -1, 0] > frame[2])
    again = np.flatnonzero(turns)
    moved = lines[again] + np.column_stack([360 * turns[again], 0 * again])[:, None]
    return np.concatenate([moved, lines]), np.concatenate([again, np.arange(len(lines))])
