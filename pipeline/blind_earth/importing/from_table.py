"""A table of points as a map: its places, statuses and models, and any grid that they lie on."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from blind_earth.answers.records import Status
from blind_earth.atlas.maps import Map
from blind_earth.errors import InputError, nearest
from blind_earth.geography.grid_fitting import NEARLY_ALL, fit_grid, widened
from blind_earth.geography.point_files import open_points
from blind_earth.grid import GLOBE, Bands, Floats, Grid, Integers, Mask, Values
from blind_earth.importing.at_places import as_places, is_exported
from blind_earth.importing.options import Options, as_map
from blind_earth.kinds.interface.importer import FOR_NUMBERS, SAMPLES_COLUMNS, Importer, commonest
from blind_earth.places import Places
from blind_earth.system.limits import check_cells
from blind_earth.tabular.cells import column_key, read_each, text, word
from blind_earth.tabular.positions import (
    POSITION_COLUMNS,
    check_no_hemispheres,
    has_position,
    is_header,
    positions,
)
from blind_earth.tabular.table import ROUNDING, Rows, Table

_FINE = ("ok", "success", "succeeded", "done", "complete", "completed", "finished", "valid", "200")
_STATUSES = {
    **dict.fromkeys(_FINE, Status.MEASURED),
    **dict.fromkeys(("invalid", "unparsed", "refused", "refusal"), Status.NEITHER),
    **dict.fromkeys(("pending", "skipped"), Status.NOT_ASKED),
    **{status.name.lower(): status for status in Status},
}
_PLAIN_FAILURE = re.compile(r"fail|error|time.*out|^[45](\d\d)?(\.0)?$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class _Sites:
    """The rows that are points, with a value for each."""

    lines: Integers
    lat: Floats
    lon: Floats
    bands: Bands
    read_from: str
    places: Places | None
    """If they may be places."""
    are_places: bool
    """Whether they are so even if they fit a grid."""


def read_table(path: Path, options: Options) -> tuple[Map, list[str]]:
    importer = options.importer()
    # The text of a fine grid takes hundreds of megabytes, and is let go of here.
    sites = _read_sites(path, options, importer)
    if not sites.are_places:
        try:
            fitted = fit_grid(
                sites.lat, sites.lon, lambda at: f"Row {sites.lines[at]}", options.step
            )
        except InputError as error:
            if not sites.places:
                raise InputError(f"{error} If they are places, add --points.") from None
            importer.notes.append(
                "The points form no grid, so this is a map of places. If they are some cells of a "
                "grid, add its --step and --replace."
            )
        else:
            return _on_grid(sites, *fitted, options, importer)
    assert sites.places
    importer.kind.check_size(sites.places.size, str(sites.places))
    bands = {name: values.astype("f4") for name, values in sites.bands.items()}
    return as_map(importer, sites.places, bands, sites.read_from)


def _on_grid(
    sites: _Sites, grid: Grid, rows: Integers, cols: Integers, options: Options, importer: Importer
) -> tuple[Map, list[str]]:
    chosen = _one_row_per_cell(sites, rows * grid.cols + cols, importer)
    grid, down, across = _extent(grid, int(np.count_nonzero(chosen)), options, sites)
    if options.bbox is None and _may_have_stopped_early(grid):
        importer.notes.append(
            "The points cover only a band of the globe. If their run stopped early, add "
            "--bbox=-180,-90,180,90 --replace, so that coverage counts what is missing."
        )
    check_cells(grid.size)
    importer.kind.check_size(grid.size, str(grid))
    cells = ((rows + down) * grid.cols + cols + across)[chosen]
    bands = {}
    for name, values in sites.bands.items():
        bands[name] = np.full(grid.size, Status.NOT_ASKED if name == "status" else np.nan, "f4")
        bands[name][cells] = values[chosen]
    return as_map(importer, grid, bands, sites.read_from)


def _read_sites(path: Path, options: Options, importer: Importer) -> _Sites:
    table = open_points(path, partial(is_header, lat=options.lat_column, lon=options.lon_column))
    read_from = ", else ".join(_find_columns(table, options, importer))
    rows, points = table.rows(), _Points(table, importer, options.model)
    found = rows.in_chunks(points.read)
    points.check_models()
    if not len(lines := found["line"]):
        raise InputError("It has a header and no rows. Give one row per point.")
    status = found["status"]
    usable = np.isin(status, (Status.MEASURED, Status.BOUNDED, Status.INFERRED))
    rows = rows.only(lines[usable])
    bands = dict(importer.from_rows(rows, table))
    if not usable.all():
        for name, values in bands.items():
            bands[name] = np.full(len(lines), np.nan, values.dtype)
            bands[name][usable] = values
    status[usable & np.isnan(bands[importer.kind.band_names[0]])] = Status.NEITHER
    importer.notes += points.notes()
    lat, lon = found["lat"], found["lon"]
    places, are_places = as_places(lat, lon, lines, table, options, importer, path.name)
    return _Sites(lines, lat, lon, {**bands, "status": status}, read_from, places, are_places)


def _find_columns(table: Table, options: Options, importer: Importer) -> list[str]:
    """Returns the names of those that hold the answers."""
    chosen = {"lat": options.lat_column, "lon": options.lon_column, "value": options.value_column}
    for role, name in chosen.items():
        if name:
            table.choose(role, name)
    models = ["model", *["map"] * is_exported(table)]
    for role, names in {**POSITION_COLUMNS, "status": ["status"], "model": models}.items():
        table.find(role, names)
    answers = importer.find_columns(table)
    lacking = [role for role in POSITION_COLUMNS if role not in table.roles]
    if not answers:
        lacking.append("value")
    if lacking:
        wanted = {"lat": "latitude", "lon": "longitude", "value": importer.wanted_column}
        raise InputError(
            f"No column is known as the {', nor as the '.join(wanted[role] for role in lacking)}. "
            f"The header has: {', '.join(repr(name[:40]) for name in table.header[:30])}. "
            f"Name yours with {' and '.join(f'--{role}-column' for role in lacking)}."
            + f" {FOR_NUMBERS}"
            * (importer.is_assumed and not answers)
        )
    check_no_hemispheres(table)
    if options.model and "model" not in table.roles:
        raise InputError(f"It has no column `model` to find {options.model!r} in. Drop --model.")
    return answers


class _Points:
    """Picks one model's points from chunks of rows, and counts what the user should hear of."""

    def __init__(self, table: Table, importer: Importer, model: str | None) -> None:
        self.importer, self.model = importer, model
        # Our own bands, saved as a table.
        self.has_our_statuses = bool(table.called(SAMPLES_COLUMNS))
        self.models: dict[str, int] = {}
        self.text_rows: list[int] = []
        self.unknown_statuses: Counter[str] = Counter()

    def read(self, rows: Rows) -> Bands:
        rows = rows.only(rows.lines[self._is_point(rows)])
        if "model" in rows:
            names = pd.Series(read_each(rows.cells["model"], text), rows.lines, object)
            for line, name in names[names != ""].drop_duplicates().items():
                self.models.setdefault(name, cast(int, line))
            if self.model is not None:
                rows = rows.only(rows.lines[names.to_numpy() == text(self.model)])
        lat, lon = positions(rows, "use --lat-column and --lon-column")
        return {"line": rows.lines, "lat": lat, "lon": lon, "status": self._statuses(rows)}

    def check_models(self) -> None:
        chosen, models = self.model, self.models
        if chosen is not None and models and text(chosen) not in models:
            raise InputError(f"No row has the model {chosen!r}. {nearest(chosen, models)}")
        if chosen is None and len(models) > 1:
            firsts = ", ".join(f"{name!r} from row {at}" for name, at in list(models.items())[:30])
            raise InputError(f"It holds {len(models)} models: {firsts}. Choose one with --model.")

    def notes(self) -> Iterator[str]:
        if self.unknown_statuses:
            yield (
                f"Rows with an unknown status are nodata: {commonest(self.unknown_statuses)}. "
                "If that means success, change it to ok, or remove the column."
            )
        if skipped := self.text_rows:
            yield f"Rows of text were skipped: {len(skipped):,}, from row {skipped[0]}."

    def _is_point(self, rows: Rows) -> Mask:
        """False for empty rows, a repeated header, totals and remarks."""
        placed = has_position(rows)
        if placed.all():
            return placed
        words = {role: read_each(rows.cells[role][~placed], word) for role in rows.names}
        for at, *cells in zip(np.flatnonzero(~placed), *words.values(), strict=True):
            row = dict(zip(words, cells, strict=True))
            if not any(cells) or column_key(row["lat"]) == column_key(rows.names["lat"]):
                continue
            value = row.get("value") or row.get("answer") or ""
            is_total = any(re.match("(grand )?total|sum|mean|average", cell) for cell in cells)
            # An answer without a place is kept, to be refused as a mistake.
            if self.importer.is_like_an_answer(value) and not is_total:
                placed[at] = True
            else:
                self.text_rows.append(rows.lines[at])
        return placed

    def _statuses(self, rows: Rows) -> Values:
        def status(cell: Any) -> int:
            said = word(cell).removesuffix(".0").rstrip(".!")
            if said in tuple("0123456") and self.has_our_statuses:
                return int(said)
            return _STATUSES.get(said or "ok", Status.FAILED)

        if "status" not in rows:
            return np.full(len(rows), Status.MEASURED, np.uint8)
        statuses = read_each(rows.cells["status"], status).astype(np.uint8)
        failed = rows.texts("status", statuses == Status.FAILED)
        self.unknown_statuses.update(said for said in failed if not _PLAIN_FAILURE.search(said))
        return statuses


