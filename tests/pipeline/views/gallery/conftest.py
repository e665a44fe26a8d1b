"""The gallery, driven from the disk in real Chromium, or in Firefox if GALLERY_BROWSER=firefox."""

import os
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from blind_earth.analysis.writing import score_atlas
from blind_earth.answers.records import Status
from blind_earth.atlas.folder import Atlas
from blind_earth.geography import natural_earth
from blind_earth.spec.experiment import AnalysisSettings
from blind_earth.spec.method import Method
from blind_earth.spec.question import Question
from tests.support.gallery import FIJI, FINE, QUESTIONS, paint_numbers_and_places, write_page
from tests.support.geographer import WORLD, knowing, paint_answers
from tests.support.painted import (
    COARSE,
    HOSTILE,
    lattice,
    noise,
    north_east,
    paint_layer,
    paint_map,
)
from tests.support.programs import needs
from tests.support.truths import box_file

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
]
QUIET_FIREFOX = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.update.enabled": False,
    "browser.safebrowsing.update.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "extensions.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
}


@pytest.fixture(scope="session")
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
    paint_answers(atlas, "world", knowing(WORLD, 0.9), WORLD.in_form("completion"), position=9)
    for step in (10, 2000, 300):
        title = f"A long title that many maps have in common, up to their last word: {step}"
        paint_map(
            atlas,
            f"step{step}",
            noise(seed=step),
            position=8,
            title=title,
            group="Run",
            checkpoint=step,
        )
    land = natural_earth.land(COARSE).reshape(COARSE.shape) * 1.0
    for at, values in enumerate([land, 1 - land], 1):
        edition = paint_map(atlas, f"edition{at}", values, position=10, created=f"202{at}")
        method = Method(model="hf:test/watched", question=Question(), edition=str(at))
        edition.copy(edition.path, edition.tags.model_copy(update={"method": method}))
    score_atlas(
        atlas,
        AnalysisSettings(),
        ["noise", "quarter", "small", "stopped", "fiji", "world", "edition1", "edition2"],
    )
    score_atlas(
        atlas, AnalysisSettings(truth=box_file(atlas.root / "t.json", 0, 0, 90, 60)), ["hostile"]
    )
    paint_layer(atlas, "probe", noise(), kind="fitted", group="Probes")
    Image.new("RGB", (31, 20)).save(chart := atlas.analysis / "chart.png")
    write_page(atlas, {chart: "chart"})
    return atlas


@pytest.fixture(scope="session")
def places_atlas(tmp_path_factory):
    atlas = Atlas(tmp_path_factory.mktemp("places"))
    paint_numbers_and_places(atlas)
    write_page(atlas)
    return atlas


@pytest.fixture(scope="package")
def browser():
    """Not for the whole session, as Playwright's event loop would be in the way of later tests."""
    name = os.environ.get("GALLERY_BROWSER", "chromium")
    path = shutil.which(name) or shutil.which(f"{name}-esr")
    needs(path, f"needs {name} on the PATH")
    with sync_playwright() as playwright:
        if name == "firefox":
            # This channel drives an ordinary Firefox, by WebDriver BiDi. Firefox 153 works with
            # Playwright 1.60, but lacks a command that 1.66 sends.
            yield playwright.firefox.launch(
                channel="moz-firefox", executable_path=path, firefox_user_prefs=QUIET_FIREFOX
            )
        else:
            yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def fingers(browser):
    if browser.browser_type.name != "chromium":
        pytest.skip("Playwright sends touches only to Chromium")


@pytest.fixture(scope="package")
def tab(browser):
    """One page for all tests, as loading it is most of their cost."""
    page, faults = browser.new_page(has_touch=True), []
    page.set_default_timeout(20_000)
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on(
        "request",
        lambda request: (
            request.url.startswith("data:")
            or request.is_navigation_request()
            or faults.append(request.url)
        ),
    )
    return page, faults


@pytest.fixture
def visit(tab, atlas):
    page, faults = tab
    faults.clear()

    def go(address, width=1300, height=900, atlas=atlas):
        if page.url.partition("#")[0] != atlas.gallery.as_uri():
            page.goto(atlas.gallery.as_uri())
            page.wait_for_selector("body[data-ready]")
        page.set_viewport_size({"width": width, "height": height})
        page.mouse.move(0, 0)
        page.evaluate(
            """address => new Promise(done => {
                history.replaceState(null, "", "#-");
                addEventListener("hashchange", done, {once: true});
                location.hash = address;
            }).then(() => {})""",
            address,
        )
        page.evaluate("scrollTo(0, 0)")
        return page

    yield go
    assert not faults
