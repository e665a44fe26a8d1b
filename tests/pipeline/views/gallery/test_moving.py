"""Zooming, comparing and linking, by mouse, finger and keyboard."""

import re

import pytest
from playwright.sync_api import expect

from blind_earth.spec.question import Question
from blind_earth.views.colours import LAND, WATER
from tests.support.gallery import (
    colour_at,
    hover,
    near,
    pixel_of,
)

pytestmark = pytest.mark.slow


def test_swipe(visit):
    page = visit("a=quarter&stretch=1")
    page.get_by_role("button", name="Compare with small").click()
    assert colour_at(page, 45, 95) == near(WATER)
    page.mouse.move(*pixel_of(page, 0, 0))
    page.mouse.down()
    page.mouse.move(*pixel_of(page, 0, 120))
    page.mouse.up()
    assert (colour_at(page, 45, 95), colour_at(page, 45, 155)) == (near(LAND), near(WATER))
    page.get_by_role("slider").press("End")
    assert colour_at(page, 45, 155) == near(LAND)
    hover(page, 45, 95)
    assert page.locator(".prompt").all_text_contents() == [Question().render(45, 95)]
    assert page.locator(".cell .value").all_text_contents() == ["1", "0.9600"]
    expect(page).to_have_url(re.compile("#a=quarter&b=small&mode=swipe&stretch=1&swipe=1$"))


def test_blink_flips_by_itself_and_by_hand(visit):
    page = visit("a=quarter&b=small")
    page.get_by_label("Blink").check()
    page.wait_for_selector("#name-a:text-is('small')")
    seen = {}
    for _ in range(2):
        page.click("#flip")
        seen[page.text_content("#name-a")] = colour_at(page, -45, -95)
    assert seen["quarter"] == near(WATER) and seen["small"] != near(WATER)


def test_zoom_keeps_the_place_under_the_pointer_and_a_drag_pans(visit):
    page = visit("a=noise")
    place = hover(page, 45, -75).locator(".place")
    page.keyboard.down("Control")
    page.mouse.wheel(0, -300)
    page.keyboard.up("Control")
    page.wait_for_selector("#map.zoomed")
    hover(page, 45, -35)
    assert place.text_content() == "45° N, 55° W"
    page.mouse.down()
    hover(page, 45, -95)
    page.mouse.up()
    hover(page, 45, -35)
    assert place.text_content() == "45° N, 25° W"


def test_by_keyboard_alone(visit):
    page = visit("a=quarter")
    hover(page, 5, 5)
    page.mouse.move(0, 0)
    page.get_by_role("button", name="Show noise").press("Enter")
    for key in ("+", "ArrowUp", "ArrowLeft", "ArrowLeft"):
        page.keyboard.press(key)
    assert page.locator(".cell h3, .place").all_text_contents() == ["noise", "15° N, 15° W"]
    expect(page.locator("#map")).to_have_class("zoomed")


def test_on_a_phone_nothing_overflows_and_a_tap_reads_a_cell(visit, fingers):
    page = visit("a=noise&b=hostile", width=340)
    page.get_by_role("slider").press("End")
    page.touchscreen.tap(*pixel_of(page, -25, 135))
    assert page.locator(".place").all_text_contents() == ["25° S, 135° E"]
    page.locator("summary").last.click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_a_pinch_zooms(visit, fingers):
    page = visit("a=noise", width=340)
    x, y = pixel_of(page, 0, 0)
    touch = page.context.new_cdp_session(page)
    for kind, apart in (("touchStart", 30), ("touchMove", 60), ("touchMove", 90), ("touchEnd", 0)):
        fingers = [{"x": x + side * apart, "y": y} for side in (-1, 1) if apart]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert hover(page, 3, 135).locator(".place").text_content() == "5° N, 45° E"


def places(page):
    return page.locator(".place").all_text_contents()


def test_a_link_keeps_the_zoom_the_swipe_and_the_cell(visit, browser):
    page = visit("a=quarter&b=noise")
    page.mouse.click(*pixel_of(page, 45, 95))
    page.keyboard.press("+")
    for _ in range(10):
        page.get_by_role("slider", name="Swipe").press("ArrowRight")
    expect(page).to_have_url(re.compile(r"swipe=0\.7&at=.*&cell="))
    elsewhere = browser.new_page(viewport=page.viewport_size)
    elsewhere.goto(page.url)
    elsewhere.wait_for_selector("body[data-ready]")
    assert places(elsewhere) == ["45° N, 95° E"]
    pictures = [one.locator("#map").evaluate("map => map.toDataURL()") for one in (page, elsewhere)]
    assert pictures[0] == pictures[1]
    elsewhere.close()


