"""What is really there: by the data that ships with us or by a user's file, at any sites."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import NDArray

from blind_earth.answers.labels import listed
from blind_earth.answers.names import names_of
from blind_earth.errors import InputError
from blind_earth.geography import natural_earth, relief
from blind_earth.geography.rasterize import ValuedShapes, at_centres, covered_share
from blind_earth.grid import Mask, Values
from blind_earth.places import Layout, Places
from blind_earth.scoring.sites import Sites
from blind_earth.system.digests import digest
from blind_earth.text import counted

if TYPE_CHECKING:
    from blind_earth.geography.samplers import Sampler

LAKES_AS_WATER = "lakes as water"
NO_TRUTH = "no truth"
TRUTH_ROLES = ("truth", "land_fraction")
"""Those that an atlas keeps."""
_RELIEF = "etopo5"


@dataclass(frozen=True)
class TruthSource:
    """Data, and the rule that finds a site's truth in it. Equal sources give all sites the same."""

    data: str | None
    """The digest of a user's, the name of ours, or None for Natural Earth."""
    options: tuple[str, ...]
    """How it departs from the plain polygons, in words."""
    majority: bool
    file_name: str | None = field(compare=False)
    shapes: ValuedShapes = field(compare=False, repr=False)
    sampler: Sampler | None = field(default=None, compare=False, repr=False, kw_only=True)
    """A user's raster, or a column of their polygons or places."""
    fits_any_two: bool = field(default=False, compare=False, kw_only=True)
    """Whether the user has named it, and so says that a map's first label lies inside it."""
    numbers: Callable[[Layout], Values] | None = field(
        default=None, compare=False, repr=False, kw_only=True
    )
    """Finds each site's number, or NaN, if it holds numbers."""

    MAJORITY: ClassVar[str] = "majority of each cell"
    OPTIONS: ClassVar[tuple[str, ...]] = (LAKES_AS_WATER, "ice shelves as land", MAJORITY)

    @classmethod
    def land(cls, options: tuple[str, ...] = (LAKES_AS_WATER,)) -> TruthSource:
        """Natural Earth's."""
        lakes, ice, majority = (option in options for option in cls.OPTIONS)
        layers = [("land", 1), *[("ice-shelves", 1)] * ice, *[("lakes", 0)] * lakes]
        shapes = [(natural_earth.shapes(layer), value) for layer, value in layers]
        return cls(None, options, majority, None, shapes)

    @classmethod
    def elevation(cls) -> TruthSource:
        return cls(_RELIEF, (), False, relief.ETOPO5, [], numbers=relief.elevation)

    @property
    def is_natural_earth(self) -> bool:
        return self.data is None

    @property
    def named(self) -> list[str]:
        """The texts or the classes in a user's file."""
        return self.sampler.names if self.sampler else []

    def labelled(self, labels: Sequence[str]) -> Sampler | None:
        """Its sampler, if that has texts. A raster's values name the labels that are numbers."""
        if self.sampler is None or self.sampler.texts is not None:
            return self.sampler
        own = {label: label for label in labels if label.isdecimal()}
        return self.sampler.classified(own) if len(own) == len(labels) else None

    @property
    def sides(self) -> tuple[str, str]:
        """What to call the inside of its polygons, and the outside."""
        return ("Land", "Water") if self.is_natural_earth else ("Inside", "Outside")

    @property
    def description(self) -> str:
        """For people. It holds no local path."""
        return ", ".join([self.file_name or natural_earth.LAND_TRUTH, *self.options])

    @property
    def data_key(self) -> str:
        if self.data is None or self.data == _RELIEF:
            return self.data or "natural-earth"
        return f"own-{self.data[:10]}"

    @property
    def key(self) -> str:
        return "-".join([self.data_key, *(option.split()[0] for option in self.options)])

    def check_suits(self, grid: Layout) -> None:
        if self.majority and isinstance(grid, Places):
            raise InputError(f"--majority takes cells, and the {grid} have no area. Leave it out.")

    @lru_cache(maxsize=4)  # noqa: B019 (equal truths are meant to share these)
    def mask(self, grid: Layout) -> Mask:
        self.check_suits(grid)
        if not self.shapes:
            raise InputError(
                f"The truth {self.description} is no plain outline, which is needed here. Give a "
                "file of the polygons in which the first label is true, without --truth-column."
            )
        mask = self.fraction(grid) > 0.5 if self.majority else at_centres(self.shapes, grid) == 1
        mask.flags.writeable = False
        return np.asarray(mask)

    @lru_cache(maxsize=4)  # noqa: B019
    def fraction(self, grid: Layout) -> NDArray[np.float32]:
        fraction = covered_share(self.shapes, grid)
        fraction.flags.writeable = False
        return fraction

    @lru_cache(maxsize=4)  # noqa: B019
    def zones(self, grid: Layout) -> Values:
        """Each cell's continent or ocean, by its place in `zone_names`, from 1."""
        return natural_earth.zones(grid, self.mask(grid))

    def countries(self, grid: Layout) -> Values:
        return natural_earth.countries(grid, self.mask(grid))


