import zipfile
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from blind_earth.views import pictures
from blind_earth.views.colours import Scale
from blind_earth.views.definitions import VIEWS, View
from blind_earth.views.gallery import page, payload
from blind_earth.views.qgis import entries as qgis
from blind_earth.views.report import build_report
from tests.support.painted import north_east, paint_map


def test_one_entry_adds_a_view_to_the_pictures_qgis_and_the_gallery(atlas, monkeypatch):
    scale = Scale("Odds", ("#ff0000", "#00ff00"), low=-5, high=-2)
    view = View(
        "odds",
        "odds",
        band="log_odds",
        scale=lambda _: scale,
        pictures=True,
        qgis_group="Odds",
        button="The odds",
    )
    for module in (pictures, qgis, page, payload):
        monkeypatch.setattr(module, "VIEWS", (*VIEWS, view))
    paint_map(atlas, "one", north_east())
    build_report(atlas)

    pixels = np.asarray(Image.open(atlas.root / "pictures/contact-sheet-odds.png"))
    red, green = ((pixels == colour).all(-1).sum() for colour in ((255, 0, 0), (0, 255, 0)))
    assert round(red / green) == 3
    project = ElementTree.fromstring(zipfile.ZipFile(atlas.project).read("atlas.qgs"))
    key = project.find(".//layer-tree-layer[@name='one: odds']").get("id")
    assert project.find(f".//maplayer[id='{key}']/pipe/rasterrenderer").get("band") == "2"
    assert 'value="odds"><span>The odds<' in atlas.gallery.read_text()
