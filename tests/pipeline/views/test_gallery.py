"""The gallery, driven in real Chromium from the disk."""

import re
import shutil

import numpy as np
import pytest
from PIL import Image
from PIL.ImageColor import getrgb
from playwright.sync_api import expect, sync_playwright

from blind_earth.analysis.outputs.scores import score_atlas
from blind_earth.answers.records import Status
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.geotiff import Raster
from blind_earth.experiment import AnalysisSettings
from blind_earth.grid import Grid
from blind_earth.notation import NOTATIONS
from blind_earth.question import Question
from blind_earth.views.colours import LAND, RAMPS, WATER
from blind_earth.views.contents import read_contents
from blind_earth.views.gallery.page import write_gallery
from blind_earth.views.report import build_report
from tests.support.painted import (
    COARSE,
    HOSTILE,
    lattice,
    noise,
    north_east,
    paint_layer,
    paint_map,
    paint_scores,
)
from tests.support.programs import needs

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
]
FINE = Grid.from_bbox(step=0.4)
FIJI = Grid.from_bbox((170, -20, -170, -10), 1)
QUESTIONS = {
    **{name: Question(notation=name, prompt="{x} {lon}: {coordinates}!") for name in NOTATIONS},
    "completion": Question(form="completion", system="Geography"),
}


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    atlas = Atlas(tmp_path_factory.mktemp("gallery"))
    question = Question(prompt=f"{HOSTILE} {{coordinates}}", labels=("<i>", "</b>"), system=HOSTILE)
    paint_map(atlas, "quarter", north_east(), group="First")
    paint_map(atlas, "noise", noise(), position=1, group="First")
    paint_map(atlas, "small", 0.99 - 0.03 * north_east(), position=2)
    paint_map(
        atlas,
        "hostile",
        noise(),
        position=3,
        question=question,
        **dict.fromkeys(("title", "note", "group"), HOSTILE),
    )
    paint_map(atlas, "stopped", lattice(north_east(), 3), position=4)
    paint_map(atlas, "fine", noise(FINE), FINE, position=5)
    paint_map(atlas, "fiji", noise(FIJI), FIJI, position=6)
    for name, question in QUESTIONS.items():
        paint_map(
            atlas,
            name,
            noise(),
            position=7,
            question=question,
            status=np.full(COARSE.shape, Status.INFERRED),
        )
    paint_scores(atlas, np.ones(COARSE.shape), noise=0.8, hostile=0.095, quarter=0.7, small=None)
    paint_layer(atlas, "probe", noise(), kind="fitted", group="Probes")
    Image.new("RGB", (31, 20)).save(atlas.analysis / "chart.png")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("blind_earth.views.report.write_pictures", lambda *_: ([], []))
        build_report(atlas)
    return atlas


@pytest.fixture(scope="module")
def browser():
    needs(shutil.which("chromium"), "needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture(scope="module")
def tab(browser, atlas):
    """One page for all tests, as loading it is most of their cost."""
    page, faults = browser.new_page(has_touch=True), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on(
        "request", lambda request: request.is_navigation_request() or faults.append(request.url)
    )
    page.goto(atlas.gallery.as_uri())
    page.wait_for_selector("body[data-ready]")
    return page, faults


@pytest.fixture
def visit(tab, atlas):
    page, faults = tab

    def go(address, width=1300):
        page.set_viewport_size({"width": width, "height": 900})
        page.evaluate(
            """address => new Promise(done => {
                history.replaceState(null, "", "#-");
                addEventListener("hashchange", done, {once: true});
                location.hash = address;
            }).then(() => {})""",
            address,
        )
        page.click("#zoom-all")
        page.evaluate("scrollTo(0, 0)")
        return page

    yield go
    assert not faults


def pixel_of(page, lat, lon, bounds=COARSE.bounds):
    west, south, east, north = bounds
    box = page.locator("#map").bounding_box()
    x, y = (lon - west) / (east - west), (north - lat) / (north - south)
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def hover(page, *place):
    page.mouse.move(*pixel_of(page, *place))
    return page.locator("#readout .cell").first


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
    raster = Raster.open(atlas.map_path(name))
    row = np.flatnonzero(np.isclose(raster.grid.lats, lat)).item()
    col = np.flatnonzero(np.isclose(raster.grid.lons % 360, lon % 360)).item()
    return raster.read(band)[row, col]


def figure(cell, kind):
    return float(cell.locator(f".{kind}").text_content())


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
        ("a=fiji&b=noise", -174.5, COARSE.bounds),
    ):
        cell = hover(visit(address), -15.5, lon, bounds)
        assert cell.locator(".place").text_content() == "15.5° S, 174.5° W"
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
    assert page.url.endswith("#a=quarter&b=small&mode=swipe&stretch=1")


