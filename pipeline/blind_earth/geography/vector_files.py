"""Opening a file of shapes. Such files get shared, so nothing but the file itself is read."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from blind_earth.errors import InputError
from blind_earth.geography.offline import offline_vectors

_FORMATS = "GeoJSON, a GeoPackage, GeoParquet, or a shapefile with its .shx and .prj beside it"
# GDAL knows these by their first bytes, whatever the file is called, and opens what they name.
_POINTER = re.compile(
    rb"<OGRVRTDataSource|<OGRWFSDataSource|WFS_Capabilities|gdal_streamed_alg", re.IGNORECASE
)
_HEAD = 1 << 14


def read_layers(path: Path, role: str, columns: list[str] | None) -> dict[str, Any]:
    """Each layer that has shapes, as a GeoDataFrame."""
    import geopandas
    from pyogrio.errors import DataLayerError, DataSourceError

    # A relative path such as http:/a would be taken for an address.
    local = path.absolute()
    try:
        if path.suffix.lower() in (".parquet", ".geoparquet"):
            return {path.stem: geopandas.read_parquet(local)}
        if path.suffix.lower() in (".feather", ".arrow"):
            return {path.stem: geopandas.read_feather(local)}
        if not any(map(_POINTER.search, _heads(local))):
            with offline_vectors():
                layers = geopandas.list_layers(local).dropna(subset="geometry_type")
                return {
                    name: geopandas.read_file(local, layer=name, columns=columns, on_invalid="fix")
                    for name in layers.name
                }
    except (DataSourceError, DataLayerError, OSError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"The {role} {path} cannot be read as polygons. Give {_FORMATS}."
        ) from error
    raise InputError(
        f"The {role} {path} holds no shapes itself, but names another file or a server, as a VRT "
        f"does. That is never followed. Give the shapes themselves: {_FORMATS}."
    )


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
                try:
                    yield archive.open(files[0]).read(_HEAD)
                except (RuntimeError, zlib.error) as error:
                    raise zipfile.BadZipFile from error
