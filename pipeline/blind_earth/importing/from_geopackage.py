"""One of our own maps of places. Anyone else's file of points is read as a table."""

from pathlib import Path

from blind_earth.atlas import geopackage
from blind_earth.atlas.maps import Map
from blind_earth.atlas.tags import TAG
from blind_earth.errors import InputError
from blind_earth.importing.options import Options, as_map
from blind_earth.system.limits import count_marks


def is_own_geopackage(path: Path) -> bool:
    with path.open("rb") as file:
        is_database = file.read(16) == b"SQLite format 3\0"
    return is_database and bool(count_marks(path, [TAG.encode()])[0])


def read_own_geopackage(path: Path, options: Options) -> tuple[Map, list[str]]:
    options.refuse("a map of places", "lat_column", "lon_column", "model", "step", "bbox")
    try:
        own = Map(path.stem, *geopackage.read_header(path), path).checked()
    except InputError as error:
        raise InputError(str(error).replace(str(path), "It", 1)) from error
    importer = options.importer_of_own(own.answer_kind)
    return as_map(importer, own.grid, own.flat(), "all fields", own.tags)
