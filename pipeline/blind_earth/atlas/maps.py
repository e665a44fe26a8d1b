"""The one type for a map, whether it lies in a file or in memory. A layer is a map too."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from blind_earth.atlas.map_files import read_header, read_rows, row_windows, write_windows
from blind_earth.atlas.tags import Tags
from blind_earth.errors import InputError
from blind_earth.grid import Bands, Values
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.places import Layout, Places
from blind_earth.system.digests import digest, file_digest


@dataclass(frozen=True, eq=False)
class Map:
    """Its cells are read on demand."""

    name: str
    grid: Layout
    tags: Tags
    bands: tuple[str, ...]
    path: Path
    """It names a file only if `is_saved`."""
    load: Callable[[str], Values] | None = None
    """Gives a band of a map that is in no file."""
    is_of_an_atlas: bool = False
    """The user named its atlas, and not the map itself."""

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Map:
        path = Path(path)
        return cls(path.stem, *read_header(path), path)

    @classmethod
    def of(cls, name: str, grid: Layout, bands: Bands, tags: Tags) -> Map:
        """From arrays that are flat, or have the grid's shape."""
        return cls(name, grid, tags, tuple(bands), Path(name), bands.__getitem__)

    @property
    def is_saved(self) -> bool:
        return self.load is None

    @property
    def answer_kind(self) -> AnswerKind:
        return self.tags.answer_kind

    def read(self, band: str | None = None, rows: range | None = None) -> Values:
        """A band by name, or the first: whole, or a run of its rows."""
        band = band or self.bands[0]
        return self.read_bands([band], rows)[band]

    def read_bands(self, bands: Iterable[str], rows: range | None = None) -> dict[str, Values]:
        """Those of the bands that it has."""
        names = [band for band in bands if band in self.bands]
        rows = range(self.grid.rows) if rows is None else rows
        return dict(zip(names, self._rows(names, rows), strict=True))

    def _rows(self, names: list[str], rows: range) -> list[Values]:
        if self.load is None:
            return read_rows(self.path, self.grid, self.bands, names, rows)
        whole = (self.load(band).reshape(self.grid.shape) for band in names)
        parts = (one[rows.start : rows.stop] for one in whole)
        return [np.asarray(one, np.result_type(one, np.float32)) for one in parts]

    def held(self) -> Map:
        """The same, but read and checked only once, and then kept in memory."""
        return _Held(**{one.name: getattr(self, one.name) for one in fields(self)})

    def flat(self) -> dict[str, Values]:
        """All its bands, with a value for each site."""
        return {band: values.ravel() for band, values in self.read_bands(self.bands).items()}

    def windows(self) -> Iterator[tuple[range, dict[str, Values]]]:
        """All its bands, some rows at a time."""
        for rows in row_windows(self.grid, len(self.bands)):
            yield rows, self.read_bands(self.bands, rows)

    def check_has_answers(self) -> None:
        """Refuse a layer, unless its values can be taken for answers."""
        tags, is_one_band = self.tags, self.answer_kind.is_one_band
        is_like_a_map = tags.legend.ramp == "probability" or tags.role == "truth"
        if self.is_saved and not (is_like_a_map and (is_one_band or not tags.role)):
            raise InputError(
                f"{self.path} is a layer of {tags.role or 'other values'}, not of "
                "answers. Name a map, such as atlas/maps/NAME.tif."
            )

    def checked(self) -> Map:
        """In memory, with the bands of its kind of answer alone. Wrong values are refused."""
        self.check_has_answers()
        names = self.answer_kind.band_names
        bands = self.read_bands(names)
        if self.is_saved and names[0] not in bands:
            # A layer's answers are its first band, under another name.
            bands = {names[0]: self.read(), **bands}
        checked = self.answer_kind.from_values(self.name, bands)
        checked = {band: checked[band] for band in names if band in checked}
        return Map.of(self.name, self.grid, checked, self.tags)

    def aligned_to(self, other: AnswerKind) -> Map:
        """With its answers in that order. It is this very map if they are so already."""
        kind, bands = self.answer_kind.aligned(self.flat(), other)
        if kind == self.answer_kind:
            return self
        tags = self.tags.model_copy(update={"labels": kind.labels})
        return replace(self, tags=tags, load=bands.__getitem__)

    def copy(self, path: Path, tags: Tags) -> None:
        """Write its cells with these tags, and nothing else of its file. It may write over that."""
        write_windows(path, self.grid, self.bands, self.windows(), lambda: tags)

    @cached_property
    def file_sha256(self) -> str:
        return file_digest(self.path)

    @cached_property
    def cells_sha256(self) -> str:
        """Of all that its scores depend on. A new name or title leaves it as it is."""
        hashes = {band: hashlib.sha256() for band in self.bands}
        for _, bands in self.windows():
            for band, values in bands.items():
                hashes[band].update(np.where(np.isnan(values), np.nan, values).astype("<f4").data)
        cells, tags = {band: one.hexdigest() for band, one in hashes.items()}, self.tags
        # Ranks depend on how places were chosen.
        source = [self.grid.source] if isinstance(self.grid, Places) else []
        return digest(
            [layout_id(self.grid), tags.answers_id, tags.kind, tags.region_id, cells, *source]
        )

    def has_digest(self, *digests: object) -> bool:
        """Whether one is that of its file, which is the quicker to find, or of its cells."""
        try:
            return any(digests) and (self.file_sha256 in digests or self.cells_sha256 in digests)
        except InputError:
            return False


class _Held(Map):
    @cached_property
    def _whole(self) -> dict[str, Values]:
        found = super()._rows(list(self.bands), range(self.grid.rows))
        return dict(zip(self.bands, found, strict=True))

    @cached_property
    def _checked(self) -> Map:
        return super().checked()

    def _rows(self, names: list[str], rows: range) -> list[Values]:
        return [self._whole[band][rows.start : rows.stop] for band in names]

    def checked(self) -> Map:
        return self._checked


def layout_id(grid: Layout) -> dict[str, Any]:
    """Equal where the same prompts are asked in the same order."""
    if not isinstance(grid, Places):
        return asdict(grid)
    countries = None if grid.countries is None else digest(grid.countries.tolist())
    return {"places": grid.digest, "countries": countries}


def layout_facts(grid: Layout) -> dict[str, Any]:
    """For JSON. Its keys are those of an experiment's `grid`."""
    own = {"points": grid.source} if isinstance(grid, Places) else {"step": grid.step}
    return {**own, "bbox": list(grid.bounds)}


def place_columns(grid: Layout) -> dict[str, Values]:
    """The texts that its sites have, under their names in a table."""
    if not isinstance(grid, Places):
        return {}
    return {"name": grid.names} | ({} if grid.countries is None else {"country": grid.countries})


def readable(paths: Iterable[Path]) -> list[Map]:
    """Those that are ours and can be opened."""
    maps = []
    for path in paths:
        with suppress(InputError):
            maps.append(Map.open(path))
    return maps
