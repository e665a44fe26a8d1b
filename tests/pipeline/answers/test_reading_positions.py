from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blind_earth.answers.positions import read_position
from blind_earth.answers.statements import LONGEST, ends_mid_answer
from blind_earth.geography.notation import NOTATIONS

LIMA = [
    *(" 12.05° S, 77.1° W", "12.05S 77.1W", "-12.05, -77.1", "−12.05,−77.1", "(-12.05°, -77.1°)"),
    *(
        "77.1° W, 12.05° S",
        "S 12.05, W 77.1",
        "W77.1 S12.05",
        "12°3′S 77°6′W",
        "12°03'00\"S, 77°06'00\"W",
    ),
    *(
        "12 03 S, 77 06 W",
        "12:03:00S 77:06:00W",
        "-12°3', -77°6'",
        "12,05° S, 77,1° W",
        "-12.05° S, -77.1° W",
    ),
    *(
        "12.05 degrees south and 77.1 degrees west",
        "12 degrees 3 minutes South, 77 degrees 6 minutes West",
    ),
    *("**Latitude:** -12.05\n**Longitude:** -77.1", "- Latitude: 12.05° S\n- Longitude: 77.1° W"),
    *(
        '{"lng": -77.1, "lat": -12.05}',
        "Longitude, latitude: -77.1, -12.05",
        "-77.1 longitude, -12.05 latitude",
    ),
    *("The latitude and longitude of Lima, South America, are -12.05, -77.1.", "[-12.05, -77.1]"),
    *(
        "Lima is at 12.05° S latitude and 77.1° W longitude.",
        r"$12.05^\circ\text{S}, 77.1^\circ\text{W}$",
    ),
    *(
        "12.05° S, 77.1° W (12°3′S 77°6′W)",
        "12.05°S-77.1°W",
        "Lima - 12.05º S, 77.1º W",
        "-12.05 -77.1",
    ),
    *(
        "Lima has 9,751,000 people, and lies at 12.05° S, 77.1° W, 150 m up.",
        "It's 12.05 S, 77.1 W",
    ),
    *("<answer>12.05° S / 77.1° W</answer>", "Its latitude is -12.05 and its longitude is -77.1."),
]
NOWHERE = [
    *(
        "",
        "Peru",
        "minus 12.05, 77.1",
        "negative 12.05, -77.1",
        "南纬: 12.05°, 77.1°",
        "12.05° S",
        "12.05° S, 77.1",
        "12.05° S, 77.1° N",
        "91° N, 10° E",
        "10° N, 181° E",
    ),
    *("12° S, 77° W or 40° N, 84° W", "Peru: 12° S, 77° W. Ohio: 40.7, -84.1", "12-13° S, 77° W"),
    *(
        "12°61′S 77°6′W",
        "12.5°30′S 77°6′W",
        "between 10 and 20",
        "4,200",
        "12,77",
        "10 20",
        "1, 2, 3",
    ),
    *("It is not at 12° S, 77° W.", "12° S, 77° W?", "50 km north of 12° S, 77° W", "12, 77 km"),
    *("12.05, 77.1 (south and west)", "12.05° S, 77.1° O", "POINT(-77.1 -12.05)", "- 12.05, 77.1"),
    *(
        '{"type": "Point", "coordinates": [-77.1, -12.05]}',
        "longitude -77.1, -12.05",
        "144.4, -38.1",
    ),
    *("lat 12, lat 13", "12 to 13° S, 77° W", "12° S, 77° W, 78° W", "May 5, 20", "1e1, 2e1"),
    *("Foo is 50 km north of Lima (12.05° S, 77.04° W)", "It is near Lima (-12.05, -77.04)."),
    *("-59.91° N\n-10.75° E", "Oslo -59.91° N, 10.75° E", "59.91° N -10.75° E"),
    *("N48°51' E2°21", "Latitude: 12°, Longitude: 77°30", "Latitude: 12°, Longitude: 77° Ouest"),
]


def test_a_position_is_read_in_any_usual_form():
    assert {text: found for text in LIMA if (found := read_position(text)) != (-12.05, -77.1)} == {}


def test_half_a_position_two_or_an_impossible_one_is_none():
    assert {text: found for text in NOWHERE if (found := read_position(text))} == {}


lats, lons = st.floats(-90, 90), st.floats(-180, 180)
notations = st.sampled_from([name for name in NOTATIONS if name != "words"])


@given(lats, lons, notations, st.sampled_from(["{}", "It lies at **{}**.", "Lima, Peru: {}\n"]))
def test_every_notation_is_read_back(lat, lon, notation, frame):
    text = frame.format(NOTATIONS[notation].write(lat, lon)["coordinates"])
    assert read_position(text) == pytest.approx((lat, lon), abs=0.001)


@given(lats, lons, notations)
def test_a_reply_that_was_cut_off_anywhere_gives_its_position_or_none(lat, lon, notation):
    text = f"At {NOTATIONS[notation].write(lat, lon)['coordinates']}. It is a town."
    found = {read_position(cut) for cut in accumulate(text) if not ends_mid_answer(cut)}
    assert found == {read_position(text)} != {None}


@given(st.text("0123456789.,-+ '\"°NSEW:", max_size=16))
def test_any_text_gives_a_point_of_the_globe_or_none(text):
    lat, lon = read_position(text) or (0, 0)
    assert abs(lat) <= 90
    assert abs(lon) <= 180


@pytest.mark.parametrize("piece", ["1", "1,", "1 ", "1°", "N ", "lat ", " and", "1.1, "])
def test_long_repetitions_are_no_position(piece):
    for size in (LONGEST - 20, 1_000_000):
        assert read_position("1° " + piece * (size // len(piece)) + " x 999") is None
