"""Reading the words and numbers in a table's cells, as programs and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from blind_earth.grid import Floats
from blind_earth.text import printable

_MISSING = {"", "-", "--", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n"}
_DASHES = str.maketrans(dict.fromkeys("−–—‐‑", "-"))
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|[+-]?inf(inity)?")
_DEGREES = re.compile(
    r"([nsew]?)\s*(-?)(\d+)\s*°\s*([0-5]?\d(?:[.,]\d+)?)"
    r"(?:\s*['′’]\s*(?:([0-5]?\d(?:[.,]\d+)?)\s*[\"”'′’]*)?)?\s*([nsew]?)"
)
_EDGES = " \t\r\n\xa0\u200b\u200e\u200f\u202a\u202b\u202c\u2060\ufeff\x1a"


def text(cell: Any) -> str:
    """Without padding, invisible marks, or the wrapping that keeps a spreadsheet's cell text."""
    # The degree sign has a lookalike, and gains a letter in a file that mixes encodings.
    plain = unicodedata.normalize("NFKC", "" if cell is None else re.sub("º|Â°", "°", str(cell)))
    plain = re.sub("[\u200b-\u200f\u2060\ufeff\x1a]", "", plain).translate(_DASHES).strip()
    return re.sub(r'^="(.*)"$', r"\1", plain).strip("'\"‘’“” ")


def name_text(cell: str) -> str:
    """As it is spelt, without padding or what keeps a spreadsheet from taking it for a number."""
    if (plain := cell.strip(_EDGES)).startswith(("=", "'")):
        plain = re.sub(r"""^="(.*)"$|^'(?=[-=+@])""", r"\1", plain)
    return printable(unicodedata.normalize("NFC", plain))


def field_text(value: Any) -> str:
    """Of a vector file's field, or of its name."""
    # Whole numbers come as floats if their column has a gap.
    written = f"{value:.15g}" if isinstance(value, float) else str(value)
    # A shapefile without a .cpg is read as Latin-1, though most are UTF-8.
    with suppress(UnicodeError):
        return written.encode("latin-1").decode()
    return written


def word(cell: Any) -> str:
    """For matching: in lower case, and empty if the cell stands for a missing value."""
    folded = text(cell).casefold()
    return "" if folded in _MISSING else folded


def column_key(name: Any) -> str:
    """`P(Land)`, `p land` and `pLand` are one name, and so are `Lat (°)` and `lat`."""
    bare = re.sub(r"\s*[(\[](°|deg).*|[ _]deg(rees)?$", "", text(name).casefold())
    return re.sub(r"[\W_]+", "", bare)


def number(cell: Any, hemispheres: str = "") -> float | None:
    """NaN for a missing value, and None for what is no number.

    `hemispheres` is the positive letter, then the negative: `ns` or `ew`.
    """
    written = word(cell)
    if not written:
        return math.nan
    factor = 1.0
    if hemispheres:
        if parts := _DEGREES.fullmatch(written):
            before, sign, *each, after = (one.replace(",", ".") for one in parts.groups("0"))
            degrees = sum(float(one) / 60**place for place, one in enumerate(each))
            written = f"{before}{sign}{degrees:.9f}{after}"
        written = re.sub(r"\s*°\s*(?!\s*\d)", "", written)
        if side := re.fullmatch(rf"([{hemispheres}])\s*([\d.,]+)", written):
            letter, written = side.groups()
            factor = 1 if letter == hemispheres[0] else -1
        elif side := re.fullmatch(rf"([\d.,]+)\s*([{hemispheres}])", written):
            written, letter = side.groups()
            factor = 1 if letter == hemispheres[0] else -1
    elif written.endswith("%"):
        written, factor = written[:-1].strip(), 0.01
    if negative := re.fullmatch(r"\(([\d.,]+)\)|([\d.,]+)-", written):
        written = f"-{negative[1] or negative[2]}"
    # No coordinate or probability reaches 1,000, so a comma can only be a decimal one.
    written = written.replace(",", ".")
    return float(written) * factor if _NUMBER.fullmatch(written) else None


def as_text(cells: pd.Series) -> pd.Series:
    """With an empty text for a missing value."""
    written = map(str, cells.astype(object).to_numpy(na_value=""))
    return pd.Series(list(written), cells.index, object)


def read_each(cells: pd.Series, read: Callable[[str], Any]) -> NDArray[Any]:
    """`read` of each cell's text, called once for each distinct text."""
    return np.array(list(map(cache(read), as_text(cells).tolist())), object)


def numbers(cells: pd.Series, hemispheres: str = "") -> tuple[Floats, NDArray[np.bool_]]:
    """A column's numbers, and where it holds something that is no number."""
    unread = np.zeros(len(cells), bool)
    with suppress(ValueError, TypeError, OverflowError, NotImplementedError):
        if cells.dtype == object or cells.dtype.type is list:
            # Some programs wrap each value in a list of one.
            return np.array(cells.tolist(), float).reshape(len(cells)), unread
        return np.array(cells.astype("float64[pyarrow]").to_numpy(na_value=np.nan), float), unread
    # pandas reads the plain numbers among the rest, many times faster than `number` would.
    values = np.array(pd.to_numeric(as_text(cells).str.replace(",", "."), errors="coerce"), float)
    others = np.isnan(values)
    found = read_each(cells[others], partial(number, hemispheres=hemispheres))
    values[others], unread[others] = found, [value is None for value in found]
    return values, unread
