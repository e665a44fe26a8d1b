"""Putting a source into an atlas, without ever losing a map that is there."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from blind_earth._version import __version__
from blind_earth.answers.records import count_statuses
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.history import note_removals
from blind_earth.atlas.map_files import write_windows
from blind_earth.atlas.maps import Map, layout_id
from blind_earth.atlas.own_files import check_free
from blind_earth.atlas.published import map_url
from blind_earth.atlas.tags import EDITABLE, Tags
from blind_earth.errors import InputError
from blind_earth.geography.gdal import gdal_settings
from blind_earth.importing.from_array import (
    is_geotiff,
    is_json_grid,
    is_npz,
    read_geotiff,
    read_json_grid,
    read_npz,
)
from blind_earth.importing.from_geopackage import is_own_geopackage, read_own_geopackage
from blind_earth.importing.from_table import read_table
from blind_earth.importing.options import Options
from blind_earth.importing.region import within_region
from blind_earth.importing.sources import fetched, map_name, public_name
from blind_earth.places import Layout
from blind_earth.scoring.layers import Legend
from blind_earth.spec.question import DEFAULT_LABELS
from blind_earth.system.digests import file_digest
from blind_earth.system.paths import is_url


@dataclass(frozen=True)
class Imported:
    path: Path
    grid: Layout
    tags: Tags
    answered: int
    notes: list[str]


def import_map(
    source: str | Path,
    atlas: Atlas,
    name: str | None = None,
    options: Options | None = None,
    *,
    title: str | None = None,
    group: str | None = None,
    note: str | None = None,
    replace: bool = False,
) -> Imported:
    """Make a map of a table, an array or a map's file. `replace` lets it replace another import."""
    options = options or Options()
    source = map_url(str(source), name or "") if is_url(source) else source
    shown = public_name(str(source))
    name = map_name(shown) if name is None else name
    there = atlas.map_path(name)
    with fetched(str(source)) as file:
        try:
            new, notes = _read(file, options)
            new = within_region(new, options, notes)
            answered = _count_answers(new, notes)
        except InputError as error:
            raise InputError(f"{shown} cannot be imported. {error}") from error
        except MemoryError:
            raise InputError(
                f"{shown} does not fit in memory. Import a coarser grid, or a smaller region."
            ) from None
        digest = file_digest(file)
    has_kind = bool(options.kind) or new.tags.labels != DEFAULT_LABELS
    old, same = _in_the_way(atlas, there, new, has_kind, replace)
    if old and not same:
        note_removals(atlas, [Map.open(there)])
    path = atlas.map_path(name, new.grid)
    base, now = new.tags, datetime.now(UTC).isoformat(timespec="seconds")
    kept = old if old and same else base
    said = dict(
        zip(EDITABLE, (title, group, note, options.params, options.checkpoint), strict=True)
    )
    # What was said of a map, such as its credit, outlasts a corrected source.
    for earlier in filter(None, (old, base)):
        said |= {key: getattr(earlier, key) for key, one in said.items() if one in (None, "")}
    changes = {
        # A probe's raster must stay out of rankings wherever it goes.
        "kind": "fitted" if base.kind == "fitted" else "imported",
        **said,
        "title": said["title"] or name,
        "samples": base.samples or int(np.nanmax(new.read("samples"), initial=0)) or None,
        "position": old.position if old else len(atlas.map_paths()),
        "labels": kept.labels,
        "cells": count_statuses(new.read("status")),
        "created": kept.created or now,
        "versions": base.versions or {"blind-earth": __version__},
        "source": shown,
        "role": None,
        "of": (),
        "former_names": old.former_names if old else None,
        "edited": None,
        # One of our layers, such as the truth, becomes a map like any other.
        "legend": Legend(),
        "featured": True,
        "details": {**base.details, "source_sha256": digest},
    }
    tags = base.model_copy(update=changes)
    # Compressing takes half of a fine grid's import, and nothing else needs the cores.
    with gdal_settings(GDAL_NUM_THREADS="ALL_CPUS", COG_TMP_COMPRESSION="NONE"):
        whole = [(range(new.grid.rows), new.read_bands(new.bands))]
        write_windows(path, new.grid, new.bands, whole, lambda: tags)
    if old and there != path:
        atlas.remove_raster(there)
    if tags.is_foreign:
        notes += tags.answer_kind.remarks_on_foreign(new.read())
    return Imported(path, new.grid, tags, answered, notes)


def _read(file: Path, options: Options) -> tuple[Map, list[str]]:
    """The content tells the format, as a download may have any name."""
    if is_geotiff(file):
        return read_geotiff(file, options)
    if options.value_column is None and is_own_geopackage(file):
        return read_own_geopackage(file, options)
    if is_npz(file):
        return read_npz(file, options)
    return (read_json_grid if is_json_grid(file) else read_table)(file, options)


def _count_answers(new: Map, notes: list[str]) -> int:
    if not (answered := int(np.isfinite(new.read()).sum())):
        cause = f"No cell has an answer in {new.tags.details['read_from']}."
        fix = "Name another column with --value-column"
        fix += ", or its answers with --labels." if new.tags.labels else "."
        raise InputError(" ".join([cause, *notes, fix]))
    return answered


def _in_the_way(
    atlas: Atlas, path: Path, new: Map, has_kind: bool, replace: bool
) -> tuple[Tags | None, bool]:
    """The tags of an earlier import that may be replaced, and whether it is the same map."""
    for other in atlas.map_paths():
        if other.stem != path.stem and other.stem.casefold() == path.stem.casefold():
            raise InputError(
                f"{other} differs from the name {path.stem!r} only by case, and they would be "
                "one file on Windows and macOS. Choose another --name."
            )
    if not path.exists():
        return None, False
    try:
        old = Map.open(path)
    except InputError:
        raise InputError(
            f"{path} exists, and is not a map that was imported. Choose another --name."
        ) from None
    if old.tags.source is None:
        raise InputError(
            f"{path} is a {old.tags.kind} map, which an import never replaces. "
            "Choose another --name."
        )
    check_free(path)
    same = (old.answer_kind == new.answer_kind or not has_kind) and _has_same_cells(old, new)
    if not (same or replace):
        raise InputError(
            f"{path} holds a different map, imported from {old.tags.source}. "
            "Choose another --name, or add --replace."
        )
    return old.tags, same


def _has_same_cells(old: Map, new: Map) -> bool:
    return (layout_id(old.grid), old.bands) == (layout_id(new.grid), new.bands) and all(
        np.array_equal(values, new.read(band, rows), equal_nan=True)
        for rows, bands in old.windows()
        for band, values in bands.items()
    )
