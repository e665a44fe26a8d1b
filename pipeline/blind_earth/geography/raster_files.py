"""Opening a user's raster. Such files get shared, so nothing but the file itself is read."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp
from rasterio.errors import NotGeoreferencedWarning

from blind_earth.answers.labels import listed
from blind_earth.answers.units import unit_in_name
from blind_earth.errors import InputError
from blind_earth.geography import netcdf_files
from blind_earth.geography.gdal import GDAL_ERRORS, TIFF_HEADS, offline_rasters
from blind_earth.geography.netcdf_files import Axes
from blind_earth.geography.pixels import under_sites
from blind_earth.grid import Floats
from blind_earth.places import Layout
from blind_earth.system.files import head_of

MAX_BLOCK_BYTES = 250_000_000
"""GDAL unpacks a whole tile or strip to read one pixel of it."""

_FORMATS = "a GeoTIFF or NetCDF file"
_DRIVERS = {
    **dict.fromkeys(TIFF_HEADS, "GTiff"),
    **dict.fromkeys((*netcdf_files.CLASSIC, netcdf_files.HDF5), "netCDF"),
}
"""By a file's first bytes."""
_SUFFIXES = r"\.(tiff?|nc4?|cdf|gri?b2?|vrt|asc|img|bil|hgt|jp2|png|jpe?g|hdf|h5|grd|zarr)"
_POINTER = re.compile(
    rb"<(VRTDataset|GDAL_WM[TS]|WCS_GDAL|GDALTileIndexDataset|MRF_META)", re.IGNORECASE
)
_SETTINGS = {
    # Any file beside it, such as a mask or an overview, could name another.
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_PAM_ENABLED": False,
    "GDAL_CACHEMAX": 64 << 20,
}


@dataclass(frozen=True)
class Band:
    path: Path
    role: str
    """What messages call its file."""
    variable: str | None
    number: int
    unit: str
    axes: Axes | None

    def under_sites(self, grid: Layout, on_slopes: bool = False) -> Floats:
        with (
            _named_errors(self.path, self.role),
            _opened(self.path, self.variable, self.axes) as raster,
        ):
            return under_sites(raster, self.number, grid, self.axes, on_slopes)


def is_raster(path: Path) -> bool:
    """Whether it is meant as one, even if it cannot be used."""
    head = head_of(path)
    is_named_so = re.fullmatch(_SUFFIXES, path.suffix.lower()) and b"<OGR" not in head
    return bool(head[:4] in _DRIVERS or _POINTER.search(head) or is_named_so)


def find_band(path: Path, choice: str | None, role: str, flag: str) -> Band:
    """By its number or its description, or as VARIABLE or VARIABLE:NUMBER. `flag` gives that."""
    with _named_errors(path, role):
        variable, axes = None, None
        if _driver(path) == "netCDF":
            variables = netcdf_files.variables(path)
            variable, choice = _variable(sorted(variables), choice, flag)
            axes = variables[variable]
        with _opened(path, variable, axes) as raster:
            number = _band_number(raster, variable, choice, flag)
            _check(raster, number, axes)
            unit = raster.units[number - 1] or raster.tags(number).get("units", "")
            unit = unit or unit_in_name(raster.descriptions[number - 1] or "")
            return Band(path, role, variable, number, unit, axes)


@contextmanager
def _named_errors(path: Path, role: str) -> Iterator[None]:
    from pyproj.exceptions import ProjError

    try:
        yield
    except InputError as error:
        raise InputError(f"The {role} {path} {error}") from None
    except ProjError as error:
        raise InputError(
            f"The {role} {path} has a CRS that does not lie on the Earth. Set the right one."
        ) from error
    except (*GDAL_ERRORS, OSError, ValueError, TypeError, LookupError, RuntimeError) as error:
        raise InputError(
            f"The {role} {path} is damaged, or cannot be read. Save or download it again."
        ) from error


def _driver(path: Path) -> str:
    if driver := _DRIVERS.get((head := head_of(path))[:4]):
        return driver
    if _POINTER.search(head):
        raise InputError(
            "holds no pixels itself, but names another file or a server, as a VRT does. That is "
            f"never followed. Give the pixels themselves, as {_FORMATS}."
        )
    raise InputError(f"is not {_FORMATS}. Save it as one, as with gdal_translate.")


