"""The regions that `--region` names: all land, a continent, an ocean, a country or a file."""

import hashlib
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import shapely

from blind_earth.answers.names import CONGOS, name_key, names_of
from blind_earth.errors import InputError, nearest
from blind_earth.geography import natural_earth
from blind_earth.geography.notation import box_text
from blind_earth.geography.polygons import read_polygons
from blind_earth.geography.rasterize import Shapes, at_centres
from blind_earth.grid import GLOBE, Floats, Grid, Mask
from blind_earth.places import Layout, cached_with_provenance
from blind_earth.system.pack import CONTINENTS, OCEANS

LAND = "land"


@dataclass(frozen=True)
class Region:
    name: str
    key: str
    """Tells it from any other. For a file, it is the digest of the polygons."""
    shapes: Shapes | None = field(compare=False, repr=False)
    """They hold it, and may hold more. Unset: the globe."""
    find: Callable[[Layout], Mask] = field(compare=False, repr=False)

    @cached_with_provenance
    def mask(self, grid: Layout) -> Mask:
        """The places, or the cells' centres, that lie inside."""
        return self.find(grid)

    def cut_to(self, bounds: tuple[float, float, float, float]) -> "Region":
        """The part within a box of the user's."""
        name = f"{self.name} within {box_text(bounds)}"
        return replace(self, name=name, key=f"{self.key} {bounds}")

    def grid(self, step: float) -> Grid:
        """Its box, widened to the edges of the globe's cells, with which it so shares answers."""
        if self.shapes is None:
            return Grid.from_bbox(GLOBE, step)
        if not (
            step > 0
            and (rows := round(180 / step))
            and math.isclose(rows * step, 180, rel_tol=1e-6)
        ):
            raise InputError(
                f"A step of {step:g} does not divide the globe, whose cells a region shares. "
                "Use one that goes into 180, such as 5, 2 or 0.5."
            )
        step = 180 / rows
        grid = _around(shapely.bounds(shapely.get_parts(self.shapes)), step)
        if self.key != self.name or not (inside := self.mask(grid)).any():
            return grid
        # A continent's zone reaches far out to sea, and a country's islands may hold no cell.
        lats, lons = grid.lats[inside.any(axis=1)], grid.lons[inside.any(axis=0)]
        boxes = [(lon, lats[-1], lon, lats[0]) for lon in lons]
        return _around(np.array(boxes) + np.array([-1, -1, 1, 1]) * step / 4, step)


def region_named(given: str) -> Region:
    continents_and_oceans, countries = CONTINENTS + OCEANS, natural_earth.names("countries")
    known = (LAND, *continents_and_oceans, *(one for one in countries if one not in CONTINENTS))
    if (place := names_of(known).places.get(name_key(given))) is None:
        if os.path.exists(given):  # noqa: PTH110 (Path.exists raises for too long a name)
            return _from_file(Path(given))
        if name_key(given) == "congo":
            raise InputError(f"Two countries are called Congo. Give the {' or the '.join(CONGOS)}.")
        raise InputError(
            f"{given!r} is no file, and no continent, ocean or country. {nearest(given, known)}"
        )
    name = known[place]
    if name == LAND:
        return Region(name, name, None, _on_land)
    layer = "continents" if name in CONTINENTS else "oceans" if name in OCEANS else "countries"
    shapes = natural_earth.shapes(layer)[[natural_earth.names(layer).index(name)]]
    return Region(
        name, name, shapes, partial(_in_zone if layer != "countries" else _in_country, name)
    )


def _on_land(grid: Layout) -> Mask:
    return natural_earth.with_harbours(grid, natural_earth.land(grid))


def _in_zone(name: str, grid: Layout) -> Mask:
    number = natural_earth.zone_names().index(name) + 1
    return np.asarray(natural_earth.zones(grid, _on_land(grid)) == number)


def _in_country(name: str, grid: Layout) -> Mask:
    number = natural_earth.names("countries").index(name) + 1
    return np.asarray(natural_earth.home_countries(grid, natural_earth.land(grid)) == number)


def _from_file(path: Path) -> Region:
    polygons = read_polygons(path, "region")
    key = hashlib.sha256(b"".join(shapely.to_wkb(polygons))).hexdigest()[:16]
    return Region(path.name, key, polygons, partial(_in_polygons, polygons))


def _in_polygons(polygons: Shapes, grid: Layout) -> Mask:
    return np.asarray(at_centres([(polygons, 1)], grid) == 1)


def _around(boxes: Floats, step: float) -> Grid:
    """The smallest grid that holds some boxes, which may take it across the antimeridian."""
    starts = (boxes[:, 0] + 180) % 360 - 180
    order = starts.argsort()
    starts, ends = starts[order], np.maximum.accumulate((starts + boxes[:, 2] - boxes[:, 0])[order])
    # The gap before each box, of which the first's runs round the globe.
    before = np.maximum(np.roll(ends, 1) - 360 * (np.arange(len(ends)) == 0), ends[-1] - 360)
    widest = int((starts - before).argmax())

    def edge(degrees: float, start: float, rounded: Callable[[float], int]) -> float:
        return round(start + step * rounded(round((degrees - start) / step, 6)), 9)

    west, east = edge(starts[widest], -180, math.floor), edge(before[widest] + 360, -180, math.ceil)
    south = max(-90, edge(boxes[:, 1].min(), -90, math.floor))
    north = min(90, edge(boxes[:, 3].max(), -90, math.ceil))
    west, east = (-180, 180) if east - west >= 360 else (west, east)
    return Grid.from_bbox((west, south, east, north), step)
