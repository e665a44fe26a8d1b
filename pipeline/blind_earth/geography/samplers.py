"""What a user's raster, polygons or table of places holds at each site."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from blind_earth.answers.units import unit_in_name
from blind_earth.errors import InputError
from blind_earth.geography.place_files import read_places
from blind_earth.geography.point_files import holds_points
from blind_earth.geography.polygons import read_named_polygons
from blind_earth.geography.raster_files import find_band, is_raster
from blind_earth.geography.rasterize import Shapes, at_centres
from blind_earth.geography.table_rows import at_rows
from blind_earth.grid import Floats, Mask, Values
from blind_earth.places import Layout
from blind_earth.system.digests import digest, file_digest
from blind_earth.tabular.cells import word
from blind_earth.tabular.quantities import is_fill, quantities

_UNLISTED = "\0"
"""The class of a value that was given none."""
_MASK = {"1": "1", "true": "1", "0": "0", "false": "0"}


@dataclass(frozen=True, eq=False)
class Sampler:
    digest: str
    """Of all that it holds."""
    name: str
    """For people. It holds no local path."""
    find: Callable[[Layout], Floats] = field(repr=False)
    """Each site's number or, if it has texts, the place of its text. NaN where it has none."""
    texts: Sequence[str] | None = None
    unit: str = ""
    """If the file states one."""
    polygons: Sequence[Shapes] | None = field(default=None, repr=False)
    """Those of each text, if it is a file of polygons."""
    is_classified: bool = False
    find_on_slopes: Callable[[Layout], Floats] | None = field(default=None, repr=False)
    """For a raster: only the numbers that a pixel beside them leads up to."""
    decimal_mark: str | None = None
    """For a table: that of its coordinates."""

    @property
    def names(self) -> list[str]:
        """Its texts or classes, each once."""
        return [one for one in dict.fromkeys(self.texts or ()) if one not in ("", _UNLISTED)]

    @property
    def blanks(self) -> Mask:
        """Which of its texts stand for a missing value, as n/a does."""
        return np.array([not word(one) for one in self.texts or ()], bool)

    @lru_cache(maxsize=4)  # noqa: B019
    def at(self, grid: Layout) -> Floats:
        return self.find(grid)

    def through(self, table: Values, grid: Layout, nothing: float = np.nan) -> Values:
        """From a value for each of its texts, that of each site."""
        places = np.nan_to_num(self.at(grid), nan=-1).astype(np.int64)
        return np.asarray(np.append(table, np.array(nothing, table.dtype))[places])

    def numbers(self, grid: Layout, unit: str = "") -> Values:
        """In single precision, as an atlas keeps them. A text may name the unit."""
        found = self.at(grid) if self.texts is None else self.through(self._read(unit)[0], grid)
        if (gaps := is_fill(found.ravel()).reshape(found.shape)).any():
            # A trench may really be 9,999 m deep.
            real = self.find_on_slopes(grid) if self.find_on_slopes else np.nan
            found = np.where(gaps, real, found)
        return np.where(np.abs(found) < np.finfo("f4").max, found, np.nan).astype(np.float32)

    def no_number(self, unit: str = "") -> str | None:
        """The first of its texts that is none."""
        if self.texts is None or not (unread := self._read(unit)[1]).any():
            return None
        return self.texts[int(unread.argmax())]

    @lru_cache(maxsize=4)  # noqa: B019
    def _read(self, unit: str) -> tuple[Floats, Values]:
        return quantities(pd.Series(self.texts, dtype=object), unit, self.decimal_mark)

    def is_mask(self, grids: Sequence[Layout]) -> bool:
        """Whether it holds only 1 and 0, or true and false. A raster is judged at these sites."""
        if self.texts is not None:
            return _UNLISTED not in (self.as_mask().texts or ())
        found = map(self.at, grids)
        return bool(grids) and all((np.isin(one, (0, 1)) | np.isnan(one)).all() for one in found)

    def as_mask(self) -> Sampler:
        """With the texts 1 and 0."""
        return self.classified(_MASK)

    def classified(self, classes: dict[str, str]) -> Sampler:
        """With the classes of its values as its texts."""
        own = {_value_key(value): name for value, name in classes.items()}
        named = replace(
            self, digest=digest([self.digest, classes]), find=self.at, unit="", is_classified=True
        )
        if self.texts is not None:
            texts = [own.get(_value_key(one), word(one) and _UNLISTED) for one in self.texts]
            return replace(named, texts=texts)
        texts = [*dict.fromkeys(classes.values()), _UNLISTED]
        places = {value: texts.index(name) for value, name in own.items()}
        # A raster of single precision holds no exact 0.1.
        places = {
            float(np.float32(k)): v for k, v in places.items() if isinstance(k, float)
        } | places

        def find(grid: Layout) -> Floats:
            values, which = np.unique(self.at(grid), return_inverse=True)
            table = [places.get(one, len(texts) - 1) for one in values.tolist()]
            return np.where(np.isnan(values), np.nan, table)[which].reshape(grid.shape)

        return replace(named, texts=texts, find=find)


