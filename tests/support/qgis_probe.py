"""Open a project in real QGIS and print what it finds as JSON. Run by the system's Python.

    python3 qgis_probe.py PROJECT PLACES_AS_JSON [--picture PNG] [--resave COPY]

Each raster is rendered alone, as the project styles it and as it looks when dragged in.
"""

import argparse
import json
import os
from itertools import pairwise

from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsLayerTreeGroup,
    QgsLayerTreeModel,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsProject,
    QgsRasterLayer,
    QgsRectangle,
)
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QSize
from qgis.PyQt.QtGui import QColor

WORLD = QgsRectangle(-180, -90, 200, 90)
ZOOM = 3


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


def describe(project, node, places):
    if isinstance(node, QgsLayerTreeGroup):
        return {
            "name": node.name(),
            "on": node.itemVisibilityChecked(),
            "layers": [describe(project, child, places) for child in node.children()],
        }
    layer = node.layer()
    found = {"name": node.name(), "valid": layer.isValid() and layer.crs().isValid()}
    image = render(project, [layer])
    if not isinstance(layer, QgsRasterLayer):
        pixels = image.constBits().asstring(image.byteCount())
        return {**found, "cover": 1 - pixels[3::4].count(0) * 4 / len(pixels)}
    alone = QgsRasterLayer(layer.source(), "alone")
    return {
        **found,
        "colours": colours(image, places),
        "alone": colours(render(project, [alone]), places),
        "legend": [label for label, _ in layer.legendSymbologyItems()],
        "abstract": layer.metadata().abstract(),
    }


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
    found["tree"] = [describe(project, node, places) for node in root.children()]
    found["visible"] = [layer.name() for layer in visible(project)]
    if arguments.picture:
        render(project, visible(project)).save(arguments.picture)
    root.findGroup("Models").children()[1].setItemVisibilityChecked(True)
    found["visible_after_click"] = [layer.name() for layer in visible(project)]
    found["names"] = [layer.name() for layer in project.mapLayers().values()]
    found["themes"], themes, model = {}, project.mapThemeCollection(), QgsLayerTreeModel(root)
    for theme in themes.mapThemes():
        themes.applyTheme(theme, root, model)
        shown = visible(project)
        found["themes"][theme] = {
            "layers": [layer.name() for layer in shown],
            "colours": colours(render(project, shown), places),
        }
    found["longest_coast"] = longest_segment(project, root.children()[0].layer())
    if arguments.resave:
        project.write(arguments.resave)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for name in ("project", "places", "--picture", "--resave"):
        parser.add_argument(name)
    application = QgsApplication([], True)
    application.initQgis()
    print(json.dumps(probe(parser.parse_args())), flush=True)
    os._exit(0)  # QGIS may crash while it tears itself down
