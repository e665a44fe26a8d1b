"""A user's own truth or region as polygons that lie flat in degrees, from a file in any CRS."""

import logging
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import shapely
import shapely.affinity
from numpy.typing import NDArray
from rasterio.warp import transform_geom

from blind_earth.errors import InputError, nearest
from blind_earth.geography.gdal import GDAL_ERRORS
from blind_earth.geography.rasterize import Shapes
from blind_earth.geography.vector_files import MAX_POINTS, read_layers
from blind_earth.grid import GLOBE, Floats
from blind_earth.text import counted, one_line

_MARGIN = 0.01
"""Degrees. On the very outline of a world map, rounding puts some points off the globe."""
_NEAR = 0.011
"""Degrees. Files that avoid the very edge of the globe stop at 179.99 and 89.99."""


def read_polygons(path: Path, role: str = "truth") -> Shapes:
    """Valid polygons in degrees of longitude and latitude."""
    frame = _only_layer(path, role, False)
    return _checked(path, role, [_polygons(frame.geometry.to_numpy())], frame.crs)[0]


def read_named_polygons(path: Path, column: str, role: str = "truth") -> dict[str, Shapes]:
    """The same, by their values in a column."""
    from blind_earth.tabular.cells import field_text

    frame = _only_layer(path, role, True).rename(columns=field_text)
    columns = [str(name) for name in frame.columns if name != frame.geometry.name]
    if column not in columns:
        fix = (
            nearest(column, columns) if columns else "It has none: add one with each area's value."
        )
        raise InputError(f"The {role} {path} has no column {column!r}. {fix}")
    texts, shapes = frame[column].map(field_text, "ignore"), frame.geometry.to_numpy()
    if unnamed := len(_polygons(shapes[texts.isna()])):
        logging.getLogger(__name__).warning(
            "The %s %s has %s with nothing in %r, where no label is true.",
            *(role, one_line(str(path)), counted(unnamed, "polygon"), column),
        )
    rows = texts.groupby(texts, sort=False).indices
    groups = ((name, _polygons(shapes[rows[name]])) for name in texts.dropna().unique())
    if not (filled := {str(name): one for name, one in groups if len(one)}):
        return {}
    return dict(zip(filled, _checked(path, role, list(filled.values()), frame.crs), strict=True))


def _only_layer(path: Path, role: str, with_columns: bool) -> Any:
    read = read_layers(path, role, None if with_columns else [])
    if not all(np.isfinite(shapely.get_coordinates(one.geometry)).all() for one in read.values()):
        raise InputError(
            f"The {role} {path} has a coordinate that is no finite number. Correct it."
        )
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
    shapes = frames[filled[0]].geometry.to_numpy()
    # GDAL gives a shape that it cannot parse as none at all.
    if len(lost := np.flatnonzero(shapely.get_dimensions(shapes) < 2)):
        logging.getLogger(__name__).warning(
            "The %s %s has %s with no polygon that can be read, from number %d. Mend any that "
            "was meant as an area.",
            *(role, one_line(str(path)), counted(len(lost), "feature"), lost[0] + 1),
        )
    return frames[filled[0]]


def _checked(path: Path, role: str, groups: list[Shapes], crs: Any) -> list[Shapes]:
    if crs is not None and not crs.equals("EPSG:4326", ignore_axis_order=True):
        # Together, as a column of numbers makes a group of each polygon.
        moved = _in_degrees(path, role, np.concatenate(groups), crs)
        groups = list(map(_polygons, np.split(moved, np.cumsum(list(map(len, groups)))[:-1])))
    west, south, east, north = shapely.total_bounds(np.concatenate(groups))
    if not (west >= -360.01 and east <= 360.01 and south >= -90.01 and north <= 90.01):
        raise InputError(
            f"The {role} {path} spans {west:g},{south:g},{east:g},{north:g}, which is not "
            "longitude and latitude. Its CRS is missing or wrong: set it, as with a .prj file."
        )
    return groups


