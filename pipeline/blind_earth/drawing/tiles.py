"""The order in which cells are asked, and cutting them into tiles."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from blind_earth.grid import Integers
from blind_earth.places import Layout, Places

SKETCH_CELLS = 300
"""About the fewest cells that show continents."""
_BATCH_CELLS = 20_000


@dataclass(frozen=True, eq=False)
class Tile:
    """Cells that need asking, with the draws that each one lacks."""

    cells: Integers
    draws: Integers
    attempt: int = 0
    failed_before: bool = False
    is_control: bool = False
    """It only shows whether the model still answers. Nothing of it is stored."""

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, index: slice | NDArray[np.bool_]) -> Tile:
        return replace(self, cells=self.cells[index], draws=self.draws[index])


class TileQueue:
    """Cuts a lazy stream of blocks into tiles. What is put back goes first."""

    def __init__(self, blocks: Iterable[Tile]) -> None:
        self._blocks = iter(blocks)
        self._waiting: deque[Tile] = deque()

    def __bool__(self) -> bool:
        while not self._waiting:
            if (block := next(self._blocks, None)) is None:
                return False
            self.put_back(block)
        return True

    def take(self, size: int) -> Tile | None:
        if not self:
            return None
        block = self._waiting.popleft()
        if block.is_control:
            return block
        self.put_back(block[size:])
        return block[:size]

    def put_back(self, tile: Tile) -> None:
        if len(tile):
            self._waiting.appendleft(tile)


def by_rows(grid: Layout) -> Iterator[Integers]:
    """Row after row, as a row's prompts share most of their tokens."""
    return map(grid.cells_of, grid.windows(_BATCH_CELLS))


def lattice(length: int, stride: int) -> Integers:
    """Every so-manieth row or column, from the middle. Halving the stride keeps them all."""
    return np.arange(length // 2 % stride, length, stride, dtype=np.int64)


def strides(grid: Layout) -> list[int]:
    """From one that picks a few cells, halving down to 1."""
    side = math.isqrt(grid.size) if isinstance(grid, Places) else max(grid.shape)
    return [2**power for power in range(max(1, side.bit_length() - 2))][::-1]


def sketch_strides(grid: Layout) -> list[int]:
    return [s for s in strides(grid) if s > 1 and grid.size / s**2 <= SKETCH_CELLS]


def one_pass(grid: Layout, stride: int) -> Iterator[Integers]:
    """The cells that a stride adds to the coarser passes, spread evenly wherever it is cut off."""
    if isinstance(grid, Places):
        # A table may be sorted by country, so a part of it would leave most of the globe empty.
        order = np.random.default_rng(0).permutation(grid.size)
        start = 0 if stride == strides(grid)[0] else grid.size // (2 * stride) ** 2
        own = order[start : grid.size // stride**2]
        yield from np.array_split(own, len(own) // _BATCH_CELLS + 1)
        return
    random = np.random.default_rng(stride)
    rows, cols = random.permutation(lattice(grid.rows, stride)), lattice(grid.cols, stride)
    coarser_rows, coarser_cols = lattice(grid.rows, 2 * stride), lattice(grid.cols, 2 * stride)
    height = max(1, _BATCH_CELLS // len(cols))
    for top in range(0, len(rows), height):
        some = rows[top : top + height, None]
        known = np.isin(some, coarser_rows) & np.isin(cols, coarser_cols)
        new = ~known | (stride == strides(grid)[0])
        yield random.permutation((some * grid.cols + cols)[new])


def rows_coarse_to_fine(grid: Layout) -> Iterator[Integers]:
    """Whole rows, each far from those before it, so that any first few span the globe."""
    if isinstance(grid, Places):
        # They share no latitudes, so one block lets a worker have full tiles.
        yield from np.array_split(
            np.concatenate(list(coarse_to_fine(grid))), grid.size // _BATCH_CELLS + 1
        )
        return
    bits = max(1, (grid.rows - 1).bit_length())
    # Counting with the bits reversed goes 0, 1/2, 1/4, 3/4, 1/8 and so on.
    reversed_bits = sum((np.arange(2**bits) >> bit & 1) << (bits - 1 - bit) for bit in range(bits))
    spread = (np.asarray(reversed_bits) * grid.rows // 2**bits + grid.rows // 6) % grid.rows
    rows = spread[np.sort(np.unique(spread, return_index=True)[1])]
    height = max(1, _BATCH_CELLS // grid.cols)
    for top in range(0, grid.rows, height):
        yield (rows[top : top + height, None] * grid.cols + np.arange(grid.cols)).ravel()


def coarse_to_fine(grid: Layout) -> Iterator[Integers]:
    for stride in strides(grid):
        yield from one_pass(grid, stride)


ORDERS = {
    "rows": by_rows,
    "rows, coarse to fine": rows_coarse_to_fine,
    "coarse to fine": coarse_to_fine,
}
