"""The ways into Blind Earth: Prefect flows and the command line."""

import os
from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from blind_earth_flows.drawing import draw, keep_current, watch_for_drift
    from blind_earth_flows.inside import experts, probe
    from blind_earth_flows.reporting import report, score

__all__ = ["draw", "experts", "keep_current", "probe", "report", "score", "watch_for_drift"]

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}

# Prefect starts its analytics as it is imported, which every flow's module does.
for _name, _value in NO_TELEMETRY.items():
    os.environ.setdefault(_name, _value)

__getattr__, _, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "drawing": ["draw", "keep_current", "watch_for_drift"],
        "inside": ["experts", "probe"],
        "reporting": ["report", "score"],
    },
)
