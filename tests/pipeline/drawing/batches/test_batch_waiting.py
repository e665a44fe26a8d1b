"""Open batches: waiting for them, cancelling them, and collecting them in another run."""

import itertools
import json
import os
import random
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from blind_earth import Experiment, StoppedError, open_map
from blind_earth.atlas.folder import Atlas
from blind_earth.commands.cancel import cancel
from blind_earth.commands.draw import WaitingError, draw_experiment
from blind_earth.drawing import batching
from blind_earth.drawing.batching import wait
from blind_earth.ledger.ledger import Ledger
from blind_earth.progress import Progress
from tests.support.batches import (
    EACH,
    LEDGER,
    assert_whole_and_paid_once,
    both,
    end_batches,
)
from tests.support.processes import started
from tests.support.server import refusal


def test_a_wait_lasts_until_the_pause_is_over(batch, server):
    batch("--no-wait", status=3)
    end_batches(server)
    with Ledger(LEDGER) as ledger:
        paused = ledger.batches()[0].changed(due=time.time() + 0.2)
    wait([paused], batching.Batching(), Progress())
    assert time.time() >= paused.due


@both
def test_a_batch_outlives_its_command_and_holds_its_cells(batch, cli, server, provider, tmp_path):
    store, server.paused = ("--store", tmp_path / "store"), True
    assert "waits for batches" in batch("--no-wait", *store, provider=provider, status=3).err
    (first,) = server.batches
    assert f"Open batch {first} of m: 5 cells" in cli("list").out
    batch("--no-wait", provider=provider, status=3)
    assert "13 of 18 cells" in batch(*store, provider=provider, tier="standard", status=3).out
    assert "cancel" in cli("remove", "m", "--answers", "--yes").err
    server.paused = False
    batch(*store, "--out", "elsewhere", provider=provider)
    assert_whole_and_paid_once(server, "elsewhere")
    assert len(server.batches) == 1


def test_any_run_collects_and_the_atlas_is_free_while_one_waits(batch, draw, server):
    batch("--no-wait", status=3)
    for _ in range(2):
        other = draw("--step", 180)
    assert "Collected batch" in other.err
    batch("--no-wait", status=3)
    preflight = sum(one.body["model"] == "m" for one in server.requests)
    assert json.loads(open_map("m").attrs["tags"])["cost"] == pytest.approx(EACH * (preflight + 5))
    for _ in range(2):
        draw("--step", 180)
    assert open_map("m").probability.notnull().all()
    locked = []

    def try_the_lock(moment):
        if moment == "before GET batches/id":
            try:
                with Atlas(Path("atlas")).lock():
                    locked.append(False)
            except StoppedError:
                locked.append(True)

    server.hook = try_the_lock
    batch("--samples", 3, "--mode", "sample")
    assert locked == [False, False, True], "only while it collects"


@both
def test_cancel_keeps_what_was_answered(batch, cli, server, provider):
    server.hook = lambda moment: setattr(server, "paused", len(server.batches) == 2)
    for _ in range(3):
        batch("--no-wait", provider=provider, status=3)
    assert "Ended batch" in cli("cancel").out
    assert open_map("m").samples.sum() == len(server.billed) == 10 + 13
    assert "Open" not in cli("list").out and server.files == {}
    assert "No batch is open" in cli("cancel").out
    batch(provider=provider)
    assert_whole_and_paid_once(server)


def test_a_batch_that_is_cancelled_elsewhere_is_not_sent_again(batch, server):
    server.hook = lambda moment: (
        [one.update(cancelled=True) for one in server.batches.values()] and None
    )
    assert "was cancelled" in batch(status=3).err
    assert len(server.batches) == 1


def test_a_ledger_sends_no_key_to_an_address_of_its_own_choice(batch, cli, server, monkeypatch):
    batch("--no-wait", status=3)
    monkeypatch.setenv("OPENAI_API_KEY", "another-persons-0123456789")
    server.calls.clear()
    assert "another OPENAI_API_KEY" in cli("cancel").err
    assert server.calls == []


