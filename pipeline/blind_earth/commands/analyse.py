"""`score`, `compare` and `report`. Without a target, the first two write nothing."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from blind_earth.analysis.compare import Comparison, compare_maps
from blind_earth.analysis.ranking import ranked
from blind_earth.analysis.score import score_map
from blind_earth.analysis.truths import truths_of
from blind_earth.analysis.writing import score_atlas, write_comparison
from blind_earth.analysis.zone_rows import stored_zones
from blind_earth.analysis.zone_scores import score_zones, zones_for
from blind_earth.analysis.zones import Zones, Zoning
from blind_earth.atlas import published
from blind_earth.atlas.maps import Map
from blind_earth.atlas.own_files import found_path
from blind_earth.commands.lookup import (
    USUAL_ATLAS,
    atlas_named,
    each_once,
    find_maps,
    home_of,
    named_apart,
)
from blind_earth.commands.writing import Target, refresh, writing
from blind_earth.errors import InputError
from blind_earth.scoring.rows import Row, ScoreRow
from blind_earth.spec.experiment import AnalysisSettings


@dataclass
class Scored:
    maps: list[Map]
    """Under the names that the rows have."""
    rows: list[ScoreRow] = field(default_factory=list)
    """A map that has scores by zone has their `zones_id` here."""
    tables: list[Path] = field(default_factory=list)
    """The scores.csv or zones.csv of each atlas that was written to."""
    outside: list[Path] = field(default_factory=list)
    """The user's files that are in no atlas."""
    zones: Zones | None = None
    zone_rows: list[Row] = field(default_factory=list)
    """With the maps in the order of `rows`."""

    @property
    def zone_notes(self) -> list[str]:
        if not self.zones:
            return []
        scored = {row["name"] for row in self.zone_rows}
        lacking = ", ".join(row["name"] for row in self.rows if row["name"] not in scored)
        note = f"No zone by {self.zones.title} has both an answer and a truth in: {lacking}."
        return list(filter(None, [self.zones.note, lacking and note]))


def score(
    given: Sequence[Any],
    settings: AnalysisSettings,
    target: Target | None = None,
    zoning: Zoning | None = None,
) -> Scored:
    """With a target, each map's own atlas gets its scores and layers. No map given means all."""
    with _fetched(given, target) as stored:
        home = (stored or target or Target()).atlas.root
        scored = Scored(named_apart(each_once(find_maps(given or home, home))))
        if not scored.maps:
            raise InputError("There is nothing to score. Give at least one map.")
        groups: dict[Path | None, list[Map]] = {}
        for one in scored.maps:
            atlas = home_of(one) if target else None
            groups.setdefault(atlas.root.resolve() if atlas else None, []).append(one)
        if stored and groups.keys() - {None, home.resolve()}:
            raise InputError(f"The store is that of {home}. Name only maps of that atlas.")
        loose = groups.pop(None, [])
        scored.zones = zones = zones_for(scored.maps, zoning) if zoning else None
        pairs = zip(loose, truths_of(loose, settings), strict=True)
        for one, truth in (target or Target()).progress.through(pairs, len(loose), "Scoring"):
            scored.rows.append(row := score_map(one, truth))
            scored.zone_rows += score_zones(one, truth, row, zones) if zones else []
        scored.outside += [one.path for one in loose if not published.is_download(one.path)]
        if target:
            for root, maps in groups.items():
                _score_into(replace(target, out=root, store=None), maps, settings, scored)
    if loose or len(groups) > 1:
        scored.rows = ranked(scored.rows)
    places = {row["name"]: at for at, row in enumerate(scored.rows)}
    scored.zone_rows.sort(key=lambda row: places[row["name"]])
    ids = {row["name"]: {"zones_id": row.pop("zones_id")} for row in scored.zone_rows}
    scored.rows = [row | ids.get(row["name"], {}) for row in scored.rows]
    return scored


def _score_into(target: Target, maps: list[Map], settings: AnalysisSettings, to: Scored) -> None:
    shown = {one.path.stem: one.name for one in maps}
    singled_out = {one.path.stem for one in maps if not one.is_of_an_atlas}
    with writing(target):
        rows = target.run_stage(
            score_atlas, target.atlas, settings, list(shown), singled_out, target.progress, to.zones
        )
        if to.zones:
            own = (row for row in stored_zones(target.atlas) if row["by"] == to.zones.title)
            to.zone_rows += [
                row | {"name": shown[row["name"]]} for row in own if row["name"] in shown
            ]
    to.rows += [{**row, "name": shown[row["name"]]} for row in rows]
    to.tables.append(
        found_path(target.atlas.analysis / ("zones.csv" if to.zone_rows else "scores.csv"))
    )


def compare(
    given: Sequence[Any],
    settings: AnalysisSettings,
    like: str | os.PathLike[str] | None = None,
    target: Target | None = None,
) -> tuple[Comparison, list[Path] | None]:
    """With the files that were written: to the target's folder, or else the first map's atlas."""
    with _fetched(given, target) as stored:
        where = stored or target or Target()
        # An `out` without maps only takes the layers.
        home = where.atlas.root if stored or where.atlas.map_paths() else USUAL_ATLAS
        maps = list(find_maps(given or (home if target else ()), home))
        homes = (atlas.root for atlas in map(home_of, maps) if atlas)
        if not (target and (out := where.out or next(homes, None))):
            return compare_maps(named_apart(maps), settings, like), None
        # Or the layers would pass for those of the atlas's own maps of these names.
        namesakes = replace(target, out=out).atlas.map_paths()
        found = compare_maps(named_apart(maps, namesakes), settings, like)
        with writing(target := replace(target, out=out, store=None), create=True):
            return found, write_comparison(target.atlas, found)


def report(target: Target, coastline: bool | None = None) -> dict[str, Path]:
    """Returns what there is to open."""
    with writing(replace(target, report=False)):
        return refresh(target, coastline)


@contextmanager
def _fetched(given: Sequence[Any], target: Target | None) -> Iterator[Target | None]:
    """A store's maps can be looked up only once they are here. Yields where that is."""
    if target and target.store:
        out = target.out or atlas_named(given) or USUAL_ATLAS
        with writing(stored := replace(target, out=out, report=False), create=True):
            yield stored
    else:
        yield None
