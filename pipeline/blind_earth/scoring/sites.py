"""Where a map was asked, as flat arrays. Scores need to know no more of it than this."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from blind_earth.grid import MICRO, Floats, Grid, Integers, Mask, Points, Values
from blind_earth.places import Layout, Places
from blind_earth.scoring.bootstrap import Bootstrap

BLOCKS = 72
"""On the globe, that is 30° by 30°."""

_MOST_BANDS = 90


@dataclass(frozen=True, eq=False)
class Sites:
    """Some cells of a grid, or some places of a table, in the order of their numbers."""

    grid: Layout
    cells: Mask

    @classmethod
    def of(cls, grid: Layout) -> Sites:
        return cls(grid, np.ones(grid.shape, bool))

    def __getitem__(self, chosen: Mask) -> Sites:
        cells = self.cells.copy()
        cells[self.cells] = chosen
        return Sites(self.grid, cells)

    def __len__(self) -> int:
        return int(np.count_nonzero(self.cells))

    def take(self, whole: Values) -> Values:
        """Their values, from an array of the grid's shape."""
        return np.asarray(whole[self.cells])

    @cached_property
    def weights(self) -> Floats:
        """The area that each stands for. Places all count alike."""
        return self.take(self.grid.weights)

    @property
    def area(self) -> float:
        return float(self.grid.weights.sum(where=self.cells))

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap.of(self.take(blocks_of(self.grid)), self.weights)

    @property
    def rows(self) -> Integers:
        """The number of each one's band of latitude."""
        if isinstance(self.grid, Grid):
            return np.repeat(np.arange(self.grid.rows), self.cells.sum(axis=1))
        # A baseline is fitted to each band, so it must hold many places.
        lat, count = self.grid.lat, min(_MOST_BANDS, math.isqrt(self.grid.size))
        edges = np.quantile(lat, np.arange(1, count) / count)
        return self.take(np.searchsorted(edges, lat))

    @property
    def quadrants(self) -> Integers:
        """Each one's pair of hemispheres, from 0 to 3. Zero is north and east, as in prompts."""
        if isinstance(self.grid, Places):
            return self.take(2 * (self.grid.lat < 0) + (self.grid.lon < 0))
        west = self.grid.lons % 360 > 180
        return self.take(np.add.outer(2 * (self.grid.lats < 0), west))

    @property
    def points(self) -> Points:
        return self.grid.points(np.flatnonzero(self.cells))


def spread(values: Values, chosen: Mask) -> Values:
    """From the values of the chosen sites to those of all, with NaN for the others."""
    whole = np.full((*values.shape[:-1], len(chosen)), np.nan, np.float32)
    whole[..., chosen] = values
    return whole


def blocks_of(grid: Layout) -> Integers:
    """The number of each site's block, as an array of the grid's shape."""
    if isinstance(grid, Places):
        return _blocks_of_places(grid)
    down = min(grid.rows, BLOCKS, max(1, round(math.sqrt(BLOCKS * grid.rows / grid.cols))))
    across = min(grid.cols, max(1, round(BLOCKS / down)))
    rows = np.arange(grid.rows) * down // grid.rows
    return np.add.outer(rows * across, np.arange(grid.cols) * across // grid.cols)


def _blocks_of_places(places: Places) -> Integers:
    """Those of a grid over their box, which crosses the antimeridian if it is smaller so."""
    south, east = (
        places.lat.max() - places.lat,
        min(places.lon, places.lon % (360 * MICRO), key=np.ptp),
    )
    east = east - east.min()
    height, width = int(south.max()) + 1, int(east.max()) + 1
    down = min(BLOCKS, max(1, round(math.sqrt(BLOCKS * height / width))))
    across = max(1, round(BLOCKS / down))
    return np.asarray(south * down // height * across + east * across // width)


def cell_areas(grid: Grid) -> Floats:
    """Each cell's share of the grid's area."""
    areas = grid.row_areas.repeat(grid.cols)
    return areas / float(areas.sum())
