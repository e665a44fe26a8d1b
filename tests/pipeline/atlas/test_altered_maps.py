import csv

import numpy as np
import pytest
import rasterio
from affine import Affine

from blind_earth import Experiment, InputError, open_map
from blind_earth.analysis.writing import score_atlas
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map
from blind_earth.importing.importer import import_map
from blind_earth.spec.experiment import AnalysisSettings
from blind_earth.spec.question import Question
from blind_earth.views.contents import read_contents
from tests.support.painted import COARSE, noise, paint_map

SOUTH_UP = Affine(10, 0, -180, 0, 10, -90)


@pytest.fixture
def atlas(tmp_path):
    return Atlas(tmp_path)


@pytest.fixture
def copied(atlas):
    """As a GIS copies a map: with its tags."""

    def copy(transform, cells=np.s_[:], crs="EPSG:4326", kind="drawn", **size):
        original = paint_map(atlas, "a", noise(), kind=kind).path
        with rasterio.open(original) as file:
            values, tags, names = file.read()[cells], file.tags(), file.descriptions
        tags = {
            key: text.replace("41\\u00b0 N, 73", "85\\u00b0 N, 175") for key, text in tags.items()
        }
        profile = dict(zip(("count", "height", "width"), values.shape, strict=True)) | size
        with rasterio.open(
            original, "w", "GTiff", crs=crs, transform=transform, dtype="float32", **profile
        ) as file:
            file.update_tags(**tags)
            if not size:
                file.write(values)
                file.descriptions = names
        return original

    return copy


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"transform": Affine(20, 0, -180, 0, -10, 90), "cells": np.s_[:, :, ::2]}, "not square"),
        ({"transform": Affine(20, 0, -180, 0, -20, 90), "cells": np.s_[:, ::2, ::2]}, "count 648"),
        (
            {
                "transform": Affine(5, 0, -180, 0, -5, 90),
                "kind": "imported",
                "width": 72,
                "height": 36,
            },
            "count 648",
        ),
        ({"transform": SOUTH_UP}, "flipped"),
        ({"crs": "EPSG:3857"}, "reprojected"),
        ({"crs": "EPSG:4807"}, "reprojected"),
        ({"width": 360_000, "height": 180_000}, "the limit is 100,000,000"),
        ({"width": 9_000, "height": 9_000, "count": 60}, "the limit is 500,000,000"),
        ({"tiled": True, "blockxsize": 8192, "blockysize": 8192}, "blocks of"),
    ],
)
def test_a_changed_or_outsize_map_is_refused_or_left_out(atlas, copied, changes, cause):
    sparse = {"sparse_ok": True} if len(changes.keys() - {"transform", "cells", "crs"}) else {}
    path = copied(**{"transform": COARSE.transform, **changes, **sparse})
    with pytest.raises(InputError, match=cause):
        Map.open(path)
    assert cause in read_contents(atlas).warnings[0]


def test_a_part_is_still_a_map_and_a_flipped_copy_can_be_imported(atlas, copied):
    part = open_map(copied(COARSE.transform, np.s_[:, :9, :18]))
    assert np.allclose(part.probability, noise()[:9, :18])
    back = import_map(copied(SOUTH_UP, np.s_[:, ::-1]), atlas, "b")
    assert np.allclose(Map.open(back.path).read(), noise())
    assert back.tags.question == Question()


def test_a_map_cut_short_anywhere_is_to_be_drawn_again(atlas):
    whole = (path := paint_map(atlas, "a", noise()).path).read_bytes()
    for length in range(0, 2400, 80):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="delete it and draw again"):
            open_map(path)


def test_the_table_of_scores_holds_no_escapes(atlas):
    paint_map(atlas, "a", noise(), title="a\x1b[2J\x9b")
    score_atlas(atlas, AnalysisSettings())
    (row,) = csv.DictReader((atlas.analysis / "scores.csv").read_text("utf-8").splitlines())
    assert row["title"] == "a�[2J�"


@pytest.mark.parametrize("out", ["s3://bucket/a", "https://me:SECRET@host/a", "/vsigs/bucket"])
def test_an_address_is_no_atlas(tmp_path, out):
    for check in (lambda: Experiment(out=out), lambda: Atlas(type(tmp_path)(out))):
        with pytest.raises(InputError, match=r"^(?!.*SECRET).*An atlas is a local folder"):
            check()
    assert Experiment(out="/vsingh/run:1") and Experiment(out="C:/atlas")


def test_what_a_gis_leaves_beside_a_map_does_not_move_it(atlas):
    path = paint_map(atlas, "a", noise()).path
    moved = path.rename(path.with_stem("b"))
    moved.with_suffix(".tif.aux.xml").write_text(
        "<PAMDataset><GeoTransform>-170, 10, 0, 90, 0, -10</GeoTransform></PAMDataset>"
    )
    assert Map.open(moved).grid == COARSE


def test_a_text_in_the_folder_is_not_taken_for_a_satellites_metadata(atlas):
    atlas.maps.mkdir()
    (atlas.maps / "summary.txt").write_text('Lbi_Satellite="ALOS"\n')
    paint_map(atlas, "a", noise())
    assert {path.name for path in atlas.maps.iterdir()} == {"a.tif", "summary.txt"}
