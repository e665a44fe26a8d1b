"""Where an atlas keeps its layers, and which maps each belongs to now.

A layer's file holds the names and titles that its maps had when it was made. A rename moves the
file, and never rewrites it.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice, product, zip_longest
from pathlib import Path
from typing import Any

from blind_earth.analysis.layers import PER_MAP_ROLES, difference_title, per_map_title
from blind_earth.atlas.folder import Atlas, suffix_of
from blind_earth.atlas.maps import Map
from blind_earth.atlas.naming import names_of_map
from blind_earth.atlas.tags import Tags
from blind_earth.atlas.titles import distinct_titles
from blind_earth.places import Layout, Places
from blind_earth.scoring.layers import HIGHER_IN
from blind_earth.system.digests import digest
from blind_earth.text import slug

_NAME_BYTES = 150
_MOST_TRIES = 1024


def layer_path(atlas: Atlas, name: str, role: str, grid: Layout) -> Path:
    return atlas.analysis / f"{_stem(name, role)}{suffix_of(grid)}"


def _stem(name: str, role: str) -> str:
    if len(name.encode(errors="replace")) > _NAME_BYTES:
        name = layer_name(name, name)
    return f"{role.replace('_', '-')}-{name}"


def layer_name(readable: str, *identity: Any) -> str:
    """A slug drops case and signs, so a hash keeps different layers apart."""
    short = slug(readable).encode()[:100].decode(errors="ignore")
    return f"{short}-{digest(identity)[:8]}".lstrip("-")


def pair_name(names: Sequence[str]) -> str:
    return layer_name("-minus-".join(names), names)


def group_name(names: Sequence[str]) -> str:
    return layer_name(f"{len(names)}-maps", sorted(names))


def path_under(atlas: Atlas, role: str, names: Sequence[str], grid: Layout) -> Path:
    """Of a layer that is named after its maps."""
    named = {"difference": pair_name, "consensus": group_name, "disagreement": group_name}
    return layer_path(atlas, named[role](names) if role in named else names[0], role, grid)


def truth_name(key: str, grid: Layout) -> str:
    size = f"{grid.size}-places" if isinstance(grid, Places) else f"{grid.step:g}deg"
    return name_on_sites(f"{key}-{size}", key, grid)


def name_on_sites(readable: str, key: str, grid: Layout) -> str:
    """For a layer of which other sites have one too."""
    where = [grid.digest] if isinstance(grid, Places) else [grid.bounds, grid.shape]
    return layer_name(readable, key, *where)


def digests_of(fields: Mapping[str, Any]) -> list[Any]:
    """Of the maps that a layer or a row was made from. An empty one was not in the atlas."""
    digests = fields.get("cells_sha256", fields.get("map_sha256"))
    return digests if isinstance(digests, list) else []


def is_made_from(fields: Mapping[str, Any], of: Sequence[str], maps: Mapping[str, Map]) -> bool:
    """Whether all maps of a layer or a row are there, and unchanged as far as it can tell."""
    pairs = zip(of, digests_of(fields), strict=False)
    return maps.keys() >= set(of) and all(maps[name].has_digest(one) for name, one in pairs)


class Owners:
    """Finds the maps of layers. `moving` holds new names under which layers may lie already."""

    def __init__(
        self, atlas: Atlas, maps: Mapping[str, Map], moving: Mapping[str, str | None] | None = None
    ) -> None:
        self._atlas, self._moving = atlas, moving or {}
        self._maps, self._by_any_name = maps, defaultdict[str, list[Map]](list)
        for one in maps.values():
            for name in names_of_map(one):
                self._by_any_name[name].append(one)
        names = {new: old for old, new in self._moving.items() if new} | {n: n for n in maps}
        self._by_path = {
            atlas.analysis / _stem(name, role): own
            for name, own in names.items()
            for role in PER_MAP_ROLES
        }

    def as_of_now(self, layer: Map) -> Map:
        """With the present names and titles of its maps."""
        tags = layer.tags
        of = self._owners(layer)
        changes: dict[str, Any] = {"of": tuple(of)}
        if of and self._maps.keys() >= set(of):
            changes |= _wording(tags, [self._maps[name] for name in of])
        return replace(layer, tags=tags.model_copy(update=changes))

    def _owners(self, layer: Map) -> Sequence[str]:
        tags, role = layer.tags, layer.tags.role or ""
        if role in PER_MAP_ROLES:
            return [self._by_path.get(layer.path.with_suffix(""), layer.name)]
        made_from = zip_longest(tags.of, digests_of(tags.details)[: len(tags.of)])
        each = [self._candidates(layer, *one) for one in made_from]
        # Two maps may have had a name and the same cells. The file has moved with the right one.
        for of in islice(product(*each), _MOST_TRIES if tags.of else 0):
            moved = [self._moving.get(name) or name for name in of]
            if layer.path in (
                path_under(self._atlas, role, one, layer.grid) for one in (of, moved)
            ):
                return of
        return [names[0] for names in each]

    def _candidates(self, layer: Map, name: str, digest: str | None) -> list[str]:
        """The maps that have or had this name, the likeliest first."""
        known = [] if digest == "" else self._by_any_name[name]

        def fit(one: Map) -> tuple[bool, ...]:
            is_in_its_folder = f"-{one.name}-" in f"{layer.path.parent.name}-"
            return one.has_digest(digest), is_in_its_folder, one.name == name

        ordered = sorted(known, key=fit, reverse=True) if len(known) > 1 else known
        return [one.name for one in ordered] or [name]


def _wording(tags: Tags, maps: Sequence[Map]) -> dict[str, Any]:
    role, title = tags.role or "", maps[0].tags.title
    if role in PER_MAP_ROLES:
        return {"title": per_map_title(role, title)}
    if role == "drift":
        return {"title": f"{title}: {tags.title.rpartition(': ')[2]}"}
    if role == "difference":
        titles = distinct_titles(maps)
        ends = tags.legend.ends and (HIGHER_IN + titles[-1], HIGHER_IN + titles[0])
        legend = tags.legend.model_copy(update={"ends": ends})
        return {"title": difference_title(legend, titles), "legend": legend}
    if "file" in tags.details:
        return {"group": f"{(tags.group or '').partition(': ')[0]}: {title}"}
    return {}
