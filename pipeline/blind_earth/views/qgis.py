"""The QGIS project, and a style beside each raster.

QGIS reports no fault in these files: it just draws nothing. Change them only with the tests that
render them in QGIS.
"""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Sequence
from functools import cache
from itertools import count
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
from PIL.ImageColor import getrgb
from rasterio.crs import CRS

from blind_earth.atlas.files import replacing, write_text
from blind_earth.atlas.folder import Atlas
from blind_earth.digests import digest
from blind_earth.text import printable
from blind_earth.views.captions import cautions, facts
from blind_earth.views.coast import Bounds, coast_within, extent, is_region
from blind_earth.views.colours import COAST, Scale
from blind_earth.views.contents import Contents, Item, by_group
from blind_earth.views.definitions import PLAIN, VIEWS, View

_VERSION = "3.22.0"
_COASTLINES = "coastlines.geojson"
_CHECKSUM = "\n<!-- Blind Earth rewrites this file only while it is unchanged: {} -->\n"


def write_styles(items: Sequence[Item]) -> None:
    """NAME.qml for each NAME.tif. A style that the user has saved over stays."""
    for item in items:
        path = item.raster.path.with_suffix(".qml")
        if not path.exists() or _is_unedited(path.read_text(encoding="utf-8", errors="replace")):
            style = Element("qgis", version=_VERSION)
            _pipe(style, Scale.of(item.raster.tags))
            write_text(path, _with_checksum(style))


def write_project(atlas: Atlas, contents: Contents) -> Path:
    """Write atlas.qgz, or a project beside it if the user has saved over that. Return its path."""
    bounds = extent(item.raster.grid for item in contents.maps or contents.layers)
    _write_coastlines(atlas.root / _COASTLINES, bounds)
    others = ("atlas-new" + (f"-{number}" if number > 1 else "") for number in count(1))
    path = atlas.project
    while path.exists() and not _is_ours(path):
        path = path.with_stem(next(others))
    # The member's default date is fixed, so an unchanged project gives the same bytes.
    member = zipfile.ZipInfo("atlas.qgs")
    member.external_attr = 0o644 << 16
    xml = _with_checksum(_project(atlas, contents, bounds))
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(member, xml, zipfile.ZIP_DEFLATED)
    return path


