"""CSV, JSON Lines and Parquet, as batches of raw cells that remember their row numbers."""

from __future__ import annotations

import codecs
import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from blind_earth.errors import InputError
from blind_earth.grid import Integers
from blind_earth.importing.cells import column_key, word

BATCH = 100_000
HEADER_WITHIN = 200
_DELIMITERS = ",;\t| "
_REMARKS = ("#", "//", "```")

Batch = tuple[Integers, list[Sequence[Any]]]
"""Row numbers, and the cells of each column asked for."""


@dataclass(frozen=True)
class Table:
    columns: list[str]
    read: Callable[[Sequence[int]], Iterable[Batch]]
    """Takes the positions of the columns wanted."""


def open_table(path: Path, is_header: Callable[[Sequence[str]], bool]) -> Table:
    """Tell the format by the content. In CSV, the header is the first line that `is_header`."""
    with path.open("rb") as file:
        start = file.read(1 << 16)
    if start.startswith(b"PAR1"):
        return _parquet(path)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError("It is a workbook or a zip archive. Save the table in it as CSV.")
    encoding = _encoding(start)
    opening = start.decode(encoding, errors="replace").lstrip("\ufeff \t\r\n")
    if opening.count("\0") > 2:
        raise InputError("It is not text. Give CSV, JSON Lines, Parquet or a GeoTIFF.")
    if re.match(r"<(!doctype|html|\?xml)", opening, re.IGNORECASE):
        raise InputError("It is a web page, not a table. On GitHub, use the file's Raw address.")
    if re.match(r"((#|//|```).*\n\s*)*(\[\s*)?\{", opening):
        return _json(path, encoding, whole=opening.startswith("["))
    return _delimited(path, encoding, is_header)


def _encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    for encoding, high_bytes in (("utf-16-le", start[1::2]), ("utf-16-be", start[::2])):
        if high_bytes.count(0) > 0.4 * len(start):
            return encoding
    return "utf-8-sig"


def _as_windows_text(error: UnicodeError) -> tuple[str, int]:
    """What is not UTF-8 came from Excel on Windows, as a rule."""
    if not isinstance(error, UnicodeDecodeError):
        raise error
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("blind-earth", _as_windows_text)


def _lines(path: Path, encoding: str) -> Iterator[str]:
    with path.open(encoding=encoding, errors="blind-earth") as file:
        yield from file


def _batches(rows: Iterator[tuple[int, list[Any]]]) -> Iterator[Batch]:
    while batch := list(islice(rows, BATCH)):
        numbers, cells = zip(*batch, strict=True)
        yield np.array(numbers), list(zip(*cells, strict=True))


