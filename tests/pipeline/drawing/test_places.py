"""Drawing at places, with a scripted server."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import blind_earth
from blind_earth.atlas.maps import Map
from blind_earth.drawing import tiles
from blind_earth.geography.place_files import places_named
from tests.support.server import replying

TABLE = """name,country,lat,lon,secret
Lima,Peru,-12.05,-77.04,a
Lima,United States,40.74,-84.1,b
Lima,Peru,-12.1,-77,c
Twin,,15,45,d
{lat} & <b>,,15,45,e
"""
PEOPLE = ["--prompt", "How many people live in {place}?", "--range", "1,4e7", "--samples", 1]


@pytest.fixture
def table(captured):
    Path("towns.csv").write_text(TABLE)
    return ["--points", "towns.csv"]


def prompts(server):
    return [one.prompt for one in server.requests]


def test_a_place_shares_its_answer_with_a_cell_and_with_its_twin(draw, server, table):
    assert draw().status == 0
    before = len(server.requests)
    assert draw(*table, "--name", "a").status == 0
    assert len(server.requests) - before == 3
    drawn = Map.open("atlas/maps/a.gpkg")
    assert drawn.tags.cells["measured"] == 5 and drawn.grid.countries is None
    assert not re.search(b"Peru|secret", drawn.path.read_bytes())


def test_places_with_one_prompt_are_paid_for_once_and_log_asks_nothing_anew(draw, server, table):
    server.handler = replying(lambda request: f"About {len(request.prompt)} people")
    assert draw(*table, *PEOPLE, "--name", "a", "--max-requests", 60).status == 0
    names = ["Lima, Peru", "Lima, United States", "Lima, Peru", "Twin", "{lat} & <b>"]
    asked = [f"How many people live in {name}?" for name in names]
    assert sorted(prompts(server)[-4:]) == sorted(set(asked))
    dataset = blind_earth.open_map("atlas/maps/a.gpkg")
    assert dataset["mean"].to_numpy().tolist() == list(map(len, asked))
    assert dataset["samples"].to_numpy().tolist() == [1] * 5
    before = len(server.requests)
    assert draw(*table, *PEOPLE, "--name", "a", "--log").status == 0
    assert len(server.requests) == before and Map.open("atlas/maps/a.gpkg").tags.log


def test_where_is_resumed_scored_swept_and_checked_for_drift(draw, server):
    towns = places_named("towns:30").points(range(30)).each()

    def reply(request):
        town = next(one for one in towns if f" {one.place}?" in request.prompt)
        return f"{town.lat + ('Locate' in request.prompt)}, {town.lon}"

    server.handler = replying(reply)
    questions = ["where", {"position": True, "prompt": "Locate {place}?"}]
    Path("a.yaml").write_text(json.dumps({"questions": questions}))
    flags = ["--experiment", "a.yaml", "--points", "towns:30", "--samples", 1, "--score"]
    assert draw(*flags, "--edition", "a", "--max-requests", 30).status != 0
    first = draw(*flags, "--edition", "a")
    rows = json.loads(Path("atlas/analysis/scores.json").read_text())
    assert [(row["rank"], round(row["distance_km_median"])) for row in rows] == [(1, 0), (2, 111)]
    assert re.search(r"stand-in +2 +111 +100.0% +56 +0 to 111", first.out)
    assert draw(*flags, "--edition", "b").out.count(": unchanged since") == 2


def test_a_region_and_a_box_choose_among_the_places(draw, table):
    assert draw(*table, "--region", "Peru", "--name", "a").status == 0
    assert draw(*table, "--bbox=40,0,-80,50", "--name", "b").status == 0
    names = [Map.open(f"atlas/maps/{name}.gpkg").grid.names.tolist() for name in "ab"]
    assert names == [["Lima", "Lima"], ["Lima", "Twin", "{lat} & <b>"]]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--points", "even:50", "--adaptive"], "places have none"),
        (["--points", "even:50", "--step", 5], "--step is for a grid"),
        (["--question", "where", "--step", 5], "places towns:2000"),
        (["--points", "even:50", "--question", "where"], "have no name"),
        (["--points", "towns:5", "--region", "Antarctica"], "None of the 5 towns"),
        (PEOPLE, "the cells of a grid have no names"),
        (["--question", "where", "--truth", "a.csv"], "a.csv"),
    ],
)
def test_what_cannot_work_at_places_is_refused_before_asking(draw, server, flags, message):
    result = draw(*flags)
    assert result.status == 2 and message in result.err and not server.requests


def test_a_shared_file_sends_no_table_to_its_own_server(table):
    model = {"id": "compatible:a", "base_url": "https://a.example/v1"}
    Path("a.yaml").write_text(json.dumps({"grid": {"points": "towns.csv"}, "models": [model]}))
    with pytest.raises(blind_earth.InputError, match=r"would send the places of .*towns.csv"):
        blind_earth.plan("a.yaml")


def test_plan_suggests_even_points_where_a_grid_passes_the_budget(cli, server):
    flags = ["compatible:a", "--base-url", server.url, "--price", "10,10", "--mode", "logprobs"]
    assert "--points even:500 would cost about $0." in cli("plan", *flags, "--budget", 1).err
    on_land = cli("plan", *flags, "--budget", 1, "--region", "land").err
    assert "--points even:1700 would" in on_land
    assert "even:" not in cli("plan", *flags, "--budget", 100).err


@given(st.integers(1, 3000))
def test_each_order_has_each_place_once(count):
    places = places_named("even:3000")[np.arange(count)]
    for order in tiles.ORDERS.values():
        assert np.array_equal(np.sort(np.concatenate(list(order(places)))), np.arange(count))


def test_an_edition_of_a_corrected_table_is_no_drift(draw, server, table):
    server.handler = replying(lambda request: str(len(request.prompt)))
    assert draw(*table, *PEOPLE, "--edition", "a").status == 0
    Path("towns.csv").write_text(TABLE.replace("United States", "US"))
    assert "first edition. Its places differ" in draw(*table, *PEOPLE, "--edition", "b").out


def test_even_points_in_a_box_are_another_region_than_the_whole(draw, table):
    assert draw("--points", "even:90", "--region", "land", "--bbox=-180,0,180,90").status == 0
    assert Map.open(next(Path("atlas/maps").iterdir())).tags.region.startswith("land within")


def test_a_question_about_land_leaves_out_even_points_at_sea_but_no_town(captured):
    towns, even = (
        blind_earth.plan(
            {
                "questions": "continent",
                "grid": {"points": one},
                "models": {"id": "compatible:a", "base_url": "http://127.0.0.1:9/v1"},
            }
        )
        for one in ("towns:100", "even:100")
    )
    assert towns.cells.item() == 100 and 20 < even.cells.item() < 40
