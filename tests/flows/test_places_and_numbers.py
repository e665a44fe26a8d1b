"""Maps of places and of numbers go through the commands that keep and read an atlas."""

import csv
import json
import shutil
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import blind_earth as be
from blind_earth.answers.records import Status
from blind_earth.atlas.drawn_maps import MapWriter
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map
from blind_earth.atlas.tags import Tags
from blind_earth.commands import analyse, export, inspection, manage
from blind_earth.commands.writing import Target
from blind_earth.errors import InputError
from blind_earth.grid import Grid, Points
from blind_earth.ledger.ledger import Ledger
from blind_earth.places import Places
from blind_earth.spec.experiment import AnalysisSettings
from blind_earth.spec.question import Question
from tests.flows.test_publishing import quick, web  # noqa: F401
from tests.support.server import replying

TOWNS = {
    "Bogotá": (4.6, -74.1),
    "=cmd()": (48.9, 2.3),
    "Lhasa": (29.6, 91.1),
    "Perth": (-32, 115.9),
    "Atlantis": (30, -40),
    "NA": (-20, -120),
}
_AT = Points.from_degrees(*np.transpose(list(TOWNS.values())))
PLACES = Places(_AT.lat, _AT.lon, np.array(list(TOWNS), object), "towns.csv")
COARSE = Grid.from_bbox(step=60)
HERE = Target(Path("atlas"), report=False)
CASES = [("land", PLACES), ("continent", PLACES), ("where", PLACES), ("elevation", PLACES)]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def paint(name, question="elevation", grid=PLACES, seed=0):
    kind = Question(use=question).answer_kind
    values = np.random.default_rng(seed).dirichlet([1] * (len(kind.value_bands) + 1), grid.size).T
    values = values / values[:-1].sum(axis=0) if kind.label_bands else values
    bands = {band: np.ones(grid.size) for band in kind.band_names}
    bands = kind.from_values(name, bands | dict(zip(kind.value_bands, values, strict=False)))
    tags, path = Tags(kind="imported", title=name, **kind.tags), HERE.atlas.map_path(name, grid)
    Map.of(name, grid, {band: bands[band] for band in kind.band_names}, tags).copy(path, tags)
    return path


def files(root="atlas"):
    return sorted(path.name for path in Path(root).glob("*/*") if path.suffix in (".tif", ".gpkg"))


@pytest.mark.parametrize(("question", "grid"), [("where", PLACES), ("elevation", COARSE)])
def test_a_map_keeps_its_results_wherever_it_goes(question, grid, web, quick):  # noqa: F811
    suffix = paint("a", question, grid).suffix
    paint("b", question, grid, seed=1)
    analyse.score([], AnalysisSettings(), HERE)
    analyse.compare(["a", "b"], AnalysisSettings(), target=HERE)
    before, made = inspection.list_atlas("atlas").rows[0], files()
    assert before["score"] == be.score("a")[before["ranked_by"]]
    assert {f"a{suffix}", f"error-a{suffix}"} < set(made)

    manage.edit(f"a{suffix}", replace(HERE, store="store"), "c")
    assert f"error-c{suffix}" in (renamed := files())
    assert len(renamed) == len(made)
    shutil.rmtree("atlas")
    manage.publish("site", replace(HERE, store="store"))
    asset = json.loads(Path("site/stac/c.json").read_text())["assets"]["data"]
    assert (asset["href"], suffix == ".gpkg") == (
        f"../maps/c{suffix}",
        "geopackage" in asset["type"],
    )
    manage.merge("site", Target(Path("merged"), report=False))
    assert files() == files("site") == files("merged") == renamed
    assert inspection.list_atlas(f"{web}/site").rows[1] == before | {"name": "c", "title": "c"}
    assert be.open_map(f"{web}/site/maps/c{suffix}").equals(be.open_map("c"))
    assert be.to_table(f"{web}/site").filter(regex="^tru").notna().any(axis=None)

    manage.remove(["b", "c"], HERE)
    assert files() == []


@pytest.mark.parametrize(("question", "grid"), [*CASES, ("elevation", COARSE)])
def test_a_dataset_scores_as_its_file_does_even_without_attributes(question, grid):
    for seed, name in enumerate("ab"):
        paint(name, question, grid, seed)
    own = ["name", "title", "map_sha256", "cells_sha256"]
    stored, dataset = be.score("a").drop(own).to_dict(), be.open_map("a")
    with xr.set_options(keep_attrs=False):
        assert be.score(dataset * 1).drop(own).to_dict() == stored
    assert be.score(be.open_atlas("atlas").sel(map="a")).drop(own).to_dict() == stored
    assert be.compare(dataset, "b").identical(be.compare("a", "b"))


