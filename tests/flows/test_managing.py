"""`list`, `edit`, `remove` and `merge`."""

import io
import json
import shutil
from pathlib import Path

import pytest

import blind_earth
from blind_earth import open_map
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.own_files import write_text
from blind_earth.text import printable
from blind_earth.views.contents import read_contents
from tests.pipeline.test_stored_formats import restored
from tests.support.painted import COARSE, HOSTILE, noise, paint_map
from tests.support.server import Server, StandIn, named

ATLAS = Atlas(Path("atlas"))
SMALL = "--step", 60, "--price", "1000,0"
EACH = 0.04


@pytest.fixture
def do(cli):
    def call(*arguments, status=0):
        result = cli(*arguments, *["--no-report"] * (arguments[0] != "list"))
        assert result.status == status, result.err
        return result

    return call


@pytest.fixture
def listed(do):
    return lambda *atlas: {one["name"]: one for one in json.loads(do("list", *atlas, "--json").out)}


def files(folder="atlas"):
    paths = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return {str(path): path.read_bytes() for path in paths}


def test_list_shows_cells_scores_and_all_that_was_spent(draw, do, listed, server):
    draw(*SMALL, "--name", "whole", "--score")
    draw(*SMALL, "--name", "part", "--max-requests", 11, models=["compatible:other"])
    (ATLAS.maps / "broken.tif").write_text("no map")
    rows, shown = listed(), do("list")
    assert [(one["name"], one["done"], one["cells"]) for one in rows.values()] == [
        ("part", 6, 18),
        ("whole", 18, 18),
    ]
    assert rows["whole"]["accuracy"] == blind_earth.score("whole")["accuracy"]
    assert rows["part"]["accuracy"] is None
    assert "6 of 18" in shown.out and "broken.tif" in shown.err
    total = f"has cost ${len(server.requests) * EACH:.2f}"
    assert total in shown.out
    do("remove", "whole", "broken")
    assert total in do("list").out


def test_an_edit_keeps_scores_and_layers_and_outlasts_a_draw(draw, do, cli, listed, server):
    draw(*SMALL, "--score", "--group", "old")
    paint_map(ATLAS, "other", noise())
    (old,) = listed().keys() - {"other"}
    do("compare", old, "other")
    before, layers = listed()[old], len(ATLAS.layer_paths())
    do(
        "edit",
        old,
        "--name",
        "new",
        "--title",
        HOSTILE,
        "--group",
        "G",
        "--params",
        "7B",
        "--note",
        "first",
    )
    for _ in range(2):
        changed = {"name": "new", "title": HOSTILE, "group": "G", "params": 7 * 10**9}
        assert listed()["new"] == before | changed
        assert listed().keys() == {"new", "other"}
        contents = read_contents(ATLAS)
        assert not contents.warnings and len(ATLAS.layer_paths()) == layers
        assert contents.layer_of(contents.maps[-1], "error").raster.name == "error-new"
        assert contents.scores["new"]["title"] == HOSTILE
        assert "0 asked in this run" in draw(*SMALL).out
    assert "note: first" in cli("info", "new").out
    (difference,) = ATLAS.analysis.glob("difference-*.tif")
    shown = {one.raster.path: one.raster.tags.title for one in contents.layers}
    assert shown[difference] == printable(f"{HOSTILE} minus other")
    do("compare", "new", "other")
    assert len(ATLAS.layer_paths()) == layers

    do("edit", "atlas/maps/new.tif", "--name", "newer", "--group", "")
    draw(*SMALL, "--title", "Set")
    assert [listed()["newer"][key] for key in ("title", "group", "cost")] == [
        "Set",
        None,
        before["cost"],
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a"], "nothing to change"),
        (["a", "--name", "B"], "b.tif exists"),
        (["a", "--name", "../x"], "cannot name a map"),
        (["a", "--title", " "], "without a title"),
        (["a", "--name", "c", "--params", "many"], "many"),
        (["aa", "--title", "x"], "Did you mean 'a'"),
        (["atlas", "--title", "x"], "is a folder"),
    ],
)
def test_a_bad_edit_changes_nothing(do, arguments, message):
    for name in "ab":
        paint_map(ATLAS, name, noise())
    before = files()
    assert message in do("edit", *arguments, status=2).err
    assert files() == before


def test_remove_takes_layers_pictures_and_rows(cli, do, listed):
    for seed, name in enumerate(("gone", "gone-not", "third")):
        paint_map(ATLAS, name, noise(seed=seed))
    do("score")
    do("compare")
    for name in ("pictures/error/gone.png", "maps/gone.png", "maps/gone.qml"):
        write_text(ATLAS.root / name, "")
    do("remove", "gone")
    assert not [name for name in files() if "gone." in name or "similarity" in name]
    assert not list(ATLAS.analysis.glob("consensus*"))
    rows = json.loads((ATLAS.analysis / "scores.json").read_text())
    assert {row["name"] for row in rows} == {"gone-not", "third"}
    assert [row["rank"] for row in rows] == [1, 2]
    assert not read_contents(ATLAS).warnings
    assert cli("remove", "third", "gone-not").status == 0
    assert not list(ATLAS.analysis.iterdir())


