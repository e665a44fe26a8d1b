"""Keeping the verdicts of drift checks, and the differences between editions."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from blind_earth.analysis.drift import Drift
from blind_earth.analysis.layers import reach
from blind_earth.analysis.outputs.layers import write_layer
from blind_earth.atlas.files import write_text
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.geotiff import Raster
from blind_earth.atlas.tags import Legend


def write_difference(atlas: Atlas, new: Raster, old: Raster, drift: Drift) -> None:
    difference = new.read() - old.read()
    top, label = reach(difference, 1), f"Change in P({new.tags.labels[0]})"
    write_layer(
        atlas,
        "drift",
        new.name,
        new.grid,
        difference,
        title=f"{new.tags.title}: {drift.verdict}",
        group="Drift",
        note=f"Minus {old.tags.title}. {drift.detail}",
        labels=new.tags.labels,
        of=(new.name, old.name),
        legend=Legend(ramp="diverging", label=label, low=-top, high=top),
    )


def write_verdicts(atlas: Atlas, drifts: Sequence[Drift]) -> None:
    """Add to analysis/drift.json, which keeps one verdict per map."""
    path = atlas.analysis / "drift.json"
    try:
        rows = {row["name"]: row for row in json.loads(path.read_text(encoding="utf-8"))}
    except (OSError, ValueError, KeyError, TypeError):
        rows = {}
    rows |= {drift.name: asdict(drift) for drift in drifts}
    write_text(path, json.dumps(list(rows.values()), indent=2) + "\n")
