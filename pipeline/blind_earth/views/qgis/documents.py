"""QGIS's XML, with a checksum that tells our files from those that a user has saved over."""

from functools import cache
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from rasterio.crs import CRS

from blind_earth.atlas.marks import checksum
from blind_earth.atlas.own_files import is_free, write_text
from blind_earth.text import printable

VERSION = "3.22.0"


def as_xml(*elements: Element) -> str:
    for one in elements:
        indent(one)
    return printable("".join(f"{tostring(one, encoding='unicode')}\n" for one in elements))


def document(root: Element, **children: str) -> str:
    """With last children that are XML already, as layers take long to parse and write again."""
    head, _, _ = as_xml(root).rpartition("</")
    xml = head + "".join(f"<{tag}>{text}</{tag}>" for tag, text in children.items())
    return (xml := f"{xml}</{root.tag}>") + checksum(xml)


def write_document(path: Path, text: str) -> None:
    """A file that is up to date stays, and so does one that the user has saved over."""
    if not (path.is_file() and path.read_bytes() == text.encode()) and is_free(path):
        write_text(path, text)


def add_texts(parent: Element, /, **children: str) -> None:
    for tag, text in children.items():
        SubElement(parent, tag).text = text


def add_crs(parent: Element) -> None:
    """An id alone is not enough: without the WKT, the CRS is invalid."""
    add_texts(SubElement(parent, "spatialrefsys"), wkt=_wkt(), authid="EPSG:4326")


@cache
def _wkt() -> str:
    return str(CRS.from_epsg(4326).to_wkt(version="WKT2_2019"))
