import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from benchmarks.replay import Replay, answers_at, island
from blind_earth import Experiment, open_map
from blind_earth.commands.draw import draw_experiment
from blind_earth.drawing.adaptive import Check, Refinement
from blind_earth.grid import MICRO, Grid
from blind_earth.progress import Progress
from blind_earth.spec.question import Question
from tests.support.server import StandIn


def refined(grid, p_land):
    def read(cells):
        points = grid.points(cells)
        return answers_at(points, p_land(points.lat / MICRO, points.lon / MICRO))

    refinement = Refinement(grid, Question().answer_kind, read)
    return refinement, list(refinement.rounds())


def replay(out, **fields):
    experiment = Experiment(models="hf:x", out=out, report=False, **fields)
    return draw_experiment(experiment, Progress(), opener=Replay().opener).maps[0]


@given(st.integers(1, 30), st.integers(1, 90), st.integers(-180, 179))
def test_every_cell_is_asked_once_or_inferred(rows, cols, west):
    grid = Grid(west, 60, 4, rows, cols)
    refinement, rounds = refined(grid, island)
    cells = np.concatenate([*rounds, np.flatnonzero(refinement.inferred)])
    assert sorted(cells) == list(range(grid.size))


def test_doubt_crosses_the_antimeridian():
    grid = Grid.from_bbox()
    # Only the last columns say Land, so only the wrap can make the first column doubtful.
    refinement, _ = refined(grid, lambda lat, lon: np.where(lon > 170, 0.99, 0.01))
    assert not refinement.inferred[:, 0].any()
    assert refinement.inferred[:, 91].all()


def test_unsure_answers_are_refined_and_the_most_doubtful_come_first():
    grid = Grid.from_bbox()
    refinement, rounds = refined(grid, lambda lat, lon: 0.51 + np.abs(lat) / 200)
    assert not refinement.inferred[40:50].any()
    assert refinement.inferred[:10].any()
    assert (np.diff(np.abs(grid.points(rounds[-1]).lat)) >= 0).all()


def test_the_interval_is_wilsons():
    check, reference = Check.of(200, 197), binomtest(197, 200).proportion_ci(method="wilson")
    assert (check.low, check.high) == pytest.approx(tuple(reference))


def test_an_adaptive_map_is_cheap_honest_and_completed_for_the_rest(client, tmp_path):
    first = replay(tmp_path, adaptive=True)
    sketch = open_map(first.path)
    assert first.asked == first.cells["measured"] < 0.2 * 16200
    assert "200 had the right answer" in first.remarks[-1]
    assert replay(tmp_path, adaptive=True).asked == 0
    whole = replay(tmp_path)
    assert whole.asked == first.cells["inferred"] == int((sketch.status == 3).sum())
    exact = open_map(whole.path)
    assert ((sketch.probability > 0.5) == (exact.probability > 0.5)).mean() > 0.999
    assert sketch.answer_mass.where(sketch.status == 3).isnull().all()


def test_stored_answers_change_no_choice_but_beat_inferred_ones(client, tmp_path):
    fresh = open_map(replay(tmp_path / "fresh", adaptive=True).path)
    replay(tmp_path / "used", grid={"step": 6})
    used = open_map(replay(tmp_path / "used", adaptive=True).path)
    stored = np.zeros(fresh.status.shape, bool)
    stored[1::3, 1::3] = True
    assert (used.status.values[stored] == 1).all()
    for band in ("status", "probability"):
        np.testing.assert_array_equal(used[band].values[~stored], fresh[band].values[~stored])


def test_inferred_cells_stay_with_answers_that_the_ledger_lacks(draw, server):
    server.handler = StandIn(lambda *_: 0.99)
    draw("--name", "m", "--adaptive")
    before = open_map("atlas/maps/m.tif")
    Path("atlas/answers.sqlite").unlink()
    assert draw("--name", "m", "--adaptive", "--max-requests", 8).status == 3
    assert open_map("atlas/maps/m.tif").equals(before) and (before.status == 3).any()


def test_sampling_is_adaptive_too_and_scores_count_the_inferred(draw, cli, server):
    server.handler = StandIn(lambda lat, lon: float(lat > 0), logprobs=False)
    assert draw("--name", "m", "--step", 20, "--adaptive").status == 0
    dataset = open_map("atlas/maps/m.tif")
    assert (dataset.probability == (dataset.lat > 0)).all()
    (score,) = json.loads(cli("score", "atlas", "--json", "--no-report").out)
    assert score["inferred"] == int((dataset.status == 3).sum()) > 40
