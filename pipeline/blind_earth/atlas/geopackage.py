"""Maps of places as GeoPackages: one layer of points, with a name and a field for each band.

GDAL writes them. SQLite alone reads them, which starts a second sooner, leaves nothing beside
the file, and runs nothing that the file holds.
"""

import hashlib
import io
import json
import re
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from pydantic import BaseModel

from blind_earth.atlas.tags import MAX_VALUES, TAG, Tags
from blind_earth.errors import InputError
from blind_earth.grid import MICRO, Bands, Points, Values
from blind_earth.places import MAX_PLACES, Places
from blind_earth.system.digests import file_digest
from blind_earth.text import printable

SUFFIX, LAYER = ".gpkg", "places"
_TABLE_TAG = f"{TAG}_PLACES"
_OWN_FIELDS = ("fid", "geom", "name")
_POINT = np.dtype([("kind", "S5"), ("lon", "<f8"), ("lat", "<f8")])
_WKB_POINT = b"\1\1"
"""Little-endian and flat. NumPy pads it with zeros."""
_GDALS_OWN = re.compile("table rtree_.+|trigger (gpkg|rtree|trigger_(insert|delete)_feature)_.+")
_LONGEST_TEXT = 256 << 20
_WRITING = threading.Lock()
_HEADER_COUNTERS = slice(18, 20), slice(24, 28), slice(92, 100)
"""SQLite's journal mode, its counts of changes, and the version that made the last."""


class _Table(BaseModel):
    """What the file says of its layer, beside the tags."""

    source: str
    bands: tuple[str, ...]
    countries: tuple[str, ...] | None = None


def read_header(path: Path) -> tuple[Places, Tags, tuple[str, ...]]:
    """With the names of its bands."""
    with _reading(path) as file:
        # Before the digest, as another's file may be of any size.
        if not _metadata_xml(file):
            raise InputError(
                f"{path} lacks Blind Earth's tags. Make it a map with "
                f"`blind-earth import {path} --name NAME`."
            )
    return _header(path, file_digest(path))


@lru_cache(maxsize=128)
def _header(path: Path, _digest: str) -> tuple[Places, Tags, tuple[str, ...]]:
    """A command opens a map many times, and a digest is quicker than its points."""
    with _reading(path) as file:
        items = ElementTree.fromstring(_metadata_xml(file)).iter("MDI")
        metadata = {one.get("key"): one.text or "" for one in items}
        tags = Tags.read(metadata[TAG], path)
        table = _Table.model_validate_json(metadata[_TABLE_TAG])
        if cause := _why_no_map(file, table):
            raise InputError(
                f"{path} {cause}. Keep it out of the atlas, and use the original. Drawing that "
                "again asks nothing anew."
            )
        return _shared(_places(file, table), table.source, table.countries), tags, table.bands


@lru_cache(maxsize=8)
def _shared(places: Places, *_rest: object) -> Places:
    """Maps and layers on the same places hold one table between them."""
    return places


def read_rows(path: Path, bands: Sequence[str], wanted: Sequence[str], rows: range) -> list[Values]:
    """Some of its bands, which are all in `bands`."""
    if not wanted:
        return []
    fields = fields_of(bands)
    # Without the table's name, SQLite takes a field that is missing for a text.
    quoted = (fields[band].replace('"', '""') for band in wanted)
    columns = ", ".join(f'{LAYER}."{field}"' for field in quoted)
    with _reading(path) as file:
        query = f"SELECT {columns} FROM {LAYER} ORDER BY fid LIMIT ? OFFSET ?"
        found = file.execute(query, (len(rows), rows.start))
        row = np.dtype((np.float32, (len(wanted),)))
        return list(np.ascontiguousarray(np.fromiter(found, row, len(rows)).T))


def encoded(places: Places, bands: Bands, tags: Tags) -> memoryview:
    """The whole file. Equal content gives equal bytes."""
    import pyogrio

    points = np.empty(places.size, _POINT)
    points["kind"] = _WKB_POINT
    points["lon"], points["lat"] = places.lon / MICRO, places.lat / MICRO
    countries = None if places.countries is None else places.countries.tolist()
    table = {"source": printable(places.source), "bands": list(bands), "countries": countries}
    # In memory, because pyogrio would take a path with ! or ; for an address.
    with _without_the_time():
        pyogrio.raw.write(
            file := io.BytesIO(),
            points.view(f"V{_POINT.itemsize}").astype(object),
            [places.names, *bands.values()],
            ["name", *fields_of(bands).values()],
            layer=LAYER,
            driver="GPKG",
            geometry_type="Point",
            crs="EPSG:4326",
            layer_metadata={TAG: tags.text(), _TABLE_TAG: json.dumps(table)},
            # Older programs warn of later versions.
            dataset_options={"VERSION": "1.2"},
            layer_options={"SPATIAL_INDEX": "NO"},
        )
    return file.getbuffer()


@contextmanager
def _without_the_time() -> Iterator[None]:
    """GDAL would note when it wrote a file. Its setting holds for the whole process."""
    import pyogrio

    with _WRITING:
        before = pyogrio.get_gdal_config_option(name := "OGR_CURRENT_DATE")
        pyogrio.set_gdal_config_options({name: "2000-01-01T00:00:00.000Z"})
        try:
            yield
        finally:
            pyogrio.set_gdal_config_options({name: before})


