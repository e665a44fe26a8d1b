"""Arrays over latitudes and longitudes as a map: a GeoTIFF, NumPy's .npz, or a grid in JSON."""

import json
import math
import re
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from blind_earth.answers.records import Status
from blind_earth.answers.units import unit_in_name
from blind_earth.atlas.geotiff import is_in_degrees, open_geotiff, tags_of, why_too_large
from blind_earth.atlas.maps import Map
from blind_earth.atlas.tags import TAG
from blind_earth.errors import InputError
from blind_earth.geography.gdal import TIFF_HEADS
from blind_earth.geography.grid_fitting import on_axes
from blind_earth.grid import Bands, Floats, Grid, Values
from blind_earth.importing.options import Options, as_map
from blind_earth.kinds.interface.importer import Importer
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.system.decoding import decode, decode_ascii
from blind_earth.system.limits import check_cells, check_text
from blind_earth.tabular.cells import column_key
from blind_earth.tabular.positions import POSITION_COLUMNS

_WARP = "Resample it first, as with `gdalwarp -t_srs EPSG:4326 -tr 2 2 IN OUT`."
_AXES = {
    "lat": ("lats", "latitudes", *POSITION_COLUMNS["lat"]),
    "lon": ("lons", "longitudes", *POSITION_COLUMNS["lon"]),
}
_USUAL_BANDS = 5
"""The limit on cells is for a map with so many."""


def _of_one_array(options: Options, own: AnswerKind | None = None) -> Importer:
    options.refuse("an array", "points")
    if not (importer := options.importer(own)).kind.is_one_band:
        raise InputError(
            f"One array cannot hold a map of {importer.kind.noun}. Give a table, or a map that "
            "Blind Earth wrote."
        )
    return importer


def _bands(importer: Importer, values: Values, further: Bands | None = None) -> Bands:
    """NaN is a cell that was not asked."""
    cols = values.shape[1]
    status = np.where(np.isnan(values), np.uint8(Status.NOT_ASKED), np.uint8(Status.MEASURED))
    bands = importer.from_array(
        values.ravel(),
        lambda at: f"Row {at // cols + 1}, column {at % cols + 1}",
        {name: one.ravel() for name, one in (further or {}).items()},
    )
    lost = np.isnan(bands[importer.kind.band_names[0]]).reshape(status.shape)
    status[lost & (status == Status.MEASURED)] = Status.NEITHER
    return {**bands, "status": status}


def _called(held: Iterable[str | None], names: Iterable[str]) -> str | None:
    """The array with the first of these names that any has."""
    by_key = {column_key(name): name for name in held if name}
    return next((by_key[key] for key in map(column_key, names) if key in by_key), None)


def _further(importer: Importer, held: Sequence[str | None], value: str | None) -> dict[str, str]:
    """The arrays that describe the values, by band. They may describe a likelier array instead."""
    if _called(held, importer.array_names) not in (None, value):
        return {}
    found = {names[0]: _called(held, names) for names in importer.further_arrays}
    return {band: name for band, name in found.items() if name and name != value}


def _placed(
    source: Bands, lats: Floats, lons: Floats, step: float | None, notes: list[str]
) -> tuple[Grid, Bands]:
    """With north up, and each meridian once."""
    grid, rows, cols = on_axes(lats, lons, step)
    check_cells(grid.size)
    _, distinct = np.unique(cols, return_index=True)
    if len(distinct) < len(cols):
        notes.append("It goes round the globe more than once: the later columns were dropped.")
    bands = {}
    for name, values in source.items():
        bands[name] = np.full(grid.shape, Status.NOT_ASKED if name == "status" else np.nan, "f4")
        bands[name][np.ix_(rows, cols[distinct])] = values.reshape(len(lats), -1)[:, distinct]
    return grid, bands


