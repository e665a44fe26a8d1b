"""Other people's numbers and positions, tables of places, and many files at once."""

import gzip

import geopandas
import numpy as np
import pytest
import rasterio
import shapely

from blind_earth import InputError
from blind_earth.answers.records import Status
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map
from blind_earth.commands import writing
from blind_earth.commands.importing import import_
from blind_earth.geography.place_files import places_named
from blind_earth.grid import Grid
from blind_earth.importing.importer import import_map
from blind_earth.importing.options import Options

NAN = np.nan
SQUARE = "lat,lon,p_land\n15,5,1\n15,15,1\n5,5,0\n5,15,1\n"
TOWNS = "lat,lon,p_land\n48.86,2.35,1\n-12.04,-77.03,1\n-33.87,151.21,0\n"


@pytest.fixture
def imported(tmp_path):
    def run(source, **flags):
        if isinstance(text := source, str):
            (source := tmp_path / "t.csv").write_text(text, encoding="utf-8")
        with (atlas := Atlas(tmp_path / "atlas")).lock():
            done = import_map(source, atlas, "a", Options.checked(**flags), replace=True)
        assert atlas.map_paths() == [done.path]
        return Map.open(done.path), " ".join(done.notes)

    return run


def test_no_fill_value_or_other_unit_becomes_a_height(imported):
    cells = ["1.524", "-4.200,5 m", "-9999", "12000", "about 120 metres", "3000 ft", "", "-999"]
    rows = (f"0,5;{at},5;{cell};{at}\n" for at, cell in enumerate(cells))
    new, notes = imported(
        "lat;lon;metres;SD\n" + "".join(rows), question="elevation", value_column="metres"
    )
    np.testing.assert_equal(new.read()[0], [1524, -4200.5, NAN, NAN, 120, NAN, NAN, NAN])
    np.testing.assert_equal(new.read("spread")[0], [0, 1, NAN, NAN, 4, NAN, NAN, NAN])
    assert new.answer_kind.built_in.name == "elevation"
    for told in ("2, from -9999 in row 4", "1, from 12000 in row 5", "'3000 ft' in row 7"):
        assert told in notes


@pytest.mark.parametrize(
    ("columns", "cells", "message"),
    [
        ("elevation", "5", "No column is known as the number"),
        ("mean", '"1,524"', "Row 2: '1,524' in 'mean' is no number, or can be read in two ways"),
        ("mean,spread", "5,-1", "Row 2 has a spread under 0"),
        ("mean,q10,q90", "5,7,3", "Row 2 has its q10 above its q90"),
        ("mean", "1e9", "No cell has an answer in mean. Values that are none of the numbers"),
    ],
)
def test_numbers_that_cannot_be_right_are_refused(imported, columns, cells, message):
    with pytest.raises(InputError, match=message):
        imported(f"lat,lon,{columns}\n5,5,{cells}\n5,15,{cells}\n", range="0,9000")


def test_arrays_and_rasters_of_numbers_bring_their_spread(imported, tmp_path):
    grid = Grid.from_bbox((0, 0, 30, 20), 10)
    mean, std = np.array([[-999, -1000, -998], [-32768, 9500, 7]]), np.arange(6).reshape(2, 3)
    np.savez(arrays := tmp_path / "a.npz", mean=mean, std=std, lats=grid.lats, lons=grid.lons)
    profile = {"dtype": "int16", "crs": "EPSG:4326", "transform": grid.transform}
    with rasterio.open(raster := tmp_path / "a.tif", "w", "GTiff", 3, 2, 2, **profile) as file:
        file.write(np.stack([std, mean]))
        file.descriptions = ("std", "Mean")
    for source in (arrays, raster):
        new, notes = imported(source, question="elevation")
        np.testing.assert_equal(new.read(), [[-999, -1000, -998], [NAN, NAN, 7]])
        np.testing.assert_equal(new.read("spread"), [[0, 1, 2], [NAN, NAN, 5]])
        assert new.read("status")[1, 0] == Status.NEITHER and "9500 in row 2, column 2" in notes


