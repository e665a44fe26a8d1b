"""What a caption must say of some scores, for a reader who has nothing else."""

import math
from collections.abc import Iterable

from blind_earth.geography.natural_earth import LAND_TRUTH
from blind_earth.scoring.truth import LAKES_AS_WATER


def truth_text(truth: str) -> str:
    """A row's truth, which itself names the lakes only where they are water."""
    has_lakes_as_land = truth.startswith(LAND_TRUTH) and LAKES_AS_WATER not in truth
    return truth + ", lakes as land" * has_lakes_as_land


def note_on_coverage(maps: Iterable[tuple[str, float]]) -> str:
    """From titles with their coverage. Empty if all are complete."""
    gaps = ", ".join(
        f"{title} ({math.floor(1000 * share + 1e-7) / 1000:.1%} answered)"
        for title, share in maps
        if share < 1 - 1e-9
    )
    return gaps and f"Incomplete: {gaps}."
