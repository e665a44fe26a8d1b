"""A map of places is a GeoPackage."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyogrio
import pytest

from blind_earth.atlas import geopackage, naming, own_files
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map
from blind_earth.atlas.tags import Tags
from blind_earth.errors import InputError, StoppedError
from blind_earth.grid import Grid
from blind_earth.places import Places
from blind_earth.spec.method import Method
from blind_earth.spec.question import Question

NAMES = ["Lima", "", "007", "=1+1", "<b>'Añ\"o'</b>\n東京"]
PLACES = Places(
    np.array([-12_043_180, 90_000_000, 1, 0, 0]),
    np.array([-77_028_240, 180_000_000, -179_999_999, 0, 0]),
    np.array(NAMES, object),
    "our <towns>.csv",
    np.array(["Peru", "", "A & B", "", "日本"], object),
)
VALUES = np.array([0.1, np.nan, 1, 0, 0.5], np.float32)
TAGS = Tags(kind="imported", title="<Ünï> & 'so'")


def written(path: Path, places: Places = PLACES, tags: Tags = TAGS) -> Path:
    Map.of("m", places, {"probability": VALUES}, tags).copy(path, tags)
    return path


def run_sql(path: Path, script: str) -> None:
    with closing(sqlite3.connect(path)) as file:
        file.executescript(script)


@pytest.fixture
def path(tmp_path):
    with (atlas := Atlas(tmp_path / "a!b;c?d#e%20")).lock():
        return written(atlas.map_path("m", PLACES))


def test_everything_comes_back_and_a_copy_has_the_same_bytes(path):
    found = Map.open(path)
    assert (found.grid, found.tags, found.grid.source) == (PLACES, TAGS, PLACES.source)
    assert found.grid.texts.tolist() == PLACES.texts.tolist()
    np.testing.assert_array_equal(found.read(), VALUES)
    np.testing.assert_array_equal(found.read(rows=range(1, 4)), VALUES[1:4])
    found.copy(copy := path.with_stem("copy"), found.tags)
    assert copy.read_bytes() == path.read_bytes()
    assert sorted(path.parent.iterdir()) == [copy, path]


def test_gdal_reads_points_with_a_name_and_the_bands_alone(tmp_path):
    table = pyogrio.read_dataframe(written(tmp_path / "m.gpkg"))
    assert list(table) == ["name", "probability", "geometry"]
    assert (table.crs, table["name"].tolist()) == ("EPSG:4326", NAMES)
    assert (table.geometry.x[0], table.geometry.y[0]) == (-77.02824, -12.04318)
    assert table.probability.isna().tolist() == np.isnan(VALUES).tolist()


def test_bands_are_text_whatever_sql_would_make_of_them(tmp_path):
    names = ["p:US", "p:us", "p:us_", 'p:"; DROP TABLE places; --', "p:it's 50%?", "p:É", "NAME"]
    bands = {name: np.full(5, at) for at, name in enumerate(names)}
    Map.of("m", PLACES, bands, TAGS).copy(tmp_path / "m.gpkg", TAGS)
    found = Map.open(tmp_path / "m.gpkg").flat()
    assert [(name, one[0]) for name, one in found.items()] == list(
        zip(names, range(7), strict=True)
    )


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("DELETE FROM gpkg_metadata", "lacks Blind Earth's tags"),
        ("UPDATE gpkg_metadata SET metadata = replace(metadata, ': 3,', ': 4,')", "Upgrade"),
        ("UPDATE gpkg_metadata SET metadata = substr(metadata, 2)", "damaged"),
        ("CREATE VIEW v AS SELECT 1", "view 'v'"),
        ("CREATE TRIGGER t AFTER DELETE ON places BEGIN SELECT 1; END", "trigger 't'"),
        ("ALTER TABLE places ADD COLUMN c AS (fid + 1)", "computed field 'c'"),
        ("ALTER TABLE places RENAME probability TO p", "lost its field 'probability'"),
        ("UPDATE gpkg_geometry_columns SET srs_id = 0", "reprojected"),
        ("UPDATE places SET geom = NULL WHERE fid = 2", "damaged"),
        ("UPDATE places SET probability = 'high'", "damaged"),
        ("DELETE FROM places WHERE fid = 2", "lost places"),
    ],
)
def test_an_altered_file_is_refused(path, script, cause):
    run_sql(path, script)
    with pytest.raises(InputError, match=cause):
        Map.open(path).read()


def test_a_file_that_is_cut_short_or_huge_is_refused(path, monkeypatch):
    whole = path.read_bytes()
    for size in (0, 50, len(whole) // 2):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match="damaged"):
            Map.open(path)
    path.write_bytes(whole)
    monkeypatch.setattr(geopackage, "MAX_PLACES", 4)
    with pytest.raises(InputError, match="limit of 4 places"):
        Map.open(path)


def test_a_map_that_a_gis_only_shows_stays_ours_and_an_edit_is_the_users(path):
    before = path.read_bytes()
    with closing(sqlite3.connect(path, isolation_level=None)) as gis:
        gis.executescript("PRAGMA journal_mode = WAL; SELECT * FROM places")
        assert own_files.is_own(path)
        gis.execute("PRAGMA journal_mode = DELETE")
        assert own_files.is_own(path)
        assert path.read_bytes() != before
        gis.executescript("PRAGMA journal_mode = WAL; UPDATE places SET probability = 0")
        with pytest.raises(StoppedError, match="not as Blind Earth wrote it"):
            written(path)
    assert not own_files.is_own(path)


def test_the_log_of_a_deleted_map_does_not_reach_the_next(path):
    with closing(sqlite3.connect(path)) as gis:
        gis.executescript("PRAGMA journal_mode = WAL; UPDATE places SET probability = 0")
        stale = shutil.copy(f"{path}-wal", path.with_name("stale"))
    path.unlink()
    stale.rename(f"{path}-wal")
    with closing(sqlite3.connect(written(path))) as gis:
        assert gis.execute("SELECT max(probability) FROM places").fetchone() == (1,)
    assert own_files.is_own(path)


def test_what_numbers_mean_is_in_the_digest_of_their_cells():
    own = {"kind": "imported", "title": "", "labels": (), "answer": "number", "range": (1, 9)}
    others = [{}, {"range": (1, 8)}, {"unit": "m"}, {"log": True}]
    maps = [Map.of("m", PLACES, {"mean": VALUES}, Tags(**own | one)) for one in others]
    assert len({one.cells_sha256 for one in maps}) == len(set(map(naming.map_id, maps))) == 4


def test_names_say_which_places():
    def name(places, **question):
        return naming.default_name(Method(model="hf:x/x-1", question=Question(**question)), places)

    even = replace(PLACES, source="even:5")
    assert name(even) == "x-1-even-5"
    assert name(even, use="elevation") == "x-1-elevation-even-5"
    usual = Question(use="where").answer_kind.built_in.points
    towns = replace(PLACES, source=usual)[np.zeros(int(usual.partition(":")[2]), int)]
    assert name(towns, use="where") == "x-1-where"
    assert name(PLACES).startswith("x-1-our-towns-")
    tables = [PLACES, PLACES[np.arange(4)], replace(PLACES, countries=None), even, even[[0]]]
    assert len(set(map(name, tables))) == len(tables)


def test_a_map_is_not_drawn_over_one_of_other_sites_or_prompts(tmp_path):
    method = Method(model="hf:x/y")
    tags = Tags(kind="drawn", title="", method=method, fingerprint=method.fingerprint)
    path = written((atlas := Atlas(tmp_path)).map_path("m", PLACES), tags=tags)
    assert naming.check_replaceable(path, method, PLACES).path == atlas.map_path("m")
    for other in (Grid.from_bbox(), replace(PLACES, countries=np.array(["Chad"] * 5, object))):
        with pytest.raises(InputError, match="is another map"):
            naming.check_replaceable(atlas.map_path("m", other), method, other)
