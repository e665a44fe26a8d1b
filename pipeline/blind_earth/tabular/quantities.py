"""Columns of numbers that may pass 1,000, in which a comma or a point may group the digits."""

import math
import re
from functools import partial

import numpy as np
import pandas as pd

from blind_earth.answers.numbers import unit_key
from blind_earth.grid import Floats, Mask, Values
from blind_earth.tabular.cells import as_text, numbers, read_each, text, word
from blind_earth.tabular.table import Rows

_GROUPED = r"[1-9]\d?(?:\d|(?:{0}\d\d)+)?(?:{0}\d\d\d)+"
_EITHER = r"\D*[1-9]\d{0,2}[.,]\d{3}([^\d.,].*)?"
"""Thousands or a fraction."""
_WRITTEN = re.compile(r"(\(?)([+-]?)\s*((?:[\d.,]|[ '’](?=\d))+)([eE][+-]?\d+)?([)-]?)\s*(.*)")
_FILLS = (-9999, -9999.9, -9999.99, -99999, -999999, -32767, -32768)
"""What stands for a gap in many files."""
_SMALL_FILLS = (-999, -999.9, -999.99, -99.9, -99.99)
"""These may well be answers."""


def is_fill(values: Values) -> Mask:
    """Of a flat array. A small one counts only if it is commoner than all other values near it."""
    found = np.zeros(len(values), bool)
    low = values[is_low := values < -99]
    for fill in (*_FILLS, *_SMALL_FILLS):
        same = np.abs(low - fill) <= -1e-7 * fill
        if fill in _FILLS or 2 * same.sum() > (np.abs(low - fill) < -0.01 * fill).sum():
            found[is_low] |= same
    return found


def quantities(cells: pd.Series, unit: str = "", mark: str | None = None) -> tuple[Floats, Mask]:
    """A column's numbers, and where it holds something else or may be read in two ways.

    A cell may name the unit. The table's decimal `mark` counts if the column shows none.
    """
    if cells.dtype.kind in "fiu":
        return numbers(cells)
    texts = as_text(cells).astype("string[pyarrow]")
    mark = _mark_of(cells) or mark
    # Among fractions of three places, a program would write few whole numbers.
    if not mark and texts.str.fullmatch(r"\s*-?\d{1,3}\s*").any():
        mark = "."
    plain = texts.str.fullmatch(r"-?\d+" if mark == "," else r"-?\d+(\.\d+)?").to_numpy(bool)
    values, unread = np.full(len(cells), np.nan), np.zeros(len(cells), bool)
    values[plain] = texts[plain].astype("float64[pyarrow]").to_numpy(float)
    found = read_each(cells[~plain], partial(_quantity, mark=mark, unit=unit))
    values[~plain], unread[~plain] = found, [value is None for value in found]
    return values, unread


def decimal_mark(rows: Rows) -> str | None:
    """That of a table, as its coordinates show it."""
    return _mark_of(rows.cells["lat"]) or _mark_of(rows.cells["lon"])


def _mark_of(cells: pd.Series) -> str | None:
    """The one that most of its first telling cells show."""
    if cells.dtype.kind in "fiu":
        return None
    texts = as_text(cells).astype("string[pyarrow]")
    marked = texts[texts.str.contains(r"\d[.,]\d") & ~texts.str.fullmatch(_EITHER)]
    votes = []
    for written in marked[:1000]:
        *others, last = re.findall(r"\d([.,])(?=\d)", written)
        votes.append(last if last not in others else "." if last == "," else ",")
    return max(".,", key=votes.count) if votes else None


def _quantity(cell: str, mark: str | None, unit: str) -> float | None:
    if not word(cell):
        return math.nan
    # Some programs wrap each value in a list of one.
    if not (parts := _WRITTEN.fullmatch(text(cell).strip("[]"))):
        return None
    opening, sign, digits, power, closing, named = parts.groups("")
    if (named and unit_key(named) != unit_key(unit)) or bool(opening) != (closing == ")"):
        return None
    if not mark and "," in digits:
        return None
    whole, _, fraction = digits.partition(mark or ".")
    if re.fullmatch(_GROUPED.format(r"[., '’]"), whole):
        whole = re.sub(r"\D", "", whole)
    elif not fraction:
        # A stray cell with the other mark, which cannot be one of thousands.
        whole, _, fraction = whole.replace(",", ".").partition(".")
    if not (whole + fraction).isdecimal():
        return None
    return float(f"{'-' if closing else sign}{whole or 0}.{fraction or 0}{power}")
