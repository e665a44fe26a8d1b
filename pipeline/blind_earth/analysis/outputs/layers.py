"""Naming and writing the analysis's rasters."""

from pathlib import Path
from typing import Any

from blind_earth.analysis.layers import Layer
from blind_earth.analysis.truth import Truth
from blind_earth.atlas.files import slug
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.geotiff import write_raster
from blind_earth.atlas.tags import Legend, Tags
from blind_earth.digests import digest, file_digest
from blind_earth.grid import Grid

_NAME_BYTES = 150


def write_layers(atlas: Atlas, name: str, *layers: Layer) -> list[Path]:
    """Write analysis/ROLE-NAME.tif. The name must tell a layer from all others of its role."""
    if len(name.encode(errors="replace")) > _NAME_BYTES:
        name = layer_name(name, name)
    paths = [atlas.analysis / f"{layer.role.replace('_', '-')}-{name}.tif" for layer in layers]
    for position, (path, layer) in enumerate(zip(paths, layers, strict=True)):
        fields = {"position": position, "title": layer.title, "legend": layer.legend, **layer.tags}
        if "details" not in fields:
            # So that the report can tell when one of the maps has changed since.
            fields["details"] = {"map_sha256": [map_digest(atlas, one) for one in fields["of"]]}
        tags = Tags(kind="derived", role=layer.role, **fields)
        write_raster(path, layer.grid, {layer.role: layer.values}, tags)
    return paths


def map_digest(atlas: Atlas, name: str) -> str:
    """Empty if the atlas has no such map."""
    path = atlas.maps / f"{name}.tif"
    return file_digest(path) if path.is_file() else ""


def layer_name(readable: str, *identity: Any) -> str:
    """A slug drops case and signs, so a hash keeps different layers apart."""
    short = slug(readable).encode()[:100].decode(errors="ignore")
    return f"{short}-{digest(identity)[:8]}".lstrip("-")


def write_truth(atlas: Atlas, truth: Truth, grid: Grid) -> None:
    name = layer_name(f"{truth.key}-{grid.step:g}deg", truth.key, grid.bounds, grid.shape)
    inside, outside = truth.labels
    source = truth.description.replace("Natural Earth 1:10m land", "Natural Earth")
    is_global = grid.wraps and grid.north - grid.south >= 180
    title = f"{source} at {grid.step:g}°" if is_global else f"{source} at {grid}"
    tags = {"group": "Truth", "labels": truth.labels, "details": {"truth": truth.description}}
    classes = Legend(ramp="classes", label="Truth", classes={0: outside, 1: inside})
    share = Legend(label=f"{inside} fraction")
    write_layers(
        atlas,
        name,
        Layer("truth", grid, truth.mask(grid), title, classes, tags),
        Layer("land_fraction", grid, truth.fraction(grid), f"{share.label}: {title}", share, tags),
    )
