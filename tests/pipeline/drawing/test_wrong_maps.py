"""Servers that change under a run, or stop giving labels."""

import itertools
import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from blind_earth import open_map
from blind_earth.atlas.maps import Map
from blind_earth.ledger.ledger import Ledger
from blind_earth.sharing.store import copy_name
from tests.support.processes import wait_for
from tests.support.server import StandIn, named, position, refusal, reply

GOOD = StandIn()
SORRY = reply("Sorry", position("Sorry", {"Sorry": 0.9, "I": 0.05}))
MAP = "atlas/maps/m.tif"


def after(count, first, then):
    numbers = itertools.count()
    return lambda request: (first if next(numbers) < count else then)(request)


def labelled():
    return int(open_map(MAP).probability.count())


def test_another_model_stops_the_run_at_its_first_reply(draw, server):
    server.handler = after(1, named("tiny-1b"), named("stand-in"))
    result = draw("--name", "m")
    assert (result.status, len(server.requests), Path(MAP).exists()) == (3, 1, False)
    assert "--served-model tiny-1b" in result.err
    assert draw("--name", "m", "--step", 90).status == 0


def test_a_map_is_named_after_the_model_behind_its_alias_which_is_never_mixed(draw, server):
    server.handler = after(15, named("tiny-1b"), named("stand-in"))
    result = draw("--served-model", "tiny-1b")
    assert result.status == 3 and "--edition" in result.err
    (path,) = Path("atlas/maps").glob("compatible-tiny-1b-30deg-*.tif")
    tags = Map.open(path).tags
    assert (tags.title, tags.method.model, tags.answered) == ("tiny-1b", "compatible:tiny-1b", 10)


def test_a_map_that_was_drawn_under_an_alias_is_retitled_and_not_asked_again(draw, server):
    draw("--step", 90)
    with Ledger(Path("atlas/answers.sqlite"), write=True) as ledger:
        (entry,) = ledger.entries()
        ledger.add_to_pins(entry.id, entry.pins.model_copy(update={"served_model": "tiny-1b"}))
    server.requests.clear()
    assert "--served-model tiny-1b" in draw("--step", 90).err
    assert draw("--step", 90, "--served-model", "tiny-1b").status == 0
    (path,) = Path("atlas/maps").glob("*.tif")
    assert (Map.open(path).tags.title, server.requests) == ("tiny-1b", [])


def test_pins_that_name_nobody_gain_one_model_of_two_that_answer_at_once(draw, cli, server):
    draw("--name", "m", "--max-requests", 10)
    before, given, numbers = labelled(), {}, itertools.count()

    def handler(request):
        given[request.point] = name = f"stand-in-202{next(numbers) % 2}"
        wait_for(lambda: len(given) >= 16, 30)
        return named(name)(request)

    server.handler = handler
    assert draw("--name", "m").status == 3
    pinned = json.loads(cli("info", MAP, "--json").out)["pins"]["served_model"]
    drawn = open_map(MAP).probability
    kept = {name for (lat, lon), name in given.items() if drawn.sel(lat=lat, lon=lon).notnull()}
    assert kept == {pinned}
    assert labelled() > before


@pytest.mark.parametrize("mode", ["logprobs", "sample"])
def test_a_run_whose_answers_turn_unreadable_stops_and_asks_those_cells_again(draw, server, mode):
    flags = "--name", "m", "--step", 10, "--mode", mode, "--samples", 1, "--concurrency", 4
    server.handler = after(15, GOOD, lambda _: SORRY)
    result = draw(*flags)
    assert result.status == 3
    assert "The last reply was 'Sorry'" in result.err
    assert len(server.requests) < 85
    assert not (open_map(MAP).status == 4).any()


def test_a_model_that_has_no_label_for_most_places_still_gets_its_map(draw, server):
    server.handler = lambda request: GOOD(request) if request.point[0] == 45 else SORRY
    server.handler = after(5, GOOD, server.handler)
    draw("--name", "m", "--bbox=-180,30,180,60")
    result = draw("--name", "n")
    assert result.status == 0, result.err
    assert (open_map("atlas/maps/n.tif").status == 4).sum() == 60
    assert "60 cells got no label" in result.err


def test_a_question_that_has_answers_only_in_its_box_passes_the_preflight(draw, server):
    server.handler = lambda request: GOOD(request) if request.point[0] == -75 else SORRY
    assert draw("--bbox=0,-90,60,-60").status == 0


@pytest.mark.parametrize(
    ("mode", "text", "p_land", "asked"),
    [
        ("sample", "<|begin_of_box|>Water<|end_of_box|>", 0, 0),
        ("sample", "", 1, 8),
        ("sample", "Sorry", None, 0),
        ("logprobs", "<answer>Water", 1, 8),
        ("logprobs", "Sorry", None, 0),
    ],
)
def test_cells_that_a_release_stored_as_neither_are_read_again(
    draw, cli, server, mode, text, p_land, asked
):
    flags = "--name", "m", "--step", 90, "--mode", mode, "--samples", 1
    server.handler = StandIn(lambda *_: 0.9999)
    draw(*flags)
    with closing(sqlite3.connect("atlas/answers.sqlite")) as db, db:
        db.executescript(
            f"""UPDATE answers SET status = 4, logprob_first = NULL, logprob_second = NULL,
                count_neither = count_first, count_first = 0;
            UPDATE replies SET replies = '{json.dumps([{"text": text}])}';
            ALTER TABLE spending DROP COLUMN map; ALTER TABLE claims DROP COLUMN map;
            DROP INDEX runs_by_key; ALTER TABLE runs DROP COLUMN key;
            DROP TABLE batches; DROP TABLE servers; DROP TABLE copies; DROP TABLE forgettings;
            DROP TABLE forgotten; DROP TABLE choices; PRAGMA user_version = 1;"""
        )
    Path(MAP).unlink()
    assert (
        f"{asked} to ask"
        in cli("plan", "compatible:stand-in", "--base-url", server.url, *flags).out
    )
    server.requests.clear()
    assert draw(*flags).status == 0
    assert len(server.requests) == asked
    drawn = open_map(MAP).probability
    assert drawn.isnull().all() if p_land is None else (drawn.round(3) == p_land).all()


