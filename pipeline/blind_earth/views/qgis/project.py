"""atlas.qgz: an entry for each map, and a map theme for each view."""

import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.own_files import free_path, writing
from blind_earth.grid import GLOBE, Grid
from blind_earth.views.coast import Bounds
from blind_earth.views.contents import Contents, Item, by_group
from blind_earth.views.qgis.documents import (
    VERSION,
    add_crs,
    add_texts,
    as_xml,
    document,
)
from blind_earth.views.qgis.entries import EntryMaker, add_node, exclusive_group, new_layer
from blind_earth.views.qgis.layer_files import write_layer_files
from blind_earth.views.qgis.vectors import add_coastline_style, write_coastlines, write_names


def write_project(atlas: Atlas, contents: Contents) -> Path:
    """Write atlas.qgz, or a project beside it if the user has saved over that. Return its path."""
    coastlines, names, path = map(
        free_path, (atlas.root / "coastlines.geojson", atlas.root / "names.geojson", atlas.project)
    )
    maker = partial(EntryMaker, contents=contents, root=atlas.root, names_file=names.name)
    maps = write_layer_files(atlas, list(map(maker, contents.maps)))
    entries = [*(maker(item).of_layer() for item in contents.shared_layers), *maps]
    items = *contents.shared_layers, *contents.maps
    nodes = {item: entry.node for item, entry in zip(items, entries, strict=True)}
    shown = contents.maps or contents.layers
    grids = [item.raster.grid for item in shown if isinstance(item.raster.grid, Grid)]
    write_coastlines(coastlines, grids, bounds := _extent(shown))
    write_names(names, (point for one in entries for point in one.area_names))

    root, line = _empty_project(bounds), {"type": "vector", "geometry": "Line"}
    node, coast = new_layer(
        "vector_coastlines", "Coastlines (Natural Earth)", f"./{coastlines.name}", line
    )
    add_coastline_style(coast)
    root.append(tree := _tree(node, contents, nodes))
    SubElement(root, "visibility-presets").extend(_themes(tree, [one.node for one in maps]))
    text = document(root, projectlayers=as_xml(coast) + "".join(one.layers for one in entries))
    # The member's default date is fixed, so an unchanged project gives the same bytes.
    member = zipfile.ZipInfo("atlas.qgs")
    member.external_attr = 0o644 << 16
    with writing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(member, text, zipfile.ZIP_DEFLATED, compresslevel=1)
    return path


def _extent(items: Sequence[Item]) -> Bounds:
    def box(item: Item) -> Bounds:
        if isinstance(item.raster.grid, Grid):
            return item.raster.grid.bounds
        # QGIS does not repeat places beyond 180°.
        return GLOBE if (around := item.preview.bounds)[2] > 180 else around

    west, south, east, north = zip(*(list(map(box, items)) or [GLOBE]), strict=True)
    return min(west), min(south), max(east), max(north)


def _empty_project(bounds: Bounds) -> Element:
    root = Element("qgis", version=VERSION, projectname="Blind Earth")
    add_crs(SubElement(root, "projectCrs"))
    canvas = SubElement(root, "mapcanvas", name="theMapCanvas")
    add_texts(canvas, units="degrees")
    edges = zip(("xmin", "ymin", "xmax", "ymax"), map(str, bounds), strict=True)
    add_texts(SubElement(canvas, "extent"), **dict(edges))
    add_crs(SubElement(canvas, "destinationsrs"))
    properties = SubElement(root, "properties")
    # Without this switch the project has no CRS.
    SubElement(SubElement(properties, "SpatialRefSys"), "ProjectionsEnabled", type="int").text = "1"
    SubElement(SubElement(properties, "Paths"), "Absolute", type="bool").text = "false"
    return root


def _tree(coast: Element, contents: Contents, nodes: dict[Item, Element]) -> Element:
    (tree := Element("layer-tree-group")).append(coast)
    # Whatever is switched on must lie above the maps to be seen.
    for name, members in by_group(contents.shared_layers).items():
        group = add_node(tree, exclusive_group(name or "Analysis"))
        for item in members:
            add_node(group, nodes[item])
    tree.append(top := exclusive_group("Models"))
    for name, members in by_group(contents.maps).items():
        group = add_node(top, exclusive_group(name)) if name else top
        group.set("expanded", str(int(not members[0].is_earlier)))
        for item in members:
            add_node(group, nodes[item])
    top.set("expanded", "1")
    return tree


def _themes(tree: Element, maps: Sequence[Element]) -> Iterator[Element]:
    """One for each view. It chooses that in every map that has it, and shows the first of them."""
    parents = {child: parent for parent in tree.iter() for child in parent}

    def groups_to(node: Element) -> list[Element]:
        return [] if node is tree else [*groups_to(parents[node]), node]

    views = {one: {view.get("theme", ""): view for view in one} for one in maps}
    for name in dict.fromkeys(name for own in views.values() for name in own if name):
        theme = Element("visibility-preset", {"has-checked-group-info": "1"}, name=name)
        way = groups_to(next(one for one in maps if name in views[one]))
        on = [tree[0], *way]
        # Each other group keeps its first member, for when it is ticked.
        on += [one[0] for one in way[0] if one not in way and one not in views]
        on += [node for group in tree[1:-1] for node in group[0].iter()]
        for one in maps:
            on += views[one].get(name, one[0]).iter()
        checked = SubElement(theme, "checked-group-nodes")
        for node in on:
            if key := node.get("id"):
                SubElement(theme, "layer", id=key, visible="1")
            else:
                path = "/".join(one.attrib["name"] for one in groups_to(node))
                SubElement(checked, "checked-group-node", id=path)
        yield theme
