"""Grids of cells, and the points at their centres."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from affine import Affine
from numpy.typing import ArrayLike, NDArray

from blind_earth.errors import InputError

MICRO = 1_000_000
"""Points are whole millionths of a degree, so that equal places are equal keys."""
MAX_CELLS = 100_000_000
MIN_STEP = 0.00001
GLOBE = (-180.0, -90.0, 180.0, 90.0)

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Values = NDArray[Any]
Mask = NDArray[np.bool_]
Bands = Mapping[str, Values]
"""By name."""


def to_micro(degrees: ArrayLike) -> Integers:
    # Two roundings, so that float noise cannot tip a centre that ends in half a millionth.
    return np.asarray(np.rint(np.round(np.asarray(degrees, float) * MICRO, 3)), np.int64)


def wrap_micro(lon: Integers) -> Integers:
    """Bring longitudes into (-180, 180]."""
    return 180 * MICRO - (180 * MICRO - lon) % (360 * MICRO)


class Point(NamedTuple):
    """All that a prompt can hold of one site."""

    lat: float
    lon: float
    place: str = ""


@dataclass(frozen=True, eq=False)
class Points:
    """In millionths of a degree, with longitudes in (-180, 180]."""

    lat: Integers
    lon: Integers
    place: Values | None = None
    """What `{place}` stands for at each, if they have names."""

    @classmethod
    def from_degrees(cls, lat: ArrayLike, lon: ArrayLike) -> Points:
        return cls(np.atleast_1d(to_micro(lat)), wrap_micro(np.atleast_1d(to_micro(lon))))

    def __len__(self) -> int:
        return len(self.lat)

    def __getitem__(self, index: slice | NDArray[Any]) -> Points:
        place = None if self.place is None else self.place[index]
        return Points(self.lat[index], self.lon[index], place)

    def each(self) -> list[Point]:
        texts = [""] * len(self) if self.place is None else self.place.tolist()
        return [Point(*at, text) for at, text in zip(self, texts, strict=True)]

    def __iter__(self) -> Iterator[tuple[float, float]]:
        """Yield each latitude and longitude, in degrees."""
        return zip((self.lat / MICRO).tolist(), (self.lon / MICRO).tolist(), strict=True)


@dataclass(frozen=True)
class Grid:
    """Square cells, north up, in EPSG:4326. Across the antimeridian, `east` exceeds 180.

    Build one from a user's values with `from_bbox`. The constructor checks nothing, because an
    imported grid may overhang a pole or the antimeridian.
    """

    west: float
    north: float
    step: float
    rows: int
    cols: int

    @classmethod
    def from_bbox(cls, bbox: Sequence[float] = GLOBE, step: float = 2) -> Grid:
        west, south, east, north = checked_bounds(bbox)
        if not (math.isfinite(step) and step >= MIN_STEP):
            raise InputError(
                f"A step of {step:g} is no cell size. Give degrees, at least {MIN_STEP:.5f}: "
                "for example --step 2."
            )
        height, width = north - south, east - west
        rows, cols = round(height / step), round(width / step)
        if rows * cols > MAX_CELLS:
            raise InputError(
                f"A step of {step:g} makes {rows * cols:,} cells, and the limit is {MAX_CELLS:,}. "
                "Use a larger --step or a smaller --bbox."
            )
        if not (_divides(step, height) and _divides(step, width)):
            raise InputError(
                f"A step of {step:g} does not divide the box, which is {width:g}° wide and "
                f"{height:g}° high. Try {_what_fits((west, south, east, north), step)}."
            )
        # From the bounds, so that 0.3333333 and 0.33333333 both mean a third.
        return cls(west, north, float(f"{round(height, 9) / rows:.15g}"), rows, cols)

    @property
    def east(self) -> float:
        return round(self.west + self.cols * self.step, 9)

    @property
    def south(self) -> float:
        return round(self.north - self.rows * self.step, 9)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        return self.west, self.south, self.east, self.north

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.cols

    @property
    def size(self) -> int:
        return self.rows * self.cols

    @property
    def wraps(self) -> bool:
        """Whether the last column touches the first."""
        return math.isclose(self.cols * self.step, 360)

    @property
    def is_global(self) -> bool:
        """Whether it covers the globe, or misses only half a cell at an edge."""
        return bool(min(self.cols * self.step / 360, 1) * self.row_areas.sum() / 2 >= 0.99)

    @property
    def transform(self) -> Affine:
        return Affine(self.step, 0, self.west, 0, -self.step, self.north)

    @property
    def lats(self) -> Floats:
        """The centre of each row, from the north."""
        return to_micro(self.north - (np.arange(self.rows) + 0.5) * self.step) / MICRO

    @property
    def lons(self) -> Floats:
        """The centre of each column, from the west and rising, so possibly beyond ±180."""
        return to_micro(self.west + (np.arange(self.cols) + 0.5) * self.step) / MICRO

    @property
    def row_areas(self) -> Floats:
        """The relative area of one cell of each row, clipped at the poles."""
        edges = np.clip(self.north - np.arange(self.rows + 1) * self.step, -90, 90)
        return np.asarray(-np.diff(np.sin(np.radians(edges))))

    @property
    def weights(self) -> Floats:
        """The relative area of each cell, as a view in the grid's shape."""
        return np.broadcast_to(self.row_areas[:, None], self.shape)

    def points(self, cells: ArrayLike) -> Points:
        """The centres of cells, which are numbered `row * cols + col`."""
        row, col = np.divmod(np.asarray(cells, dtype=np.int64), self.cols)
        return Points.from_degrees(
            self.north - (row + 0.5) * self.step, self.west + (col + 0.5) * self.step
        )

    def cells(self, points: Points) -> Integers:
        """The number of the cell that holds each point, or -1 outside the grid."""
        down = np.round((self.north - points.lat / MICRO) / self.step, 9)
        across = np.round((points.lon / MICRO - self.west) % 360 / self.step, 9)
        inside = (down >= 0) & (down <= self.rows) & (across <= self.cols)
        row = np.minimum(down, self.rows - 1).astype(np.int64)
        col = np.minimum(across, self.cols - 1).astype(np.int64)
        return np.where(inside, row * self.cols + col, -1)

    def windows(self, cells: int = 250_000) -> Iterator[range]:
        """Runs of whole rows, each of about so many cells, that cover the grid once."""
        height = max(1, cells // self.cols)
        for top in range(0, self.rows, height):
            yield range(top, min(top + height, self.rows))

    def cells_of(self, rows: range) -> Integers:
        return np.arange(rows.start * self.cols, rows.stop * self.cols, dtype=np.int64)

    def __str__(self) -> str:
        west, south, east, north = self.bounds
        # As a user types a box across the antimeridian.
        east -= 360 * (east > 180 and not self.wraps)
        box = ",".join(f"{edge:.10g}" for edge in (west, south, east, north))
        return f"{self.step:g}° over {'the globe' if self.bounds == GLOBE else box}"


def in_box(points: Points, bbox: Sequence[float]) -> Mask:
    """Its edges belong to it."""
    west, south, east, north = to_micro(checked_bounds(bbox)).tolist()
    across = (points.lon - west) % (360 * MICRO) <= east - west
    return np.asarray(across & (south <= points.lat) & (points.lat <= north))


def checked_bounds(bbox: Sequence[float]) -> tuple[float, float, float, float]:
    shown = ",".join(f"{edge:g}" for edge in bbox)
    if len(bbox) != 4 or not all(map(math.isfinite, bbox)):
        raise InputError(f"The box {shown} is not four numbers. Give west,south,east,north.")
    west, south, east, north = map(float, bbox)
    if south >= north:
        raise InputError(
            f"The box {shown} is upside down or flat: its south, {south:g}, is not below its "
            f"north, {north:g}. Give west,south,east,north."
        )
    if south < -90 or north > 90:
        raise InputError(
            f"The box {shown} passes a pole. Give west,south,east,north, with latitudes within ±90."
        )
    if east < west:
        east += 360
    if not (-180 <= west <= 360 and 0 < east - west <= 360):
        raise InputError(
            f"The box {shown} has no width or leaves the globe. Give west,south,east,north, with "
            "longitudes within ±180; a west above the east crosses the antimeridian."
        )
    turn = 360 if west >= 180 else 0
    return west - turn, south, east - turn, north


def _divides(step: float, length: float) -> bool:
    count = length / step
    return round(count) >= 1 and abs(count - round(count)) < min(0.01, 1e-6 * count)


def _what_fits(bounds: tuple[float, float, float, float], step: float) -> str:
    """Flags that would work, and would not multiply the requests."""
    west, south, east, north = bounds
    steps = " or ".join(f"{one:g}" for one in _near_steps(step, north - south, east - west))
    if _divides(step, 180):
        return ", or --step ".join(filter(None, [_box_round(bounds, step), steps]))
    if steps:
        return f"--step {steps}"
    other = (_near_steps(min(step, 90), 180, 360) or [MIN_STEP])[0]
    return f"--step {other:g} {_box_round(bounds, other)}"


def _near_steps(step: float, height: float, width: float) -> list[float]:
    round_steps = {round(n * 10.0**power, 5) for n in range(1, 100) for power in range(-5, 1)}
    near = {s for s in round_steps if step / 3 < s < 2 * step}
    if height * width > 4 * step**2:
        near = {s for s in near if s >= step / 2}
    fitting = {s for s in near if _divides(s, height) and _divides(s, width)}
    whole = {s for s in fitting if s.is_integer()} if step >= 1 else set()
    return sorted(sorted(whole or fitting, key=lambda s: abs(math.log(s / step)))[:2])


def _box_round(bounds: tuple[float, float, float, float], step: float) -> str:
    """On the cells of the globe, so that the two maps share their answers."""
    step = 180 / round(180 / step)
    corner = np.array(GLOBE[:2] * 2)
    cells = np.round((np.array(bounds) - corner) / step, 6)
    west, south, east, north = corner + step * np.r_[np.floor(cells[:2]), np.ceil(cells[2:])]
    if east - west >= 360:
        west, east = -180, 180
    edges = west, south, east - 360 * (east > 180), north
    return f"--bbox={','.join(f'{round(edge, 8) + 0:.11g}' for edge in edges)}"
