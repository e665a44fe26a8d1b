"""Keeping a map's layers and rows with it when it is edited, removed or merged."""

import json
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from blind_earth.analysis.outputs.layers import group_name, layer_path, map_digest, pair_name
from blind_earth.analysis.outputs.tables import write_table
from blind_earth.analysis.ranking import ranked
from blind_earth.analysis.stored import stored_scores
from blind_earth.atlas.files import copy_file, write_text
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.geotiff import Raster, readable
from blind_earth.atlas.table_files import read_table
from blind_earth.atlas.tags import Tags

Rows = list[dict[str, Any]]

_SHOWN = ("title", "group", "params", "checkpoint")
_STUDY_FILES = ("experts.*", "probe.*", "summary.txt", "auc-by-layer.png", "contact-sheet.png")
_SHARED_ROLES = ("truth", "land_fraction")
_NAMING_KEYS = re.compile(r"name|before|maps|\w+_(worst|best)")


def follow_edit(atlas: Atlas, old: Raster, old_digest: str, new: Raster) -> None:
    """What was current for the old map becomes current for the new, which has the same cells."""
    digests = {old_digest: map_digest(atlas, new.name)}
    for layer in readable(atlas.layer_paths()):
        if old.name in layer.tags.of:
            _follow_layer(atlas, layer, old, new, digests)

    def followed(row: dict[str, Any], own_name: bool) -> dict[str, Any]:
        return {
            key: _swapped(value, digests if key == "map_sha256" else {old.name: new.name})
            if key == "map_sha256" or (_NAMING_KEYS.fullmatch(key) and (own_name or key != "name"))
            else value
            for key, value in row.items()
        }

    def change(table: str, rows: Rows) -> Rows:
        rows = [followed(row, table != "sweeps") for row in rows]
        shown = {key: getattr(new.tags, key) for key in _SHOWN} if table == "scores" else {}
        return [row | shown if row["name"] == new.name else row for row in rows]

    _change_tables(atlas, change)


def remove_results(atlas: Atlas, names: Collection[str]) -> None:
    """After the maps themselves are gone. A truth goes with the last map on its grid."""
    grids = {one.grid for one in readable(atlas.map_paths())}
    for layer in readable(atlas.layer_paths()):
        is_unused = layer.tags.role in _SHARED_ROLES and layer.grid not in grids
        if is_unused or set(layer.tags.of) & set(names):
            atlas.remove_raster(layer.path)
            _remove_beside(atlas, layer)

    def change(table: str, rows: Rows) -> Rows:
        return [row for row in rows if not set(row.get("maps", [row["name"]])) & set(names)]

    _change_tables(atlas, change)


def copy_results(source: Atlas, atlas: Atlas) -> None:
    """Take over what we lack of another atlas's analysis, for the maps that both have alike."""
    names = (path.stem for path in source.map_paths())
    alike = {name for name in names if map_digest(source, name) == map_digest(atlas, name)}
    for layer in readable(source.layer_paths()):
        path = atlas.analysis / layer.path.relative_to(source.analysis)
        if alike and alike >= set(layer.tags.of) and not path.exists():
            for file in (layer.path, *files_beside(source, layer)):
                copy_file(file, path.with_name(file.name))

    def change(table: str, rows: Rows) -> Rows:
        known = {row["name"] for row in rows}
        return rows + [
            row
            for row in _rows(source, table)
            if row["name"] not in known and alike >= set(row.get("maps", [row["name"]]))
        ]

    _change_tables(atlas, change)


def files_beside(atlas: Atlas, layer: Raster) -> list[Path]:
    """The tables and charts that were written together with a layer."""
    patterns: tuple[str, ...] = _STUDY_FILES if layer.path.parent != atlas.analysis else ()
    if layer.tags.role == "consensus":
        stem = layer.name.replace("consensus", "similarity", 1)
        patterns = f"{stem}.csv", f"{stem}.json"
    return [path for pattern in patterns for path in layer.path.parent.glob(pattern)]


