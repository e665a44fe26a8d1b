"""What can be recorded inside a model."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Activation = Literal["states", "routing"]
RecordedAt = Literal["answer", "coordinates"]
Arrays = dict[str, NDArray[np.float32]]
"""By name, each as (layer, cell) or (layer, cell, unit)."""


@dataclass(frozen=True)
class RecordingSpec:
    """What to record. Layers count from 0, as in the model's own list."""

    kind: Activation
    at: RecordedAt = "answer"
    layers: tuple[int, ...] = ()
    random_seed: int | None = None
    """If set, the network has random weights in place of its own."""


@dataclass(frozen=True)
class RecordableLayers:
    layers: tuple[int, ...]
    """Those that can be recorded."""
    width: int
    """The hidden units or the experts of each."""
