"""An answer of the table `choices` in few bytes, in the format that docs/formats.md gives."""

import struct

import numpy as np

from blind_earth.grid import Floats, Integers

_HEAD = struct.Struct("<fB")
"""The logarithm of the answer mass, and how many binary digits the shares have."""
_DIGITS = np.arange(10, 41)
_MOST_BITS = 128 * 8
_VALUE_TYPES = {2: "<i2", 4: "<i4", 8: "<f8"}
_MOST_DECIMALS = 6


def pack_logprobs(logprobs: Floats) -> bytes:
    """As finely as fits the room, so that a label's share is off by under 0.001."""
    if len(logprobs) == 1:
        return logprobs.astype("<f4").tobytes()
    mass = np.logaddexp.reduce(logprobs)
    shares = np.exp(logprobs - mass) if np.isfinite(mass) else np.zeros_like(logprobs)
    wholes = np.rint(shares * 2.0 ** _DIGITS[:, None])
    bits = (2 * np.frexp(wholes + 2)[1] - 2).sum(axis=1)
    finest = max(0, int(np.searchsorted(bits, _MOST_BITS, "right")) - 1)
    return _HEAD.pack(mass, _DIGITS[finest]) + pack_counts(wholes[finest].astype(np.int64))


def unpack_logprobs(data: bytes, labels: int) -> Floats:
    if labels == 1:
        return np.frombuffer(data, "<f4", 1).astype(float)
    wholes = unpack_counts(data[_HEAD.size :], labels)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(wholes / max(wholes.sum(), 1)) + _HEAD.unpack_from(data)[0])


def pack_counts(counts: Integers) -> bytes:
    """In the exponential Golomb code of order 1, in which 0 and 1 take two bits."""
    digits = (f"{count + 2:b}" for count in counts.tolist())
    bits = "".join("0" * (len(one) - 2) + one for one in digits)
    return (int(bits, 2) << -len(bits) % 8).to_bytes(-(-len(bits) // 8))


def unpack_counts(data: bytes, size: int) -> Integers:
    bits, at, counts = f"{int.from_bytes(data):0{8 * len(data)}b}", 0, []
    for _ in range(size):
        start = bits.index("1", at)
        at = start + (start - at) + 2
        counts.append(int(bits[start:at], 2) - 2)
    return np.array(counts, np.int64)


def pack_values(values: Floats) -> bytes:
    """Exactly: a byte for their size, one for their decimals, then the numbers."""
    for decimals in range(_MOST_DECIMALS + 1):
        wholes = np.rint(values * 10**decimals)
        if (wholes / 10**decimals == values).all() and (most := np.abs(wholes).max()) < 2**31:
            size = 2 if most < 2**15 else 4
            return bytes([size, decimals]) + np.asarray(wholes, _VALUE_TYPES[size]).tobytes()
    return bytes([8, 0]) + values.astype(_VALUE_TYPES[8]).tobytes()


def unpack_values(data: bytes) -> Floats:
    if len(data) < 3 or data[0] not in _VALUE_TYPES or data[1] > _MOST_DECIMALS:
        raise ValueError("choices.numbers holds an impossible value")
    return np.asarray(np.frombuffer(data, _VALUE_TYPES[data[0]], offset=2) / 10 ** data[1])
