"""A model that takes long shows its progress, and the whole globe if it is stopped."""

import threading
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.replay import Replay
from blind_earth import Experiment, StoppedError
from blind_earth.atlas.maps import Map
from blind_earth.commands.draw import draw_experiment
from blind_earth.drawing.tiles import rows_coarse_to_fine
from blind_earth.errors import ModelError
from blind_earth.grid import Grid
from blind_earth.progress import Activity, Progress
from blind_earth.views.surface import Surface
from blind_earth_flows.cli import progress as terminal

SEEN = threading.Event()


@dataclass
class Stopping(Replay):
    allowed: object = ()
    traits = replace(Replay.traits, order="rows, coarse to fine")

    def ask(self, method, pins, points, *more):
        if points.lat[0] not in self.allowed:
            raise ModelError("Enough.")
        return super().ask(method, pins, points, *more)


class Reporting(Replay):
    def ask(self, method, pins, points, draws, context):
        context.report(Activity(cells=3.5, cells_a_second=0.25))
        assert SEEN.wait(60)
        return super().ask(method, pins, points, draws, context)

    def advise(self, method, pins, cells):
        return [f"{cells} cells to go."]


def drawn(model, progress, out, step):
    experiment = Experiment(models="hf:x", report=False, out=out, grid={"step": step})
    return draw_experiment(experiment, progress, opener=model.opener)


@given(st.integers(1, 180), st.integers(1, 200))
def test_rows_come_whole_once_each_and_any_first_few_span_the_grid(rows, cols):
    grid = Grid.from_bbox((0, 0, cols / 2, rows / 2), 0.5)
    cells = np.concatenate(list(rows_coarse_to_fine(grid))).reshape(rows, cols)
    order = cells[:, 0] // cols
    assert (cells == order[:, None] * cols + np.arange(cols)).all()
    assert sorted(order) == list(range(rows))
    for count in range(1, rows):
        assert np.diff([-1, *sorted(order[:count]), rows]).max() <= 2 * rows / count + 2


@pytest.mark.parametrize(("step", "rows"), [(10, 4), (2, 8)])
def test_a_map_that_stops_early_shows_the_whole_globe(client, tmp_path, step, rows):
    grid = Grid.from_bbox(step=step)
    allowed = grid.points(np.concatenate(list(rows_coarse_to_fine(grid)))[: rows * grid.cols]).lat
    with pytest.raises(StoppedError) as stop:
        drawn(Stopping(tile_cells=grid.cols, allowed=allowed), Progress(), tmp_path, step)
    surface = Surface.read(Map.open(stop.value.drawing.maps[0].path))
    assert np.isnan(surface.values).mean() > 0.7
    assert not np.isnan(surface.shown).any()


def test_what_a_worker_reports_reaches_the_driver_while_its_tile_runs(client, tmp_path):
    class Watching(Progress):
        def observe(self, activities):
            seen.append(activities)
            if activities:
                SEEN.set()

        def warn(self, text):
            told.append(text)

    seen, told = [], []
    drawn(Reporting(), Watching(), tmp_path, 30)
    assert [Activity(3.5, 0.25)] in seen
    assert seen[-1] == []
    assert told == ["72 cells to go."]


def test_the_terminal_gives_the_download_and_the_time_left_before_any_tile_is_back(
    monkeypatch, capsys
):
    monkeypatch.setattr(terminal, "LOG_SECONDS", -1)
    progress = terminal.TerminalProgress()
    progress.start("m", 40, 650)
    progress.observe([Activity(downloaded=4 * 10**9, download_size=16 * 10**9)])
    progress.observe([Activity(4, 0.5), Activity(6, 0.5)])
    assert capsys.readouterr().err.splitlines() == [
        "m: 40 of 650",
        "m: downloading, 4.0 of 16.0 GB",
        "m: 50 of 650, 10 minutes left",
    ]


def test_an_early_slow_estimate_gives_way_to_the_measured_speed(monkeypatch, capsys):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(terminal, "time", clock)
    progress = terminal.TerminalProgress()
    progress.start("m", 0, 600)
    progress.observe([Activity(0, 0.1)])
    clock.monotonic = lambda: 20
    progress.advance(200)
    progress.observe([])
    assert capsys.readouterr().err == "m: 200 of 600, 40 seconds left\n"


ASKED = []


class Counting(Replay):
    def ask(self, method, pins, points, draws, context):
        ASKED.append((len(points), context.slot.threads))
        return super().ask(method, pins, points, draws, context)


@pytest.mark.parametrize(
    ("tile_cells", "expected"), [(90, [(72, 2)]), (60, [(36, 1)] * 2), (12, [(12, 1)] * 6)]
)
def test_a_small_map_keeps_every_core_busy(client, tmp_path, tile_cells, expected):
    ASKED.clear()
    drawn(Counting(tile_cells=tile_cells), Progress(), tmp_path, 30)
    assert expected == ASKED
