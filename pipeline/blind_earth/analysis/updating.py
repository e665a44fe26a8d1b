"""Bringing an atlas's results into line with its maps, and taking in another atlas's.

A result belongs to its maps' cells. Names and titles are filled in from the maps as they are now,
so every step here can be repeated.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from blind_earth.analysis.layers import PER_MAP_ROLES
from blind_earth.analysis.score_rows import is_outdated, maps_by_name, scores_now, stored_scores
from blind_earth.analysis.stored_layers import (
    Owners,
    is_made_from,
    path_under,
    truth_name,
)
from blind_earth.analysis.zone_rows import stored_zones, zones_now
from blind_earth.atlas import own_files
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map, readable
from blind_earth.atlas.naming import names_of_map
from blind_earth.atlas.table_files import read_table, write_table
from blind_earth.errors import InputError
from blind_earth.scoring.rows import Row, ScoreRow
from blind_earth.scoring.truth import NO_TRUTH, TRUTH_ROLES

NewNames = Mapping[str, str | None]
"""For some maps, by their present names. None stands for a map that is being removed."""

_STUDY_FILES = ("experts.*", "probe.*", "summary.txt", "auc-by-layer.png", "contact-sheet.png")
_NAMING_FIELDS = ("before", "maps", "map", "other")


def update_results(
    atlas: Atlas,
    names: NewNames | None = None,
    fresh: Sequence[ScoreRow] = (),
    earlier: Sequence[ScoreRow] | None = None,
) -> list[ScoreRow]:
    """Call it before the maps of `names` are moved or deleted. Returns all the scores.

    `fresh` ones replace `earlier` ones, which are those that the atlas has stored.
    """
    earlier = stored_scores(atlas) if earlier is None else earlier
    present, names = maps_by_name(atlas), names or {}
    maps = {new: one for name, one in present.items() if (new := names.get(name, name))}
    stored = {row["name"]: row for row in [*earlier, *fresh]}
    moved: Any = [row | {"name": names[name]} for name, row in stored.items() if names.get(name)]
    scores = scores_now([*stored.values(), *moved], maps)
    if stored:
        write_table(atlas.analysis / "scores", scores)
    _follow_zones(atlas, scores, names)
    for table in ("sweeps", "drift"):
        if old := _rows(atlas, table):
            kept = list(filter(None, (_follow_row(row, names, maps) for row in old)))
            if table == "sweeps":
                kept = [row for row in kept if is_made_from(row, row["maps"], maps)]
            write_table(atlas.analysis / table, kept, table != "drift")
    is_tidied = bool(fresh) or None in names.values()
    truths, rows = _truth_names(scores, maps), {row["name"]: row for row in fresh}
    owners = Owners(atlas, present, names)
    for layer in map(owners.as_of_now, readable(atlas.layer_paths())):
        of = layer.tags.of
        is_unused = is_tidied and _is_other_truth(layer, truths)
        is_unused |= _is_of(layer, rows) and rows[of[0]]["truth"] != _truth_of(layer)
        # A map of places may have taken a grid's name, or the other way round.
        is_unused |= _is_of(layer, rows) and of[0] in maps and maps[of[0]].grid != layer.grid
        if is_unused or not all(names.get(name, name) for name in of):
            _remove_layer(atlas, layer)
        elif (names or "map_sha256" in layer.tags.details) and own_files.is_own(layer.path):
            _follow_layer(atlas, layer, names, present)
    return scores


def copy_results(source: Atlas, atlas: Atlas, is_own_store: bool = False) -> None:
    """Take over what we lack of another atlas's analysis, for the maps that both have alike."""
    ours, theirs = maps_by_name(atlas), maps_by_name(source)
    names = {name: twin for name, one in theirs.items() if (twin := _twin(one, ours))}
    alike = {name: theirs[name] for name in names}
    known = {row["name"]: row for row in scores_now(stored_scores(atlas), ours)}
    rows = {
        row["name"]: row
        for row in scores_now(stored_scores(source), alike)
        if _adds_to(known.get(names[row["name"]]), row, is_own_store)
    }
    truths, owners = _truth_names(list(rows.values()), alike), Owners(source, theirs)
    for layer in map(owners.as_of_now, readable(filter(own_files.is_own, source.layer_paths()))):
        tags = layer.tags
        path = atlas.analysis / _path_for(source, layer, names).relative_to(source.analysis)
        if tags.role in TRUTH_ROLES:
            is_wanted = not (_is_other_truth(layer, truths) or path.exists())
        elif tags.role in PER_MAP_ROLES:
            is_wanted = _is_of(layer, rows) and rows[tags.of[0]]["truth"] == _truth_of(layer)
        else:
            is_wanted = not path.exists() and is_made_from(tags.details, tags.of, alike)
        if is_wanted and own_files.is_free(path):
            with suppress(InputError):
                _copy_layer(layer, path, names, alike)
    for table in ("sweeps", "drift"):
        kept = {row["name"]: row for row in _rows(atlas, table)}
        offered = (row for row in _rows(source, table) if is_made_from(row, _maps_of(row), alike))
        moved = (_renamed(_with_digests(row, _maps_of(row), alike), names) for row in offered)
        if added := [row for row in moved if row["name"] not in kept]:
            write_table(atlas.analysis / table, [*kept.values(), *added], table != "drift")
    fresh = [row | {"name": names[name]} for name, row in rows.items()]
    _copy_zones(source, atlas, update_results(atlas, fresh=fresh), names)


