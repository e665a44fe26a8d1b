"""Maps for the gallery, pointing at them, and reading what it shows."""

import re

import numpy as np
import pytest
from PIL.ImageColor import getrgb

from blind_earth.analysis.writing import score_atlas
from blind_earth.answers.records import Status
from blind_earth.atlas.maps import Map
from blind_earth.atlas.tags import Tags
from blind_earth.geography.built_in_places import built_in_places
from blind_earth.geography.notation import NOTATIONS
from blind_earth.grid import MICRO, Grid
from blind_earth.places import Places
from blind_earth.spec.experiment import AnalysisSettings
from blind_earth.spec.method import Method
from blind_earth.spec.question import Question
from blind_earth.views.contents import read_contents
from blind_earth.views.gallery.page import write_gallery
from tests.support.painted import COARSE, noise

FINE = Grid.from_bbox(step=0.4)
FIJI = Grid.from_bbox((170, -20, -170, -10), 1)
QUESTIONS = {
    **{name: Question(notation=name, prompt="{x} {lon}: {coordinates}!") for name in NOTATIONS},
    "completion": Question(form="completion", system="Geography"),
}

AWKWARD = """</script><b>"A" 'b' {lat} {place} $& $1 <!--"""
TOWNS = [
    # A name, where it is, and where a model puts it.
    ("Lima, Peru", (-12.05, -77.04), (20.5, 30.1)),
    ("São Paulo, Brazil", (-23.55, -46.63), (-23.0, -46.0)),
    ("Łódź, Poland", (51.77, 19.47), (60.0, 90.0)),
    ("Springfield, United States", (39.8, -89.64), (40.0, -100.0)),
    ("Springfield, United States", (42.1, -72.59), (40.0, -100.0)),
    ("Suva, Fiji", (-18.14, 178.44), (-18.14, -150.0)),
    ("Perth, Australia", (-31.95, 115.86), (np.nan, np.nan)),
    (AWKWARD, (9.0, 38.7), (-50.0, 60.0)),
]
PLACES = Places(
    *np.rint(np.array([town[1] for town in TOWNS]).T * MICRO).astype(np.int64),
    np.array([town[0] for town in TOWNS], object),
    "towns.csv",
)
WHERE = Question(use="where").in_form("completion")
ELEVATION = Question(use="elevation")
PEOPLE = Question(
    prompt="People in {place} ({coordinates})?", range=(1, 4e7), unit="people", log=True
)


def write_page(atlas, charts=None):
    assert write_gallery(atlas, read_contents(atlas), charts or {}) == (atlas.gallery, [])


def paint_values(atlas, name, question, layout, position=0, **bands):
    """A drawn map of any kind, from its own bands."""
    first, kind = next(iter(bands.values())), question.answer_kind
    status = np.where(np.isnan(first), Status.NEITHER, Status.MEASURED)
    bands |= {"answer_mass": np.isfinite(first) * 0.9, "samples": status * 0, "status": status}
    method = Method(model=f"hf:test/{name}", question=question)
    cells = {one.name.lower(): int((status == one).sum()) for one in Status}
    tags = Tags(
        kind="drawn", title=name, method=method, cells=cells, position=position, **kind.tags
    )
    ordered = {band: bands[band] for band in kind.band_names if band in bands}
    Map.of(name, layout, ordered, tags).copy(atlas.map_path(name, layout), tags)


def paint_numbers(atlas, name, question, layout, mean, position=0):
    spread = np.abs(mean) / 7
    quantiles = {"q10": mean - spread, "median": mean * 1.01, "q90": mean + spread}
    paint_values(atlas, name, question, layout, position, mean=mean, spread=spread, **quantiles)


def paint_numbers_and_places(atlas):
    hills = 2000 * noise() - 1000
    hills[4, 10:12] = -0.25, 0.25
    paint_numbers(atlas, "hills", ELEVATION, COARSE, hills)
    paint_numbers(atlas, "peaks", ELEVATION, COARSE, 12_000 * noise(seed=1) - 7000, 1)
    paint_numbers(atlas, "people", PEOPLE, PLACES, 1.234 * 10.0 ** np.arange(8), 2)
    lat, lon = np.array([town[2] for town in TOWNS]).T
    paint_values(atlas, "where", WHERE, PLACES, 3, answer_lat=lat, answer_lon=lon)
    paint_values(atlas, "dry", Question(), PLACES, 4, probability=np.linspace(0, 1, 8))
    unnamed = built_in_places("even:50")
    paint_numbers(atlas, "even", ELEVATION, unnamed, np.linspace(-3000, 3000, 50), 5)
    score_atlas(atlas, AnalysisSettings(), ["hills", "peaks", "where", "dry"])


def pixel_of(page, lat, lon, bounds=COARSE.bounds):
    west, south, east, north = bounds
    box = page.locator("#map").bounding_box()
    x, y = (lon - west) / (east - west), (north - lat) / (north - south)
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def hover(page, *place):
    page.mouse.move(*pixel_of(page, *place))
    return page.locator("#readout")


def colour_at(page, lat, lon):
    return page.locator("#map").evaluate(
        """(canvas, [x, y]) => {
            const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(canvas, -Math.round(x * canvas.width), -Math.round(y * canvas.height));
            return [...copy.getImageData(0, 0, 1, 1).data].slice(0, 3);
        }""",
        [(lon + 180) / 360, (90 - lat) / 180],
    )


def near(colour):
    return pytest.approx(getrgb(colour), abs=2)


def stored(atlas, name, place, band=None):
    """The GeoTIFF's value at a place such as '45° N, 75° W'."""
    lat, lon = (
        float(n) * (-1 if side in "SW" else 1) for n, side in re.findall(r"([\d.]+)° (.)", place)
    )
    raster = Map.open(atlas.map_path(name))
    row = np.flatnonzero(np.isclose(raster.grid.lats, lat)).item()
    col = np.flatnonzero(np.isclose(raster.grid.lons % 360, lon % 360)).item()
    return raster.read(band)[row, col]


def column(table, heading):
    at = table.locator("thead th").all_text_contents().index(heading) + 1
    return table.locator(f"tbody tr > :nth-child({at})").all_text_contents()


def figure(cell, kind):
    return float(cell.locator(f".{kind}").first.text_content().split()[0].replace(",", ""))
