"""What a release stored must keep opening, and its answers must keep being reused.

tests/stored holds one small atlas per format version. Never rewrite one: add another.
"""

import shutil
import sqlite3
from contextlib import closing

import pytest

import blind_earth
from blind_earth.atlas.geotiff import Raster
from blind_earth.atlas.inspection import describe_cells
from blind_earth.method import Method
from blind_earth.question import Question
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
    ],
)
def test_fingerprints_are_pinned(fields, fingerprint):
    assert Method(**fields).fingerprint.startswith(fingerprint)


@pytest.mark.parametrize("stored", sorted((ROOT / "tests/stored").iterdir()), ids=lambda p: p.name)
def test_a_stored_atlas_opens_and_is_reused(stored, tmp_path):
    folder = shutil.copytree(stored, tmp_path / "copy")
    with closing(sqlite3.connect(folder / "atlas/answers.sqlite")) as db:
        db.executescript((folder / "answers.sql").read_text(encoding="utf-8"))
    before = blind_earth.open_atlas(folder / "atlas").compute()
    assert before.probability.notnull().all()

    drawing = blind_earth.draw(folder / "experiment.yaml")

    assert [(one.asked, one.done) for one in drawing.maps] == [(0, 8)] * 3
    assert blind_earth.open_atlas(folder / "atlas").compute().equals(before)
    assert describe_cells([Raster.open(drawing.maps[1].path)], 45, 45)[0]["replies"]
