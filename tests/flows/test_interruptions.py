"""The real command, with its own workers and Prefect server, ended in every way."""

import os
import random
import resource
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from benchmarks.replay import island
from blind_earth import open_map
from blind_earth.atlas.ledger import Ledger
from tests.support.processes import files_holding, started, wait_for
from tests.support.programs import BLIND_EARTH, blind_earth
from tests.support.server import StandIn

KEY = "sk-planted-7f3a9c1e5b2d4680"


def arguments(server, *flags):
    server.handler = StandIn(island)
    model = ["compatible:x", "--base-url", server.url, "--concurrency", 4]
    return ["draw", *model, "--step", 10, "--name", "m", "--no-report", *flags]


def assert_is_the_island(folder):
    drawn = open_map(folder / "atlas/maps/m.tif").probability
    assert abs(drawn - island(drawn.lat, drawn.lon)).max(skipna=False) < 1e-6


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_flow_writes_its_partial_map_and_leaves_nothing(server, tmp_path, how):
    # As Windows PowerShell saves it, which Prefect's own reader of .env cannot read.
    (tmp_path / ".env").write_text(f"MY_KEY={KEY}\r\n", encoding="utf-16")
    command = arguments(server, "--api-key-env", "MY_KEY")
    env = {"PREFECT_HOME": str(tmp_path / "users-own-prefect")}
    server.latency = 0.2
    with started(BLIND_EARTH, *command, cwd=tmp_path, env=env) as run:
        wait_for(lambda: len(server.requests) > 40 or run.poll() is not None)
        (os.killpg if how == signal.SIGINT else os.kill)(run.pid, how)
        assert run.wait(60) == 130, run.output()
        assert "Traceback" not in run.output()
        assert "same command resumes" in run.output()
        wait_for(lambda: not run.survivors(), 10)
    assert 20 < open_map(tmp_path / "atlas/maps/m.tif").probability.count() < 648
    assert server.requests[-1].headers["authorization"] == f"Bearer {KEY}"
    assert files_holding(KEY, tmp_path / "atlas", os.environ["BLIND_EARTH_HOME"]) == []
    assert not (tmp_path / "users-own-prefect").exists()


def test_a_driver_killed_at_random_moments_resumes_to_the_same_map(server, tmp_path):
    command = arguments(server, "--price", "1,1")
    server.latency, moments = 0.02, random.Random(6)
    for flags in ([], ["--no-prefect"], ["--no-prefect"]):
        moment = len(server.requests) + moments.randrange(1, 150)
        with started(BLIND_EARTH, *command, *flags, cwd=tmp_path) as run:
            wait_for(lambda: len(server.requests) >= moment)  # noqa: B023
            run.kill()
            wait_for(lambda: not run.survivors(), 30)
    server.latency = 0
    assert blind_earth(*command, "--no-prefect", cwd=tmp_path).returncode == 0
    assert_is_the_island(tmp_path)
    assert len(server.requests) <= 648 + 3 * 4 * 4 + 12
    with Ledger(tmp_path / "atlas/answers.sqlite") as ledger:
        assert ledger.spent(1).cost >= len(server.requests) * 41e-6


def test_a_full_disk_gives_a_clear_error_and_a_sound_ledger(server, tmp_path):
    command = [str(part) for part in arguments(server, "--no-prefect")]
    result = subprocess.run(
        [BLIND_EARTH, *command],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        # Writes past this size fail as on a full disk, with no need to mount one.
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000)),
    )
    assert result.returncode == 3
    assert "disk is full" in result.stderr
    assert "Traceback" not in result.stderr
    with closing(sqlite3.connect(tmp_path / "atlas/answers.sqlite")) as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        assert 0 < db.execute("SELECT count(*) FROM answers").fetchone()[0] < 648
    assert blind_earth(*command, cwd=tmp_path).returncode == 0
    assert_is_the_island(tmp_path)


def test_a_reader_that_leaves_changes_no_exit_status(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run(
        [BLIND_EARTH, "plan"], cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (result.returncode, result.stderr) == (0, b"")
