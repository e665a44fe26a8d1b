"""The zones that `--by` names: built in, or from a user's polygons, raster or table of places."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from blind_earth.errors import InputError, nearest
from blind_earth.geography import natural_earth
from blind_earth.grid import MICRO, Grid, Values
from blind_earth.places import Layout, Places, cached_with_provenance
from blind_earth.scoring.metrics import levels, percentiles
from blind_earth.scoring.sites import Sites
from blind_earth.scoring.truth import TruthSource
from blind_earth.system.digests import digest

if TYPE_CHECKING:
    from blind_earth.geography.samplers import Sampler

MOST_ZONES, MOST_CLASSES, MOST_BINS = 1000, 300, 100
"""Those that the maps meet: of any file, and of a raster."""
_BAND = 15
"""In degrees of latitude."""
_COAST_KM = 100


@dataclass(frozen=True, eq=False)
class Zones:
    title: str
    """Ends "by ...". It holds no local path."""
    names: Sequence[str]
    find: Callable[[Layout, TruthSource], Values]
    """Each site's zone, from 1, or 0. The source says what is land."""
    has_outlines: bool = True
    """Whether they are the same whatever the sites, and so can be drawn finer than a map."""
    is_ordered: bool = False
    """Whether their order means something."""
    note: str | None = None
    key: str = "built-in"
    """Tells apart zones of one title, such as those of a file before and after an edit."""
    recut: Callable[[Sites], Zones] | None = None
    """Bins are cut for each map's own sites, so that its scores depend on no other map."""


@dataclass(frozen=True)
class Zoning:
    """What a user asks for. A built-in name is never a file's, which is then written ./country."""

    by: str | os.PathLike[str]
    column: str | None = None
    bins: int | None = None

    @classmethod
    def of(
        cls, by: str | os.PathLike[str] | None, column: str | None, bins: int | None
    ) -> Zoning | None:
        if by is None:
            if column is not None or bins is not None:
                raise InputError("--by-column and --bins need a file of zones. Name it with --by.")
            return None
        if not isinstance(by, str | os.PathLike):
            raise InputError(f"--by takes a name or a file's path, not a {type(by).__name__}.")
        if bins is not None and not (isinstance(bins, Integral) and 2 <= bins <= MOST_BINS):
            raise InputError(f"--bins takes a whole number from 2 to {MOST_BINS}, not {bins!r}.")
        return cls(by, column, bins)

    def zones(self, each: Sequence[Sites]) -> Zones:
        """For maps that were asked at these sites."""
        by, known = self.by, _built_in()
        if isinstance(by, str) and (found := known.get(by.strip().lower())):
            if self.column is not None or self.bins:
                raise InputError(
                    f"The zones by {found.title} are built in, and take no --by-column or --bins. "
                    f"Leave those out, or write ./{by} for a file of that name."
                )
            return found
        if not (by and os.path.exists(by)):  # noqa: PTH110 (Path.exists raises for too long a name)
            name = os.fspath(by)
            raise InputError(f"{name!r} is no file, and no built-in zones. {nearest(name, known)}")
        # It imports pandas, which the built-in zones do without.
        from blind_earth.geography.samplers import sampler_of

        sampler = sampler_of(Path(by), self.column, "file of zones", "--by-column")
        if self.bins:
            return _binned(sampler, each, self.bins)
        return _of_classes(sampler, each) if sampler.texts is None else _of_texts(sampler, each)


def _built_in() -> dict[str, Zones]:
    continents, oceans = natural_earth.names("continents"), natural_earth.names("oceans")
    bands = [
        f"{abs(north if north <= 0 else north - _BAND)}° to "
        f"{abs(north - _BAND if north <= 0 else north)}° {'N' if north > 0 else 'S'}"
        for north in range(90, -90, -_BAND)
    ]
    found = (
        Zones("continent", continents, partial(_among_zones, 0, len(continents))),
        Zones("ocean", oceans, partial(_among_zones, len(continents), len(oceans))),
        Zones("country", natural_earth.names("countries"), _countries),
        Zones("latitude", bands, _latitudes, is_ordered=True),
        Zones("coast", ("Interior", "Coast", "Open water"), _shores, False, is_ordered=True),
    )
    return {one.title: one for one in found}


@cached_with_provenance
def _countries(grid: Layout, land: TruthSource) -> Values:
    return natural_earth.home_countries(grid, land.mask(grid))


def _is_land(grid: Layout, land: TruthSource) -> Values:
    return natural_earth.with_harbours(grid, land.mask(grid))


@cached_with_provenance
def _among_zones(skipped: int, count: int, grid: Layout, land: TruthSource) -> Values:
    numbers = natural_earth.zones(grid, _is_land(grid, land)).astype(np.int16) - skipped
    return np.where((numbers > 0) & (numbers <= count), numbers, 0)


