"""The gallery's maps of numbers, and its dots."""

import re
from functools import partial

import numpy as np
import pytest
from PIL.ImageColor import getrgb
from playwright.sync_api import expect

from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map
from blind_earth.grid import MICRO
from blind_earth.places import Places
from blind_earth.spec.question import Question
from blind_earth.views.colours import GROUND, LAND, RAMPS, label_colours
from blind_earth.views.contents import read_contents
from blind_earth.views.definitions import view_named
from tests.support.gallery import (
    AWKWARD,
    PEOPLE,
    TOWNS,
    WHERE,
    colour_at,
    column,
    figure,
    hover,
    near,
    paint_values,
    pixel_of,
    write_page,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def visit(visit, places_atlas):
    return partial(visit, atlas=places_atlas)


@pytest.fixture(scope="module")
def contents(places_atlas):
    return read_contents(places_atlas)


def seen(contents, name, view):
    item = next(one for one in contents.maps if one.raster.name == name)
    view = view_named(view)
    return view.read(view.source(contents, item), among=contents)


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def find(page, text):
    page.get_by_label("Find a place").fill(text)
    return texts(page, "#find-options [role=option] span")


def test_numbers_are_read_out_as_the_files_have_them_with_their_unit(visit, places_atlas, contents):
    cell, at = hover(visit("a=peaks"), 35, 85), (5, 26)
    bands = Map.open(places_atlas.map_path("peaks")).read_bands(["spread", "q10", "median", "q90"])
    bands |= {view: seen(contents, "peaks", view)[0].values for view in ("error", "debiased")}
    bands["value"] = seen(contents, "peaks", "mean")[0].values
    bands["truth"] = bands["value"] - bands["error"]
    for kind, values in bands.items():
        assert figure(cell, kind) == pytest.approx(values[at], abs=0.501), kind
        assert cell.locator(f".{kind}").text_content().endswith(" m")
    assert figure(cell, "truth") > 4000


@pytest.mark.parametrize("view", ["mean", "spread", "error", "debiased"])
def test_two_maps_of_numbers_have_one_legend_and_the_colours_of_the_pictures(visit, contents, view):
    page = visit("a=hills&b=peaks")
    page.get_by_label("As answered" if view == "mean" else view.title(), exact=True).check()
    (legend,) = texts(page, ".legend")
    assert "(m)" in legend
    for name, lon, col in (("hills", -135, 4), ("peaks", 95, 27)):
        surface, scale = seen(contents, name, view)
        assert colour_at(page, -55, lon) == pytest.approx(
            surface.painted(scale)[14, col, :3], abs=2
        )


def test_relief_breaks_at_sea_level(visit):
    page = visit("a=hills")
    assert colour_at(page, 45, -75) == near(RAMPS["sea"][-1])
    assert colour_at(page, 45, -65) == near(RAMPS["land"][0])


def test_a_logarithmic_scale_at_places(visit, contents):
    page, (surface, scale) = visit("a=people"), seen(contents, "people", "mean")
    for at in (0, 2, 6):
        assert colour_at(page, *TOWNS[at][1]) == pytest.approx(
            surface.painted(scale)[at, :3], abs=3
        )
    cell = hover(page, *TOWNS[0][1])
    assert cell.locator(".value").text_content() == "1.23 people"
    assert cell.locator(".prompt").text_content() == PEOPLE.text(*TOWNS[0][1], "Lima, Peru")
    assert hover(page, *TOWNS[6][1]).locator(".value").text_content() == "1,234,000 people"


def test_scores_of_numbers_and_positions_sort_the_least_error_first(visit, contents):
    page = visit("a=hills")
    table = page.locator("#scores table", has_text="MAE (m)")
    table.get_by_role("button", name="MAE (m)", exact=True).click()
    errors = sorted(contents.scores[name]["mae"] for name in ("hills", "peaks"))
    assert [text.split()[0] for text in column(table, "MAE (m)")] == [f"{e:,.0f}" for e in errors]
    expect(table).to_contain_text("Always the median")
    (median,) = column(page.locator("#scores table", has_text="Median km"), "Median km")
    assert median.startswith(f"{contents.scores['where']['distance_km_median']:,.0f} ")


def test_a_place_is_shown_where_the_model_puts_it_and_joined_to_where_it_is(visit):
    page, (name, true, answer) = visit("a=where"), TOWNS[0]
    assert colour_at(page, *answer) == near(*label_colours(["South America"]))
    assert colour_at(page, *true) == near(GROUND)
    hover(page, *answer)
    assert texts(page, ".cell :is(.name-of, .place, .answer, .value, .prompt), .prompt") == [
        name,
        "12.05° S, 77.04° W",
        "20.5° N, 30.1° E",
        "South America",
        WHERE.text(*true, name),
    ]
    expect(page.locator(".cell .error")).to_have_text(re.compile(r"12,2\d\d km"))
    expect(page.locator("#tip")).to_contain_text(name)

    page = visit("a=where&view=error")

    def has_line(lat, lon):
        return any(colour_at(page, lat + up, lon) != list(getrgb(GROUND)) for up in (-0.3, 0, 0.3))

    assert has_line(*np.mean([true, answer], axis=0))
    # Suva's line takes the short way, over the antimeridian.
    assert has_line(-18.14, -165) and not has_line(-18.14, 140)
    # Perth has no answer: its cross is open above the middle.
    lat, lon = TOWNS[6][1]
    assert colour_at(page, lat + 2, lon) == near(GROUND)
    assert any(has_line(lat, lon + across) for across in (-0.3, 0, 0.3))


def test_a_place_is_found_by_name_whatever_the_accents_and_case(visit):
    page = visit("a=where")
    for typed, name in (("SAO pau", TOWNS[1][0]), ("lodz", TOWNS[2][0]), ("péru", TOWNS[0][0])):
        assert find(page, typed) == [name]
    assert find(page, ".*") == [] and find(page, "zz") == []
    expect(page.locator("#find-options")).to_have_text("Nothing has that name.")
    find(page, "perth")
    page.get_by_role("option", name="Perth").click()
    assert texts(page, ".cell :is(.name-of, .answer)") == ["Perth, Australia", "no value"]


def test_namesakes_are_all_offered_and_a_link_keeps_the_one_that_was_chosen(visit):
    page = visit("a=where&at=0_100_8")
    assert find(page, "springfield") == [TOWNS[3][0]] * 2
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#tip")).to_contain_text("Springfield")
    expect(page).to_have_url(re.compile("place=Springfield"))
    page = visit(page.url.partition("#")[2])
    assert texts(page, ".place") == ["42.1° N, 72.59° W"]
    # The model puts both on one spot.
    page.locator(".under button").click()
    assert texts(page, ".place") == ["39.8° N, 89.64° W"]


def test_a_name_stays_text(visit):
    page = visit("a=people&b=where")
    assert find(page, "$& $1") == [AWKWARD]
    page.keyboard.press("Enter")
    assert texts(page, ".name-of") == [AWKWARD]
    assert texts(page, ".prompt") == [one.text(9, 38.7, AWKWARD) for one in (PEOPLE, WHERE)]


def test_labels_at_places_by_finger_and_by_keyboard(visit, fingers):
    page = visit("a=dry", 360, 740)
    assert colour_at(page, *TOWNS[7][1]) == near(LAND)
    page.touchscreen.tap(*pixel_of(page, 45, 25))
    assert texts(page, ".cell :is(.name-of, .value, .truth)") == ["Łódź, Poland", "0.2857", "Land"]
    assert texts(page, ".prompt") == [Question().text(*TOWNS[2][1])]
    page.locator("#map").press("ArrowDown")
    assert texts(page, ".name-of") == [AWKWARD]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    expect(visit("a=even").get_by_label("Find a place")).to_be_hidden()


def test_any_of_100_000_places_can_be_found(visit, tmp_path):
    random, count = np.random.default_rng(0), 100_000
    lat, lon = (random.integers(-top * 100, top * 100, count) * MICRO // 100 for top in (80, 180))
    names = np.array([f"Town {at % 1000}" for at in range(count)], object)
    names[-1] = "Last"
    atlas, places = Atlas(tmp_path), Places(lat, lon, names, "many.csv")
    paint_values(atlas, "many", Question(), places, probability=np.linspace(0, 1, count))
    write_page(atlas)
    assert atlas.gallery.stat().st_size < 30 * count
    page = visit("a=many", atlas=atlas)
    assert find(page, "last") == ["Last"]
    page.keyboard.press("Enter")
    assert texts(page, ".cell .value") == ["1"]
    find(page, "town 7")
    for offered in (80, 120):
        page.locator("#find-options").evaluate("list => list.scrollTop = list.scrollHeight")
        expect(page.locator("#find-options li")).to_have_count(offered)
    assert texts(page, "#find-options span").count("Town 7") == 100
