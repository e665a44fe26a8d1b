"""A user's own truth or region as polygons in degrees, from a file in any CRS."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from blind_earth.errors import InputError, nearest
from blind_earth.geography.antimeridian import cut_at_antimeridian
from blind_earth.geography.gdal import GDAL_ERRORS
from blind_earth.geography.natural_earth import Shapes
from blind_earth.geography.reprojection import in_degrees
from blind_earth.geography.vector_files import read_layers
from blind_earth.text import one_line


def read_polygons(path: Path, role: str = "truth") -> Shapes:
    """Valid polygons in degrees of longitude and latitude."""
    return _checked(path, role, _only_layer(path, role, False))


def read_named_polygons(path: Path, column: str) -> dict[str, Shapes]:
    """The same, by their values in a column."""
    frame = _only_layer(path, "truth", True)
    columns = [str(name) for name in frame.columns if name != frame.geometry.name]
    if column not in columns:
        fix = (
            nearest(column, columns) if columns else "It has none: add one with each area's label."
        )
        raise InputError(f"The truth {path} has no column {column!r}. {fix}")
    # Whole numbers come as floats if their column has a gap.
    texts = frame[column].map(lambda v: f"{v:.15g}" if isinstance(v, float) else str(v), "ignore")
    groups = frame.groupby(texts, sort=False)
    filled = ((name, rows) for name, rows in groups if len(_polygons(rows.geometry.to_numpy())))
    return {str(name): _checked(path, "truth", rows) for name, rows in filled}


def _only_layer(path: Path, role: str, with_columns: bool) -> Any:
    read = read_layers(path, role, None if with_columns else [])
    frames = {name: _cut(path, role, frame) for name, frame in read.items()}
    layers = {name: _polygons(frame.geometry.to_numpy()) for name, frame in frames.items()}
    filled = [name for name, polygons in layers.items() if len(polygons)]
    if not filled:
        raise InputError(f"The {role} {path} holds no polygons. Give areas, not points or lines.")
    if len(filled) > 1:
        raise InputError(
            f"The {role} {path} has several layers of polygons: {', '.join(filled)}. "
            "Save the one that you mean to a file of its own."
        )
    return frames[filled[0]]


def _checked(path: Path, role: str, frame: Any) -> Shapes:
    polygons, crs = _polygons(frame.geometry.to_numpy()), frame.crs
    if crs is not None and not crs.equals("EPSG:4326", ignore_axis_order=True):
        polygons = _in_degrees(path, role, polygons, crs)
    west, south, east, north = shapely.total_bounds(polygons)
    if not (west >= -360.01 and east <= 360.01 and south >= -90.01 and north <= 90.01):
        raise InputError(
            f"The {role} {path} spans {west:g},{south:g},{east:g},{north:g}, which is not "
            "longitude and latitude. Its CRS is missing or wrong: set it, as with a .prj file."
        )
    return polygons


def _cut(path: Path, role: str, frame: Any) -> Any:
    """Before any repair, which would take an edge across the antimeridian for a mistake."""
    if frame.crs is not None and not frame.crs.is_geographic:
        return frame
    cut, notes = cut_at_antimeridian(frame.geometry.to_numpy())
    if notes:
        logging.getLogger(__name__).warning(
            "The %s %s has %s. If it goes the other way, add points along it.",
            *(role, one_line(str(path)), notes[0]),
        )
    return frame.set_geometry(list(cut), crs=frame.crs) if len(cut) else frame


def _polygons(geometries: Shapes) -> Shapes:
    # Twice, since a collection may hold multipolygons.
    parts = shapely.get_parts(shapely.get_parts(shapely.make_valid(shapely.force_2d(geometries))))
    is_area = shapely.get_type_id(parts) == shapely.GeometryType.POLYGON
    return np.asarray(parts[is_area & ~shapely.is_empty(parts)])


def _in_degrees(path: Path, role: str, polygons: Shapes, crs: Any) -> Shapes:
    try:
        return _polygons(in_degrees(polygons, crs))
    except (*GDAL_ERRORS, ValueError) as error:
        raise InputError(
            f"The {role} {path} cannot be brought from its CRS, {crs.name}, to longitude and "
            "latitude. Check that CRS, or save the file in EPSG:4326."
        ) from error
