"""What is really there: Natural Earth's land or a user's polygons, on any grid."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from blind_earth.answers.labels import listed
from blind_earth.answers.names import names_of
from blind_earth.errors import InputError
from blind_earth.geography import natural_earth, relief
from blind_earth.geography.rasterize import Shapes, ValuedShapes, at_centres, covered_share
from blind_earth.grid import Mask, Values
from blind_earth.places import Layout, Places
from blind_earth.scoring.sites import Sites
from blind_earth.system.digests import digest

LAKES_AS_WATER = "lakes as water"
NO_TRUTH = "no truth"
TRUTH_ROLES = ("truth", "land_fraction")
"""Those that an atlas keeps."""
_RELIEF = "etopo5"


@dataclass(frozen=True)
class TruthSource:
    """Polygons, and the rule that labels a cell by them. Equal sources label every cell alike."""

    polygons: str | None
    """The digest of a user's polygons, or None for Natural Earth."""
    options: tuple[str, ...]
    """How it departs from the plain polygons, in words."""
    majority: bool
    file_name: str | None = field(compare=False)
    shapes: ValuedShapes = field(compare=False, repr=False)
    named: Mapping[str, Shapes] | None = field(
        default=None, compare=False, repr=False, kw_only=True
    )
    """A user's polygons by their labels, if a column of those was named."""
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
        return self.polygons is None

    @property
    def sides(self) -> tuple[str, str]:
        """What to call the inside of its polygons, and the outside."""
        return ("Land", "Water") if self.is_natural_earth else ("Inside", "Outside")

    @property
    def description(self) -> str:
        """For people. It holds no local path."""
        return ", ".join([self.file_name or natural_earth.LAND_TRUTH, *self.options])

    @property
    def polygons_key(self) -> str:
        if self.polygons in (None, _RELIEF):
            return self.polygons or "natural-earth"
        return f"own-{self.polygons[:10]}"

    @property
    def key(self) -> str:
        return "-".join([self.polygons_key, *(option.split()[0] for option in self.options)])

    def check_suits(self, grid: Layout) -> None:
        if self.majority and isinstance(grid, Places):
            raise InputError(f"--majority takes cells, and the {grid} have no area. Leave it out.")

    @lru_cache(maxsize=4)  # noqa: B019 (equal truths are meant to share these)
    def mask(self, grid: Layout) -> Mask:
        self.check_suits(grid)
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
    """By role. "truth" is the answer itself, in the numbers that its layer holds."""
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
    def polygons_key(self) -> str:
        """The same whatever the options."""
        return "-".join(self.key.split("-")[:2])

    def on(self, sites: Sites, role: str = "truth") -> Values:
        return sites.take(self._on_grid(sites.grid, role))

    @lru_cache(maxsize=8)  # noqa: B019
    def _on_grid(self, grid: Layout, role: str) -> Values:
        return self.finders[role](grid)


def label_numbers(known: Sequence[str], names: tuple[str, ...]) -> Values:
    """From the numbers of some areas, from 1, to those of the labels that name them."""
    places = names_of(names).of_list(known)
    table = np.array([0, *(0 if at is None else at + 1 for at in places)], np.uint16)
    # A label may also be one of the area's other names.
    for number, area in enumerate(names_of(tuple(known)).of_list(names), 1):
        if area is not None and not table[area + 1]:
            table[area + 1] = number
    return table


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
