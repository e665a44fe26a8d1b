"""Ask a language model "Land or Water?" for every cell of a grid, and map its answers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from blind_earth._version import __version__
from blind_earth.errors import BlindEarthError, InputError, StoppedError

if TYPE_CHECKING:
    from blind_earth.analysis.comparison import compare
    from blind_earth.analysis.scores import score
    from blind_earth.atlas.datasets import open_atlas, open_map
    from blind_earth.experiment import Experiment
    from blind_earth.stages import draw

__all__ = [
    "BlindEarthError",
    "Experiment",
    "InputError",
    "StoppedError",
    "__version__",
    "compare",
    "draw",
    "open_atlas",
    "open_map",
    "score",
]

# Imported on first use, so that workers and `--help` load only what they need.
_HOMES = {
    "Experiment": "experiment",
    "compare": "analysis.comparison",
    "draw": "stages",
    "open_atlas": "atlas.datasets",
    "open_map": "atlas.datasets",
    "score": "analysis.scores",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
