"""How well maps match the truth. Nothing here writes a file."""

import numpy as np

from blind_earth.analysis.ranking import bbox_of, region_of, why_unranked
from blind_earth.analysis.score_rows import blank_row, from_tags
from blind_earth.answers.names import name_key
from blind_earth.answers.records import Status
from blind_earth.atlas.maps import Map
from blind_earth.geography.sphere import great_circle_km
from blind_earth.grid import MICRO, Bands, Grid, Mask
from blind_earth.kinds.interface.scorer import scorer_of
from blind_earth.places import Places
from blind_earth.scoring.metrics import mean
from blind_earth.scoring.rows import Row, ScoreRow, without_nan
from blind_earth.scoring.sites import Sites
from blind_earth.scoring.truth import Truth
from blind_earth.text import counted

_SAME_PLACE_KM = 100


def facing(given: Map, truth: Truth) -> Map:
    """Checked, and with its answers in the order that the truth wants."""
    return given.checked().aligned_to(scorer_of(given.answer_kind).order_for(truth))


def score_map(given: Map, truth: Truth) -> ScoreRow:
    """A map's row, not yet ranked."""
    map_ = facing(given, truth)
    grid, tags, kind, bands = map_.grid, map_.tags, map_.answer_kind, map_.flat()
    row = blank_row() | from_tags(tags) | cell_fields(map_)
    row |= {
        "name": given.name,
        "bbox": bbox_of(grid),
        **region_of(grid, tags),
        "subject": kind.subject,
        "labels": ",".join(kind.labels),
        "kind": tags.kind,
        "truth": truth.description,
        "truth_id": truth.key,
        "unranked": why_unranked(tags.kind, row["coverage"]),
    }
    if given.is_saved:
        row |= {"map_sha256": given.file_sha256, "cells_sha256": given.cells_sha256}
    if isinstance(grid, Grid):
        row |= scorer_of(kind).patterns(bands, grid)
    row |= scorer_of(kind).score(
        without_examples(map_, bands), truth, Sites.of(grid), row["coverage"]
    )
    notes = [*scorer_of(given.answer_kind).notes_on(truth), row["notes"]]
    if count := int(is_example(map_).sum()):
        notes.append(f"Its scores leave out {counted(count, 'place')} that the examples give away.")
    if tags.is_foreign:
        notes += kind.remarks_on_foreign(map_.read())
    if row["inferred"]:
        notes.append(f"{row['inferred']:,} of its cells were inferred from neighbours, not asked.")
    return without_nan(row | {"notes": " ".join(filter(None, notes)) or None})


def is_example(map_: Map) -> Mask:
    """The places whose answers the prompt shows: at an example's position, or near and so named."""
    places, question = map_.grid, map_.tags.question
    found = np.zeros(places.size, bool)
    if isinstance(places, Places) and question and question.form == "completion":
        for one in question.examples or ():
            km = great_circle_km(
                places.lat / MICRO, places.lon / MICRO, *np.array([one.lat, one.lon])
            )
            name, near = _bare(one.place or ""), np.flatnonzero(km < _SAME_PLACE_KM)
            found[near] |= np.array(
                [bool(name) and _bare(own) == name for own in places.names[near]], bool
            )
            found |= km < 0.001
    return found


def _bare(place: str) -> str:
    return name_key(place.partition(",")[0])


def without_examples(map_: Map, bands: Bands) -> Bands:
    """Its flat bands, as they count."""
    if not (left_out := is_example(map_)).any():
        return bands
    return {band: np.where(left_out, np.nan, values) for band, values in bands.items()}


def answered(map_: Map) -> Mask:
    return np.asarray(~np.isnan(map_.read()))


def in_region(map_: Map) -> Mask:
    """All cells, if it has no region."""
    if "status" in map_.bands:
        return np.asarray(map_.read("status") != Status.OUTSIDE)
    has_gaps = any(map_.tags.cells.get(one) for one in ("not_asked", "failed", "neither"))
    # One variable of a whole map lacks values only outside its region.
    return answered(map_) if map_.tags.region and not has_gaps else np.ones(map_.grid.shape, bool)


def coverage(map_: Map, cells: Mask | None = None) -> float:
    """The share of its region's area that these cells take: by default, the answered ones."""
    area = Sites(map_.grid, answered(map_) if cells is None else cells).area
    return area and min(1.0, area / Sites(map_.grid, in_region(map_)).area)


def inferred(map_: Map) -> int:
    if "status" not in map_.bands:
        return 0
    return int((answered(map_) & (map_.read("status") == Status.INFERRED)).sum())


def most_samples(map_: Map) -> int | None:
    """0 for logprobs, and None if the map does not say."""
    if "samples" not in map_.bands or np.isnan(map_.read("samples")[answered(map_)]).all():
        return None
    return int(np.nanmax(map_.read("samples")))


def mode_of(map_: Map) -> str | None:
    if map_.tags.pins:
        return map_.tags.pins.mode
    return None if (samples := most_samples(map_)) is None else "sample" if samples else "logprobs"


def cell_fields(map_: Map) -> Row:
    """Those of its row of scores."""
    cells, count = int(in_region(map_).sum()), int(answered(map_).sum())
    mass = map_.read_bands(["answer_mass"]).get("answer_mass", np.full(map_.grid.shape, np.nan))
    weighed = Sites(map_.grid, ~np.isnan(mass))
    return {
        "coverage": coverage(map_),
        "coverage_unweighted": count / max(cells, 1),
        "answer_mass": mean(weighed.take(mass), weighed.weights),
        "cells": cells,
        "answered": count,
        "inferred": inferred(map_),
        "mode": mode_of(map_),
        "samples": map_.tags.samples or most_samples(map_) or None,
    }