def _follow_zones(atlas: Atlas, scores: Sequence[ScoreRow], names: NewNames) -> None:
    """`scores` have the new `names` already."""
    stored = stored_zones(atlas)
    moved = (row | {"name": names.get(row["name"], row["name"])} for row in stored)
    if (rows := zones_now(moved, scores)) != stored:
        write_table(atlas.analysis / "zones", rows)


def _copy_zones(source: Atlas, atlas: Atlas, scores: Sequence[ScoreRow], names: NewNames) -> None:
    """Take over those that we lack. `names` are ours for the source's maps."""
    ours = stored_zones(atlas)
    known = {(row["name"], row["by"]) for row in ours}
    offered = zones_now(
        (row | {"name": names.get(row["name"])} for row in stored_zones(source)), scores
    )
    if added := [row for row in offered if (row["name"], row["by"]) not in known]:
        write_table(atlas.analysis / "zones", [*ours, *added])


def _twin(theirs: Map, ours: Mapping[str, Map]) -> str | None:
    """Our name for the same cells. It differs after a rename, or if its own was taken."""
    linked = (one for one in ours.values() if names_of_map(one) & names_of_map(theirs))
    for one in sorted(linked, key=lambda one: one.name != theirs.name):
        if one.has_digest(theirs.file_sha256, theirs.cells_sha256):
            return one.name
    return None


def _adds_to(ours: ScoreRow | None, theirs: ScoreRow, is_own_store: bool) -> bool:
    """A truth of our user's own gives way only to a later one from the same store."""
    if ours is None or is_outdated(theirs):
        return not is_outdated(theirs)
    if ours["truth_id"] == theirs["truth_id"]:
        return is_outdated(ours)
    if is_own_store and (theirs["truth_changed"] or "") > (ours["truth_changed"] or ""):
        return True
    is_ours_usual = not ours["truth_id"].startswith("own-")
    return ours["truth"] == NO_TRUTH or (is_outdated(ours) and is_ours_usual)


def _rows(atlas: Atlas, table: str) -> list[Row]:
    rows = read_table(atlas.analysis / table, ("name", "maps" if table == "sweeps" else "verdict"))
    return [
        row
        for row in rows
        if isinstance(maps := _maps_of(row), list) and all(isinstance(one, str) for one in maps)
    ]


def _maps_of(row: Row) -> Any:
    return row.get("maps", [row["name"]])


def _follow_row(row: Row, names: NewNames, maps: Mapping[str, Map]) -> Row | None:
    if not all(names.get(name, name) for name in _maps_of(row)):
        return None
    row = _renamed(row, names)
    return _with_digests(row, _maps_of(row), maps)


def _renamed(row: Row, names: NewNames) -> Row:
    def new(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(new, value))
        return names.get(value, value) if isinstance(value, str) else value

    # A sweep has a name of its own.
    fields = (*_NAMING_FIELDS, *["name"] * ("maps" not in row))
    naming = (key for key in row if key in fields or key.endswith(("_worst", "_best")))
    return row | {key: new(row[key]) for key in naming}


