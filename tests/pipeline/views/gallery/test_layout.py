"""The gallery's tables, and how the page fits on screens."""

import csv

import pytest
from playwright.sync_api import expect

from blind_earth.views.contents import read_contents
from tests.support.gallery import column, pixel_of

pytestmark = pytest.mark.slow


def test_a_table_leads_with_titles_and_gives_the_stored_scores_by_auc(visit, atlas):
    table, scores = visit("a=noise").locator("#scores table").first, read_contents(atlas).scores
    titles = column(table, "Map")
    assert titles == ["quarter", "noise", "small", "edition2", "stopped"]
    # The best map is an earlier edition, which has no row.
    with (atlas.analysis / "scores.csv").open() as file:
        ranks = {row["name"]: row["rank"] or "–" for row in csv.DictReader(file)}
    assert column(table, "Rank") == [ranks[title] for title in titles] == [*"2345–"]
    for heading, key, form in (("AUC", "auc", ".3f"), ("Debiased", "accuracy_debiased", ".1%")):
        shown = [text.split()[0] for text in column(table, heading)]
        assert shown == [format(scores[title][key], form) for title in titles]
    assert column(table, "Lean")[2:] == ["always says Land", "leans strongly to Land", ""]
    assert column(table, "Shape")[4] == "no verdict under 95% coverage"
    assert table.locator("tfoot tr").first.inner_text().split()[2:5] == ["0.773", "74.2%", "76.3%"]


def test_sorting_is_by_number_and_never_mixes_a_region_with_the_globe(visit):
    page = visit("a=noise")
    globe = page.locator("#scores table").first
    for heading, ranks in (("Rank", "5432–"), ("Shape", "2345–"), ("Rank", "2345–")):
        globe.get_by_role("button", name=heading).press("Enter")
        assert column(globe, "Rank") == list(ranks)
    region = page.get_by_role("region", name="170° E to 170° W")
    assert column(region, "Map") == ["fiji"]


def test_a_laptop_shows_thumbnails_at_once_and_whole_tables(visit):
    page = visit("a=noise", 1280, 800)
    thumbnail = page.locator(".open").first.bounding_box()
    assert thumbnail["y"] + thumbnail["height"] <= 800
    widths = page.locator(".wide").evaluate_all(
        "all => all.map(t => t.scrollWidth - t.clientWidth)"
    )
    assert widths == [0] * 4


def test_titles_that_differ_at_the_end_are_shown_whole(visit):
    page = visit("a=step10&b=step300")
    for name in page.locator(".name").all():
        assert name.evaluate("n => n.scrollWidth <= n.clientWidth && n.offsetHeight > 30")


def test_a_phone_keeps_names_in_sight_and_has_buttons_for_fingers(visit):
    page = visit("a=noise", 360, 740)
    assert min(page.locator("#zoom-in").bounding_box()[side] for side in ("width", "height")) >= 44
    assert page.locator(".wide").first.evaluate("t => (t.scrollLeft = 400, t.scrollLeft)") > 200
    assert page.locator("tbody th").first.bounding_box()["x"] >= 0


def test_a_phone_held_sideways_shows_the_value_after_a_tap(visit, fingers):
    page = visit("a=quarter", 844, 390)
    page.locator("#map").tap(position={"x": 500, "y": 100})
    expect(page.locator("#tip")).to_be_in_viewport()
    expect(page.locator("#tip")).to_contain_text("P(Land): 1")


def test_the_tooltip_follows_a_tapped_cell_through_a_zoom(visit, fingers):
    page = visit("a=noise", 360, 740)
    page.touchscreen.tap(*pixel_of(page, 45, 125))
    tip = page.locator("#tip")
    before = tip.bounding_box()
    page.locator("#zoom-in").tap()
    expect(tip).to_contain_text("45° N, 125° E")
    assert tip.bounding_box() != before
    for _ in range(3):
        page.locator("#map").press("Shift+ArrowLeft")
    expect(tip).to_be_hidden()


def test_both_maps_values_of_a_held_cell_are_in_sight(visit):
    page = visit("a=step10&b=noise", 1280, 720)
    page.mouse.click(*pixel_of(page, 45, 95))
    assert page.locator(".cell .value").count() == 2
    for kind in ("value", "error", "status"):
        expect(page.locator(f".cell .{kind}").last).to_be_in_viewport(ratio=1)


def test_switching_views_by_keyboard_leaves_the_page_where_it_is(visit):
    page = visit("a=noise")
    page.get_by_label("As answered").focus()
    page.evaluate("scrollTo(0, 1100)")
    heading = page.get_by_role("heading", name="Run", exact=True)
    top = heading.bounding_box()["y"]
    for key in ("ArrowRight", "ArrowLeft", "Tab"):
        page.keyboard.press(key)
    assert heading.bounding_box()["y"] == pytest.approx(top, abs=2)