@dataclass(frozen=True)
class Truth:
    """A source as it answers one question. Equal truths give every site the same values."""

    key: str
    """Tells truths apart, and suits a file's name."""
    labels: tuple[str, ...]
    description: str = field(compare=False)
    finders: Mapping[str, Callable[[Layout], Values]] = field(compare=False, repr=False)
    """By role. "truth" is the answer itself, in the numbers that its layer holds.

    Each gives NaN where nothing is known, and so does a role that it lacks.
    """
    source: TruthSource | None = field(default=None, compare=False, repr=False)
    """Unset for one that was read back from its layers."""

    @classmethod
    def missing(cls, labels: Sequence[str]) -> Truth:
        names = tuple(sorted(labels))
        nothing = {"truth": lambda grid: np.zeros(grid.shape, np.uint8)}
        return cls(f"own-none-{digest(names)[:6]}", names, NO_TRUTH, nothing)

    @property
    def exists(self) -> bool:
        return self.description != NO_TRUTH

    @property
    def is_natural_earth(self) -> bool:
        return self.key.startswith("natural-earth")

    @property
    def data_key(self) -> str:
        """The same whatever the options."""
        return "-".join(self.key.split("-")[:2])

    def on(self, sites: Sites, role: str = "truth") -> Values:
        return sites.take(self._on_grid(sites.grid, role))

    @lru_cache(maxsize=8)  # noqa: B019
    def _on_grid(self, grid: Layout, role: str) -> Values:
        find = self.finders.get(role)
        return find(grid) if find else np.full(grid.shape, np.nan, np.float32)


def label_numbers(known: Sequence[str], names: tuple[str, ...]) -> Values:
    """From the numbers of some areas, from 1, to those of the labels that name them."""
    places = names_of(names).of_list(known)
    table = np.array([0, *(0 if at is None else at + 1 for at in places)], np.uint16)
    # A label may also be one of the area's other names.
    for number, area in enumerate(names_of(tuple(known)).of_list(names), 1):
        if area is not None and not table[area + 1]:
            table[area + 1] = number
    return table


def note_on_gaps(count: int, grid: Layout) -> str | None:
    """Of so many answered sites without a truth."""
    sites = counted(count, "place" if isinstance(grid, Places) else "cell")
    return f"The truth has no value at {sites}, left out of the scores." if count else None


def notes_on_values(named: Sequence[str], labels: tuple[str, ...]) -> list[str]:
    """Of the values in a truth's column that name no label."""
    numbers = label_numbers(named, labels)[1:]
    unknown = [one for one, number in zip(named, numbers, strict=True) if not number]
    if not unknown:
        return []
    unknown.sort(key=str.isascii)
    shown = listed([repr(one[:40]) for one in unknown])
    notes = [f"These values of the truth are none of the labels: {shown}."]
    if not unknown[0].isascii():
        notes.append("If a shapefile's are garbled, name its encoding in a .cpg file beside it.")
    return notes