def is_geotiff(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in TIFF_HEADS


def read_geotiff(path: Path, options: Options) -> tuple[Map, list[str]]:
    options.refuse("GeoTIFFs", "lat_column", "lon_column", "model", "step", "bbox", "points")
    with open_geotiff(path, "It is a damaged GeoTIFF. Write or download it again.") as file:
        band = _band(file, options.importer())
        own = tags_of(path, file) if TAG in file.tags() and band == 1 else None
        is_whole = own is not None and set(file.descriptions) == set(own.answer_kind.band_names)
        if own and not (is_whole or own.answer_kind.is_one_band):
            own = None
        if own and not own.labels and own.legend.ramp != "probability":
            # A layer of errors or spreads would pass for numbers in the same unit.
            own = None
        if own and is_whole:
            importer, further = options.importer_of_own(own.answer_kind), {}
        else:
            importer = _of_one_array(options, own.answer_kind if own else None)
            stated = file.units[band - 1] or file.tags(band).get("units")
            importer.check_unit(stated or unit_in_name(file.descriptions[band - 1] or ""))
            further = _further(importer, file.descriptions, file.descriptions[band - 1])
        count = file.count if is_whole else 1 + len(further)
        check_cells(file.width * file.height * max(count, _USUAL_BANDS) // _USUAL_BANDS)
        if cause := why_too_large(file, count):
            raise InputError(f"It {cause}. {_WARP}")
        lats, lons = _centres(file)
        if is_whole:
            flat = map(np.ravel, _values(file, file.indexes))
            bands = importer.kind.from_values("It", dict(zip(file.descriptions, flat, strict=True)))
        else:
            others = [file.descriptions.index(name) + 1 for name in further.values()]
            values, *rest = _values(file, [band, *others])
            bands = _bands(importer, values, dict(zip(further, rest, strict=True)))
        if not file.crs:
            importer.notes.append("It has no CRS, and was read as longitude and latitude.")
        grid, bands = _placed(bands, lats, lons, abs(file.transform.a), importer.notes)
    return as_map(importer, grid, bands, "all bands" if is_whole else f"band {band}", own)


def _centres(file: Any) -> tuple[Floats, Floats]:
    transform = file.transform
    if transform.is_identity and not file.crs:
        raise InputError("It is a picture with no place on the Earth. Georeference it first.")
    if not is_in_degrees(file.crs):
        raise InputError(f"It is projected, and a map is in longitude and latitude. {_WARP}")
    width, height = abs(transform.a), abs(transform.e)
    if transform.b or transform.d or not math.isclose(width, height, rel_tol=1e-5):
        raise InputError(f"Its cells, {width:g}° by {height:g}°, are not upright squares. {_WARP}")
    lats = transform.f + (np.arange(file.height) + 0.5) * transform.e
    lons = transform.c + (np.arange(file.width) + 0.5) * transform.a
    if np.abs(lats).max() > 90.0001 or np.abs(lons).max() > 540:
        raise InputError(f"Its cells lie beyond the globe, so its CRS is missing or wrong. {_WARP}")
    return lats, lons


def _band(file: Any, importer: Importer) -> int:
    names = {name: index for index, name in enumerate(file.descriptions, 1) if name}
    choices = {str(index): index for index in range(1, file.count + 1)} | names
    if (chosen := importer.value_column) is None:
        first = importer.kind.band_names[0]
        if file.count == 1 or TAG in file.tags():
            return names.get(first, 1)
        if not (chosen := _called(names, [first, *importer.array_names])):
            raise InputError(
                f"It has {file.count:,} bands, and none is called {first}. Choose one with "
                f"--value-column: {', '.join(list(choices)[:30])}."
            )
    if chosen not in choices:
        raise InputError(f"It has no band {chosen!r}. Use one of: {', '.join(choices)}.")
    return choices[chosen]


def _values(file: Any, bands: Sequence[int]) -> Values:
    stored = file.read(bands, masked=True)
    values = stored.astype(np.result_type(stored.dtype, np.float32), copy=False).filled(np.nan)
    for one, band in zip(values, bands, strict=True):
        one *= file.scales[band - 1]
        one += file.offsets[band - 1]
    return np.asarray(values)


def is_npz(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith(".npy") for name in archive.namelist())
    except zipfile.BadZipFile:
        return False


def read_npz(path: Path, options: Options) -> tuple[Map, list[str]]:
    options.refuse("arrays", "model", "bbox")
    importer = _of_one_array(options)
    usual = {**_AXES, "value": importer.array_names}
    try:
        with zipfile.ZipFile(path) as archive:
            held = [name[:-4] for name in archive.namelist() if name.endswith(".npy")]
            names = [_find(held, role, usual[role], options) for role in usual]
            importer.check_unit(unit_in_name(names[2]))
            further = _further(importer, held, names[2])
            for name in (names[2], *further.values()):
                _check_shapes(each := [*names[:2], name], [_shape(archive, one) for one in each])
            lats, lons, *arrays = (
                npy.read_array(archive.open(f"{name}.npy")) for name in (*names, *further.values())
            )
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError) as error:
        raise InputError("It is a damaged .npz file. Write or download it again.") from error
    lats, lons = _axis(names[0], lats, 90), _axis(names[1], lons, 360)
    values, *rest = (one.astype(np.result_type(one, np.float32)) for one in arrays)
    bands = _bands(importer, values, dict(zip(further, rest, strict=True)))
    return as_map(importer, *_placed(bands, lats, lons, options.step, importer.notes), names[2])


def _find(held: Sequence[str], role: str, usual: Sequence[str], options: Options) -> str:
    chosen = getattr(options, f"{role}_column")
    if found := _called(held, wanted := [chosen] if chosen else usual):
        return found
    raise InputError(
        f"It has no array {wanted[0]!r}, only {', '.join(repr(name[:40]) for name in held[:30])}. "
        f"Name yours with --{role}-column."
    )


def _shape(archive: zipfile.ZipFile, name: str) -> tuple[int, ...]:
    """From the header alone, as a few kilobytes can unpack to gigabytes."""
    with archive.open(f"{name}.npy") as file:
        is_first = npy.read_magic(file) == (1, 0)
        read = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        shape, _, dtype = read(file)
    if dtype.kind not in "fiub":
        raise InputError(f"{name!r} holds no plain numbers. Save it as floats, with NaN for gaps.")
    return shape


def _check_shapes(names: Sequence[str], shapes: Sequence[tuple[int, ...]]) -> None:
    lats, lons, values = shapes
    check_cells(cells := math.prod(values))
    if not (len(lats) == len(lons) == 1 and values == lats + lons and cells):
        found = ", ".join(f"{name} {shape}" for name, shape in zip(names, shapes, strict=True))
        raise InputError(
            f"Its shapes do not fit: {found}. Give one latitude for each row of values, "
            "and one longitude for each column."
        )


def _axis(name: str, values: Values, limit: int) -> Floats:
    degrees = values.astype(float)
    if not (np.abs(degrees) <= limit + 0.0001).all() or len(np.unique(degrees)) < len(degrees):
        raise InputError(
            f"{name!r} runs from {degrees.min():g} to {degrees.max():g} in {len(degrees):,} "
            f"values. Give degrees within ±{limit}, each of them once."
        )
    return degrees


def is_json_grid(path: Path) -> bool:
    with path.open("rb") as file:
        head = decode_ascii(file.read(1 << 20)).lstrip("\ufeff\ufffd \t\r\n")
    is_lines = re.search(r"\}\s*[\r\n]\{", head)
    return bool(head.startswith("{") and re.search(r'"grid"\s*:\s*\[\s*\[', head) and not is_lines)


def read_json_grid(path: Path, options: Options) -> tuple[Map, list[str]]:
    flags = ("lat_column", "lon_column", "value_column", "model", "step", "bbox")
    options.refuse("a JSON grid", *flags)
    importer = _of_one_array(options)
    check_text(path, is_grid=True)
    try:
        fields = json.loads(decode(path.read_bytes())[0])
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"Line {getattr(error, 'lineno', 1)} is not valid JSON. Write or download it again."
        ) from None
    bands = _bands(importer, values := _json_values(fields.get("grid")))
    rows, cols = values.shape
    step, notes = _step(fields, rows, cols), importer.notes
    notes.append("It names no coordinates. Its first value was read as the point 90° N, 180° W.")
    lats, lons = 90 - step * np.arange(rows), step * np.arange(cols) - 180
    return as_map(importer, *_placed(bands, lats, lons, step, notes), "grid")


def _json_values(rows: Any) -> Floats:
    try:
        if (values := np.array(rows, float)).ndim == 2 and values.size:
            return values
    except (ValueError, TypeError, OverflowError):
        pass
    raise InputError(
        "Its `grid` is not rows of numbers that are all as long. Give a number or null for "
        "each cell."
    )


def _step(fields: dict[str, Any], rows: int, cols: int) -> float:
    """With no coordinates, only a grid that covers the globe can be placed."""
    stated = fields.get("resolution_deg")
    if not isinstance(stated, int | float):
        raise InputError("Its `resolution_deg` is missing or is no number. Give the cell size.")
    # The south pole and the meridian of 180° E may be there too.
    steps = [180 / down for down in (rows, rows - 1) if down and cols - 2 * down in (0, 1)]
    fitting = [step for step in steps if math.isclose(step, min(stated, 360), rel_tol=1e-3)]
    if not fitting or (fields.get("n_rows", rows), fields.get("n_cols", cols)) != (rows, cols):
        raise InputError(
            f"Its grid is {rows:,} by {cols:,} values, which is not the whole globe that "
            "its resolution_deg, n_rows and n_cols describe. Give a table with lat and lon."
        )
    return fitting[0]
