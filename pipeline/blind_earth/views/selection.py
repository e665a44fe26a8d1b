"""The maps that a user names for a figure, scored in memory where the figure needs that."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from blind_earth.analysis.binary.maps import BinaryMap
from blind_earth.analysis.inputs import MapInput, map_files, map_inputs
from blind_earth.analysis.layers import Layer, truth_layer
from blind_earth.analysis.ranking import ranked
from blind_earth.analysis.score import score_input, scorer_of
from blind_earth.analysis.stored import truths_of
from blind_earth.analysis.truth import Truth
from blind_earth.answers.records import count_statuses
from blind_earth.atlas.geotiff import Raster, UnsavedRaster
from blind_earth.errors import InputError
from blind_earth.views.contents import Contents, Item, in_report_order
from blind_earth.views.definitions import View

MOST_MAPS = 200


@dataclass(frozen=True)
class Selection:
    inputs: list[MapInput]
    truths: list[Truth]
    contents: Contents

    @classmethod
    def of(cls, maps: Any, chosen: Truth | None, view: View, with_scores: bool) -> "Selection":
        """In the order given. The maps of an atlas come in the order of its report."""
        inputs = map_inputs(_with_atlases_in_order(maps))
        if not inputs:
            raise InputError("There is nothing to draw. Give a map or an atlas.")
        if len(inputs) > MOST_MAPS:
            raise InputError(
                f"Even a chart takes only {MOST_MAPS} maps, not {len(inputs)}. Name fewer."
            )
        truths = truths_of(inputs, chosen)
        pairs = list(zip(inputs, truths, strict=True))
        layers = [
            unsaved(layer)
            for given, truth in (pairs if view.role else ())
            for layer in scorer_of(given).layers(given, truth)
            if layer.role == view.role
        ]
        rows = ranked(score_input(*pair) for pair in pairs) if with_scores else []
        used = {given.name: truth.description for given, truth in pairs if view.role or rows}
        scores = {row["name"]: row for row in rows}
        contents = Contents([_item(given) for given in inputs], layers, scores, used, [])
        return cls(inputs, truths, contents.captioned())

    def truth_items(self) -> list[Item]:
        """One for each truth and region, on the finest of its maps' grids."""
        finest: dict[object, Item] = {}
        pairs = zip(self.contents.maps, self.truths, strict=True)
        for item, truth in sorted(pairs, key=lambda pair: pair[0].raster.grid.step):
            grid = item.raster.grid
            if (key := (truth, grid.is_global or grid.bounds)) not in finest:
                finest[key] = unsaved(truth_layer(truth, grid))
        return Contents([], list(finest.values()), {}, {}, []).captioned().layers


def unsaved(layer: Layer) -> Item:
    return Item.of(UnsavedRaster.of(layer.role, layer.grid, layer.bands, layer.as_tags()))


def _with_atlases_in_order(maps: Any) -> Any:
    if isinstance(maps, list | tuple):
        return [_with_atlases_in_order(one) for one in maps]
    if isinstance(maps, str | os.PathLike) and Path(maps).is_dir():
        rasters = in_report_order([Raster.open(path) for path in map_files(Path(maps))])
        return [raster.path for raster in rasters]
    return maps


def _item(given: MapInput) -> Item:
    if given.path and given.path.stem == given.name:
        return Item.of(Raster.open(given.path))
    BinaryMap.read(given)  # refuses what is no probability
    grid, bands = given.load()
    # Counted again, as a user may have cut the map.
    cells = count_statuses(bands["status"]) if "status" in bands else {}
    tags = given.tags.model_copy(update={"cells": cells})
    return Item.of(UnsavedRaster.of(given.name, grid, bands, tags))
