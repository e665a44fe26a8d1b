"""The layers that the analysis makes, with the tags that tell the report how to show them."""

from collections.abc import Sequence
from typing import Any

from blind_earth.analysis.score import facing
from blind_earth.atlas.maps import Map
from blind_earth.atlas.tags import Tags
from blind_earth.geography.natural_earth import LAND_TRUTH
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.kinds.interface.scorer import scorer_of
from blind_earth.places import Layout, Places
from blind_earth.scoring.layers import Layer, Legend
from blind_earth.scoring.sites import Sites
from blind_earth.scoring.truth import Truth

PER_MAP_ROLES = {
    "error": "Errors",
    "outcomes": "Outcomes",
    "debiased": "Debiased",
    "land": "Land or water",
}
"""These go with their map's row of scores. Each has its group."""


def derived(layer: Layer, grid: Layout, title: str, **tags: Any) -> Map:
    own = {"role": layer.role, "legend": layer.legend, "note": layer.note, **layer.kind_tags}
    bands = {layer.role: layer.values, **layer.more_bands}
    return Map.of(layer.role, grid, bands, Tags(kind="derived", title=title, **own | tags))


def layers_of(given: Map, truth: Truth) -> list[Map]:
    """Where a map is right and where it is wrong, and the map without its lean."""
    map_, details = facing(given, truth), {"truth": truth.description}
    return [
        derived(
            layer,
            map_.grid,
            per_map_title(layer.role, map_.tags.title),
            group=PER_MAP_ROLES[layer.role],
            of=(map_.name,),
            position=map_.tags.position,
            details=details,
        )
        for layer in scorer_of(map_.answer_kind).layers(map_.flat(), truth, Sites.of(map_.grid))
    ]


def truth_layers(truth: Truth, kind: AnswerKind, grid: Layout) -> list[Map]:
    """The truth itself comes first."""
    sites = grid if isinstance(grid, Places) else f"{grid.step:g}°"
    title = f"{truth.description.replace(LAND_TRUTH, 'Natural Earth')} at {sites}"
    return [
        derived(
            layer,
            grid,
            f"{layer.legend.label}: {title}" if at else title,
            group="Truth",
            position=at,
            details={"truth": truth.description},
        )
        for at, layer in enumerate(scorer_of(kind).truth_layers(truth, Sites.of(grid)))
    ]


def per_map_title(role: str, title: str) -> str:
    return f"{role.title()}: {title}"


def difference_title(legend: Legend, titles: Sequence[str]) -> str:
    return (" minus " if legend.ramp == "diverging" else " against ").join(titles)
