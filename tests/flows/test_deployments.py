"""What `make serve` starts: a real server and process worker, with the shipped prefect.yaml."""

import json
import os
import re
import shutil
import signal
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from blind_earth.atlas.folder import Atlas
from blind_earth.commands.draw import Drawing, DrawnMap, IncompleteError
from blind_earth.drift.judging import Drift
from blind_earth.errors import InputError, StoppedError
from tests.support.painted import noise, paint_map
from tests.support.pictures import blank_pictures
from tests.support.processes import files_holding, free_port, holding, started, wait_for
from tests.support.programs import ROOT
from tests.support.s3 import SECRET
from tests.support.server import StandIn

pytestmark = pytest.mark.slow

KEY = "sk-deployed-7f3a9c1e5b2d4680"
SAVING_OFTEN = """
import os
if "PREFECT__FLOW_RUN_ID" in os.environ:
    from blind_earth.sharing import syncing
    syncing.SAVE_SECONDS = 1
"""


@pytest.fixture
def served(tmp_path, bucket):
    shutil.copy(ROOT / "prefect.yaml", tmp_path)
    (tmp_path / "sitecustomize.py").write_text(SAVING_OFTEN)
    port = free_port()
    env = {"BLIND_EARTH_HOME": str(tmp_path / "home")}
    env["PYTHONPATH"] = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    command = (sys.executable, "-m", "blind_earth_flows.serve", "--port", port)
    with (
        started(*command, cwd=tmp_path, env=env) as serve,
        httpx.Client(base_url=f"http://127.0.0.1:{port}/api", trust_env=False, timeout=60) as api,
    ):
        wait_for(lambda: "Serving" in serve.output() or serve.poll() is not None)
        assert "Serving" in serve.output()
        assert api.post("/deployments/filter", json={}).status_code == 401
        password = tmp_path / "home/serve/password"
        assert str(password) in serve.output() and password.stat().st_mode & 0o077 == 0
        api.auth = tuple((secret := password.read_text()).split(":"))
        assert files_holding(secret, tmp_path) == [password]
        assert not any(secret in " ".join(one.cmdline()) for one in serve.survivors())
        yield serve, api


def run(api, deployment, meanwhile=lambda: None, **parameters):
    def ask(method, path, **options):
        """A server whose database is busy answers 503, and Prefect's own client asks again."""
        reply = wait_for(
            lambda: (r := api.request(method, path, **options)).status_code != 503 and r
        )
        return reply.raise_for_status().json()

    found = ask("GET", f"/deployments/name/{deployment}")
    created = ask(
        "POST", f"/deployments/{found['id']}/create_flow_run", json={"parameters": parameters}
    )
    meanwhile()

    def ended():
        state = ask("GET", f"/flow_runs/{created['id']}")["state"]
        return state["type"] in ("COMPLETED", "FAILED", "CRASHED") and state

    state = wait_for(ended, every=0.5)
    return state, {"flow_runs": {"id": {"any_": [created["id"]]}}}


def save_secret(api, name, value):
    kind = api.get("/block_types/slug/secret").raise_for_status().json()["id"]
    of_kind = {"block_schemas": {"block_type_id": {"any_": [kind]}}}
    schema = api.post("/block_schemas/filter", json=of_kind).json()[0]["id"]
    block = {"name": name, "block_type_id": kind, "block_schema_id": schema}
    api.post("/block_documents/", json=block | {"data": {"value": value}}).raise_for_status()


