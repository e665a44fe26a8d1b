"""Opening a file of shapes. Such files get shared, so nothing but the file itself is read."""

import gzip
import json
import logging
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import shapely

from blind_earth.errors import InputError
from blind_earth.geography.gdal import offline_vectors
from blind_earth.system.decoding import decode
from blind_earth.system.files import head_of
from blind_earth.system.limits import check_unpacked, count_marks, read_parquet, within
from blind_earth.text import counted, one_line

_FORMATS = "GeoJSON, a GeoPackage, GeoParquet, or a shapefile with its .shx and .prj beside it"
# GDAL knows these by their first bytes, whatever the file is called, and opens what they name.
_POINTER = re.compile(
    rb"<OGRVRTDataSource|<OGRWFSDataSource|WFS_Capabilities|gdal_streamed_alg", re.IGNORECASE
)
_HEAD = 1 << 14
_GEOMETRY = re.compile("(multi)?(point|linestring|polygon)|geometrycollection")
_BETWEEN_TEXTS = re.compile(r"[\s\ufeff]*")
MAX_BYTES, MAX_SHAPES, MAX_POINTS = 250_000_000, 250_000, 10_000_000
MAX_JSON_POINTS = 3_000_000
"""GDAL takes half a kilobyte for each as it parses them, and aborts if memory runs out."""


def read_layers(path: Path, role: str, columns: list[str] | None) -> dict[str, Any]:
    """Each layer that has shapes, as a GeoDataFrame."""
    import pyarrow
    from pyogrio.errors import DataLayerError, DataSourceError

    unreadable = (DataSourceError, DataLayerError, OSError, ValueError, pyarrow.ArrowException)
    try:
        # A relative path such as http:/a would be taken for an address.
        with _in_utf_8(path.absolute()) as readable:
            layers = dict(_layers(readable, columns))
        shapes = [frame.geometry.to_numpy() for frame in layers.values()]
        _check_counts(
            sum(int(shapely.get_num_geometries(one).sum()) for one in shapes),
            sum(int(shapely.get_num_coordinates(one).sum()) for one in shapes),
        )
    except InputError as error:
        raise InputError(f"The {role} {path} is refused. {error}") from None
    except MemoryError:
        raise InputError(f"The {role} {path} does not fit in memory. Simplify it.") from None
    except (*unreadable, zipfile.BadZipFile, RuntimeError, EOFError, zlib.error) as error:
        raise InputError(f"The {role} {path} cannot be read as shapes. Give {_FORMATS}.") from error
    return layers


@contextmanager
def _in_utf_8(path: Path) -> Iterator[Path]:
    """GDAL reads GeoJSON in no other encoding, and PowerShell saves text as UTF-16."""
    is_json = path.suffix.lower() in (".geojson", ".json") and path.is_file()
    is_json = is_json and path.stat().st_size <= MAX_BYTES
    if not is_json or ((data := path.read_bytes()).isascii() and b"\0" not in data):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="blind-earth-") as scratch:
        (copy := Path(scratch, path.name)).write_bytes(decode(data)[0].encode())
        yield copy


def _check_counts(shapes: int, points: int = 0, is_json: bool = False) -> None:
    most_points = MAX_JSON_POINTS if is_json else MAX_POINTS
    for count, most, what in ((shapes, MAX_SHAPES, "shapes"), (points, most_points, "points")):
        if count > most:
            raise InputError(
                f"It has over {most:,} {what}, the limit. Dissolve and simplify it, or cut out "
                "the part that you need."
            )


def _layers(path: Path, columns: list[str] | None) -> Iterator[tuple[str, Any]]:
    import geopandas
    import pyarrow.ipc
    import pyarrow.parquet

    if path.suffix.lower() in (".parquet", ".geoparquet") or head_of(path, 4) == b"PAR1":
        for part in _files(path, "**/[!._]*"):
            with pyarrow.parquet.ParquetFile(part) as file:
                _check_counts(file.metadata.num_rows)
                read_parquet(file, file.schema_arrow.names, MAX_BYTES)
        yield path.stem, geopandas.read_parquet(path)
    elif path.suffix.lower() in (".feather", ".arrow"):
        with pyarrow.ipc.open_file(path) as file:
            batches = map(file.get_batch, range(file.num_record_batches))
            _check_counts(sum(map(len, within(batches, MAX_BYTES))))
        yield path.stem, geopandas.read_feather(path)
    else:
        written, uncut = _check_before_gdal(path), _for_pyogrio(path)
        with offline_vectors():
            names, count = geopandas.list_layers(uncut).dropna(subset="geometry_type").name, 0
            for name in names:
                options = {"columns": columns, "on_invalid": "fix", "rows": MAX_SHAPES + 1}
                frame = geopandas.read_file(uncut, layer=name, **options)
                _check_counts(count := count + len(frame))
                yield name, frame
        if written > count:
            logging.getLogger(__name__).warning(
                'Not read from %s: %s. Each must lie in an object whose "type" is "Feature".',
                *(one_line(path.name), counted(written - count, "shape")),
            )


def _for_pyogrio(path: Path) -> str:
    """It takes a path for a URI, and cuts it at ! or ;. One in GDAL's own form is left whole."""
    if not (sign := re.search("[!;]", str(path))):
        return str(path)
    if path.is_dir():
        raise InputError(f"A folder cannot be read with {sign[0]!r} in its path. Rename it.")
    return f"/vsizip/{path}" if path.suffix.lower() == ".zip" else f"/vsisubfile/0,{path}"


