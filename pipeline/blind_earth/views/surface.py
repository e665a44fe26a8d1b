"""A map's sites as a view shows them. Cells are thinned if many, and filled where not yet asked."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from PIL.ImageColor import getrgb

from blind_earth.answers.records import Status
from blind_earth.atlas.maps import Map
from blind_earth.grid import MICRO, Floats, Grid, Integers
from blind_earth.places import Layout, Places
from blind_earth.views.coast import Bounds, frame_around, into
from blind_earth.views.colours import OUTSIDE, Scale

Values = NDArray[np.float32]

_BLOCK_ROWS = 512
"""The height of a GeoTIFF's blocks: shorter windows would unpack each block several times."""
_FILL_DISTANCE = 4
"""How far an answer is spread, in mean distances between answers. That covers any coarse lattice,
but does not smear the last row of an interrupted run over the rest of the globe."""
MOST_LINES = 3000
"""More lines from places would hide each other and the map."""
_FEW_VALUES = 1_000_000
_WHOLE = WeakKeyDictionary[Map, dict[str, Values]]()
"""The bands of small maps, for which opening the file takes longer than reading all of it."""


@dataclass(frozen=True, eq=False)
class Surface:
    """Its values are read when they are first needed."""

    raster: Map
    stride: int
    """One cell stands for a block of this many each way."""
    origin: Map
    """The map that says how the cells were answered. For a map, that is itself."""
    band: str | None = None
    box: Bounds | None = None
    """The part to show, if the user has chosen one."""
    given: Values | None = None
    """Its values, if they have been read already."""

    @classmethod
    def read(
        cls, raster: Map, stride: int = 1, band: str | None = None, origin: Map | None = None
    ) -> Surface:
        return cls(raster, stride, origin or raster, band)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(-(-length // self.stride) for length in self.raster.grid.shape)

    @cached_property
    def values(self) -> Values:
        """One band, as the file has it: flat for places. Of positions: the true continent."""
        if self.given is not None:
            return self.given
        values = read_thinned(self.raster, self.band, self.stride)
        if self.is_moved:
            return np.where(np.isnan(values), np.nan, _continents(self.raster.grid))
        return values

    @cached_property
    def shown(self) -> Values:
        """The same, with unasked cells taken from the nearest answer.

        Only answers are filled. An error would be spread over cells of another truth.
        """
        if self.band or self.raster.tags.legend.ramp != "probability" or not fills(self.origin):
            return self.values
        return _filled(self.raster, self.origin, self.stride, self.values)

    @property
    def is_places(self) -> bool:
        return isinstance(self.raster.grid, Places)

    @property
    def is_moved(self) -> bool:
        """Whether its places are drawn at the positions that were answered."""
        return self._answers is not None and self.raster.tags.legend.ramp == "probability"

    @cached_property
    def positions(self) -> Floats:
        """For places: the longitude and the latitude of each one's dot, or NaN if it has none."""
        return self._answers if self._answers is not None and self.is_moved else self._own

    @cached_property
    def line_ends(self) -> Floats | None:
        """Where a line from each dot ends, if any does. The short way may pass ±180°."""
        if self._answers is None or self.is_moved:
            return None
        ends = self._answers.copy()
        ends[:, 0] = self._own[:, 0] + _wrapped(ends[:, 0] - self._own[:, 0])
        return ends

    @cached_property
    def bounds(self) -> Bounds:
        """What to show. Around places it leaves a margin, and east may pass 180°."""
        if self.box or not self.is_places:
            return self.box or self.raster.grid.bounds
        more = [] if self._answers is None else [self._answers]
        return frame_around(np.concatenate([self._own, *more]))

    @cached_property
    def inside(self) -> NDArray[np.bool_]:
        """The sites that can be seen: dots that lie in the box, and cells that reach into it."""
        grid, (west, south, east, north) = self.raster.grid, self.bounds
        if isinstance(grid, Places):
            lon, lat = into(self.bounds, self.positions).T
            return np.asarray((west <= lon) & (lon <= east) & (south <= lat) & (lat <= north))
        rows, cols = (picks(length, self.stride) for length in grid.shape)
        reach = grid.step * self.stride
        down = np.abs(grid.lats[rows] - (south + north) / 2) < (north - south + reach) / 2
        across = np.abs(_wrapped(grid.lons[cols] - (west + east) / 2)) < (east - west + reach) / 2
        return np.outer(down, across)

    @property
    def seen(self) -> Values:
        """The values that a scale is to suit."""
        return self.values[self.inside] if self.box else self.values

    @cached_property
    def _own(self) -> Floats:
        points = self.raster.grid.points(np.arange(self.raster.grid.size))
        return np.column_stack([points.lon, points.lat]) / MICRO

    @cached_property
    def _answers(self) -> Floats | None:
        if self.band or not _has_positions(self.raster):
            return None
        bands = self.raster.answer_kind.position_bands or ()
        lat, lon = (read_thinned(self.raster, band, 1).astype(float) for band in bands)
        return np.column_stack([_wrapped(lon), lat])

    @cached_property
    def sureness(self) -> Values | None:
        """The probability of each answer, where the values are the numbers of many labels."""
        has_it = self.band is None and "answer_probability" in self.raster.bands
        return read_thinned(self.raster, "answer_probability", self.stride) if has_it else None

    @cached_property
    def outside(self) -> NDArray[np.bool_]:
        """The cells beyond the map's region."""
        if not (self.origin.tags.region and "status" in self.origin.bands):
            return np.zeros(self.values.shape, bool)
        return np.asarray(read_thinned(self.origin, "status", self.stride) == Status.OUTSIDE)

    @property
    def has_gaps(self) -> bool:
        """Whether any site is drawn without a value."""
        return bool((np.isnan(self.shown) & self.inside & ~self.outside).any())

    def painted(self, scale: Scale) -> NDArray[np.uint8]:
        pixels = scale.paint(self.shown, self.sureness)
        pixels[self.outside] = (*getrgb(OUTSIDE), 255)
        return pixels

    @property
    def filled(self) -> bool:
        return bool((np.isnan(self.values) & ~np.isnan(self.shown)).any())


def _has_positions(raster: Map) -> bool:
    bands = raster.answer_kind.position_bands
    return bands is not None and set(bands) <= set(raster.bands)


def _continents(grid: Layout) -> Values:
    from blind_earth.geography.natural_earth import continents

    return continents(grid).astype(np.float32)


def _wrapped(lon: Floats) -> Floats:
    return np.where(np.abs(lon) > 180, (lon + 180) % 360 - 180, lon)


def stride_for(grid: Layout, cells: int) -> int:
    """The least thinning that leaves about so many cells, and no more than 4096 in a line."""
    if isinstance(grid, Places):
        return 1
    return max(math.ceil(math.sqrt(grid.size / cells)), math.ceil(max(grid.shape) / 4096))


def picks(length: int, stride: int) -> Integers:
    """The row or column that stands for each block: its middle one."""
    starts = np.arange(0, length, stride, dtype=np.int64)
    return (starts + np.minimum(starts + stride, length)) // 2


def fills(raster: Map) -> bool:
    """An import's gaps are the source's own, so only drawn maps are filled."""
    tags = raster.tags
    is_partial = tags.kind == "drawn" and tags.cells.get("not_asked", 0) > 0
    return is_partial and "status" in raster.bands and isinstance(raster.grid, Grid)


def read_thinned(raster: Map, band: str | None, stride: int) -> Values:
    """True values of single cells, never averages."""
    grid, band = raster.grid, band or raster.bands[0]
    if stride == 1 and raster.is_saved and grid.size * len(raster.bands) <= _FEW_VALUES:
        if raster not in _WHOLE:
            _WHOLE[raster] = raster.read_bands(raster.bands)
        return _WHOLE[raster][band]
    if isinstance(grid, Places):
        return raster.read(band)
    rows, cols = (picks(length, stride) for length in grid.shape)
    parts = []
    for window in grid.windows(_BLOCK_ROWS * grid.cols):
        wanted = rows[(rows >= window.start) & (rows < window.stop)] - window.start
        if wanted.size:
            parts.append(raster.read(band, window)[np.ix_(wanted, cols)])
    return np.concatenate(parts)


def _filled(raster: Map, origin: Map, stride: int, values: Values) -> Values:
    from scipy.ndimage import distance_transform_edt

    assert isinstance(raster.grid, Grid)
    # Thinning could step over every answer of a coarse lattice, so each block offers any it has.
    answers, answered = np.full_like(values, np.nan), np.zeros(values.shape, bool)
    for window in raster.grid.windows(_BLOCK_ROWS * raster.grid.cols):
        status = origin.read("status", window)
        row, col = np.nonzero(~np.isin(status, (Status.NOT_ASKED, Status.FAILED, Status.OUTSIDE)))
        block = (row + window.start) // stride, col // stride
        answers[block], answered[block] = raster.read(None, window)[row, col], True
    if not answered.any():
        return values

    cols = values.shape[1]
    margin = cols // 2 if raster.grid.wraps else 0
    around = np.pad(answered, ((0, 0), (margin, margin)), mode="wrap")
    distance, nearest = distance_transform_edt(~around, return_indices=True)
    row, col = nearest[:, :, margin : margin + cols]
    near = distance[:, margin : margin + cols] <= _FILL_DISTANCE / math.sqrt(answered.mean())
    unasked = read_thinned(origin, "status", stride) == Status.NOT_ASKED
    if (unasked & near).sum() < min(answered.sum(), unasked.sum() / 2):
        return values  # a solid part and an empty part, which is no lattice
    return np.where(unasked & near, answers[row, (col - margin) % cols], values)
