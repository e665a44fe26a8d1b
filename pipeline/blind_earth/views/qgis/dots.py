"""How QGIS shows a map of places."""

from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from blind_earth.atlas.geopackage import fields_of
from blind_earth.views.colours import DARK_COAST, SURE, Scale, strength
from blind_earth.views.contents import Item
from blind_earth.views.qgis.documents import add_texts
from blind_earth.views.qgis.legends import ranges
from blind_earth.views.qgis.symbols import add_computed, add_part, rgba

_TIP = """[% replace("name", array('&', '<'), array('&amp;', '&lt;')) %]"""
"""QGIS takes a tip for HTML."""


def add_dots_style(layer: Element, source: Item, scale: Scale, band: str | None) -> None:
    """Everything is in the style or in its own file, so a map needs no other."""
    raster = source.raster
    fields = {name: _quoted(field) for name, field in fields_of(raster.bands).items()}
    value, dots = fields[band or raster.bands[0]], _Dots(_millimetres(raster.grid.size))
    position = raster.answer_kind.position_bands
    if not band and position and fields.keys() >= set(position):
        lat, lon = (fields[name] for name in position)
        if source.preview.line_ends is None:
            # No field holds the true continent, so the style has a digit for each place.
            digits = np.nan_to_num(source.preview.values).astype(np.uint8) + ord("0")
            value = f"substr('{digits.tobytes().decode()}', $id, 1)"
            dots.moved_to = f"make_point({lon} - 360 * (({lon} > 180) - ({lon} < -180)), {lat})"
        else:
            # The short way, even if that passes 180°.
            dots.line_to = f"make_point({lon} + 360 * round((x($geometry) - {lon}) / 360), {lat})"
            dots.millimetres *= 0.6
    if not band and scale.is_answers:
        dots.sureness = fields.get("answer_probability")

    layer.set("readOnly", "1")
    add_texts(layer, previewExpression='"name"', mapTip=_TIP, layerGeometryType="0")
    if scale.classes:
        rows = [({"value": str(one.value)}, one.colour, one.name) for one in scale.classes]
        _add_renderer(layer, ("categorizedSymbol", "categories", "category"), value, rows, dots)
    else:
        rows = [
            ({"lower": repr(low), "upper": repr(high)}, colour, label)
            for low, high, colour, label in ranges(scale)
        ]
        _add_renderer(layer, ("graduatedSymbol", "ranges", "range"), value, rows, dots)


@dataclass
class _Dots:
    """All but the size are QGIS expressions."""

    millimetres: float
    moved_to: str | None = None
    line_to: str | None = None
    sureness: str | None = None

    def add(self, symbols: Element, name: str, colour: str) -> None:
        symbol = SubElement(symbols, "symbol", type="marker", name=name)
        if self.line_to:
            line = _generated(symbol, f"make_line($geometry, {self.line_to})", "Line")
            add_part(line, "SimpleLine", line_color=rgba(colour), line_width="0.2")
        if self.moved_to:
            symbol = _generated(symbol, self.moved_to, "Marker")
        dot = {"name": "circle", "size": f"{self.millimetres:.1f}", "outline_width": "0.1"}
        add_part(symbol, "SimpleMarker", color=rgba(colour), outline_color=rgba(DARK_COAST), **dot)
        if self.sureness:
            veil = add_part(symbol, "SimpleMarker", color="0,0,0,0", outline_style="no", **dot)
            most = round(255 * (1 - float(strength(np.array(0)))))
            alpha = f"scale_linear({self.sureness}, 0, {SURE}, {most}, 0)"
            add_computed(veil, "fillColor", f"color_rgba(255, 255, 255, {alpha})")


def _add_renderer(
    layer: Element,
    tags: tuple[str, str, str],
    value: str,
    rows: Sequence[tuple[dict[str, str], str, str]],
    dots: _Dots,
) -> None:
    renderer = SubElement(layer, "renderer-v2", type=tags[0], attr=value)
    classes, symbols = SubElement(renderer, tags[1]), SubElement(renderer, "symbols")
    for at, (held, colour, label) in enumerate(rows):
        SubElement(classes, tags[2], held, symbol=str(at), label=label, render="true")
        dots.add(symbols, str(at), colour)


def _generated(symbol: Element, geometry: str, kind: str) -> Element:
    """The symbol for a shape that is computed from each place."""
    part = add_part(symbol, "GeometryGenerator", geometryModifier=geometry, SymbolType=kind)
    return SubElement(part, "symbol", type=kind.lower(), name=f"@{symbol.get('name')}@0")


def _quoted(field: str) -> str:
    return '"' + field.replace('"', '""') + '"'


def _millimetres(places: int) -> float:
    return float(np.clip(80 / np.sqrt(places), 0.7, 3))