def _with_digests(fields: Row, of: Sequence[str], maps: Mapping[str, Map]) -> Row:
    """A result that names its maps' files gets their cells' digests, while the files still fit."""
    if not (of and "map_sha256" in fields and is_made_from(fields, of, maps)):
        return fields
    others = {key: value for key, value in fields.items() if key != "map_sha256"}
    return others | {"cells_sha256": [maps[name].cells_sha256 for name in of]}


def _truth_names(scores: Sequence[ScoreRow], maps: Mapping[str, Map]) -> set[str]:
    return {truth_name(row["truth_id"], maps[row["name"]].grid) for row in scores}


def _is_other_truth(layer: Map, truths: set[str]) -> bool:
    name = layer.name.removeprefix("truth-").removeprefix("land-fraction-")
    return layer.tags.role in TRUTH_ROLES and name not in truths


def _is_of(layer: Map, scores: Mapping[str, ScoreRow]) -> bool:
    return layer.tags.role in PER_MAP_ROLES and any(name in scores for name in layer.tags.of[:1])


def _truth_of(layer: Map) -> object:
    return layer.tags.details.get("truth")


def _follow_layer(atlas: Atlas, layer: Map, names: NewNames, maps: Mapping[str, Map]) -> None:
    tags = layer.tags
    if (details := _with_digests(tags.details, tags.of, maps)) != tags.details:
        layer.copy(layer.path, tags.model_copy(update={"details": details}))
    if (path := _path_for(atlas, layer, names)) == layer.path or not own_files.is_free(path):
        return
    _copy_tables(layer, path, names)
    for file in _files_beside(layer):
        file.unlink()
    atlas.move_raster(layer.path, path)
    _remove_if_empty(atlas, layer.path.parent)


def _path_for(atlas: Atlas, layer: Map, names: NewNames) -> Path:
    """Where the command that made it would write it under these names."""
    role, folder, old = layer.tags.role or "", layer.path.parent, layer.tags.of
    new = tuple(names.get(name) or name for name in old)
    if new == old or role.startswith("sweep"):
        return layer.path
    if folder != atlas.analysis:
        # It may lie under the new name already.
        subject, _, rest = folder.name.partition("-")
        fitting = (name for name in (old[0], new[0]) if f"{rest}-".startswith(f"{name}-"))
        rest = (
            new[0] + rest.removeprefix(found)
            if (found := max(fitting, key=len, default=""))
            else rest
        )
        return folder.with_name(f"{subject}-{rest}") / layer.path.name
    return path_under(atlas, role, new, layer.grid)


def _copy_layer(layer: Map, path: Path, names: NewNames, maps: Mapping[str, Map]) -> None:
    tags = layer.tags
    of, details = tuple(names[name] for name in tags.of), _with_digests(tags.details, tags.of, maps)
    _copy_tables(layer, path, names)
    layer.copy(path, tags.model_copy(update={"of": of, "details": details}))


def _copy_tables(layer: Map, path: Path, names: NewNames) -> None:
    """Those that go with a layer, to its new place."""
    if layer.tags.role == "consensus":
        pairs = read_table(_similarity(layer.path), ("map", "other"))
        if pairs and _files_beside(layer):
            write_table(_similarity(path), [_renamed(pair, names) for pair in pairs])
        return
    for file in _files_beside(layer):
        if not path.with_name(file.name).exists():
            own_files.copy_file(file, path.with_name(file.name))


def _remove_if_empty(atlas: Atlas, folder: Path) -> None:
    if folder != atlas.analysis:
        with suppress(OSError):
            folder.rmdir()


def _remove_layer(atlas: Atlas, layer: Map) -> None:
    if own_files.is_own(layer.path):
        for path in _files_beside(layer):
            path.unlink()
        atlas.remove_raster(layer.path)
        _remove_if_empty(atlas, layer.path.parent)


def _files_beside(layer: Map) -> list[Path]:
    """Our tables and charts that were written together with a layer."""
    patterns: tuple[str, ...] = _STUDY_FILES if "file" in layer.tags.details else ()
    if layer.tags.role == "consensus":
        patterns = (f"{_similarity(layer.path).name}*",)
    found = (path for pattern in patterns for path in sorted(layer.path.parent.glob(pattern)))
    return list(filter(own_files.is_own, found))


def _similarity(consensus: Path) -> Path:
    return consensus.with_name(consensus.stem.replace("consensus", "similarity", 1))
