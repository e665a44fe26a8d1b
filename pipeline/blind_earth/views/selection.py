"""The maps that a user names for a figure, with the scores and layers that it needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from blind_earth.analysis.alignment import in_one_order, on_grid, shared_grid, unlike_methods
from blind_earth.analysis.layers import derived, difference_title, layers_of, truth_layers
from blind_earth.analysis.ranking import ranked
from blind_earth.analysis.score import score_map
from blind_earth.analysis.truths import truths_of
from blind_earth.answers.names import name_key, names_of
from blind_earth.answers.records import count_statuses
from blind_earth.atlas.maps import Map
from blind_earth.errors import InputError, nearest
from blind_earth.geography.notation import box_text
from blind_earth.kinds.interface.comparer import comparer_of
from blind_earth.kinds.interface.scorer import scorer_of
from blind_earth.places import Places
from blind_earth.scoring.layers import Layer, difference_legend
from blind_earth.scoring.truth import Truth, TruthSource
from blind_earth.spec.experiment import AnalysisSettings
from blind_earth.views.coast import Bounds
from blind_earth.views.contents import Contents, Item, in_report_order
from blind_earth.views.definitions import (
    DEBIASED,
    ERROR,
    PLAIN,
    STRETCHED,
    VIEWS,
    View,
    label_views,
    view_named,
)

MOST_MAPS = 200


@dataclass(frozen=True)
class Selection:
    maps: list[Map]
    truths: list[Truth]
    contents: Contents

    @classmethod
    def of(
        cls,
        given: Sequence[Map],
        settings: AnalysisSettings,
        views: Sequence[View],
        with_scores: bool,
        with_truth: bool = False,
        box: Bounds | None = None,
    ) -> "Selection":
        """In the order given. The maps of an atlas come in the order of its report."""
        maps = _with_atlases_in_order(given)
        if not maps:
            raise InputError("There is nothing to draw. Give a map or an atlas.")
        if len(maps) > MOST_MAPS:
            raise InputError(
                f"Even a chart takes only {MOST_MAPS} maps, not {len(maps)}. Name fewer."
            )
        truths = truths_of(maps, settings)
        pairs = list(zip(maps, truths, strict=True))
        roles = {view.role for view in views if view.role}
        layers = [
            Item.of(layer)
            for pair in (pairs if roles else ())
            for layer in layers_of(*pair)
            if layer.name in roles
        ]
        rows = ranked(score_map(*pair) for pair in pairs) if with_scores else []
        used = {one.name: truth.description for one, truth in pairs if roles or rows}
        scores = {row["name"]: row for row in rows}
        layers += _truth_items(pairs) if with_truth else []
        items, layers = (
            [replace(one, box=box) for one in some] for some in (map(_item, maps), layers)
        )
        for item in items if box else ():
            if not item.preview.inside.any():
                raise InputError(
                    f"No part of {item.title} lies in the box {box_text(item.preview.bounds)}. "
                    "Give --bbox as west,south,east,north, or leave that map out."
                )
        return cls(maps, truths, Contents(items, layers, scores, used, []).captioned())

    def source(self, view: View, item: Item) -> Item:
        """What holds a view of a map. If nothing does, the error says what would work."""
        if (found := view.source(self.contents, item)) and view.shows(self.contents, item):
            return found
        at = self.contents.maps.index(item)
        given, truth = self.maps[at], self.truths[at]
        kind, roles = given.answer_kind, {one.name for one in layers_of(given, truth)}
        lacks = f"{item.title} has no {view.words(kind).noun}"
        if view.role and not truth.exists:
            fix = scorer_of(kind).why_unfit(TruthSource.land())
            raise InputError(f"{lacks} without a truth. {fix}")
        if view.role and not roles:
            raise InputError(
                f"{lacks}, as none of its answers lies where {truth.description} has a value. "
                "Draw more of the map, or give another --truth."
            )
        others = [
            one.name for one in VIEWS[1:] if one.role in roles or one.shows(self.contents, item)
        ]
        raise InputError(
            f"{lacks}. Leave out --view and --label, or give --view one of: {', '.join(others)}."
        )

    def having(self, view: View) -> list[Item]:
        """The maps to show. One that only came with its atlas is left out if it lacks the view."""
        pairs = zip(self.contents.maps, self.maps, strict=True)
        kept = [
            item
            for item, given in pairs
            if not given.is_of_an_atlas or view.source(self.contents, item)
        ]
        return kept or self.contents.maps


def _truth_items(pairs: list[tuple[Map, Truth]]) -> list[Item]:
    """One for each truth and region, on its maps' finest grid, and for each set of places."""
    finest: dict[object, Item] = {}
    for given, truth in sorted(pairs, key=lambda pair: getattr(pair[0].grid, "step", 360)):
        grid = given.grid
        if not truth.exists:
            raise InputError(scorer_of(given.answer_kind).why_unfit(TruthSource.land()))
        where = grid if isinstance(grid, Places) else grid.is_global or grid.bounds
        if (key := (truth, where)) not in finest:
            finest[key] = Item.of(truth_layers(truth, given.answer_kind, grid)[0])
    return list(finest.values())


