import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest

import blind_earth
from blind_earth import InputError
from blind_earth.atlas.folder import Atlas
from blind_earth.importing.importer import import_map
from blind_earth.system import limits

VALUES = np.array([[0.25, 0.75, 1, 0], [0.125, np.nan, 0.375, 0.875]])
LATS, LONS = [-45, 45], [-135, -45, 45, 135]
POINTS = [(lat, lon, VALUES[r, c]) for r, lat in enumerate(LATS) for c, lon in enumerate(LONS)]
ROWS = [[None if np.isnan(value) else value for value in row] for row in VALUES.tolist()]


def lines(fields):
    return "\n".join(json.dumps({"lat": lat, "lon": lon, **fields(p)}) for lat, lon, p in POINTS)


def npz(**changes):
    np.savez(file := io.BytesIO(), **{"land_probs": VALUES, "lats": LATS, "lons": LONS, **changes})
    return file.getvalue()


def grid(**changes):
    return json.dumps({"resolution_deg": 90, "n_rows": 2, "grid": ROWS, **changes}, indent=1)


@pytest.fixture
def imported(tmp_path):
    def run(saved):
        (tmp_path / "source").write_bytes(saved if isinstance(saved, bytes) else saved.encode())
        return import_map(tmp_path / "source", Atlas(tmp_path), "a", replace=True)

    return run


@pytest.mark.parametrize(
    ("saved", "lats", "lons"),
    [
        (lines(lambda p: {"p": p}), LATS, LONS),
        (lines(lambda p: {"probs": {"Land": p / 2, "Water": (1 - p) / 2}}), LATS, LONS),
        (lines(lambda p: {"answer": p, "p": 0.9}), LATS, LONS),
        (lines(lambda p: {"tokens": ["La", "nd"], "p": p}), LATS, LONS),
        (npz(), LATS, LONS),
        (grid(), [90, 0], [-180, -90, 0, 90]),
    ],
    ids=["p", "nested", "p beside an answer", "a list", "npz", "JSON grid"],
)
def test_each_value_lands_on_its_point(imported, saved, lats, lons):
    found = blind_earth.open_map(imported(saved).path).probability.sel(lat=lats, lon=lons)
    np.testing.assert_array_equal(found, VALUES)


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (npz(land_probs=VALUES.T), r"land_probs \(4, 2\)"),
        (npz(land_probs=VALUES * 100), "outside 0-1"),
        (npz(land_probs=VALUES.astype(object)), "no plain numbers"),
        (npz(lats=[45, 45]), "each of them once"),
        (npz(land_probs=np.zeros((30, 30))), "over 100 cells"),
        (grid(grid=[[0] * 20] * 10), "over 100 cells"),
        ("lat,lon,p\n0,0,1\n0,1,1\n1,0,1\n11,11,1\n1,1,1", "over 100 cells"),
        (gzip.compress(b" " * 60_000), "over 50,000 bytes"),
        ('[{"a": [' + "[]," * 400 + "0]}]", "over 100 rows"),
        ("lat,lon,p\n" + "1,1,0\n" * 50 + "," * 50, "over 1,000 values"),
        (pd.DataFrame({"lat": ["1" * 999] * 99, "lon": 1, "p": 0}).to_parquet(), "unpacks to"),
        (pd.DataFrame({"lat": [[0] * 20_000], "lon": 1, "p": 0}).to_parquet(), "unpacks to"),
        (grid(resolution_deg=2), "not the whole globe"),
        (grid(grid=[[0, 1], [0]]), "all as long"),
        (grid()[:-9], "Line 1. is not valid JSON"),
        (gzip.compress(b"lat,lon,p\n" + b"1,1,0\n" * 400), "over 100 rows"),
        (pd.DataFrame({"lat": [1] * 101, "lon": 1, "p": 0}).to_parquet(), "over 100 rows"),
    ],
    ids=lambda value: value if len(value) < 25 else "",
)
def test_refusals(imported, monkeypatch, saved, cause):
    monkeypatch.setattr(limits, "MAX_ROWS", 100)
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    monkeypatch.setattr(limits, "MAX_FIELDS", 1000)
    monkeypatch.setattr(limits, "MAX_BYTES", 50_000)
    with pytest.raises(InputError, match=cause):
        imported(saved)


def test_many_halves_are_noted_unless_they_count_samples(imported):
    done = imported(lines(lambda p: {"p_land": 0.5}))
    assert "8 of its 8 answers are exactly 0.5" in done.notes[0]
    assert done.notes[0] in blind_earth.score(done.path)["notes"]
    assert not imported(lines(lambda p: {"p_land": 0.5, "samples": 4})).notes
