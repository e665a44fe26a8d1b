"""Keeping the layers and the table of sweeps over wordings."""

from collections.abc import Sequence
from pathlib import Path

from blind_earth.analysis.outputs.layers import layer_name, write_layer
from blind_earth.analysis.outputs.scores import is_current
from blind_earth.analysis.outputs.tables import read_table, write_table
from blind_earth.analysis.rows import Row, ScoreRow
from blind_earth.analysis.sweeps import analyse_sweep
from blind_earth.atlas.folder import Atlas


def write_sweep(
    atlas: Atlas, title: str, name: str, maps: Sequence[Path], scores: Sequence[ScoreRow] | None
) -> Row:
    """Write one model's layers, and return its row."""
    row, layers = analyse_sweep(title, name, maps, scores)
    with atlas.lock():
        for layer in layers:
            stem = layer_name(name, name, layer.grid.bounds, layer.grid.shape)
            write_layer(atlas, layer.role, stem, layer.grid, layer.values, **layer.tags)
    return row


def write_sweep_table(atlas: Atlas, rows: Sequence[Row]) -> None:
    """Write analysis/sweeps.csv and .json. Other sweeps stay while their maps are unchanged."""
    if not rows:
        return
    stem, fresh = atlas.analysis / "sweeps", {row["name"] for row in rows}
    with atlas.lock():
        kept = [
            row
            for row in read_table(stem, like=rows[0])
            if row["name"] not in fresh
            and all(
                is_current(atlas, name, digest)
                for name, digest in zip(row["maps"], row["map_sha256"], strict=False)
            )
        ]
        write_table(stem, [*rows, *kept])
