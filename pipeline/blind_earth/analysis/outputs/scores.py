"""Scoring an atlas: its table of scores, and its layers of truth and error."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from blind_earth.analysis.inputs import map_files, map_inputs
from blind_earth.analysis.outputs.layers import write_layer, write_truth
from blind_earth.analysis.outputs.tables import read_table, write_table
from blind_earth.analysis.ranking import ranked
from blind_earth.analysis.rows import ScoreRow
from blind_earth.analysis.score import score_input, scorer_of
from blind_earth.analysis.truth import Truth
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.geotiff import Raster
from blind_earth.digests import file_digest
from blind_earth.experiment import AnalysisSettings


def score_atlas(
    atlas: Atlas, settings: AnalysisSettings, names: Sequence[str] | None = None
) -> list[ScoreRow]:
    """Score the named maps, or all, and return their rows, best first.

    The stored table keeps the rows of other maps that have not changed, and ranks count those.
    """
    truth = Truth.of(settings)
    paths = map_files(atlas.root) if names is None else [_path(atlas, name) for name in names]
    if not paths:
        return []
    with atlas.lock():
        # Grid by grid, so that each truth is rasterised once.
        grids = {path: Raster.open(path).grid for path in paths}
        maps = map_inputs(sorted(grids, key=lambda path: repr(grids[path])))
        # All are scored before any layer is written, so that a damaged map changes nothing.
        fresh = {given.name: score_input(given, truth) for given in maps}
        written = set()
        for given in maps:
            for layer in scorer_of(given).error_layers(given, truth):
                write_layer(atlas, layer.role, given.name, layer.grid, layer.values, **layer.tags)
                if layer.grid not in written:
                    write_truth(atlas, truth, layer.grid)
                    written.add(layer.grid)
        stem = atlas.analysis / "scores"
        kept = [
            row
            for row in read_table(stem, like=fresh[paths[0].stem])
            if row["name"] not in fresh and is_current(atlas, row["name"], row["map_sha256"])
        ]
        rows = ranked([*fresh.values(), *kept])
        write_table(stem, rows)
    return [row for row in rows if row["name"] in fresh]


def score_paths(
    paths: Sequence[Path], settings: AnalysisSettings
) -> tuple[list[ScoreRow], list[Atlas], list[Path]]:
    """Score maps and atlases. Also returns the atlases written to, and the files that had none."""
    truth = Truth.of(settings)
    files: dict[Path, Path] = {}
    for file in (file for path in paths for file in map_files(path)):
        files.setdefault(file.parent.resolve() / file.name, file)
    homes: dict[Path, tuple[Atlas, dict[str, str]]] = {}
    loose = []
    for given, file in zip(map_inputs(list(files.values())), files.values(), strict=True):
        if (atlas := Atlas.holding(file)) and file.suffix == ".tif":
            homes.setdefault(atlas.root.resolve(), (atlas, {}))[1][file.stem] = given.name
        else:
            loose.append((given, file))
    rows = [score_input(given, truth) for given, _ in loose]
    for atlas, shown in homes.values():
        scored = score_atlas(atlas, settings, list(shown))
        rows += [{**row, "name": shown[row["name"]]} for row in scored]
    if loose or len(homes) > 1:
        rows = ranked(rows)
    return rows, [atlas for atlas, _ in homes.values()], [file for _, file in loose]


def is_current(atlas: Atlas, name: str, digest: str | None) -> bool:
    """Whether the atlas still holds the very map that was analysed."""
    path = _path(atlas, name)
    return path.is_file() and file_digest(path) == digest


def _path(atlas: Atlas, name: str) -> Path:
    # Not `map_path`, which would refuse a file that a user has renamed.
    return atlas.maps / f"{name}.tif"
