"""The source of truth that a user's settings name."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import shapely

from blind_earth.answers.labels import listed
from blind_earth.errors import InputError
from blind_earth.geography.polygons import read_polygons
from blind_earth.geography.raster_files import is_raster
from blind_earth.geography.rasterize import Shapes
from blind_earth.places import Layout
from blind_earth.scoring.truth import TruthSource
from blind_earth.spec.experiment import AnalysisSettings
from blind_earth.system.digests import file_stamp

if TYPE_CHECKING:
    from blind_earth.geography.samplers import Sampler

_COLUMN = "--truth-column"


def chosen_source(settings: AnalysisSettings, grids: Sequence[Layout] = ()) -> TruthSource | None:
    """None if the settings say nothing of the truth."""
    is_silent = settings == AnalysisSettings(score=settings.score)
    return None if is_silent else truth_source(settings, grids)


def truth_source(settings: AnalysisSettings, grids: Sequence[Layout] = ()) -> TruthSource:
    """A user's file must have something to say of at least one of the grids."""
    lakes, ice, majority = settings.lakes_as_water, settings.ice_as_land, settings.majority
    has_lakes = lakes is not False and settings.truth is None
    options = tuple(compress(TruthSource.OPTIONS, (has_lakes, ice, majority)))
    if settings.truth is None:
        if settings.truth_column:
            raise InputError(
                f"The column {settings.truth_column!r} needs a file. Name it with --truth."
            )
        if settings.truth_classes:
            raise InputError("--truth-classes needs a file. Name it with --truth.")
        return replace(TruthSource.land(options), fits_any_two=settings.natural_earth)
    if settings.natural_earth:
        raise InputError(
            f"Both Natural Earth and {settings.truth} are given as the truth. Leave one out."
        )
    if lakes or ice:
        raise InputError(
            "Lakes as water and ice shelves as land change Natural Earth's land, and the "
            f"truth {settings.truth} replaces that. Leave out one or the other."
        )
    path, column = settings.truth, settings.truth_column
    if not path.exists():
        raise InputError(
            f"The truth {path} does not exist. Name a raster, polygons or a table of places, "
            "or leave it out to use the built-in truth."
        )
    stamp, grids = file_stamp(path), tuple(dict.fromkeys(grids))
    if not (column or settings.truth_classes or is_raster(path)):
        polygons, digest = _own_polygons(path, stamp)
        return TruthSource(digest, options, majority, path.name, [(polygons, 1)], fits_any_two=True)
    sampler = _own_sampler(path, column, stamp)
    if majority and not sampler.polygons:
        raise InputError(f"--majority takes polygons, and {path} holds none. Leave it out.")
    _check_meets(sampler, grids)
    if settings.truth_classes:
        sampler = _classified(sampler, settings.truth_classes, grids)
    source = TruthSource(sampler.digest, options, majority, sampler.name, [], sampler=sampler)
    numbers = sampler.numbers if sampler.no_number() is None else None
    return replace(source, numbers=numbers, fits_any_two=sampler.is_mask(grids))


@lru_cache(maxsize=2)
def _own_polygons(path: Path, stamp: object) -> tuple[Shapes, str]:
    try:
        polygons = read_polygons(path)
    except InputError:
        from blind_earth.geography.point_files import holds_points

        if not holds_points(path):
            raise
        raise InputError(
            f"The truth {path} holds no polygons. Give areas, or name the column of its places' "
            f"answers with {_COLUMN}."
        ) from None
    return polygons, hashlib.sha256(b"".join(shapely.to_wkb(polygons))).hexdigest()


@lru_cache(maxsize=2)
def _own_sampler(path: Path, column: str | None, stamp: object) -> Sampler:
    # It imports pandas, which the built-in truths do without.
    from blind_earth.geography.samplers import sampler_of

    return sampler_of(path, column, "truth", _COLUMN)


def _check_meets(sampler: Sampler, grids: Sequence[Layout]) -> None:
    # Polygons of labels also say where those are not.
    if sampler.polygons and sampler.no_number() is not None:
        return
    if grids and all(np.isnan(sampler.at(grid)).all() for grid in grids):
        is_table = sampler.texts is not None and not sampler.polygons
        fix = "Give a row at each very position" if is_table else "Check its extent and its CRS"
        raise InputError(f"The truth {sampler.name} has no value at any site of {grids[0]}. {fix}.")


@lru_cache(maxsize=2)
def _classified(sampler: Sampler, classes: str, grids: tuple[Layout, ...]) -> Sampler:
    from blind_earth.geography.samplers import read_classes

    named = sampler.classified(read_classes(classes, "--truth-classes"))
    is_listed = np.isin(named.texts or [], named.names)
    if grids and not any(named.through(is_listed, grid, False).any() for grid in grids):
        found = sampler.texts or [
            f"{one:g}"
            for grid in grids
            for one in np.unique(sampler.at(grid))[:99]
            if np.isfinite(one)
        ]
        raise InputError(
            f"No site has a value that --truth-classes lists. The truth {sampler.name} holds "
            f"{listed([one[:40] for one in dict.fromkeys(found)])}."
        )
    return named
