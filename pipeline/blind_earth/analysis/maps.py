"""The values of a map, from a file or an xarray object, as the analysis uses them."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from blind_earth.analysis.metrics import Mask, Values
from blind_earth.answers.records import BANDS, Status
from blind_earth.answers.subjects import Labels, is_reversed
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.geotiff import Raster
from blind_earth.atlas.tags import Tags
from blind_earth.errors import InputError
from blind_earth.grid import Floats, Grid
from blind_earth.grid_fitting import on_axes


@dataclass(frozen=True, eq=False)
class Map:
    name: str
    grid: Grid
    tags: Tags
    labels: Labels
    """The probability is of the first, which `facing` may have changed from the tags'."""
    probability: Values
    order: Values
    """Sorts cells as the probability does, and also those that it rounds to 0 or 1."""
    inferred: int
    mass: Values | None
    sampled: bool | None
    """None if the map does not say how its answers were read."""

    @classmethod
    def of(cls, name: str, grid: Grid, tags: Tags, read: Callable[[str], Values | None]) -> Map:
        probability = read("probability")
        if probability is None:
            raise InputError(f"{name} has no variable `probability`. Give that one as a DataArray.")
        if ((probability < -1e-6) | (probability > 1 + 1e-6)).any():
            raise InputError(
                f"{name} holds values from {np.nanmin(probability):g} to "
                f"{np.nanmax(probability):g}. Give probabilities from 0 to 1, with NaN for gaps."
            )
        known = ~np.isnan(probability)
        samples, log_odds, status = read("samples"), read("log_odds"), read("status")
        sampled = None
        if samples is not None and np.isfinite(samples[known]).any():
            sampled = bool((samples > 0).any())
        # A count's log-odds are smoothed, so they would part 3 of 3 from 4 of 4.
        finer = log_odds is not None and not sampled and _same_thing(log_odds, probability)
        order = log_odds if log_odds is not None and finer else probability
        inferred = 0 if status is None else int((known & (status == Status.INFERRED)).sum())
        mass = read("answer_mass")
        return cls(name, grid, tags, tags.labels, probability, order, inferred, mass, sampled)

    @property
    def known(self) -> Mask:
        return np.asarray(~np.isnan(self.probability))

    def facing(self, labels: Labels) -> Map:
        """This map, turned over if its labels are the given ones in the other order."""
        if not is_reversed(self.labels, labels):
            return self
        first, second = self.labels
        return replace(
            self, labels=(second, first), probability=1 - self.probability, order=-self.order
        )


@dataclass(frozen=True)
class Source:
    """A map that is read only when its turn comes."""

    name: str
    load: Callable[[str], Map]
    path: Path | None = None

    def read(self) -> Map:
        return self.load(self.name)


def areas(grid: Grid, cells: Mask) -> Floats:
    """The weights of the chosen cells, in the order of `values[cells]`."""
    return np.repeat(grid.row_areas, cells.sum(axis=1))


def sources(given: Any) -> list[Source]:
    """The maps in paths, atlases, xarray objects and lists of those, each with its own name."""
    found = list(_sources(given))
    uses = Counter(source.name for source in found)
    named: dict[str, Source] = {}
    for source in found:
        name = source.name
        if uses[name] > 1 and source.path and (atlas := Atlas.holding(source.path)):
            elsewhere = any(
                one.name == name and one.path not in (None, source.path) for one in found
            )
            name = f"{atlas.root.resolve().name}/{name}" if elsewhere else name
        stem, count = name, 1
        while name in named:
            count += 1
            name = f"{stem} ({count})"
        named[name] = replace(source, name=name)
    return list(named.values())


def map_files(path: Path) -> list[Path]:
    """A file itself, or all the maps of an atlas."""
    if not path.is_dir():
        if not path.exists():
            raise InputError(
                f"{path} does not exist. Name an atlas, or a map such as atlas/maps/NAME.tif."
            )
        return [path]
    files = Atlas.existing(path.parent if path.name == "maps" else path).map_paths()
    if not files:
        raise InputError(f"The atlas {path} has no maps yet. Draw or import one first.")
    return files


def _sources(given: Any) -> Iterator[Source]:
    if isinstance(given, str | os.PathLike):
        for path in map_files(Path(given)):
            raster = Raster.open(path)
            if raster.tags.legend.ramp != "probability" and raster.tags.role != "truth":
                raise InputError(
                    f"{path} is a layer of {raster.tags.role or 'other values'}, not of "
                    "probabilities. Name a map, such as atlas/maps/NAME.tif."
                )
            yield Source(raster.name, partial(_from_file, raster), path)
    elif isinstance(given, list | tuple):
        for one in given:
            yield from _sources(one)
    elif not hasattr(given, "dims"):
        raise InputError(f"A {type(given).__name__} is no map. Give a path, or an xarray object.")
    elif "map" in given.dims:
        for at in range(given.sizes["map"]):
            yield from _sources(given.isel(map=at))
    else:
        name = given["map"].item() if "map" in given.coords else given.attrs.get("name")
        if name is None:
            name = getattr(given, "name", None) or "map"
        yield Source(str(name), partial(_from_xarray, given))


def _from_file(raster: Raster, name: str) -> Map:
    bands = raster.read_bands(BANDS)
    if "probability" not in bands:
        # A layer's probabilities are its first band, under another name.
        bands["probability"] = raster.read()
    return Map.of(name, raster.grid, raster.tags, bands.get)


def _from_xarray(given: Any, name: str) -> Map:
    variables = dict(given.data_vars) if hasattr(given, "data_vars") else {"probability": given}
    if len(variables) == 1 and not set(variables) & set(BANDS):
        variables = {"probability": next(iter(variables.values()))}
    lat, lon = (
        next((dim for dim in given.dims if str(dim).lower() in names and dim in given.coords), None)
        for names in (("lat", "latitude", "y"), ("lon", "longitude", "x"))
    )
    others = [dim for dim, size in given.sizes.items() if dim not in (lat, lon) and size != 1]
    if lat is None or lon is None or others or 0 in given.sizes.values():
        raise InputError(
            f"{name} has the dimensions {dict(given.sizes)}. Give cells over the coordinates lat "
            "and lon, and stack several maps along `map`."
        )
    lats, lons = (np.asarray(given[dim], float) for dim in (lat, lon))
    if not (np.abs(lats).max() <= 90.0001 and np.abs(lons).max() <= 540):
        raise InputError(f"The coordinates of {name} are not degrees. Reproject it to EPSG:4326.")
    try:
        grid, rows, cols = on_axes(lats, lons, None)
    except InputError as error:
        raise InputError(f"{name} is not on a grid. {error}") from None

    def read(band: str) -> Values | None:
        if band not in variables:
            return None
        stored = variables[band].transpose(..., lat, lon).to_numpy()
        values = np.full(grid.shape, np.nan, np.result_type(stored.dtype, np.float32))
        values[np.ix_(rows, cols)] = stored.reshape(len(rows), len(cols))
        return values

    return Map.of(name, grid, _tags(given, name), read)


def _tags(given: Any, name: str) -> Tags:
    written = given["tags"].item() if "tags" in given.coords else None
    try:
        return Tags.model_validate_json(written or "")
    except ValueError:
        title = given["title"].item() if "title" in given.coords else name
        return Tags(kind="imported", title=str(title))


def _same_thing(log_odds: Values, probability: Values) -> bool:
    """False where a user has changed a Dataset's probability and left its log-odds."""
    close = np.abs((1 + np.tanh(log_odds / 2)) / 2 - probability) < 0.01
    return bool((close | np.isnan(probability)).all())
