"""The places that `--points` names: built-in ones, or those of a user's file."""

import logging
import os
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from blind_earth.errors import InputError, nearest
from blind_earth.geography.built_in_places import built_in_places
from blind_earth.geography.point_files import open_points
from blind_earth.grid import Floats, Points, Values
from blind_earth.places import MAX_PLACES, Places, is_built_in
from blind_earth.system.digests import file_stamp
from blind_earth.tabular.cells import column_key, name_text, read_each, text
from blind_earth.tabular.positions import (
    NAME_COLUMNS,
    POSITION_COLUMNS,
    TOTAL,
    check_no_hemispheres,
    has_position,
    is_header,
    names,
    positions,
)
from blind_earth.tabular.quantities import decimal_mark
from blind_earth.tabular.table import Rows, Table
from blind_earth.text import one_line

_REMARK = re.compile(rf"{TOTAL}|sum|mean|average|(source|note)s?:.*|```", re.IGNORECASE)
_UNITS = re.compile(r"[(\[]?(°|deg|decimal deg).*", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class PlaceFile:
    places: Places
    values: Values | None
    """The cells of the column that was asked for, as text."""
    decimal_mark: str | None
    notes: list[str]


def places_named(given: str) -> Places:
    """even:N, towns:N or a file's path."""
    if is_built_in(given):
        return built_in_places(given)
    # Unlike Path's, these two take an unknown user and too long a name.
    if not os.path.exists(path := Path(os.path.expanduser(given))):  # noqa: PTH110, PTH111
        raise InputError(
            f"{given!r} is no file of places. Give a table or a file of points, even:N or towns:N."
        )
    return _places_of(path.absolute(), file_stamp(path))


@lru_cache(maxsize=2)
def _places_of(path: Path, stamp: object) -> Places:
    read = read_places(path)
    for note in read.notes:
        logging.getLogger(__name__).warning("%s: %s", one_line(path.name), note)
    return read.places


def read_places(path: Path, column: str | None = None) -> PlaceFile:
    try:
        return _read(path, column)
    except InputError as error:
        raise InputError(f"The places in {path} cannot be used. {error}") from error
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"The places in {path} cannot be read: {reason}.") from error


def places_at(lat: Floats, lon: Floats, rows: Rows, source: str) -> Places:
    """With the names in these rows."""
    check_count(len(rows))
    at, (name, country) = Points.from_degrees(np.clip(lat, -90, 90), lon), names(rows)
    return Places(at.lat, at.lon, name, source, country if any(country) else None)


def check_count(count: int) -> None:
    if count > MAX_PLACES:
        raise InputError(f"It has over {MAX_PLACES:,} places, the limit. Split it, or take a part.")


def _read(path: Path, column: str | None) -> PlaceFile:
    table = open_points(path, is_header)
    for role, called in {**POSITION_COLUMNS, **NAME_COLUMNS}.items():
        table.find(role, called)
    if lacking := [role for role in POSITION_COLUMNS if role not in table.roles]:
        raise InputError(
            f"No column is called {' or '.join(lacking)}. The header has: "
            f"{', '.join(repr(name[:40]) for name in table.header[:30])}. Call the columns of "
            "latitude and longitude lat and lon."
        )
    if column is not None:
        exact = [at for at, name in enumerate(table.header) if name == column]
        if not (found := exact or table.called([column])):
            raise InputError(f"It has no column {column!r}. {nearest(column, table.header[:30])}")
        table.give("value", found)
    check_no_hemispheres(table)
    notes: list[str] = []
    rows = _only_places(table, notes)
    if not len(rows):
        raise InputError("It has a header and no rows. Give one row for each place.")
    places = places_at(*positions(rows, "exchange their names"), rows, path.name)
    values = None if column is None else read_each(rows.cells["value"], name_text)
    return PlaceFile(places, values, column and decimal_mark(rows), notes)


def _only_places(table: Table, notes: list[str]) -> Rows:
    """Without empty rows, repeated headers, units and totals. Any other row must be a place."""
    rows = table.rows()
    check_count(int(np.count_nonzero(kept := has_position(rows))))
    if kept.all():
        return rows
    header, remarks = column_key(table.name("lat")), []
    others = table.read(list(range(len(table.header)))).iloc[np.flatnonzero(~kept)]
    texts = (read_each(cells, text) for _, cells in others.items())
    for at, *cells in zip(np.flatnonzero(~kept), *texts, strict=True):
        lat = cells[table.roles["lat"]]
        if not "".join(cells).strip("-") or column_key(lat) == header or _UNITS.fullmatch(lat):
            continue
        if not _REMARK.fullmatch(next(filter(None, cells))):
            kept[at] = True
            break
        remarks.append(rows.lines[at])
    if remarks:
        notes.append(f"Rows of text were skipped: {len(remarks):,}, from row {remarks[0]}.")
    return rows.only(rows.lines[kept])
