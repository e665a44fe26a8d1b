"""The project, its styles and its layer files, opened and rendered by real QGIS."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL.ImageColor import getrgb

from blind_earth.analysis.writing import score_atlas
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map
from blind_earth.atlas.own_files import is_own
from blind_earth.atlas.tags import Tags
from blind_earth.grid import MICRO, Grid
from blind_earth.kinds.registry import answer_kind, fields_of
from blind_earth.places import Places
from blind_earth.spec.experiment import AnalysisSettings
from blind_earth.spec.question import Question
from blind_earth.views.colours import INVENTED, LAND, RAMPS, WATER, label_colours
from blind_earth.views.contents import read_contents
from blind_earth.views.qgis.project import write_project
from blind_earth.views.qgis.styles import write_styles
from tests.support.geographer import WORLD, knowing, paint_answers
from tests.support.painted import COARSE, HOSTILE, north_east, paint_map
from tests.support.programs import ROOT, needs
from tests.support.truths import box_file

pytestmark = pytest.mark.slow

SYSTEM_PYTHON = "/usr/bin/python3"
ASIA, ATLANTIC, HOLE, PAST_180, AFRICA, BETWEEN = SPOTS = [
    *([45, 95], [-45, -15], [-85, -175], [-15, 185], [5, 25], [44.9, 15])
]
TOWNS = Places(
    *np.array([ASIA, ATLANTIC, AFRICA]).T * MICRO,
    np.array(["<b>A</b> & [% 7*7 %]", "B", "C"], object),
    "towns.csv",
)
ODD_LABELS = ("it's", 'a "b" || 1', "<c>")
ELEVATION = Question(**fields_of("elevation")).answer_kind


def paint(atlas, name, kind, layout, **bands):
    tags = Tags(kind="imported", title=name, group="Other", position=9, **kind.tags)
    bands = {band: np.asarray(values, float) for band, values in bands.items()}
    Map.of(name, layout, bands, tags).copy(atlas.map_path(name, layout), tags)


def paint_numbers_and_places(atlas):
    shore = np.where(north_east(), 0, -1.0)
    paint(atlas, "shore", ELEVATION, COARSE, mean=shore, spread=500 * north_east())
    paint(atlas, "steep", ELEVATION, COARSE, mean=np.where(north_east(), 3000, -6000))
    people = np.where(north_east(), 1e6, 1)
    people[8, 20] = 1000
    paint(
        atlas, "people", answer_kind(range=(1, 4e7), unit="<people>", log=True), COARSE, mean=people
    )
    paint(atlas, "heights", ELEVATION, TOWNS, mean=[0, -1, np.nan])
    paint(atlas, "dry", answer_kind(("Land", "Water")), TOWNS, probability=[1, 0, 0])
    kind = answer_kind(ODD_LABELS)
    odds = dict(
        zip(kind.label_bands.values(), [[0, 0.34, 1], [1, 0.33, 0], [0, 0.33, 0]], strict=True)
    )
    paint(atlas, "odd", kind, TOWNS, answer=[2, 1, 1], answer_probability=[1, 0.34, 1], **odds)
    answers = {"answer_lat": [45, np.nan, -45], "answer_lon": [-65, np.nan, -15]}
    paint(atlas, "where", answer_kind(position=True), TOWNS, **answers)
    score_atlas(atlas, AnalysisSettings(), ["steep", "where", "dry"])


def write_for_qgis(atlas):
    contents = read_contents(atlas)
    write_styles(contents.maps + contents.layers)
    return write_project(atlas, contents)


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
    shifted = Grid(-185, 90, 10, 18, 36)
    for name, grid in (("small", COARSE), ("large", shifted)):
        paint_map(atlas, name, 0.9 + north_east(grid) / 20, grid, kind="imported", group="Ladder")
    unsure = knowing(WORLD)
    unsure[:, 9:] = 0.2 * unsure[:, 9:] + 0.8 / 12
    paint_answers(atlas, "world", unsure, kind="imported", group="Many", position=1)
    west = box_file(atlas.root.parent / "west.json", -180, -90, 0, 90)
    score_atlas(atlas, AnalysisSettings(truth=west), ["a"])
    score_atlas(atlas, AnalysisSettings(), ["small", "world"])
    paint_numbers_and_places(atlas)
    write_for_qgis(atlas)
    return Atlas(Path(shutil.move(atlas.root, tmp_path_factory.mktemp("moved") / "mon atlas é")))


def in_qgis(atlas, *options):
    needs(Path(SYSTEM_PYTHON).exists(), "needs Debian's python3-qgis and qgis-providers")
    probe = [SYSTEM_PYTHON, ROOT / "tests/support/qgis_probe.py", atlas.project, json.dumps(SPOTS)]
    home = {"HOME": str(atlas.root.parent), "PATH": os.defpath, "LANG": "C.UTF-8"}
    done = subprocess.run(
        [*probe, *options],
        env={**home, "QT_QPA_PLATFORM": "offscreen"},
        capture_output=True,
        text=True,
        timeout=240,
    )
    needs("No module named 'qgis'" not in done.stderr, "needs python3-qgis and qgis-providers")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def opened(moved):
    return in_qgis(moved, "--resave", moved.root / "saved.qgz")


def leaves(nodes):
    return [one for node in nodes for one in (leaves(node["layers"]) if "on" in node else [node])]


def short(name):
    """Without its range and its cautions."""
    return name.partition(" [")[0].partition(" (")[0]


def layer(opened, name):
    (found,) = (one for one in leaves(opened["tree"]) if short(one["name"]) == name)
    return found


def assert_colours(found, *expected, within=3):
    for one, other in zip(found, expected, strict=False):
        assert one == other or getrgb(one) == pytest.approx(getrgb(other), abs=within)


def test_it_opens_on_the_world_with_every_layer_in_place(opened):
    assert opened["read"] and opened["crs"] == "EPSG:4326"
    west, south, east, north = opened["extent"]
    assert -200 < west <= -180 and 180 <= east < 200 and south <= -90 and north >= 90
    assert all(one["valid"] for one in leaves(opened["tree"]))


def test_the_tree_opens_with_one_entry_for_each_map_within_the_users_groups(opened):
    def rows(nodes):
        return [
            {one["name"]: rows(one["layers"])} if one.get("open") else short(one["name"])
            for one in nodes
        ]

    other = ["dry", "heights", "odd", "people", "shore", "steep", "where"]
    groups = [{"Ladder": ["large", "small"]}, {"Many": ["world"]}, {"Other": other}]
    maps = ["a", short(HOSTILE), "fiji", *groups]
    assert rows(opened["tree"]) == ["Coastlines", "Truth", {"Models": maps}]
    assert 0.01 < opened["tree"][0]["cover"] < 0.1


def test_a_click_flips_between_maps_or_between_the_views_of_one(opened):
    first, second, *_ = opened["tree"][-1]["layers"]
    assert opened["visible"][1:] == [first["name"]]
    assert opened["visible_after_click"][1:] == [second["name"]]
    (stretched,) = opened["visible_after_view"][1:]
    assert stretched.endswith(": stretched (0.960 to 0.990)")
    assert_colours(second["layers"][1]["colours"], LAND, WATER)


@pytest.mark.parametrize("way", ["colours", "alone"])
def test_colours_at_known_places_in_the_project_and_dragged_in_alone(opened, way):
    assert_colours(layer(opened, "a")[way], LAND, WATER, None, None)
    assert_colours(layer(opened, "fiji")[way], None, None, None, LAND)
    assert_colours(layer(opened, "a: errors")[way], RAMPS["diverging"][-1], RAMPS["diverging"][0])
    assert_colours(layer(opened, "a: outcomes")[way], "#c8501a", "#5aa9e6")


def test_the_other_views_are_ready(opened):
    assert_colours(layer(opened, "a: log-odds")["colours"], LAND, WATER)
    assert_colours(layer(opened, "a: status")["colours"], "#009e73", "#009e73", "#d9d7d0")
    assert_colours(layer(opened, "a: answer mass")["colours"], *RAMPS["sequential"][3::-2])
    asia, atlantic, *_ = layer(opened, "small: debiased view")["colours"]
    assert sum(getrgb(atlantic)) < 450 < sum(getrgb(asia))
    assert_colours(layer(opened, "small: mistakes")["colours"], None, INVENTED)
    beneath = layer(opened, "small: beneath its mistakes")
    assert beneath["colours"] == layer(opened, "small")["colours"]


def test_a_theme_chooses_one_view_in_every_map(opened):
    shown = {
        theme: [list(map(short, names[1:])) for names in both]
        for theme, both in opened["themes"].items()
    }
    assert shown["Models"] == [["a"], ["large"]]
    assert shown["Log-odds"] == [["a: log-odds"], ["large: log-odds"]]
    assert shown["Mistakes"] == [["a: mistakes", "a: beneath its mistakes"], ["large"]]
    assert shown["Spread"][0] == ["shore: spread"]
    assert opened["visible_with_truth"][-2] == leaves(opened["tree"][1]["layers"][:1])[-1]["name"]


def test_many_labels_have_colours_names_paleness_and_a_layer_each(opened):
    colour = dict(zip(WORLD.labels, label_colours(WORLD.labels), strict=True))
    assert_colours(layer(opened, "world")["colours"], colour["Asia"], colour["Atlantic Ocean"])
    assert layer(opened, "world: sureness")["colours"][:2] == [None, "#ffffff"]
    assert sum(getrgb(opened["many"][1])) > sum(getrgb(colour["Atlantic Ocean"])) + 100
    assert 0.003 < layer(opened, "world: names")["cover"] < 0.1
    labels = [layer(opened, f"world: P({one})") for one in WORLD.labels]
    assert_colours(labels[2]["colours"], RAMPS["sequential"][-1])


@pytest.mark.parametrize("way", ["colours", "alone"])
def test_heights_break_at_sea_level_on_one_scale_and_populations_are_logarithmic(opened, way):
    assert_colours(layer(opened, "shore")[way], RAMPS["land"][0], RAMPS["sea"][-1])
    assert sum(getrgb(layer(opened, "steep")[way][1])) < 200
    least, _, middle, _, most = RAMPS["sequential"]
    assert_colours(layer(opened, "people")[way], most, least, least, None, middle)


def test_every_legend_of_numbers_has_its_unit(opened):
    assert layer(opened, "shore")["legend"] == layer(opened, "steep")["legend"]
    assert {"just under 0 m", "0 m"} < set(layer(opened, "shore")["legend"])
    for name in ("steep", "steep: errors", "steep: debiased view", "shore: spread", "heights"):
        assert all("m" in label.split() for label in layer(opened, name)["legend"]), name
    assert layer(opened, "people")["legend"][::6] == [f"{10**n:,} <people>" for n in (0, 3, 6)]
    assert_colours(layer(opened, "shore: spread")["colours"], *RAMPS["spread"][::-4])
    assert all(label.endswith(" km") for label in layer(opened, "where: errors")["legend"])


@pytest.mark.parametrize("way", ["colours", "alone"])
def test_places_are_coloured_by_their_first_band(opened, way):
    assert_colours(layer(opened, "dry")[way], LAND, WATER, None, None, WATER, within=16)
    land, sea, *_, unanswered, _ = layer(opened, "heights")[way]
    assert np.argmax(getrgb(land)) == 1 and np.argmax(getrgb(sea)) == 2 and not unanswered
    first, second, _ = label_colours(ODD_LABELS)
    sure, unsure, _, _, also_sure, _ = layer(opened, "odd")[way]
    assert_colours([sure, also_sure], second, first)
    assert sum(getrgb(unsure)) > sum(getrgb(first)) + 100


@pytest.mark.parametrize("way", ["colours", "alone"])
def test_a_place_lies_where_the_model_puts_it_and_its_error_is_a_line(opened, way):
    (africa,) = label_colours(["Africa"])
    assert_colours(layer(opened, "where")[way], None, africa, None, None, None, None)
    asia, _, hole, _, in_africa, on_the_line = layer(opened, "where: errors")[way]
    assert asia and in_africa and on_the_line and not hole


def test_opening_changes_no_map_of_places(opened, moved):
    assert not layer(opened, "dry")["editable"]
    assert all(map(is_own, moved.root.rglob("*.gpkg")))
    assert not list(moved.root.rglob("*.gpkg-*"))


def test_no_two_layers_share_a_name(opened):
    assert len(set(opened["names"])) == len(opened["names"]) > 30


def test_no_coastline_streaks_across_equal_earth(opened):
    assert opened["longest_coast"] < 2e6


def test_legends_are_named(opened):
    assert layer(opened, "a")["legend"] == ["0 Water", "0.25", "0.5", "0.75", "1 Land"]
    for name in ("a: outcomes", "a: debiased outcomes"):
        assert layer(opened, name)["legend"][:2] == ["land found", "land missed"]
    assert layer(opened, "dry")["legend"][::9] == ["0.9 to 1 Land", "0 to 0.1 Water"]


def test_names_labels_and_prompts_are_text(opened):
    hostile = opened["tree"][-1]["layers"][1]["layers"][0]
    assert hostile["name"] == HOSTILE.replace("\x1b", "\ufffd")
    assert "Model: hf:test/b & ü" in hostile["abstract"]
    assert "<b>Dry</b> & high? 41° N, 73° W" in hostile["abstract"]
    odd = layer(opened, "odd")
    assert odd["legend"] == list(ODD_LABELS)
    assert odd["tips"] == ["&lt;b>A&lt;/b> &amp; [% 7*7 %]"] * 2
    ramp = RAMPS["sequential"]
    assert_colours(layer(opened, f"odd: P({ODD_LABELS[1]})")["colours"], ramp[-1], within=24)


def test_a_saved_project_is_kept_and_a_layer_file_adds_a_new_map_to_it(opened, moved):
    moved.project.write_bytes(saved := (moved.root / "saved.qgz").read_bytes())
    files = [*moved.root.rglob("*.qml"), *moved.root.rglob("*.qlr")]
    before = [path.stat().st_ino for path in files]
    paint_answers(moved, "new", knowing(WORLD), kind="imported")
    score_atlas(moved, AnalysisSettings(), ["new"])
    assert write_for_qgis(moved).name == "atlas-new.qgz" and moved.project.read_bytes() == saved
    assert [path.stat().st_ino for path in files] == before

    found = in_qgis(moved, "--add", moved.maps / "new.qlr")
    shown = {short(name): opacity for name, opacity in found["own"].items()}
    assert shown["a"] == 0.5 and {"mine", "new"} < shown.keys() and "new: errors" not in shown
    added = {"tree": [found["added"]]}
    assert all(one["valid"] for one in leaves(added["tree"])) and layer(added, "new: errors")
    assert_colours(layer(added, "new")["colours"], *label_colours(["Asia"]))
    assert layer(added, "new: names")["cover"] > 0.003