def test_a_waiting_edition_is_finished_before_the_next(batch, server, client):
    model = {"id": "openai:m", "base_url": server.url, "tier": "batch", "price": [1, 1]}
    fields = {"models": [model], "grid": {"step": 90}, "report": False, "wait": False}
    with pytest.raises(WaitingError):
        draw_experiment(Experiment(**fields | {"grid": {"step": 60}}, edition="other"), Progress())
    for day in range(1, 9):
        with suppress(WaitingError):
            model.update(title=f"Day {day}", note=f"Edited on day {day}", price=[day, 1])
            experiment = Experiment(**fields, edition=f"day{day}")
            drawing = draw_experiment(experiment, Progress(), resume_edition=True)
            break
    assert day > 1 and [("day1" in one.name, one.verdict) for one in drawing.drift] == [
        (True, "first edition")
    ]


def test_cancel_stops_a_waiting_run_whose_batch_has_just_ended(batch, server, monkeypatch):
    def cancelling(batches, batching, progress):
        wait(batches, batching, progress)
        cancel(Atlas(Path("atlas")), None, Progress())

    monkeypatch.setattr(sys.modules["blind_earth.commands.draw"], "wait", cancelling)
    assert "was cancelled" in batch(status=3).err
    assert len(server.batches) == 1


@pytest.mark.parametrize("again", [False, True])
def test_only_a_cancel_during_the_wait_stops_a_run(batch, server, monkeypatch, again):
    def cancelling(batches, batching, progress):
        server.paused = False
        if again:
            cancel(Atlas(Path("atlas")), None, Progress())
        wait(batches, batching, progress)

    server.paused = True
    batch("--no-wait", status=3)
    server.hook = lambda now: refusal(400, "no") if now == "before POST batches/id/cancel" else None
    assert cancel(Atlas(Path("atlas")), None, Progress()).left
    server.hook = lambda now: None
    monkeypatch.setattr(sys.modules["blind_earth.commands.draw"], "wait", cancelling)
    assert ("was cancelled" in batch(status=3 if again else 0).err) == again
    assert len(server.batches) == (1 if again else 2)


KILLED = """
import sys
from blind_earth.drawing import batching
from blind_earth_flows.cli import main
batching.FIRST_POLL = batching.LISTED_WITHIN = 0.01
sys.exit(main())
"""


@pytest.mark.parametrize(
    ("provider", "kills"),
    [("openai", 0), *(pytest.param(p, 3, marks=pytest.mark.slow) for p in ("openai", "anthropic"))],
)
def test_a_driver_that_is_killed_pays_for_no_cell_twice(batch, server, provider, kills, tmp_path):
    store = "--store", tmp_path / "store"
    batch("--no-wait", *store, provider=provider, status=3)
    model = f"{provider}:m", "--base-url", server.url, "--mode", "sample", "--samples", 2
    flags = "--step", 60, "--name", "m", "--price", "1000,0", "--budget", 500, "--tier", "batch"
    moments = random.Random(provider)
    for number, calls in enumerate([None, *(moments.randrange(1, 9) for _ in range(kills))]):
        command = "draw", *model, *flags, *store, "--out", number, "--no-prefect", "--no-report"
        with started(sys.executable, "-c", KILLED, *command, cwd=tmp_path) as run:
            counter = itertools.count(1)

            def kill(moment, calls=calls, counter=counter, run=run):
                if next(counter) == calls or (not calls and moment == "after POST batches"):
                    os.kill(run.pid, signal.SIGKILL)

            server.hook = kill
            assert run.wait(90) in ([-signal.SIGKILL] + [0] * bool(calls)), run.output()
    server.hook = lambda moment: None
    batch(*store, "--out", "last", provider=provider)
    assert_whole_and_paid_once(server, "last")
    assert server.files == {}


@both
def test_cancel_reaches_the_provider_while_another_run_has_the_atlas(batch, server, provider):
    server.paused = True
    batch("--no-wait", provider=provider, status=3)
    with Atlas(Path("atlas")).lock(), ThreadPoolExecutor() as other:
        done = other.submit(cancel, Atlas(Path("atlas")), None, Progress()).result()
    assert (len(done.ended), done.left, done.is_collected) == (1, [], False)
    assert [one.get("cancelled") for one in server.batches.values()] == [True]
    server.paused = False
    batch(provider=provider)
    assert_whole_and_paid_once(server)