def content_digest(path: Path) -> str:
    """QGIS changes the header of a file that it only shows. Its edits first go to a log."""
    with path.open("rb") as file:
        header = bytearray(file.read(100))
        for part in _HEADER_COUNTERS:
            header[part] = bytes(len(header[part]))
        log = _logs(path)[0]
        header += b"edited" * bool(log.is_file() and log.stat().st_size)
        return hashlib.file_digest(file, lambda: hashlib.sha256(header)).hexdigest()


def remove_logs(path: Path) -> None:
    """SQLite would lay them over the next file of this name."""
    for log in _logs(path):
        log.unlink(missing_ok=True)


def _logs(path: Path) -> list[Path]:
    return [Path(f"{path}-{ending}") for ending in ("wal", "shm", "journal")]


def fields_of(bands: Iterable[str]) -> dict[str, str]:
    """Each band's own name, unless SQLite, which ignores case, would take that for another."""
    fields, taken = {}, set(_OWN_FIELDS)
    for band in bands:
        field = band.replace("\0", " ")
        while field.lower() in taken:
            field += "_"
        fields[band] = field
        taken.add(field.lower())
    return fields


@contextmanager
def _reading(path: Path) -> Iterator[sqlite3.Connection]:
    if not path.is_file():
        raise InputError(f"{path} is no file. Name a map, such as atlas/maps/NAME.gpkg.")
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as file:
            file.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_TEXT)
            if code := _first_code(file):
                raise InputError(
                    f"{path} holds SQL that Blind Earth did not write: the {code}. Keep it out of "
                    "the atlas, and use the original."
                )
            yield file
    except InputError:
        raise
    except (sqlite3.Error, ElementTree.ParseError, ValueError, TypeError, KeyError) as error:
        raise InputError(
            f"{path} is damaged or is no GeoPackage. If it was drawn here, delete it and draw "
            "again, which asks nothing anew."
        ) from error


def _first_code(file: sqlite3.Connection) -> str | None:
    """What would run if the file were read or edited, here or in a GIS."""
    for kind, name, page in file.execute(
        "SELECT type, name, rootpage FROM sqlite_master"
    ).fetchall():
        # Views, triggers and virtual tables have no page.
        if kind == "view" or not (page or _GDALS_OWN.fullmatch(f"{kind} {name}")):
            return f"{kind} {name!r}"
    computed = "SELECT name FROM pragma_table_xinfo(?) WHERE hidden"
    for table in (LAYER, "gpkg_metadata", "gpkg_geometry_columns"):
        if found := file.execute(computed, (table,)).fetchone():
            return f"computed field {found[0]!r}"
    return None


def _metadata_xml(file: sqlite3.Connection) -> str:
    if not file.execute("SELECT 1 FROM sqlite_master WHERE name = 'gpkg_metadata'").fetchone():
        # An empty file is a database too.
        file.execute("SELECT 1 FROM gpkg_geometry_columns")
        return ""
    query = "SELECT metadata FROM gpkg_metadata WHERE instr(metadata, ?) LIMIT 1"
    return next((str(xml) for (xml,) in file.execute(query, (_TABLE_TAG,))), "")


def _why_no_map(file: sqlite3.Connection, table: _Table) -> str | None:
    query = "SELECT srs_id FROM gpkg_geometry_columns WHERE table_name = ?"
    if file.execute(query, (LAYER,)).fetchall() != [(4326,)]:
        return f"has no layer `{LAYER}` in EPSG:4326: it was renamed or reprojected"
    query = f"SELECT count(*) FROM (SELECT 1 FROM {LAYER} LIMIT {MAX_PLACES + 1})"
    (count,) = file.execute(query).fetchone()
    if count > MAX_PLACES or count * len(table.bands) > MAX_VALUES:
        return f"passes the limit of {MAX_PLACES:,} places, or that of {MAX_VALUES:,} values"
    if not count or (table.countries is not None and len(table.countries) != count):
        return "has gained or lost places since Blind Earth wrote it"
    there = {name for (name,) in file.execute("SELECT name FROM pragma_table_info(?)", (LAYER,))}
    lost = [one for one in (*_OWN_FIELDS, *fields_of(table.bands).values()) if one not in there]
    return f"has lost its field {lost[0]!r}" if lost else None if table.bands else "has no bands"


def _places(file: sqlite3.Connection, table: _Table) -> Places:
    # A geometry is a header of any length, and then well-known binary.
    columns = f"substr(geom, -{_POINT.itemsize}), CAST(ifnull(name, '') AS TEXT)"
    shapes, names = zip(*file.execute(f"SELECT {columns} FROM {LAYER} ORDER BY fid"), strict=True)
    found = np.frombuffer(b"".join(shapes), _POINT).reshape(len(names))
    lat, lon = found["lat"], found["lon"]
    if not ((found["kind"] == _WKB_POINT) & (np.abs(lat) <= 90) & (np.abs(lon) <= 360)).all():
        raise ValueError("not points on the globe")
    points = Points.from_degrees(lat, lon)
    countries = None if table.countries is None else np.array(table.countries, object)
    return Places(points.lat, points.lon, np.array(names, object), table.source, countries)
