"""maps/NAME.qlr: a map's entry, which adds it to any project in one step.

A project that the user has saved is never added to. QGIS takes no lock, so whichever of us saved
last would undo the other's work.
"""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, fromstring

from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.own_files import is_own, remove
from blind_earth.views.qgis.documents import document, write_document
from blind_earth.views.qgis.entries import Entry, EntryMaker


def write_layer_files(atlas: Atlas, makers: Sequence[EntryMaker]) -> list[Entry]:
    """Return the entries. One whose file is up to date is read from that, which spares its map."""
    paths = [maker.item.raster.path.with_suffix(".qlr") for maker in makers]
    for stale in set(atlas.maps.glob("*.qlr")) - set(paths):
        remove(stale)
    return list(map(_entry, makers, paths))


def _entry(maker: EntryMaker, path: Path) -> Entry:
    shows = maker.digest()
    text = path.read_text(encoding="utf-8") if is_own(path) else ""
    if not text.startswith(f'<qlr shows="{shows}"'):
        entry = maker.of_map()
        root = Element("qlr", shows=shows, areas=json.dumps(entry.area_names))
        SubElement(root, "layer-tree-group").append(entry.node)
        # From ./ to ../ and back, as this file lies a folder below the project.
        layers = entry.layers.replace("<datasource>", "<datasource>.")
        write_document(path, text := document(root, maplayers=layers))
    head, layers, _ = re.split("</?maplayers>", text)
    root = fromstring(f"{head}</qlr>")
    layers = layers.replace("<datasource>.", "<datasource>")
    return Entry(root[0][0], layers, json.loads(root.attrib["areas"]))