def _value_key(text: str) -> float | str:
    """1 and 1.0 are one value."""
    return float(plain) if re.fullmatch(r"[-+]?\d+(\.\d*)?", plain := word(text)) else plain


def read_classes(given: str, flag: str) -> dict[str, str]:
    """From 1=Desert,2=Forest. A class may have commas in its name."""
    classes: dict[str, str] = {}
    seen: dict[float | str, str] = {}
    for pair in re.split(r"[,;\n](?=[^,;\n=]*=)", given.strip(" ,;\n")):
        value, _, name = (one.strip() for one in pair.partition("="))
        # As in 1,2=Desert and 1=Desert,2,3=Forest.
        is_list = re.search("[,;]", value) or re.search(r"=|[,;]\s*-?[\d.]*$", name)
        if is_list or not (word(value) and name):
            raise InputError(
                f"{flag} has {pair.strip()!r}, which is not VALUE=LABEL. Give one pair for each "
                "value, as in 1=Desert,2=Forest,3=Forest."
            )
        if seen.setdefault(_value_key(value), name) != name:
            raise InputError(f"{flag} gives the value {value} two labels. Leave one out.")
        classes[value] = name
    return classes


def sampler_of(path: Path, column: str | None, role: str, flag: str) -> Sampler:
    """`column` is a raster's band or variable too. Messages say that `flag` gives it."""
    name = f"{column} in {path.name}" if column else path.name
    if is_raster(path):
        band = find_band(path, column, role, flag)
        key = digest([file_digest(path), band.variable, band.number])
        on_slopes = partial(band.under_sites, on_slopes=True)
        return Sampler(key, name, band.under_sites, unit=band.unit, find_on_slopes=on_slopes)
    if not column:
        raise InputError(f"The {role} {path} has no values of its own. Name a column with {flag}.")
    found = _of_table(path, column) if holds_points(path) else _of_polygons(path, column, role)
    return replace(found, name=name, unit=unit_in_name(column))


def _of_polygons(path: Path, column: str, role: str) -> Sampler:
    named, key = read_named_polygons(path, column, role), hashlib.sha256()
    for name, polygons in named.items():
        key.update(b"\0".join([name.encode(), *shapely.to_wkb(polygons), b""]))
    shapes = [(polygons, number) for number, polygons in enumerate(named.values(), 1)]

    def find(grid: Layout) -> Floats:
        return np.where(numbers := at_centres(shapes, grid), numbers - 1.0, np.nan)

    return Sampler(key.hexdigest(), column, find, list(named), polygons=list(named.values()))


def _of_table(path: Path, column: str) -> Sampler:
    read = read_places(path, column)
    assert read.values is not None
    places, texts = pd.factorize(pd.Series(read.values, dtype=object).where(read.values != ""))
    key = digest([read.places.digest, read.values.tolist(), read.decimal_mark])
    find = partial(at_rows, read.places, np.where(places < 0, np.nan, places))
    return Sampler(key, column, find, texts.tolist(), decimal_mark=read.decimal_mark)
