"""The values, scales and prompts that the gallery's script draws from, as JSON."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from blind_earth._version import __version__
from blind_earth.answers.records import Status
from blind_earth.grid import GLOBE
from blind_earth.system.digests import digest, file_digest
from blind_earth.views.area_names import area_names
from blind_earth.views.captions import remarks
from blind_earth.views.colours import GROUND, MOST_SWATCHES, OUTSIDE, Scale, strength
from blind_earth.views.contents import Contents, Item
from blind_earth.views.definitions import PLAIN, VIEWS, View, label_views
from blind_earth.views.gallery.pool import LARGEST_WHOLE, NO_WHOLE, Pool
from blind_earth.views.gallery.sites import SiteWriter
from blind_earth.views.surface import MOST_LINES, Surface, Values, picks, read_thinned, stride_for

_MOST_DECIMALS = 12
_QUANTILES = {"q10": "10% quantile", "median": "Median", "q90": "90% quantile"}
"""Bands that are read out, and have no view."""
_WITH_UNIT = re.compile(r"(.+?) \((.+)\)", re.DOTALL)


class Payload:
    """`earlier` is the JSON of the page before, which spares reading the unchanged maps."""

    def __init__(self, contents: Contents, cells: int, earlier: bytes = b"") -> None:
        self._contents, self._cells = contents, cells
        # A cell is read out in this order: the map's own bands, then its layers.
        self._views = sorted((one for one in VIEWS if one.button), key=lambda one: bool(one.role))
        known = json.loads(earlier) if earlier.startswith(f'{{"code":"{_code()}"'.encode()) else {}
        self._known = {one["key"]: one for one in known.get("items", ())}
        self._pool = Pool(known.get("pool", {}))
        self._sites = SiteWriter(self._pool)
        self._coast = known.get("coast") or self._sites.coast(GLOBE, False)
        self.items: list[dict[str, Any]] = []

    def add(self, item: Item) -> dict[str, Any]:
        raster, is_map = item.raster, item in self._contents.maps
        sources = {
            view: source
            for view in self._views
            if (is_map or not view.role) and (source := view.source(self._contents, item))
        }
        # The truth of a position is the place's own.
        has_truth = is_map and not raster.answer_kind.position_bands
        truth = self._contents.truth_of(item) if has_truth else None
        files = dict.fromkeys(one.raster for one in filter(None, [*sources.values(), truth]))
        made_from = [(one.file_sha256, one.tags.legend.model_dump_json()) for one in files]
        stride = stride_for(raster.grid, self._cells)
        key = digest([made_from, [view.name for view in sources], is_map, stride])
        data = self._known.get(key) or self._read(item, sources, truth, is_map)
        # What depends on the other maps is never taken from the page before.
        shared = {
            view.name: data["views"][view.name]
            | {"fixed": _scale(view.scale_of(source, self._contents))}
            for view, source in sources.items()
            if view.name in data["views"] and view.scale(source.raster.tags).quantity
        }
        data = data | {
            "key": key,
            "id": raster.name if is_map else "/".join(raster.path.parts[-2:]),
            "title": item.title,
            "views": data["views"] | shared,
        }
        self.items.append(data)
        return data

    def as_json(self, labels: list[str]) -> Iterator[str]:
        """In parts, and safe inside a script element. `labels` are those that have views."""
        text = _json(
            {
                "code": _code(),
                "items": self.items,
                "views": [
                    (one.name, {"noun": one.noun, "button": one.button}) for one in self._views
                ],
                "labels": labels,
                "coast": self._coast,
                "outside": {"status": Status.OUTSIDE, "colour": OUTSIDE},
                "noWhole": NO_WHOLE,
                "ground": GROUND,
                "mostLines": MOST_LINES,
                "mostSwatches": MOST_SWATCHES,
                "statuses": [status.meaning for status in Status],
            }
        )
        yield text[:-1].replace("<", r"\u003c") + ',"pool":{'
        # Base64 needs no escapes, and there are megabytes of it.
        for at, (key, packed) in enumerate(self._pool.named_in(text).items()):
            yield from ("," * bool(at), f'"{key}":"', packed, '"')
        yield "}}"

    def _read(
        self, item: Item, sources: dict[View, Item], truth: Item | None, is_map: bool
    ) -> dict[str, Any]:
        raster, views = item.raster, {}
        first, first_scale = PLAIN.read(item, self._cells)
        for view, source in sources.items():
            surface, scale = view.read(source, self._cells)
            if not (view.band and np.isnan(surface.values).all()):
                own = views[view.name] = self._view(
                    surface, scale, None if view is PLAIN else first
                )
                words = view.words(raster.answer_kind)
                own["note"] = words.note * is_map
                # A legend names what is measured, which is alike in several views.
                if is_map and scale.quantity and not (scale.log and view is PLAIN):
                    own["heading"] = words.button
        bands = {
            band: read_thinned(raster, band, first.stride)
            for band in (*_QUANTILES, "status")
            if band in raster.bands
        }
        figures = {
            band: self._figure(bands[band], first_scale, first) | {"heading": heading}
            for band, heading in _QUANTILES.items()
            if band in bands and not np.isnan(bands[band]).all()
        }
        if truth:
            true, scale = PLAIN.read(truth, self._cells)
            figures["truth"] = self._figure(true.values, scale) | {"heading": "Truth"}
        return self._sites.of(first) | {
            "isMap": is_map,
            "isDrawn": raster.tags.kind == "drawn",
            "views": views | (self._label_views(first) if is_map else {}),
            "figures": figures,
            "status": self._pool.floats(bands["status"]) if "status" in bands else None,
        }

    def _label_views(self, surface: Surface) -> dict[str, Any]:
        """Read together, as the bands share their compressed blocks."""
        raster, found = surface.raster, {}
        views = label_views(raster.answer_kind).values()
        bands = raster.read_bands(view.name for view in views) if views else {}
        cells = np.ix_(*(picks(length, surface.stride) for length in raster.grid.shape))
        for view in views:
            values = bands.pop(view.name)[cells]
            own = replace(surface, given=values, band=view.band)
            found[view.name] = self._view(own, view.scale(raster.tags), surface)
        return found

    def _figure(self, values: Values, scale: Scale, first: Surface | None = None) -> dict[str, Any]:
        """What it takes to read values out. Beside a map's `first` view, they may be rounded."""
        decimals = _decimals(values, scale) if first else None
        named = None if scale.classes else _WITH_UNIT.fullmatch(scale.label)
        heading, unit = named.groups() if named and scale.quantity else (scale.label, "")
        return {
            "cells": self._packed(values, decimals, first),
            "decimals": decimals,
            "heading": heading,
            "unit": unit,
            "classes": {one.value: one.name for one in scale.classes},
        }

    def _packed(self, values: Values, decimals: int | None, first: Surface | None) -> str:
        """Whole numbers of the last decimal take less room."""
        if decimals is None or not first:
            return self._pool.floats(values)
        return self._pool.wholes(np.rint(values * np.float64(10**decimals)), first.values)

    def _view(self, surface: Surface, scale: Scale, first: Surface | None) -> dict[str, Any]:
        """What it takes to draw them too."""
        values, sureness = surface.values, surface.sureness
        figure, stretched = self._figure(values, scale, first), scale.stretch(values)
        ends = surface.line_ends if surface.is_places else None
        return figure | {
            "shown": self._packed(surface.shown, figure["decimals"], first)
            if surface.filled
            else None,
            "at": self._sites.dots(surface.positions) if surface.is_places else None,
            "to": None if ends is None else self._sites.dots(ends),
            "remarks": remarks(surface),
            "strength": None
            if sureness is None
            else self._pool.floats(np.rint(100 * strength(sureness))),
            "names": [asdict(name) for name in area_names(surface, scale)],
            "fixed": _scale(scale),
            "stretched": None if stretched is scale else _scale(stretched),
            "looksBlank": not scale.quantity and scale.stretch_if_blank(values) is not None,
        }


