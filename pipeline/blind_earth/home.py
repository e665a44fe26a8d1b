"""Where Blind Earth keeps what belongs to no atlas. All of it can be deleted at any time."""

import os
from pathlib import Path


def home() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("BLIND_EARTH_HOME") or cache / "blind-earth")
