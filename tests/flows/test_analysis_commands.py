import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map
from blind_earth.grid import Grid
from blind_earth.spec.experiment import AnalysisSettings
from tests.support.painted import COARSE, HOSTILE, noise, paint_map
from tests.support.truths import truth_mask


@pytest.fixture
def atlas(cli):
    atlas, earth = Atlas(Path("atlas")), truth_mask(COARSE, AnalysisSettings())
    paint_map(atlas, "[bold]noise", noise(), title=HOSTILE, labels=("Land", "Water"))
    paint_map(atlas, "perfect", earth.astype(float))
    return atlas


def test_import_then_score_leaves_the_atlas_ready_to_open(cli):
    Path("a.csv").write_text("lat,lon,p_land\n25,15,0.9\n25,5,0.8\n35,15,0.1\n35,5,0.7\n")
    assert cli("import", "a.csv", "--name", "=sahara", "--no-report").status == 0
    assert not Path("atlas/index.html").exists()
    done = cli("score", "--json")
    (row,) = json.loads(done.out)
    assert (row["name"], row["coverage"], row["accuracy"], row["auc"]) == ("=sahara", 1, 1, 1)
    assert [row] == json.loads(Path("atlas/analysis/scores.json").read_text())
    assert Path("atlas/index.html").exists() and "index.html" in done.err


def test_import_takes_a_size_and_a_checkpoint(cli):
    Path("a.csv").write_text("lat,lon,p_land\n25,15,0.9\n25,5,0.8\n35,15,0.1\n35,5,0.7\n")
    usual = "import", "a.csv", "--name", "a", "--no-report"
    assert cli(*usual, "--params", "big").status == 2 and not Path("atlas").exists()
    assert cli(*usual, "--params", "1.5B", "--checkpoint", "0").status == 0
    (row,) = json.loads(cli("score", "--json", "--no-report").out)
    assert (row["params"], row["checkpoint"]) == (1_500_000_000, 0)


def test_a_bad_table_changes_nothing(cli):
    Path("a.csv").write_text("lat,lon,p_land\n25,15,0.9\n25,5,80\n")
    done = cli("import", "a.csv", "--name", "a")
    assert done.status == 2 and "Row 3" in done.err and not Path("atlas").exists()
    assert "4 numbers" in cli("import", "a.csv", "--name", "a", "--bbox", "1,2").err


def test_the_table(cli, atlas):
    done = cli("score", "atlas", "--details", "--no-report")
    first, second = done.out.split("\n")[2:4]
    assert first.split()[:5] == ["perfect", "1", "1.000", "100.0%", "100.0%"]
    assert "above the baselines" in first and first.endswith("balanced")
    assert "no better than chance" in second and "to Land" in second
    assert "[bold]{{7*7}}" in second and "\x1b" not in done.out
    water = np.average(1 - truth_mask(COARSE, AnalysisSettings()).mean(1), weights=COARSE.row_areas)
    assert all(word in done.out for word in (f"{water:.1%}", "Antarctica", "Pacific", "N-S mirror"))


def test_namesakes_are_told_apart_in_words(cli, atlas):
    coarser = Grid.from_bbox(step=12)
    paint_map(atlas, "m-0a1b2c", noise(), title="M")
    paint_map(atlas, "m-1a1b2c", noise(coarser), coarser, title="M")
    out = cli("score", "--no-report").out
    assert "\nM (10° grid) " in out and "\nM (12° grid) " in out


def test_maps_from_several_places(cli, atlas):
    shutil.copytree("atlas", "copy")
    shutil.copy("atlas/maps/perfect.tif", "loose.tif")
    maps = "loose.tif", "atlas/maps", "atlas/maps/perfect.tif", "copy/maps/perfect.tif"
    done = cli("score", *maps, "--json", "--no-report")
    ranks = {row["name"]: row["rank"] for row in json.loads(done.out)}
    assert ranks == {"atlas/perfect": 1, "copy/perfect": 1, "loose": 1, "[bold]noise": 4}
    assert "nothing was written" in done.err and Path("copy/analysis/error-perfect.tif").exists()


