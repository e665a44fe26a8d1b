"""What an atlas has to show, in the order in which to show it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any

from blind_earth.analysis.layers import PER_MAP_ROLES
from blind_earth.analysis.score_rows import is_outdated, scores_now, stored_scores
from blind_earth.analysis.stored_layers import Owners, digests_of, is_made_from, truth_name
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map
from blind_earth.atlas.own_files import found_path, is_own
from blind_earth.atlas.tags import Tags
from blind_earth.atlas.titles import captions, title_of
from blind_earth.errors import InputError
from blind_earth.grid import Grid
from blind_earth.scoring.rows import ScoreRow
from blind_earth.text import one_line, printable
from blind_earth.views.coast import Bounds
from blind_earth.views.colours import Scale
from blind_earth.views.surface import Surface, stride_for

PREVIEW_CELLS, PICTURE_CELLS = 260_000, 1800 * 900
_MOST_CELLS = 3600 * 1800


@dataclass(frozen=True, eq=False)
class Item:
    """A map or layer, as it is shown."""

    raster: Map
    title: str
    subtitle: str = ""
    """How it departs from a usual map."""
    is_earlier: bool = False
    """Whether it is, or shows the drift of, an edition that a later one has followed."""
    origin: Map | None = None
    """For a map's own layer: that map, whose cautions and fill it has."""
    box: Bounds | None = None
    _previews: dict[str | None, Surface] = field(default_factory=dict)

    @classmethod
    def of(cls, raster: Map) -> Item:
        return cls(raster, title_of(raster))

    @property
    def preview(self) -> Surface:
        """Up to the globe at 0.5° whole; thinned beyond."""
        return self.surface(PREVIEW_CELLS)

    @property
    def group(self) -> str:
        if self.is_earlier:
            return "Drift of earlier editions" if self.raster.tags.role else "Earlier editions"
        return one_line(self.raster.tags.group or "")

    def as_layer_of(self, item: Item) -> Item:
        return replace(self, origin=item.raster, _previews={})

    def surface(self, cells: int, band: str | None = None) -> Surface:
        stride = self._stride(cells)
        surface = Surface(self.raster, stride, self.origin or self.raster, band, self.box)
        is_preview = stride == self._stride(PREVIEW_CELLS)
        return self._previews.setdefault(band, surface) if is_preview else surface

    def _stride(self, cells: int) -> int:
        grid = self.raster.grid
        if self.box and isinstance(grid, Grid):
            # The cells are to lie in the box.
            west, south, east, north = self.box
            zoom = grid.size * grid.step**2 / (east - west) / (north - south)
            cells = round(min(cells * max(zoom, 1), _MOST_CELLS))
        return stride_for(grid, cells)


@dataclass
class Contents:
    maps: list[Item]
    layers: list[Item]
    scores: dict[str, ScoreRow]
    """By name, for the maps that have not changed since they were scored, and ranked anew."""
    truths: dict[str, str]
    """What maps were set against, by their names."""
    warnings: list[str]

    def layer_of(self, item: Item, role: str) -> Item | None:
        """One of a map's own layers, such as its error."""
        found = self._by_role.get((role, (item.raster.name,)), ())
        return next((one for one in found if one.raster.grid == item.raster.grid), None)

    def truth_of(self, item: Item) -> Item | None:
        """The layer of the truth that a map was scored against."""
        row = self.scores.get(item.raster.name)
        name = row and f"truth-{truth_name(row['truth_id'], item.raster.grid)}"
        truths = self._by_role.get(("truth", ()), ())
        return next((one for one in truths if one.raster.name == name), None)

    @cached_property
    def _by_role(self) -> dict[object, list[Item]]:
        found: dict[object, list[Item]] = {}
        for layer in self.layers:
            found.setdefault((layer.raster.tags.role, layer.raster.tags.of), []).append(layer)
        return found

    @cached_property
    def fitted(self) -> dict[Scale, Scale]:
        """The scales that have been fitted to all that is here."""
        return {}

    def captioned(self) -> Contents:
        """With the titles and subtitles that tell maps apart, and each map's layers tied to it."""

        def told_apart(items: list[Item]) -> list[Item]:
            found = captions([item.raster for item in items], self.truths)
            pairs = zip(items, found, strict=True)
            return [replace(item, title=one.title, subtitle=one.subtitle) for item, one in pairs]

        own = [
            layer.as_layer_of(item)
            for item in self.maps
            for role in PER_MAP_ROLES
            if (layer := self.layer_of(item, role))
        ]
        return replace(
            self, maps=told_apart(self.maps), layers=told_apart(self.shared_layers) + own
        )

    @property
    def shared_layers(self) -> list[Item]:
        """The layers that stand by themselves."""
        return [layer for layer in self.layers if layer.raster.tags.role not in PER_MAP_ROLES]


