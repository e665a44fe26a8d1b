"""Figures of the scores by zone: a chart of them, or a map with each zone shaded by its score."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from blind_earth.analysis.layers import derived
from blind_earth.analysis.ranking import contests, region_text
from blind_earth.analysis.scope import note_on_coverage, truth_text
from blind_earth.analysis.zone_rows import by_map, filled_measures
from blind_earth.analysis.zone_scores import land_of, own_zones, score_zones, zones_for
from blind_earth.analysis.zones import Zones, Zoning
from blind_earth.errors import InputError
from blind_earth.grid import GLOBE, Grid
from blind_earth.places import Layout
from blind_earth.scoring.layers import Layer, Legend
from blind_earth.scoring.rows import Measure, Row, ScoreRow
from blind_earth.views.captions import weighting
from blind_earth.views.colours import RAMPS, Scale
from blind_earth.views.contents import PICTURE_CELLS, Item
from blind_earth.views.figures.sheets import Panel
from blind_earth.views.round_numbers import round_ends
from blind_earth.views.selection import Selection

ZONES_VIEW = "zones"
_CELLS_ACROSS = 1440


@dataclass(frozen=True)
class ZoneScores:
    """Those of some maps that share a truth and their measures."""

    selection: Selection
    zones: Zones
    rows: Mapping[Item, Mapping[str, Row]]
    measures: list[Measure]
    notes: list[str]

    @classmethod
    def of(cls, selection: Selection, zoning: Zoning) -> "ZoneScores":
        zones, scores = zones_for(selection.maps, zoning), selection.contents.scores
        found = by_map(
            row
            for one, truth in zip(selection.maps, selection.truths, strict=True)
            for row in score_zones(one, truth, scores[one.name], zones)
        )
        if not found:
            raise InputError(
                f"No map has an answer and a truth in any zone by {zones.title}. Give other zones "
                "with --by, or a --truth."
            )
        first = contests(scores[name] for name in found)[0][0]
        rows, left_out = {}, dict[str, list[str]]()
        for item in selection.contents.maps:
            if (name := item.raster.name) not in found:
                left_out.setdefault("no score in any zone", []).append(item.title)
            elif _question(scores[name]) != _question(first):
                left_out.setdefault("another truth or question", []).append(item.title)
            else:
                rows[item] = found[name]
        notes = [f"Left out, as it has {why}: {', '.join(one)}." for why, one in left_out.items()]
        notes += filter(None, [zones.note])
        return cls(selection, zones, rows, filled_measures(first, rows.values()), notes)

    @property
    def caption(self) -> str:
        scores = [self.selection.contents.scores[one.raster.name] for one in self.rows]
        weights = " or ".join(dict.fromkeys(map(weighting, scores)))
        titled = [(item.title, row) for item, row in zip(self.rows, scores, strict=True)]
        regions: dict[str, list[str]] = {}
        for title, row in titled:
            regions.setdefault(region_text(row["region"]), []).append(title)
        over = "; ".join(f"{region} for {', '.join(one)}" for region, one in regions.items())
        keys = {row["zones_id"] for own in self.rows.values() for row in own.values()}
        sentences = (
            f"Zones: {self.zones.title}{', cut for each region and grid' * (len(keys) > 1)}.",
            f"Scores are {weights}. Truth: {truth_text(scores[0]['truth'])}.",
            note_on_coverage((title, row["coverage"]) for title, row in titled),
            f"The regions differ: {over}." * (len(regions) > 1),
        )
        return " ".join(filter(None, sentences))

    def panels(self) -> list[Panel]:
        """By the first measure, on one scale."""
        measure, maps = self.measures[0], self.selection.contents.maps
        is_share = measure.form.endswith("%")
        zones = {
            one: own_zones(self.selection.maps[maps.index(one)], self.zones) for one in self.rows
        }
        tables = {
            item: np.array(
                [None, *(own.get(zone, {}).get(measure.key) for zone in zones[item].names)], float
            )
            * (100 if is_share else 1)
            for item, own in self.rows.items()
        }
        values = np.concatenate(list(tables.values()))
        low, high = round_ends(float(np.nanmin(values)), float(np.nanmax(values)), False)
        stops = RAMPS["sequential"][:: -1 if measure.lower_is_better else 1]
        ends = (min(low, 99), min(high, 100)) if is_share else (low, high)
        scale = Scale(measure.title + " (%)" * is_share, stops, *ends, coast="#ffffff")
        panels = []
        for item, table in tables.items():
            grid = _finer(item) if self.zones.has_outlines else item.raster.grid
            numbers = zones[item].find(grid, land_of(self.selection.truths[maps.index(item)]))
            layer = Layer("score", table[numbers].ravel(), Legend(ramp="sequential"), {})
            shaded = replace(Item.of(derived(layer, grid, item.title)), box=item.box)
            panels.append(
                Panel(shaded.surface(PICTURE_CELLS), scale, item.title, "", item.subtitle)
            )
        return panels


def _question(score: ScoreRow) -> tuple[str, str]:
    return score["truth_id"], score["subject"]


def _finer(item: Item) -> Layout:
    """Over what is shown of a map, so that the zones keep their outlines."""
    if item.raster.grid.is_global and not item.box:
        return Grid.from_bbox(GLOBE, 360 / _CELLS_ACROSS)
    west, south, east, north = item.preview.bounds
    south, north = max(south, -90), min(north, 90)
    # A power of two, so that the box can be cut to whole cells exactly.
    step = 2.0 ** np.ceil(np.log2(max(east - west, north - south) / _CELLS_ACROSS))
    west, south, east, north = (
        np.round(np.array([west, south, east, north]) / step) * step
    ).tolist()
    return Grid.from_bbox((west, south, max(east, west + step), max(north, south + step)), step)
