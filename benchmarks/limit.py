"""The machine's limit: the fastest float32 product that any library reaches on given shapes."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from blind_earth.models.local.machine import keep_freed_memory

SECONDS = 1.0


def _products(
    states: torch.Tensor, weight: torch.Tensor
) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Each library in each layout that may suit it. Packing is not timed."""
    own = "MKL" if torch.backends.mkl.is_available() else "torch's BLAS"
    numpy = next(one for one in threadpool_info() if "numpy" in one["filepath"])
    blas = f"numpy's {numpy['internal_api']} ({numpy.get('architecture')})"
    for layout, matrix in (("rows", weight.T), ("columns", weight.T.contiguous())):
        yield f"{own}, by {layout}", partial(torch.mm, states, matrix)
        yield f"{blas}, by {layout}", partial(np.matmul, states.numpy(), matrix.numpy())
    if torch.backends.mkldnn.is_available():
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, len(states))
        multiply = torch.ops.mkldnn._linear_pointwise
        yield "oneDNN, packed", partial(multiply, states, packed, None, "none", [], "")


def speeds(shapes: list[tuple[int, int]], tokens: int) -> dict[str, float]:
    """Operations a second on one core, in one layer's products with nothing between them."""
    keep_freed_memory()
    torch.set_num_threads(1)
    jobs: dict[str, list[Callable[[], Any]]] = {}
    for outputs, inputs in shapes:
        for name, job in _products(torch.randn(tokens, inputs), torch.randn(outputs, inputs)):
            jobs.setdefault(name, []).append(job)
    operations, found = sum(2 * tokens * outputs * inputs for outputs, inputs in shapes), {}
    with threadpool_limits(1):
        for name, layer in jobs.items():
            for job in layer:
                job()
            start, layers = time.perf_counter(), 0
            while (seconds := time.perf_counter() - start) < SECONDS:
                for job in layer:
                    job()
                layers += 1
            found[name] = layers * operations / seconds
    return found
