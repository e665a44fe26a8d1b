"""The analysis's rasters: their names, and the tags that tell the report how to show them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from blind_earth.analysis.maps import Map
from blind_earth.analysis.metrics import Values
from blind_earth.analysis.truth import Truth
from blind_earth.answers.subjects import Labels, is_about_land
from blind_earth.atlas.files import slug
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.geotiff import write_raster
from blind_earth.atlas.tags import Legend, Tags
from blind_earth.digests import digest, file_digest
from blind_earth.grid import Grid

_NAME_BYTES = 150
TIE = 5


def write_layer(
    atlas: Atlas, role: str, name: str, grid: Grid, values: Values, **tags: Any
) -> Path:
    """Write analysis/ROLE-NAME.tif. The name must tell this layer from all others of its role."""
    if len(name.encode(errors="replace")) > _NAME_BYTES:
        name = layer_name(name, name)
    path = atlas.analysis / f"{role.replace('_', '-')}-{name}.tif"
    if "of" in tags and "details" not in tags:
        # So that the report can tell when one of the maps has changed since.
        sources = [atlas.maps / f"{source}.tif" for source in tags["of"]]
        tags["details"] = {"map_sha256": [file_digest(s) if s.is_file() else "" for s in sources]}
    write_raster(path, grid, {role: values}, Tags(kind="derived", role=role, **tags))
    return path


def layer_name(readable: str, *identity: Any) -> str:
    """A slug drops case and signs, so a hash keeps different layers apart."""
    short = slug(readable).encode()[:100].decode(errors="ignore")
    return f"{short}-{digest(identity)[:8]}".lstrip("-")


def write_truth(atlas: Atlas, truth: Truth, grid: Grid) -> None:
    name = layer_name(f"{truth.key}-{grid.step:g}deg", truth.key, grid.bounds, grid.shape)
    labels = ("Land", "Water") if truth.is_natural_earth else ("Inside", "Outside")
    source = truth.description.replace("Natural Earth 1:10m land", "Natural Earth")
    is_global = grid.wraps and grid.north - grid.south >= 180
    where = f"{grid.step:g}°" if is_global else str(grid)
    shared = {"group": "Truth", "labels": labels, "details": {"truth": truth.description}}
    write_layer(
        atlas,
        "truth",
        name,
        grid,
        truth.mask(grid),
        title=f"{source} at {where}",
        legend=Legend(ramp="classes", label="Truth", classes={0: labels[1], 1: labels[0]}),
        **shared,
    )
    write_layer(
        atlas,
        "land_fraction",
        name,
        grid,
        truth.fraction(grid),
        title=f"{labels[0]} fraction: {source} at {where}",
        legend=Legend(label=f"{labels[0]} fraction"),
        position=1,
        **shared,
    )


def write_errors(atlas: Atlas, map_: Map, truth: Truth) -> None:
    """The signed error and the outcomes, of a map that faces the truth."""
    real, probability = truth.mask(map_.grid), map_.probability
    shared = {
        "of": (map_.name,),
        "labels": map_.labels,
        "position": map_.tags.position,
        "details": {"truth": truth.description},
    }
    write_layer(
        atlas,
        "error",
        map_.name,
        map_.grid,
        probability - real,
        title=f"Error: {map_.tags.title}",
        group="Errors",
        legend=Legend(ramp="diverging", label=f"P({map_.labels[0]}) minus truth", low=-1, high=1),
        **shared,
    )
    said = probability > 0.5
    cases = [np.isnan(probability), probability == 0.5, real & said, real, said]
    outcomes = np.select(cases, np.array([np.nan, TIE, 1, 2, 3], np.float32), np.float32(4))
    classes = _outcome_names(map_.labels) | ({TIE: "tie"} if cases[1].any() else {})
    write_layer(
        atlas,
        "outcomes",
        map_.name,
        map_.grid,
        outcomes,
        title=f"Outcomes: {map_.tags.title}",
        group="Outcomes",
        legend=Legend(ramp="classes", label="Outcome", classes=classes),
        **shared,
    )


def _outcome_names(labels: Labels) -> dict[int, str]:
    first, second = ("land", "water") if is_about_land(labels) else labels
    return {1: f"{first} found", 2: f"{first} missed", 3: f"{first} invented", 4: f"{second} found"}


def reach(values: Values, most: float) -> float:
    """A round top for a legend. Small models differ by little, and would look blank at `most`."""
    largest = float(np.nanmax(np.abs(values), initial=0))
    return next((top for top in (0.01, 0.02, 0.05, 0.1, 0.2, 0.5) if 0 < largest <= top), most)
