"""Keeping a comparison's rasters in an atlas."""

from pathlib import Path

from blind_earth.analysis.compare import Comparison
from blind_earth.analysis.layers import Layer, difference_legend
from blind_earth.analysis.outputs.layers import layer_name, write_layers
from blind_earth.analysis.outputs.tables import write_table
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.tags import Legend


def write_comparison(atlas: Atlas, found: Comparison) -> list[Path]:
    """Write the layers, and for many maps the table of pairs. The same maps renew their files."""
    names, grid, labels = found.names, found.grid, found.maps[0].map.labels
    note = " ".join(found.notes) or None
    tags = {"group": "Comparisons", "of": names, "labels": labels, "note": note}
    with atlas.lock():
        if len(names) == 2:
            title, values = " minus ".join(found.titles), found.layers["difference"]
            legend = difference_legend(f"Difference in P({labels[0]})", values, *found.titles)
            layer = Layer("difference", grid, values, title, legend, tags)
            return write_layers(atlas, layer_name("-minus-".join(names), names), layer)
        legends = {
            "consensus": Legend(label=f"Mean rank of P({labels[0]})"),
            "disagreement": Legend(ramp="sequential", label="Deviation of the ranks", high=0.5),
        }
        layers = [
            Layer(role, grid, values, f"{role.title()} of {len(names)} maps", legends[role], tags)
            for role, values in found.layers.items()
        ]
        name = layer_name(f"{len(names)}-maps", sorted(names))
        paths, table = write_layers(atlas, name, *layers), atlas.analysis / f"similarity-{name}.csv"
        write_table(table, found.pairs)
        return [*paths, table]
