import math
import re
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blind_earth.answers.numbers import read_number, unit_key
from blind_earth.answers.statements import LONGEST, ends_mid_answer
from blind_earth.geography.notation import NOTATIONS

READ = {
    ("m", -4200): [
        *(
            "-4,200",
            "−4200 m",
            "**-4200**",
            "about 4,200 metres below sea level",
            "–4200",
            "− 4200",
        ),
        *(
            "-4\u2009200 m",
            "-4 200 m",
            "-4'200",
            "-4.2k",
            "-4.2e3",
            "minus 4200",
            "~-4200m",
            "`-4200`",
        ),
        *(r"$-4{,}200\,\text{m}$", r"\(\boxed{-4200}\)", r"-4.2 \times 10^{3} m", "-4.2×10³ m"),
        *(
            '{"elevation": -4200}',
            '```json\n{"elevation_m": "-4200"}\n```',
            "<answer>-4200</answer>",
        ),
        *("4200 m deep", "At a depth of about 4,200 m.", "Depth: 4200", "-4200 m below sea level"),
        *(
            "4,200 m (13,780 ft) below sea level",
            "13,780 feet (4,200 meters) deep",
            "4200 mbsl",
            "4200 m.b.s.l.",
        ),
        *("-4200 m (13,780 ft)", "It is 4,200 m deep, so -4200.", "The sea floor lies at -4200 m."),
        *("-4200\n\nThis is in the Pacific Ocean.", "－４２００", "-4200 m (below sea level)"),
        *("-4200 (Pacific Ocean)", '{"oceanDepth": 4200}', "The ocean has a depth of 4,200 m."),
    ],
    ("m", 120): [
        *("At 41° N, 73° W the elevation is 120 m.", "120 m (394 ft)", "394 ft (120 m)", "+120"),
        *("120.", "120.0", "120M", "120 m a.s.l.", "120 masl", "120 m or 394 ft", "120 m or so"),
        *("The elevation is 120 m.\n\n**120**", "I can't be sure, but it is roughly 120 metres."),
        *("At (41.0, -73.0): 120", "At latitude 41 and longitude -73, it's 120 m above sea level"),
        *('{"lat": 41.5, "lon": -73, "elevation": 120, "unit": "m"}', "ETOPO5: 120", '"120"'),
        *("It is over land, at 120 m.", "Deep in the Amazon, it is 120 m above sea level.", "≈120"),
    ],
    ("m", 300): ['{"elevationMeters": 300}', "The elevation above sea level is 300 m."],
    ("°C", 25): ["25 °C (Pacific Ocean)", "At this latitude it is 25", "At this latitude: 25 °C"],
    ("km", 300): ["300 km (to the Pacific)"],
    ("", 0.9): ["Probability: 0.9"],
    ("m", 2020): ["2020", "An elevation of 2020 m", "2,020 m (2020)"],
    ("metres", 0): ["0", "-0", "0 m (sea level)"],
    ("°C", -12.5): [
        "-12.5°C",
        "-12,5 ℃",
        "12.5 degrees below zero",
        "-12.5 C (9.5 °F)",
        r"$-12.5^\circ$C",
    ],
    ("Celsius", 20): ["20°", "20 degrees Celsius", "68°F (20°C)", "At 20° S, 20° E it is 20 ºC"],
    ("K", 300): ["300K", "300 kelvin"],
    ("mm", 1200): [
        "1,200 mm per year",
        "1200 mm/yr",
        "1200 millimetres of rain",
        "1200 mm (47 in)",
    ],
    ("mm/year", 1200): ["1200 mm", "1200 mm annually", "The 1991-2020 average is 1200 mm a year"],
    ("cm", 30): ["The snow depth is 30 cm", "30 cm deep"],
    ("%", 0.5): ["0.5%", ".5 percent", "0,5 %", r"0.5\%"],
    ("km²", 45): ["45 km2", "45 square kilometres", "45 sq. km", "45 km^2"],
    ("people per km²", 45): ["45/km²", "45 inhabitants per square kilometer", "45"],
    ("", 1_200_000): [
        *(
            "1.2 million",
            "1.2M",
            "1,2 million people",
            "1.200.000",
            "12,00,000",
            "1 200 000",
            "12 lakh",
        ),
        *("As of 2023, Lima has about 1.2 million inhabitants.", "1,200,000 (2020 census)"),
        *("In 2020 the population was 1200000.", "About 1.2 million people live in São Paulo."),
    ],
    ("", 12): ["12 species"],
    ("hPa", 1013): ["1013 hPa", "1,013hpa", "1013"],
    ("days", 1): ["1 day", "1"],
    ("µg/m³", 12): ["12 μg/m³", "PM2.5: 12"],
    ("USD", 4200): ["$4,200", "4200 dollars"],
    ("year", 1535): ["1535"],
}
UNREAD = {
    "m": [
        *(
            "3,000 ft",
            "200-300",
            "It depends",
            "4000 m, or higher",
            "4000 m (minimum)",
            "The ocean here is 4200 m.",
            "— 4200",
            "Everest is 8,849 m, but this is lower.",
            "",
            "200 to 300 m",
            "200–300 m",
            "200 300",
            "120 or 130",
        ),
        *("over 4,000", "more than about 4000 m", ">4000", "4000+", "4000 m or more", "up to 90 m"),
        *(
            "at least 40 m",
            "below 200 m",
            "a maximum of 200 m",
            "120 ± 5",
            "It is not 120 m.",
            "120?",
        ),
        *(
            "4.2 km",
            "3000'",
            "It's 3000'",
            "Height (ft): 3000",
            '{"elevation_ft": 3000}',
            "3000 leagues",
        ),
        *(
            '{"value": 3000, "unit": "feet"}',
            "120 m (3000 ft)",
            "4200 m (-13,780 ft)",
            "120 m²",
            "5 m/s",
        ),
        *(
            "- 4200",
            "Elevation-120",
            "+4200 m below sea level",
            "4.200 m",
            "1,2,3",
            "12,3456",
            "1½",
            "1/2",
        ),
        *(
            r"\frac{1}{200}",
            "200 m from the coast",
            "200 m below the summit",
            "The sea floor is at 4200 m",
        ),
        *(
            "120 m, deep in the Amazon",
            "4200 m bajo el nivel del mar",
            "海平面以下: 4200",
            "41° N, 73° W",
        ),
        *(
            "I cannot tell. Everest is 8,849 m.",
            "The nearest peak is 300 m.",
            "1. Find the place",
            "$120",
        ),
        *(
            "120 m. No, that is wrong.",
            "1e999",
            "nan",
            "20°",
            "41.0, -73.0",
            "12.5, 13.5 or 14.5",
            "3*4",
        ),
        *(
            "At 41° N it is mostly sea",
            "In 2020, a survey was made",
            "200 m higher",
            "--5",
            "12:30",
        ),
        *("4200 (Pacific Ocean)", "The trench here is 8,000 m.", "4200 m (submerged)"),
        *("The ice sheet here has a depth of 2,800 m.", "The lake is 300 m deep.", "Error: 429"),
        *("My knowledge cutoff is 2023.", "The latitude is 41.", '{"elevationFeet": 300}'),
        *('{"elevation": null, "confidence": 0.9}', "Confidence: 0.9", "0 m, the sea floor aside"),
        "0 m (ocean surface); the floor is much deeper",
    ],
    "°C": [
        "At 41°, it is cold.",
        "At 41, it is cold.",
        "The latitude is 41°.",
        "68°F",
        "300K",
        "In Fahrenheit, it is 68 degrees",
        "20°C (20°F)",
        "5 below",
        "20 m",
    ],
    "mm": ["47 in", '47"', "47 inches", "100 mm per month", "120 cm"],
    "people/km2": ["45 per square mile", "45 people"],
    "": [
        "3,000 ft",
        "12%",
        "3 dozens",
        "500 (k)",
        "In thousands: 420",
        "1,2 millones",
        "120万",
        "2 hundred thousand",
        "300 K",
    ],
    "hPa": ["30 inHg", "101 kPa", "1013 m"],
    "USD": ["€4,200"],
}


