"""What the readers of numbers and of positions share."""

import re

LONGEST = 1000
"""A longer reply is no plain answer, and is not read."""

_FINISHED = re.compile(r".*(?:[.!][*_\"')]*(?=\s+[^\sa-z\d])|[。\n])", re.S)


def finished_part(answer: str) -> str:
    """The whole sentences of a reply that was cut off, unless it was going on to more numbers."""
    found = _FINISHED.match(answer[:LONGEST])
    return found[0] if found and not re.search(r"\d", answer[found.end() :]) else ""
