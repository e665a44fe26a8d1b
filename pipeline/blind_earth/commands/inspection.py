"""`list` and `info`: an atlas at a glance, how a map was made, and what happened at a cell."""

import unicodedata
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any

import numpy as np

from blind_earth.analysis.score_rows import stored_scores
from blind_earth.answers.records import Status
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map, layout_facts
from blind_earth.atlas.table_files import is_current
from blind_earth.commands.lookup import find_atlas, find_maps
from blind_earth.errors import InputError, nearest
from blind_earth.geography.sphere import great_circle_km
from blind_earth.grid import MICRO, Floats, Grid, Points
from blind_earth.kinds.registry import tables_of
from blind_earth.ledger.batch_table import unfinished_batches
from blind_earth.ledger.ledger import Ledger, total_spent
from blind_earth.places import Layout, Places
from blind_earth.scoring.rows import Measure
from blind_earth.spec.batches import Batch
from blind_earth.spec.spending import Spending
from blind_earth.system import urls
from blind_earth.system.paths import is_url

LIKELIEST = 5
_FROM_TAGS = ("title", "group", "kind", "params", "checkpoint", "region", "cost", "updated")
_FROM_SCORES = ("accuracy", "accuracy_debiased", "auc")
_MOST_NAMESAKES = 5

Where = tuple[float, float] | str
"""A latitude and a longitude, or the name of a place."""


@dataclass(frozen=True)
class Listing:
    rows: list[dict[str, Any]]
    spent: Spending
    """Also on maps that were removed since."""
    warnings: list[str]
    batches: list[Batch]
    """The open ones."""
    measures: dict[str, Measure]
    """Each scored map's `ranked_by`, by the map's name."""


def list_atlas(given: str) -> Listing:
    """It reads no answer, so it is quick for any size."""
    atlas = find_atlas(given)
    scores = {row["name"]: row for row in stored_scores(atlas)}
    rows, warnings, measures = [], [], {}
    for path in atlas.map_paths():
        try:
            raster = Map.open(path)
        except InputError as error:
            warnings.append(str(error))
            continue
        score = scores.get(raster.name)
        if score and is_current(score, raster):
            # An earlier release's rows do not name their kind.
            score |= {"answer": raster.answer_kind.name}
            measures[raster.name] = tables_of(score).measures(score)[0]
        measure = measures.get(raster.name)
        rows.append(_row(raster, score if score and measure else {}, measure and measure.key))
    batches = [one for one in unfinished_batches(atlas.ledger) if one.is_open]
    for row in rows:
        row["batches"] = [one.id or one.key for one in batches if one.map == row["name"]]
    return Listing(rows, total_spent(atlas.ledger), warnings, batches, measures)


def _row(raster: Map, score: dict[str, Any], ranked_by: str | None) -> dict[str, Any]:
    tags, method = raster.tags, raster.tags.method
    cells = raster.grid.size - tags.cells.get("outside", 0)
    return {
        "name": raster.name,
        "model": method and method.model,
        "edition": method and method.edition,
        **{key: layout_facts(raster.grid).get(key) for key in ("step", "points")},
        "cells": cells,
        "done": cells - tags.cells.get("not_asked", 0) - tags.cells.get("failed", 0),
        **{key: getattr(tags, key) for key in _FROM_TAGS},
        **{key: score.get(key) for key in _FROM_SCORES},
        "ranked_by": ranked_by,
        "score": score.get(ranked_by or ""),
    }


def info(given: str, at: str | None = None) -> dict[str, Any] | list[dict[str, Any]]:
    """Plain JSON values: of a map, or in a list for an atlas. `at` is LAT,LON or a name."""
    rasters = list(find_maps(given))
    if at is None:
        found = list(map(describe, rasters))
    elif not (found := describe_cells(rasters, _where(at, rasters))):
        covered = "; ".join(dict.fromkeys(str(one.grid) for one in rasters))
        name = urls.shown(given) if is_url(given) else given
        raise InputError(f"{at} lies outside {name}, which is {covered}. Give LAT,LON within it.")
    return found if rasters[0].is_of_an_atlas else found[0]


