"""The built-in truths at places, and the heights that ship with us."""

from dataclasses import replace

import numpy as np
import pytest
import shapely

from blind_earth.errors import InputError
from blind_earth.geography import natural_earth, rasterize, sphere
from blind_earth.geography.regions import region_named
from blind_earth.grid import Grid
from blind_earth.scoring.truth import TruthSource
from blind_earth.system.pack import CONTINENTS
from tests.support.truths import centres_of, places_at

OVER_THE_POLES = Grid(-187.5, 97.5, 15, 13, 24)


@pytest.mark.parametrize("grid", [OVER_THE_POLES, Grid.from_bbox((170, -50, -170, -10), 1)])
def test_a_place_on_a_centre_has_the_truth_of_that_cell(grid):
    source, places = TruthSource.land(), centres_of(grid)
    finders = [source.mask, source.zones, source.countries, natural_earth.continents]
    for find in [*finders, TruthSource.elevation().numbers]:
        assert np.array_equal(find(places), find(grid).ravel())
    oceania = region_named("Oceania").mask
    assert np.array_equal(oceania(replace(places, source="even:9")), oceania(grid).ravel())


def test_so_has_one_on_the_edge_of_a_polygon():
    triangle = shapely.Polygon([(175, 5), (195, 5), (195, 25)])
    shapes = [(np.array([shapely.box(171, 1, 181, 11)]), 300), (np.array([triangle]), 2)]
    grid = Grid.from_bbox((170, 0, -160, 30), 2)
    values = rasterize.at_centres(shapes, grid).ravel()
    assert set(values) == {0, 2, 300}
    assert np.array_equal(rasterize.at_centres(shapes, centres_of(grid)), values)


def test_places_have_no_majority():
    with pytest.raises(InputError, match="--majority takes cells"):
        TruthSource.land((TruthSource.MAJORITY,)).mask(places_at((0, 0)))


def test_a_place_at_sea_has_the_nearest_continent():
    found = natural_earth.continents(places_at((-12, -79), (46, -6), (-33, 155)))
    assert [CONTINENTS[one - 1] for one in found] == ["South America", "Europe", "Oceania"]


def test_the_middle_of_a_country_is_the_mean_of_its_land():
    moscow, off_lima, mid_pacific = (55.8, 37.6), (-12.1, -77.6), (-45, -130)
    places = places_at(moscow, moscow, off_lima, mid_pacific, countries=["?", "PERU", "", ""])
    lat, lon = natural_earth.country_middles(places)
    assert (lat[1], lon[1]) == (lat[2], lon[2]) == pytest.approx((-9.2, -74.4), abs=0.2)
    assert np.isnan([lat[3], lon[3]]).all()
    grid = Grid.from_bbox((18, 40, -168, 82), 1)
    inside = region_named("Russia").mask(grid)
    vectors = sphere.unit_vectors(*np.meshgrid(grid.lats, grid.lons, indexing="ij"))
    expected = sphere.direction_of(grid.weights[inside] @ vectors[inside])
    assert sphere.great_circle_km(lat[0], lon[0], *expected) < 30


def test_elevation_has_etopo5s_values():
    source, grid = TruthSource.elevation(), Grid.from_bbox(step=2)
    assert source.numbers(places_at((33, 87), (-75, 45), (11, 143))).tolist() == [4877, 2865, -6197]
    metres = source.numbers(grid)
    middle = np.quantile(metres, 0.5, weights=grid.weights, method="inverted_cdf")
    assert middle == -3326
    assert round(np.average(np.abs(metres - middle), weights=grid.weights)) == 2183
    assert (source.key, source.is_natural_earth) == ("etopo5", False)
