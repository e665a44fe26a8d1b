"""A checkpoint's tensors as views of memory-mapped files, whose pages all workers share."""

import json
import mmap
import os
import warnings
import weakref
from pathlib import Path

import torch
from torch import Tensor
from transformers.modeling_utils import load_state_dict, str_to_torch_dtype


class MappedFile:
    def __init__(self, path: Path) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._state = self._current_state()
        is_safetensors = path.suffix == ".safetensors"
        self.tensors = self._map_safetensors() if is_safetensors else load_state_dict(path)

    @property
    def changed(self) -> bool:
        """Whether it was written over. A new file under its name leaves the mapped one as it is."""
        return self._current_state() != self._state

    def _current_state(self) -> tuple[int, int]:
        stat = os.fstat(self._descriptor)
        return stat.st_size, stat.st_mtime_ns

    def _map_safetensors(self) -> dict[str, Tensor]:
        # The library's own map is writable, which Linux refuses for a file larger than memory.
        data = mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ)
        start = 8 + int.from_bytes(data[:8], "little")
        header = json.loads(data[8 : min(start, 100_000_000)])
        header.pop("__metadata__", None)
        with warnings.catch_warnings(action="ignore"):  # torch has no read-only tensors
            return {name: _view(data, start, **entry) for name, entry in header.items()}


def _view(
    data: mmap.mmap, start: int, dtype: str, shape: list[int], data_offsets: list[int]
) -> Tensor:
    first, end = (start + offset for offset in data_offsets)
    if end > len(data):
        raise ValueError("a file is cut short")
    if first == end:
        return torch.empty(shape, dtype=str_to_torch_dtype[dtype])
    return torch.frombuffer(memoryview(data)[first:end], dtype=str_to_torch_dtype[dtype]).view(
        shape
    )
