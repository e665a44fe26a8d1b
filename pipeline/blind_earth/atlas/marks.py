"""Knowing our files by their content, in an atlas that has no record of them.

A mark counts only under a name that we would give the file, so a user's copy has none.
"""

import hashlib
import json
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

from blind_earth.atlas.csv_text import csv_text
from blind_earth.atlas.geopackage import read_header
from blind_earth.atlas.tags import TAG

PICTURE_PLACE = "Blind Earth place"
WITH_CHECKSUM = (".qml", ".qlr", ".qgz")
"""Only their marks prove that they are unchanged."""
_CHECKSUM = "\n<!-- Blind Earth rewrites this file only while it is unchanged: {} -->\n"
_BESIDE = r"(-new(-\d+)?)?"
_TABLE = rf"(scores|zones|sweeps|drift|experts|probe|similarity-.*-[0-9a-f]{{8}}){_BESIDE}"
_TABLE_FIELDS = {"truth_id", "wordings", "flipped", "agreement", "layer"}
_STUDY_FILES = ("summary.txt", "auc-by-layer.png", "contact-sheet.png")
_VECTORS = {
    "coastlines": '{"type":"FeatureCollection","features":[{"type":"Feature",'
    '"properties":{"source":"Natural Earth"}',
    "names": '{"type": "FeatureCollection", "features": [{"type": "Feature", '
    '"properties": {"layer": "raster_',
}


def checksum(xml: str) -> str:
    """The comment that ends our QGIS files."""
    return _CHECKSUM.format(hashlib.sha256(xml.encode()).hexdigest())


def has_mark(path: Path) -> bool:
    try:
        return _has_mark(path)
    except Exception:
        # Each format's library has errors of its own for a file that is not of that format.
        return False


def _has_mark(path: Path) -> bool:
    if path.name in _STUDY_FILES and re.match("(experts|probe)-", path.parent.name):
        return True
    match path.suffix:
        case ".tif":
            return _is_named_as_tagged(path, _tags(path))
        case ".gpkg":
            return _is_named_as_tagged(path, read_header(path)[1].model_dump())
        case ".png":
            from PIL import Image

            with Image.open(path, formats=["PNG"]) as picture:
                return path.absolute().as_posix().endswith(f"/{picture.info[PICTURE_PLACE]}")
        case ".qml":
            return _ends_with_checksum(_text(path))
        case ".qlr" if any(path.with_suffix(one).exists() for one in (".tif", ".gpkg")):
            return _ends_with_checksum(_text(path))
        case ".qgz" if re.fullmatch(f"atlas{_BESIDE}", path.stem):
            with zipfile.ZipFile(path) as archive:
                (member,) = archive.infolist()
                with archive.open(member) as file:
                    return _ends_with_checksum(file.read(1 << 28).decode())
        case ".html" if re.fullmatch(f"index{_BESIDE}", path.stem):
            return '<footer class="quiet">Made with Blind Earth ' in _text(path)
        case ".geojson":
            return _text(path).startswith(_VECTORS[re.sub(f"{_BESIDE}$", "", path.stem)])
        case ".json" | ".csv" if re.fullmatch(_TABLE, path.stem):
            rows = json.loads(_text(path.with_suffix(".json")))
            written = csv_text(rows) if path.suffix == ".csv" else json.dumps(rows, indent=2) + "\n"
            return bool(_TABLE_FIELDS & rows[0].keys()) and _text(path) == written
    return False


def _text(path: Path) -> str:
    return path.read_bytes().decode()


def _ends_with_checksum(text: str) -> bool:
    xml = text[: -len(checksum(""))]
    return text == xml + checksum(xml)


def _tags(path: Path) -> Any:
    import rasterio

    from blind_earth.geography.gdal import offline_rasters

    with (
        offline_rasters(),
        warnings.catch_warnings(action="ignore"),
        rasterio.open(path.absolute(), driver="GTiff") as file,
    ):
        return json.loads(file.tags()[TAG])


def _is_named_as_tagged(path: Path, tags: Any) -> bool:
    """A map may have any name."""
    if path.absolute().parent.name == "maps" or tags["details"].get("file") == path.name:
        return True
    of = "|".join([*map(re.escape, tags["of"][:1]), "(.*-)?[0-9a-f]{8}"])
    return bool(re.fullmatch(f"{tags['role'].replace('_', '-')}-({of})", path.stem))