@contextmanager
def _opened(path: Path, variable: str | None, axes: Axes | None) -> Iterator[Any]:
    # A relative path such as http:/a would be taken for an address.
    name = f'NETCDF:"{path.absolute()}":{variable}' if variable else path.absolute()
    as_stored = {"GDAL_NETCDF_BOTTOMUP": "NO"} if axes else {}
    with offline_rasters(**_SETTINGS, **as_stored):
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            raster = rasterio.open(name, driver=_driver(path))
        with raster:
            yield raster


def _variable(names: list[str], choice: str | None, flag: str) -> tuple[str, str | None]:
    """The one that is chosen, and what is left to choose its band."""
    if not names:
        raise InputError("has no variable with rows and columns. Give a gridded one.")
    first, _, rest = (choice or "").rpartition(":")
    for wanted, band in ((choice or "", None), (first, rest)):
        alike = [one for one in names if one.casefold() == wanted.casefold()]
        if alike:
            return wanted if wanted in alike else alike[0], band
    if len(names) == 1 and (not choice or choice.isdecimal()):
        return names[0], choice
    lacking = f"has no variable {choice!r}" if choice else "has several variables"
    raise InputError(f"{lacking}. Name one with {flag}: {_shown(names)}.")


def _band_number(raster: Any, variable: str | None, choice: str | None, flag: str) -> int:
    bands = {
        number: " ".join((text or "").split())
        for number, text, colour in zip(
            raster.indexes, raster.descriptions, raster.colorinterp, strict=True
        )
        if colour != ColorInterp.alpha or raster.count == 1
    }
    wanted = (choice or "").strip().casefold()
    # Bands may be described by numbers too, such as years.
    found = [number for number in bands if wanted in ("", str(number))] or [
        number for number, text in bands.items() if text.casefold() == wanted
    ]
    if len(found) == 1:
        return int(found[0])
    lacking = f"has no single band {choice!r}" if choice else f"has {len(bands):,} bands"
    if variable:
        along = raster.tags().get("NETCDF_DIM_EXTRA", "").strip("{}")
        raise InputError(
            f"{lacking} in {variable}{along and f', along {along}'}. Name one with {flag}, from "
            f"{variable}:1 to {variable}:{len(bands)}."
        )
    names = [f"{number} ({text})" if text else str(number) for number, text in bands.items()]
    raise InputError(f"{lacking}. Name one with {flag}: {_shown(names)}.")


def _shown(names: list[str]) -> str:
    return ", ".join(one[:60] for one in names) if len(names) <= 40 else listed(names)


def _check(raster: Any, number: int, axes: Axes | None) -> None:
    if (dtype := raster.dtypes[number - 1]).startswith("complex"):
        raise InputError("holds complex numbers. Save the part that you mean.")
    together = raster.count if raster.profile.get("interleave") == "pixel" else 1
    size = math.prod(raster.block_shapes[number - 1]) * np.dtype(dtype).itemsize * together
    if size > MAX_BLOCK_BYTES:
        raise InputError(
            f"is stored in blocks of {size:,} bytes, and the limit is {MAX_BLOCK_BYTES:,}. Save it "
            "in tiles, as with gdal_translate -of COG."
        )
    if axes:
        if raster.shape != tuple(len(axis.centres) for axis in axes):
            raise InputError("has axes that GDAL reads in another order. Save it as a GeoTIFF.")
    elif not raster.crs:
        fix = "Set it in the file itself, as with gdal_translate -a_srs: no other file is read."
        if raster.driver == "netCDF":
            fix = "Give it one, or make latitude and longitude in degrees its last two axes."
        raise InputError(f"has no CRS. {fix}")
    elif raster.transform.is_identity or raster.transform.is_degenerate:
        raise InputError("does not say where its pixels lie. Put it on a grid, as with gdalwarp.")
    elif raster.crs.is_geographic and max(map(abs, raster.transform[2:6:3])) > 1000:
        raise InputError("has a CRS in degrees, and coordinates that are none. Set the right CRS.")
