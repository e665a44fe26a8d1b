"""Built-in places, and tables and vector files of places as people save them."""

import csv
import json

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from blind_earth.errors import InputError
from blind_earth.geography import place_files
from blind_earth.geography.built_in_places import MAX_TOWNS
from blind_earth.geography.place_files import places_named, read_places
from blind_earth.geography.point_files import holds_points
from blind_earth.geography.samplers import sampler_of
from blind_earth.geography.sphere import great_circle_km
from blind_earth.grid import MICRO
from blind_earth.kinds.position.questions import WHERE
from blind_earth.system.pack import countries
from blind_earth.tabular.cells import number

NAMES = ["007", "NA", "null", "1e5", "=1+1", 'The "Bay", east', "two\nlines", "'s-Hertogenbosch"]


def saved(tmp_path, text, name="places.csv"):
    (path := tmp_path / name).write_text(text, encoding="utf-8")
    return path


def test_even_points_stand_for_equal_areas_and_never_move():
    places = places_named("even:500")
    lat, lon = places.lat / MICRO, places.lon / MICRO
    assert places.source == "even:500" and places.is_global
    assert list(places.points([0, 1, 250, 499])) == [
        (86.4, 0),
        (83.7, -137.5),
        (-0.1, -176.9),
        (-86.4, 143.6),
    ]
    for centre in np.random.default_rng(0).uniform((-90, -180), (90, 180), (20, 2)):
        # A cap of 60° is a quarter of the globe.
        assert abs((great_circle_km(lat, lon, *centre) < 6671.7).mean() - 0.25) < 0.015


def test_any_first_towns_are_spread_and_have_names_of_their_own():
    every, few = places_named(f"towns:{MAX_TOWNS}"), places_named("Towns:200")
    assert few == every[np.arange(200)] and few.source == "towns:200"
    assert len(set(every.texts)) == MAX_TOWNS
    assert not {one["place"] for one in WHERE.examples} & set(every.texts)
    assert len(set(every.countries) - set(countries())) == 6
    assert list(few.points(np.flatnonzero(few.texts == "Lima, Peru"))) == [(-12.04, -77.03)]
    lat, lon = few.lat / MICRO, few.lon / MICRO
    assert np.sort(great_circle_km(lat[:, None], lon[:, None], lat, lon))[:, 1].min() > 300


@pytest.mark.parametrize("text", ["even:0", "even:", "even:2.5", "even:1000001", "towns:10001"])
def test_a_wrong_count_is_refused(text):
    with pytest.raises(InputError, match="need a whole number from 1 to 1"):
        places_named(text)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "gpkg", "geojson", "shp"])
def test_names_stay_text_in_every_format(tmp_path, suffix):
    path = tmp_path / f"places.{suffix}"
    fields = {"Name": [*NAMES, "007"], "COUNTRY": "NA", "height": range(9)}
    frame = pd.DataFrame({**fields, "lat": -22.5, "lon": 17.25})
    if suffix == "csv":
        frame.to_csv(path, index=False, sep=";", decimal=",", quoting=csv.QUOTE_MINIMAL)
    elif suffix == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    elif suffix == "parquet":
        frame.to_parquet(path)
    else:
        points = geopandas.GeoDataFrame(
            fields, geometry=[shapely.Point(17.25, -22.5)] * 9, crs=4326
        )
        points.to_crs(32733).to_file(path)
    read = read_places(path, "Height")
    assert holds_points(path) and read.places.source == path.name
    assert read.places.texts.tolist() == [f"{name}, NA" for name in fields["Name"]]
    assert set(read.places.points(range(9))) == {(-22.5, 17.25)}
    assert read.values.tolist() == list("012345678")