@pytest.mark.parametrize(
    ("columns", "answers"),
    [
        ("pred_lat,pred_lng", ["12° S,283", "151,-34", ","]),
        ("answer", ['"12° S, 77° W"', "No idea", ""]),
    ],
)
def test_positions_come_from_two_columns_or_from_replies(imported, columns, answers):
    rows = "".join(f"Lima,Peru,x,-12.04,-77.03,{answer}\n" for answer in answers)
    new, notes = imported(f"name,country,secret,lat,lon,{columns}\n{rows}", question="where")
    assert new.grid.texts.tolist() == ["Lima, Peru"] * 3 and b"secret" not in new.path.read_bytes()
    np.testing.assert_equal(new.read("answer_lat"), [-12, NAN, NAN])
    np.testing.assert_equal(new.read("answer_lon"), [-77, NAN, NAN])
    assert "1 row, from row 3" in notes


def test_scattered_points_are_places_and_a_grid_with_a_slip_is_refused(imported):
    new, notes = imported(TOWNS)
    assert (new.path.name, str(new.grid)) == ("a.gpkg", "3 places of t.csv") and "no grid" in notes
    assert imported(SQUARE)[0].path.name == "a.tif"
    assert imported(SQUARE, points=True)[0].grid.shape == (4,)
    assert imported(TOWNS, region="Peru")[0].grid.lat.tolist() == [-12_040_000]
    rows = [f"cell {y} {x},{y},{x},1\n" for y in range(0, 20, 2) for x in range(0, 20, 2)]
    assert imported("name,lat,lon,p_land\n" + "".join(rows))[0].grid.shape == (10, 10)
    with pytest.raises(
        InputError, match=r"Row 102, at 3.3, 4.7, is not on the grid of 2°.*--points"
    ):
        imported("name,lat,lon,p_land\n" + "".join(rows) + "slip,3.3,4.7,1\n")
    with pytest.raises(InputError, match="--step is for grids"):
        imported(SQUARE, points=True, step=10)


def test_even_points_are_recognised_in_a_vector_file(imported, tmp_path):
    even = places_named("even:400")
    points = shapely.points(even.lon / 1e6, even.lat / 1e6)
    frame = geopandas.GeoDataFrame({"p_land": np.linspace(0, 1, 400)}, geometry=points, crs=4326)
    frame.to_crs(3857).to_file(path := tmp_path / "theirs.gpkg")
    new, _ = imported(path)
    assert new.grid == even and new.grid.is_global
    np.testing.assert_allclose(new.read(), frame.p_land, atol=1e-6)


def test_many_files_have_one_report_and_a_bad_one_loses_nothing(tmp_path, monkeypatch, caplog):
    files = {"qwen2.5.csv": SQUARE, "bad.csv": SQUARE + "5,25,7\n", "what?.csv": TOWNS}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "z.ref.CSV.gz").write_bytes(gzip.compress(SQUARE.encode()))
    sources, target, reports = (
        sorted(map(str, tmp_path.iterdir())),
        writing.Target(tmp_path / "a"),
        [],
    )
    monkeypatch.setattr(writing, "refresh", lambda to: reports.append(to.atlas.map_paths()) or {})
    with pytest.raises(InputError, match=r"say: bad\.csv\. The atlas has the other 3"):
        import_(sources, Options(), target)
    assert [[one.name for one in paths] for paths in reports] == [
        ["qwen2.5.tif", "what-map.gpkg", "z.ref.tif"]
    ]
    assert "bad.csv cannot be imported. Row 6" in caplog.text
    with pytest.raises(InputError, match="--name is for one map"):
        import_(sources, Options(), target, name="one")
    with pytest.raises(InputError, match=r"a/x.csv and b/X.parquet would both be called 'x'"):
        import_(["a/x.csv", "b/X.parquet"], Options(), target, replace=True)
