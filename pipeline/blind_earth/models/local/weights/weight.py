"""A network's matrices, which take over the products that its own code asks for.

The network sees float32 tensors and computes in float32. Only the products here may use half
precision, and they decide where a matrix is held. No architecture needs code of its own.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from blind_earth.models.local.weights.deferred import Deferred
from blind_earth.models.local.weights.products import Product, Products

_ROUTERS = {"gate", "router", "shared_expert_gate"}


class Weight(Deferred):
    """Any other use than those in `_HANDLERS` gets a float32 copy, which is right but slow."""

    _products: Products
    _precision: torch.dtype
    _is_expert: bool
    _made: dict[bool, Product]
    _experts: list[Weight]

    @classmethod
    def around(
        cls, source: Deferred, products: Products, precision: torch.dtype, is_expert: bool = False
    ) -> Weight:
        self = cls(source.shape, source.read, products.device)
        self._parts, self._made, self._experts = source._parts, {}, []
        self._products, self._precision, self._is_expert = products, precision, is_expert
        return self

    def overwrite(self, values: Tensor) -> None:
        super().overwrite(values)
        self._made, self._experts = {}, []

    def experts(self) -> list[Weight]:
        self._experts = self._experts or [
            Weight.around(part, self._products, self._precision, True) for part in self.parts()
        ]
        return self._experts

    def times(self, states: Tensor, bias: Tensor | None, inputs_first: bool) -> Tensor:
        """Most networks store a matrix as (outputs, inputs), and some as (inputs, outputs)."""
        if inputs_first not in self._made:
            read = self.read
            matrix = Deferred(self.shape[::-1], lambda: read().mT) if inputs_first else self
            self._made[inputs_first] = self._products.make(matrix, self._precision, self._is_expert)
        rows = states.reshape(-1, states.shape[-1]).float()
        if len(rows):
            result = self._made[inputs_first](rows)
        else:
            result = rows.new_empty(0, self.shape[inputs_first])
        result = result if bias is None else result.add_(bias)
        return result.view(*states.shape[:-1], result.shape[-1])

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch._C.DisableTorchFunctionSubclass():
            result = _HANDLERS[func](*args, **kwargs or {}) if func in _HANDLERS else None
            return func(*args, **kwargs or {}) if result is None else result


def _is_weight(value: object, dimensions: int) -> bool:
    return isinstance(value, Weight) and value.ndim == dimensions


def _linear(input: Tensor, weight: Any, bias: Tensor | None = None) -> Tensor | None:
    return weight.times(input, bias, False) if _is_weight(weight, 2) else None


def _addmm(bias: Tensor, states: Tensor, weight: Any, **factors: Any) -> Tensor | None:
    return weight.times(states, bias, True) if _is_weight(weight, 2) and not factors else None


def _matmul(states: Tensor, weight: Any, **more: Any) -> Tensor | None:
    if _is_weight(weight, 2) and not more:
        return weight.times(states, None, True)  # type: ignore[no-any-return]
    if _is_weight(weight, 3) and not more and states.shape[:-2] == weight.shape[:1]:
        pairs = zip(states, weight.experts(), strict=True)
        return torch.stack([expert.times(own, None, True) for own, expert in pairs])
    return None


def _embedding(input: Tensor, weight: Any, *_: Any, **options: Any) -> Tensor | None:
    if not _is_weight(weight, 2) or options.get("max_norm"):
        return None
    table: Tensor = weight.read()
    return table[input.to(table.device)].to(weight.device, torch.float32)


def _index(weight: Any, index: Any) -> Tensor | None:
    is_number = isinstance(index, int) or (isinstance(index, Tensor) and index.ndim == 0)
    return weight.experts()[int(index)] if _is_weight(weight, 3) and is_number else None


_HANDLERS: dict[Any, Callable[..., Tensor | None]] = {
    functional.linear: _linear,
    functional.embedding: _embedding,
    torch.addmm: _addmm,
    Tensor.__getitem__: _index,
    **dict.fromkeys([torch.matmul, torch.bmm, Tensor.matmul, Tensor.__matmul__], _matmul),
}


def install_weights(network: Any, products: Products, dtype: torch.dtype) -> None:
    """Replace the network's matrices by `Weight`s, and move all else to the device.

    Rounding would flip a router's choices, and lose much of an adapter. So they stay in float32,
    as the logits do.
    """
    head = network.get_output_embeddings()
    exact = set(head.modules()) if head else set()
    for path, module in network.named_modules():
        is_small = "lora_" in path or isinstance(module, nn.Conv1d | nn.Conv2d | nn.Conv3d)
        is_router = not _ROUTERS.isdisjoint(path.split("."))
        precision = torch.float32 if module in exact or is_router else dtype
        for name, values in list(module.named_parameters(recurse=False, remove_duplicate=False)):
            if values.ndim in (2, 3) and not is_small:
                source = values if isinstance(values, Deferred) else Deferred.of(values.data)
                placed: Tensor = Weight.around(source, products, precision)
            else:
                placed = _moved(values, products.device)
            setattr(module, name, nn.Parameter(placed, requires_grad=False))
        for name, buffer in list(module.named_buffers(recurse=False, remove_duplicate=False)):
            setattr(module, name, _moved(buffer, products.device))


def _moved(values: Tensor, device: str) -> Tensor:
    return (values.dense() if isinstance(values, Deferred) else values.data).to(device)
