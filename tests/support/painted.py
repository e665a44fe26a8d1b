"""Maps written straight from arrays, to test the views without asking a model."""

import numpy as np

from blind_earth.answers.records import Status
from blind_earth.atlas.geotiff import write_raster
from blind_earth.atlas.maps import Map
from blind_earth.atlas.tags import Tags
from blind_earth.grid import Grid
from blind_earth.spec.method import Method
from blind_earth.spec.question import Question

COARSE = Grid.from_bbox(step=10)
HOSTILE = '</script><img src=x onerror="window.hacked=1"> & $\\frac{$ [bold]{{7*7}} ]]> \x1b[2J'


def north_east(grid=COARSE):
    """1 in the north-east quarter and 0 elsewhere, so that any flip or shift shows."""
    return np.outer(grid.lats > 0, grid.lons > 0).astype(float)


def noise(grid=COARSE, seed=0):
    return np.random.default_rng(seed).random(grid.shape)


def paint_map(atlas, name, values, grid=COARSE, *, status=None, question=None, **tags):
    """A drawn map. NaN is a cell that was not asked, unless `status` says otherwise."""
    if status is None:
        status = np.where(np.isnan(values), Status.NOT_ASKED, Status.MEASURED)
    clipped = np.clip(values, 1e-6, 1 - 1e-6)
    bands = {
        "probability": values,
        "log_odds": np.log(clipped / (1 - clipped)),
        "answer_mass": 0.25 + values / 2,
        "samples": values * 0,
        "status": status,
    }
    fields = {"kind": "drawn", "title": name, **tags}
    fields["cells"] = {one.name.lower(): int((status == one).sum()) for one in Status}
    if fields["kind"] == "drawn":
        question = question or Question()
        fields.update(method=Method(model=f"hf:test/{name}", question=question))
        fields.update(labels=question.labels, prompt=question.text(41, -73))
    write_raster(atlas.map_path(name), grid, bands, Tags(**fields))
    return Map.open(atlas.map_path(name))


def paint_layer(atlas, name, values, grid=COARSE, **tags):
    path = atlas.analysis / f"{name}.tif"
    write_raster(path, grid, {"value": values}, Tags(**{"kind": "derived", "title": name, **tags}))
    return Map.open(path)


def lattice(values, stride):
    """What a run that stopped after a coarse pass has."""
    kept = np.full(values.shape, np.nan)
    kept[stride // 2 :: stride, stride // 2 :: stride] = values[
        stride // 2 :: stride, stride // 2 :: stride
    ]
    return kept


def paint_values(atlas, name, question, layout, bands, **tags):
    """A drawn map of numbers or positions. It is saved if there is an atlas."""
    first = next(iter(bands.values()))
    status = np.where(np.isnan(first), Status.NEITHER, Status.MEASURED)
    cells = {one.name.lower(): int((status == one).sum()) for one in Status}
    method = Method(model=f"hf:test/{name}", question=question)
    fields = {"kind": "drawn", "title": name, "cells": cells, "method": method}
    bands = {**bands, "answer_mass": np.ones(first.shape), "status": status}
    painted = Map.of(name, layout, bands, Tags(**fields | question.answer_kind.tags | tags))
    if atlas is None:
        return painted
    painted.copy(path := atlas.map_path(name, layout), painted.tags)
    return Map.open(path)