def test_places_are_compared_and_stacked_in_any_order_and_on_a_part():
    whole = Map.open(paint("a"))
    for name, rows in (("turned", np.arange(6)[::-1]), ("part", np.array([4, 0, 2, 3]))):
        part = {band: values[rows] for band, values in whole.flat().items()}
        Map.of(name, PLACES[rows], part, whole.tags).copy(whole.path.with_stem(name), whole.tags)
    assert not be.compare("a", "turned").difference.any()
    stack = be.open_atlas("atlas", like="a")
    assert (stack["mean"].dims, stack["name"].values.tolist()) == (("map", "place"), list(TOWNS))
    np.testing.assert_array_equal(*stack["mean"].values)
    with pytest.warns(UserWarning, match="counts only at the 4 places of part"):
        assert not be.compare("atlas").mean_absolute_difference.any()
    paint("grid", grid=COARSE)
    paint("others", grid=PLACES[np.arange(4)])
    for other in ("grid", "others"):
        with pytest.raises(InputError, match="asked elsewhere"):
            be.compare("part", other)


def test_only_a_difference_of_scores_changes_sign():
    for seed, name in enumerate("abc"):
        paint(name, seed=seed)
    found = be.compare("atlas")
    for field in ("rank_correlation", "mean_absolute_difference"):
        assert found[field][0, 1] == found[field][1, 0] != 0
    assert found.mae_difference[0, 1] == -found.mae_difference[1, 0] != 0


def test_names_are_exported_as_text():
    paint("a")
    paint("grid", "land", COARSE)
    assert be.to_table("a")["name"].tolist() == list(TOWNS)
    export.export("atlas", Path("all.csv"))
    names = [row["name"] for row in csv.DictReader(Path("all.csv").read_text("utf-8").splitlines())]
    assert names == [name.replace("=", "'=") for name in TOWNS] + [""] * COARSE.size


def test_one_name_is_one_map():
    paint("a")
    paint("b", grid=COARSE)
    with pytest.raises(InputError, match=r"a\.gpkg exists"):
        manage.edit("b", HERE, "A")
    Path("atlas/maps/b.tif").rename("atlas/maps/a.tif")
    with pytest.raises(InputError, match="share a name"):
        analyse.score([], AnalysisSettings(), HERE)


def test_another_scale_replaces_a_map_unless_that_alone_has_the_answers(draw, server):
    replies = cycle([1, 100])
    server.handler = replying(lambda _: next(replies))
    asking = ("--step", 180, "--prompt", "{coordinates}?", "--range", "1,100", "--samples", 2)
    for scale, mean in (([], 50.5), (["--log"], 10)):
        draw(*asking, *scale)
        (path,) = HERE.atlas.map_paths()
        assert Map.open(path).read().ravel() == pytest.approx([mean] * 2)
    with Ledger(Path("empty.sqlite"), write=True) as ledger:
        old = Map.open(path)
        writer = MapWriter(ledger, ledger.enter(old.tags.method), path, old.grid, old)
        nothing = {"status": np.full(2, Status.NOT_ASKED)}
        assert writer.write(old.tags.model_copy(update={"log": None}), lambda _: nothing).kept == 2
    assert Map.open(path).tags.log


def test_a_drawn_place_is_found_by_name_or_position_and_forgotten(draw, cli, server):
    server.handler = replying(lambda request: len(request.prompt))
    towns = "name,country,lat,lon\nBogotá,Colombia,4.6,-74.1\nPerth,Australia,-32,116\n"
    Path("both.csv").write_text(towns + "Perth,Scotland,56,-3\n", "utf-8")
    Path("some.csv").write_text(towns, "utf-8")
    for name in ("both", "some"):
        asking = ("--prompt", "Height of {place}?", "--range", "0,99", "--samples", 1)
        assert draw("--points", f"{name}.csv", "--name", name, *asking).status == 0
    found = json.loads(cli("info", "both", "--at", "bogota", "--json").out)
    assert (found["place"], found["prompt"]) == ("Bogotá, Colombia", "Height of Bogotá, Colombia?")
    assert found["mean"] == int(found["replies"][0]["text"]) == len(found["prompt"])
    near = inspection.info("both", "55,-3")
    assert (near["place"], round(near["km_away"])) == ("Perth, Scotland", 111)
    assert inspection.info("both", "Perth, Scotland")["lat"] == 56
    with pytest.raises(InputError, match="--at=56,-3 for Perth, Scotland"):
        inspection.info("both", "Perth")
    with pytest.raises(InputError, match="Did you mean 'Perth'"):
        inspection.info("both", "Pert")
    assert "both.csv" in cli("list").out
    losses = []
    manage.remove(["both"], HERE, losses.extend)
    assert (losses[0].answers, losses[0].sharing) == (3, {"some": 2})
    assert inspection.info("some", "Perth")["replies"] == []
    assert Atlas(Path("atlas")).map_paths() == [Path("atlas/maps/some.gpkg")]


def test_a_region_goes_by_the_countries_that_the_map_keeps(draw):
    asked = "--points", "towns:3000", "--region", "Ukraine", "--name", "m"
    assert draw(*asked).status == 0
    assert be.score("m", by="country").zone.tolist() == ["Ukraine"]
