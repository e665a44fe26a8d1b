"""Maps of positions: which sample stands for a place, and the scores in kilometres."""

import numpy as np
import pytest
from pyproj import Geod

from blind_earth.analysis.score import score_map
from blind_earth.analysis.truths import usual_truth
from blind_earth.answers.records import Answer, Answers, Status
from blind_earth.atlas.maps import Map
from blind_earth.atlas.tags import Tags
from blind_earth.geography.natural_earth import country_middles
from blind_earth.geography.place_files import places_named
from blind_earth.grid import Points
from blind_earth.places import Places
from blind_earth.spec.method import Method
from blind_earth.spec.question import Question

WHERE = Question(use="where", form="completion")
KIND, TOWNS = WHERE.answer_kind, places_named("towns:300")


def row_of(lat, lon, places=TOWNS):
    tags = Tags(kind="drawn", title="A", method=Method(model="a:b", question=WHERE), **KIND.tags)
    bands = {"answer_lat": np.asarray(lat, float), "answer_lon": np.asarray(lon, float)}
    return score_map(Map.of("a", places, bands, tags), usual_truth(KIND))


def test_the_sample_nearest_to_the_others_is_the_answer_also_across_the_antimeridian():
    answer = Answer(Status.MEASURED, counts=(4, 0), values=(50, 0, -17, 178, -17, 179.5, -17, -179))
    bands = KIND.bands(Answers.gather(Points.from_degrees(0, 0), 1, [answer]))
    assert (bands["answer_lat"][0], bands["answer_lon"][0]) == (-17, 179.5)


def test_distances_agree_with_pyproj():
    lat, lon = TOWNS.lat / 1e6, TOWNS.lon / 1e6
    said = np.array([lat, lon]) + np.random.default_rng(0).normal(0, 3, (2, TOWNS.size))
    km = Geod(a=6371, f=0).inv(lon, lat, said[1], said[0])[2]
    row = row_of(*said)
    expected = [np.median(km), km.mean(), (km <= 100).mean(), (km <= 1000).mean()]
    keys = ["distance_km_median", "distance_km", "within_100_km", "within_1000_km"]
    assert [row[key] for key in keys] == pytest.approx(expected)
    assert row["distance_km_median_low"] < np.median(km) < row["distance_km_median_high"]


def test_knowing_only_the_country_is_said_to_be_that():
    row = row_of(*country_middles(TOWNS))
    assert row["distance_km_median"] == row["baseline_country_distance_km_median"] > 100
    assert row["verdict_shape"] == "no better than the country alone"


def test_a_town_of_the_examples_is_not_scored_but_its_far_namesake_is():
    points = Points.from_degrees([58.38, 10, -12], [26.72, 10, -77])
    places = Places(points.lat, points.lon, np.array(["TARTU", "Tartu", "Lima"], object), "a.csv")
    row = row_of([58.4, 11, -13], [26.7, 10, -77], places)
    assert row["distance_km"] == pytest.approx(111.195, abs=0.01)
    assert "leave out 1 place that" in row["notes"]


def test_the_completion_form_is_a_list_of_places():
    assert WHERE.completion(0, 0, "Lima, Peru").splitlines()[::4] == [
        "The coordinates of each place:",
        "Tucson, United States: 32.2° N, 110.9° W",
    ]
    assert WHERE.completion(0, 0, "{lat} \\1").endswith("\n{lat} \\1:")


def test_a_place_at_sea_leaves_the_baseline_standing():
    points = Points.from_degrees([30, -12, 60], [-40, -77, 10.7])
    places = Places(points.lat, points.lon, np.array(["Buoy", "Lima", "Oslo"], object), "a.csv")
    row = row_of([30, -12, 60], [-40, -77, 10.7], places)
    assert row["baseline_country_distance_km_median"] > 300 and "for 1 place" in row["notes"]
