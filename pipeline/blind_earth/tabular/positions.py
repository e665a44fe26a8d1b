"""The columns that say where a row lies, and what its place is called."""

import re
from collections.abc import Sequence

import numpy as np

from blind_earth.errors import InputError
from blind_earth.grid import Floats, Mask, Values
from blind_earth.places import MAX_PLACE_BYTES
from blind_earth.tabular.cells import column_key, name_text, read_each, word
from blind_earth.tabular.table import Rows, Table

POSITION_COLUMNS = {
    "lat": ("lat", "latitude", "y", "decimalLatitude"),
    "lon": ("lon", "longitude", "lng", "long", "x", "decimalLongitude"),
}
NAME_COLUMNS = {"name": ("name",), "country": ("country",)}
TOTAL = r"(grand |sub)?totals?:?"
_HEMISPHERE = re.compile("^(ns|ew)$|hemi|(lat|lon)[a-z]*(dir|ref|ns|ew)")


def is_header(cells: Sequence[str], lat: str | None = None, lon: str | None = None) -> bool:
    """Whether they name both coordinates, as the user calls them or else as most people do."""
    keys = set(map(column_key, cells))
    return all(
        keys.intersection(map(column_key, [chosen] if chosen else POSITION_COLUMNS[role]))
        for role, chosen in (("lat", lat), ("lon", lon))
    )


def check_no_hemispheres(table: Table) -> None:
    """Refuse a column that holds the letters of a coordinate, which would be taken as unsigned."""
    for role, letters, words in (("lat", "ns", "north south"), ("lon", "ew", "east west")):
        beside = [at for at in table.unused() if abs(at - table.roles[role]) == 1]
        named = [at for at in table.unused() if _HEMISPHERE.search(column_key(table.header[at]))]
        for at in sorted({*beside, *named}):
            cells = table.read([at]).iloc[:, 0]
            # A cell of JSON may hold an object or a list, which `unique` cannot take.
            cells = cells.map(word) if cells.dtype == object else cells
            said = {word(cell) for cell in cells.unique()[:10]} - {""}
            if said <= {*letters, *words.split()} and said & {letters[1], words.split()[1]}:
                raise InputError(
                    f"The column {table.header[at]!r} may hold the hemispheres of "
                    f"{table.name(role)!r}. If so, write south and west with a minus, or as in "
                    "12.05 S. Then remove that column."
                )


def has_position(rows: Rows) -> Mask:
    """Whether a row has at least one of its coordinates."""
    return np.asarray(~np.isnan(rows.parse("lat", "ns")[0]) | ~np.isnan(rows.parse("lon", "ew")[0]))


def positions(rows: Rows, to_swap: str) -> tuple[Floats, Floats]:
    """Each row's latitude and longitude. `to_swap` is the fix for swapped columns."""
    lat, lon = rows.numbers("lat", "ns"), rows.numbers("lon", "ew")
    for role, degrees in (("lat", lat), ("lon", lon)):
        rows.refuse(role, np.isnan(degrees), "is no coordinate. Fill it in, or remove the row.")
    swapped = f"If the columns are swapped, {to_swap}."
    rows.refuse("lat", np.abs(lat) > 90.0001, f"is no latitude within ±90. {swapped}")
    rows.refuse("lon", np.abs(lon) > 360.0001, "is no longitude. Give degrees, to ±360.")
    return lat, lon


def names(rows: Rows) -> tuple[Values, Values]:
    """Each row's name and country, which are empty texts where it has none."""
    name, country = (
        read_each(rows.cells[role], name_text) if role in rows else np.full(len(rows), "", object)
        for role in NAME_COLUMNS
    )
    # A spreadsheet adds up coordinates too, and the sums may lie on the globe.
    if re.fullmatch(TOTAL, name[-1], re.IGNORECASE):
        raise InputError(f"Row {rows.lines[-1]} is a total, and no place. Remove it.")
    for line, *both in zip(rows.lines.tolist(), name.tolist(), country.tolist(), strict=True):
        if len((whole := ", ".join(filter(None, both))).encode()) > MAX_PLACE_BYTES:
            raise InputError(
                f"Row {line}: the name {whole[:40]!r}... has over {MAX_PLACE_BYTES} bytes with its "
                "country, the limit. Shorten it."
            )
    return name, country
