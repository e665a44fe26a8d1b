from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import shapely
from exactextract import exact_extract
from exactextract.raster import NumPyRasterSource
from rasterio import features

from blind_earth import InputError
from blind_earth.analysis.truths import truth_source
from blind_earth.geography import natural_earth, rasterize
from blind_earth.grid import Grid, Points
from blind_earth.spec.experiment import AnalysisSettings
from tests.support.programs import ROOT
from tests.support.truths import land_fraction, natural_earth_layer, truth_mask

DEFAULT, NO_LAKES = AnalysisSettings(), AnalysisSettings(lakes_as_water=False)
TEXAS = ROOT / "data" / "experiments" / "texas.geojson"


def is_land(lat, lon, **settings):
    grid = Grid(lon - 0.001, lat + 0.001, 0.002, 1, 1)
    return bool(truth_mask(grid, AnalysisSettings(**settings))[0, 0])


def saved(path, *shapes, crs=4326):
    frame = gpd.GeoDataFrame(geometry=list(shapes), crs=crs)
    (frame.to_parquet if path.suffix == ".parquet" else frame.to_file)(path)
    return AnalysisSettings(truth=path)


@pytest.mark.parametrize(
    ("step", "settings", "cells", "water"),
    [
        (10, {"lakes_as_water": False}, 212, 71.54),
        (2, {"lakes_as_water": False}, 5379, 71.09),
        (2, {}, 5342, 71.32),
        (1, {"lakes_as_water": False}, 21465, 71.22),
    ],
)
def test_published_counts(step, settings, cells, water):
    grid = Grid.from_bbox(step=step)
    mask = truth_mask(grid, AnalysisSettings(**settings))
    assert mask.sum() == cells
    assert round(100 * np.average((~mask).mean(axis=1), weights=grid.row_areas), 2) == water


def test_leaving_out_what_lies_between_the_centres_changes_no_cell():
    grid, outlines = Grid.from_bbox(step=3), natural_earth.shapes("countries")
    shapes = rasterize.numbered_shapes(outlines)
    whole = features.rasterize(
        zip(outlines, range(1, len(outlines) + 1), strict=True),
        grid.shape,
        transform=grid.transform,
    )
    assert np.array_equal(rasterize.at_centres(shapes, grid), whole)


def test_null_island_lakes_and_ice():
    assert not is_land(0, 0)
    assert not is_land(-1, 33)
    assert is_land(-1, 33, lakes_as_water=False)
    assert not is_land(-81, -175)
    assert is_land(-81, -175, ice_as_land=True)


def test_the_pack_is_small_and_whole():
    assert sum(file.stat().st_size for file in (ROOT / "data").rglob("*")) < 12e6
    assert set(natural_earth_layer("coastlines-110m").geom_type) == {"LineString"}
    assert natural_earth_layer("land").crs == "EPSG:4326"
    for zones in ("continents", "oceans"):
        assert shapely.area(natural_earth.shapes(zones)).sum() == 360 * 180


def test_tiles_do_not_show_and_the_antimeridian_is_crossed(monkeypatch):
    monkeypatch.setattr(rasterize, "TILE_PIXELS", 17)
    grid = Grid.from_bbox((160, 55, -160, 75), 0.5)
    points = grid.points(np.arange(grid.size))
    land = shapely.MultiPolygon(list(natural_earth.shapes("land")))
    expected = shapely.intersects_xy(land, points.lon / 1e6, points.lat / 1e6)
    assert 0.3 < expected.mean() < 0.7
    assert np.array_equal(
        rasterize.at_centres(truth_source(NO_LAKES).shapes, grid).ravel(), expected
    )


def test_centres_on_a_pole_or_the_antimeridian(tmp_path):
    grid = Grid(-181, 91, 2, 91, 181)
    mask = truth_mask(grid, DEFAULT)
    assert mask[-1].all() and not mask[0].any()
    assert mask[grid.lats == 68, 0] and np.array_equal(mask[:, 0], mask[:, -1])
    assert land_fraction(grid, DEFAULT)[-1].min() == 1
    cap = saved(tmp_path / "cap.geojson", shapely.box(-180, 87, 180, 90))
    assert truth_mask(grid, cap).sum(axis=1)[:3].tolist() == [181, 181, 0]