def _where(text: str, rasters: Sequence[Map]) -> Where:
    with suppress(ValueError):
        lat, lon = map(float, text.split(","))
        if abs(lat) <= 90 and abs(lon) <= 360:
            return lat, lon
    tables = [one.grid for one in rasters if isinstance(one.grid, Places)]
    if any(_rows_named(text, one) for one in tables):
        return text
    names = dict.fromkeys(name for one in tables for name in one.names.tolist() if name)
    hint = f"{nearest(text, names)} Or give" if names else "Give"
    raise InputError(f"--at={text} is no place. {hint} latitude,longitude, as in --at=41,-73.")


def _rows_named(text: str, places: Places) -> list[int]:
    """By their names alone or with their countries. Case and accents count only if some fit so."""
    pairs = list(zip(places.names.tolist(), places.texts.tolist(), strict=True))
    for form in (str, _plain) if text.strip() else ():
        wanted = form(text)
        if rows := [row for row, pair in enumerate(pairs) if wanted in map(form, pair)]:
            return rows
    return []


def _plain(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.strip().casefold())
    return letters if letters.isascii() else "".join(filterfalse(unicodedata.combining, letters))


def _site(grid: Layout, where: Where) -> int:
    """The cell that holds a position, the place nearest to it, or that of a name. -1 for none."""
    if isinstance(grid, Grid):
        return -1 if isinstance(where, str) else int(grid.cells(Points.from_degrees(*where))[0])
    if not isinstance(where, str):
        return int(_km_from(where, grid.points(np.arange(grid.size))).argmin())
    rows = _rows_named(where, grid)
    if len(found := list(dict.fromkeys(grid.points(rows).each()))) > 1:
        some = "; ".join(
            f"--at={one.lat:.10g},{one.lon:.10g} for {one.place}" for one in found[:_MOST_NAMESAKES]
        )
        raise InputError(f"{len(found):,} places are called {where!r}. Choose one: {some}.")
    return rows[0] if rows else -1


def _km_from(position: tuple[float, float], points: Points) -> Floats:
    lat, lon = map(np.asarray, position)
    return great_circle_km(lat, lon, points.lat / MICRO, points.lon / MICRO)


def describe(raster: Map) -> dict[str, Any]:
    tags, grid = raster.tags, raster.grid
    layer_only = {"legend", "featured"} if tags.kind in ("drawn", "imported") else set()
    return {
        "name": raster.name,
        "grid": {**layout_facts(grid), "shape": list(grid.shape)},
        **tags.model_dump(mode="json", exclude_none=True, exclude=layer_only),
    }


def describe_cells(rasters: Sequence[Map], where: Where) -> list[dict[str, Any]]:
    """For those rasters of one folder that hold the place. Replies need their atlas's ledger."""
    atlas = next((Atlas.holding(one.path) for one in rasters if one.tags.fingerprint), None)
    with Ledger(atlas.ledger) if atlas else nullcontext() as ledger:
        return [facts for one in rasters if (facts := _describe_cell(one, where, ledger))]


def _describe_cell(raster: Map, where: Where, ledger: Ledger | None) -> dict[str, Any] | None:
    grid = raster.grid
    if (cell := _site(grid, where)) < 0:
        return None
    row, col = divmod(cell, grid.size // grid.rows)
    point = grid.points([cell])
    ((lat, lon, place),) = point.each()
    facts: dict[str, Any] = {"name": raster.name, "lat": lat, "lon": lon}
    if isinstance(grid, Places):
        facts["place"] = place
        if not isinstance(where, str):
            facts["km_away"] = round(float(_km_from(where, point)[0]), 3)
    if question := raster.tags.question:
        facts |= {"system": question.system, "prompt": question.text(lat, lon, place)}
    for band, values in raster.read_bands(raster.bands, range(row, row + 1)).items():
        # Through text, so that a float32 shows the digits it has and no more.
        facts[band] = float(str(values.flat[col]))
    own = raster.answer_kind.label_bands.items()
    if shares := {label: facts.pop(band) for label, band in own if band in facts}:
        likeliest = sorted((one for one in shares.items() if one[1] > 0), key=lambda one: -one[1])
        facts |= {
            "label": likeliest[0][0] if likeliest else None,
            "likeliest": dict(likeliest[:LIKELIEST]),
        }
    if "status" in facts:
        status = Status(int(facts["status"]))
        facts |= {"status": int(status), "meaning": status.meaning}
    if raster.tags.fingerprint and ledger:
        entry = ledger.find(raster.tags.fingerprint)
        facts["replies"] = [
            {**vars(reply), "top": [list(token) for token in reply.top]}
            for reply in (ledger.replies(entry.id, point) if entry else [])
        ]
    return facts
