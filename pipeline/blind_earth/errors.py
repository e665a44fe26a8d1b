"""The errors that Blind Earth raises on purpose. Each names the value, the cause and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec

_LISTED = 40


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


def nearest(word: str, valid: Iterable[str]) -> str:
    """End an error about an unknown word: the closest valid one, or else all of them."""
    choices = list(valid)
    folded = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(word.lower(), folded, n=1):
        return f"Did you mean {folded[close[0]]!r}?"
    more = f" and {len(choices) - _LISTED} more" if len(choices) > _LISTED else ""
    return f"Use one of: {', '.join(choices[:_LISTED])}{more}."


def require_extra(purpose: str, *packages: str) -> None:
    if missing := [name for name in packages if find_spec(name) is None]:
        raise InputError(
            f"{purpose} needs {' and '.join(missing)}, which the extra `local` brings. "
            "Install it: pip install 'blind-earth[local]'."
        )