def _delimited(path: Path, encoding: str, is_header: Callable[[Sequence[str]], bool]) -> Table:
    top = [line[:100_000].rstrip("\n") for line in islice(_lines(path, encoding), HEADER_WITHIN)]
    splits = [
        (above, delimiter, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        for above, line in enumerate(top)
        for delimiter in _DELIMITERS
        if line.strip()
    ]
    if not splits:
        raise InputError("It is empty. Give a table with a header and one row per point.")
    # A title may speak of latitude and longitude too: take the last header before any number.
    found = None
    for above, delimiter, cells in splits:
        if found and found[0] == above:
            continue
        if is_header(cells):
            found = above, delimiter, cells
        elif found and delimiter == found[1] and _has_numbers(cells):
            break
    above, delimiter, header = found or max(splits[:20], key=lambda split: _width(*split[1:]))

    def rows(wanted: Sequence[int]) -> Iterator[tuple[int, list[Any]]]:
        lines = islice(_lines(path, encoding), above + 1, None)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        width = max(at for at, name in enumerate(header) if name.strip() or at == 0) + 1
        ended = above + 1
        try:
            for cells in reader:
                row, ended = ended + 1, above + 1 + reader.line_num
                if not cells or (cells[0].startswith("#") and _is_comment(cells)):
                    continue
                if ended > row and _swallows_rows(cells, delimiter, width):
                    raise csv.Error
                if len(cells) > width and any(map(word, cells[width:])):
                    raise InputError(
                        f"Row {row} has {len(cells)} cells, and the header has {width}. "
                        "If the numbers have decimal commas, separate cells by semicolons."
                    )
                cells.extend([""] * (width - len(cells)))
                yield row, [cells[at] for at in wanted]
        except csv.Error:
            raise InputError(
                f"A quotation mark near row {row if ended > above + 1 else ended + 1} is never "
                "closed. Close it or remove it."
            ) from None

    return Table(header, lambda wanted: _batches(rows(wanted)))


def _has_numbers(cells: Sequence[str]) -> bool:
    return sum(bool(re.match(r"\W{0,2}\d", cell)) for cell in cells) >= 2


def _is_comment(cells: Sequence[str]) -> bool:
    """Unlike a row that begins with #DIV/0! or with a number such as #12."""
    return not (re.match(r"#[A-Z][A-Z/0]*[!?]|#N/A", cells[0]) or _has_numbers(cells[1:]))


def _width(delimiter: str, cells: Sequence[str]) -> int:
    return 0 if delimiter == " " else len(cells)


def _swallows_rows(cells: Sequence[str], delimiter: str, width: int) -> bool:
    """Whether a cell of several lines holds what are really rows of the table."""
    inner = [line.split(delimiter) for cell in cells for line in cell.splitlines()[1:]]
    return any(len(line) == width and _has_numbers(line) for line in inner)


def _json(path: Path, encoding: str, whole: bool) -> Table:
    def parse(written: str, line: int) -> Any:
        try:
            return json.loads(written)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"Row {line + getattr(error, 'lineno', 1) - 1} is not valid JSON. "
                "Give one whole object on each line, or one list of objects."
            ) from None

    def objects() -> Iterator[tuple[int, Any]]:
        if whole:
            yield from enumerate(parse("".join(_lines(path, encoding)), 1), 1)
            return
        for row, line in enumerate(_lines(path, encoding), 1):
            if (bare := line.strip("\ufeff\x1a \t\n")) and not bare.startswith(_REMARKS):
                yield row, parse(bare, row)

    spellings: dict[str, dict[str, None]] = {}
    seen: set[str] = set()
    for row, record in objects():
        if not isinstance(record, dict):
            raise InputError(f"Row {row} is no JSON object. Give one with lat, lon and p_land.")
        if not seen and record and all(isinstance(cell, dict | list) for cell in record.values()):
            raise InputError(
                f"Row {row} holds whole columns. Give one object per point, as pandas writes "
                'with orient="records".'
            )
        if not seen.issuperset(record):
            seen.update(record)
            for name in record:
                spellings.setdefault(column_key(name), {})[name] = None
    names = [list(each) for each in spellings.values()]

    def rows(wanted: Sequence[int]) -> Iterator[tuple[int, list[Any]]]:
        for row, record in objects():
            yield row, [next((record[n] for n in names[at] if n in record), None) for at in wanted]

    return Table([each[0] for each in names], lambda wanted: _batches(rows(wanted)))


def _parquet(path: Path) -> Table:
    import pyarrow
    import pyarrow.parquet

    damaged = InputError("It is a damaged Parquet file. Write or download it again.")
    try:
        columns = pyarrow.parquet.read_schema(path).names
    except (pyarrow.ArrowException, OSError):
        raise damaged from None

    def read(wanted: Sequence[int]) -> Iterator[Batch]:
        first = 1
        try:
            with pyarrow.parquet.ParquetFile(path) as file:
                for batch in file.iter_batches(BATCH, columns=[columns[at] for at in wanted]):
                    cells = [batch[columns[at]].to_pylist() for at in wanted]
                    yield np.arange(first, first + len(batch)), cells
                    first += len(batch)
        except (pyarrow.ArrowException, OSError):
            raise damaged from None

    return Table(columns, read)