def test_bad_input_writes_nothing(cli, atlas):
    whole = atlas.map_path("perfect").read_bytes()
    for arguments in (["absent"], ["--truth", "absent.shp"], ["."]):
        assert cli("score", *arguments).status == cli("compare", *arguments).status == 2
    atlas.map_path("z-cut").write_bytes(whole[:-300])
    done = cli("score")
    assert done.status == 2 and "z-cut.tif is damaged" in done.err
    assert not atlas.analysis.exists()


def test_compare_two(cli, atlas):
    done = cli("compare", "atlas", "--no-report")
    for verdict in ("has the better shape", "is right more often as answered"):
        assert f"perfect {verdict}" in done.out
    assert "\x1b" not in done.out + done.err
    maps = atlas.map_paths()[::-1]
    found = json.loads(cli("compare", *maps, "--json", "--no-report").out)
    assert found["maps"] == ["perfect", "[bold]noise"] and found["accuracy_difference_low"] > 0.4
    layer = Map.open(found["files"][0])
    assert layer.read() == pytest.approx(Map.open(maps[0]).read() - noise(), abs=1e-6)
    assert (layer.tags.role, layer.tags.legend.ramp) == ("difference", "diverging")
    assert len(atlas.layer_paths()) == 2


def test_compare_warns_once_of_lost_cells_and_like_keeps_them(cli, atlas):
    box = Grid.from_bbox((0, 0, 40, 30), 10)
    paint_map(atlas, "box", noise(box), box)
    (warning,) = [line for line in cli("compare", "--no-report").err.splitlines() if "Warn" in line]
    assert "Most cells are lost" in warning and "--like" in warning
    found = json.loads(cli("compare", "--like", "perfect", "--json", "--no-report").out)
    assert (found["maps"], found["cells"]) == (["[bold]noise", "perfect"], COARSE.size)
    assert "perfect" in cli("compare", "--like", "perfekt").err


def test_draw_prints_one_table_and_details_the_rest(draw):
    flags = "--score", "--title", "Mine", "--group", "Ours", "--mode", "sample", "--price", "1,2"
    short, long = (draw(*flags, "--budget", 1, *more).out for more in ([], ["--details"]))
    assert "Mine: Debiased P(Land)" in short and "\nMine (n=4) " in short
    assert [("Baselines" in out, "Artefacts" in out) for out in (short, long)] == [(0, 0), (1, 1)]
    (row,) = pd.read_csv("atlas/analysis/scores.csv").to_dict("records")
    assert (row["model"], row["group"]) == ("compatible:stand-in", "Ours")
    assert (row["mode"], row["samples"]) == ("sample", 4) and row["cost"] > 0


def test_compare_takes_names_from_out_and_gives_no_layer_to_a_namesake(cli, atlas):
    second = Atlas(Path("second"))
    for name, seed in (("perfect", 1), ("[bold]noise", 2)):
        paint_map(second, name, noise(seed=seed))

    def compared(*maps):
        found = json.loads(cli("compare", *maps, "--out", "second", "--json", "--no-report").out)
        return found["maps"], Map.open(found["files"][0]).read()

    names, layer = compared("perfect", "[bold]noise")
    assert layer == pytest.approx(noise(seed=1) - noise(seed=2), abs=1e-6)
    shutil.copy("atlas/maps/perfect.tif", ".")
    assert compared("atlas/maps/perfect.tif", names[1])[0] == ["atlas/perfect", "[bold]noise"]
    assert compared("perfect.tif", names[1])[0] == ["perfect (2)", "[bold]noise"]
    assert len(second.layer_paths()) == 3


def test_compare_many(cli, atlas):
    paint_map(atlas, "flat", noise() * 0)
    done = cli("compare", "--out", "elsewhere", "--no-report")
    assert done.status == 0 and "Rank correlation" in done.out and "nan" not in done.out
    roles = [Map.open(path).tags.role for path in Atlas(Path("elsewhere")).layer_paths()]
    assert roles == ["consensus", "disagreement"]
    (table,) = Path("elsewhere/analysis").glob("similarity-*.csv")
    assert len(table.read_text().splitlines()) == 4
