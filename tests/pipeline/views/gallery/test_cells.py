"""What the gallery says of a cell, and the colours that it gives it."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map
from blind_earth.spec.question import Question
from blind_earth.views.colours import LAND, RAMPS, WATER
from blind_earth.views.contents import Item
from blind_earth.views.definitions import PLAIN
from blind_earth.views.report import build_report
from tests.support.gallery import FIJI, QUESTIONS, colour_at, figure, hover, near, stored
from tests.support.geographer import WORLD, knowing
from tests.support.painted import (
    HOSTILE,
    north_east,
    paint_map,
)

pytestmark = pytest.mark.slow


def test_hover_gives_the_cell_its_prompt_and_the_values_of_the_geotiff(visit, atlas):
    cell, place = hover(visit("a=noise"), 41, -73), "45° N, 75° W"
    assert cell.locator(".place").text_content() == place
    assert cell.locator(".prompt").text_content() == Question().render(45, -75)
    assert cell.locator(".status").text_content() == "measured"
    assert figure(cell, "value") == pytest.approx(stored(atlas, "noise", place), abs=5e-5)
    assert figure(cell, "error") == pytest.approx(stored(atlas, "noise", place) - 1, abs=6e-4)
    assert figure(cell, "mass") == pytest.approx(
        stored(atlas, "noise", place, "answer_mass"), abs=6e-4
    )


@pytest.mark.parametrize("name", QUESTIONS)
def test_the_prompt_is_exact_in_every_notation_and_form(visit, name):
    cell = hover(visit(f"a={name}"), -12, -101)
    assert cell.locator(".prompt").text_content() == QUESTIONS[name].text(-15, -105)
    assert cell.locator(".status").text_content() == "inferred from neighbours"


def test_a_thinned_map_says_so_and_names_the_cell_whose_value_it_shows(visit, atlas):
    page = visit("a=fine")
    cell = hover(page, 41, -73)
    place = cell.locator(".place").text_content()
    assert figure(cell, "value") == pytest.approx(stored(atlas, "fine", place), abs=5e-5)
    expect(page.locator("#legends")).to_contain_text("thinned to 1 cell in 2×2")


def test_a_box_across_the_antimeridian_alone_and_beside_the_globe(visit, atlas):
    for address, lon, bounds in (
        ("a=fiji", 185.5, FIJI.bounds),
        ("a=fiji&b=noise", 185.5, (0, -90, 360, 90)),
    ):
        cell = hover(visit(address), -15.5, lon, bounds)
        assert cell.locator(".place").first.text_content() == "15.5° S, 174.5° W"
        assert figure(cell, "value") == pytest.approx(
            stored(atlas, "fiji", "15.5° S, 174.5° W"), abs=5e-5
        )


def test_a_filled_cell_has_a_colour_but_no_value(visit):
    page = visit("a=stopped")
    assert colour_at(page, 55, 95) == near(LAND)
    expect(page.locator(".chosen")).to_contain_text("89% not asked, filled from the nearest answer")
    cell = hover(page, 55, 95)
    assert cell.locator(".value").text_content() == "no value"
    assert cell.locator(".status").text_content() == "not asked; coloured by the nearest answer"
    assert page.locator(".card:has(.badge)").locator("h3, .badge").all_text_contents() == [
        "partial",
        "stopped",
        "fitted",
        "probe",
    ]


def test_switches(visit):
    page = visit("a=quarter")
    for label, colour in (
        ("Error", RAMPS["diverging"][2]),
        ("Log-odds", WATER),
        ("Answer mass", RAMPS["sequential"][1]),
        ("As answered", WATER),
    ):
        page.get_by_label(label, exact=True).check()
        assert colour_at(page, -45, -95) == near(colour)
    page.get_by_label("Coastline").check()
    across_the_coast_of_chile = [colour_at(page, -25, lon)[0] for lon in np.arange(-72, -69, 0.3)]
    assert max(across_the_coast_of_chile) > 120


def test_stretch_is_offered_and_labelled(visit):
    page = visit("a=small")
    expect(page.locator("#legends")).to_contain_text("try Stretch")
    page.get_by_label("Stretch").check()
    assert page.locator(".ends span").all_text_contents() == [
        "0.960",
        "P(Land), stretched",
        "0.990",
    ]


def test_hostile_text_stays_text(visit):
    page = visit("a=hostile")
    cell, title = hover(page, 45, 45), HOSTILE.replace("\x1b", "\ufffd")
    assert cell.locator("h3").text_content() == title
    assert cell.locator(".prompt").text_content() == f"{HOSTILE} 45° N, 45° E"
    expect(page.locator("#made")).to_contain_text("hf:test/hostile")
    assert (
        page.locator(".card h3, .card .note, .group h2, tbody button")
        .all_text_contents()
        .count(title)
        == 4
    )
    assert page.evaluate("[window.hacked, [...document.images].map(one => one.naturalWidth)]") == [
        None,
        [31],
    ]


def test_a_first_map_that_would_look_blank_opens_stretched_and_without_scores(visit, tmp_path):
    atlas = Atlas(tmp_path)
    paint_map(atlas, "small", 0.96 + 0.03 * north_east())
    assert build_report(atlas).sheet.name == "contact-sheet-stretched.png"
    page = visit("a=small", atlas=atlas)
    expect(page.get_by_label("Stretch")).to_be_checked()
    assert colour_at(page, -45, -95) == near(WATER)
    assert page.locator("table").count() == page.get_by_label("Error").count() == 0


def test_every_view_reads_as_its_geotiff(visit, atlas):
    cell = hover(visit("a=noise&view=debiased"), 41, -73)
    debiased = Map.open(atlas.analysis / "debiased-noise.tif").read()[4, 10]
    assert figure(cell, "debiased") == pytest.approx(debiased, abs=5e-4)
    odds = stored(atlas, "noise", "45° N, 75° W", "log_odds")
    assert figure(cell, "log-odds") == pytest.approx(odds, abs=5e-3)
    expect(cell.page.locator("#legends")).to_contain_text("one constant is added")


def test_the_coastline_is_dark_on_errors(visit):
    page = visit("a=quarter&view=error&coast=1")
    over_the_white_sea_off_chile = [colour_at(page, -25, lon) for lon in np.arange(-72, -70, 0.2)]
    assert min(map(max, over_the_white_sea_off_chile)) < 150


def test_many_labels_are_read_out_and_one_can_be_shown_alone(visit, atlas):
    page = visit("a=world")
    cell = hover(page, 25, 5)
    assert cell.locator(".value").text_content() == "Africa"
    assert cell.locator(".prompt").text_content() == WORLD.in_form("completion").text(25, 5)
    likeliest = [float(text) for text in cell.locator(".likely").all_text_contents()]
    assert likeliest == pytest.approx(np.sort(knowing(WORLD, 0.9)[:, 6, 18])[:-4:-1], abs=5e-4)
    surface, scale = PLAIN.read(Item.of(Map.open(atlas.map_path("world"))))
    assert colour_at(page, -55, -135) == pytest.approx(surface.painted(scale)[14, 4, :3], abs=3)
    page.get_by_label("One label's probability").fill("SIA")
    assert page.get_by_role("listbox").get_by_role("option").all_text_contents() == ["Asia"]
    page.keyboard.press("Enter")
    assert sum(colour_at(page, 45, 95)) > sum(colour_at(page, -55, -135)) + 150
    expect(page).to_have_url(re.compile("view=p%3AAsia"))


def test_a_map_without_the_chosen_view_shows_its_own_values(visit):
    page = visit("a=world")
    page.get_by_label("Land or water").check()
    page.get_by_role("button", name="Show quarter").click()
    assert (colour_at(page, 45, 95), colour_at(page, -45, -95)) == (near(LAND), near(WATER))
    assert page.locator("#legends").inner_text().split() == ["0", "Water", "P(Land)", "Land", "1"]
    expect(visit("a=fine&view=error").locator("#legends")).to_contain_text("no view “Error”")


def test_a_card_gives_a_region_as_it_was_typed(visit):
    card = visit("a=fiji").locator(".chosen .subtitle")
    assert card.text_content() == "1° grid · 20° S to 10° S, 170° E to 170° W"
