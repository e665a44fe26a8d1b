"""The bands of numbers from a column or an array, with their spread and quantiles if given."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from blind_earth.answers.units import unit_in_name
from blind_earth.errors import InputError
from blind_earth.grid import Bands, Floats, Mask, Values
from blind_earth.kinds.interface.importer import (
    ANSWER_COLUMNS,
    TRUST_COLUMNS,
    Importer,
    mass_and_samples,
)
from blind_earth.kinds.number.kind import Number
from blind_earth.tabular.cells import read_each
from blind_earth.tabular.quantities import decimal_mark, is_fill, quantities
from blind_earth.tabular.table import ROUNDING, Rows, Table
from blind_earth.text import counted

_QUANTILES = ("q10", "median", "q90")


@dataclass
class NumberImporter(Importer):
    kind: Number

    wanted_column = "number"
    # A column such as `elevation` may hold the truth, so the user must name it.
    array_names = ("mean", *ANSWER_COLUMNS, "predicted", "estimate", "value")
    further_arrays = (
        ("spread", "std", "sd", "stdev", "stddev"),
        ("q10", "p10"),
        ("median", "q50", "p50"),
        ("q90", "p90"),
    )

    def find_columns(self, table: Table) -> list[str]:
        table.find("value", self.array_names)
        if "value" not in table.roles:
            return []
        self.check_unit(unit_in_name(table.name("value")))
        # Beside another column of answers, the rest may describe that one.
        if table.called(self.array_names) in ([], [table.roles["value"]]):
            further = {names[0]: names for names in self.further_arrays}
            for role, names in (further | TRUST_COLUMNS).items():
                table.find(role, names)
        return [table.name("value")]

    def from_rows(self, rows: Rows, table: Table) -> Bands:
        further = {
            role: self._column(rows, role) for role, *_ in self.further_arrays if role in rows
        }
        bands = self.from_array(
            self._column(rows, "value"), lambda at: f"Row {rows.lines[at]}", further
        )
        return {**bands, **mass_and_samples(rows)}

    def _column(self, rows: Rows, role: str) -> Floats:
        cells = rows.cells[role]
        values, unread = quantities(cells, self.kind.unit, decimal_mark(rows))
        if not unread.any():
            return values
        is_garbled = unread.copy()
        if role == "value":
            # Words are a model's reply.
            is_garbled[unread] = read_each(cells[unread], lambda c: not c.strip(" +-.,0123456789"))
        fix = "Write it with a decimal point and no other marks, as in 1524 or 1.524."
        rows.refuse(role, is_garbled, f"is no number, or can be read in two ways. {fix}")
        values[unread] = read_each(cells[unread], lambda c: (*self.kind.values_in(c), np.nan)[0])
        if (lost := unread & np.isnan(values)).any():
            self.notes.append(
                f"Answers that are none of {self.kind.description} are nodata: "
                f"{counted(int(lost.sum()), 'row')}, from {rows.texts(role, lost)[0]!r} in row "
                f"{rows.lines[lost][0]}."
            )
        return values

    def from_array(self, values: Values, place: Callable[[int], str], further: Bands) -> Bands:
        def drop(name: str, band: Values, wrong: Mask, why: str, fix: str = "") -> None:
            if wrong.any():
                at = int(wrong.argmax())
                self.notes.append(
                    f"{name} that {why} are nodata: {wrong.sum():,}, from {band[at]:g} in "
                    f"{place(at).lower()}.{fix}"
                )
                band[wrong] = np.nan

        kind, gaps = self.kind, "stand for a gap in many files"
        slack = ROUNDING * np.abs(kind.number_range)
        drop("Values", values, is_fill(values), gaps)
        outside = (values < kind.low - slack[0]) | (values > kind.high + slack[1])
        fix = " If they are right, or in another unit, give --range and --unit."
        drop("Values", values, outside, f"are none of {kind.description}", fix)
        for name, band in further.items():
            band[np.isnan(values)] = np.nan
            drop(f"Values of {name}", band, is_fill(band) | np.isinf(band), gaps)
        _check_order(further, place)
        return {"mean": values.clip(kind.low, kind.high), **further}


def _check_order(further: Bands, place: Callable[[int], str]) -> None:
    if "spread" in further and (wrong := further["spread"] < 0).any():
        raise InputError(f"{place(int(wrong.argmax()))} has a spread under 0. Correct it.")
    given = [name for name in _QUANTILES if name in further]
    for lower, upper in pairwise(given):
        if (wrong := further[lower] > further[upper]).any():
            raise InputError(
                f"{place(int(wrong.argmax()))} has its {lower} above its {upper}. Correct them."
            )


PROVIDES = NumberImporter