def _cut(path: Path, role: str, frame: Any) -> Any:
    """Before any repair, which would take an edge across the antimeridian for a mistake."""
    if frame.crs is not None and not frame.crs.is_geographic:
        return frame
    cut, notes = _cut_at_antimeridian(frame.geometry.to_numpy())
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
        return _reprojected(polygons, crs)
    except (*GDAL_ERRORS, ValueError) as error:
        raise InputError(
            f"The {role} {path} cannot be brought from its CRS, {crs.name}, to longitude and "
            "latitude. Check that CRS, or save the file in EPSG:4326."
        ) from error


def _reprojected(polygons: Shapes, crs: Any) -> Shapes:
    """A shape for each. Raises ValueError, or an error of GDAL's, if they are off the globe."""
    import pyproj

    # A straight edge in one CRS is a curve in another.
    west, south, east, north = shapely.total_bounds(polygons)
    longest = max(east - west, north - south) / 1000
    # A few long edges would otherwise become billions of points.
    longest = max(longest, shapely.length(polygons).sum() / MAX_POINTS)
    dense = shapely.segmentize(polygons, longest)
    try:
        inverse = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
        if not np.isfinite(inverse.transform(*shapely.get_coordinates(dense).T)).all():
            return _from_world_map(polygons, crs, inverse, longest)
    except pyproj.exceptions.ProjError as error:
        raise ValueError(str(error)) from error
    # Unlike to_crs, GDAL cuts polygons at the antimeridian and closes them round a pole.
    moved = transform_geom(crs.to_wkt(), "EPSG:4326", list(dense))
    return np.array([shapely.geometry.shape(one) for one in moved])


def _from_world_map(polygons: Shapes, crs: Any, inverse: Any, longest: float) -> Shapes:
    """For polygons that reach or pass the outline of a projection such as Robinson's."""
    params = crs.coordinate_operation.params if crs.coordinate_operation else []
    centre = next((one.value for one in params if one.name.startswith("Longitude of")), 0)
    corner = np.array([180, 90])

    def projected(points: Floats) -> Floats:
        lon, lat = points.T
        return np.column_stack(inverse.transform(lon + centre, lat, direction="INVERSE"))

    def unprojected(points: Floats) -> Floats:
        lon, lat = inverse.transform(*points.T, errcheck=True)
        found = np.column_stack([(lon - centre + 180) % 360 - 180, lat])
        found = np.where(np.abs(found) > corner - 2 * _MARGIN, np.sign(found) * corner, found)
        return np.asarray(found + np.array([centre, 0]))

    frame = shapely.segmentize(shapely.box(*(_MARGIN - corner), *(corner - _MARGIN)), 0.25)
    outline = projected(shapely.get_coordinates(frame))
    if not (np.isfinite(outline).all() and (world := shapely.polygons(outline)).is_valid):
        raise ValueError("The projection does not show the whole globe.")
    shapely.prepare(world)
    inside, passing = polygons.copy(), ~shapely.contains(world, polygons)
    inside[passing] = shapely.intersection(polygons[passing], world)
    # Much more than a rectangle's corners lies outside only if the CRS is wrong.
    if shapely.area(inside).sum() < shapely.area(polygons).sum() / 3:
        raise ValueError("Most of it lies off the globe.")
    return np.asarray(shapely.transform(shapely.segmentize(inside, longest), unprojected))


def _cut_at_antimeridian(geometries: Shapes) -> tuple[Shapes, list[str]]:
    """The geometries, and a note on each edge that may have been meant the other way round."""
    west, south, east, north = shapely.bounds(geometries).T
    # A file with longitudes past 180 has no need to jump.
    may_jump = (east - west > 180) & (np.maximum(-west, east) <= 180 + _NEAR)
    cut, notes = geometries.copy(), list[str]()
    for at in np.flatnonzero(may_jump & (np.maximum(-south, north) <= 90 + _NEAR)):
        parts = shapely.get_parts(shapely.get_parts(geometries[at]))
        flat = [_cut_polygon(part, notes) for part in parts]
        if any(new is not old for new, old in zip(flat, parts, strict=True)):
            cut[at] = shapely.geometrycollections(shapely.get_parts(flat))
    return cut, notes


