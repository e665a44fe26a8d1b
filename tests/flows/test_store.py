"""An atlas that lives in a store, against a real S3 server on loopback."""

import shutil
from pathlib import Path
from threading import Lock

import pytest

import blind_earth
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map
from blind_earth.commands.writing import Target, writing
from blind_earth.ledger.ledger import total_spent
from blind_earth.ledger.schema import snapshot
from blind_earth.sharing import store_costs, store_hold, syncing
from blind_earth.sharing.store import Store
from tests.support.painted import noise, paint_map
from tests.support.processes import files_holding, free_port
from tests.support.s3 import SECRET, settings
from tests.support.server import StandIn

SMALL = "--step", 60, "--name", "m"


def test_a_run_in_an_empty_folder_pays_for_nothing_twice(draw, cli, server, bucket):
    store = "--store", f"{bucket.url}/a b"
    assert draw(*SMALL, *store, "--max-requests", 11, "--out", "one").status == 3
    model = "compatible:stand-in", "--base-url", server.url
    assert "6 known, 12 to ask" in cli("plan", *model, *SMALL, *store).out
    assert not Path("atlas").exists()
    assert "12 asked" in draw(*SMALL, *store, "--out", "two", "--score").out
    (saved,) = bucket.keys()
    assert "0 asked" in draw(*SMALL, *store, "--out", "three").out
    assert bucket.keys() == [saved], "nothing changed, so nothing was sent"
    assert Path("three/analysis/scores.csv").exists()
    assert len(server.requests) == 18 + 5 == total_spent(Path("three/answers.sqlite")).requests
    assert "18 answers" in cli("merge", store[1], "--no-report").out


def test_a_run_that_has_lost_its_hold_overwrites_nothing(draw, server, bucket):
    def half(out, bbox):
        models = [{"id": "compatible:stand-in", "base_url": server.url}]
        grid = {"step": 60, "bbox": bbox}
        blind_earth.draw(
            {"models": models, "grid": grid, "out": out, "report": False, "store": bucket.url}
        )

    with writing(Target(Path("west"), bucket.url, report=False), create=True):
        draw("--step", 60, "--bbox=-180,-90,0,90", "--out", "west")
        Store(bucket.url).remove(*bucket.keys())
        half("east", [0, -90, 180, 90])
    assert len(bucket.keys()) == 2
    assert "18 of 18 cells, 0 asked" in draw(*SMALL, "--store", bucket.url).out
    assert len(bucket.keys()) == 1
    assert len(Atlas(Path("atlas")).map_paths()) == 3
    assert total_spent(Path("atlas/answers.sqlite")).requests == len(server.requests)


def test_what_is_renamed_or_forgotten_elsewhere_does_not_come_back(draw, cli, tmp_path):
    store = "--store", tmp_path / "store"
    draw(*SMALL, *store)
    draw("--step", 90, "--name", "bad", *store)
    elsewhere = *store, "--out", "elsewhere", "--no-report"
    assert cli("edit", "m", "--name", "n", *elsewhere).status == 0
    assert cli("remove", "bad", "--answers", "--yes", *elsewhere).status == 0
    draw(*SMALL, *store)
    assert [path.stem for path in Atlas(Path("atlas")).map_paths()] == ["n"]
    assert "8 asked" in draw("--step", 90, *store).out


def test_a_lost_ledger_comes_back_and_never_replaces_the_stored_one(draw, tmp_path):
    draw(*SMALL, "--store", tmp_path / "store")
    Path("atlas/answers.sqlite").unlink()
    assert "0 asked" in draw(*SMALL, "--store", tmp_path / "store").out
    (saved,) = (tmp_path / "store").iterdir()
    ledger = Path("atlas/answers.sqlite")
    ledger.write_bytes(ledger.read_bytes()[:9000])
    assert draw(*SMALL, "--store", tmp_path / "store").status == 2
    assert list((tmp_path / "store").iterdir()) == [saved]


def test_an_upload_that_is_cut_short_leaves_the_last_copy_whole(draw, tmp_path, monkeypatch):
    store = "--store", tmp_path / "store"
    draw(*SMALL, *store, "--max-requests", 11)

    def cut_short(files, source, target):
        Path(target).write_bytes(Path(source).read_bytes()[:100])
        raise ConnectionResetError("reset")

    with monkeypatch.context() as patch:
        patch.setattr("fsspec.implementations.local.LocalFileSystem.put_file", cut_short)
        failed = draw(*SMALL, *store)
    assert (failed.status, "Every answer is still in atlas" in failed.err) == (3, True)
    assert "12 asked" in draw(*SMALL, *store, "--out", "other").out


