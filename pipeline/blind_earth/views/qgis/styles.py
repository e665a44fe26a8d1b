"""How QGIS colours a map or a layer."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from blind_earth.places import Places
from blind_earth.views.colours import SURE, Scale, strength
from blind_earth.views.contents import Contents, Item
from blind_earth.views.definitions import PLAIN
from blind_earth.views.qgis.documents import VERSION, document, write_document
from blind_earth.views.qgis.dots import add_dots_style
from blind_earth.views.qgis.legends import stops


def write_styles(items: Sequence[Item]) -> None:
    """NAME.qml beside each. Those of one quantity share their scale."""
    together, texts = Contents(list(items), [], {}, {}, []), dict[object, str]()
    for item in items:
        scale = PLAIN.scale_of(item, together)
        # A raster's style follows from its scale alone.
        if (key := item if isinstance(item.raster.grid, Places) else scale) not in texts:
            add_style(style := Element("qgis", version=VERSION), item, scale)
            texts[key] = document(style)
        write_document(item.raster.path.with_suffix(".qml"), texts[key])


def add_style(layer: Element, source: Item, scale: Scale, band: str | None = None) -> None:
    """A project ignores the .qml files, so each of its layers holds this too."""
    if isinstance(source.raster.grid, Places):
        add_dots_style(layer, source, scale, band)
        return
    pipe, number = (
        SubElement(layer, "pipe"),
        str(source.raster.bands.index(band) + 1 if band else 1),
    )
    if scale.classes:
        renderer = SubElement(pipe, "rasterrenderer", type="paletted", band=number)
        palette = SubElement(renderer, "colorPalette")
        for swatch in scale.classes:
            _colour(palette, "paletteEntry", swatch.value, swatch.colour, swatch.name)
        return
    low, high = repr(float(scale.low)), repr(float(scale.high))
    ends = {"classificationMin": low, "classificationMax": high}
    renderer = SubElement(pipe, "rasterrenderer", ends, type="singlebandpseudocolor", band=number)
    ramp = {"colorRampType": "INTERPOLATED", "minimumValue": low, "maximumValue": high}
    shader = SubElement(SubElement(renderer, "rastershader"), "colorrampshader", ramp)
    for stop in stops(scale):
        _colour(shader, "item", *stop)
    # The continuous legend would show bare numbers in place of these labels.
    SubElement(shader, "rampLegendSettings", useContinuousLegend="0")


def add_veil_style(layer: Element, band: int) -> None:
    """White, and the less transparent the less sure the answer beneath it is."""
    pipe = SubElement(layer, "pipe")
    renderer = SubElement(pipe, "rasterrenderer", type="singlebandpseudocolor", band=str(band))
    shader = SubElement(SubElement(renderer, "rastershader"), "colorrampshader")
    shader.set("colorRampType", "INTERPOLATED")
    for value, words in ((0, "unsure"), (SURE, "sure")):
        alpha = round(255 * (1 - float(strength(np.array(value)))))
        _colour(shader, "item", value, "#ffffff", words, alpha)


def _colour(
    parent: Element, tag: str, value: float, colour: str, label: str, alpha: int = 255
) -> None:
    SubElement(parent, tag, value=str(value), color=colour, alpha=str(alpha), label=label)