def _may_have_stopped_early(grid: Grid) -> bool:
    """Whether it is whole along one axis only, as a run by rows or by columns leaves it."""
    return (grid.rows * grid.step > 179.999) != (grid.cols * grid.step > 359.999)


def _one_row_per_cell(sites: _Sites, cells: Integers, importer: Importer) -> Mask:
    """Which rows fill a cell. An answer beats a failure, and two answers must agree."""
    filled = np.zeros(cells.max() + 1, bool)
    filled[cells] = True
    if np.count_nonzero(filled) == len(cells):
        return np.ones(len(cells), bool)
    values = np.stack([sites.bands[band] for band in importer.kind.value_bands])
    order = np.lexsort((sites.lon, np.isnan(values[0]), cells))
    first = np.diff(cells[order], prepend=-1) != 0
    kept, repeats = order[first], order[~first]
    rivals = kept[np.cumsum(first)[~first] - 1]
    differs = np.abs(values[:, repeats] - values[:, rivals]) > ROUNDING
    clash = differs.any(axis=0)
    # Some grids run from -180 to 180 inclusive, and so ask the same meridian twice.
    seam = np.abs(sites.lon[repeats] - sites.lon[rivals]) > 359
    if seam.sum() > max(1, len(np.unique(sites.lat)) / 2) and (clash & seam).any():
        at = int(seam.argmax())
        west, east = sites.lon[rivals[at]], sites.lon[repeats[at]]
        importer.notes.append(
            f"Longitudes {west:g} and {east:g} are one meridian: {west:g} was kept."
        )
        clash &= ~seam
    if clash.any():
        at = np.flatnonzero(clash)[repeats[clash].argmin()]
        value = values[differs[:, at].argmax()]
        one, other = sorted((rivals[at], repeats[at]))
        raise InputError(
            f"Row {sites.lines[other]} gives {value[other]:.6g} at "
            f"{sites.lat[other]:.10g}, {sites.lon[other]:.10g}, where row {sites.lines[one]} "
            f"gave {value[one]:.6g}. These duplicates conflict: remove one of them."
        )
    return np.isin(np.arange(len(cells)), kept)


def _extent(grid: Grid, filled: int, options: Options, sites: _Sites) -> tuple[Grid, int, int]:
    if options.bbox is not None:
        bounds = west, south, east, north = Grid.from_bbox(options.bbox, grid.step).bounds
        outside = (sites.lat < south) | (sites.lat > north)
        outside |= (sites.lon - west) % 360 > east - west
        if outside.any():
            raise InputError(
                f"Row {sites.lines[outside.argmax()]} lies outside --bbox. "
                "Give a box that holds every point, or leave it out."
            )
        return widened(grid, bounds)
    # A sample of the globe may miss its outer rows by chance. A full rectangle was meant.
    spans = grid.rows * grid.step / 180, grid.cols * grid.step / 360
    if filled < grid.size and min(spans) >= NEARLY_ALL and grid.east <= 180 + grid.step:
        return widened(grid, GLOBE)
    return grid, 0, 0
