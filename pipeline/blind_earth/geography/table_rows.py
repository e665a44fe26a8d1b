"""The row of a table of places that belongs to each site."""

import logging

import numpy as np
import pandas as pd

from blind_earth.grid import MICRO, Floats, Integers, Points
from blind_earth.places import Layout, Places
from blind_earth.text import counted, one_line


def at_rows(table: Places, values: Floats, grid: Layout) -> Floats:
    """A site takes the row at its very position, or the one of its name if rows there differ."""
    if grid == table:
        return values
    rows = pd.DataFrame({"at": _position(table), "name": table.names, "value": values})
    by_position = _agreed(rows, ["at"])
    found, unclear = np.full(grid.size, np.nan), 0
    for cells in map(grid.cells_of, grid.windows()):
        at = _position(grid.points(cells))
        own = by_position.reindex(at).to_numpy(float, copy=True)
        is_shared = np.isin(at, rows["at"]) & ~np.isin(at, by_position.index)
        unclear += int(is_shared.sum())
        if isinstance(grid, Places) and is_shared.any():
            wanted = pd.MultiIndex.from_arrays([at[is_shared], grid.names[cells][is_shared]])
            by_name = _agreed(rows, ["at", "name"])
            own[is_shared] = by_name.reindex(wanted).to_numpy(float)
            unclear -= int(wanted.isin(by_name.index).sum())
        found[cells] = own
    if unclear:
        logging.getLogger(__name__).warning(
            "%s has rows that differ at the position of %s, and no name tells them apart.",
            *(one_line(table.source), counted(unclear, "site")),
        )
    return found.reshape(grid.shape)


def _position(points: Points | Places) -> Integers:
    return points.lat * (360 * MICRO) + points.lon


def _agreed(rows: pd.DataFrame, keys: list[str]) -> pd.Series:
    """The value of each key whose rows all have the same."""
    distinct = rows.drop_duplicates([*keys, "value"])
    return distinct.drop_duplicates(keys, keep=False).set_index(keys)["value"]
