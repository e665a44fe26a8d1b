"""maps/NAME.qlr: a map's entry, which adds it to any project in one step.

A project that the user has saved is never added to. QGIS takes no lock, so whichever of us saved
last would undo the other's work.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, SubElement, parse

from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.own_files import is_own, remove
from blind_earth.views.qgis.documents import write_document
from blind_earth.views.qgis.entries import Entry, EntryMaker


def write_layer_files(atlas: Atlas, makers: Sequence[EntryMaker]) -> list[Entry]:
    """Return the entries. One whose file is up to date is read from that, which spares its map."""
    paths = [maker.item.raster.path.with_suffix(".qlr") for maker in makers]
    for stale in set(atlas.maps.glob("*.qlr")) - set(paths):
        remove(stale)
    return list(map(_entry, makers, paths))


def _entry(maker: EntryMaker, path: Path) -> Entry:
    shows = maker.digest()
    if (root := _stored(path)) is None or root.get("shows") != shows:
        entry = maker.of_map()
        root = Element("qlr", shows=shows, areas=json.dumps(entry.area_names))
        SubElement(root, "layer-tree-group").append(entry.node)
        SubElement(root, "maplayers").extend(entry.layers)
        # From ./ to ../ and back, as this file lies a folder below the project.
        for source in root.iter("datasource"):
            source.text = f".{source.text}"
        write_document(path, root)
    for source in root.iter("datasource"):
        source.text = str(source.text)[1:]
    (node,), layers = root
    return Entry(node, list(layers), json.loads(root.attrib["areas"]))


def _stored(path: Path) -> Element | None:
    with suppress(ParseError):
        return parse(path).getroot() if is_own(path) else None
    return None
