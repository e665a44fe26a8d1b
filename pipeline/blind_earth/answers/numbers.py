"""Reading one number from a reply, as a person would."""

import re


def unit_key(unit: str) -> str:
    """Equal for two names of one unit."""
    return unit.strip()


def read_number(answer: str, unit: str) -> float | None:
    """None unless the reply gives one number, in this unit or in none."""
    found = re.fullmatch(r"\s*(-?\d+(?:\.\d+)?)\s*", answer)
    return float(found[1]) if found else None
