"""The Natural Earth pack that ships with us, in EPSG:4326, and where each site lies."""

from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pyarrow.parquet
import shapely
from numpy.typing import NDArray

from blind_earth.answers.names import names_of
from blind_earth.geography.rasterize import Shapes, at_centres, numbered_shapes
from blind_earth.geography.sphere import EARTH_KM, chord_km, direction_of, unit_vectors
from blind_earth.grid import MICRO, Floats, Integers, Mask, Points
from blind_earth.places import TOWNS, Layout, Places, cached_with_provenance, is_regular
from blind_earth.system.pack import pack_file

NATURAL_EARTH = "Natural Earth"
LAND_TRUTH = f"{NATURAL_EARTH} 1:10m land"
_HARBOUR_KM, _WATERS_KM = 25, 370
"""A place at sea belongs to a country so near. The second is 200 nautical miles."""
_SHORE = 0.05
"""Degrees. The countries' coasts are simplified, so land this near to one belongs to it."""


@cache
def shapes(layer: str) -> Shapes:
    """Bare geometries. With its import, `geopandas.read_parquet` takes ten times as long."""
    return np.asarray(shapely.from_wkb(_column(layer, "geometry")))


@cache
def names(layer: str) -> tuple[str, ...]:
    """The names in `continents`, `oceans` or `countries`, in the order of their shapes."""
    return tuple(_column(layer, "name"))


def _column(layer: str, name: str) -> list[Any]:
    with pyarrow.parquet.ParquetFile(pack_file(f"natural-earth/{layer}.parquet")) as file:
        return list(file.read([name], use_threads=False)[name].to_pylist())


@lru_cache(maxsize=4)
def land(grid: Layout) -> Mask:
    return np.asarray(at_centres([(shapes("land"), 1)], grid) == 1)


def zone_names() -> tuple[str, ...]:
    return names("continents") + names("oceans")


def zones(grid: Layout, is_land: Mask) -> NDArray[Any]:
    """The continent of each land cell and the ocean of the others: `zone_names`, from 1."""
    parts = numbered_shapes(np.concatenate([*map(shapes, ("continents", "oceans"))]))
    count = len(names("continents"))
    return np.where(is_land, at_centres(parts[:count], grid), at_centres(parts[count:], grid))


def countries(grid: Layout, is_land: Mask) -> NDArray[Any]:
    """The country of each land cell, numbered from 1 as in the pack. 0 where there is none."""
    outlines = shapes("countries")
    numbers = at_centres(numbered_shapes(outlines), grid) * is_land
    points = grid.points(cells := np.flatnonzero(is_land & (numbers == 0)))
    centres = shapely.points(points.lon / MICRO, points.lat / MICRO)
    parts, owners = shapely.get_parts(outlines, return_index=True)
    near, part = shapely.STRtree(parts).query_nearest(centres, _SHORE, all_matches=False)
    numbers.ravel()[cells[near]] = owners[part] + 1
    return np.asarray(numbers)


def home_countries(grid: Layout, is_land: Mask) -> NDArray[Any]:
    """As `countries`, for regions and zones, to which a place just off the shore belongs too."""
    if not isinstance(grid, Places) or is_regular(grid):
        return countries(grid, is_land)
    # A town's position may lie in its harbour or its lake, or on an atoll that the outlines lack.
    return countries_near(grid, _WATERS_KM if grid.source.startswith(TOWNS) else _HARBOUR_KM)


def with_harbours(grid: Layout, is_land: Mask) -> Mask:
    """The land, and the places just off it, whatever country they name."""
    if not isinstance(grid, Places) or is_regular(grid):
        return is_land
    return is_land | (home_countries(replace(grid, countries=None), is_land) > 0)


def continents(grid: Layout) -> NDArray[Any]:
    """The nearest to each site, also at sea: `CONTINENTS`, from 1."""
    return at_centres(numbered_shapes(shapes("continents")), grid)


@cached_with_provenance
def country_middles(places: Places) -> tuple[Floats, Floats]:
    """The latitude and longitude of the middle of each place's country, or NaN if it has none."""
    return direction_of(_middles()[countries_near(places, _WATERS_KM)])


@cached_with_provenance
def countries_near(places: Places, km: float) -> NDArray[Any]:
    """As `countries`: that which each place names, or else the one in or so near which it lies."""
    numbers = at_centres(numbered_shapes(shapes("countries")), places)
    if places.countries is not None:
        given, which = np.unique(places.countries, return_inverse=True)
        known = names_of(names("countries")).of_list(given.tolist())
        named = np.array([0 if at is None else at + 1 for at in known], int)[which]
        numbers = np.where(named > 0, named, numbers)
    if (at_sea := numbers == 0).any():
        tree, owners = _borders(names("countries"))
        vectors = unit_vectors(places.lat[at_sea] / MICRO, places.lon[at_sea] / MICRO)
        nearest = tree.query(vectors, distance_upper_bound=km / EARTH_KM)[1]
        numbers[at_sea] = np.append(owners + 1, 0)[nearest]
    return numbers


def is_near_coast(places: Places, km: float) -> Mask:
    from scipy.spatial import KDTree

    lon, lat = shapely.get_coordinates(shapely.segmentize(shapes("land"), 0.1)).T
    # Land is cut at the antimeridian and the pole, which are no coast.
    is_coast = (np.abs(lon) < 179.999) & (lat > -89)
    tree = KDTree(unit_vectors(lat[is_coast], lon[is_coast]), balanced_tree=False)
    vectors = unit_vectors(places.lat / MICRO, places.lon / MICRO)
    return np.asarray(np.isfinite(tree.query(vectors, distance_upper_bound=km / EARTH_KM)[0]))


@cache
def _middles() -> Floats:
    """The centroid of each country as a vector, after a row of NaN."""
    # By Stokes' theorem, the points within a ring add up to half the cross products along it.
    # `normalize` makes outer rings run clockwise, and holes the other way.
    outlines = shapely.normalize(shapely.segmentize(shapes("countries"), 0.5))
    parts, owners = shapely.get_parts(outlines, return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    corners, ring = shapely.get_coordinates(rings, return_index=True)
    vectors, is_edge = unit_vectors(*corners.T[::-1]), ring[1:] == ring[:-1]
    sums = np.zeros((len(outlines) + 1, 3))
    products = np.cross(vectors[1:], vectors[:-1])
    np.add.at(sums, owners[part[ring[1:]]][is_edge] + 1, products[is_edge])
    sums[0] = np.nan
    return sums


def km_to_border(country: str, points: Points) -> Floats:
    """Along a great circle, to the nearest of its coasts and borders."""
    tree = _borders((country,))[0]
    return chord_km(tree.query(unit_vectors(points.lat / MICRO, points.lon / MICRO))[0])


@cache
def _borders(chosen: tuple[str, ...]) -> tuple[Any, Integers]:
    """A tree of points along those of some countries, and the country of each."""
    from scipy.spatial import KDTree

    outlines = shapes("countries")[[names("countries").index(one) for one in chosen]]
    corners, owners = shapely.get_coordinates(shapely.segmentize(outlines, 0.1), return_index=True)
    return KDTree(unit_vectors(*corners.T[::-1])), owners
