"""One map on its axes, with the coastline and the graticule."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.image import AxesImage
from matplotlib.patches import Polygon
from matplotlib.transforms import Bbox
from numpy.typing import NDArray
from PIL import Image

from blind_earth.grid import Floats, Grid
from blind_earth.views.area_names import area_names
from blind_earth.views.coast import Bounds, coast_within, into, is_region
from blind_earth.views.colours import GROUND, Scale
from blind_earth.views.figures.fonts import font_for, text_width
from blind_earth.views.figures.places import draw_places
from blind_earth.views.figures.style import INK, MUTED, NO_VALUE, PIXEL
from blind_earth.views.projections import EQUIRECTANGULAR, Projection
from blind_earth.views.surface import Surface

_GRATICULE_STEPS = (30, 15, 10, 5, 2, 1, 0.5, 0.2, 0.1, 0.05, 0.02, 0.01)
_COAST_UNDER_PLACES = "#8b95a1"
_OVERHANG = 1.4
"""A name may be so much wider than its area."""
_OVERSAMPLING = 2
"""A projected map has this many pixels to each of the figure's, for a PDF that is enlarged."""


class _CellImage(AxesImage):
    """Enlarged as bytes, which is several times as fast as matplotlib's way through floats."""

    def make_image(self, renderer: Any, magnification: float = 1, unsampled: bool = False) -> Any:
        box = self.get_window_extent(renderer)
        left, bottom, width, height = np.rint(box.bounds).astype(int).tolist()
        # A user may have zoomed in, or turned an axis round.
        fits = width * height > 0 and np.allclose(box.size, self.axes.bbox.size)
        if unsampled or magnification != 1 or not fits:
            return super().make_image(renderer, magnification, unsampled)
        cells = Image.fromarray(np.asarray(self.get_array())[::-1])
        return np.array(cells.resize((width, height), Image.Resampling.NEAREST)), left, bottom, None


