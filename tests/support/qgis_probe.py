"""Open a project in real QGIS and print what it finds as JSON. Run by the system's Python.

    python3 qgis_probe.py PROJECT PLACES_AS_JSON [--pictures FOLDER] [--resave COPY] [--add QLR]

Each layer is rendered by itself, as the project styles it and as it looks when dragged in.
--resave adds a layer and a style of the user's. --add looks only at those and at the layer file.
"""

import argparse
import json
import os
from itertools import pairwise

from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsExpression,
    QgsExpressionContext,
    QgsLayerDefinition,
    QgsLayerTreeGroup,
    QgsLayerTreeModel,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsProject,
    QgsRasterLayer,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QSize
from qgis.PyQt.QtGui import QColor

WORLD = QgsRectangle(-180, -90, 200, 90)
ZOOM = 2


def render(project, layers):
    settings = QgsMapSettings()
    settings.setLayers(layers)
    settings.setDestinationCrs(project.crs())
    settings.setBackgroundColor(QColor(0, 0, 0, 0))
    settings.setOutputSize(QSize(int(WORLD.width()) * ZOOM, int(WORLD.height()) * ZOOM))
    settings.setExtent(WORLD)
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    return job.renderedImage()


def colours(image, places):
    found = [
        image.pixelColor(int((lon + 180) * ZOOM), int((90 - lat) * ZOOM)) for lat, lon in places
    ]
    return [colour.name() if colour.alpha() else None for colour in found]


def visible(project):
    return [node.layer() for node in project.layerTreeRoot().findLayers() if node.isVisible()]


def describe(project, node, places, pictures=None):
    if isinstance(node, QgsLayerTreeGroup):
        return {
            "name": node.name(),
            "on": node.itemVisibilityChecked(),
            "open": node.isExpanded(),
            "layers": [describe(project, child, places, pictures) for child in node.children()],
        }
    layer = node.layer()
    found = {"name": node.name(), "valid": layer.isValid() and layer.crs().isValid()}
    image = render(project, [layer])
    if pictures:
        image.save(os.path.join(pictures, "".join(filter(str.isalnum, node.name())) + ".png"))  # noqa: PTH118
    if ".geojson" in layer.source():
        pixels = image.constBits().asstring(image.byteCount())
        return {**found, "cover": 1 - pixels[3::4].count(0) * 4 / len(pixels)}
    if isinstance(layer, QgsRasterLayer):
        alone = QgsRasterLayer(layer.source(), "alone")
        found["legend"] = [label for label, _ in layer.legendSymbologyItems()]
    else:
        alone = QgsVectorLayer(layer.source().partition("|")[0], "alone")
        found["legend"] = [item.label() for item in layer.renderer().legendSymbolItems()]
        found["tips"] = [first_tip(layer), first_tip(alone)]
        found["editable"] = layer.startEditing() or alone.startEditing()
    return {
        **found,
        "colours": colours(image, places),
        "alone": colours(render(project, [alone]), places),
        "abstract": layer.metadata().abstract(),
    }


def first_tip(layer):
    context = QgsExpressionContext()
    context.setFeature(next(layer.getFeatures()))
    return QgsExpression.replaceExpressionText(layer.mapTipTemplate(), context)


def longest_segment(project, layer):
    """In metres of Equal Earth, whose equator is 34,000 km long."""
    (line,) = (feature.geometry() for feature in layer.getFeatures())
    equal_earth = QgsCoordinateReferenceSystem("EPSG:8857")
    line.transform(QgsCoordinateTransform(layer.crs(), equal_earth, project))
    return max(a.distance(b) for part in line.asMultiPolyline() for a, b in pairwise(part))


def probe(arguments):
    project, places = QgsProject.instance(), json.loads(arguments.places)
    canvas = QgsMapCanvas()
    canvas.setObjectName("theMapCanvas")
    found = {
        "read": project.read(arguments.project),
        "extent": canvas.extent().toRectF().getCoords(),
    }
    root = project.layerTreeRoot()
    found["crs"] = project.crs().isValid() and project.crs().authid()
    if arguments.add:
        QgsLayerDefinition.loadLayerDefinition(arguments.add, project, root)
        found["added"] = describe(project, root.children()[-1], places)
        found["own"] = {one.name(): one.opacity() for one in visible(project)}
        return found
    found["tree"] = [
        describe(project, node, places, arguments.pictures) for node in root.children()
    ]
    found["visible"] = [layer.name() for layer in visible(project)]
    found["longest_coast"] = longest_segment(project, root.children()[0].layer())
    found["names"] = [layer.name() for layer in project.mapLayers().values()]
    if arguments.resave:
        visible(project)[-1].setOpacity(0.5)
        project.addMapLayer(QgsVectorLayer(visible(project)[0].source(), "mine"))
        project.write(arguments.resave)
        project.removeMapLayer(project.mapLayersByName("mine")[0])
    maps = root.findGroup("Models").children()
    maps[1].setItemVisibilityChecked(True)
    found["visible_after_click"] = [layer.name() for layer in visible(project)]
    maps[1].children()[1].setItemVisibilityChecked(True)
    found["visible_after_view"] = [layer.name() for layer in visible(project)]
    found["themes"], themes, model = {}, project.mapThemeCollection(), QgsLayerTreeModel(root)
    for theme in themes.mapThemes():
        themes.applyTheme(theme, root, model)
        first = [layer.name() for layer in visible(project)]
        root.findGroup("Ladder").setItemVisibilityChecked(True)
        found["themes"][theme] = [first, [layer.name() for layer in visible(project)]]
    themes.applyTheme("Models", root, model)
    root.findGroup("Truth").setItemVisibilityChecked(True)
    found["visible_with_truth"] = [layer.name() for layer in visible(project)]
    root.findGroup("Truth").setItemVisibilityChecked(False)
    root.findGroup("Many").setItemVisibilityChecked(True)
    found["many"] = colours(render(project, visible(project)), places)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for name in ("project", "places", "--pictures", "--resave", "--add"):
        parser.add_argument(name)
    application = QgsApplication([], True)
    application.initQgis()
    print(json.dumps(probe(parser.parse_args())), flush=True)
    os._exit(0)  # QGIS may crash while it tears itself down
