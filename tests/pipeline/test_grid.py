import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blind_earth.errors import InputError
from blind_earth.grid import GLOBE, Grid, Points
from blind_earth.survey import tiles


@st.composite
def grids(draw):
    step = draw(st.sampled_from([0.001, 0.1, 0.25, 1 / 3, 1, 2, 4.5]))
    rows, cols = draw(st.integers(1, 19)), draw(st.integers(1, 70))
    west, south = draw(st.integers(-180, 179)), draw(st.integers(-90, 0))
    east = west + cols * step
    return Grid.from_bbox((west, south, east - 360 * (east > 180), south + rows * step), step)


def test_the_default_is_the_globe_at_two_degrees():
    grid = Grid.from_bbox()
    assert grid.shape == (90, 180)
    assert list(grid.points([0, grid.size - 1])) == [(89, -179), (-89, 179)]
    assert Grid.from_bbox(GLOBE, 4).bounds == GLOBE


def test_a_box_across_the_antimeridian_is_one_raster():
    grid = Grid.from_bbox((170, -20, -170, 0), 10)
    assert grid.bounds == (170, -20, 190, 0)
    assert list(grid.points([0, 1])) == [(-5, 175), (-5, -175)]


def test_a_third_of_a_degree_may_be_typed_short():
    assert Grid.from_bbox(GLOBE, 0.3333333) == Grid.from_bbox(GLOBE, 1 / 3)


@given(grids(), st.integers(1, 50), st.sampled_from([tiles.by_rows, tiles.coarse_to_fine]))
def test_tiles_cover_a_grid_exactly_once(grid, size, order):
    queue = tiles.TileQueue(tiles.Tile(cells, np.ones_like(cells)) for cells in order(grid))
    cut = list(iter(lambda: queue.take(size), None))
    assert all(0 < len(tile) <= size for tile in cut)
    assert sorted(np.concatenate([tile.cells for tile in cut])) == list(range(grid.size))


@given(grids())
def test_each_centre_lies_in_its_own_cell(grid):
    cells = np.arange(grid.size)
    points = grid.points(cells)
    assert (grid.cells(points) == cells).all()
    assert all(-180 < lon <= 180 for _, lon in points)


def test_edges_belong_to_the_grid_and_the_outside_does_not():
    grid = Grid.from_bbox((0, 0, 4, 4), 2)
    assert grid.cells(Points.from_degrees([4, 0, 5, 1], [0, 4, 1, -1])).tolist() == [0, 3, -1, -1]


@pytest.mark.parametrize(("step", "shared"), [(6, 1800), (10, 648), (4, 0)])
def test_grids_share_points_at_odd_ratios(step, shared):
    fine, coarse = Grid.from_bbox(), Grid.from_bbox(GLOBE, step)
    both = set(fine.points(range(fine.size))) & set(coarse.points(range(coarse.size)))
    assert len(both) == shared


def test_area_is_clipped_at_a_pole():
    assert Grid(-181, 91, 2, 91, 180).row_areas.sum() == pytest.approx(2)


@pytest.mark.parametrize(
    ("bbox", "step", "message"),
    [
        (GLOBE, 7, "7 does not divide.*--step 6 or 9"),
        (GLOBE, 0, "0 is no cell size"),
        (GLOBE, float("nan"), "nan is no cell size"),
        (GLOBE, 1e9, "does not divide"),
        (GLOBE, 0.01, "648,000,000 cells"),
        ((0, 10, 10, 0), 2, "upside down"),
        ((0, 0, 0, 10), 2, "no width"),
        ((0, 0, 10, 100), 2, "passes a pole"),
        ((0, 0, float("inf"), 10), 2, "not four numbers"),
    ],
)
def test_bad_grids_are_refused(bbox, step, message):
    with pytest.raises(InputError, match=message):
        Grid.from_bbox(bbox, step)