def _latitudes(grid: Layout, land: TruthSource) -> Values:
    lats = grid.lat / MICRO if isinstance(grid, Places) else grid.lats[:, None]
    numbers = ((90 - lats.round(6)) // _BAND).astype(np.uint8).clip(0, 180 // _BAND - 1) + 1
    return np.broadcast_to(numbers, grid.shape)


@cached_with_provenance
def _shores(grid: Layout, land: TruthSource) -> Values:
    """A cell is on the coast if it holds both land and water, and a place if it is near the sea."""
    if isinstance(grid, Grid):
        return np.select([land.fraction(grid) == 1, land.fraction(grid) == 0], [1, 3], 2)
    is_near = natural_earth.is_near_coast(grid, _COAST_KM)
    return np.select([is_near, _is_land(grid, land)], [2, 1], 3)


def _known(sampler: Sampler, find: Callable[[Layout], Values], each: Sequence[Sites]) -> Values:
    """Its values at all the sites."""
    values = np.concatenate([one.take(find(one.grid)) for one in each])
    if np.isnan(values).all():
        is_table = sampler.texts is not None and not sampler.polygons
        fix = "Give a row at each very position" if is_table else "Check its extent and its CRS"
        raise InputError(f"The zones of {sampler.name} hold no site of {each[0].grid}. {fix}.")
    return np.asarray(values[~np.isnan(values)])


def _check_count(sampler: Sampler, count: int, most: int) -> None:
    if count > most:
        fix = "Cut them into bins, as with --bins 5" if sampler.no_number() is None else ""
        raise InputError(
            f"{sampler.name} has {count:,} different values at the maps' sites, and up to "
            f"{most:,} can be zones. {fix or 'Name a column with fewer'}."
        )


def _of_texts(sampler: Sampler, each: Sequence[Sites]) -> Zones:
    texts = sampler.texts or ()
    met = [texts[int(at)] for at in np.unique(_known(sampler, sampler.at, each))]
    _check_count(sampler, len(met), MOST_ZONES)
    names = sorted(filter(str.strip, met), key=_natural)
    numbers = {name: number for number, name in enumerate(names, 1)}
    table = np.array([numbers.get(one, 0) for one in texts], np.uint16)
    return Zones(
        sampler.name,
        names,
        lambda grid, _: sampler.through(table, grid, 0),
        bool(sampler.polygons),
        is_ordered=sampler.no_number() is None,
        key=sampler.digest[:10],
    )


def _natural(text: str) -> tuple[float, str]:
    """Numbers come first, by value."""
    is_number = text.removeprefix("-").replace(".", "", 1).isdecimal()
    return float(text) if is_number else np.inf, text.casefold()


def _of_classes(sampler: Sampler, each: Sequence[Sites]) -> Zones:
    values = np.unique(_known(sampler, sampler.at, each))
    _check_count(sampler, len(values), MOST_CLASSES)
    find = partial(_from_lows, sampler.at, values)
    key = sampler.digest[:10]
    return Zones(sampler.name, _told_apart(values), find, False, is_ordered=True, key=key)


def _binned(sampler: Sampler, each: Sequence[Sites], count: int) -> Zones:
    if (text := sampler.no_number(sampler.unit)) is not None:
        raise InputError(
            f"--bins takes numbers, and {sampler.name} holds {text[:40]!r}. Leave it out, or name "
            "a column of numbers."
        )
    numbers = partial(sampler.numbers, unit=sampler.unit)
    _known(sampler, numbers, each)
    recut = partial(_bins, sampler, numbers, count)
    own = [one for one in map(recut, each) if one.names]
    notes = dict.fromkeys(filter(None, (one.note for one in own)))
    apart = ["Each region and grid has bins of its own."] * (len({one.key for one in own}) > 1)
    return replace(own[0], note=" ".join([*notes, *apart]) or None, recut=recut)


def _bins(sampler: Sampler, numbers: Callable[[Layout], Values], count: int, sites: Sites) -> Zones:
    title, values = f"{sampler.name}, in {count} bins", sites.take(numbers(sites.grid))
    if not (is_known := ~np.isnan(values)).any():
        return Zones(title, [], lambda grid, _: np.zeros(grid.shape, np.uint8))
    values, weights = values[is_known].astype(float), sites.weights[is_known].astype(float)
    bins = (percentiles(levels(values), weights) * count).astype(int)
    ends = np.array(
        [(own.min(), own.max()) for own in (values[bins == n] for n in np.unique(bins))]
    )
    distinct = np.unique(ends)
    texts = dict(zip(distinct, _told_apart(distinct), strict=True))
    names = [" to ".join(dict.fromkeys([texts[low], texts[high]])) for low, high in ends]
    note = f"Equal values of {sampler.name} stay together, so the {count} bins became {len(names)}."
    return Zones(
        title,
        names,
        partial(_from_lows, numbers, ends[:, 0]),
        bool(sampler.polygons),
        is_ordered=True,
        note=note if len(names) < count else None,
        key=digest([sampler.digest, ends.tolist()])[:10],
    )


def _from_lows(find: Callable[[Layout], Values], lows: Values, grid: Layout, _: object) -> Values:
    values = find(grid)
    return np.where(np.isnan(values), 0, np.searchsorted(lows, values, "right"))


def _told_apart(values: Values) -> list[str]:
    """Distinct numbers, with as few digits as keep them so."""
    for digits in range(3, 18):
        texts = [
            f"{one:z.0f}" if abs(one) >= 10**digits else f"{one:z.{digits}g}" for one in values
        ]
        if len(set(texts)) == len(texts):
            break
    return texts
