from pathlib import Path

import matplotlib
import numpy as np
import pytest

from blind_earth.atlas.tags import Legend
from blind_earth.grid import Grid
from blind_earth.question import Question
from blind_earth.views import canvas
from blind_earth.views.colours import LAND, WATER, Scale, rgb
from blind_earth.views.panels import Panel, draw_picture, draw_sheet
from blind_earth.views.report import build_report
from blind_earth.views.surface import Surface
from tests.support.painted import (
    COARSE,
    HOSTILE,
    lattice,
    noise,
    north_east,
    paint_layer,
    paint_map,
)


@pytest.fixture
def written(monkeypatch):
    """Each text that is drawn, with its place."""
    found, draw = {}, canvas.Canvas.text

    def record(self, x, y, text, *style):
        found[text] = (y, x)
        assert x >= 0 and y <= len(self.pixels)
        assert x + canvas.text_width(text, style[0]) <= self.pixels.shape[1]
        draw(self, x, y, text, *style)

    monkeypatch.setattr(canvas.Canvas, "text", record)
    return found


def panel(raster, **options):
    return Panel.of(Surface.read(raster), **options)


def cut_out(picture, corner, size):
    """The map, found by the colour of its first cell."""
    top, left = np.argwhere((picture.pixels[..., :3] == rgb(corner)).all(axis=-1))[0]
    return picture.pixels[top : top + size[0], left : left + size[1]]


def test_every_cell_is_a_crisp_square_of_its_own_colour(atlas, written):
    values = noise()
    values[0, 0] = 0
    raster = paint_map(atlas, "noise", values)
    squares = Scale.of(raster.tags).paint(raster.read()).repeat(40, axis=0).repeat(40, axis=1)
    assert np.array_equal(cut_out(draw_picture(panel(raster)), WATER, (720, 1440)), squares)
    assert list(written) == ["noise", "0 Water", "P(Land)", "Land 1"]


def test_the_stretched_view_fills_the_ramp_and_gives_its_range(atlas, written):
    raster = paint_map(atlas, "small", 0.96 + 0.03 * north_east())
    pixels = cut_out(draw_picture(panel(raster, stretch=True)), WATER, (720, 1440))
    assert tuple(pixels[0, -1, :3]) == rgb(LAND)
    assert list(written) == ["small", "0.960", "P(Land), stretched", "0.990"]


def test_the_coastline_follows_a_box_across_the_antimeridian(atlas):
    grid = Grid.from_bbox((170, 60, -160, 75), 1)
    picture = draw_picture(panel(paint_map(atlas, "bering", np.zeros(grid.shape), grid)), True)
    red = cut_out(picture, WATER, (720, 1440))[..., 0] > 150

    def coast_near(lat, lon):
        row, col = round((75 - lat) * 48), round((lon - 170) * 48)
        return red[row - 8 : row + 8, col - 8 : col + 8].any()

    assert coast_near(66.08, 360 - 169.7)  # Cape Dezhnev
    assert not coast_near(73, 360 - 169.7)


def test_a_filled_map_says_so(atlas, written):
    draw_picture(panel(paint_map(atlas, "stopped", lattice(noise(), 3))))
    assert "Partial: 89% not asked, filled from the nearest answer" in written


def test_a_ladder_reads_left_to_right_in_one_row(atlas, written):
    raster = paint_map(atlas, "any", noise())
    groups = {"a": "First", "b": "First", "1B": "Ladder", "7B": "Ladder", "70B": "Ladder"}
    draw_sheet([panel(raster, title=title, group=group) for title, group in groups.items()])
    assert sorted(groups, key=written.get) == list(groups)
    assert written["b"][0] < written["Ladder"][0] < written["1B"][0] == written["70B"][0]


def test_hostile_and_endless_titles_are_text_and_stay_on_the_sheet(atlas, written):
    raster = paint_map(atlas, "any", noise())
    draw_sheet([panel(raster, title=title) for title in ("$\\frac{$", HOSTILE, "W" * 5000)])
    assert "$\\frac{$" in written
    assert any(text.endswith("W…") for text in written)


def test_all_classes_are_named_and_a_fitted_layer_is_marked(atlas, written):
    names = {n: f"Expert {n}" for n in range(128)}
    values = np.arange(COARSE.size).reshape(COARSE.shape) % 128
    legend = Legend(ramp="classes", classes=names)
    draw_sheet([panel(paint_layer(atlas, "lead", values, kind="fitted", legend=legend))])
    assert {*names.values(), "Fitted to the truth"} <= set(written)


def test_letters_that_no_font_has_are_reported_until_one_is_installed(atlas, monkeypatch):
    def with_fonts(*names):
        folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
        monkeypatch.setattr(canvas, "_system_fonts", lambda: [str(folder / name) for name in names])
        canvas._family_for.cache_clear()
        canvas.text_width.cache_clear()
        return build_report(atlas).warnings, (atlas.maps / "kana.png").read_bytes()

    paint_map(atlas, "kana", noise(), question=Question(labels=("の", "b")))
    (warning,), boxes = with_fonts()
    assert "No installed font has の" in warning
    warnings, letters = with_fonts("STIXGeneral.ttf")
    assert not warnings and letters != boxes
