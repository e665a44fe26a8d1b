"""The errors that Blind Earth raises on purpose. Each names the value, the cause and the fix."""

from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches
from importlib.util import find_spec

_LISTED = 40
_LONGEST = 200


class BlindEarthError(Exception):
    """The root of all our errors."""


class InputError(BlindEarthError, ValueError):
    """Bad input, refused before anything changed. The command line exits with 2."""


class StoppedError(BlindEarthError):
    """Work ended early with all answers kept, and can resume. The command line exits with 3."""


class AtlasBusyError(StoppedError):
    """Another run is writing to the atlas."""


class ModelError(StoppedError):
    """A model cannot be asked any further. It holds plain values only, to cross processes."""

    def __init__(self, message: str, transient: bool = False, gone: bool = False) -> None:
        super().__init__(message)
        self.transient = transient
        """Trying again soon may work: an outage, but not a bad key or a spent budget."""
        self.gone = gone
        """The model, or the host that it is pinned to, is no longer offered."""


def near_match(word: str, valid: Iterable[str]) -> str | None:
    """What a slip or a shortening may have meant. A word that only ends alike is no match."""
    typed, folded = word[:_LONGEST].lower(), {choice.lower(): choice for choice in valid}
    for close in get_close_matches(typed, folded, n=5):
        is_begun = close.startswith(typed) or typed.startswith(close)
        least_alike = 0.75 if typed[0] == close[0] else 0.85
        is_slip = SequenceMatcher(None, typed, close).ratio() >= least_alike
        if is_begun or is_slip or sorted(typed) == sorted(close):
            return folded[close]
    begun = [one for one in folded if len(typed) > 2 and one.startswith(typed)]
    return folded[begun[0]] if len(begun) == 1 else None


def nearest(word: str, valid: Iterable[str]) -> str:
    """End an error about an unknown word: the closest valid one, or else all of them."""
    choices = list(valid)
    if close := near_match(word, choices):
        return f"Did you mean {close!r}?"
    more = f" and {len(choices) - _LISTED} more" if len(choices) > _LISTED else ""
    return f"Use one of: {', '.join(choices[:_LISTED])}{more}."


def require_extra(purpose: str, *packages: str, extra: str = "local") -> None:
    if missing := [name for name in packages if find_spec(name) is None]:
        raise InputError(
            f"{purpose} needs {' and '.join(missing)}, which the extra `{extra}` brings. "
            f"Install it: pip install 'blind-earth[{extra}]'."
        )
