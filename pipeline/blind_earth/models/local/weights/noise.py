"""Random matrices for a control that would not fit in memory."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from blind_earth.models.local.weights.deferred import Deferred

_SPARE_NUMBERS = 1 << 24


def random_matrices(skeleton: Any) -> Iterator[tuple[str, Tensor]]:
    """Each is a stretch of one run of normal random numbers, and starts at a place of its own.

    So they take the memory of the largest one, and no two have correlated entries.
    """
    shapes = {name: one.shape for name, one in skeleton.named_parameters() if one.ndim in (2, 3)}
    longest = max(shape[-2:].numel() for shape in shapes.values())
    spread = getattr(skeleton.config.get_text_config(), "initializer_range", 0.02)
    numbers = torch.empty(longest + _SPARE_NUMBERS, dtype=torch.bfloat16).normal_(0, spread)
    starts = iter(torch.randperm(_SPARE_NUMBERS // 64) * 64)

    def matrix(shape: Sequence[int]) -> Tensor:
        if len(shape) == 3:
            return torch.stack([matrix(shape[1:]) for _ in range(shape[0])])
        return Deferred.of(numbers[next(starts) :][: shape[0] * shape[1]].view(shape))

    return ((name, matrix(shape)) for name, shape in shapes.items())
