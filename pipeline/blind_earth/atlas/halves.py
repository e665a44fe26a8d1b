"""Noticing the failures that another tool has stored as answers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_MANY = 0.05
"""Rounded probabilities and half-precision logits put a few cells at 0.5 by themselves."""


def note_on_halves(probability: NDArray[Any], is_sampled: bool) -> list[str]:
    """For an imported map. Counts of samples tie often, and rightly."""
    halves, answered = np.count_nonzero(probability == 0.5), np.isfinite(probability).sum()
    if is_sampled or halves < max(2, _MANY * answered):
        return []
    return [
        f"{halves:,} of its {answered:,} answers are exactly 0.5, which is how some tools store a "
        "failed request. They count as answers: if they are failures, import them as empty values."
    ]