def test_blink_flips_by_itself_and_by_hand(visit):
    page = visit("a=quarter&b=small")
    page.get_by_label("Blink").check()
    page.wait_for_selector("#name-a:text-is('small')")
    seen = {}
    for _ in range(2):
        page.click("#flip")
        seen[page.text_content("#name-a")] = colour_at(page, -45, -95)
    assert seen["quarter"] == near(WATER) and seen["small"] != near(WATER)


def test_switches(visit):
    page = visit("a=quarter")
    for label, colour in (
        ("Error", RAMPS["diverging"][0]),
        ("Answer mass", RAMPS["sequential"][1]),
        ("Probability", WATER),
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


def test_zoom_keeps_the_place_under_the_pointer_and_a_drag_pans(visit):
    page = visit("a=noise")
    place = hover(page, 45, -75).locator(".place")
    page.mouse.wheel(0, -300)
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
    page.get_by_role("button", name="Show noise").press("Enter")
    for key in ("+", "ArrowUp", "ArrowLeft", "ArrowLeft"):
        page.keyboard.press(key)
    assert page.locator(".cell h3, .place").all_text_contents() == ["noise", "15° N, 15° W"]
    expect(page.locator("#map")).to_have_class("zoomed")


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


def test_scores_sort_by_number_with_the_missing_last(visit):
    page = visit("a=quarter")
    for order in (["80.0%", "70.0%", "9.5%", "–"], ["9.5%", "70.0%", "80.0%", "–"]):
        page.get_by_role("button", name="Accuracy").press("Enter")
        assert page.locator("tbody td:nth-child(3)").all_text_contents() == order


def test_on_a_phone_nothing_overflows_and_a_tap_reads_a_cell(visit):
    page = visit("a=noise&b=hostile", width=340)
    page.get_by_role("slider").press("End")
    page.touchscreen.tap(*pixel_of(page, -25, 135))
    assert page.locator(".place").all_text_contents() == ["25° S, 135° E"] * 2
    page.locator("summary").last.click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_a_pinch_zooms(visit):
    page = visit("a=noise", width=340)
    x, y = pixel_of(page, 0, 0)
    touch = page.context.new_cdp_session(page)
    for kind, apart in (("touchStart", 30), ("touchMove", 60), ("touchMove", 90), ("touchEnd", 0)):
        fingers = [{"x": x + side * apart, "y": y} for side in (-1, 1) if apart]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert hover(page, 3, 135).locator(".place").text_content() == "5° N, 45° E"


def test_a_first_map_that_would_look_blank_opens_stretched_and_without_scores(browser, tmp_path):
    atlas = Atlas(tmp_path)
    paint_map(atlas, "small", 0.96 + 0.03 * north_east())
    assert build_report(atlas).sheet.name == "contact-sheet-stretched.png"
    page = browser.new_page()
    page.goto(atlas.gallery.as_uri())
    expect(page.get_by_label("Stretch")).to_be_checked()
    assert colour_at(page, -45, -95) == near(WATER)
    assert page.locator("table").count() == page.get_by_label("Error").count() == 0


def test_real_scores_show_shares_and_keep_each_region_to_itself(browser, tmp_path):
    atlas = Atlas(tmp_path)
    status = np.where(north_east() > 0, Status.INFERRED, Status.MEASURED)
    paint_map(atlas, "fiji", noise(FIJI), FIJI)
    paint_map(atlas, "adaptive", north_east() * 0, status=status, position=1)
    paint_map(atlas, "dry", north_east() * 0 + 1, position=2)
    score_atlas(atlas, AnalysisSettings())
    write_gallery(atlas, read_contents(atlas), [])
    page = browser.new_page()
    page.goto(atlas.gallery.as_uri())
    headings = page.locator("thead th").all_text_contents()
    rows = [
        dict(zip(headings, row.locator("th, td").all_text_contents(), strict=True))
        for row in page.locator("tbody tr").all()
    ]
    assert [(row["Rank"], row["Map"], row["Region"], row["Inferred"]) for row in rows] == [
        ("1", "adaptive", "the globe", "25.0%"),
        ("2", "dry", "the globe", "0.0%"),
        ("1", "fiji", "170,-20,190,-10", "0.0%"),
    ]
    assert rows[0]["Best baseline"] == "76.5%"
    expect(page.locator("#scores")).to_contain_text("only against those with the same region")
