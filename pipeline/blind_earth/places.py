"""A table of places: what a map is asked at, if that is no grid."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, wraps
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from blind_earth.grid import MICRO, Floats, Grid, Integers, Mask, Points, Values
from blind_earth.text import counted

MAX_PLACES = 1_000_000
MAX_PLACE_BYTES = 300
"""Of what `{place}` stands for, in UTF-8. It bounds what a request can cost."""

EVEN, TOWNS = "even:", "towns:"
FEWEST_LIKE_A_GRID = 400
"""So many even points tell as much of their region as a grid does."""


def is_built_in(points: str) -> bool:
    """Whether `--points` names no file."""
    return points.strip().lower().startswith((EVEN, TOWNS))


@dataclass(frozen=True, eq=False)
class Places:
    """It has what a `Grid` has for finding sites, with one place in each row.

    Two are equal if they have the same positions and names, in the same order.
    """

    lat: Integers
    lon: Integers
    """As in `Points`."""
    names: Values
    """An array of str objects, which are empty where a place has no name."""
    source: str
    """even:N, towns:N or a file's name. Never a path."""
    countries: Values | None = None
    """Like `names`. A map keeps them only if its prompts held them."""

    @property
    def size(self) -> int:
        return len(self.lat)

    @property
    def rows(self) -> int:
        return self.size

    @property
    def shape(self) -> tuple[int]:
        return (self.size,)

    @property
    def weights(self) -> Floats:
        return np.ones(self.size)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        west, south, east, north = self.lon.min(), self.lat.min(), self.lon.max(), self.lat.max()
        return int(west) / MICRO, int(south) / MICRO, int(east) / MICRO, int(north) / MICRO

    @property
    def is_like_a_grid(self) -> bool:
        return is_regular(self) and self.size >= FEWEST_LIKE_A_GRID

    @property
    def is_global(self) -> bool:
        """Whether they stand for the whole globe, as its grids do."""
        return self.is_like_a_grid and self.source == f"{EVEN}{self.size}"

    @cached_property
    def texts(self) -> Values:
        """What `{place}` stands for."""
        if self.countries is None:
            return self.names
        pairs = zip(self.names.tolist(), self.countries.tolist(), strict=True)
        return np.array([", ".join(filter(None, pair)) for pair in pairs], object)

    def points(self, cells: ArrayLike) -> Points:
        """Of the places in these rows."""
        rows = np.asarray(cells, np.int64)
        return Points(self.lat[rows], self.lon[rows], self.texts[rows])

    def windows(self, cells: int = 250_000) -> Iterator[range]:
        for top in range(0, self.size, max(1, cells)):
            yield range(top, min(top + max(1, cells), self.size))

    def cells_of(self, rows: range) -> Integers:
        return np.arange(rows.start, rows.stop, dtype=np.int64)

    def __getitem__(self, chosen: Mask | Integers) -> Places:
        return replace(
            self,
            lat=self.lat[chosen],
            lon=self.lon[chosen],
            names=self.names[chosen],
            countries=None if self.countries is None else self.countries[chosen],
        )

    @cached_property
    def digest(self) -> str:
        """The same for equal tables."""
        positions = np.array([self.lat, self.lon], "<i8").tobytes()
        return hashlib.sha256(positions + "\0".join(self.names.tolist()).encode()).hexdigest()

    @cached_property
    def set_digest(self) -> str:
        """The same for the same places in any order."""
        return self[np.lexsort((self.names, self.lon, self.lat))].digest

    @cached_property
    def provenance(self) -> tuple[str, str | None]:
        """What equal tables may differ in."""
        return self.source, None if self.countries is None else "\0".join(self.countries.tolist())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Places) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"Places({self.source!r}, {self.digest[:12]})"

    def __str__(self) -> str:
        own = {f"{EVEN}{self.size}": "even point", f"{TOWNS}{self.size}": "town"}.get(self.source)
        return counted(self.size, own) if own else f"{counted(self.size, 'place')} of {self.source}"


Layout = Grid | Places
"""Where a map is asked. As in an experiment file, it goes by the name `grid` in either case."""
_Function = TypeVar("_Function", bound=Callable[..., Any])


def is_regular(grid: Layout) -> bool:
    """Whether a rule laid out its sites. Others were chosen, and may lie just off their land."""
    return isinstance(grid, Grid) or grid.source.startswith(EVEN)


def cached_with_provenance(function: _Function) -> _Function:
    """In place of `lru_cache`, where the source or the countries of places count."""
    cached = lru_cache(8)(lambda _, *given: function(*given))

    @wraps(function)
    def call(*given: Any) -> Any:
        return cached(tuple(one.provenance for one in given if isinstance(one, Places)), *given)

    return cast(_Function, call)
