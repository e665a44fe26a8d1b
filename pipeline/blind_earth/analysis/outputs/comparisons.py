"""Keeping a comparison's rasters in an atlas."""

from __future__ import annotations

from pathlib import Path

from blind_earth.analysis.compare import Comparison
from blind_earth.analysis.layers import reach
from blind_earth.analysis.outputs.layers import layer_name, write_layer
from blind_earth.analysis.outputs.tables import write_table
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.tags import Legend


def write_comparison(atlas: Atlas, found: Comparison) -> list[Path]:
    """Write the layers, and for many maps the table of pairs. The same maps renew their files."""
    names, labels = found.names, found.maps[0].map.labels
    titles = [one.map.tags.title for one in found.maps]
    if len(set(titles)) < len(titles):
        titles = names
    if len(names) == 2:
        name, top = layer_name("-minus-".join(names), names), reach(found.layers["difference"], 1)
        label = f"Difference in P({labels[0]})"
        shown = {
            "difference": (
                " minus ".join(titles),
                Legend(ramp="diverging", label=label, low=-top, high=top),
            )
        }
    else:
        name = layer_name(f"{len(names)}-maps", sorted(names))
        shown = {
            "consensus": (
                f"Consensus of {len(names)} maps",
                Legend(label=f"Mean rank of P({labels[0]})"),
            ),
            "disagreement": (
                f"Disagreement of {len(names)} maps",
                Legend(ramp="sequential", label="Deviation of the ranks", high=0.5),
            ),
        }
    with atlas.lock():
        paths = [
            write_layer(
                atlas,
                role,
                name,
                found.grid,
                found.layers[role],
                title=title,
                legend=legend,
                group="Comparisons",
                position=position,
                of=names,
                labels=labels,
                note=" ".join(found.notes) or None,
            )
            for position, (role, (title, legend)) in enumerate(shown.items())
        ]
        if len(names) > 2:
            stem = atlas.analysis / f"similarity-{name}"
            write_table(stem, found.pairs)
            paths.append(stem.with_suffix(".csv"))
    return paths
