"""Many labels and regions, through the commands and a scripted server."""

import json
import math
from collections import Counter
from functools import partial
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely

import blind_earth
from blind_earth.answers.records import Status
from blind_earth.atlas.maps import Map
from blind_earth.geography import natural_earth
from blind_earth.geography.regions import region_named
from blind_earth.grid import Grid
from blind_earth.spec.question import Question
from tests.support.geographer import (
    COUNTRY,
    WORLD,
    saying,
    true_label,
)
from tests.support.server import StandIn, position, reply
from tests.support.truths import box_file

BIOMES = "--prompt", "Biome? {coordinates}", "--labels", "Desert,Forest,Tundra"


@pytest.fixture
def truthful(server):
    server.handler = saying(partial(true_label, WORLD))


def only_map():
    (path,) = Path("atlas/maps").glob("*.tif")
    return Map.open(path)


def scores():
    return json.loads(Path("atlas/analysis/scores.json").read_text())


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("continent-or-ocean", ["--form", "completion"]),
        ("continent", ["--mode", "sample", "--samples", "2"]),
        ("country", []),
    ],
)
def test_a_model_that_says_the_truth_scores_one_and_is_not_asked_twice(draw, server, name, flags):
    question, grid = Question(use=name), Grid.from_bbox(step=20)
    server.handler = saying(partial(true_label, question, grid=grid))
    done = draw("--question", name, "--step", 20, "--score", "--details", *flags)
    (row,), drawn = scores(), only_map()
    assert done.status == 0 and "Accuracy by label" in done.out and "Debiased answer" in done.out
    assert (row["accuracy"], row["accuracy_debiased"], row["coverage"], row["rank"]) == (1, 1, 1, 1)
    assert drawn.name.startswith(f"compatible-stand-in-{name}-20deg") and drawn.tags.format == 3
    assert drawn.bands[:6] == (
        "answer",
        "answer_probability",
        "answer_mass",
        "samples",
        "status",
        f"p:{question.labels[0]}",
    )
    asked = natural_earth.land(grid) | (name == "continent-or-ocean")
    assert np.array_equal(drawn.read("status"), np.where(asked, 1, 6))
    assert "sample" in flags or len(server.requests) == asked.sum() + 5
    server.requests.clear()
    assert draw("--question", name, "--step", 20, *flags).status == 0 and not server.requests


def test_a_budget_stops_it_and_the_same_command_goes_on(draw, truthful):
    flags = "--question", "continent-or-ocean", "--price", "100,100"
    assert draw(*flags, "--budget", 0.25).status == 3
    assert 0 < only_map().tags.cells["measured"] < 72 and only_map().tags.cost <= 0.25
    assert draw(*flags, "--budget", 5).status == 0 and only_map().tags.cells["measured"] == 72


def test_plan_says_when_the_prompt_still_asks_for_land_or_water(cli):
    plan = partial(cli, "plan", "openai:gpt-4.1", "--step", 30)
    assert "names your labels" in plan("--labels", "A,B,C").out
    assert "names your labels" not in plan(*BIOMES).out


def test_info_gives_the_likeliest_labels(draw, cli, server):
    server.handler = lambda _: reply(
        "Asia", position("Asia", {"Asia": 0.6, "Europe": 0.2, "x": 0.2})
    )
    draw("--question", "continent-or-ocean")
    found = json.loads(cli("info", only_map().path, "--at=45,45", "--json").out)
    assert (found["label"], found["answer_mass"]) == ("Asia", pytest.approx(0.8))
    assert found["likeliest"] == pytest.approx({"Asia": 0.75, "Europe": 0.25})


def test_adaptive_asks_along_the_borders_and_within_the_region(draw, server):
    server.handler = saying(
        lambda lat, lon: "Desert" if lat > 5 else "Forest" if lon > 20 else "Tundra"
    )
    assert draw(*BIOMES, "--adaptive", "--region", "Africa", "--step", 2).status == 0
    drawn = only_map()
    inside = region_named("Africa").mask(drawn.grid)
    expected = np.where(drawn.grid.lats[:, None] > 5, 1, np.where(drawn.grid.lons > 20, 2, 3))
    assert np.array_equal(drawn.read(), np.where(inside, expected, np.nan), equal_nan=True)
    assert (
        drawn.tags.cells["inferred"] > inside.sum() / 4
        and len(server.requests) < inside.sum() * 0.8
    )


