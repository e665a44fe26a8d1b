import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blind_earth.answers.records import Status
from blind_earth.grid import Grid
from blind_earth.views.captions import remarks
from blind_earth.views.surface import Surface, picks
from tests.support.painted import COARSE, lattice, noise, paint_map


@given(st.integers(1, 500), st.integers(1, 40))
def test_each_block_is_stood_for_by_a_cell_of_its_own(length, stride):
    chosen = picks(length, stride)
    assert (chosen // stride).tolist() == list(range(-(-length // stride)))
    assert chosen[-1] < length


def test_thinning_keeps_true_values_across_windows(atlas):
    grid = Grid(0, 60, 0.1, 1100, 20)
    values = noise(grid).astype(np.float32)
    surface = Surface.read(paint_map(atlas, "tall", values, grid), 7)
    assert np.array_equal(surface.values, values[np.ix_(picks(1100, 7), picks(20, 7))])
    assert remarks(surface) == ["thinned to 1 cell in 7×7"]


def test_a_lattice_is_filled_from_the_nearest_answer_and_says_so(atlas):
    values = noise().astype(np.float32)
    surface = Surface.read(paint_map(atlas, "stopped", lattice(values, 3)))
    assert np.array_equal(surface.shown, np.kron(values[1::3, 1::3], np.ones((3, 3))))
    assert np.isnan(surface.values[0, 0])
    assert remarks(surface) == ["partial: 89% not asked, filled from the nearest answer"]


def test_the_nearest_answer_may_lie_across_the_antimeridian(atlas):
    values = np.full(COARSE.shape, np.nan)
    values[9, 0], values[9, 20] = 1, 0
    assert Surface.read(paint_map(atlas, "two", values)).shown[9, -1] == 1


def test_thinning_does_not_step_over_a_lattice(atlas):
    surface = Surface.read(paint_map(atlas, "stopped", lattice(np.ones(COARSE.shape), 4)), 2)
    assert np.isnan(surface.values).all()
    assert (surface.shown == 1).all()


def test_failures_and_refusals_stay_empty(atlas):
    values = lattice(noise(), 3)
    status = np.isfinite(values).astype(int)
    status[1, 1], status[10, 10] = Status.FAILED, Status.NEITHER
    values[1, 1] = values[10, 10] = np.nan
    shown = Surface.read(paint_map(atlas, "holes", values, status=status)).shown
    around_the_refusal = {(row, col) for row in (9, 10, 11) for col in (9, 10, 11)}
    assert set(map(tuple, np.argwhere(np.isnan(shown)))) == {(1, 1)} | around_the_refusal


def test_the_gaps_of_an_import_stay(atlas):
    surface = Surface.read(paint_map(atlas, "theirs", lattice(noise(), 3), kind="imported"))
    assert remarks(surface) == ["partial: 89% missing"]
    assert not surface.filled


@pytest.mark.parametrize("rows", [0, 20])
def test_an_interrupted_run_is_not_smeared_southwards(atlas, rows):
    grid = Grid.from_bbox(step=2)
    values = noise(grid)
    values[rows:] = np.nan
    assert not Surface.read(paint_map(atlas, "arctic", values, grid)).filled


def test_inferred_cells_are_said_however_few(atlas):
    status = np.ones(COARSE.shape)
    status[3, 3] = Status.INFERRED
    surface = Surface.read(paint_map(atlas, "adaptive", noise(), status=status))
    assert remarks(surface) == ["under 1% inferred from neighbours"]
