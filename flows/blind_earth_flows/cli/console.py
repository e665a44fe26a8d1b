"""Results go to stdout; progress and warnings to stderr. Users' text is never markup."""

import json
import math
from typing import Any

from rich.console import Console

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(text: str = "") -> None:
    out.print(text, soft_wrap=True)


def complain(text: str) -> None:
    err.print(text, soft_wrap=True)


def say_json(value: Any) -> None:
    print(json.dumps(_finite(value), indent=2, default=str))


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
