"""The entries of the layer tree: one for each map, which holds its views."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from blind_earth._version import __version__
from blind_earth.atlas.geopackage import LAYER
from blind_earth.atlas.tags import Tags
from blind_earth.places import Places
from blind_earth.system.digests import digest
from blind_earth.views.area_names import area_names
from blind_earth.views.captions import cautions, facts
from blind_earth.views.colours import Scale
from blind_earth.views.contents import PREVIEW_CELLS, Contents, Item
from blind_earth.views.definitions import PLAIN, VIEWS, View, label_views
from blind_earth.views.qgis.documents import add_crs, add_texts, as_xml
from blind_earth.views.qgis.styles import add_style, add_veil_style
from blind_earth.views.qgis.vectors import AreaPoint, add_names_style

_LAYOUT = 1
"""Raise it when entries are to be made again although their maps are unchanged."""
_MOST_LABELS = 12
_ON = {"checked": "Qt::Checked", "expanded": "0"}
_RASTER, _POINTS = {"type": "raster"}, {"type": "vector", "geometry": "Point"}


def _wrong_outcomes(tags: Tags) -> Scale:
    scale = Scale.of(tags)
    return replace(scale, classes=tuple(one for one in scale.classes if one.value in (2, 3)))


_MISTAKES = View("mistakes", "mistakes", "outcomes", scale=_wrong_outcomes, qgis_group="Mistakes")
"""Only the wrong cells, over the map itself."""


@dataclass
class Entry:
    """A map or a layer of the analysis, with the QGIS layers that show it."""

    node: Element
    """Within that of a map, the node of each view has the attribute `theme`."""
    layers: str
    """As XML."""
    area_names: list[AreaPoint]


@dataclass
class EntryMaker:
    item: Item
    contents: Contents
    root: Path
    names_file: str
    layers: list[Element] = field(default_factory=list)
    area_names: list[AreaPoint] = field(default_factory=list)

    def of_map(self) -> Entry:
        """A closed group, which shows one view at a time."""
        group = exclusive_group(self._name(PLAIN))
        for view in (*VIEWS, _MISTAKES):
            if view.qgis_group and (source := self._source(view)):
                node = self._mistakes(source) if view is _MISTAKES else self._node(source, view)
                add_node(group, node).set("theme", view.qgis_group)
        if labels := self._labels():
            nested = add_node(group, exclusive_group(f"{self.item.title}: labels"))
            for view in labels:
                add_node(nested, self._node(self.item, view))
        return Entry(group, as_xml(*self.layers), self.area_names)

    def of_layer(self) -> Entry:
        return Entry(self._node(self.item, PLAIN), as_xml(*self.layers), self.area_names)

    def digest(self) -> str:
        """Of all that a map's entry follows from. Cells are read only to fit a shared scale."""
        item = self.item
        parts: list[object] = [__version__, _LAYOUT, item.title, item.subtitle, self.names_file]
        for view in VIEWS:
            if source := view.source(self.contents, item):
                is_shared = view.scale(source.raster.tags).quantity
                scale = is_shared and repr(view.scale_of(source, self.contents))
                parts.append([view.name, self._path(source), source.raster.file_sha256, scale])
        return digest(parts)

    def _source(self, view: View) -> Item | None:
        source = view.source(self.contents, self.item)
        if source and view.band and np.isnan(source.surface(PREVIEW_CELLS, view.band).values).all():
            return None
        return source

    def _labels(self) -> list[View]:
        """The probabilities of the map's labels, or of those that it gives most often."""
        if not (views := list(label_views(self.item.raster.answer_kind).values())):
            return []
        given = np.nan_to_num(self.item.preview.values).astype(int).ravel()
        counts = np.bincount(given, minlength=len(views) + 1)
        return [views[at] for at in sorted(np.argsort(-counts[1:], kind="stable")[:_MOST_LABELS])]

    def _name(self, view: View, scale: Scale | None = None) -> str:
        name = self.item.title
        name += "" if view is PLAIN else f": {view.words(self.item.raster.answer_kind).noun}"
        name += f" ({scale.span})" if scale and scale.stretched else ""
        return name + (f" [{self._cautions}]" if self._cautions else "")

    @cached_property
    def _cautions(self) -> str:
        return "; ".join(cautions(self.item.raster))

    @cached_property
    def _facts(self) -> list[str | None]:
        raster = self.item.raster
        return [self.item.subtitle, raster.tags.note, *map(": ".join, facts(raster))]

    def _mistakes(self, outcomes: Item) -> Element:
        scale = PLAIN.scale_of(self.item, self.contents)
        beneath = f"{self.item.title}: beneath its mistakes"
        return _together(
            name := self._name(_MISTAKES),
            self._layer(outcomes, _MISTAKES, _MISTAKES.scale_of(outcomes), name),
            self._layer(self.item, _MISTAKES, scale, beneath),
        )

    def _node(self, source: Item, view: View) -> Element:
        scale = view.scale_of(source, self.contents)
        name, over = self._name(view, scale), []
        if scale.is_answers and not isinstance(source.raster.grid, Places):
            over = self._over_answers(source, view, scale, name)
        node = self._layer(source, view, scale, name)
        return _together(name, *over, node) if over else node

    def _layer(self, source: Item, view: View, scale: Scale, name: str) -> Element:
        key, path = self._key(source, view), self._path(source)
        if isinstance(source.raster.grid, Places):
            node, layer = new_layer(key, name, f"{path}|layername={LAYER}", _POINTS)
        else:
            node, layer = new_layer(key, name, path, _RASTER)
        raster = self.item.raster
        abstract = "\n".join(filter(None, [view.words(raster.answer_kind).note, *self._facts]))
        about = {"identifier": raster.name, "type": "dataset", "title": self.item.title}
        add_texts(SubElement(layer, "resourceMetadata"), **about, abstract=abstract)
        add_style(layer, source, scale, view.band)
        self.layers.append(layer)
        return node

    def _over_answers(self, source: Item, view: View, scale: Scale, name: str) -> list[Element]:
        """The names of the large areas, and what makes unsure cells paler."""
        key, surface, made = self._key(source, view), source.preview, []
        if names := area_names(surface, scale):
            self.area_names += [(key, one.text, one.lon, one.lat) for one in names]
            path = f"./{self.names_file}|subset=\"layer\" = '{key}'"
            made.append(new_layer(f"names_{key}", f"{name}: names", path, _POINTS))
            add_names_style(made[-1][1])
        if surface.sureness is not None:
            made.append(new_layer(f"veil_{key}", f"{name}: sureness", self._path(source), _RASTER))
            add_veil_style(made[-1][1], source.raster.bands.index("answer_probability") + 1)
        self.layers += [layer for _, layer in made]
        return [node for node, _ in made]

    def _path(self, source: Item) -> str:
        return f"./{source.raster.path.relative_to(self.root).as_posix()}"

    def _key(self, source: Item, view: View) -> str:
        """An id of under 11 characters comes loose from the tree."""
        return f"raster_{digest([self._path(source), view.name])[:24]}"


def new_layer(key: str, name: str, source: str, kind: dict[str, str]) -> tuple[Element, Element]:
    """Its node of the tree, and the layer itself."""
    layer, provider = Element("maplayer", kind), "gdal" if kind is _RASTER else "ogr"
    add_texts(layer, id=key, datasource=source, layername=name, provider=provider)
    add_crs(SubElement(layer, "srs"))
    return Element("layer-tree-layer", _ON, id=key, name=name), layer


def exclusive_group(name: str) -> Element:
    """It shows one of its members at a time."""
    exclusive = {"mutually-exclusive": "1", "mutually-exclusive-child": "0"}
    return Element("layer-tree-group", exclusive | _ON, name=name)


def add_node(group: Element, node: Element) -> Element:
    """Only a group's first is on."""
    node.set("checked", "Qt::Checked" if not len(group) else "Qt::Unchecked")
    group.append(node)
    return node


def _together(name: str, *nodes: Element) -> Element:
    group = Element("layer-tree-group", _ON, name=name)
    group.extend(nodes)
    return group