def test_titles_empty_rows_and_totals_are_no_places(tmp_path, caplog):
    text = "Stations\n\nname,Latitude (°),lng,n\nSumy,50°54'N,34.8 E,1\n,,,\n"
    text += ",degrees_north,degrees_east,m\n,-5,190,2\nTotal,,,3\n"
    places = places_named(str(path := saved(tmp_path, text)))
    assert places.points([0, 1]).each() == [(50.9, 34.8, "Sumy"), (-5, -170, "")]
    assert "skipped: 1, from row 8" in caplog.text
    assert places_named(str(path)) is places
    path.write_text("lat,lon\n1,2\n")
    assert places_named(str(path)).size == 1


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("7,Sumy,,", "Row 4: '' in 'lat' is no coordinate"),
        (",Total,59.9,10.7", "Row 4 is a total"),
        ("7,,,", "Row 4: '' in 'lat' is no coordinate"),
        ("7,Lima,-12,", "Row 4: '' in 'lon' is no coordinate"),
        ("7,Lima,south,-77", "Row 4: 'south' in 'lat' is no number"),
        ("7,Perth,115.9,-32", "Row 4: '115.9' in 'lat' is no latitude"),
        ("7,Lima,-12,1°75", "Row 4: '1°75' in 'lon' is no number"),
        (f"7,{'é' * 151},1,2", "Row 4: the name .* has over 300 bytes"),
    ],
)
def test_a_row_that_cannot_be_used_is_named(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        read_places(saved(tmp_path, f"id,name,lat,lon\n1,Oslo,59.9,10.7\n\n{row}\n"))


def test_what_is_no_table_of_places_is_refused(tmp_path, monkeypatch):
    def features(*shapes):
        each = [{"type": "Feature", "properties": {}, "geometry": one} for one in shapes]
        return saved(
            tmp_path, json.dumps({"type": "FeatureCollection", "features": each}), "a.json"
        )

    def point(x, y):
        return {"type": "Point", "coordinates": [x, y]}

    area = shapely.box(0, 0, 1, 1).__geo_interface__
    assert not holds_points(features(area))
    assert not holds_points(saved(tmp_path, "II*\0lat lon", "truth.tif"))
    for shapes, message in (
        ([area], "It holds no points"),
        ([point(1, 2), area], "Row 2 has a Polygon"),
        ([point(1, 2), None], "Row 2 has no shape"),
        ([point(1, 2), point(500000, 4000000)], "Row 2 lies nowhere on the globe"),
    ):
        with pytest.raises(InputError, match=message):
            read_places(features(*shapes))
    with pytest.raises(InputError, match=r"No column is called lat or lon. The header has: 'name'"):
        read_places(saved(tmp_path, "name,north,east\nOslo,59.9,10.7\n"))
    with pytest.raises(InputError, match=r"no column 'hieght'. Did you mean 'height'"):
        read_places(saved(tmp_path, "lat,lon,height\n1,2,3\n"), "hieght")
    with pytest.raises(InputError, match="is no file of places"):
        places_named("town:500")
    monkeypatch.setattr(place_files, "MAX_PLACES", 2)
    with pytest.raises(InputError, match="over 2 places, the limit"):
        read_places(saved(tmp_path, "lat,lon\n1,2\n1,2\n1,2\n"))


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.integers(0, 179),
    st.integers(0, 59),
    st.integers(0, 599),
    st.sampled_from(["{}°{}'{}\" W", "W {}° {}′ {}″", "-{}°{:02}'{}''"]),
)
def test_degrees_minutes_and_seconds_are_read(degrees, minutes, tenths, form):
    read = number(form.format(degrees, minutes, tenths / 10), "ew")
    assert read == pytest.approx(-(degrees + minutes / 60 + tenths / 36000), abs=1e-8)


def test_hemispheres_in_columns_of_their_own_are_refused(tmp_path):
    for text in ("lat,a,lon,b\n12,S,77,E\n1,N,2,E\n", "lat,lon,x1,EW\n12,77,1,West\n"):
        with pytest.raises(InputError, match="may hold the hemispheres"):
            read_places(saved(tmp_path, text))
    assert read_places(saved(tmp_path, "size,lat,lon\nS,12,77\nM,1,2\n")).places.size == 2


@pytest.mark.parametrize(
    ("rows", "heights"),
    [
        ("-16,5;-68,15;3.640\n59,91;10,75;23", [3640, 23]),
        ("-16.5;-68.15;700,000\n59.91;10.75;450,000", [700_000, 450_000]),
    ],
)
def test_the_coordinates_tell_the_decimal_mark_of_a_truth(tmp_path, rows, heights):
    path = saved(tmp_path, f"lat;lon;h\n{rows}\n")
    numbers = sampler_of(path, "h", "truth", "--truth-column").numbers(read_places(path).places)
    assert numbers.tolist() == heights


def test_a_point_that_was_moved_lies_at_its_shape(tmp_path):
    fields, moved = {"LATITUDE": [1], "LONGITUDE": [2]}, shapely.Point(30, 20)
    for shape, position in ((moved, (20, 30)), (moved.buffer(1), (1, 2))):
        geopandas.GeoDataFrame(fields, geometry=[shape], crs=4326).to_parquet(tmp_path / "a")
        assert list(read_places(tmp_path / "a").places.points([0])) == [position]