def _cut_polygon(polygon: Any, notes: list[str]) -> Any:
    rings = [shapely.get_coordinates(ring) for ring in shapely.get_rings(polygon)]
    rings = [ring[np.diff(ring, axis=0, prepend=np.inf).any(axis=1)] for ring in rings]
    rings = [ring for ring in rings if len(ring) > 3]
    crossings = [_crossings(ring, notes) for ring in rings]
    if not any(one.any() for one in crossings):
        return polygon
    # Not the first less the others: of two rings round a pole, either may come first.
    return reduce(shapely.symmetric_difference, map(_inside, rings, crossings))


def _crossings(ring: Floats, notes: list[str]) -> NDArray[np.bool_]:
    """Which edges go the short way, over the antimeridian, and not across the whole map."""
    lon, lat = ring.T
    width = np.abs(np.diff(lon))
    at_pole, at_side = np.abs(lat) >= 90 - _NEAR, np.abs(lon) >= 180 - _NEAR
    along_side = at_side[:-1] & (width < _NEAR)
    turns_corner = np.roll(along_side, 1) | np.roll(along_side, -1)
    # The top or bottom of a rectangle round the world, or of a shape that was cut already.
    is_frame = (at_pole[:-1] & at_pole[1:]) | (at_side[:-1] & at_side[1:] & turns_corner)
    long = (width > 180) & ~is_frame
    if not long.any() or not shapely.is_valid(shapely.polygons(ring)):
        return np.asarray(long)
    # Both readings make a shape. A sliver from pole to pole is less likely than most of the world.
    is_sliver = np.ptp(lat) > 90 and np.abs(lon).min() >= 170
    crosses = long & (width > np.where(turns_corner, 330, 270)) & (not is_sliver)
    at = int(np.where(long, width, np.inf).argmin())
    if width[at] < 359:
        way = "across the antimeridian" if crosses[at] else "the long way, across longitude 0"
        notes.append(f"an edge from longitude {lon[at]:g} to {lon[at + 1]:g}, read as going {way}")
    return np.asarray(crosses)


def _inside(ring: Floats, crossings: NDArray[np.bool_]) -> Any:
    lon, lat = ring.T
    turns = np.cumsum([0, *(-np.sign(np.diff(lon)) * crossings)])
    points = np.column_stack([lon + 360 * turns, lat])
    if turns[-1]:
        points = _closed_over_pole(points)
    whole = shapely.make_valid(shapely.polygons(points))
    first, last = (round(edge / 360) for edge in whole.bounds[::2])
    moved = [shapely.affinity.translate(whole, -360 * turn) for turn in range(first, last + 1)]
    pieces = shapely.intersection(shapely.make_valid(moved), shapely.box(*GLOBE))
    parts = shapely.get_parts(shapely.get_parts(pieces))
    return shapely.union_all(parts[shapely.area(parts) > 0])


def _closed_over_pole(points: Floats) -> Floats:
    """A ring that goes round the globe holds the pole that it touches, or else the smaller cap."""
    lon, lat = points.T
    lean = np.trapezoid(np.sin(np.radians(lat)), lon) / (lon[-1] - lon[0])
    furthest = lat[np.abs(lat).argmax()]
    pole = np.copysign(90, furthest if abs(furthest) >= 90 - _NEAR else lean)
    # From its point nearest to the pole, the way there crosses no other edge.
    start = int((lat[:-1] * pole).argmax())
    path = np.vstack([points[start:-1], points[: start + 1] + np.array([lon[-1] - lon[0], 0])])
    return np.vstack([path, [path[-1, 0], pole], [path[0, 0], pole]])
