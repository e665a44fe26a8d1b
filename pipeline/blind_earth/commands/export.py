"""Maps for use elsewhere: as a table with a row for each site, or as a figure."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from blind_earth.analysis.stored_layers import layer_path, truth_name
from blind_earth.atlas.csv_text import csv_cell
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map, place_columns, readable
from blind_earth.atlas.table_files import is_of, read_table
from blind_earth.commands.lookup import each_once, find_maps, named_apart
from blind_earth.commands.outputs import output
from blind_earth.errors import InputError, nearest
from blind_earth.grid import Points
from blind_earth.ledger.ledger import Ledger
from blind_earth.progress import logger
from blind_earth.spec.experiment import AnalysisSettings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Maps = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_FIGURES = (".png", ".svg", ".pdf")


def table(maps: Maps, replies: bool = False) -> pd.DataFrame:
    whole = pd.concat(_parts(_rasters(maps), replies), ignore_index=True)
    return whole.astype({"map": "category"})


def export(maps: Maps, path: Path, replies: bool = False) -> int:
    """Write that table some rows at a time. Returns the number of rows."""
    if path.suffix.lower() not in (".csv", ".parquet") or path.is_dir():
        raise InputError(f"{path} is no file that ends in .csv or .parquet. Give one with -o.")
    parts = _parts(_rasters(maps), replies)
    with output(path) as scratch:
        write = _as_csv if path.suffix.lower() == ".csv" else _as_parquet
        return sum(write(parts, scratch))


def figure(
    maps: Sequence[Any], settings: AnalysisSettings, path: Path | None = None, **look: Any
) -> tuple["Figure", list[str]]:
    """With its warnings. It is saved if there is a path. `blind_earth.plot` explains `look`."""
    from blind_earth.views.plot import draw_figure

    if path and path.suffix.lower() not in _FIGURES:
        raise InputError(f"{path} has no ending of a figure. {nearest(path.suffix, _FIGURES)}")
    if path and (path.is_dir() or any(folder.is_file() for folder in path.parents)):
        raise InputError(f"{path} is a folder, or lies under a file. Give -o another path.")
    drawn, notes = draw_figure(named_apart(find_maps(maps)), settings, **look)
    if path:
        with output(path) as scratch:
            drawn.savefig(scratch)
    return drawn, notes


def _as_csv(parts: Iterator[pd.DataFrame], path: Path) -> Iterator[int]:
    with path.open("w", encoding="utf-8", newline="") as file:
        for part in parts:
            for name in [one for one in part.columns if part[one].dtype == "string"]:
                safe = {text: csv_cell(text) for text in part[name].dropna().unique()}
                part[name] = part[name].map(safe)
            part.rename(columns=csv_cell).to_csv(file, header=not file.tell(), index=False)
            yield len(part)


def _as_parquet(parts: Iterator[pd.DataFrame], path: Path) -> Iterator[int]:
    first = pa.Table.from_pandas(next(parts), preserve_index=False)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        yield len(first)
        for part in parts:
            writer.write_table(pa.Table.from_pandas(part, first.schema, preserve_index=False))
            yield len(part)


def _rasters(maps: Maps) -> list[Map]:
    given = [maps] if isinstance(maps, str | os.PathLike) else maps
    if not (isinstance(given, list | tuple) and given) or any(
        hasattr(one, "dims") for one in given
    ):
        raise InputError("Name a map or an atlas. A Dataset has its own to_dataframe().")
    return each_once(find_maps(given))


def _parts(rasters: list[Map], replies: bool) -> Iterator[pd.DataFrame]:
    """All with the same columns. Those that a map lacks are empty."""
    atlases = {one.path: Atlas.holding(one.path) for one in rasters}
    scores = {
        atlas: {
            row["name"]: row for row in read_table(atlas.analysis / "scores", ("name", "truth_id"))
        }
        for atlas in set(filter(None, atlases.values()))
    }
    truths = [
        _truth_layer(atlas, one, scores[atlas]) if (atlas := atlases[one.path]) else None
        for one in rasters
    ]
    # No rows at all still give the names of the columns.
    none = np.empty(0, np.float32)
    own = [one.answer_kind.columns(dict.fromkeys(one.bands, none)) for one in rasters]
    pairs = zip(rasters, truths, strict=True)
    own += [one.answer_kind.truth_columns(none, truth.tags.labels) for one, truth in pairs if truth]
    bands = (band for one in rasters for band in one.bands)
    kinds = {"map": "string", "lat": "float64", "lon": "float64"}
    kinds |= {name: "string" for one in rasters for name in place_columns(one.grid)}
    kinds |= dict.fromkeys(bands, "float32")
    for name, values in (column for one in own for column in one.items()):
        kinds[name] = "string" if np.asarray(values).dtype.kind in "OU" else "float32"
    kinds |= {"replies": "string"} if replies else {}
    for raster, truth in zip(rasters, truths, strict=True):
        atlas = atlases[raster.path] if replies and raster.tags.kind == "drawn" else None
        if replies and raster.tags.kind == "drawn" and not (atlas and atlas.ledger.exists()):
            logger.warning(f"{raster.name} has no replies here, as its ledger is elsewhere.")
        with Ledger(atlas.ledger, verify=False) if atlas else nullcontext() as ledger:
            for part in _parts_of(raster, truth, ledger):
                yield part.reindex(columns=list(kinds)).astype(kinds)


def _parts_of(raster: Map, truth: Map | None, ledger: Ledger | None) -> Iterator[pd.DataFrame]:
    grid, kind = raster.grid, raster.answer_kind
    entry = ledger.find(raster.tags.fingerprint or "") if ledger else None
    for rows, bands in raster.windows():
        points = grid.points(grid.cells_of(rows))
        columns: dict[str, Any] = {
            "map": raster.name,
            "lat": points.lat / 1e6,
            "lon": points.lon / 1e6,
        }
        columns |= {key: one[rows.start : rows.stop] for key, one in place_columns(grid).items()}
        columns |= kind.columns({band: values.ravel() for band, values in bands.items()})
        if truth:
            columns |= kind.truth_columns(truth.read(rows=rows).ravel(), truth.tags.labels)
        if ledger and entry:
            columns["replies"] = _replies(ledger, entry.id, points)
        yield pd.DataFrame(columns)


def _truth_layer(atlas: Atlas, raster: Map, scores: dict[str, Any]) -> Map | None:
    if not ((row := scores.get(raster.name)) and is_of(row, raster)):
        return None
    path = layer_path(atlas, truth_name(row["truth_id"], raster.grid), "truth", raster.grid)
    return next(iter(readable([path])), None)


def _replies(ledger: Ledger, method_id: int, points: Points) -> list[str | None]:
    each = (ledger.replies(method_id, points[at : at + 1]) for at in range(len(points)))
    return [
        json.dumps([vars(reply) for reply in replies], ensure_ascii=False) if replies else None
        for replies in each
    ]
