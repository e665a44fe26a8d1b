"""The project, opened and rendered by real QGIS."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL.ImageColor import getrgb

from blind_earth.atlas.folder import Atlas
from blind_earth.grid import Grid
from blind_earth.question import Question
from blind_earth.views.colours import LAND, RAMPS, WATER
from blind_earth.views.report import build_report
from tests.support.painted import HOSTILE, north_east, paint_map, paint_scores
from tests.support.programs import ROOT, needs

SYSTEM_PYTHON = "/usr/bin/python3"
ASIA, ATLANTIC, HOLE, PAST_180 = PLACES = [[45, 95], [-35, -25], [-85, -175], [-15, 185]]


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    atlas = Atlas(tmp_path_factory.mktemp("made") / "atlas")
    values = north_east()
    values[-1, 0] = np.nan
    paint_map(atlas, "a", values, position=0)
    question = Question(prompt="<b>Dry</b> & high? {coordinates}")
    paint_map(
        atlas, "b & ü", 0.96 + 0.03 * north_east(), position=1, title=HOSTILE, question=question
    )
    fiji = Grid.from_bbox((170, -20, -170, -10), 5)
    paint_map(atlas, "fiji", np.ones(fiji.shape), fiji, position=2)
    paint_scores(atlas, 1 - north_east(), a=0.1)
    build_report(atlas)
    return Atlas(Path(shutil.move(atlas.root, tmp_path_factory.mktemp("moved") / "mon atlas é")))


@pytest.fixture(scope="module")
def opened(moved):
    found = (
        Path(SYSTEM_PYTHON).exists()
        and not subprocess.run([SYSTEM_PYTHON, "-c", "import qgis"], capture_output=True).returncode
    )
    needs(found, "needs Debian's python3-qgis and qgis-providers")
    probe = [SYSTEM_PYTHON, ROOT / "tests/support/qgis_probe.py", moved.project, json.dumps(PLACES)]
    home = {"HOME": str(moved.root.parent), "PATH": os.defpath, "LANG": "C.UTF-8"}
    done = subprocess.run(
        [*probe, "--resave", moved.root / "saved.qgz"],
        env={**home, "QT_QPA_PLATFORM": "offscreen"},
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def group(opened, name):
    return next(node["layers"] for node in opened["tree"] if node["name"] == name)


def assert_colours(found, *expected):
    for one, other in zip(found, expected, strict=False):
        assert one == other or getrgb(one) == pytest.approx(getrgb(other), abs=3)


def test_it_opens_on_the_world_with_every_layer_in_place(opened):
    assert opened["read"] and opened["crs"] == "EPSG:4326"
    west, south, east, north = opened["extent"]
    assert -200 < west <= -180 and 180 <= east < 200 and south <= -90 and north >= 90
    assert all(one["valid"] for node in opened["tree"] for one in node.get("layers", [node]))


def test_coastlines_are_on_top_and_only_the_models_are_on(opened):
    coast, *groups = opened["tree"]
    assert 0.01 < coast["cover"] < 0.1
    switches = {"Truth": False, "Errors": False, "Outcomes": False, "Models, stretched": False}
    assert {node["name"]: node["on"] for node in groups} == {**switches, "Models": True}
    assert groups[-1]["name"] == "Models"


def test_a_click_flips_between_models(opened):
    first, second, _ = (layer["name"] for layer in group(opened, "Models"))
    assert opened["visible"][1:] == [first]
    assert opened["visible_after_click"][1:] == [second]


@pytest.mark.parametrize("way", ["colours", "alone"])
def test_colours_at_known_places_in_the_project_and_dragged_in_alone(opened, way):
    first, _, fiji = group(opened, "Models")
    assert_colours(first[way], LAND, WATER, None, None)
    assert_colours(fiji[way], None, None, None, LAND)
    assert_colours(group(opened, "Errors")[0][way], RAMPS["diverging"][-1], RAMPS["diverging"][0])
    assert_colours(group(opened, "Outcomes")[0][way], "#c8501a", "#5aa9e6")


def test_the_stretched_view_is_labelled_with_its_range(opened):
    small = group(opened, "Models, stretched")[1]
    assert_colours(small["colours"], LAND, WATER)
    assert small["name"].endswith("(0.960 to 0.990)")


def test_legends_are_named(opened):
    assert group(opened, "Models")[0]["legend"] == ["0 Water", "0.25", "0.5", "0.75", "1 Land"]
    assert group(opened, "Outcomes")[0]["legend"][:2] == ["land found", "land missed"]


def test_names_and_prompts_are_text(opened):
    layer = group(opened, "Models")[1]
    assert layer["name"] == HOSTILE.replace("\x1b", "\ufffd")
    assert "Model: hf:test/b & ü" in layer["abstract"]
    assert "<b>Dry</b> & high? 41° N, 73° W" in layer["abstract"]


def test_a_project_that_qgis_has_saved_over_is_kept(opened, moved):
    saved = (moved.root / "saved.qgz").read_bytes()
    for taken, beside in (("atlas.qgz", "atlas-new.qgz"), ("atlas-new.qgz", "atlas-new-2.qgz")):
        (moved.root / taken).write_bytes(saved)
        report = build_report(moved)
        assert report.project == moved.root / beside == build_report(moved).project
        assert beside in report.warnings[-1]
        assert (moved.root / taken).read_bytes() == saved
