"""Where the data that ships with us is, and the names in it that questions need."""

import json
from functools import cache
from pathlib import Path
from typing import TypedDict

CONTINENTS = ("Africa", "Antarctica", "Asia", "Europe", "North America", "Oceania", "South America")
OCEANS = ("Arctic Ocean", "Atlantic Ocean", "Indian Ocean", "Pacific Ocean", "Southern Ocean")


class Country(TypedDict):
    also: list[str]
    """Its other names."""
    colour: int
    """From 1 to 13, and never that of a neighbour."""


def pack_file(name: str) -> Path:
    """Each maker's data has a folder, as in natural-earth/land.parquet."""
    package = Path(__file__).parents[1]
    in_wheel = package / "pack"
    return (in_wheel if in_wheel.is_dir() else package.parents[1] / "data") / name


@cache
def countries() -> dict[str, Country]:
    return dict(json.loads(pack_file("natural-earth/countries.json").read_bytes()))