def test_editions_tell_drift_from_none(draw, server, truthful):
    def edition(name):
        return draw("--question", "continent-or-ocean", "--edition", name).out

    assert "first edition" in edition("a") and "unchanged since" in edition("b")
    server.handler = saying(lambda lat, lon: true_label(WORLD, -lat, lon))
    assert "drifted since" in edition("c")
    assert np.nanmax(Map.open(max(Path("atlas/analysis").glob("drift-*c-*.tif"))).read()) == 1


def test_a_file_crosses_built_in_questions_and_sweeps_those_with_the_same_labels(draw, server):
    def answer(request):
        if "over land" in request.prompt:
            return StandIn()(request)
        is_brief = request.prompt.startswith("Where")
        return saying(lambda lat, lon: "Asia" if is_brief and lat > 0 else "Africa")(request)

    server.handler = answer
    own = "{use: continent-or-ocean, prompt: 'Where? {coordinates}'}"
    Path("e.yaml").write_text(f"questions: [land, continent-or-ocean, {own}]")
    assert draw("--experiment", "e.yaml", "--score").status == 0
    (sweep,) = json.loads(Path("atlas/analysis/sweeps.json").read_text())
    assert (sweep["wordings"], sweep["changed_share"]) == (2, pytest.approx(0.5))
    assert Counter(row["subject"] for row in scores()) == {"continent-or-ocean": 2, "land": 1}


def test_own_labels_are_scored_by_a_column_and_keep_that_truth(draw, cli, server):
    boxes = [shapely.box(-180, south, 180, south + 30) for south in (0, 30, 60, -30)]
    frame = geopandas.GeoDataFrame(
        {"biome": ["desert", "Forest", "Tundra", "Swamp"]}, geometry=boxes, crs=4326
    )
    frame.to_file("biomes.gpkg")
    server.handler = saying(lambda lat, lon: "Desert" if lat < 30 else "Forest")
    assert draw(*BIOMES).status == cli("score", "--no-report").status == 0
    assert (scores()[0]["accuracy"], scores()[0]["rank"]) == (None, None)
    draw(*BIOMES, "--truth", "biomes.gpkg", "--truth-column", "biome")
    Path("biomes.gpkg").unlink()
    assert cli("score").status == 0
    (row,) = scores()
    assert (row["truth"], row["accuracy"]) == (
        "biome in biomes.gpkg",
        pytest.approx(math.sin(math.radians(60))),
    )
    assert "50% of the area" in row["notes"]


@pytest.mark.parametrize(
    ("flags", "hint"),
    [
        ("--labels Asia,Africa,ASIA", "'Asia' and not 'ASIA'"),
        ("--labels " + ",".join(f"l{n}" for n in range(301)), "up to 300"),
        ("--question contry", "'country'"),
        ("--region Afrika", "'Africa'"),
        ("--region Africa --step 7", "goes into 180"),
        ("--region Luxembourg", "Try --step"),
        ("--region Africa --bbox 90,0,120,30", "no cell"),
        ("--question country --step 0.1", "larger step"),
        ("--labels A,B,C --score", "--truth-column"),
        ("--labels A,B,C --truth t.gpkg", "--truth-column"),
        ("--labels A,B,C --truth t.gpkg --truth-column bime", "'biome'"),
        ("--labels Dessert,B,C --truth t.gpkg --truth-column biome", "'Desert'"),
        ("--truth-column biome", "--truth"),
    ],
    ids=lambda text: text[:40],
)
def test_bad_input_is_refused_before_any_request(draw, server, flags, hint):
    geopandas.GeoDataFrame(
        {"biome": ["Desert"]}, geometry=[shapely.box(0, 0, 9, 9)], crs=4326
    ).to_file("t.gpkg")
    done = draw(*flags.split())
    assert done.status == 2 and hint in done.err and not server.requests


