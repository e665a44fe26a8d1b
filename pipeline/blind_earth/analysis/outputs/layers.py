"""Naming and writing the analysis's rasters."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from blind_earth.analysis.metrics import Values
from blind_earth.analysis.truth import Truth
from blind_earth.atlas.files import slug
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.geotiff import write_raster
from blind_earth.atlas.tags import Legend, Tags
from blind_earth.digests import digest, file_digest
from blind_earth.grid import Grid

_NAME_BYTES = 150


def write_layer(
    atlas: Atlas, role: str, name: str, grid: Grid, values: Values, **tags: Any
) -> Path:
    """Write analysis/ROLE-NAME.tif. The name must tell this layer from all others of its role."""
    if len(name.encode(errors="replace")) > _NAME_BYTES:
        name = layer_name(name, name)
    path = atlas.analysis / f"{role.replace('_', '-')}-{name}.tif"
    if "of" in tags and "details" not in tags:
        # So that the report can tell when one of the maps has changed since.
        maps = [atlas.maps / f"{source}.tif" for source in tags["of"]]
        tags["details"] = {"map_sha256": [file_digest(s) if s.is_file() else "" for s in maps]}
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
