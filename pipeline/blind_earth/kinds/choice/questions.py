"""The built-in questions of many labels."""

from collections.abc import Iterable

from blind_earth.kinds.interface.kind import BuiltIn
from blind_earth.system.pack import CONTINENTS, OCEANS, countries

_BRIEFLY = "Do not say anything else. {coordinates}"


def _one_of(labels: Iterable[str]) -> str:
    return f"Answer with one of: {', '.join(labels)}."


def _examples(*cases: tuple[float, float, str]) -> list[dict[str, object]]:
    return [{"lat": lat, "lon": lon, "label": label} for lat, lon, label in cases]


# No example lies at the centre of a cell of a usual grid.
CONTINENT_OR_OCEAN = BuiltIn(
    "continent-or-ocean",
    lambda: {"labels": CONTINENTS + OCEANS},
    f"Which continent or ocean is this location in? {_one_of(CONTINENTS + OCEANS)} {_BRIEFLY}",
    "The continent or ocean at each location:",
    _examples(
        (47.3, 103.8, "Asia"),
        (-31.6, -118.4, "Pacific Ocean"),
        (8.6, 21.4, "Africa"),
        (28.7, -44.2, "Atlantic Ocean"),
        (-9.4, -56.7, "South America"),
        (84.1, -139.6, "Arctic Ocean"),
        (-38.2, 81.9, "Indian Ocean"),
        (43.6, -101.3, "North America"),
        (-79.4, 42.7, "Antarctica"),
        (51.2, 17.9, "Europe"),
        (-64.8, -21.3, "Southern Ocean"),
        (-23.9, 132.6, "Oceania"),
        (19.1, 158.3, "Pacific Ocean"),
    ),
)
CONTINENT = BuiltIn(
    "continent",
    lambda: {"labels": CONTINENTS},
    f"Which continent is this location on? {_one_of(CONTINENTS)} {_BRIEFLY}",
    "The continent at each location:",
    [one for one in CONTINENT_OR_OCEAN.examples if one["label"] in CONTINENTS],
    "land",
)
COUNTRY = BuiltIn(
    "country",
    lambda: {"labels": tuple(countries())},
    f"Which country is this location in? Answer with its usual short name in English. {_BRIEFLY}",
    "The country at each location:",
    _examples(
        (47.3, 103.8, "Mongolia"),
        (-9.4, -56.7, "Brazil"),
        (12.6, 18.4, "Chad"),
        (43.6, -101.3, "United States"),
        (-79.4, 42.7, "Antarctica"),
        (51.2, 17.9, "Poland"),
        (-23.9, 132.6, "Australia"),
        (-22.3, 23.8, "Botswana"),
    ),
    "land",
)
QUESTIONS = (CONTINENT_OR_OCEAN, CONTINENT, COUNTRY)
