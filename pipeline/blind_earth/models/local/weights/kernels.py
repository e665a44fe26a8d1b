"""Ways to multiply two matrices, and finding the fastest on this processor.

No library wins everywhere. MKL, which torch uses, leaves AMD's AVX-512 idle, and half precision is
several times slower than float32 without instructions for it.
"""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from time import perf_counter

import torch
from torch import Tensor
from torch.nn import functional

_TRIAL_ROWS, _TRIAL_WIDTH, _TRIAL_ROUNDS = 384, 768, 7


@dataclass(frozen=True)
class Kernel:
    name: str
    dtype: torch.dtype
    """What it takes. float32 can stand in for half precision, if the values are rounded first."""
    multiply: Callable[[Tensor, Tensor], Tensor] = functional.linear
    pack: Callable[[Tensor], Tensor] = Tensor.contiguous
    """Lays out a matrix that is kept, so that `multiply` takes it in quickly."""
    compiles: bool = False
    """Whether each new shape costs some milliseconds at first."""


def _by_columns(matrix: Tensor) -> Tensor:
    return matrix.mT.contiguous().mT


# These two operators are private. The public way to them, `to_mkldnn`, copies every input and
# output and cannot pack, which costs 7%. `working` passes over them if they ever fail.
def _onednn(states: Tensor, matrix: Tensor) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(states, matrix, None, "none", [], "")
    return product


def _onednn_packed(matrix: Tensor) -> Tensor:
    packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(matrix.contiguous(), _TRIAL_ROWS)
    return packed


def candidates(dtype: torch.dtype) -> list[Kernel]:
    return [
        kernel
        for taken in dict.fromkeys((dtype, torch.float32))
        for kernel in (
            Kernel("torch", taken),
            Kernel("torch, by columns", taken, pack=_by_columns),
            Kernel("oneDNN", taken, _onednn, _onednn_packed, compiles=True),
        )
    ]


def working(dtype: torch.dtype, packed: bool) -> dict[Kernel, Callable[[], Tensor]]:
    """The candidates that run here and give the right product, each with a trial to repeat."""
    random = torch.Generator().manual_seed(0)
    states, matrix = (
        torch.randn(rows, _TRIAL_WIDTH, generator=random).to(dtype).float()
        for rows in (_TRIAL_ROWS, _TRIAL_WIDTH)
    )
    expected, trials = states @ matrix.T, dict[Kernel, Callable[[], Tensor]]()
    tolerance = max(1e-5, 2 * torch.finfo(dtype).eps) * expected.abs().max()
    for kernel in candidates(dtype):
        with contextlib.suppress(Exception):
            taken = matrix.to(kernel.dtype)
            trial = partial(
                kernel.multiply, states.to(kernel.dtype), kernel.pack(taken) if packed else taken
            )
            if (trial() - expected).abs().max() < tolerance:
                trials[kernel] = trial
    return trials


@cache
def fastest(dtype: torch.dtype, packed: bool, threads: int) -> Kernel:
    """`threads` only keeps the timings for different numbers of threads apart."""
    trials = working(dtype, packed)
    best = dict.fromkeys(trials, math.inf)
    # In turns, and each by its best time, since other work may slow any single trial.
    for turn in range(_TRIAL_ROUNDS):
        for kernel, trial in trials.items():
            if turn < 2 or best[kernel] < 3 * min(best.values()):
                start = perf_counter()
                trial()
                best[kernel] = min(best[kernel], perf_counter() - start)
    return min(best, key=best.__getitem__)
