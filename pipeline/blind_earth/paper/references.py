"""BibTeX entries for this tool and for the data that some maps and their scores rest on."""

from collections.abc import Mapping, Sequence

from blind_earth._version import __version__
from blind_earth.atlas.maps import Map
from blind_earth.paper.experiments import has_built_in_region
from blind_earth.places import TOWNS, Places
from blind_earth.scoring.rows import ScoreRow

_ENTRIES = {
    "blindearth": {
        "author": "{The Blind Earth authors}",
        "title": "{Blind Earth}: maps of the {Earth} as language models imagine it",
        "note": f"Software, version {__version__}",
    },
    "naturalearth": {
        "author": "Patterson, Tom and Kelso, Nathaniel Vaughn",
        "title": "{Natural Earth}",
        "url": "https://www.naturalearthdata.com/",
        "note": "Public domain",
    },
    "etopo5": {
        "author": "{NOAA National Geophysical Data Center}",
        "title": "Digital relief of the surface of the {Earth} ({ETOPO5})",
        "howpublished": "Data Announcement 88-MGG-02",
        "year": "1988",
    },
    "geonames": {
        "author": "{GeoNames}",
        "title": "{GeoNames} geographical database",
        "url": "https://www.geonames.org/",
        "note": "CC BY 4.0",
    },
}


def references(maps: Sequence[Map], scores: Mapping[str, ScoreRow]) -> str:
    truths = [row["truth_id"] for row in scores.values()]
    used = {
        "blindearth": True,
        # It also gives the countries and the continents of positions.
        "naturalearth": any(one.startswith(("natural-earth", "places")) for one in truths)
        or any(has_built_in_region(one.tags) for one in maps),
        "etopo5": any(one.startswith("etopo5") for one in truths),
        "geonames": any(
            isinstance(one.grid, Places) and one.grid.source.startswith(TOWNS) for one in maps
        ),
    }
    return "\n".join(
        f"@misc{{{key},\n"
        + "".join(f"  {name} = {{{text}}},\n" for name, text in fields.items())
        + "}\n"
        for key, fields in _ENTRIES.items()
        if used[key]
    )