@dataclass(frozen=True)
class MapStyle:
    coastline: bool = False
    graticule: bool = False
    projection: Projection = EQUIRECTANGULAR
    whole_pixels: bool = True
    """Whether a map may be a little smaller than its room, so that all its cells are alike."""

    def shape(self, surface: Surface) -> tuple[float, float]:
        """Its width and height, in cells if those are drawn as they are."""
        if self._is_as_stored(surface):
            return surface.shape[1], surface.shape[0]
        across, down = np.ptp(self.projection.outline(self.projection.frame(surface)), axis=0)
        return float(across), float(down)

    def _is_as_stored(self, surface: Surface) -> bool:
        return not (self.projection.parallels or surface.box or surface.is_places)

    def size(self, surface: Surface, width: int, height: int) -> tuple[int, int]:
        """The pixels that a map takes, if it may have so many."""
        cols, rows = self.shape(surface)
        zoom = min(width / cols, height / rows)
        # Whole pixels make all cells alike, unless that would leave the map much smaller.
        if self.whole_pixels and self._is_as_stored(surface) and math.floor(zoom) / zoom > 0.85:
            zoom = math.floor(zoom)
        return max(1, round(cols * zoom)), max(1, round(rows * zoom))

    def draw(self, axes: Axes, surface: Surface, scale: Scale, size: tuple[int, int]) -> None:
        projection, frame = self.projection, self.projection.frame(surface)
        outline = projection.outline(frame)
        (left, bottom), (right, top) = outline.min(axis=0), outline.max(axis=0)
        # The background's edge is the frame, since spines would cover the outer cells.
        edge = Polygon(outline, linewidth=2 * PIXEL, zorder=-1, clip_on=False, **NO_VALUE)
        axes.add_artist(edge)
        axes.set(xlim=(left, right), ylim=(bottom, top))
        drawn: Sequence[Artist]
        if surface.is_places:
            edge.set(hatch="", facecolor=GROUND)
            drawn = draw_places(axes, surface, scale, projection, frame, size[0] * size[1])
        else:
            drawn = [image := self._image(axes, surface, scale, (left, right, bottom, top), size)]
            if np.asarray(image.get_array())[..., 3].all():
                edge.set_hatch("")
        for one in drawn:
            one.set_clip_path(edge if projection.parallels else axes.patch)
        # Places lie above the lines, and cells beneath them.
        level, coast = (0.5, _COAST_UNDER_PLACES) if surface.is_places else (2, scale.coast)

        def trace(lines: list[Floats], colour: str, pixels: float, alpha: float = 1) -> None:
            paths = [projection.forward(line, frame) for line in lines]
            pen = LineCollection(paths, colors=colour, linewidths=pixels * PIXEL, alpha=alpha)
            pen.set(snap=False, zorder=level)
            axes.add_collection(pen, autolim=False)

        if self.graticule:
            # Dark on light, so that it shows on any colour.
            trace(_graticule(frame), "white", 1.8, 0.3)
            trace(_graticule(frame), MUTED, 0.8, 0.6)
        if self.coastline:
            trace(coast_within(frame, is_region(frame)), coast, 1.6 if size[0] > 800 else 1.2)

    def _image(
        self, axes: Axes, surface: Surface, scale: Scale, extent: Bounds, size: tuple[int, int]
    ) -> AxesImage:
        grid, cells = surface.raster.grid, surface.painted(scale)
        assert isinstance(grid, Grid)
        step = grid.step * surface.stride
        if self._is_as_stored(surface):
            # The last block of a thinned map may overhang, and is cut off by the limits.
            (left, _, _, top), (down, across) = extent, np.multiply(cells.shape[:2], step)
            extent = (left, left + across, top - down, top)
        else:
            cells = _sampled(cells, grid, step, *self._pixels(surface, extent, size))
        image = _CellImage(axes, extent=extent, interpolation="none")
        image.set_data(cells)
        return axes.add_image(image)

    def write_names(
        self, axes: Axes, surface: Surface, scale: Scale, width: int, size: int
    ) -> None:
        """On a map so many pixels wide. A name that would overlap another is left out."""
        frame, taken = self.projection.frame(surface), list[Bbox]()
        (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
        pixel = (right - left) / width
        for name in area_names(surface, scale):
            lon, lat = into(frame, np.array([(name.lon, name.lat)]))[0]
            ends = [(lon + side * name.width / 2, lat) for side in (-1, 1)]
            (west, y), (east, _) = self.projection.forward(np.array(ends), frame)
            room = _OVERHANG * (east - west) / pixel
            ways = [[name.text], name.text.rsplit(" ", 1), [name.short], name.short.rsplit(" ", 1)]
            widths = ((max(text_width(line, size) for line in way), way) for way in ways)
            across, lines = next((one for one in widths if one[0] <= room), (math.inf, []))
            if not lines:
                continue
            down = 1.15 * size * len(lines)
            half = np.array([across, down]) * pixel / 2
            middle = np.clip(
                [(west + east) / 2, y],
                np.array([left, bottom]) + half,
                np.array([right, top]) - half,
            )
            box = Bbox([middle - half, middle + half])
            if not box.count_overlaps(taken):
                taken.append(box.padded(size * pixel / 4))
                look: dict[str, Any] = {
                    "font": font_for(name.text, size),
                    "color": "white" if name.on_dark else INK,
                }
                axes.text(
                    middle[0],
                    middle[1],
                    "\n".join(lines),
                    ha="center",
                    va="center",
                    clip_on=True,
                    **look,
                )

    def _pixels(
        self, surface: Surface, extent: Bounds, size: tuple[int, int]
    ) -> tuple[Floats, Floats]:
        """The latitudes and longitudes of their centres."""
        left, right, bottom, top = extent
        across, down = ((np.arange(n * _OVERSAMPLING) + 0.5) / n / _OVERSAMPLING for n in size)
        x, y = left + across * (right - left), top - down * (top - bottom)
        lats, lons = self.projection.inverse(x, y, frame := self.projection.frame(surface))
        # The pixels beside the outline are cut off, and must not count as gaps.
        return lats, lons.clip(frame[0] + 1e-7, frame[2] - 1e-7)


def _sampled(
    cells: NDArray[np.uint8], grid: Grid, step: float, lats: Floats, lons: Floats
) -> NDArray[np.uint8]:
    """Each pixel takes the cell that holds its centre, and is clear if none does."""
    eastward = (lons - grid.west) % 360
    rows = ((grid.north - lats) // step).astype(int).clip(0, cells.shape[0] - 1)
    cols = (eastward // step).astype(int).clip(0, cells.shape[1] - 1)
    taken = cells.view(np.uint32)[rows[:, None], cols]
    if not grid.is_global:
        is_beyond = (lats < grid.south) | (lats > grid.north)
        taken[is_beyond[:, None] | (eastward > grid.east - grid.west)] = 0
    return np.asarray(taken.view(np.uint8))


def graticule_step(frame: Bounds) -> float:
    """In degrees: the widest that still cuts the frame into a few parts."""
    longer = max(frame[2] - frame[0], frame[3] - frame[1])
    return next((step for step in _GRATICULE_STEPS if longer / step >= 4), _GRATICULE_STEPS[-1])


def _graticule(frame: Bounds) -> list[Floats]:
    (west, south, east, north), step = frame, graticule_step(frame)
    lons, lats = (
        np.arange(math.floor(low / step) + 1, math.ceil(high / step)) * step
        for low, high in ((west, east), (south, north))
    )
    meridians = [np.linspace((lon, south), (lon, north), 61) for lon in lons]
    return meridians + [np.array([(west, lat), (east, lat)]) for lat in lats]