@pytest.mark.parametrize("fault", ["no server", "no bucket", "damaged", "password", "inside"])
def test_a_bad_store_is_told_before_any_request(draw, server, bucket, monkeypatch, tmp_path, fault):
    store, status, message = {
        "no server": (bucket.url, 3, "cannot be used"),
        "no bucket": (f"{bucket.url}-not/a", 3, "cannot be used"),
        "damaged": (tmp_path / "store", 2, "is damaged"),
        "password": (f"s3://me:{SECRET}@{bucket.name}/a", 2, "holds a user or password"),
        "inside": ("atlas/store", 2, "in the atlas itself"),
    }[fault]
    if fault == "no server":
        for name, value in settings(f"http://127.0.0.1:{free_port()}").items():
            monkeypatch.setenv(name, value)
    (tmp_path / "store").mkdir()
    (tmp_path / "store/atlas-20260101T000000Z-0123456789ab.zip").write_text("PK")
    done = draw("--store", store)
    assert (done.status, server.requests) == (status, [])
    assert message in done.err and SECRET not in done.err
    assert not Path("atlas").exists()


def test_a_file_names_a_store_only_with_your_word(cli, tmp_path):
    Path("e.yaml").write_text("store: elsewhere")
    assert "--trust-endpoints" in cli("plan", "--experiment", "e.yaml").err
    with pytest.raises(blind_earth.InputError, match="would copy your whole atlas"):
        blind_earth.plan("e.yaml")
    for word in (["--trust-endpoints"], ["--store", "mine"]):
        assert cli("plan", "--experiment", "e.yaml", *word).status == 0


def test_only_our_files_are_uploaded_replaced_or_deleted(cli, tmp_path):
    atlas, store = Atlas(Path("atlas")), ("--store", "store", "--no-report")
    paint_map(atlas, "m", noise())
    cli("score", "--no-report")
    names = ".env notes.txt thesis.qgz maps/a.svg analysis/scores.csv pictures/error/m.png"
    mine = [atlas.root / name for name in names.split()]
    mine += [Path("store", name) for name in (".partial-atlas-2019-notes.txt", "hold-on.txt")]
    for path in mine:
        path.parent.mkdir(exist_ok=True, parents=True)
        path.write_text(SECRET)
    assert cli("edit", "m", "--note", "saved", *store).status == 0
    assert cli("edit", "m", "--name", "n", "--out", "other", *store).status == 0
    assert files_holding(SECRET, "other") == []
    assert cli("edit", "n", "--note", "fetched", *store).status == 0
    assert [path.read_text() for path in mine] == [SECRET] * len(mine)
    assert [path.stem for path in atlas.map_paths()] == ["n"]


def test_a_second_run_stops_while_the_first_holds_the_store(draw, server, bucket):
    with writing(Target(Path("first"), bucket.url, report=False), create=True):
        done = draw(*SMALL, "--store", bucket.url)
    assert (done.status, "is busy" in done.err, server.requests) == (3, True, [])
    assert bucket.keys() == []


@pytest.mark.parametrize("is_alive", [True, False])
def test_a_hold_from_another_machine_lapses_unless_it_is_renewed(draw, monkeypatch, is_alive):
    hold, read = f"hold-{'0' * 32}.txt", Store.read
    Store("store").write(hold, "far-away\n0\n")
    monkeypatch.setattr(store_hold, "RENEW_SECONDS", 0.05)
    monkeypatch.setattr(store_hold, "LAPSE_SECONDS", 600 if is_alive else 0.05)
    monkeypatch.setattr(store_hold.Hold, "check", lambda _: None)

    def read_and_renew(store, name):
        text = read(store, name)
        if is_alive:
            store.write(hold, text + "again")
        return text

    monkeypatch.setattr(Store, "read", read_and_renew)
    done = draw(*SMALL, "--store", "store")
    assert (done.status, "run on far-away" in done.err) == ((3, True) if is_alive else (0, False))
    assert Path("store", hold).exists() == is_alive


def test_a_run_stops_paying_when_its_hold_may_have_lapsed(draw, server, monkeypatch):
    def handler(request):
        if len(server.requests) > 8:
            monkeypatch.setattr(store_hold, "LAPSE_SECONDS", 0)
        return StandIn()(request)

    server.handler, flags = handler, ("--step", 15, "--price", "1,1", "--store", "store")
    done = draw(*flags)
    assert (done.status, "lost its hold" in done.err) == (3, True) and len(server.requests) < 288
    monkeypatch.setattr(store_hold, "LAPSE_SECONDS", 120)
    server.handler = StandIn()
    assert draw(*flags, "--out", "other").status == 0
    assert len(server.requests) == 288 + 5