def test_land_fraction_against_exactextract():
    grid = Grid.from_bbox((-12, 34, 30, 64), 2)
    land = natural_earth_layer("land").clip(grid.bounds).dissolve()
    cells = NumPyRasterSource(np.ones(grid.shape), *grid.bounds, srs_wkt=land.crs.to_wkt())
    found = exact_extract(cells, land, ["cell_id", "coverage"])[0]["properties"]
    exact = np.zeros(grid.size)
    exact[found["cell_id"]] = found["coverage"]
    error = np.abs(land_fraction(grid, NO_LAKES).ravel() - exact)
    assert error.max() < 0.05 and error.mean() < 0.005
    clear = np.abs(exact - 0.5) > 0.05
    majority = truth_mask(grid, AnalysisSettings(majority=True, lakes_as_water=False)).ravel()
    assert np.array_equal(majority[clear], exact[clear] > 0.5)
    assert not np.array_equal(majority, truth_mask(grid, DEFAULT).ravel())


@pytest.mark.parametrize(("name", "crs"), [("a.gpkg", 3083), ("a.shp", 3857), ("a.parquet", 4269)])
def test_own_polygons_in_any_format_and_crs(tmp_path, name, crs):
    grid = Grid.from_bbox((-108, 25, -92, 37), 0.5)
    expected = truth_mask(grid, AnalysisSettings(truth=TEXAS))
    austin, tulsa = grid.cells(Points.from_degrees([30.3, 36.1], [-97.7, -96]))
    assert expected.flat[austin] and not expected.flat[tulsa]
    outline = gpd.read_file(TEXAS).segmentize(0.05).to_crs(crs)
    assert np.array_equal(truth_mask(grid, saved(tmp_path / name, *outline, crs=crs)), expected)


def test_projected_polygons_round_a_pole_and_across_the_antimeridian(tmp_path):
    grid = Grid.from_bbox(step=2)
    disc = saved(tmp_path / "disc.gpkg", shapely.Point(0, 0).buffer(1.1e6), crs=3031)
    assert np.array_equal(truth_mask(grid, disc), np.outer(grid.lats < -80, np.ones(180, bool)))
    square = saved(tmp_path / "sq.gpkg", shapely.box(2.9e6, -2.2e5, 3.8e6, 2.2e5), crs=3832)
    rows, cols = np.nonzero(truth_mask(grid, square))
    assert set(grid.lats[rows]) == {-1, 1} and set(grid.lons[cols]) == {177, 179, -179, -177}


def test_invalid_overlapping_and_missing_shapes(tmp_path):
    bow_tie = shapely.Polygon([(0, 0), (40, 40), (40, 0), (0, 40)])
    twice = [shapely.box(200, 0, 220, 10)] * 2
    own = saved(tmp_path / "odd.geojson", bow_tie, None, shapely.Point(1, 1), *twice)
    grid = Grid.from_bbox(step=10)
    inside = grid.cells(Points.from_degrees([15, 15, 5, 5], [5, 35, -155, -145]))
    assert truth_mask(grid, own).flat[inside].all()
    assert not truth_mask(grid, own).flat[grid.cells(Points.from_degrees(35, 15))]


def test_an_edited_truth_is_read_again(tmp_path):
    grid, path = Grid.from_bbox(step=10), tmp_path / "a.geojson"
    assert truth_mask(grid, saved(path, shapely.box(0, 0, 10, 10))).sum() == 1
    assert truth_mask(grid, saved(path, shapely.box(0, 0, 100, 10))).sum() == 10
    assert str(tmp_path) not in truth_source(AnalysisSettings(truth=path)).description


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_unusable_truths(tmp_path):
    (tmp_path / "words.geojson").write_text("not polygons")
    (tmp_path / "table.csv").write_text("lat,lon\n1,2\n")
    square = gpd.GeoDataFrame(geometry=[shapely.box(0, 0, 1, 1)], crs=4326)
    for layer in ("lakes", "states"):
        square.to_file(tmp_path / "two.gpkg", layer=layer)
    metres = shapely.box(0, 0, 5e5, 5e5)
    for settings, cause in [
        (AnalysisSettings(truth=tmp_path / "absent.shp"), "does not exist"),
        (AnalysisSettings(truth=Path()), "cannot be read"),
        (AnalysisSettings(truth=tmp_path / "words.geojson"), "cannot be read"),
        (AnalysisSettings(truth=tmp_path / "table.csv"), "no polygons"),
        (AnalysisSettings(truth=tmp_path / "two.gpkg"), "lakes, states"),
        (saved(tmp_path / "dots.geojson", shapely.Point(1, 1)), "no polygons"),
        (saved(tmp_path / "bare.shp", metres, crs=None), "CRS is missing"),
        (AnalysisSettings(truth=TEXAS, ice_as_land=True), "one or the other"),
    ]:
        with pytest.raises(InputError, match=cause):
            truth_source(settings)
