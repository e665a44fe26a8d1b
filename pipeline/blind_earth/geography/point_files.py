"""A table or a vector file of points, opened alike: as a table with a row for each point."""

import re
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet
import shapely

from blind_earth.errors import InputError
from blind_earth.geography.vector_files import MAX_SHAPES, read_layers
from blind_earth.system.decoding import decode_ascii
from blind_earth.system.files import head_of
from blind_earth.tabular.cells import field_text
from blind_earth.tabular.formats import open_table
from blind_earth.tabular.table import Table

_TABLES = r"\.(csv|tsv|txt|tab|jsonl?|ndjson|parquet|xlsx?|ods)"
_VECTORS = r"\.(gpkg|sqlite|shp|geojson[ls]?|fgb|km[lz]|gpx|gml|geoparquet|feather|arrow)"


def holds_points(path: Path) -> bool:
    """Whether it is a table or a vector file of points, as against polygons or a raster."""
    if _is_vector(path):
        # Whoever then reads it as something else says what is wrong with it.
        with suppress(InputError):
            layers = read_layers(path, "file", []).values()
            most = [shapely.get_dimensions(one.geometry.array).max(initial=-1) for one in layers]
            return bool(max(most, default=-1) == 0)
        return False
    is_named_so = bool(re.fullmatch(_TABLES, path.suffix.lower()))
    head = b"" if is_named_so else head_of(path)
    return is_named_so or (b"\0" not in head and bool(re.search(rb"(?i)lat.*lon|lon.*lat", head)))


def open_points(path: Path, is_header: Callable[[Sequence[str]], bool]) -> Table:
    """A vector file's table has the roles lat and lon already, from its shapes."""
    if not _is_vector(path) or is_header(_columns_for_shapes(path)):
        return open_table(path, is_header)
    try:
        frame = _only_layer(read_layers(path, "file", None))
    except InputError as error:
        raise InputError(str(error).replace(f"The file {path}", "It")) from error
    lon, lat = _degrees(frame)
    fields = [one for _, one in frame.drop(columns=frame.geometry.name).items()]
    columns = [pd.Series(lat), pd.Series(lon), *fields]

    def read(wanted: list[int]) -> pd.DataFrame:
        cells = {at: _cells(columns[at]) for at in wanted}
        return pd.DataFrame(cells, pd.RangeIndex(1, len(frame) + 1))

    header = ["the point's y", "the point's x", *(field_text(one.name) for one in fields)]
    return Table(header, read, {"lat": 0, "lon": 1})


def _cells(column: pd.Series) -> Any:
    """As Parquet's: numbers with gaps, and texts."""
    if column.dtype.kind not in "fiu":
        return column.map(field_text, "ignore").to_numpy(object)
    return column.convert_dtypes(dtype_backend="pyarrow").array


def _parquet_schema(path: Path) -> Any:
    with suppress(pyarrow.ArrowException, OSError):
        if head_of(path).startswith(b"PAR1"):
            return pyarrow.parquet.read_schema(path)
    return pyarrow.schema([])


def _columns_for_shapes(path: Path) -> list[str]:
    """Those of a GeoParquet whose shapes are no points, or too many to be read."""
    if not (schema := _parquet_schema(path)).names:
        return []
    has_points = re.search(rb'"Point( Z)?"', schema.metadata[b"geo"])
    if has_points and pyarrow.parquet.read_metadata(path).num_rows <= MAX_SHAPES:
        return []
    return [name for name in schema.names if name.lower() not in ("x", "y")]


def _is_vector(path: Path) -> bool:
    head, names = head_of(path), [path.name]
    if head.startswith(b"PAR1"):
        return b"geo" in (_parquet_schema(path).metadata or {})
    if head.startswith(b"PK"):
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            names += archive.namelist()
    return bool(
        path.is_dir()
        or any(re.fullmatch(_VECTORS, Path(name).suffix.lower()) for name in names)
        or head.startswith(b"SQLite format 3")
        or re.match(r'(?s)\W*\{.*"type"\s*:\s*"Feature(Collection)?"', decode_ascii(head))
    )


def _only_layer(layers: dict[str, Any]) -> Any:
    found = [
        name for name, one in layers.items() if 0 in shapely.get_dimensions(one.geometry.array)
    ]
    if not found:
        raise InputError("It holds no points. Give points, not areas or lines.")
    if len(found) > 1:
        raise InputError(
            f"It has several layers of points: {', '.join(found)}. Save the one that you mean to "
            "a file of its own."
        )
    return layers[found[0]]


def _degrees(frame: Any) -> Any:
    """The longitudes and the latitudes."""
    import pyproj

    shapes = frame.geometry.to_numpy()
    if (wrong := shapely.get_num_coordinates(shapes) != 1).any():
        shape = shapes[at := int(wrong.argmax())]
        what = "no shape" if shape is None or shape.is_empty else f"a {shape.geom_type}"
        raise InputError(f"Row {at + 1} has {what}. Give it one point, or remove the row.")
    x, y = shapely.get_coordinates(shapes).T
    if frame.crs is not None:
        try:
            x, y = pyproj.Transformer.from_crs(frame.crs, 4326, always_xy=True).transform(x, y)
        except pyproj.exceptions.ProjError:
            x = y = np.full(len(shapes), np.nan)
    if (off := ~((np.abs(x) <= 360.0001) & (np.abs(y) <= 90.0001))).any():
        raise InputError(
            f"Row {off.argmax() + 1} lies nowhere on the globe. Correct it, or set the file's CRS "
            "if that is missing or wrong, as with a .prj file."
        )
    return x, y
