"""A map's layer file follows the map, and spares reading it again."""

import zipfile

import numpy as np
import pytest

from blind_earth.atlas.maps import Map
from blind_earth.views.qgis.entries import EntryMaker
from tests.pipeline.views.test_qgis import ELEVATION, paint, write_for_qgis
from tests.support.geographer import WORLD, knowing, paint_answers
from tests.support.painted import COARSE, HOSTILE, noise, paint_map


def project(atlas):
    return zipfile.ZipFile(write_for_qgis(atlas)).read("atlas.qgs").decode()


def test_unchanged_maps_are_not_read_and_give_the_same_project(atlas, monkeypatch):
    paint_map(atlas, "m", noise(), title=HOSTILE)
    paint_answers(atlas, "world", knowing(WORLD))
    with atlas.lock():
        first, names = project(atlas), (atlas.root / "names.geojson").read_text()
        (atlas.root / "names.geojson").unlink()
        for owner, method in ((EntryMaker, "of_map"), (Map, "read"), (Map, "read_bands")):
            monkeypatch.setattr(owner, method, lambda *_: pytest.fail("made again"))
        assert project(atlas) == first and (atlas.root / "names.geojson").read_text() == names


def test_it_follows_its_map_and_the_scale_that_it_shares(atlas):
    with atlas.lock():
        paint_map(atlas, "m", noise())
        paint(atlas, "low", ELEVATION, COARSE, mean=np.full(COARSE.shape, 100) * noise())
        project(atlas)
        paint_map(atlas, "m", 0.96 + 0.03 * noise().round())
        paint(atlas, "high", ELEVATION, COARSE, mean=np.full(COARSE.shape, 8000))
        assert "0.960 to 0.990" in project(atlas)
        assert "8,000 m" in (atlas.maps / "low.qlr").read_text()
        (atlas.maps / "m.qlr").write_text("mine")
        for name in ("m", "low"):
            atlas.map_path(name).unlink()
        project(atlas)
    assert sorted(path.stem for path in atlas.maps.glob("*.qlr")) == ["high", "m"]
