"""What a release stored must keep opening, and its answers must keep being reused.

tests/stored holds one small atlas per format version. Never rewrite one: add another.
"""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import rasterio

import blind_earth
from blind_earth.atlas.maps import Map
from blind_earth.commands.inspection import describe_cells
from blind_earth.spec.method import Method
from blind_earth.spec.question import Question
from tests.support.geographer import saying
from tests.support.programs import ROOT

FULL = {
    "model": "openrouter:a/b",
    "question": Question(labels="陆地,水域", system="S", notation="dms", title="no part of it"),
    "endpoint": "http://127.0.0.1:1/v1",
    "upstream": "host/fp8",
    "mode": "sample",
    "top_logprobs": 5,
    "request": {"b": 1, "a": [0.5, None]},
    "reasoning_effort": "low",
    "max_tokens": 99,
    "edition": "e",
    "weights": "w",
}
FOLDER = {"folder": "f", "adapter": "a", "dtype": "float16"}


@pytest.mark.parametrize(
    ("fields", "fingerprint"),
    [
        ({"model": "hf:HuggingFaceTB/SmolLM2-135M-Instruct"}, "a0b85aa37f2f0b27661336be"),
        (FULL, "1418b1ce58b9f4e4841879f7"),
        ({"model": "hf:here", **FOLDER}, "2d9571de42846b4e7289b79e"),
        ({"model": "hf:moved", **FOLDER}, "2d9571de42846b4e7289b79e"),
        (
            {"model": "hf:base", "question": Question().in_form("completion")},
            "2e0dc3bd75a63373f417258c",
        ),
        ({"model": "hf:base", "question": Question(use="elevation")}, "923c7420d71ee24ffcb93b21"),
        ({"model": "hf:base", "question": Question(use="where")}, "7cdb30ce2772d880a479a29a"),
    ],
)
def test_fingerprints_are_pinned(fields, fingerprint):
    assert Method(**fields).fingerprint.startswith(fingerprint)


def restored(name, tmp_path):
    folder = shutil.copytree(ROOT / "tests/stored" / name, tmp_path / "copy")
    with closing(sqlite3.connect(folder / "atlas/answers.sqlite")) as db:
        db.executescript((folder / "answers.sql").read_text(encoding="utf-8"))
    return folder


def test_format_1_opens_and_is_reused(tmp_path):
    folder = restored("format-1", tmp_path)
    before = blind_earth.open_atlas(folder / "atlas").compute()
    assert before.probability.notnull().all()

    drawing = blind_earth.draw(folder / "experiment.yaml")

    assert [(one.asked, one.done) for one in drawing.maps] == [(0, 8)] * 3
    assert blind_earth.open_atlas(folder / "atlas").compute().equals(before)
    assert describe_cells([Map.open(drawing.maps[1].path)], (45, 45))[0]["replies"]
    assert {Map.open(one.path).tags.format for one in drawing.maps} == {3}


def test_a_ledger_of_format_1_gains_many_labels_and_keeps_its_answers(tmp_path, draw, server):
    folder = restored("format-1", tmp_path)
    server.handler = saying(lambda *_: "Asia")
    assert draw("--question", "continent-or-ocean", "--out", folder / "atlas").status == 0
    assert [one.asked for one in blind_earth.draw(folder / "experiment.yaml").maps] == [0] * 3


def cells_of(path):
    with rasterio.open(path) as file:
        return file.descriptions, file.bounds, file.read()


def test_format_2_opens_and_is_reused(tmp_path):
    folder = restored("format-2", tmp_path)
    before = {path: cells_of(path) for path in (folder / "atlas/maps").iterdir()}

    drawing = blind_earth.draw(folder / "experiment.yaml")

    assert [(one.asked, one.done) for one in drawing.maps] == [(0, 3)] * 6
    assert {one.path for one in drawing.maps} == before.keys()
    for path, old in before.items():
        np.testing.assert_equal(cells_of(path), old)
    assert blind_earth.open_map(drawing.maps[1].path).probabilities.sum() == pytest.approx(3)


def test_format_3_opens_and_its_numbers_and_positions_are_reused(tmp_path):
    folder = restored("format-3", tmp_path)
    before = {path: Map.open(path).flat() for path in (folder / "atlas/maps").iterdir()}
    scores = blind_earth.score(folder / "atlas")
    assert sorted(scores.mae.dropna().round()) == [1510, 2166]
    assert sorted(scores.distance_km_median.dropna().round()) == [883, 2280]
    for path in before:
        path.unlink()

    maps = [
        one
        for name in ("experiment", "places")
        for one in blind_earth.draw(folder / f"{name}.yaml").maps
    ]

    assert {one.asked for one in maps} == {0}
    np.testing.assert_equal({one.path: Map.open(one.path).flat() for one in maps}, before)


def test_ledger_schema_6_keeps_its_sentences_and_the_model_behind_its_alias(tmp_path):
    folder = restored("ledger-6", tmp_path)
    (drawn,) = blind_earth.draw(folder / "experiment.yaml").maps
    assert (drawn.asked, drawn.done, drawn.title) == (0, 8, "tiny-1b.gguf")
    assert blind_earth.open_map(drawn.path).probability.values.tolist() == [[1] * 4, [0] * 4]


def test_ledger_schema_5_keeps_its_names_servers_and_open_batch(tmp_path, cli):
    folder = restored("ledger-5", tmp_path)
    (row,) = blind_earth.plan(folder / "experiment.yaml").itertuples()
    assert (row.Index, row.known, row.to_ask) == ("renamed", 5, 0)
    assert "of renamed: 3 cells" in cli("list", folder / "atlas").out
    assert blind_earth.open_map(folder / "atlas/maps/renamed.tif").probability.count() == 5
