"""What earlier scoring left in an atlas: its tables, and the truths of the user's own."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import cast

import numpy as np
from numpy.typing import NDArray

from blind_earth.analysis.inputs import MapInput
from blind_earth.analysis.label_truth import LabelTruth, check_fits, fitted, without_truth
from blind_earth.analysis.metrics import Mask
from blind_earth.analysis.rows import ScoreRow
from blind_earth.analysis.truth import Truth
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.geotiff import Raster
from blind_earth.atlas.table_files import read_table
from blind_earth.errors import InputError
from blind_earth.grid import Grid

_NEEDED_TO_RANK = ("accuracy", "auc", "truth", "truth_id", "region", "subject", "unranked")


def stored_scores(atlas: Atlas) -> list[ScoreRow]:
    """Their maps may have changed since. A field that an earlier release lacked is None."""
    fields = ScoreRow.__annotations__
    rows = read_table(atlas.analysis / "scores", _NEEDED_TO_RANK)
    return [cast(ScoreRow, row | {key: None for key in fields if key not in row}) for row in rows]


@dataclass(frozen=True)
class StoredTruth(Truth):
    """A user's polygons, as the atlas keeps them for one grid."""

    rasters: tuple[Raster, Raster] = field(compare=False, repr=False)

    def mask(self, grid: Grid) -> Mask:  # type: ignore[override]
        return np.asarray(self.rasters[0].read() == 1)

    def fraction(self, grid: Grid) -> NDArray[np.float32]:  # type: ignore[override]
        return self.rasters[1].read()


def truths_of(maps: Sequence[MapInput], chosen: Truth | None) -> list[Truth]:
    """Where none is chosen that fits its labels, a map keeps its own, or has Natural Earth's."""
    if chosen and not chosen.is_natural_earth:
        check_fits(chosen, [given.tags.labels for given in maps])
    tables: dict[Atlas, dict[str, ScoreRow]] = {}
    truths = []
    for given in maps:
        labels = given.tags.labels
        if chosen and (truth := fitted(chosen, labels)):
            truths.append(truth)
            continue
        own = None
        if given.path and (atlas := Atlas.holding(given.path)):
            if atlas not in tables:
                tables[atlas] = {row["name"]: row for row in stored_scores(atlas)}
            row = tables[atlas].get(given.path.stem)
            own = row and _own_truth(atlas, row, Raster.open(given.path))
        truths.append(own or fitted(Truth.land(), labels) or without_truth(labels))
    return truths


def _own_truth(atlas: Atlas, row: ScoreRow, map_: Raster) -> Truth | None:
    """Also for a map that has grown or was retitled, but not for one of another question."""
    source, _, key = str(row["truth_id"]).partition("-")
    if source != "own" or row["labels"] != ",".join(map_.tags.labels):
        return None
    if len(map_.tags.labels) > 2:
        return _own_label_truth(atlas, row, map_)
    digest, _, majority = key.partition("-")
    options = (Truth.MAJORITY,) * bool(majority)
    file_name = row["truth"].removesuffix("".join(f", {option}" for option in options))
    for path in sorted(atlas.analysis.glob("truth-own-*.tif")):
        # The step follows the key, and tells it from the same key with an option.
        if path.name.startswith(f"truth-{row['truth_id']}-{map_.grid.step:g}deg"):
            try:
                mask = Raster.open(path)
                share = Raster.open(path.with_name(path.name.replace("truth", "land-fraction", 1)))
            except InputError:
                continue
            if mask.grid == map_.grid:
                return StoredTruth(digest, options, bool(majority), file_name, [], (mask, share))
    return None


def _own_label_truth(atlas: Atlas, row: ScoreRow, map_: Raster) -> Truth | None:
    key = row["truth_id"]
    for path in atlas.analysis.glob("truth-own-*.tif"):
        with suppress(InputError):
            if (
                path.name.startswith(f"truth-{key}-")
                and (kept := Raster.open(path)).grid == map_.grid
            ):
                break
    else:
        return None
    numbers = np.nan_to_num(kept.read()).astype(np.uint16)
    return LabelTruth(
        key, (), False, None, [], kept.tags.labels, key, row["truth"], lambda _: numbers
    )