def test_a_region_shares_the_globes_answers_and_is_ranked_apart(draw, cli, server):
    draw("--step", 10, "--score")
    server.requests.clear()
    done = draw("--step", 10, "--region", "africa", "--score")
    assert not server.requests and "the outline is not the model's" in " ".join(done.out.split())
    africa = Map.open(next(Path("atlas/maps").glob("*africa*.tif")))
    inside = africa.read("status") != Status.OUTSIDE
    assert (africa.tags.format, africa.tags.region, np.isnan(africa.read()[~inside]).all()) == (
        3,
        "Africa",
        True,
    )
    ranks = {row["region"]: (row["rank"], row["coverage"], row["cells"]) for row in scores()}
    # All of these cells are land, so there is no AUC to rank by.
    assert ranks == {"the globe": (1, 1, 648), "Africa": (None, 1, inside.sum())}
    assert blind_earth.score(blind_earth.open_map(africa.path).probability)["coverage"] == 1
    assert f"{inside.sum()} of {inside.sum()} cells" in done.out
    assert draw("--step", 10, "--region", "land", "--name", africa.name).status == 2


def test_a_region_from_a_file_beside_the_experiment(draw, server):
    Path("sub").mkdir()
    box_file(Path("sub/box.json"), 1, 1, 29, 19)
    Path("sub/e.yaml").write_text("out: ../atlas\ngrid: {region: box.json}")
    assert draw("--experiment", "sub/e.yaml", "--step", 10).status == 0
    assert (only_map().grid.bounds, only_map().tags.region) == ((0, 0, 30, 20), "box.json")


@pytest.mark.parametrize("name", ["Russia", "Antarctica", "Oceania", "Pacific", "usa"])
def test_a_regions_box_is_the_smallest_that_holds_its_cells_of_the_globe(name):
    region, globe = region_named(name), Grid.from_bbox(step=5)
    inside = region.mask(grid := region.grid(5))
    assert set(grid.points(np.flatnonzero(inside))) == set(
        globe.points(np.flatnonzero(region.mask(globe)))
    )
    assert all(edge.any() for edge in (inside[0], inside[-1], inside[:, 0], inside[:, -1]))
    assert grid.cols < 60 or name == "Antarctica"


def test_a_small_region_takes_a_step_that_is_too_fine_for_the_globe(cli):
    assert (
        "0.01° over 5.7"
        in cli("plan", "openai:gpt-4.1", "--region", "Luxembourg", "--step", 0.01).out
    )


def test_import_reads_words_columns_and_our_own_maps(cli):
    Path("words.csv").write_text(
        "lat,lon,answer\n5,5,Nigeria\n5,15,the DRC\n15,5,niger.\n15,15,no idea\n"
    )
    Path("wide.csv").write_text(
        "lat;lon;P(Asia);p_north_america\n5;5;0,6;0,2\n5;15;0;1\n15;5;;\n15;15;0,1;0,9\n"
    )

    def imported(source, name, *flags):
        done = cli("import", source, "--name", name, "--no-report", *flags)
        assert done.status == 0, done.err
        return blind_earth.open_map(f"atlas/maps/{name}.tif"), done.err

    words, notes = imported("words.csv", "words", "--question", "country")
    named = [COUNTRY.labels[int(n) - 1] for n in words.answer.values.ravel() if n > 0]
    assert (
        named == ["Niger", "Nigeria", "Democratic Republic of the Congo"] and "'no idea'" in notes
    )
    wide, _ = imported("wide.csv", "wide", "--question", "continent")
    cell = wide.sel(lat=5, lon=5)
    assert (float(cell["p:Asia"]), float(cell.answer_mass)) == pytest.approx((0.75, 0.8))
    assert wide.status.values.tolist() == [[4, 1], [1, 1]]
    again, _ = imported("atlas/maps/wide.tif", "again")
    assert np.array_equal(again.probabilities, wide.probabilities, equal_nan=True)
    Path("signs.csv").write_text("lat,lon,A+,A-,Bee\n5,5,0.6,0.1,0.3\n5,15,0,1,0\n")
    signs, notes = imported("signs.csv", "signs", "--labels", "A+,A-,Bee,C")
    assert signs.probabilities.values[:, 0, 0] == pytest.approx([0.6, 0.1, 0.3, 0])
    assert "get 0: C" in notes
    assert "'Bee'" in cli("import", "signs.csv", "--name", "b", "--labels", "A+,A-,Bees").err
    Path("bad.csv").write_text("lat,lon,Asia,Europe\n5,5,60,40\n5,15,0,1\n")
    assert (
        "Row 2: '60' in 'Asia'"
        in cli("import", "bad.csv", "--name", "b", "--question", "continent").err
    )
