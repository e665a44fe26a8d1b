"""Reading one cell of a table, as programs and spreadsheets write it."""

from __future__ import annotations

import math
import re
import unicodedata
from typing import Any

_MISSING = {"", "-", "--", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n"}
_DASHES = str.maketrans(dict.fromkeys("−–—‐‑", "-"))
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|[+-]?inf(inity)?")


def text(cell: Any) -> str:
    """Without padding, invisible marks, or the wrapping that keeps a spreadsheet's cell text."""
    plain = unicodedata.normalize("NFKC", "" if cell is None else str(cell).replace("º", "°"))
    plain = re.sub("[\u200b-\u200f\u2060\ufeff\x1a]", "", plain).translate(_DASHES).strip()
    return re.sub(r'^="(.*)"$', r"\1", plain).strip("'\"‘’“” ")


def word(cell: Any) -> str:
    """For matching: in lower case, and empty if the cell stands for a missing value."""
    folded = text(cell).casefold()
    return "" if folded in _MISSING else folded


def column_key(name: Any) -> str:
    """`P(Land)`, `p land` and `pLand` are one name, and so are `Lat (°)` and `lat`."""
    bare = re.sub(r"\s*[(\[](°|deg).*|[ _]deg(rees)?$", "", text(name).casefold())
    return re.sub(r"[\W_]+", "", bare)


def number(cell: Any, hemispheres: str = "") -> float:
    """NaN for a missing value, and ValueError for what is no number.

    `hemispheres` is the positive letter, then the negative: `ns` or `ew`.
    """
    written = word(cell)
    if not written:
        return math.nan
    factor = 1.0
    if hemispheres:
        written = re.sub(r"\s*°\s*", "", written)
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
    if not _NUMBER.fullmatch(written):
        raise ValueError(cell)
    return float(written) * factor