def test_deployments_in_empty_folders_share_a_store_publish_and_tell_of_drift(
    served, server, bucket, cli, thread_cluster, tmp_path, monkeypatch
):
    serve, api = served
    deployments = api.post("/deployments/filter", json={}).json()
    assert len(deployments) == 5
    assert sorted(one["name"] for one in deployments if one["schedules"]) == ["daily", "weekly"]
    assert all(one["global_concurrency_limit"]["limit"] == 1 for one in deployments)
    for one in deployments:
        # Or the test would depend on the time of day.
        api.post(f"/deployments/{one['id']}/pause_deployment").raise_for_status()
    save_secret(api, "my-key", KEY)
    pasted = {"parameters": {"secrets": [KEY]}}
    assert api.post(f"/deployments/{one['id']}/create_flow_run", json=pasted).status_code == 409
    (by_hand,) = (one["id"] for one in deployments if "drawing.draw" in one["entrypoint"])
    pasted = {"parameters": {"experiment": {"models": [{"id": "openai:a", "api_key_env": KEY}]}}}
    assert api.post(f"/deployments/{by_hand}/create_flow_run", json=pasted).status_code == 409
    file = tmp_path / "data/experiments/living-atlas.yaml"
    file.parent.mkdir(parents=True)
    file.write_text(
        "grid: {step: 30}\nreport: false\nworkers: 1\nlimits: {concurrency: 2}\n"
        "analysis: {score: true}\nmodels:\n"
        f'  - {{id: "compatible:a", name: a, base_url: "{server.url}", api_key_env: MY_KEY,\n'
        "     price: [0, 0]}\n"
    )

    def in_new_folder(deployment, out, *meanwhile, **more):
        places = {"out": str(tmp_path / out), "store": bucket.url, "secrets": ["MY_KEY"]}
        return run(api, deployment, *meanwhile, trust_endpoints=True, **places, **more)

    elsewhere = "--experiment", file, "--store", bucket.url, "--trust-endpoints"

    def is_saved():
        (left,) = re.findall(r"(\d+) to ask", cli("plan", *elsewhere).out) or [72]
        return len(server.requests) + int(left) <= 72 + 5 + 6

    def kill():
        wait_until_held(serve)
        wait_for(is_saved, every=0.5)
        for process in serve.survivors():
            if "PREFECT__FLOW_RUN_ID" in process.environ():
                process.kill()

    with holding(server, after=39) as wait_until_held:
        assert in_new_folder("keep-current/daily", "killed", kill)[0]["type"] == "CRASHED"
    # That run's own worker had only the block to get it from. A cluster's have their own.
    assert server.requests[-1].headers["authorization"] == f"Bearer {KEY}"
    monkeypatch.setenv("MY_KEY", KEY)
    on_ours = {"scheduler": thread_cluster.scheduler_address}
    state, of_run = in_new_folder("keep-current/daily", "resumed", publish="site", **on_ours)
    assert state["type"] == "COMPLETED", state
    assert len(server.requests) <= 72 + 5 + 6, "only what was in flight is asked twice"
    artifacts = {
        one["type"]: one["data"] for one in api.post("/artifacts/filter", json=of_run).json()
    }
    assert artifacts["progress"] == 100
    (row,) = json.loads(artifacts["table"])
    assert row["cells"] == "72 of 72" and 0 < row["auc"] < 1
    assert "<h3>" in (tmp_path / "site/index.html").read_text()
    assert (tmp_path / "site/maps/a.tif").exists()

    def task_names():
        return {task["name"] for task in api.post("/task_runs/filter", json=of_run).json()}

    stages = {"plan", "check workers", "preflight a", "draw a", "score", "publish"}
    wait_for(lambda: task_names() == stages, 30, 0.5)

    asked = len(server.requests)
    assert cli("draw", *elsewhere, "--out", "again").status == 0
    assert len(server.requests) == asked

    server.handler = StandIn(lambda lat, lon: 0.9 if lat > 40 else 0.2)
    state, of_run = in_new_folder("watch-for-drift/weekly", "weekly", **on_ours)
    assert (state["type"], state["name"]) == ("COMPLETED", "Drifted")
    (flow_run,) = api.post("/flow_runs/filter", json=of_run).json()
    day = datetime.fromisoformat(flow_run["expected_start_time"]).astimezone(UTC).date()
    assert flow_run["name"] == f"watch-for-drift living-atlas {day}"
    artifacts = api.post("/artifacts/filter", json=of_run).json()
    assert [one["data"] for one in artifacts if one["type"] == "progress"] == [100]
    wanted = {"filter": {"event": {"name": ["blind-earth.map.drifted"]}}}
    (event,) = wait_for(lambda: api.post("/events/filter", json=wanted).json()["events"], 30, 0.5)
    assert (event["payload"]["name"], event["payload"]["before"]) == (f"a-{day}", "a")

    tables = ("logs", "artifacts", "flow_runs", "task_runs", "deployments", "events")
    shown = "".join(api.post(f"/{name}/filter", json={}).text for name in tables)
    assert "The site has 1 map." in shown and "MY_KEY" in shown and KEY not in shown

    os.killpg(serve.pid, signal.SIGINT)
    assert serve.wait(60) == 0
    wait_for(lambda: not serve.survivors(), 10)
    assert files_holding(KEY, tmp_path) == files_holding(SECRET, tmp_path) == []


