"""The project's layers of lines and points: the coastlines, and the names of large areas."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from blind_earth.atlas.own_files import write_text
from blind_earth.grid import GLOBE, Grid
from blind_earth.views.coast import Bounds, coast_within, is_region
from blind_earth.views.colours import COAST, DARK_COAST
from blind_earth.views.qgis.symbols import add_part, rgba

AreaPoint = tuple[str, str, float, float]
"""The id of a layer, and the name, longitude and latitude of one of its areas."""

_PAST = 180.001
"""A projection puts 180° on one edge of the world and anything beyond it on the other, so a line
that runs on from there would streak across the map."""


def write_coastlines(path: Path, grids: Sequence[Grid], bounds: Bounds) -> None:
    """The world's, and again beyond 180° where a map goes on there by more than a cell."""
    pieces = [GLOBE]
    if any(grid.east - grid.step > 180 or (grid.east > 180 and not grid.wraps) for grid in grids):
        pieces.append((_PAST, -90, bounds[2], 90))
    if any(grid.west + grid.step < -180 for grid in grids):
        pieces.append((bounds[0], -90, -_PAST, 90))
    lines = [line.tolist() for box in pieces for line in coast_within(box, is_region(bounds))]
    geometry = {"type": "MultiLineString", "coordinates": lines}
    feature = {"type": "Feature", "properties": {"source": "Natural Earth"}, "geometry": geometry}
    write_text(
        path,
        json.dumps({"type": "FeatureCollection", "features": [feature]}, separators=(",", ":")),
    )


def add_coastline_style(layer: Element) -> None:
    """Orange on a dark casing, so that it shows on every ramp."""
    symbols = SubElement(SubElement(layer, "renderer-v2", type="singleSymbol"), "symbols")
    symbol = SubElement(symbols, "symbol", type="line", name="0")
    for colour, millimetres in ((DARK_COAST, "0.5"), (COAST, "0.22")):
        add_part(symbol, "SimpleLine", line_color=rgba(colour), line_width=millimetres)


def write_names(path: Path, points: Iterable[AreaPoint]) -> None:
    """One file of points for all layers, each of which takes its own by the field `layer`."""
    features = [
        {
            "type": "Feature",
            "properties": {"layer": layer, "name": name},
            "geometry": {"type": "Point", "coordinates": [lon, lat]},
        }
        for layer, name, lon, lat in points
    ]
    if features:
        write_text(path, json.dumps({"type": "FeatureCollection", "features": features}))


def add_names_style(layer: Element) -> None:
    layer.set("labelsEnabled", "1")
    SubElement(layer, "renderer-v2", type="nullSymbol")
    settings = SubElement(SubElement(layer, "labeling", type="simple"), "settings")
    text = {"fieldName": "name", "fontSize": "9", "textColor": "27,36,48,255", "textOpacity": "1"}
    halo = {
        "bufferDraw": "1",
        "bufferSize": "0.7",
        "bufferColor": "255,255,255,255",
        "bufferOpacity": "0.8",
    }
    SubElement(SubElement(settings, "text-style", text), "text-buffer", halo)
    SubElement(settings, "placement", placement="1", quadOffset="4")
    SubElement(settings, "rendering", drawLabels="1")
