"""Scoring an atlas: its table of scores, and its layers of truth and error."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from blind_earth.analysis.layers import write_errors, write_truth
from blind_earth.analysis.maps import map_files, sources
from blind_earth.analysis.ranking import Row, ranked
from blind_earth.analysis.scores import facing_truth, score_source
from blind_earth.analysis.tables import read_table, write_table
from blind_earth.analysis.truth import Truth
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.geotiff import Raster
from blind_earth.digests import file_digest
from blind_earth.experiment import AnalysisSettings


def score_atlas(
    atlas: Atlas, settings: AnalysisSettings, names: Sequence[str] | None = None
) -> list[Row]:
    """Score the named maps, or all, and return their rows, best first.

    The stored table keeps the rows of other maps that have not changed, and ranks count those.
    """
    truth = Truth.of(settings)
    paths = map_files(atlas.root) if names is None else [_path(atlas, name) for name in names]
    if not paths:
        return []
    with atlas.lock():
        # Grid by grid, so that each truth is burnt once.
        grids = {path: Raster.open(path).grid for path in paths}
        maps = sources(sorted(grids, key=lambda path: repr(grids[path])))
        # All are scored before any layer is written, so that a damaged map changes nothing.
        fresh = {source.name: score_source(source, truth) for source in maps}
        written = set()
        for source in maps:
            map_, _ = facing_truth(source.read(), truth)
            write_errors(atlas, map_, truth)
            if map_.grid not in written:
                write_truth(atlas, truth, map_.grid)
                written.add(map_.grid)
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
) -> tuple[list[Row], list[Atlas], list[Path]]:
    """Score maps and atlases. Also returns the atlases written to, and the files that had none."""
    truth = Truth.of(settings)
    files: dict[Path, Path] = {}
    for file in (file for path in paths for file in map_files(path)):
        files.setdefault(file.parent.resolve() / file.name, file)
    homes: dict[Path, tuple[Atlas, dict[str, str]]] = {}
    loose = []
    for source, file in zip(sources(list(files.values())), files.values(), strict=True):
        if (atlas := Atlas.holding(file)) and file.suffix == ".tif":
            homes.setdefault(atlas.root.resolve(), (atlas, {}))[1][file.stem] = source.name
        else:
            loose.append((source, file))
    rows = [score_source(source, truth) for source, _ in loose]
    for atlas, shown in homes.values():
        scored = score_atlas(atlas, settings, list(shown))
        rows += [{**row, "name": shown[row["name"]]} for row in scored]
    if loose or len(homes) > 1:
        rows = ranked(rows)
    return rows, [atlas for atlas, _ in homes.values()], [file for _, file in loose]


def is_current(atlas: Atlas, name: str, digest: str) -> bool:
    """Whether the atlas still holds the very map that was analysed."""
    path = _path(atlas, name)
    return path.is_file() and file_digest(path) == digest


def _path(atlas: Atlas, name: str) -> Path:
    # Not `map_path`, which would refuse a file that a user has renamed.
    return atlas.maps / f"{name}.tif"
