"""Reading a user's own truth: any polygons that geopandas reads, in any CRS."""

from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio.warp import transform_geom

from blind_earth.errors import InputError
from blind_earth.geography.gdal import GDAL_ERRORS
from blind_earth.geography.natural_earth import Shapes


def read_polygons(path: Path) -> Shapes:
    """Valid polygons in degrees of longitude and latitude."""
    frames = _read_layers(path)
    layers = {name: _polygons(frame.geometry.to_numpy()) for name, frame in frames.items()}
    filled = [name for name, polygons in layers.items() if len(polygons)]
    if not filled:
        raise InputError(
            f"The truth {path} holds no polygons. Give areas, not points or lines: "
            "the first label is what lies inside them."
        )
    if len(filled) > 1:
        raise InputError(
            f"The truth {path} has several layers of polygons: {', '.join(filled)}. "
            "Save the one that you mean to a file of its own."
        )
    polygons, crs = layers[filled[0]], frames[filled[0]].crs
    if crs is not None and not crs.equals("EPSG:4326", ignore_axis_order=True):
        polygons = _in_degrees(path, polygons, crs)
    west, south, east, north = shapely.total_bounds(polygons)
    if not (west >= -360.01 and east <= 360.01 and south >= -90.01 and north <= 90.01):
        raise InputError(
            f"The truth {path} spans {west:g},{south:g},{east:g},{north:g}, which is not "
            "longitude and latitude. Its CRS is missing or wrong: set it, as with a .prj file."
        )
    return polygons


def _read_layers(path: Path) -> dict[str, Any]:
    import geopandas
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        if path.suffix.lower() in (".parquet", ".geoparquet"):
            return {path.stem: geopandas.read_parquet(path)}
        if path.suffix.lower() in (".feather", ".arrow"):
            return {path.stem: geopandas.read_feather(path)}
        layers = geopandas.list_layers(path.absolute()).dropna(subset="geometry_type")
        return {
            name: geopandas.read_file(path.absolute(), layer=name, columns=[], on_invalid="fix")
            for name in layers.name
        }
    except (DataSourceError, DataLayerError, OSError, ValueError) as error:
        raise InputError(
            f"The truth {path} cannot be read as polygons. Give GeoJSON, a GeoPackage, GeoParquet, "
            "or a shapefile with its .shx and .prj beside it."
        ) from error


def _polygons(geometries: Shapes) -> Shapes:
    # Twice, since a collection may hold multipolygons.
    parts = shapely.get_parts(shapely.get_parts(shapely.make_valid(shapely.force_2d(geometries))))
    is_area = shapely.get_type_id(parts) == shapely.GeometryType.POLYGON
    return np.asarray(parts[is_area & ~shapely.is_empty(parts)])


def _in_degrees(path: Path, polygons: Shapes, crs: Any) -> Shapes:
    # A straight edge in one CRS is a curve in another.
    west, south, east, north = shapely.total_bounds(polygons)
    dense = shapely.segmentize(polygons, max(east - west, north - south) / 1000)
    try:
        # Unlike to_crs, GDAL cuts polygons at the antimeridian and closes them round a pole.
        moved = transform_geom(crs.to_wkt(), "EPSG:4326", list(dense))
    except (*GDAL_ERRORS, ValueError) as error:
        raise InputError(
            f"The truth {path} cannot be brought from its CRS, {crs.name}, to longitude and "
            "latitude. Check that CRS, or save the file in EPSG:4326."
        ) from error
    return _polygons(np.array([shapely.geometry.shape(one) for one in moved]))
