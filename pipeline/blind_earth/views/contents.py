"""What an atlas has to show, in the order in which to show it."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.geotiff import Raster
from blind_earth.atlas.tags import Tags
from blind_earth.digests import file_digest
from blind_earth.errors import InputError
from blind_earth.text import one_line, printable
from blind_earth.views.surface import Surface, stride_for

PER_MAP_ROLES = ("error", "outcomes")
PREVIEW_CELLS = 260_000


@dataclass(frozen=True, eq=False)
class Item:
    """A map or layer that could be read."""

    preview: Surface
    """Up to the globe at 0.5° whole; thinned beyond."""
    title: str
    sha256: str

    @classmethod
    def of(cls, raster: Raster) -> Item:
        preview = Surface.read(raster, stride_for(raster.grid, PREVIEW_CELLS))
        return cls(preview, one_line(raster.tags.title) or raster.name, file_digest(raster.path))

    @property
    def raster(self) -> Raster:
        return self.preview.raster

    @property
    def group(self) -> str:
        return one_line(self.raster.tags.group or "")

    def surface(self, cells: int) -> Surface:
        stride = stride_for(self.raster.grid, cells)
        return self.preview if stride == self.preview.stride else Surface.read(self.raster, stride)


@dataclass
class Contents:
    maps: list[Item]
    layers: list[Item]
    scores: dict[str, dict[str, Any]]
    """By the map's name, for the maps that have not changed since they were scored."""
    warnings: list[str]

    def layer_of(self, item: Item, role: str) -> Item | None:
        """A map's own error or outcomes."""
        wanted = (role, (item.raster.name,), item.raster.grid)
        for layer in self.layers:
            if (layer.raster.tags.role, layer.raster.tags.of, layer.raster.grid) == wanted:
                return layer
        return None

    @property
    def shared_layers(self) -> list[Item]:
        """The layers that stand by themselves."""
        return [layer for layer in self.layers if layer.raster.tags.role not in PER_MAP_ROLES]


def read_contents(atlas: Atlas) -> Contents:
    warnings: list[str] = []
    maps = _in_order(_open_all(atlas.map_paths(), warnings), _place_of_map)
    # One model on two grids has one title, so add the names.
    uses = Counter(item.title for item in maps)
    namesakes = {item.raster.name for item in maps if uses[item.title] > 1}
    maps = [_named(item, item.raster.name) if uses[item.title] > 1 else item for item in maps]
    hashes = {item.raster.name: item.sha256 for item in maps}

    scored = _read_scores(atlas.analysis / "scores.json", warnings)
    scores = {
        name: row for name, row in scored.items() if row.get("map_sha256") == hashes.get(name, "")
    }
    if changed := [name for name in scored if name in hashes and name not in scores]:
        warnings.append(
            f"The scores and error layers of {', '.join(changed)} are left out: they are older "
            "than the maps. Run `blind-earth score` on the atlas to renew them."
        )

    layers = []
    for layer in _open_all(atlas.layer_paths(), warnings):
        tags = layer.raster.tags
        if _is_outdated(tags, hashes):
            warnings.append(
                f"{layer.raster.path} is left out: a map that it was made from has changed. "
                "Run the command that made it again, or delete it."
            )
        elif tags.role not in PER_MAP_ROLES:
            layers.append(layer)
        elif all(name in scores for name in tags.of):
            layers.append(_named(layer, tags.of[0]) if namesakes & set(tags.of) else layer)
    places = {name: place for place, name in enumerate(hashes)}

    def place_of_layer(layer: Item) -> tuple[Any, ...]:
        tags = layer.raster.tags
        sources = [places.get(name, len(places)) for name in tags.of]
        return tags.role != "truth", len(sources), sources, tags.position

    return Contents(maps, _in_order(layers, place_of_layer), scores, warnings)


def by_group(items: Iterable[Item]) -> dict[str, list[Item]]:
    """Groups in the order of their first members. Items with no group are under ''."""
    groups: dict[str, list[Item]] = {}
    for item in items:
        groups.setdefault(item.group, []).append(item)
    return groups


def _open_all(paths: Sequence[Path], warnings: list[str]) -> list[Item]:
    items = []
    for path in paths:
        try:
            if (raster := _open(path)).tags.featured:
                items.append(Item.of(raster))
        except InputError as error:
            warnings.append(f"Left out of the report: {printable(str(error))}")
    return items


def _open(path: Path) -> Raster:
    if printable(path.name) != path.name:
        raise InputError(f"{path} has unreadable characters in its name. Rename it.")
    raster = Raster.open(path)
    # A copy that a GIS has reprojected keeps our tags.
    west, south, east, north = raster.grid.bounds
    if not (-540 <= west < east <= 720 and -180 <= south < north <= 180):
        raise InputError(
            f"{path} is not in degrees of latitude and longitude. Move it out of the atlas."
        )
    return raster


def _is_outdated(tags: Tags, hashes: dict[str, str]) -> bool:
    """A layer may record the SHA-256 of each map that it was made from."""
    recorded = tags.details.get("map_sha256")
    pairs = zip(tags.of, recorded if isinstance(recorded, list) else [], strict=False)
    return any(hashes.get(name, sha256) != sha256 for name, sha256 in pairs)


def _place_of_map(item: Item) -> tuple[Any, ...]:
    tags = item.raster.tags
    # An import has no place in an experiment, and must not cut into its ladder.
    return tags.kind != "drawn", tags.position, tags.created or ""


def _in_order(items: list[Item], place: Callable[[Item], tuple[Any, ...]]) -> list[Item]:
    def name(item: Item) -> str:
        """Numbers count by value, so that 7b comes before 32b."""
        return re.sub(r"\d+", lambda digits: digits[0].zfill(12), item.raster.name)

    ordered = sorted(items, key=lambda item: (place(item), name(item)))
    return [item for group in by_group(ordered).values() for item in group]


def _named(item: Item, name: str) -> Item:
    return replace(item, title=one_line(f"{item.title} ({name})"))


def _read_scores(path: Path, warnings: list[str]) -> dict[str, dict[str, Any]]:
    try:
        return {row["name"]: row for row in json.loads(path.read_text(encoding="utf-8-sig"))}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, KeyError, TypeError):
        warnings.append(
            f"{path} cannot be read, so no scores are shown. Run `blind-earth score` again."
        )
        return {}
