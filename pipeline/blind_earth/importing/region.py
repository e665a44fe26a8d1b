"""Giving an imported map the region that a drawn one would have, so that the two compare."""

import math
from contextlib import suppress

import numpy as np

from blind_earth.answers.records import Status
from blind_earth.atlas.maps import Map
from blind_earth.errors import InputError
from blind_earth.geography.regions import Region, region_named
from blind_earth.grid import GLOBE, Bands, Grid
from blind_earth.importing.options import Options
from blind_earth.places import Layout, Places, is_regular
from blind_earth.spec.experiment import with_home
from blind_earth.system.limits import check_cells
from blind_earth.text import counted


def within_region(new: Map, options: Options, notes: list[str]) -> Map:
    """The user's region, or else the source's own, or else that of its question."""
    built_in = new.answer_kind.built_in
    usual = built_in.region if built_in and is_regular(new.grid) and not new.tags.region else None
    if not (name := options.region or usual):
        return new
    region, grid = region_named(str(with_home(name))), new.grid
    if isinstance(grid, Places):
        return _places_within(new, grid, region, bool(options.region), notes)
    given = grid
    if options.region and options.bbox is None and (own := _own_grid(region, grid)):
        grid = own
        check_cells(grid.size)
        new.answer_kind.check_size(grid.size, str(grid))
    elif not grid.is_global:
        region = region.cut_to(grid.bounds)
    inside = np.flatnonzero(region.mask(grid))
    if not options.region:
        # Only the user's own region drops answers. The source may have had other coasts.
        inside = np.union1d(inside, np.flatnonzero(np.isfinite(new.read())))
    sources = given.cells(grid.points(inside))
    cells, sources = inside[sources >= 0], sources[sources >= 0]
    bands = {}
    for band, values in new.flat().items():
        bands[band] = np.full(grid.size, Status.OUTSIDE if band == "status" else np.nan, "f4")
        bands[band][cells] = values[sources]
    status = bands["status"]
    status[inside[status[inside] == Status.OUTSIDE]] = Status.NOT_ASKED
    return _in_region(new, grid, bands, region, notes)


def _places_within(
    new: Map, places: Places, region: Region, drops_answers: bool, notes: list[str]
) -> Map:
    kept = region.mask(places) | (np.isfinite(new.read()) & (not drops_answers))
    bands = {band: values[kept] for band, values in new.flat().items()}
    return _in_region(new, places[kept], bands, region, notes)


def _in_region(new: Map, grid: Layout, bands: Bands, region: Region, notes: list[str]) -> Map:
    given, kept = (int(np.isfinite(one).sum()) for one in (new.read(), bands[new.bands[0]]))
    if given and not kept:
        raise InputError(f"None of its answers lies in {region.name}. Name another with --region.")
    if given > kept:
        notes.append(f"The map leaves out {counted(given - kept, 'answer')} outside {region.name}.")
    tags = new.tags.model_copy(update={"region": region.name, "region_id": region.key})
    return Map.of(new.name, grid, bands, tags)


def _own_grid(region: Region, given: Grid) -> Grid | None:
    """The grid that `draw` gives a region, if the source's cells are cells of that."""
    offsets = ((given.west - GLOBE[0]) / given.step, (GLOBE[3] - given.north) / given.step)
    if all(math.isclose(one, round(one), abs_tol=1e-6) for one in offsets):
        with suppress(InputError):
            return region.grid(given.step)
    return None