def _is_ours(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            texts = [archive.read(name).decode(errors="replace") for name in archive.namelist()]
    except (OSError, zipfile.BadZipFile, zlib.error):
        return False
    return len(texts) == 1 and _is_unedited(texts[0])


def _with_checksum(root: Element) -> str:
    indent(root)
    xml = printable(tostring(root, encoding="unicode"))
    return xml + _checksum(xml)


def _is_unedited(text: str) -> bool:
    xml = text[: -len(_checksum(""))]
    return text == xml + _checksum(xml)


def _checksum(xml: str) -> str:
    return _CHECKSUM.format(hashlib.sha256(xml.encode()).hexdigest())


def _write_coastlines(path: Path, bounds: Bounds) -> None:
    world = (min(bounds[0], -180), -90, max(bounds[2], 180), 90)
    lines = [line.tolist() for line in coast_within(world, is_region(bounds))]
    geometry = {"type": "MultiLineString", "coordinates": lines}
    feature = {"type": "Feature", "properties": {"source": "Natural Earth"}, "geometry": geometry}
    write_text(
        path,
        json.dumps({"type": "FeatureCollection", "features": [feature]}, separators=(",", ":")),
    )


def _project(atlas: Atlas, contents: Contents, bounds: Bounds) -> Element:
    root = Element("qgis", version=_VERSION, projectname="Blind Earth")
    _crs(SubElement(root, "projectCrs"))
    tree, layers = SubElement(root, "layer-tree-group"), SubElement(root, "projectlayers")
    _coastlines(tree, layers)

    def add_group(name: str, members: Sequence[Item], view: View, on: bool = False) -> None:
        if not members:
            return
        exclusive = {"mutually-exclusive": "1", "mutually-exclusive-child": "0"}
        group = SubElement(tree, "layer-tree-group", {**exclusive, "name": name, **_switched(on)})
        for index, item in enumerate(members):
            _, scale = view.read(item)
            title = f"{item.title} ({scale.span})" if view.stretch else item.title
            source = f"./{item.raster.path.relative_to(atlas.root).as_posix()}"
            # An id of under 11 characters comes loose from the tree.
            key = f"raster_{digest([source, name])[:24]}"
            warned = "; ".join(cautions(item.raster))
            title += f" [{warned}]" if warned else ""
            SubElement(group, "layer-tree-layer", _switched(index == 0), id=key, name=title)
            layer = _layer(layers, key, title, source, "gdal", type="raster")
            _describe(layer, item)
            _pipe(layer, scale, item.raster.bands.index(view.band) + 1 if view.band else 1)

    # Whatever is switched on must lie above the models to be seen.
    for name, members in by_group(contents.layers).items():
        add_group(name or "Analysis", members, PLAIN)
    for view in reversed(VIEWS):
        if view.qgis_group:
            sources = [source for one in contents.maps if (source := view.source(contents, one))]
            add_group(view.qgis_group, sources, view, on=view is PLAIN)

    canvas = SubElement(root, "mapcanvas", name="theMapCanvas")
    _texts(canvas, units="degrees")
    edges = zip(("xmin", "ymin", "xmax", "ymax"), map(str, bounds), strict=True)
    _texts(SubElement(canvas, "extent"), **dict(edges))
    _crs(SubElement(canvas, "destinationsrs"))
    properties = SubElement(root, "properties")
    # Without this switch the project has no CRS.
    SubElement(SubElement(properties, "SpatialRefSys"), "ProjectionsEnabled", type="int").text = "1"
    SubElement(SubElement(properties, "Paths"), "Absolute", type="bool").text = "false"
    return root


def _coastlines(tree: Element, layers: Element) -> None:
    key, name = "vector_coastlines", "Coastlines (Natural Earth)"
    SubElement(tree, "layer-tree-layer", id=key, name=name, checked="Qt::Checked")
    layer = _layer(layers, key, name, f"./{_COASTLINES}", "ogr", type="vector", geometry="Line")
    symbols = SubElement(SubElement(layer, "renderer-v2", type="singleSymbol"), "symbols")
    symbol = SubElement(symbols, "symbol", type="line", name="0")
    options = SubElement(SubElement(symbol, "layer", {"class": "SimpleLine"}), "Option", type="Map")
    colour = ",".join(map(str, (*getrgb(COAST), 255)))
    for option, value in (("line_color", colour), ("line_width", "0.26")):
        SubElement(options, "Option", type="QString", name=option, value=value)


def _layer(
    layers: Element, key: str, name: str, source: str, provider: str, **kind: str
) -> Element:
    layer = SubElement(layers, "maplayer", kind)
    _texts(layer, id=key, datasource=source, layername=name, provider=provider)
    _crs(SubElement(layer, "srs"))
    return layer


def _describe(layer: Element, item: Item) -> None:
    tags = item.raster.tags
    lines = [tags.note, *(f"{name}: {value}" for name, value in facts(item.raster))]
    abstract = "\n".join(line for line in lines if line)
    metadata = SubElement(layer, "resourceMetadata")
    _texts(
        metadata, identifier=item.raster.name, type="dataset", title=item.title, abstract=abstract
    )


def _pipe(layer: Element, scale: Scale, band: int = 1) -> None:
    """A project ignores the .qml files, so each of its layers holds this too."""
    pipe = SubElement(layer, "pipe")
    if scale.classes:
        renderer = SubElement(pipe, "rasterrenderer", type="paletted", band=str(band))
        palette = SubElement(renderer, "colorPalette")
        for swatch in scale.classes:
            _colour(palette, "paletteEntry", swatch.value, swatch.colour, swatch.name)
        return
    low, high = repr(float(scale.low)), repr(float(scale.high))
    ends = {"classificationMin": low, "classificationMax": high}
    renderer = SubElement(
        pipe, "rasterrenderer", ends, type="singlebandpseudocolor", band=str(band)
    )
    ramp = {"colorRampType": "INTERPOLATED", "minimumValue": low, "maximumValue": high}
    shader = SubElement(SubElement(renderer, "rastershader"), "colorrampshader", ramp)
    values = np.linspace(scale.low, scale.high, len(scale.stops)).tolist()
    words = {0: scale.words[0], len(values) - 1: scale.words[1]}
    for index, (value, colour) in enumerate(zip(values, scale.stops, strict=True)):
        label = f"{scale.number(value)} {words.get(index, '')}".strip()
        _colour(shader, "item", value, colour, label)
    # The continuous legend would show bare numbers in place of these labels.
    SubElement(shader, "rampLegendSettings", useContinuousLegend="0")


def _colour(parent: Element, tag: str, value: float, colour: str, label: str) -> None:
    SubElement(parent, tag, value=str(value), color=colour, alpha="255", label=label)


def _crs(parent: Element) -> None:
    """An id alone is not enough: without the WKT, the CRS is invalid."""
    _texts(SubElement(parent, "spatialrefsys"), wkt=_wkt(), authid="EPSG:4326")


@cache
def _wkt() -> str:
    return str(CRS.from_epsg(4326).to_wkt(version="WKT2_2019"))


def _texts(parent: Element, /, **children: str) -> None:
    for tag, text in children.items():
        SubElement(parent, tag).text = text


def _switched(on: bool) -> dict[str, str]:
    return {"checked": "Qt::Checked" if on else "Qt::Unchecked", "expanded": str(int(on))}
