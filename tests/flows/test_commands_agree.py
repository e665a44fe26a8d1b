"""What holds for every command of a kind."""

import shutil
from pathlib import Path

import pytest

from blind_earth.atlas.folder import Atlas
from blind_earth_flows.cli import COMMANDS
from tests.flows.test_managing import files
from tests.flows.test_publishing import quick, web  # noqa: F401
from tests.support.painted import noise, paint_map

READERS = {
    "score": "score MAPS",
    "compare": "compare MAPS",
    "figure": "figure MAPS -o -",
    "export": "export MAPS -o cells.csv",
    "info": "info MAPS --at 5,5",
    "list": "list MAPS",
    "describe": "describe MAPS -o paper",
    "import": "import MAPS --name a --out imported --no-report",
    "merge": "merge MAPS --out merged --no-report",
}
WRITERS = {
    "import": ("import t.csv --name c --no-report", "maps/c.tif"),
    "score": ("score a --no-report", "analysis/error-a.tif"),
    "compare": ("compare a b --no-report", "analysis/difference-*.tif"),
    "report": ("report", "index.html"),
    "edit": ("edit a --name c --no-report", "maps/c.tif"),
    "remove": ("remove a --no-report", ".history.json"),
    "merge": ("merge theirs --no-report", "maps/c.tif"),
    "publish": ("publish atlas site", "../site/maps/a.tif"),
    "cancel": ("cancel", "maps/a.tif"),
}
ASKERS = ("draw", "plan", "experts", "probe")


@pytest.fixture(autouse=True)
def atlas(cli):
    for seed, name in enumerate("ab"):
        paint_map(Atlas(Path("atlas")), name, noise(seed=seed))


def test_each_command_is_of_a_kind_and_those_that_write_take_a_store(cli):
    assert {*READERS, *WRITERS, *ASKERS} == COMMANDS.keys()
    taking = {name for name in COMMANDS if "--store" in cli(name, "--help").out}
    assert taking == {*WRITERS, *ASKERS}


def test_each_reader_takes_a_url_whatever_the_proxy_and_writes_nothing_there(cli, web, monkeypatch):  # noqa: F811
    cli("publish", "atlas", "site")
    before = files("site"), files()
    for command in READERS.values():
        one = command.split()[0] not in ("compare", "list", "merge", "describe")
        for address in ("site", *["site/maps/a.tif"] * one):
            monkeypatch.setenv("ALL_PROXY", web.replace("http", "socks"))
            monkeypatch.setenv("no_proxy", "127.0.0.1")
            done = cli(*command.replace("MAPS", f"{web}/{address}").split())
            assert (done.status, "blind-earth-" in done.out + done.err) == (0, False), done.err
    assert (files("site"), files()) == before


@pytest.mark.parametrize(("command", "made"), WRITERS.values(), ids=WRITERS)
def test_each_writer_fetches_its_store_and_saves_to_it(cli, command, made):
    paint_map(Atlas(Path("theirs")), "c", noise(seed=2))
    Path("t.csv").write_text("lat,lon,p_land\n25,15,0.9\n25,5,0.8\n")
    for step in ("cancel", command, "cancel"):
        done = cli(*step.split(), "--store", "store")
        assert done.status == 0, done.err
        found = list(Path("atlas").glob(made))
        shutil.rmtree("atlas")
    assert found


def test_a_store_belongs_to_the_atlas_that_is_named(cli):
    Path("maps").mkdir()
    shutil.move("atlas", "maps/mine")
    assert cli("score", "maps/mine", "--store", "store", "--no-report").status == 0
    assert cli("score", "--out", "b", "--store", "store", "--no-report").status == 0
    assert cli("score", "maps/mine", "b", "--store", "store", "--no-report").status == 2
    assert not Path("atlas").exists()


@pytest.mark.parametrize("output", ["export -o f.csv", "export -o f.parquet", "figure -o f.svg"])
def test_an_output_replaces_only_what_was_written_there_before(cli, output):
    *command, name = output.split()
    for map_name in "aab":
        assert cli(*command, name, map_name).status == 0
    copy, edited = Path(shutil.copy(name, f"copy-{name}")), Path(name)
    edited.write_bytes(edited.read_bytes() + b"maps/mine")
    before = files(".")
    for path in (copy, edited):
        done = cli(*command, path, "a")
        assert (done.status, f"{path} exists" in done.err) == (2, True)
    assert files(".") == before
