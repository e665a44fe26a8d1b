"""QGIS's XML, with a checksum that tells our files from those that a user has saved over."""

import hashlib
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from blind_earth.text import printable

VERSION = "3.22.0"
_CHECKSUM = "\n<!-- Blind Earth rewrites this file only while it is unchanged: {} -->\n"


def with_checksum(root: Element) -> str:
    indent(root)
    xml = printable(tostring(root, encoding="unicode"))
    return xml + _checksum(xml)


def is_unedited(text: str) -> bool:
    xml = text[: -len(_checksum(""))]
    return text == xml + _checksum(xml)


def _checksum(xml: str) -> str:
    return _CHECKSUM.format(hashlib.sha256(xml.encode()).hexdigest())


def add_texts(parent: Element, /, **children: str) -> None:
    for tag, text in children.items():
        SubElement(parent, tag).text = text