def selected(
    given: Sequence[Map],
    settings: AnalysisSettings,
    view: str,
    label: str | None,
    with_scores: bool,
    with_truth: bool = False,
    box: Bounds | None = None,
) -> tuple[Selection, list[View]]:
    """With the views that a user names, which may be several with commas between them."""
    views = [view_named(name.strip()) for name in view.split(",")]
    if label is not None and views != [PLAIN]:
        raise InputError(
            f"A label's map is a view of its own, and takes no view {view!r}. Leave one out."
        )
    selection = Selection.of(given, settings, views, with_scores, with_truth, box)
    if label is None:
        return selection, views
    own = {k: view for one in selection.maps for k, view in label_views(one.answer_kind).items()}
    if not (labels := tuple(own)):
        first = selection.maps[0]
        raise InputError(
            f"{first.name} has {first.answer_kind.noun}, and one view shows it whole. "
            "Leave out the label."
        )
    if (place := names_of(labels).places.get(name_key(label))) is None:
        raise InputError(f"{label!r} is none of the map's labels. {nearest(label, labels)}")
    return selection, [own[labels[place]]]


def _with_atlases_in_order(maps: Sequence[Map]) -> list[Map]:
    ordered: list[Map] = []
    for folder, run in groupby(maps, lambda one: one.is_of_an_atlas and one.path.parent):
        some = list(run)
        ordered += in_report_order(some) if folder else some
    return ordered


def _item(given: Map) -> Item:
    if given.is_saved:
        return Item.of(given)
    # Counted again, as a user may have cut the map.
    cells = count_statuses(given.read("status")) if "status" in given.bands else {}
    return Item.of(replace(given.checked(), tags=given.tags.model_copy(update={"cells": cells})))


def difference_of(selection: Selection, view: View) -> tuple[Item, list[str]]:
    """The first minus the second, with warnings of whatever else than the model may explain it."""
    if len(selection.maps) != 2:
        raise InputError(
            f"A difference is of two maps, not {len(selection.maps)}. Name two: it shows the "
            "first minus the second."
        )
    maps, on_order = in_one_order(selection.maps)
    (grid, on_moving), kind = shared_grid(maps), maps[0].answer_kind
    titles = [item.title for item in selection.contents.maps]
    if view in (PLAIN, STRETCHED) or (view is ERROR and kind.is_one_band):
        first, second = (on_grid(one, grid) for one in maps)
        layer = comparer_of(kind).difference(first, second, titles)
    else:
        if view.band in kind.inferable_bands:
            sides, band = maps, view.band
        elif view is DEBIASED and kind.is_one_band:
            layers = (selection.source(view, one).raster for one in selection.contents.maps)
            sides = [_as_answers(one).aligned_to(kind) for one in layers]
            band = kind.band_names[0]
        else:
            raise InputError(
                f"The view {view.name!r} has no difference for maps of {kind.noun}. Leave out "
                f"--view{', or give one --label' * bool(kind.label_bands)}."
            )
        change = np.subtract(*(on_grid(one, grid)[band] for one in sides))
        label = view.scale(sides[0].tags).label
        name = label[0].lower() + label[1:] if label[1].islower() else label
        legend = difference_legend(f"Difference in {name}", change, *titles)
        layer = Layer("difference", change, legend, kind.tags)
    item = Item.of(derived(layer, grid, "Difference"))
    named = replace(
        item, subtitle=difference_title(layer.legend, titles), box=selection.contents.maps[0].box
    )
    return named, on_moving + on_order + unlike_methods(maps)


def _as_answers(layer: Map) -> Map:
    return Map.of(
        layer.name, layer.grid, {layer.answer_kind.band_names[0]: layer.read()}, layer.tags
    )
