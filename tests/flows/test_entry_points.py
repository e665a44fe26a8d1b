"""Deployments store a flow's import path, name and parameters, so those must not change."""

import json
import subprocess
import sys

import yaml

from tests.support.programs import ROOT

FILE = "experiment_file out scheduler trust_endpoints store wait publish secrets"
FLOWS = {
    "drawing.draw": ["draw", "experiment publish secrets"],
    "drawing.keep_current": ["keep-current", FILE],
    "drawing.watch_for_drift": ["watch-for-drift", FILE.replace("out ", "out edition ")],
    "inside.experts": ["experts", "experiment layers at"],
    "inside.probe": ["probe", "experiment layers at"],
    "reporting.score": ["score", "atlas analysis report store publish secrets"],
    "reporting.report": ["report", "atlas store publish secrets"],
}
# In a process of its own, as Prefect reads its settings once.
SCRIPT = """
import json, sys, blind_earth_flows
from prefect.flows import load_flow_from_entrypoint
flows = [load_flow_from_entrypoint(f"blind_earth_flows.{name}") for name in sys.argv[1:]]
print(json.dumps([[one.name, " ".join(one.parameters.properties)] for one in flows]))
"""


def test_each_flow_loads_from_its_entry_point(tmp_path, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path))
    found = subprocess.check_output([sys.executable, "-c", SCRIPT, *FLOWS], cwd=tmp_path)
    assert json.loads(found) == list(FLOWS.values())
    for one in yaml.safe_load((ROOT / "prefect.yaml").read_text())["deployments"]:
        _, parameters = FLOWS[one["entrypoint"].removeprefix("blind_earth_flows.")]
        assert one.get("parameters", {}).keys() <= set(parameters.split())
