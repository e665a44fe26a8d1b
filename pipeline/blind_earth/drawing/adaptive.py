"""Choosing the cells worth asking, from the model's own answers alone."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blind_earth.answers.records import Answers, Status
from blind_earth.drawing.tiles import lattice
from blind_earth.grid import Floats, Grid, Integers
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.places import Layout

MAX_CELLS = 10_000_000
"""Refinement holds the whole grid in memory."""
CHECKED_CELLS = 200


@dataclass(frozen=True)
class Check:
    """How often inferred cells got the answer that the model gave when it was asked after all."""

    checked: int
    right: int
    low: float
    high: float
    """The 95% Wilson interval."""
    within: str
    """The kind's `tolerance`."""

    @classmethod
    def of(cls, checked: int, right: int, within: str = "") -> Check:
        z = 1.959964
        centre = (right + z * z / 2) / (checked + z * z)
        spread = z * math.sqrt(right * (checked - right) / checked + z * z / 4) / (checked + z * z)
        return cls(checked, right, max(0.0, centre - spread), min(1.0, centre + spread), within)

    def remark(self, inferred: int) -> str:
        within = self.within and f" to within {self.within}"
        return (
            f"{inferred:,} cells are inferred. Of {self.checked} more that were inferred and then "
            f"asked, {self.right} had the right answer{within} (95% interval {self.low:.1%} "
            f"to {self.high:.1%})."
        )


def first_stride(grid: Layout) -> int:
    """Wider on larger grids, where features span more cells: 4 on the 2° globe, 8 from 1°."""
    longest = max(grid.shape)
    return 8 if longest >= 360 else 4 if longest >= 64 else 2


class Refinement:
    """Asks a lattice, then halves the blocks whose corners disagree or are unsure.

    It reads only the cells that it chose, so what else the ledger holds cannot change its course.
    """

    def __init__(
        self,
        grid: Grid,
        kind: AnswerKind,
        read: Callable[[Integers], Answers],
        inside: NDArray[np.bool_] | None = None,
    ) -> None:
        self._inside = np.ones(grid.shape, bool) if inside is None else inside
        self._grid, self._kind, self._read = grid, kind, read
        self._values = np.full((len(kind.inferable_bands), *grid.shape), np.nan, np.float32)
        self._by_cell = self._values.reshape(-1, grid.size)
        self._sampled = False
        self.inferred = np.zeros(grid.shape, bool)

    def rounds(self) -> Iterator[Integers]:
        """Yield cells, most doubtful first. Their answers are read when the next round is due."""
        stride = first_stride(self._grid)
        rows, cols = self._nodes(stride)
        cells = np.random.default_rng(0).permutation(self._numbers(rows, cols).ravel())
        while True:
            yield cells
            bands = self._kind.bands(self._read(cells))
            self._by_cell[:, cells] = self._estimates(bands)
            self._sampled |= bool((bands["samples"] > 0).any())
            if stride == first_stride(self._grid):
                # Later rounds favour the rough parts of the map.
                self._kind = self._kind.among(self._by_cell[0, cells])
            if stride == 1:
                return
            cells = self._halve(stride)
            stride //= 2

    def sample(self) -> Integers:
        """The inferred cells to ask after all. The check does without a few that have failed."""
        cells = np.flatnonzero(self.inferred)
        size = min(len(cells), CHECKED_CELLS, max(20, len(cells) // 10))
        chosen = np.random.default_rng(0).choice(cells, size, replace=False)
        stored = self._read(chosen)
        failed = stored.status == Status.FAILED
        # If most have failed, that was an outage, and they are worth asking again.
        return chosen[~failed] if failed.sum() <= stored.answered.sum() else chosen

    def check(self) -> Check | None:
        cells = self.sample()
        said = self._estimates(self._kind.bands(self._read(cells)))
        right = self._kind.agree(said, self._by_cell[:, cells])[~np.isnan(said[0])]
        return Check.of(len(right), int(right.sum()), self._kind.tolerance) if len(right) else None

    def guesses(self, cells: Integers) -> tuple[NDArray[np.bool_], dict[str, Floats]]:
        """Which of some cells are inferred, and their bands."""
        bands = self._kind.inferred_bands(self._by_cell[:, cells], self._sampled)
        return self.inferred.ravel()[cells], bands

    def _estimates(self, bands: dict[str, Floats]) -> Floats:
        return np.stack([bands[name] for name in self._kind.inferable_bands])

    def _nodes(self, stride: int) -> tuple[Integers, Integers]:
        rows, cols = self._grid.shape
        ends = np.array([] if self._grid.wraps else [0, cols - 1], np.int64)
        edge_rows = np.union1d(lattice(rows, stride), [0, rows - 1])
        return edge_rows, np.union1d(lattice(cols, stride), ends)

    def _numbers(self, rows: Integers, cols: Integers) -> Integers:
        return rows[:, None] * self._grid.cols + cols

    def _halve(self, stride: int) -> Integers:
        """Infer the new nodes of the sure blocks, and return those of the doubtful ones."""
        (old_rows, old_cols), (rows, cols) = self._nodes(stride), self._nodes(stride // 2)
        new = ~(np.isin(rows, old_rows)[:, None] & np.isin(cols, old_cols))
        corners = self._values[:, old_rows][:, :, old_cols]
        if self._grid.wraps:
            turn = self._grid.cols
            old_cols = np.concatenate([old_cols[-1:] - turn, old_cols, old_cols[:1] + turn])
            corners = np.concatenate([corners[..., -1:], corners, corners[..., :1]], axis=2)
        guess = _between(_between(corners, old_rows, rows, 1), old_cols, cols, 2)
        # A node on a block's edge lies in the blocks on both sides of it.
        low, high = (
            _around(_around(corners, old_rows, rows, 1, pick), old_cols, cols, 2, pick)
            for pick in (np.minimum, np.maximum)
        )
        sure = self._kind.is_sure(low, high) & self._inside[np.ix_(rows, cols)]
        numbers = self._numbers(rows, cols)
        self._by_cell[:, numbers[new & sure]] = guess[:, new & sure]
        self.inferred.ravel()[numbers[new & sure]] = True
        certainty = self._kind.certainty(guess[:, new & ~sure])
        # Shuffled first, so that equal doubt is not settled from the north down.
        order = np.random.default_rng(stride).permutation(len(certainty))
        return np.asarray(numbers[new & ~sure][order[np.argsort(certainty[order], kind="stable")]])


Values = NDArray[np.float32]


def _between(values: Values, known: Integers, wanted: Integers, axis: int) -> Values:
    """Interpolate linearly along one axis."""
    place = np.interp(wanted, known, np.arange(len(known)))
    before, after = np.floor(place).astype(int), np.ceil(place).astype(int)
    weight = (place - before).astype(np.float32).reshape([-1] + [1] * (values.ndim - axis - 1))
    return np.asarray(values.take(before, axis) * (1 - weight) + values.take(after, axis) * weight)


def _around(values: Values, known: Integers, wanted: Integers, axis: int, pick: np.ufunc) -> Values:
    """The least or greatest corner of the blocks that touch each wanted place. NaN spreads."""
    middle = np.searchsorted(known, wanted, "left")
    before = (middle - 1).clip(min=0)
    after = np.searchsorted(known, wanted, "right").clip(max=len(known) - 1)
    ends = pick(values.take(before, axis), values.take(after, axis))
    return np.asarray(pick(ends, values.take(middle, axis)))