@pytest.mark.slow
@pytest.mark.parametrize("is_saved_meanwhile", [False, True])
def test_the_budget_counts_what_a_run_spent_before_it_lost_its_disk(
    draw, server, is_saved_meanwhile, monkeypatch
):
    def handler(request):
        with lock:
            if len(server.requests) >= 60 and not Path("left").exists():
                paid.append(len(server.requests))
                # The store as a kill would leave it, once the hold has lapsed.
                hidden = shutil.ignore_patterns("hold-*", ".partial-*")
                with saving:
                    shutil.copytree("store", "left", ignore=hidden)
                    shutil.copytree("left", "beside-the-disk")
                    Path("intact").mkdir()
                    snapshot(Path("atlas/answers.sqlite"), Path("intact/answers.sqlite"))
        return StandIn()(request)

    def not_while_copied(change):
        def call(*given):
            with saving:
                change(*given)

        return call

    lock, saving, paid = Lock(), Lock(), []
    monkeypatch.setattr(syncing._Sync, "_save", not_while_copied(syncing._Sync._save))
    monkeypatch.setattr(Store, "write", not_while_copied(Store.write))
    monkeypatch.setattr(syncing, "SAVE_SECONDS", 0.05 if is_saved_meanwhile else 600)
    monkeypatch.setattr(store_costs, "AHEAD_SECONDS", 0.1)
    server.handler, flags = handler, ("--step", 15, "--price", "1000,0", "--budget", 280 * 0.04)
    flags += "--server-name", "lab"
    assert draw(*flags, "--store", "store").status == 3
    assert [path.suffix for path in Path("store").iterdir()] == [".zip"]
    server.requests.clear()
    before = total_spent(Path("intact/answers.sqlite"))
    draw(*flags, "--store", "beside-the-disk", "--out", "intact", "--max-requests", 0)
    assert total_spent(Path("intact/answers.sqlite")) == before
    # The server has moved, too.
    monkeypatch.setattr(server, "url", server.url.replace("127.0.0.1", "localhost"))
    assert draw(*flags, "--store", "left", "--out", "other").status == 3
    assert 0 < len(server.requests) <= 280 - paid[0]
    assert [path.suffix for path in Path("left").iterdir()] == [".zip"]
    server.requests.clear()
    assert draw(*flags, "--store", "left", "--out", "third").status == 3 and not server.requests


def test_a_removal_holds_in_a_copy_that_has_changed_too_until_it_is_undone(cli):
    def names(out):
        assert cli("edit", "kept", "--note", out, *store, "--out", out).status == 0
        return [path.stem for path in Atlas(Path(out)).map_paths()]

    atlas, store = Atlas(Path("atlas")), ("--store", "store", "--no-report")
    for seed, name in enumerate(("bad", "kept")):
        paint_map(atlas, name, noise(seed=seed), kind="imported")
    assert names("atlas") == names("other") == ["bad", "kept"]
    cli("edit", "bad", "--name", "worse", *store)
    cli("remove", "worse", *store)
    paint_map(Atlas(Path("other")), "new", noise(seed=2), kind="imported")
    assert names("other") == names("atlas") == ["kept", "new"]
    paint_map(Atlas(Path("other")), "bad", noise(seed=0), kind="imported")
    cli("edit", "new", "--title", "Changed", "--no-report")
    assert names("other") == names("atlas") == ["bad", "kept", "new"]


def test_a_redo_and_an_edit_outlast_a_copy_that_has_changed_too(draw, cli, server, tmp_path):
    store = "--store", tmp_path / "store"
    elsewhere = *store, "--out", "elsewhere"
    draw(*SMALL, *store)
    draw("--step", 90, "--name", "old", *store)
    cli("score", "--no-report")
    cli("remove", "m", "--answers", "--yes", *elsewhere, "--no-report")
    cli("edit", "old", "--name", "new", "--title", "Nice", *elsewhere, "--no-report")
    server.handler = StandIn(lambda lat, lon: 0.9 if lat > 0 else 0.1)
    draw(*SMALL, *elsewhere)
    done = draw(*SMALL, *store)
    assert "0 asked" in done.out and "18 answers were forgotten" in done.err
    redone = blind_earth.open_map("elsewhere/maps/m.tif").probability.values
    assert (blind_earth.open_map("m").probability.values == redone).all()
    assert blind_earth.open_map("new").title == "Nice" and not Path("atlas/maps/old.tif").exists()


@pytest.mark.parametrize("renames", ["a:x b:a x:b", "c:d b:c a:b", "a:x c:a b:c x:b", "a:A"])
def test_names_that_were_swapped_or_passed_on_outlast_a_copy_that_has_changed_too(cli, renames):
    def cells(out):
        return {path.stem: Map.open(path).cells_sha256 for path in Atlas(Path(out)).map_paths()}

    atlas, store = Atlas(Path("atlas")), ("--store", "store", "--no-report")
    for seed, name in enumerate("abc"):
        paint_map(atlas, name, noise(seed=seed), kind="imported")
    cli("edit", "a", "--note", "saved", *store)
    for old, new in (pair.split(":") for pair in renames.split()):
        assert cli("edit", old, "--name", new, "--out", "other", *store).status == 0
    added = paint_map(atlas, "y", noise(seed=3), kind="imported")
    expected = cells("other") | {"y": added.cells_sha256}
    for out in ("atlas", "other"):
        assert cli("edit", "y", "--note", out, "--out", out, *store).status == 0
        assert cells(out) == expected
