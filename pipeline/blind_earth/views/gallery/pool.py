"""The bulky values of the gallery: each is packed once, however many maps share it."""

import base64
import hashlib
import json
import re
import zlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

LARGEST_WHOLE = 2**22
"""Up to it, float32 holds every step from one whole number to another, or to `NO_WHOLE`."""
NO_WHOLE = 2**23
"""It stands for NaN."""
_KEY = re.compile(r'"((?:json|floats|steps)-[0-9a-f]{20})"')


class Pool:
    """A value's key comes from its content, so it holds from one page to the next."""

    def __init__(self, packed: dict[str, str]) -> None:
        self._packed = packed

    def floats(self, values: ArrayLike) -> str:
        return self._add("floats", _planes(values))

    def wholes(self, values: NDArray[Any], guide: NDArray[Any]) -> str:
        """As steps from site to site in the order of `guide`, if they rise or fall with that.

        So a view that follows from a map's own values, as its errors do, takes little room.
        """
        flat = np.nan_to_num(values.ravel(), nan=NO_WHOLE)
        ranked = np.where(np.isnan(guide), np.inf, guide).astype("<f4").ravel()
        steps = np.diff(flat[np.argsort(ranked, kind="stable")], prepend=0)
        if np.median(np.abs(steps)) >= np.median(np.abs(np.diff(flat, prepend=0))):
            return self.floats(values)
        return self._add("steps", _planes(steps), f"{self.floats(guide)} ")

    def json(self, value: Any) -> str:
        return self._add("json", json.dumps(value, separators=(",", ":")).encode())

    def named_in(self, text: str) -> dict[str, str]:
        """The values whose keys some JSON holds."""
        return {key: self._packed[key] for key in _KEY.findall(text) if key in self._packed}

    def _add(self, form: str, content: bytes, head: str = "") -> str:
        key = f"{form}-{hashlib.sha256(head.encode() + content).hexdigest()[:20]}"
        if key not in self._packed:
            self._packed[key] = head + base64.b64encode(zlib.compress(content, 4)).decode()
        return key


def _planes(values: ArrayLike) -> bytes:
    """Float32, byte by byte so that it compresses."""
    return np.ascontiguousarray(values, "<f4").view(np.uint8).reshape(-1, 4).T.tobytes()
