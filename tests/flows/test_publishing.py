"""`publish`, and reading what it wrote by URL."""

import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pystac
import pytest
from rio_cogeo import cog_validate

import blind_earth
from blind_earth.atlas import geotiff
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map
from blind_earth.atlas.tags import Tags
from blind_earth.grid import Grid
from blind_earth.spec.method import Pins
from blind_earth.spec.question import Question
from tests.flows.test_managing import files
from tests.support.painted import noise, paint_map
from tests.support.pictures import blank_pictures
from tests.support.processes import files_holding
from tests.support.server import StandIn
from tests.support.truths import box_file

ATLAS = Atlas(Path("atlas"))
PRIVATE = "only-for-me"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    blank_pictures(monkeypatch.setattr)


@pytest.fixture
def web(tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_only_what_may_be_public_is_copied_and_catalogued(draw, cli, server, web, tmp_path):
    draw("--step", 60, "--name", "a #1")
    fiji = Grid.from_bbox((170, -20, -170, 0), 5)
    paint_map(ATLAS, "fiji", noise(fiji), fiji)
    for name in ("notes.txt", ".env", "mine.qgz", "maps/fiji.qml", "analysis/x.csv", "maps/x.tif"):
        (ATLAS.root / name).parent.mkdir(exist_ok=True)
        (ATLAS.root / name).write_text(PRIVATE)
    done = cli("publish", "atlas", "site")
    assert (done.status, "x.tif is left out" in done.err) == (0, True)
    for secret in (PRIVATE, server.url.partition("//")[2], str(tmp_path), "SQLite format"):
        assert files_holding(secret, "site") == []
    items = {one.id: one for one in pystac.Catalog.from_file("site/catalog.json").get_items()}
    assert items.keys() == {"a #1", "fiji"}
    assert items["fiji"].bbox == [170, -20, -170, 0]
    asset = items["fiji"].assets["data"]
    assert asset.media_type == pystac.MediaType.COG and cog_validate(asset.get_absolute_href())[0]

    own = blind_earth.open_map("a #1")
    assert blind_earth.open_map(f"{web}/site/maps/a%20%231.tif").identical(own)
    stack = blind_earth.open_atlas(f"{web}/site/index.html", like="a #1")
    assert (stack.probability[0] == own.probability).all()
    scored = cli("score", f"{web}/site", "--json")
    assert {row["name"] for row in json.loads(scored.out)} == items.keys()
    assert "Scores:" not in scored.err
    assert cli("import", f"{web}/site", "--name", "fiji", "--out", "b", "--no-report").status == 0
    assert "without their answers" in cli("merge", f"{web}/site", "--out", "c", "--no-report").err

    Path("site/CNAME").touch()
    cli("remove", "fiji", "--no-report")
    assert cli("publish", "atlas", "site").status == 0
    assert not list(Path("site").rglob("fiji*")) and Path("site/CNAME").exists()


def test_a_bucket_is_published_to_and_read(cli, bucket):
    paint_map(ATLAS, "m", noise())
    assert cli("publish", "atlas", f"{bucket.url}/site").status == 0
    assert {"site/index.html", "site/catalog.json", "site/maps/m.tif"} <= set(bucket.keys())
    scores = blind_earth.score(f"{bucket.url}/site")
    assert scores.auc["m"] == blind_earth.score("m")["auc"]
    assert blind_earth.import_map(f"{bucket.url}/site/maps/m.tif", "copy").exists()


def test_no_store_or_atlas_may_lie_in_the_site(cli, bucket):
    paint_map(ATLAS, "m", noise())
    url = Path("pub").absolute().as_uri()
    local = ("pub", "pub/private"), (url, "pub/private"), ("pub", f"{url}/private"), (".", "../s")
    for site, store in (*local, (bucket.url, f"{bucket.url}/a/b")):
        done = cli("publish", "atlas", site, "--store", store)
        assert done.status == 2 and "are private" in done.err
    assert not (Path("pub").exists() or bucket.keys())
    assert cli("edit", "m", "--note", "n", "--store", "pub/private", "--no-report").status == 0
    assert "are private" in cli("publish", "atlas", "pub").err
    assert cli("publish", "atlas", "pub/priv", "--store", "pub/private").status == 0


@pytest.mark.parametrize(
    ("destination", "message"),
    [("atlas/site", "in the atlas"), ("other", "holds a ledger"), ("blog", "would be overwritten")],
)
def test_nothing_of_anyones_is_overwritten(cli, destination, message):
    paint_map(ATLAS, "m", noise())
    for path in map(Path, ("other/answers.sqlite", "blog/index.html")):
        path.parent.mkdir()
        path.write_text(PRIVATE)
    done = cli("publish", "atlas", destination)
    assert (done.status, message in done.err) == (2, True)
    assert len(files_holding(PRIVATE, "other", "blog")) == 2


@pytest.mark.parametrize("index", [None, "[", '{"blind_earth_files": ["maps/../../x.tif"]}'])
def test_an_address_without_a_sound_atlas_is_refused(web, tmp_path, index):
    if index:
        (tmp_path / "files.json").write_text(index)
    with pytest.raises(blind_earth.InputError, match="damaged" if index else "No atlas") as error:
        blind_earth.open_atlas(f"{web}?token={PRIVATE}")
    assert PRIVATE not in str(error.value)


def test_a_site_is_taken_over_only_if_no_map_is_lost(cli):
    paint_map(ATLAS, "first", noise())
    paint_map(other := Atlas(Path("other")), "first", noise(seed=1), kind="imported")
    cli("publish", "atlas", "site")
    before = Path("site/maps/first.tif").read_bytes()
    done = cli("publish", "other", "site")
    assert (done.status, "site of another atlas" in done.err) == (2, True)
    assert Path("site/maps/first.tif").read_bytes() == before
    cli("edit", "first", "--name", "second", "--out", other.root, "--no-report")
    cli("merge", "site", "--out", other.root, "--no-report")
    assert cli("publish", "other", "site").status == 0


def test_a_file_that_was_changed_at_the_site_stays(cli):
    for seed, name in enumerate("ab"):
        paint_map(ATLAS, name, noise(seed=seed))
    cli("publish", "atlas", "site")
    for name in ("index.html", "maps/b.png"):
        Path("site", name).write_text(PRIVATE)
    cli("remove", "b", "--no-report")
    assert "index.html" in cli("publish", "atlas", "site").err
    assert len(files_holding(PRIVATE, "site")) == 2
    Path("site/index.html").unlink()
    assert "maps/b.png was changed" in cli("publish", "atlas", "site").err
    assert [path.name for path in Path("site").rglob("b.*")] == ["b.png"]


def test_nothing_of_a_map_that_is_gone_is_published(cli):
    paint_map(ATLAS, "kept", noise())
    paint_map(ATLAS, PRIVATE, noise(seed=1), question=Question(labels="Yes,No"))
    cli("score", PRIVATE, "--truth", box_file(Path(f"{PRIVATE}.json"), 0, 0, 50, 50), "--no-report")
    cli("score", "--no-report")
    cli("compare", "kept", PRIVATE)
    ATLAS.map_path(PRIVATE).unlink()
    assert cli("publish", "atlas", "site").status == 0
    assert files_holding(PRIVATE, "site") == []
    assert {path.name.partition("-")[0] for path in Path("site/analysis").glob("*.tif")} == {
        *("truth", "land", "error", "outcomes", "debiased")
    }


def test_private_fields_of_an_older_map_and_former_names_stay_here(cli, monkeypatch):
    request = {"user": PRIVATE, "top_p": 0.5}
    pins = Pins(mode="logprobs", question=Question(), request=request)
    with monkeypatch.context() as older:
        older.setattr(Tags, "shareable", lambda tags: tags)
        paint_map(ATLAS, "m", noise(), pins=pins, former_names=(PRIVATE,))
    # This process has read it as the older release would.
    geotiff._known_header.cache_clear()
    assert cli("publish", "atlas", "site").status == cli("report").status == 0
    assert files_holding(PRIVATE, "site") == []
    assert PRIVATE not in ATLAS.gallery.read_text()
    assert b"top_p" in Path("site/maps/m.tif").read_bytes()


@pytest.mark.parametrize(
    ("served", "name", "is_the_same"),
    [("llama", "m", True), ("qwen", "m", False), ("qwen", "other", False)],
)
def test_a_site_completes_our_map_only_if_their_answers_agree(
    draw, cli, server, served, name, is_the_same
):
    def serve(folder):
        model = StandIn(lambda *_: {"llama": 0.1, "qwen": 0.9}[folder])
        server.handler = lambda request: model(request) | {"model": f"/{folder}/stand-in.gguf"}

    def values():
        maps = map(Map.open, ATLAS.map_paths())
        return sorted(np.unique(one.read().astype(float).round(2)).tolist() for one in maps)

    serve("llama")
    draw("--step", 60, "--name", "m", "--out", "theirs")
    cli("publish", "theirs", "site")
    serve(served)
    assert draw("--step", 60, "--name", name, "--max-requests", 11).status == 3
    for _ in range(2):
        assert cli("merge", "site", "--no-report").status == 0
        assert len(values()) == 2 - is_the_same and values()[0] == [0.1]
    draw("--step", 60, "--name", name)
    draw("--step", 60, "--name", name, "--out", "again")
    assert cli("merge", "again", "--no-report").status == 0
    assert values() == ([[0.1]] if is_the_same else [[0.1], [0.9]])


@pytest.mark.parametrize("change", ["draw --step 90", "draw --step 60 --name m", "edit m --name n"])
def test_a_stale_copy_takes_nothing_off_the_site(draw, cli, change):
    draw("--step", 60, "--name", "m", "--max-requests", 11)
    cli("publish", "atlas", "site")
    shutil.copytree("atlas", "stale")
    command, *flags = change.split()
    assert (draw(*flags) if command == "draw" else cli(command, *flags, "--no-report")).status == 0
    assert cli("publish", "atlas", "site").status == 0
    before = files("site")
    done = cli("publish", "stale", "site")
    assert (done.status, "would be lost" in done.err, files("site")) == (2, True, before)
    cli("merge", "site", "--out", "stale", "--no-report")
    assert cli("publish", "stale", "site").status == 0


def test_a_map_that_was_removed_is_replaced_and_the_last_one_leaves_the_site(draw, cli, server):
    draw("--step", 90, "--name", PRIVATE)
    cli("publish", "atlas", "site")
    cli("remove", PRIVATE, "--answers", "--yes", "--no-report")
    draw("--step", 90, "--name", PRIVATE, "--max-requests", 7)
    assert cli("publish", "atlas", "site").status == 0
    cli("remove", PRIVATE, "--no-report")
    for _ in range(2):
        assert "0 maps are published" in cli("publish", "atlas", "site").out
    assert files_holding(PRIVATE, "site") == list(Path("site").rglob("*.tif")) == []
    assert "no maps yet" in cli("publish", "atlas", "new").err and not Path("new").exists()