def test_a_link_wins_over_a_move_that_is_written_late(visit):
    page = visit("a=quarter")
    page.evaluate("location.hash = 'a=noise'; history.replaceState(null, '', '#a=quarter&swipe=1')")
    expect(page.locator("#name-a")).to_have_text("noise")
    expect(page).to_have_url(re.compile("#a=noise"))


def test_a_link_to_a_map_that_is_gone_says_so(visit):
    page = visit("a=%3Cb%3Egone&at=x_1&swipe=no")
    expect(page.get_by_role("status").first).to_contain_text("no map “<b>gone”")
    page.get_by_role("button", name="Show noise").click()
    expect(page.locator("#notice")).to_be_hidden()


def test_back_returns_to_the_view_before(visit):
    page = visit("a=quarter")
    page.get_by_role("button", name="Show noise").click()
    page.get_by_label("Error", exact=True).check()
    page.go_back()
    expect(page.get_by_label("As answered")).to_be_checked()
    page.go_back()
    expect(page.locator("#name-a")).to_have_text("quarter")


def test_the_tooltip_follows_the_blink(visit):
    page = visit("a=quarter&b=small&mode=blink")
    hover(page, -45, -95)
    for name, value in (("small", "0.9900"), ("quarter", "0")):
        page.wait_for_function(
            """([name, value]) => document.getElementById("name-a").textContent === name
                && document.getElementById("tip").textContent.endsWith(`: ${value}`)""",
            arg=[name, value],
        )


def test_a_pause_outlasts_a_switch_and_can_be_ended(visit):
    page = visit("a=quarter&b=small&mode=blink")
    page.click("#flip")
    shown = page.text_content("#name-a")
    page.get_by_label("Coastline").check()
    for _ in range(4):
        page.wait_for_timeout(250)
        assert page.text_content("#name-a") == shown
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#name-a")).not_to_have_text(shown)


def test_a_click_holds_a_cell_until_it_is_released(visit):
    page = visit("a=noise")
    page.mouse.click(*pixel_of(page, 45, 95))
    hover(page, -15, 175)
    assert places(page) == ["45° N, 95° E"]
    page.keyboard.press("Escape")
    hover(page, -15, 165)
    assert places(page) == ["15° S, 165° E"]


def test_plus_zooms_to_the_held_cell_and_after_a_pan_the_arrows_start_in_sight(visit):
    page = visit("a=noise")
    page.mouse.click(*pixel_of(page, 25, 125))
    page.click("#zoom-in")
    page.click("#zoom-in")
    hover(page, 0, 0)
    assert page.text_content("#tip").startswith("25° N, 125° E")
    for _ in range(10):
        page.locator("#map").press("Shift+ArrowLeft")
    hover(page, 0, 0)
    middle = page.text_content("#tip").partition("\n")[0]
    page.keyboard.press("ArrowDown")
    assert places(page) == [middle.replace("25° N", "15° N")] != ["15° N, 125° E"]


def test_panning_wraps_round_the_globe(visit):
    page = visit("a=quarter")
    page.mouse.move(*pixel_of(page, 0, 90))
    page.mouse.down()
    page.mouse.move(*pixel_of(page, 0, -90))
    page.mouse.up()
    assert (colour_at(page, 45, -5), colour_at(page, 45, 5)) == (near(LAND), near(WATER))
    hover(page, 45, 5)
    assert places(page) == ["45° N, 175° W"]


def test_the_wheel_alone_scrolls_the_page(visit):
    page = visit("a=noise")
    page.evaluate("scrollTo(0, 90)")
    hover(page, 0, 0)
    page.mouse.wheel(0, -90)
    page.wait_for_function("() => scrollY === 0")
    expect(page.locator("#map")).not_to_have_class("zoomed")


def test_a_slider_steps_through_a_series_in_the_order_of_its_numbers(visit):
    assert not visit("a=noise").locator(".series:visible").count()
    page = visit("a=step10")
    for step, text in ((300, "300"), (2000, "2,000")):
        page.locator(".series input:visible").press("ArrowRight")
        assert page.text_content("#name-a").endswith(f": {step}")
        assert page.text_content(".series output:visible") == text
    expect(page).to_have_url(re.compile("#a=step2000$"))
    for text in ("300", "10"):
        page.go_back()
        expect(page.locator(".series output:visible")).to_have_text(text)


def test_a_comparison_outlasts_a_slider_that_passes_over_the_compared_map(visit):
    page = visit("a=step10&b=step300")
    page.locator(".series input:visible").press("ArrowRight")
    expect(page.locator("#name-b")).to_be_hidden()
    page.get_by_label("Coastline").check()
    page.locator(".series input:visible").press("ArrowRight")
    expect(page.locator("#name-b")).to_be_visible()
    assert [text.split()[-1] for text in page.locator(".name").all_text_contents()] == [
        "2000",
        "300",
    ]
