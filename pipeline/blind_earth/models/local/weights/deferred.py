"""A float32 tensor that takes no memory until its values are needed.

transformers renames, stacks and joins a checkpoint's tensors as it loads them. Given these, it
only leaves a description of how to read each one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Self

import torch
from torch import Tensor

aten = torch.ops.aten
_ALIASES = {aten.alias, aten.detach}
_VIEWS = {aten.select, aten.slice, aten.t, aten.transpose, aten.permute, aten.squeeze}
_VIEWS |= {aten.unsqueeze, aten.split, aten.split_with_sizes, aten.unbind}

Reader = Callable[[], Tensor]


class Deferred(Tensor):
    read: Reader
    """Gives the values as they are stored: in the file's dtype, and without a copy if it can."""
    _parts: list[Deferred] | None

    def __new__(cls, shape: Sequence[int], read: Reader, device: Any = "cpu") -> Self:
        self = Tensor._make_wrapper_subclass(cls, shape, dtype=torch.float32, device=device)
        self.read, self._parts = read, None
        return self

    def __init__(self, *_: Any) -> None:
        pass

    @classmethod
    def of(cls, stored: Tensor) -> Self:
        return cls(stored.shape, lambda: stored)

    def dense(self) -> Tensor:
        """The values as an ordinary tensor, which the caller may change."""
        return self.read().to(self.device, torch.float32, copy=True)

    def parts(self) -> list[Deferred]:
        """Its slices along the first dimension, such as experts, each to be read alone."""
        return self._parts or [_view(aten.select.int, self, (0, n)) for n in range(len(self))]

    def overwrite(self, values: Tensor) -> None:
        if values.shape != self.shape:
            raise ValueError(f"a mapped matrix cannot take the shape {tuple(values.shape)}")
        source = values if isinstance(values, Deferred) else Deferred.of(values.detach())
        self.read, self._parts = source.read, source._parts

    @property
    def data(self) -> Tensor:
        return self.detach()

    @data.setter
    def data(self, values: Tensor) -> None:
        # torch's own setter would leave `read` as it is. Adapters such as PiSSA rely on this one.
        self.overwrite(values)

    def __deepcopy__(self, memo: object) -> Tensor:
        return torch.nn.Parameter(self.dense(), requires_grad=False)

    def __repr__(self) -> str:  # type: ignore[override]
        return f"{type(self).__name__}{tuple(self.shape)}"

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, op: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if op.is_view and isinstance(args[0], Deferred):
            # torch requires that a view is made in the same mode as the tensor that it shows.
            with torch.inference_mode(args[0].is_inference()):
                return _apply(op, args, kwargs or {})
        return _apply(op, args, kwargs or {})


def _apply(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """What only rearranges is put off. All else gets the values."""
    first, kind = args[0], op.overloadpacket
    if kind in (aten.stack, aten.cat) and all(isinstance(one, Deferred) for one in first):
        return (_stack if kind is aten.stack else _join)(list(first), *args[1:])
    if isinstance(first, Deferred):
        if kind in _ALIASES:
            alias = type(first)(first.shape, first.read, first.device)
            alias.__dict__ = first.__dict__  # so that a change to one shows in both
            return alias
        if kind in _VIEWS:
            return _view(op, first, args[1:])
        if op._schema.is_mutable:
            first.overwrite(op(*_dense(args), **kwargs))
            return first
    return op(*_dense(args), **{name: _dense(value) for name, value in kwargs.items()})


def _dense(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_dense, value))
    return value.dense() if isinstance(value, Deferred) else value


def _outline(tensor: Tensor) -> Tensor:
    return torch.empty(tensor.shape, device="meta")


def _view(op: Any, whole: Deferred, args: Sequence[Any]) -> Any:
    if whole._parts and op is aten.transpose.int:
        first, second = (dim % whole.ndim for dim in args)
        if first and second:
            return _stack([_view(op, part, (first - 1, second - 1)) for part in whole._parts])
    read, outline = whole.read, op(_outline(whole), *args)
    if isinstance(outline, Tensor):
        return Deferred(outline.shape, lambda: op(read(), *args), whole.device)

    def piece(index: int) -> Deferred:
        return Deferred(outline[index].shape, lambda: op(read(), *args)[index], whole.device)

    return [piece(index) for index in range(len(outline))]


def _stack(parts: list[Deferred], dim: int = 0) -> Deferred:
    shape = torch.stack(list(map(_outline, parts)), dim).shape
    stacked = Deferred(shape, lambda: torch.stack([part.read() for part in parts], dim))
    stacked._parts = parts if dim == 0 else None
    return stacked


def _join(pieces: list[Deferred], dim: int = 0) -> Deferred:
    dim %= pieces[0].ndim
    if dim and pieces[0].ndim == 3:
        by_expert = zip(*(piece.parts() for piece in pieces), strict=True)
        return _stack([_join(list(own), dim - 1) for own in by_expert])
    shape = torch.cat(list(map(_outline, pieces)), dim).shape
    return Deferred(shape, lambda: torch.cat([piece.read() for piece in pieces], dim))
