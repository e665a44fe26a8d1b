"""A NetCDF file's variables and their axes, which GDAL misreads unless they are plain."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from blind_earth.errors import InputError
from blind_earth.grid import Floats

CLASSIC, HDF5 = (b"CDF\x01", b"CDF\x02"), b"\x89HDF"
_LONGEST = 10_000_000
_AXES = {
    "lat": ("(?i)lat(itude)?s?", "(?i)degrees?[ _]?n(orth)?", 90.001),
    "lon": ("(?i)lon(g|gitude)?s?", "(?i)degrees?[ _]?e(ast)?", 720),
}
"""The names, the units and the largest value of each."""


@dataclass(frozen=True, eq=False)
class Axis:
    name: str
    """lat or lon."""
    centres: Floats
    """In degrees, and in the file's order."""


Axes = tuple[Axis, Axis]
"""Those of the rows and of the columns."""


def variables(path: Path) -> dict[str, Axes | None]:
    """Those that may be maps, with their last two axes if these are latitude and longitude."""
    with path.open("rb") as file:
        found = dict((_of_hdf5 if file.read(4) == HDF5 else _of_classic)(path))
    on_globe: dict[str, Axes | None] = {
        name: (rows, cols)
        for name, (rows, cols) in found.items()
        if rows and cols and rows.name != cols.name
    }
    return on_globe or dict.fromkeys(one for one in found if not re.search("_b(ou)?nds$", one))


def _of_classic(path: Path) -> list[tuple[str, list[Axis | None]]]:
    """This fails on a file that was cut short, where GDAL would read zeros."""
    from scipy.io import netcdf_file

    def axis(name: str) -> Axis | None:
        one = file.variables.get(name)
        return one and _axis(name, getattr(one, "units", ""), one.data)

    with netcdf_file(path, mmap=True) as file:
        dimensions = {name: one.dimensions[-2:] for name, one in file.variables.items()}
        return [(name, list(map(axis, two))) for name, two in dimensions.items() if len(two) == 2]


def _of_hdf5(path: Path) -> Iterator[tuple[str, list[Axis | None]]]:
    import h5py

    def axis(scales: Any) -> Axis | None:
        one = scales[0] if len(scales) else None
        return one and _axis(one.name.rpartition("/")[2], one.attrs.get("units", ""), one)

    with h5py.File(path, locking=False) as file:
        links: dict[str, Any] = {}
        file.visititems_links(links.__setitem__)
        own = {name: file[name] for name, one in links.items() if isinstance(one, h5py.HardLink)}
        arrays = {name: one for name, one in own.items() if isinstance(one, h5py.Dataset)}
        if any(isinstance(one, h5py.ExternalLink) for one in links.values()) or any(
            one.external or one.is_virtual for one in arrays.values()
        ):
            raise InputError(
                "names another file, which is never followed. Give one that holds its own values."
            )
        for name, one in arrays.items():
            if one.ndim >= 2:
                yield (
                    "/" * ("/" in name) + name,
                    [axis(one.dims[at]) for at in range(one.ndim)[-2:]],
                )


def _axis(name: str, units: Any, values: Any) -> Axis | None:
    units = units.decode(errors="replace") if isinstance(units, bytes) else str(units)
    for which, (names, own_units, most) in _AXES.items():
        is_named = re.fullmatch(names, name) and re.fullmatch("(?i)(deg(rees?)?|°)?", units)
        if (is_named or re.fullmatch(own_units, units)) and values.ndim == 1:
            centres = np.array(values[:_LONGEST], float)
            # NetCDF-4 stores zeros for a dimension that has no coordinates.
            is_sound = len(set(centres[:2])) == 2 and np.abs(centres).max() <= most
            return Axis(which, centres) if is_sound else None
    return None
