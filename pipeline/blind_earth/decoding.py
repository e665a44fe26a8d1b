"""Turning the bytes of a user's file into text. No other module chooses an encoding."""

import math
from typing import NamedTuple

from charset_normalizer import CharsetMatch, from_bytes

# The likeliest first. Python's cp1252 leaves five bytes undefined, and latin_1 stands in for it
# where they occur, so that a foreign remark in a table does not make its numbers unreadable.
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252", "latin_1", "utf_16_le", "utf_16_be"]


class Decoded(NamedTuple):
    text: str
    is_unicode: bool
    """If not, the code page is a guess, and letters outside ASCII may be wrong."""


def decode(data: bytes) -> Decoded:
    """The text of a table or of YAML, without its byte-order mark."""
    # The library's own choice favours prose, and takes UTF-8 with unusual symbols for something
    # else. So it is asked for every encoding that fits, whatever the file says of itself.
    matches = from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    best = max(matches, key=_likelihood) if len(matches) > 1 else matches[0]
    # UTF-8's mark looks like this where rows in Windows text were added to the file.
    return Decoded(str(best).removeprefix("ï»¿"), best.encoding.startswith("utf"))


def decode_ascii(data: bytes) -> str:
    """Text of which only the ASCII matters. It may mix encodings, as after a shell's `>>`."""
    return data.replace(b"\0", b"").decode("utf-8", "replace")


def _likelihood(match: CharsetMatch) -> tuple[float, int]:
    """The share of printable ASCII, which no other reading of valid UTF-8 can raise."""
    text = str(match)
    plain = text.encode("ascii", "ignore").translate(None, delete=bytes(range(32)))
    share = len(plain) / max(len(text), 1)
    return share, -min(map(_ENCODINGS.index, match.could_be_from_charset))