@pytest.mark.parametrize(("unit", "value"), READ)
def test_a_number_is_read_as_a_person_would(unit, value):
    assert {
        text: found for text in READ[unit, value] if (found := read_number(text, unit)) != value
    } == {}


@pytest.mark.parametrize("unit", UNREAD)
def test_what_may_mean_something_else_is_no_answer(unit):
    assert {
        text: found for text in UNREAD[unit] if (found := read_number(text, unit)) is not None
    } == {}


def test_the_names_of_a_unit_share_a_key():
    names = [
        ("m", "Meters", "metres above sea level"),
        ("°C", "degC", "Celsius", "℃"),
        ("°F", "F"),
        ("mm/year", "millimetres per year"),
        ("mm",),
        ("km²", "sq km"),
        ("hPa", " hPa"),
        ("",),
    ]
    assert [{unit_key(name) for name in same} for same in names] == [{same[0]} for same in names]


values = st.integers(-1_100_000, 900_000).map(lambda hundredths: hundredths / 100)
spellings = st.sampled_from(["{:.2f}", "{:,.2f}", "{:+,.2f}", "{:.6e}"])
frames = st.sampled_from(["{}", "**{} m**", "At {site} the elevation is about {} metres.", "[{}]"])


@given(
    values,
    spellings,
    frames,
    st.sampled_from(list(NOTATIONS)),
    st.floats(-90, 90),
    st.floats(-180, 180),
)
def test_any_value_is_read_back_beside_coordinates(value, spelling, frame, notation, lat, lon):
    site = NOTATIONS[notation].write(lat, lon)["coordinates"]
    assert read_number(frame.format(spelling.format(value), site=site), "m") == value


