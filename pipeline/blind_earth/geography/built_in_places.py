"""The places that need no file: even:N and towns:N."""

import csv
import re
from dataclasses import replace
from functools import lru_cache
from itertools import islice

import numpy as np

from blind_earth.errors import InputError
from blind_earth.grid import Points
from blind_earth.places import EVEN, MAX_PLACES, TOWNS, Places
from blind_earth.system.pack import pack_file

MAX_TOWNS = 10_000
_GOLDEN = (5**0.5 - 1) / 2
_MOST_WITH_ONE_DECIMAL = 10_000
"""So many even points lie about 2° apart."""


@lru_cache(maxsize=4)
def built_in_places(text: str) -> Places:
    name, _, written = text.strip().lower().partition(":")
    make, most = (_even, MAX_PLACES) if f"{name}:" == EVEN else (_towns, MAX_TOWNS)
    is_count = re.fullmatch(r" *([0-9]{1,9}|[0-9]{1,3}([,_][0-9]{3}){1,2})", written)
    if not (is_count and 1 <= (count := int(written.replace(",", ""))) <= most):
        raise InputError(
            f"The places {text[:40]!r} need a whole number from 1 to {most:,}, as in {name}:500."
        )
    return make(count)


def recognised(places: Places) -> Places:
    """With the source of the built-in places that they equal, so that their maps rank alike."""
    source = f"{TOWNS if places.names[0] else EVEN}{places.size}"
    may_be = source.startswith(EVEN) or places.size <= MAX_TOWNS
    return (
        replace(places, source=source) if may_be and built_in_places(source) == places else places
    )


def _even(count: int) -> Places:
    """A Fibonacci lattice from the north: each point is mid-way in a band of the same area."""
    steps = np.arange(count)
    lat = np.degrees(np.arcsin(1 - (2 * steps + 1) / count))
    lon = steps * _GOLDEN % 1 * 360
    # Rounding keeps prompts short, and hides the last bits, in which machines differ.
    decimals = 1 if count <= _MOST_WITH_ONE_DECIMAL else 2
    at = Points.from_degrees(lat.round(decimals), lon.round(decimals))
    return Places(at.lat, at.lon, np.full(count, "", object), f"{EVEN}{count}")


def _towns(count: int) -> Places:
    with pack_file("geonames/towns.csv").open(encoding="utf-8", newline="") as file:
        names, countries, lat, lon = np.array(list(islice(csv.reader(file), 1, count + 1)), "O").T
    at = Points.from_degrees(lat, lon)
    return Places(at.lat, at.lon, names, f"{TOWNS}{count}", countries)