def test_forgetting_shows_the_loss_asks_first_and_keeps_the_record(draw, do, server, monkeypatch):
    draw(*SMALL, "--name", "bad")
    draw("--step", 180, "--price", "1000,0", "--name", "sharing")
    do("remove", "bad")
    assert "0 asked" in draw(*SMALL, "--name", "bad").out
    paid, before = len(server.requests), files()
    for typed in ("", "no\n"):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        shown = do("remove", "bad", "--answers", status=2).out
        assert files() == before
    assert "18 answers" in shown and f"${paid * EACH:.2f}" in shown and "sharing shares 2" in shown
    monkeypatch.setattr("sys.stdin", io.StringIO("yes\n"))
    do("remove", "bad", "--answers")
    assert f"${paid * EACH:.2f}" in do("list").out
    server.handler = StandIn(lambda *_: 0.4)
    assert "18 asked" in draw(*SMALL, "--name", "bad").out
    assert open_map("bad").probability.values == pytest.approx(0.4)


def test_two_halves_make_the_globe_for_no_request(draw, do, listed, server):
    draw(*SMALL, "--bbox=-180,-90,0,90", "--name", "half")
    draw(*SMALL, "--bbox=0,-90,180,90", "--name", "half", "--out", "theirs", "--score")
    paid, theirs = len(server.requests), files("theirs")
    assert "9 answers" in do("merge", "theirs").out
    assert len(listed()) == 2 and files("theirs") == theirs
    before = files()
    assert "0 answers" in do("merge", "theirs").out
    assert files() == before
    assert "18 of 18 cells, 0 asked" in draw(*SMALL).out
    assert len(server.requests) == paid
    assert f"${paid * EACH:.2f}" in do("list").out
    do("merge", "atlas", "--out", "theirs")
    do("merge", "theirs")
    draw(*SMALL, "--bbox=-180,-90,0,90", "--name", "half")
    for rows in (listed(), listed("theirs")):
        assert sorted(row["cost"] for row in rows.values()) == pytest.approx([0, 0.56, 0.56])


def test_a_partial_map_is_completed_and_scores_come_along(draw, do, listed):
    draw(*SMALL, "--name", "m", "--max-requests", 9)
    draw(*SMALL, "--name", "m", "--out", "theirs")
    paint_map(Atlas(Path("theirs")), "table", noise(), kind="imported")
    do("score", "theirs")
    assert "Completed: m" in do("merge", "theirs").out
    assert open_map("m").equals(open_map("theirs/maps/m.tif"))
    assert listed()["table"] == listed("theirs")["table"]
    assert listed()["table"]["auc"] and not read_contents(ATLAS).warnings


def test_other_pins_become_an_edition_that_can_be_drawn(draw, do, listed, server):
    draw(*SMALL, "--name", "m")
    ours, server.handler = open_map("m"), StandIn(logprobs=False)
    draw(*SMALL, "--name", "m", "--out", "theirs")
    note = do("merge", "theirs").err
    (new,) = (row for name, row in listed().items() if name != "m")
    assert new["edition"] in note and "mode" in note
    assert open_map("m").identical(ours)
    assert open_map(new["name"]).samples.min() == 4
    do("merge", "theirs")
    assert len(listed()) == 2
    assert new["cost"] == listed("theirs")["m"]["cost"]
    assert (
        "18 known"
        in do(
            "plan",
            "compatible:stand-in",
            "--base-url",
            server.url,
            *SMALL,
            "--edition",
            new["edition"],
        ).out
    )


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_any_released_format_is_merged_and_left_as_it_is(do, tmp_path, name):
    folder = restored(name, tmp_path)
    shutil.move(folder / "atlas", "old")
    before = files("old")
    do("merge", "old", "--out", folder / "atlas")
    assert files("old") == before
    assert len(Atlas(folder / "atlas").map_paths()) == len(Atlas(Path("old")).map_paths())
    assert not any(one.asked for one in blind_earth.draw(folder / "experiment.yaml").maps)


@pytest.mark.parametrize("damaged", ["answers.sqlite", "maps/m.tif"])
def test_a_damaged_source_changes_nothing(do, tmp_path, damaged):
    theirs = Atlas(restored("format-1", tmp_path) / "atlas")
    paint_map(theirs, "m", noise(), COARSE)
    paint_map(ATLAS, "ours", noise())
    path, before = theirs.root / damaged, files()
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert f"{path} is damaged" in do("merge", theirs.root, status=2).err
    assert files() == before


def test_a_named_server_keeps_its_answers_and_names_when_it_moves(draw, do, listed, server):
    server.handler = named("stand-in")
    draw(*SMALL, "--max-requests", 11)
    draw(*SMALL, "--server-name", "lab", "--max-requests", 0)
    names = listed().keys()
    with Server(named("stand-in")) as moved:
        model = "compatible:stand-in", "--base-url", moved.url, *SMALL, "--no-prefect"
        assert "12 asked" in do("draw", *model, "--server-name", "lab").out
        assert len(moved.requests) == 12
        do("draw", *model, "--server-name", "lab", "--out", "theirs")
    assert "0 asked" in draw(*SMALL).out
    do("merge", "theirs")
    assert listed().keys() == names
    assert "18 asked" in draw(*SMALL, "--server-name", "another").out


def test_a_new_name_takes_a_title_along_and_warns_of_a_saved_project(do, listed):
    paint_map(ATLAS, "plain", noise(), title="plain")
    paint_map(ATLAS, "titled", noise(seed=1), title="Mine")
    assert ".qlr" not in do("edit", "titled", "--name", "b").err
    ATLAS.project.write_text("saved by QGIS")
    assert "drag in atlas/maps/a.qlr" in " ".join(do("edit", "plain", "--name", "a").err.split())
    assert {name: one["title"] for name, one in listed().items()} == {"a": "a", "b": "Mine"}
