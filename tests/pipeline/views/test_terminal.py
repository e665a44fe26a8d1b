import subprocess
import sys

import numpy as np
import pytest

from blind_earth.grid import Grid
from blind_earth.views.contents import Item
from blind_earth.views.terminal import terminal_picture
from tests.support.painted import COARSE, HOSTILE, north_east, paint_map


def lines(raster, width=36, colour=False):
    return terminal_picture(Item.of(raster), width, colour).plain.split("\n")


@pytest.mark.parametrize("step", [10, 0.3])
def test_north_is_up_and_east_is_right(atlas, step):
    grid = Grid.from_bbox(step=step)
    *picture, caption = lines(paint_map(atlas, "quarter", north_east(grid), grid))
    assert picture[:4] == ["." * 18 + "#" * 18] * 4
    assert picture[5:] == ["." * 36] * 4
    assert caption == "quarter: P(Land) 0 .:-=+*%# 1"


def test_a_map_that_would_look_blank_is_stretched_and_labelled(atlas):
    *picture, caption = lines(paint_map(atlas, "small", 0.96 + 0.03 * north_east()))
    assert picture[0] == "." * 18 + "#" * 18
    assert caption == "small: P(Land) 0.960 .:-=+*%# 0.990, stretched"


def test_in_colour_a_character_holds_two_cells(atlas):
    picture = terminal_picture(Item.of(paint_map(atlas, "quarter", north_east())), 36, True)
    on_the_equator = next(span.style for span in picture.spans if span.start == 4 * 37 + 30)
    assert (on_the_equator.color.name, on_the_equator.bgcolor.name) == ("#f7e3a1", "#0c2747")


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("box", [(0, 0, 1, 1), (0, -90, 1, 90), (-180, 0, 180, 1)])
def test_any_shape_fits(atlas, box, colour):
    grid = Grid.from_bbox(box, 1)
    *picture, _ = lines(paint_map(atlas, "odd", np.ones(grid.shape), grid), 40, colour)
    assert 1 <= len(picture) <= 10
    assert all(1 <= len(line) <= 40 for line in picture)


def test_an_empty_map_with_a_hostile_title(atlas):
    *picture, caption = lines(
        paint_map(atlas, "none", np.full(COARSE.shape, np.nan), title=HOSTILE)
    )
    assert not "".join(picture).strip()
    assert "[bold]" in caption and "\x1b" not in caption
    assert caption.endswith("no values; partial: 100% not asked")


def test_matplotlib_is_not_imported():
    code = "import sys, blind_earth.views.terminal; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