def _remove_beside(atlas: Atlas, layer: Raster) -> None:
    for path in files_beside(atlas, layer):
        path.unlink()
    if layer.path.parent != atlas.analysis:
        with suppress(OSError):
            layer.path.parent.rmdir()


def _follow_layer(
    atlas: Atlas, layer: Raster, old: Raster, new: Raster, digests: dict[str, str]
) -> None:
    tags = _retitled(layer.tags, old.tags.title, new.tags.title)
    of = tuple(_swapped(list(tags.of), {old.name: new.name}))
    details = {key: _swapped(value, digests) for key, value in tags.details.items()}
    path = _path_after(atlas, layer, of)
    layer.copy(path, tags.model_copy(update={"of": of, "details": details}))
    if path == layer.path:
        return
    for file in files_beside(atlas, layer):
        if tags.role != "consensus":
            copy_file(file, path.with_name(file.name))
        elif file.suffix == ".json":
            names = {old.name: new.name}
            pairs = json.loads(file.read_bytes())
            rows = [{key: _swapped(value, names) for key, value in one.items()} for one in pairs]
            write_table(path.with_name(path.name.replace("consensus", "similarity", 1)), rows)
    atlas.remove_raster(layer.path)
    _remove_beside(atlas, layer)


def _path_after(atlas: Atlas, layer: Raster, of: tuple[str, ...]) -> Path:
    """Where the command that made it would now write it. A user's own copy stays where it is."""
    role, folder = layer.tags.role or "", layer.path.parent
    if folder != atlas.analysis:
        subject, _, rest = folder.name.partition("-")
        is_named = rest.startswith(layer.tags.of[0])
        renamed = f"{subject}-{of[0]}{rest.removeprefix(layer.tags.of[0])}"
        return folder.with_name(renamed) / layer.path.name if is_named else layer.path

    def path_for(names: tuple[str, ...]) -> Path:
        name = names[0]
        if role == "difference":
            name = pair_name(names)
        elif role in ("consensus", "disagreement"):
            name = group_name(names)
        return layer_path(atlas, name, role)

    return path_for(of) if path_for(layer.tags.of) == layer.path else layer.path


def _retitled(tags: Tags, old: str, new: str) -> Tags:
    """A layer's words hold the map's title whole, between the separators that the analysis uses."""
    between = ": | minus | against "
    title = re.compile(rf"(^|{between}|^Minus |^higher in ){re.escape(old)}(?=$|{between}|\. )")

    def changed(text: str) -> str:
        # The last place, as a map may be called as the layer's own first word is.
        found = list(title.finditer(text))[-1:]
        return "".join(text[: one.end(1)] + new + text[one.end() :] for one in found) or text

    ends = tags.legend.ends
    if ends and tags.role == "difference":
        ends = changed(ends[0]), changed(ends[1])
    is_study = ": " in (tags.group or "")
    changes = {
        "title": changed(tags.title),
        "note": tags.note and changed(tags.note),
        "group": changed(tags.group or "") if is_study else tags.group,
        "legend": tags.legend.model_copy(update={"ends": ends}),
    }
    return tags.model_copy(update=changes)


def _swapped(value: Any, changes: dict[str, str]) -> Any:
    if isinstance(value, list):
        return [_swapped(one, changes) for one in value]
    return changes.get(value, value) if isinstance(value, str) else value


def _rows(atlas: Atlas, table: str) -> Rows:
    if table == "scores":
        return [dict(row) for row in stored_scores(atlas)]
    return read_table(atlas.analysis / table)


def _change_tables(atlas: Atlas, change: Callable[[str, Rows], Rows]) -> None:
    for table in ("scores", "sweeps", "drift"):
        old, stem = _rows(atlas, table), atlas.analysis / table
        if (new := change(table, old)) == old:
            continue
        if not new:
            for suffix in (".csv", ".json"):
                stem.with_suffix(suffix).unlink(missing_ok=True)
        elif table == "drift":
            write_text(stem.with_suffix(".json"), json.dumps(new, indent=2) + "\n")
        else:
            rows: Any = new
            write_table(stem, ranked(rows) if table == "scores" else rows)
