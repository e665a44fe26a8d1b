"""Writing scores, comparisons and sweeps into an atlas, with their layers. Hold its lock."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from blind_earth.analysis.compare import Comparison
from blind_earth.analysis.layers import (
    derived,
    difference_title,
    layers_of,
    truth_layers,
)
from blind_earth.analysis.score import score_map
from blind_earth.analysis.score_rows import checked_row, maps_by_name, stored_scores
from blind_earth.analysis.stored_layers import (
    group_name,
    is_made_from,
    layer_path,
    name_on_sites,
    pair_name,
    truth_name,
)
from blind_earth.analysis.sweeps import analyse_sweep
from blind_earth.analysis.truths import truths_of
from blind_earth.analysis.updating import update_results
from blind_earth.analysis.zone_rows import stored_zones
from blind_earth.analysis.zone_scores import score_zones
from blind_earth.analysis.zones import Zones
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map, readable
from blind_earth.atlas.own_files import found_path
from blind_earth.atlas.table_files import read_table, write_table
from blind_earth.progress import Progress
from blind_earth.scoring.rows import Row, ScoreRow
from blind_earth.spec.experiment import AnalysisSettings

_MOST_HELD = 25_000_000
"""Maps with up to so many values in all stay in memory between their scores and their layers."""


def write_layers(atlas: Atlas, name: str, layers: Sequence[Map]) -> list[Path]:
    """The name must tell a layer from all others of its role."""
    paths = [layer_path(atlas, name, layer.name, layer.grid) for layer in layers]
    for path, layer in zip(paths, layers, strict=True):
        # So that the report can tell when one of the maps has changed since.
        details = layer.tags.details or {
            "cells_sha256": [_cells_digest(atlas, one) for one in layer.tags.of]
        }
        layer.copy(path, layer.tags.model_copy(update={"details": details}))
    return paths


def _cells_digest(atlas: Atlas, name: str) -> str:
    """Empty if the atlas has no such map."""
    return next((one.cells_sha256 for one in readable([atlas.find(name)])), "")


def score_atlas(
    atlas: Atlas,
    settings: AnalysisSettings,
    names: Sequence[str] | None = None,
    named: Collection[str] | None = None,
    progress: Progress | None = None,
    zones: Zones | None = None,
) -> list[ScoreRow]:
    """Score the named maps, or all, and return their rows, best first.

    Ranks count the other maps that were scored and have not changed. `named` are those of
    the names that the user gave one by one: by default, all. Scores in `zones` are stored too.
    """
    named = names or () if named is None else named
    paths = atlas.map_paths() if names is None else list(map(atlas.find, names))
    if not paths:
        return []
    # Grid by grid, so that each truth is rasterised once.
    maps = sorted(map(Map.open, dict.fromkeys(paths)), key=lambda one: repr(one.grid))
    maps = [replace(one, is_of_an_atlas=one.name not in named) for one in maps]
    if sum(one.grid.size * len(one.bands) for one in maps) <= _MOST_HELD:
        maps = [one.held() for one in maps]
    pairs = list(zip(maps, truths_of(maps, settings), strict=True))
    # All are scored before any layer is written, so that a damaged map changes nothing.
    through = (progress or Progress()).through
    fresh = {
        one.name: score_map(one, truth) for one, truth in through(pairs, len(pairs), "Scoring")
    }
    by_zone = {}
    if zones:
        for one, truth in through(pairs, len(pairs), "Scoring zones"):
            by_zone[one.name] = score_zones(one, truth, fresh[one.name], zones)
    earlier = stored_scores(atlas)
    for row in (row for row in earlier if row["name"] in fresh):
        # Of two copies from one store, the truth that was given later holds.
        is_same = row["truth_id"] == fresh[row["name"]]["truth_id"]
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        fresh[row["name"]]["truth_changed"] = row["truth_changed"] if is_same else now
    kinds = {(one.grid, truth): one.answer_kind for one, truth in pairs if truth.exists}
    for (grid, truth), kind in kinds.items():
        write_layers(atlas, truth_name(truth.key, grid), truth_layers(truth, kind, grid))
    for one, truth in through(pairs, len(pairs), "Writing layers"):
        write_layers(atlas, one.name, layers_of(one, truth))
    rows = update_results(atlas, fresh=list(fresh.values()), earlier=earlier)
    if zones:
        _write_zones(atlas, zones.title, by_zone)
    return [checked_row(row) for row in rows if row["name"] in fresh]


def _write_zones(atlas: Atlas, by: str, fresh: Mapping[str, Sequence[Row]]) -> None:
    """In place of what those maps have by the same zones."""
    kept = [row for row in stored_zones(atlas) if not (row["by"] == by and row["name"] in fresh)]
    write_table(atlas.analysis / "zones", [*kept, *(row for own in fresh.values() for row in own)])


def write_comparison(atlas: Atlas, found: Comparison) -> list[Path]:
    """Write the layers, and for many maps the table of pairs. The same maps renew their files."""
    names, is_pair, layers = found.names, len(found.maps) == 2, []
    for position, layer in enumerate(found.layers):
        title = f"{layer.role.title()} of {len(names)} maps"
        title = difference_title(layer.legend, found.titles) if is_pair else title
        tags = {"group": "Comparisons", "of": names, "note": " ".join(found.notes) or None}
        layers.append(derived(layer, found.grid, title, position=position, **tags))
    if is_pair:
        return write_layers(atlas, pair_name(names), layers)
    name = group_name(names)
    paths, table = write_layers(atlas, name, layers), atlas.analysis / f"similarity-{name}.csv"
    write_table(table, found.pairs)
    return [*paths, found_path(table)]


def write_sweep(
    atlas: Atlas, title: str, name: str, maps: Sequence[Path], scores: Sequence[ScoreRow] | None
) -> Row:
    """Write one model's layers, and return its row."""
    row, layers = analyse_sweep(title, name, maps, scores)
    if layers:
        write_layers(atlas, name_on_sites(name, name, layers[0].grid), layers)
    return row


def write_sweep_table(atlas: Atlas, rows: Sequence[Row]) -> None:
    """Write analysis/sweeps.csv and .json. Other sweeps stay while their maps are unchanged."""
    if not rows:
        return
    stem, fresh = atlas.analysis / "sweeps", {row["name"] for row in rows}
    maps = maps_by_name(atlas)
    kept = [
        row
        for row in read_table(stem, ("name", "maps"))
        if row["name"] not in fresh and is_made_from(row, row["maps"], maps)
    ]
    write_table(stem, [*rows, *kept])
