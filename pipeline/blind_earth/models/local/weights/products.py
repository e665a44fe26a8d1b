"""Multiplying float32 states by a matrix that is kept in memory, or else streamed from its file."""

from collections.abc import Callable, Mapping
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from blind_earth.models.local.weights import kernels
from blind_earth.models.local.weights.deferred import Deferred, Reader
from blind_earth.models.local.weights.kernels import Kernel

BLOCK_BYTES, BLOCK_ROWS = 24 << 20, 1024
"""The most of a streamed matrix that is converted at once, so that it stays in the cache."""
ROW_MULTIPLE = 16

Product = Callable[[Tensor], Tensor]
"""From (tokens, inputs) to (tokens, outputs), both in float32."""


class Products:
    """Makes one network's products. Matrices are kept in the order of use, while there is room."""

    def __init__(self, room: Mapping[str, int]) -> None:
        """`room` has the bytes that each device may keep. The first device holds the states."""
        self._room = dict(room)
        self.device = next(iter(room))

    def make(self, matrix: Deferred, dtype: torch.dtype, is_expert: bool) -> Product:
        """Its factors and its result are rounded to `dtype`."""
        for device, free in self._room.items():
            if free <= 0:
                continue
            kernel = _kernel(device, dtype, packed=True)
            if (size := matrix.numel() * kernel.dtype.itemsize) <= free:
                self._room[device] -= size
                kept = kernel.pack(_rounded(matrix.read().to(device), dtype, kernel))
                product = partial(_kept, kernel, dtype, kept)
                break
        else:
            kernel = _kernel(self.device, dtype, packed=False)
            product = partial(_streamed, kernel, dtype, matrix.read)
        return partial(_padded, product) if is_expert and kernel.compiles else product


def _kernel(device: str, dtype: torch.dtype, packed: bool) -> Kernel:
    if device == "cpu":
        return kernels.fastest(dtype, packed, torch.get_num_threads())
    return Kernel("torch", dtype)


def _rounded(values: Tensor, dtype: torch.dtype, kernel: Kernel) -> Tensor:
    return values.to(dtype).to(kernel.dtype)


def _kept(kernel: Kernel, dtype: torch.dtype, matrix: Tensor, states: Tensor) -> Tensor:
    product = kernel.multiply(_rounded(states, dtype, kernel).to(matrix.device), matrix)
    return product.to(states.device, dtype).float()


def _streamed(kernel: Kernel, dtype: torch.dtype, read: Reader, states: Tensor) -> Tensor:
    matrix, taken = read(), _rounded(states, dtype, kernel)
    rows = min(BLOCK_ROWS, max(1, BLOCK_BYTES // (4 * matrix.shape[1]) // 64) * 64)
    result = states.new_empty(len(states), len(matrix))
    for block, columns in zip(matrix.split(rows), result.split(rows, 1), strict=True):
        product = kernel.multiply(taken, _rounded(block.to(states.device), dtype, kernel))
        columns.copy_(product.to(dtype))
    return result


def _padded(product: Product, states: Tensor) -> Tensor:
    """An expert gets another number of tokens each time, and each would be compiled anew."""
    return product(functional.pad(states, (0, 0, 0, -len(states) % ROW_MULTIPLE)))[: len(states)]
