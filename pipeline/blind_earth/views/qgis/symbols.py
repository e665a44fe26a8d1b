"""The parts of QGIS's symbols for points and lines."""

from xml.etree.ElementTree import Element, SubElement

from PIL.ImageColor import getrgb


def add_part(symbol: Element, kind: str, /, **options: str) -> Element:
    """Each is drawn over those before it."""
    part = SubElement(symbol, "layer", {"class": kind})
    _add_options(part, **options)
    return part


def add_computed(part: Element, option: str, expression: str) -> None:
    """An option whose value follows from each feature."""
    collection = _add_options(SubElement(part, "data_defined_properties"), type="collection")
    properties = SubElement(collection, "Option", type="Map", name="properties")
    _add_options(properties, active="true", type="3", expression=expression).set("name", option)


def rgba(colour: str) -> str:
    return ",".join(map(str, (*getrgb(colour), 255)))


def _add_options(parent: Element, /, **options: str) -> Element:
    found = SubElement(parent, "Option", type="Map")
    for name, value in options.items():
        SubElement(found, "Option", type="QString", name=name, value=value)
    return found
