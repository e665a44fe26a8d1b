"""Scoring an atlas: its table of scores, and its layers of truth and error."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from blind_earth.analysis.inputs import map_files, map_inputs
from blind_earth.analysis.outputs.layers import map_digest, write_layers, write_truth
from blind_earth.analysis.outputs.tables import read_table, write_table
from blind_earth.analysis.ranking import ranked
from blind_earth.analysis.rows import ScoreRow
from blind_earth.analysis.score import score_input, scorer_of
from blind_earth.analysis.truth import Truth
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.geotiff import Raster
from blind_earth.experiment import AnalysisSettings


def score_atlas(
    atlas: Atlas, settings: AnalysisSettings, names: Sequence[str] | None = None
) -> list[ScoreRow]:
    """Score the named maps, or all, and return their rows, best first.

    The stored table keeps the rows of other maps that have not changed, and ranks count those.
    """
    truth = Truth.of(settings)
    # Not `map_path`, which would refuse a file that a user has renamed.
    paths = map_files(atlas.root) if names is None else [atlas.maps / f"{n}.tif" for n in names]
    if not paths:
        return []
    with atlas.lock():
        # Grid by grid, so that each truth is rasterised once.
        grids = {path.stem: Raster.open(path).grid for path in paths}
        maps = map_inputs(sorted(dict.fromkeys(paths), key=lambda path: repr(grids[path.stem])))
        # All are scored before any layer is written, so that a damaged map changes nothing.
        fresh = {given.name: score_input(given, truth) for given in maps}
        for grid, on_grid in groupby(maps, lambda given: grids[given.name]):
            write_truth(atlas, truth, grid)
            for given in on_grid:
                write_layers(atlas, given.name, *scorer_of(given).error_layers(given, truth))
        stem = atlas.analysis / "scores"
        kept = [
            row
            for row in read_table(stem, fields=fresh[paths[0].stem])
            if row["name"] not in fresh and map_digest(atlas, row["name"]) == row["map_sha256"]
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
    by_atlas: dict[Path, tuple[Atlas, dict[str, str]]] = {}
    outside = []
    for given, file in zip(map_inputs(list(files.values())), files.values(), strict=True):
        if (atlas := Atlas.holding(file)) and file.suffix == ".tif":
            by_atlas.setdefault(atlas.root.resolve(), (atlas, {}))[1][file.stem] = given.name
        else:
            outside.append((given, file))
    rows = [score_input(given, truth) for given, _ in outside]
    for atlas, shown in by_atlas.values():
        scored = score_atlas(atlas, settings, list(shown))
        rows += [{**row, "name": shown[row["name"]]} for row in scored]
    if outside or len(by_atlas) > 1:
        rows = ranked(rows)
    return rows, [atlas for atlas, _ in by_atlas.values()], [file for _, file in outside]
