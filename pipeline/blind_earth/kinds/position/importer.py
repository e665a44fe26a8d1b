"""The bands of positions from two columns of degrees, or from one of replies."""

from dataclasses import dataclass

import numpy as np

from blind_earth.errors import InputError
from blind_earth.grid import Bands
from blind_earth.kinds.interface.importer import (
    ANSWER_COLUMNS,
    TRUST_COLUMNS,
    Importer,
    mass_and_samples,
)
from blind_earth.kinds.position.kind import LAT, LON
from blind_earth.tabular.cells import read_each, word
from blind_earth.tabular.positions import POSITION_COLUMNS
from blind_earth.tabular.table import Rows, Table
from blind_earth.text import counted

_FORMS = ("answer_{}", "pred_{}", "predicted_{}", "{}_pred")


@dataclass
class PositionImporter(Importer):
    wanted_column = f"answer, which may be {LAT} and {LON}"

    def find_columns(self, table: Table) -> list[str]:
        for role, names in TRUST_COLUMNS.items():
            table.find(role, names)
        if not self.value_column:
            for role, axis in (("answer", "lat"), (LON, "lon")):
                table.find(
                    role, [f.format(name) for f in _FORMS for name in POSITION_COLUMNS[axis]]
                )
        found = [table.name(role) for role in ("answer", LON) if role in table.roles]
        if len(found) == 1:
            raise InputError(f"{found[0]!r} is half of a position. Give {LAT} and {LON}.")
        if not found:
            table.find("value", ANSWER_COLUMNS)
        return list(filter(None, [" and ".join(found) or table.name("value")]))

    def from_rows(self, rows: Rows, table: Table) -> Bands:
        if "value" in rows:
            cells = rows.cells["value"]
            both = read_each(cells, lambda cell: self.kind.values_in(cell) or (np.nan, np.nan))
            lat, lon = both.astype(float).reshape(-1, 2).T
            is_given = read_each(cells, word).astype(bool)
        else:
            lat, lon = rows.numbers("answer", "ns"), rows.numbers(LON, "ew")
            is_given = ~(np.isnan(lat) & np.isnan(lon))
        is_position = (np.abs(lat) <= 90) & (np.abs(lon) <= 360)
        if (lost := is_given & ~is_position).any():
            self.notes.append(
                f"Answers that are no position on the globe are nodata: "
                f"{counted(int(lost.sum()), 'row')}, from row {rows.lines[lost][0]}. Check that "
                "the latitude and the longitude are not swapped."
            )
        lat, lon = (np.where(is_position, one, np.nan) for one in (lat, lon))
        lon -= 360 * np.sign(lon) * (np.abs(lon) > 180)
        return {LAT: lat, LON: lon, **mass_and_samples(rows)}


PROVIDES = PositionImporter
