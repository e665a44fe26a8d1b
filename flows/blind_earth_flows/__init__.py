"""The ways into Blind Earth: Prefect flows and the command line."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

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

_HOMES = {
    "draw": "drawing",
    "keep_current": "drawing",
    "watch_for_drift": "drawing",
    "experts": "inside",
    "probe": "inside",
    "report": "reporting",
    "score": "reporting",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
