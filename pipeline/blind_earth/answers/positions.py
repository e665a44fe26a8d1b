"""Reading one position from a reply, as a person would."""

import re


def read_position(answer: str) -> tuple[float, float] | None:
    """The latitude and the longitude, or None unless the reply gives one position."""
    found = re.fullmatch(r"\s*(\d+(?:\.\d+)?)° ([NS]), (\d+(?:\.\d+)?)° ([EW])\s*", answer)
    if not found:
        return None
    lat, lon = (float(found[at]) * (-1 if found[at + 1] in "SW" else 1) for at in (1, 3))
    return (lat, lon) if abs(lat) <= 90 and abs(lon) <= 180 else None
