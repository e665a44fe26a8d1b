"""What `make test-lowest` adds to the suite's quicker tests: the whole way, as a user goes it."""

import json

import pytest

from blind_earth import open_map
from tests.support.programs import blind_earth


def test_the_command_draws_scores_and_reports_with_its_own_server_and_workers(server, tmp_path):
    model = "compatible:x", "--base-url", server.url, "--name", "m"
    done = blind_earth("draw", *model, "--step", 30, "--score", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Prefect" in done.stderr
    assert "Warning" not in done.stderr and "Traceback" not in done.stderr
    atlas = tmp_path / "atlas"
    drawn = open_map(atlas / "maps/m.tif").probability
    assert drawn.sel(lat=[15, -15], lon=45).values == pytest.approx([0.9, 0.2])
    (row,) = json.loads((atlas / "analysis/scores.json").read_text())
    assert row["coverage"] == pytest.approx(1)
    assert all((atlas / view).is_file() for view in ("index.html", "atlas.qgz", "maps/m.png"))
