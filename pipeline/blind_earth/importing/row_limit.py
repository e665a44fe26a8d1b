"""Counting a source's rows before it is held in memory, as a small gzip can hold very many."""

from pathlib import Path

import numpy as np

from blind_earth.errors import InputError
from blind_earth.grid import MAX_CELLS

MAX_ROWS = MAX_CELLS
_HEADER_ROWS = 200


def holds_too_many(path: Path, marks: bytes) -> bool:
    """Whether any of these bytes, each of which stands for a row, comes too often."""
    most, counts = MAX_ROWS + _HEADER_ROWS, np.zeros(len(marks), np.int64)
    if path.stat().st_size <= most:
        return False
    with path.open("rb") as file:
        while counts.max() <= most and len(block := np.frombuffer(file.read(1 << 20), np.uint8)):
            counts += [np.count_nonzero(block == mark) for mark in marks]
    return bool(counts.max() > most)


def too_many_rows() -> InputError:
    return InputError(
        f"It has over {MAX_ROWS:,} rows, the limit. Give each point once, and one model to a file."
    )
