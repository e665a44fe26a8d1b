"""What spares a person's time: no server for nothing, one plan, and a dashboard."""

import re

import httpx
import pytest

from blind_earth.workflows import stages
from blind_earth_flows import server as prefect_server
from tests.support.processes import started, wait_for
from tests.support.programs import BLIND_EARTH


def test_a_draw_with_nothing_to_ask_plans_once_and_starts_no_server(draw, cli, server, monkeypatch):
    draw("--step", 90)
    plans, make_plan = [], stages.make_plan
    monkeypatch.setattr(stages, "make_plan", lambda *given: plans.append(1) or make_plan(*given))
    monkeypatch.setattr(prefect_server, "connect", lambda: pytest.fail("Prefect started"))
    done = cli("draw", "compatible:stand-in", "--base-url", server.url, "--step", 90, "--no-report")
    assert (done.status, plans) == (0, [1])


def test_a_profile_that_names_a_server_is_pointed_out(tmp_path, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path))
    assert prefect_server.advice_on_profile() is None
    (tmp_path / "profiles.toml").write_text(
        'active = "lab"\n[profiles.lab]\nPREFECT_API_URL = "http://me:secret@127.0.0.1:4200/api"'
    )
    assert prefect_server.advice_on_profile().endswith("PREFECT_API_URL=http://127.0.0.1:4200/api")
    monkeypatch.setenv("PREFECT_API_URL", "http://127.0.0.1:4200/api")
    assert prefect_server.advice_on_profile() is None


@pytest.mark.slow
def test_the_dashboard_is_served_on_loopback(server, tmp_path):
    server.latency = 0.5
    model = "compatible:x", "--base-url", server.url, "--concurrency", 1
    with started(BLIND_EARTH, "draw", *model, "--dashboard", "--no-prefect", cwd=tmp_path) as run:
        (link,) = wait_for(lambda: re.findall(r"dashboard: (\S+)", run.output()), 90)
        assert link.startswith("http://127.0.0.1:")
        assert "Bokeh" in httpx.get(link, trust_env=False, timeout=60).text