def misread(atlas, text, where="1"):
    """As an earlier release stored a sentence: by the labels' slight odds at its first word."""
    said = json.dumps([{"text": text, "top": [["It", 0], ["Land", -9]]}])
    with closing(sqlite3.connect(f"{atlas}/answers.sqlite")) as db, db:
        db.executescript(
            f"""UPDATE answers SET logprob_first = -9, logprob_second = -10 WHERE {where};
            UPDATE replies SET replies = '{said}' WHERE {where};
            ALTER TABLE choices DROP COLUMN numbers; PRAGMA user_version = 5;"""
        )


@pytest.mark.parametrize("requests", [0, 3])
def test_a_maps_wrong_cells_go_even_if_the_run_cannot_ask_them_all_again(draw, requests):
    draw("--name", "m", "--step", 90)
    misread("atlas", "It is water")
    assert draw("--name", "m", "--step", 90, "--max-requests", requests).status == 3
    assert labelled() == requests


@pytest.mark.parametrize(("text", "status"), [("It is water", "failed"), ("It depends", "neither")])
def test_a_merged_map_loses_the_cells_that_its_ledger_has_withdrawn(draw, cli, text, status):
    draw("--name", "m", "--step", 90, "--out", "was")
    misread("was", text, "lat > 0")
    assert cli("merge", "was", "--no-report").status == 0
    assert open_map(MAP).probability.isnull().values.tolist() == [[True] * 4, [False] * 4]
    cells = Map.open(MAP).tags.cells
    assert (cells["measured"], cells[status]) == (4, 4)


def test_any_command_that_writes_takes_the_withdrawn_cells_out_of_every_map(draw):
    draw("--name", "m", "--step", 90)
    misread("atlas", "It is water", "lat > 0")
    done = draw("--step", 180, models=["compatible:another"])
    assert done.status == 0 and "has changed cells of m." in " ".join(done.err.split())
    assert labelled() == 4


@pytest.mark.parametrize("text", ["It is water", "It depends"])
def test_a_site_is_still_ours_when_its_answers_are_withdrawn(draw, cli, text, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("blind_earth.atlas.tags.FORMAT_VERSION", 2)
        draw("--name", "m", "--step", 90)
        assert cli("publish", "atlas", "site").status == 0
    misread("atlas", text, "lat > 0")
    with closing(sqlite3.connect("atlas/answers.sqlite")) as db, db:
        db.execute("UPDATE answers SET logprob_first = -0.5, logprob_second = -1 WHERE lat < 0")
    assert cli("merge", "site", "--no-report").status == 0
    assert [path.name for path in Path("atlas/maps").glob("*.tif")] == ["m.tif"]
    assert cli("publish", "atlas", "site").status == 0
    assert Map.open("site/maps/m.tif").tags.answered == labelled() == 4


def test_a_stores_maps_lose_their_withdrawn_cells_when_it_is_fetched(draw, cli):
    draw("--name", "m", "--step", 90, "--out", "was")
    misread("was", "It is water", "lat > 0")
    Path("store").mkdir()
    with zipfile.ZipFile(Path("store", copy_name()), "w") as copy:
        for name in ("answers.sqlite", "maps/m.tif"):
            copy.write(f"was/{name}", name)
    assert cli("score", "--store", "store", "--no-report").status == 0
    assert labelled() == 4


def test_what_was_inferred_goes_with_the_answers_that_it_may_rest_on(draw, cli, server):
    server.handler = StandIn(lambda *_: 0.99)
    draw("--name", "m", "--adaptive", "--out", "was")
    cli("merge", "was", "--no-report")
    assert labelled() == 72 > Map.open(MAP).tags.answered
    misread("was", "It is water")
    shutil.rmtree("atlas")
    cli("merge", "was", "--no-report")
    assert labelled() == 0


def test_a_request_that_fails_takes_no_answer_out_of_a_merged_map(draw, cli, server):
    flags = "--name", "m", "--step", 90
    draw(*flags, "--out", "theirs")
    Path("theirs/answers.sqlite").unlink()
    server.handler = lambda r: refusal(400, "no") if r.point == (45, 45) else GOOD(r)
    assert draw(*flags).status == 3
    cli("merge", "theirs", "--no-report")
    assert draw(*flags).status == 3
    assert labelled() == 8


@pytest.mark.parametrize("files", ["answers.sqlite", "answers.sqlite*"])
def test_a_ledger_that_is_deleted_during_a_run_is_written_again(draw, server, tmp_path, files):
    def deleting(request):
        for path in (tmp_path / "atlas").glob(files):
            path.unlink(missing_ok=True)
        return GOOD(request)

    flags = "--step", 60, "--price", "1,1", "--concurrency", 4
    server.handler = after(15, GOOD, deleting)
    assert "was deleted during the run" in draw(*flags).err
    with Ledger(tmp_path / "atlas/answers.sqlite") as ledger:
        assert ledger.spent(1).requests == len(server.requests)
    assert "0 asked in this run" in draw(*flags).out