def read_contents(atlas: Atlas) -> Contents:
    warnings: list[str] = []
    maps = _in_order(_open_all(atlas.map_paths(), warnings), _place_of_map)
    rasters = {item.raster.name: item.raster for item in maps}
    if (
        not (stored := stored_scores(atlas))
        and (table := found_path(atlas.analysis / "scores.json")).exists()
    ):
        warnings.append(
            f"{table} cannot be read, so no scores are shown. Run `blind-earth score` again."
        )
    scored = {row["name"]: row for row in scores_now(stored, rasters)}
    scores = {name: row for name, row in scored.items() if not is_outdated(row)}
    if older := [name for name, row in scores.items() if row["verdict_shape"] is None]:
        warnings.append(
            f"{', '.join(older)} had no debiased score or view when last scored. "
            "Run `blind-earth score` on the atlas to add them."
        )
    if changed := [name for name in scored if name not in scores]:
        warnings.append(
            f"The scores and error layers of {', '.join(changed)} are left out: they are older "
            "than the maps. Run `blind-earth score` on the atlas to renew them."
        )

    layers = []
    for layer in _open_all(atlas.layer_paths(), warnings, Owners(atlas, rasters)):
        tags = layer.raster.tags
        if _has_lost_a_map(tags, rasters):
            continue
        if rasters.keys() >= set(tags.of) and not is_made_from(tags.details, tags.of, rasters):
            warnings.append(
                f"{layer.raster.path} is left out: a map that it was made from has changed. "
                "Run the command that made it again, or delete it."
            )
        elif tags.role not in PER_MAP_ROLES or all(
            name in scores and scores[name]["truth"] == tags.details.get("truth")
            for name in tags.of
        ):
            layers.append(layer)
    places = {name: place for place, name in enumerate(rasters)}

    def place_of_layer(tags: Tags) -> tuple[Any, ...]:
        sources = [places.get(name, len(places)) for name in tags.of]
        return tags.role != "truth", len(sources), sources, tags.position

    truths = {name: row["truth"] for name, row in scores.items()}
    earlier = {one.name for one in earlier_editions([item.raster for item in maps])}
    maps, layers = (
        _earlier_last(one, earlier) for one in (maps, _in_order(layers, place_of_layer))
    )
    return Contents(maps, layers, scores, truths, warnings).captioned()


def _earlier_last(items: list[Item], earlier: set[str]) -> list[Item]:
    def marked(item: Item) -> Item:
        tags = item.raster.tags
        names = tags.of[:1] if tags.role == "drift" else () if tags.role else (item.raster.name,)
        return replace(item, is_earlier=True) if earlier.intersection(names) else item

    return sorted(map(marked, items), key=lambda item: item.is_earlier)


def by_group(items: Iterable[Item]) -> dict[str, list[Item]]:
    """Groups in the order of their first members. Items with no group are under ''."""
    groups: dict[str, list[Item]] = {}
    for item in items:
        groups.setdefault(item.group, []).append(item)
    return groups


def _open_all(
    paths: Sequence[Path], warnings: list[str], owners: Owners | None = None
) -> list[Item]:
    items = []
    for path in paths:
        try:
            if (raster := _open(path)).tags.featured:
                item = Item.of(owners.as_of_now(raster) if owners else raster)
                if not is_own(path):
                    # Only reading it shows whether it is damaged.
                    item.preview.values  # noqa: B018
                items.append(item)
        except InputError as error:
            warnings.append(f"Left out of the report: {printable(str(error))}")
    return items


def _open(path: Path) -> Map:
    if printable(path.name) != path.name:
        raise InputError(f"{path} has unreadable characters in its name. Rename it.")
    return Map.open(path)


def _has_lost_a_map(tags: Tags, maps: dict[str, Map]) -> bool:
    """A comparison of maps that never were in the atlas has empty digests for them."""
    pairs = zip_longest(tags.of, digests_of(tags.details))
    return any(name not in maps and digest != "" for name, digest in pairs)


def in_report_order(maps: list[Map]) -> list[Map]:
    return [maps[at] for at in _order(maps, _place_of_map)]


def _place_of_map(tags: Tags) -> tuple[Any, ...]:
    # An import has no place in an experiment, and must not cut into its ladder.
    return tags.kind != "drawn", tags.position, tags.created or ""


def _in_order(items: list[Item], place: Callable[[Tags], tuple[Any, ...]]) -> list[Item]:
    return [items[at] for at in _order([item.raster for item in items], place)]


def _order(rasters: list[Map], place: Callable[[Tags], tuple[Any, ...]]) -> list[int]:
    """By place, with each group where its first member is."""

    def key(at: int) -> tuple[Any, ...]:
        # Numbers count by value, so that 7b comes before 32b.
        name = re.sub(r"\d+", lambda digits: digits[0].zfill(12), rasters[at].name)
        return place(rasters[at].tags), name

    order = sorted(range(len(rasters)), key=key)
    groups = {at: one_line(rasters[at].tags.group or "") for at in order}
    firsts = list(dict.fromkeys(groups.values()))
    return sorted(order, key=lambda at: firsts.index(groups[at]))


def edition_series(maps: Sequence[Map]) -> list[list[Map]]:
    """The maps that differ only by edition, each list with the latest last."""
    alike: dict[object, list[Map]] = {}
    for one in maps:
        tags, method = one.tags, one.tags.method
        if tags.kind == "drawn" and method and not method.is_merged:
            alike.setdefault((method.lineage, one.grid, tags.region_id), []).append(one)
    return [
        sorted(series, key=lambda one: (one.tags.created or "", edition_of(one)))
        for series in alike.values()
        # Tags hold no address, so two maps of one edition may be those of two servers.
        if 1 < len(series) == len(set(map(edition_of, series)))
    ]


def earlier_editions(maps: Sequence[Map]) -> list[Map]:
    return [one for series in edition_series(maps) for one in series[:-1]]


def edition_of(raster: Map) -> str:
    return (raster.tags.method and raster.tags.method.edition) or ""