@given(values, values, st.sampled_from(["-", " - ", " to ", " or ", ", ", " m and ", "\n", " m; "]))
def test_two_values_are_no_answer(one, other, gap):
    assert one == other or read_number(f"{one}{gap}{other} m", "m") is None


@given(
    st.integers(1, 11000),
    st.sampled_from(["-{:,}", "It is {:,} m below sea level. That is deep.", "Ca. {} m deep"]),
)
def test_a_reply_that_was_cut_off_anywhere_gives_its_value_or_none(depth, frame):
    text = frame.format(depth)
    found = {read_number(cut, "m") for cut in accumulate(text) if not ends_mid_answer(cut)}
    assert found <= {None, -depth}


@given(st.text("0123456789.,-+e^ '\"°NWmk$\\{}*(/²", max_size=12), st.text("ms/(\\ °", max_size=3))
def test_any_text_gives_a_finite_number_or_none(text, unit):
    for asked in ("m", unit):
        assert math.isfinite(read_number(text, asked) or 0)


@pytest.mark.parametrize(
    "piece", ["1", "1,", "1 ", "$", " ", "about ", "1°", "\\text{", "lat ", "\n", "~"]
)
def test_long_repetitions_are_no_answer(piece):
    for size in (LONGEST - 10, 1_000_000):
        assert read_number(piece * (size // len(piece)) + " 5 or 6", "m") is None


@pytest.mark.parametrize(
    ("unit", "replies"),
    {
        "thousands": {"25": 25, "25 thousand": 25, "25k": 25, "1.2 million": 1200},
        "millions of people": {"9.7M": 9.7, "9.7 million people": 9.7, "9,700 people": None},
        "billion USD": {"450": 450, "450 billion USD": 450, "$450 billion": 450, "€4bn": None},
        "USD billion": {"450 USD billion": 450},
        "cases per 100 thousand": {"1.2 thousand": 1200, "12 cases per 100 thousand": 12},
        "ppm Mn": {"950 ppm Mn": 950},
        "USD (millions)": {"$3 million": 3, "$3": None},
        "per thousand": {"12": 12, "12 per thousand": 12},
    }.items(),
)
def test_a_unit_may_hold_a_scale(unit, replies):
    assert {reply: read_number(reply, unit) for reply in replies} == replies


@pytest.mark.parametrize("unit", ["mm", "mm/year"])
def test_rain_of_another_period_is_no_answer(unit):
    for reply in ("100 mm of rain per month", "100 mm (monthly)", "Daily rainfall: 100 mm"):
        assert read_number(reply, unit) is None
        assert read_number(re.sub("(?i)month|dai", "year", reply), unit) == 100


def test_a_number_with_its_own_period_may_be_a_mean_over_another():
    assert read_number("The yearly mean wind speed is 7 m/s.", "m/s") == 7
    assert read_number("About 800 mm a year, with rain almost daily in summer.", "mm") == 800
    assert read_number("The density is 120, growing yearly.", "people per km²") == 120