def _decimals(values: Values, scale: Scale) -> int | None:
    """Enough for 1,000 steps of the scale and 200 of the stretched one. None keeps them exact."""
    if scale.classes or scale.log:
        return None
    steps = zip((1000, 200), (scale, scale.stretch(values)), strict=True)
    finest = max(count / ((one.high - one.low) or 1) for count, one in steps)
    decimals = min(max(0, math.ceil(math.log10(finest))), _MOST_DECIMALS)
    largest = float(np.nanmax(np.abs(values), initial=0))
    return decimals if largest * 10**decimals < LARGEST_WHOLE else None


def _scale(scale: Scale) -> dict[str, Any]:
    def share(value: float) -> float:
        return round(float(scale.shares(np.array(value))), 4)

    ramp = [] if scale.classes else scale.ramp
    return {
        "label": scale.label,
        "classes": [asdict(one) for one in scale.classes],
        "ramp": [(value, colour, share(value)) for value, colour in ramp],
        "ticks": [(share(value), scale.number(value)) for value in scale.ticks],
        "stretched": scale.stretched,
        "coast": scale.coast,
        "ends": scale.ends,
        "span": scale.span,
        "hint": scale.hint,
    }


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


@cache
def _code() -> str:
    """Of what makes a payload. The version alone stays the same from one commit to the next."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return digest([__version__, *map(file_digest, sources)])