def test_nothing_is_left_in_a_folder_that_prefect_deletes(tmp_path, monkeypatch):
    from blind_earth_flows import run_options

    (scratch := tmp_path / "tmp-prefect").mkdir()
    monkeypatch.chdir(scratch)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(run_options, "deployment", SimpleNamespace(id="deployed"))
    lasting = str(tmp_path / "lasting")
    run_options.RunOptions(Path("atlas"), lasting, lasting).check()
    for store, site, named in ((None, None, "atlas"), ("st", None, "st"), (lasting, "web", "web")):
        with pytest.raises(InputError, match=f"^{named} lies in"):
            run_options.RunOptions(Path("atlas"), store, site).check()


def test_an_incomplete_run_is_published_and_still_fails(tmp_path, monkeypatch):
    from blind_earth_flows import run_options, tasks

    atlas = Atlas(tmp_path / "atlas")
    blank_pictures(monkeypatch.setattr)
    monkeypatch.setattr(tasks, "_as_task", lambda _, stage, *args: stage(*args))
    monkeypatch.setattr(tasks.RunProgress, "tell", lambda *_: None)
    drawing, shown = Drawing(atlas.root, [paint_map(atlas, "m", noise())]), []

    def work(*_):
        raise IncompleteError("The budget is spent.", drawing)

    with pytest.raises(IncompleteError):
        tasks.run_command(
            work, run_options.RunOptions(atlas.root, None, str(tmp_path / "web")), shown.append
        )
    assert (tmp_path / "web/maps/m.tif").exists() and shown == [drawing]
    (tmp_path / "web/index.html").write_text("mine")
    paint_map(atlas, "n", noise(seed=1))
    with pytest.raises(IncompleteError, match=r"(?s)budget is spent.*would be overwritten"):
        tasks.run_command(work, run_options.RunOptions(atlas.root, None, str(tmp_path / "web")), id)


def test_a_site_that_cannot_be_written_is_refused_before_the_run(tmp_path, bucket):
    from blind_earth_flows import run_options, tasks

    for site, error in ((f"{bucket.url}-not/a", StoppedError), (bucket.url, InputError)):
        options = run_options.RunOptions(tmp_path / "atlas", f"{bucket.url}/atlas", site)
        with pytest.raises(error):
            tasks.run_command(lambda *_: pytest.fail("It ran."), options, id)


def test_a_drift_is_told_only_by_the_run_that_found_it(monkeypatch):
    from blind_earth_flows import drawing

    monkeypatch.setattr(drawing, "_emit", (told := []).append)
    monkeypatch.setattr(drawing, "table_artifact", lambda *_: None)
    maps = [DrawnMap(f"m{n}", "", "", None, 1, {}, n, 0, (), None) for n in (0, 1)]
    drifts = [Drift(one.name, "drifted") for one in maps]
    drawing._make_artifacts(Drawing(Path("atlas"), maps, drift=drifts))
    assert told == drifts[1:]
