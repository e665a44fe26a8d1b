"""What `make serve` starts: a real server and process worker, with the shipped prefect.yaml."""

import os
import shutil
import signal
import sys
from datetime import UTC, datetime

import httpx
import pytest

from tests.support.processes import files_holding, free_port, started, wait_for
from tests.support.programs import ROOT
from tests.support.server import StandIn, refusal

KEY = "sk-deployed-7f3a9c1e5b2d4680"


@pytest.fixture
def served(tmp_path):
    shutil.copy(ROOT / "prefect.yaml", tmp_path)
    port = free_port()
    env = {"BLIND_EARTH_HOME": str(tmp_path / "home"), "MY_KEY": KEY}
    command = (sys.executable, "-m", "blind_earth_flows.serve", "--port", port)
    with (
        started(*command, cwd=tmp_path, env=env) as serve,
        httpx.Client(base_url=f"http://127.0.0.1:{port}/api", trust_env=False, timeout=60) as api,
    ):
        wait_for(lambda: "Serving" in serve.output() or serve.poll() is not None)
        assert "Serving" in serve.output()
        yield serve, api


def run(api, deployment):
    def ask(method, path, **options):
        """A server whose database is busy answers 503, and Prefect's own client asks again."""
        reply = wait_for(
            lambda: (r := api.request(method, path, **options)).status_code != 503 and r
        )
        return reply.raise_for_status().json()

    found = ask("GET", f"/deployments/name/{deployment}")
    created = ask("POST", f"/deployments/{found['id']}/create_flow_run", json={})

    def ended():
        state = ask("GET", f"/flow_runs/{created['id']}")["state"]
        return state["type"] in ("COMPLETED", "FAILED", "CRASHED") and state

    state = wait_for(ended, every=0.5)
    return state, {"flow_runs": {"id": {"any_": [created["id"]]}}}


def test_the_deployments_keep_an_atlas_current_and_watch_for_drift(served, server, tmp_path):
    serve, api = served
    deployments = api.post("/deployments/filter", json={}).json()
    assert len(deployments) == 5
    assert sorted(one["name"] for one in deployments if one["schedules"]) == ["daily", "weekly"]
    assert all(one["global_concurrency_limit"]["limit"] == 1 for one in deployments)
    for one in deployments:
        # Or the test would depend on the time of day.
        api.post(f"/deployments/{one['id']}/pause_deployment").raise_for_status()

    def list_models(*names):
        entry = '  - {{id: "compatible:{0}", base_url: "{1}", api_key_env: MY_KEY}}\n'
        file = tmp_path / "data/experiments/living-atlas.yaml"
        file.parent.mkdir(parents=True, exist_ok=True)
        models = "".join(entry.format(name, server.url) for name in names)
        file.write_text(f"out: ../../atlas\ngrid: {{step: 30}}\nreport: false\nmodels:\n{models}")

    list_models("a")
    state, of_run = run(api, "keep-current/daily")
    assert state["type"] == "COMPLETED", state
    (drawn,) = (tmp_path / "atlas/maps").glob("*.tif")
    artifacts = {
        one["type"]: one["data"] for one in api.post("/artifacts/filter", json=of_run).json()
    }
    assert artifacts["progress"] == 100
    assert "72 of 72" in artifacts["table"]

    def tasks():
        return {task["name"] for task in api.post("/task_runs/filter", json=of_run).json()}

    wait_for(lambda: tasks() == {"plan", f"preflight {drawn.stem}", f"draw {drawn.stem}"}, 30, 0.5)

    asked = len(server.requests)
    assert run(api, "keep-current/daily")[0]["type"] == "COMPLETED"
    assert len(server.requests) == asked

    list_models("a", "retired")
    good, gone = StandIn(), refusal(404, "The model does not exist", code="model_not_found")
    server.handler = lambda request: good(request) if request.body["model"] == "a" else gone
    state, of_run = run(api, "watch-for-drift/weekly")
    assert state["type"] == "FAILED"
    assert "compatible-retired" in state["message"]
    assert sum(request.body["model"] == "retired" for request in server.requests) == 1
    table = next(a["data"] for a in api.post("/artifacts/filter", json=of_run).json() if a["key"])
    scheduled = api.post("/flow_runs/filter", json=of_run).json()[0]["expected_start_time"]
    assert datetime.fromisoformat(scheduled).astimezone(UTC).date().isoformat() in table
    assert "unchanged" in table
    assert "gone" in table

    os.killpg(serve.pid, signal.SIGINT)
    assert serve.wait(60) == 0
    wait_for(lambda: not serve.survivors(), 10)
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert files_holding(KEY, tmp_path) == []