def _check_before_gdal(path: Path) -> int:
    """GDAL parses a text whole just to open it, and cannot be interrupted meanwhile.

    Returns how many features JSON holds, as GDAL skips a misspelt one without a word.
    """
    if any(map(_POINTER.search, _heads(path))):
        raise InputError(
            "It holds no shapes itself, but names another file or a server, as a VRT does. That "
            f"is never followed. Give the shapes themselves: {_FORMATS}."
        )
    size = written = 0
    for part_size, opened in _parts(path):
        check_unpacked(size := size + part_size, MAX_BYTES)
        with opened() as file:
            is_json = file.read(_HEAD).lstrip(b"\xef\xbb\xbf\x1e \t\r\n").startswith(b"{")
        if is_json:
            marks = [b'"coordinates"', b"[[[", b"[", b","]
            features, polygons, lists, commas = count_marks(opened(), marks, b" \t\r\n")
            _check_counts(max(features, polygons), max(lists - 2 * polygons, commas // 4), True)
            with opened() as file:
                written += _count_whole_shapes(file.read().decode(errors="replace"))
    return written


def _count_whole_shapes(text: str) -> int:
    """Refuses a shape with a faulty part, which GDAL would leave out without a word."""
    count = 0
    for number, feature in enumerate(_features(text), 1):
        shape = feature.get("geometry", feature)
        if isinstance(shape, dict) and (fault := _fault(shape)):
            raise InputError(f"In feature {number}, {fault}. Correct it, or remove that part.")
        count += isinstance(feature.get("geometry"), dict)
    return count


def _features(text: str) -> Iterator[dict[str, Any]]:
    """Those of a collection, or of one JSON text after another."""
    decoder, end = json.JSONDecoder(object_hook=_without_points, strict=False), 0
    # GDAL judges whatever is not strictly JSON.
    with suppress(json.JSONDecodeError):
        while gap := _BETWEEN_TEXTS.match(text, end):
            found, end = decoder.raw_decode(text, gap.end())
            listed = found.get("features") if isinstance(found, dict) else None
            each = listed if isinstance(listed, list) else [found]
            yield from (one for one in each if isinstance(one, dict))


def _without_points(one: dict[str, Any]) -> dict[str, Any]:
    """To save memory as JSON is parsed, only whether each part or ring is sound is kept."""
    keys = {"type", "features", "geometry", "geometries"}
    kept = {key: one[key] for key in one.keys() & keys}
    if isinstance(parts := one.get("coordinates"), list):
        is_multiple = str(one.get("type")).lower() == "multipolygon"
        kept["sound"] = [_is_polygon(part if is_multiple else [part]) for part in parts]
    return kept


def _is_polygon(rings: Any) -> bool:
    with suppress(TypeError, KeyError):
        points = (point for ring in rings for point in ring)
        return all(len(one) > 1 and {*map(type, one[:3])} <= {int, float} for one in points)
    return False


def _fault(shape: dict[str, Any], is_member: bool = False) -> str | None:
    kind, sound = str(shape.get("type")).lower(), shape.get("sound", [False])
    if kind == "geometrycollection" and isinstance(members := shape.get("geometries"), list):
        shapes = (one if isinstance(one, dict) else {} for one in members if one is not None)
        return next(filter(None, (_fault(one, True) for one in shapes)), None)
    if is_member and not _GEOMETRY.fullmatch(kind):
        return f"a collection has a member of the unknown type {str(shape.get('type'))[:40]!r}"
    # A shape that is lost whole is told of once the file is read.
    if kind.endswith("polygon") and not all(sound) and (is_member or any(sound)):
        part = f"{'ring' if kind == 'polygon' else 'part'} {sound.index(False) + 1}"
        return f"{part} of a {shape['type'][:40]} has coordinates that are not pairs of numbers"
    return None


def _parts(path: Path) -> Iterator[tuple[int, Callable[[], Any]]]:
    """The unpacked size of each file that GDAL may read, and a way to open it."""
    for file in _files(path, "*"):
        with file.open("rb") as opened:
            magic = opened.read(2)
        if magic == b"\x1f\x8b":
            with gzip.open(file) as packed:
                size = packed.seek(MAX_BYTES + 1)
            yield size, partial(gzip.open, file)
        elif magic == b"PK" or file.suffix.lower() == ".zip":
            with zipfile.ZipFile(file) as archive:
                yield from ((one.file_size, partial(archive.open, one)) for one in archive.filelist)
        else:
            yield file.stat().st_size, partial(file.open, "rb")


def _files(path: Path, pattern: str) -> list[Path]:
    """Some formats are a folder."""
    return [one for one in path.glob(pattern) if one.is_file()] if path.is_dir() else [path]


def _heads(path: Path) -> Iterator[bytes]:
    if path.is_dir():
        return
    with path.open("rb") as file:
        yield file.read(_HEAD)
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            files = [one for one in archive.infolist() if not one.is_dir()]
            # GDAL takes an archive of several files for a folder, and one of one for that file.
            if len(files) == 1:
                yield archive.open(files[0]).read(_HEAD)
