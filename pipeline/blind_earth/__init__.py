"""Ask a language model "Land or Water?" for every cell of a grid, and map its answers."""

from typing import TYPE_CHECKING

import lazy_loader

from blind_earth._version import __version__
from blind_earth.errors import BlindEarthError, InputError, StoppedError
from blind_earth.proj_data import hide_foreign_proj_data

if TYPE_CHECKING:
    from blind_earth.analysis.compare import compare
    from blind_earth.analysis.score import score
    from blind_earth.atlas.datasets import open_atlas, open_map
    from blind_earth.experiment import Experiment
    from blind_earth.views.plot import plot
    from blind_earth.workflows.draw import draw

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
    "plot",
    "score",
]

hide_foreign_proj_data()

# Imported on first use, so that workers and `--help` load only what they need.
__getattr__, _, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "analysis.compare": ["compare"],
        "analysis.score": ["score"],
        "atlas.datasets": ["open_atlas", "open_map"],
        "experiment": ["Experiment"],
        "views.plot": ["plot"],
        "workflows.draw": ["draw"],
    },
)


def __dir__() -> list[str]:
    return __all__
