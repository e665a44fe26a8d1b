"""The command that makes maps of other people's results."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from cyclopts import Parameter

from blind_earth_flows.cli.flags import AtlasFlags
from blind_earth_flows.console import say

if TYPE_CHECKING:
    pass

_SCORES = {"auc": ".3f", "accuracy_debiased": ".1%", "accuracy": ".1%"}


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class SourceFlags:
    params: str | None = None
    """The model's size, such as 7B, for a chart against size."""
    checkpoint: str | None = None
    """Its step of training, for a chart against checkpoints."""
    lat_column: str | None = None
    """The column of latitudes, if its name is unusual."""
    lon_column: str | None = None
    """The column of longitudes, if its name is unusual."""
    value_column: str | None = None
    """The column of probabilities or answers. For a GeoTIFF, the band."""
    labels: str | None = None
    """The answers, if not Land,Water. Of two, probabilities are those of the first."""
    question: str | None = None
    """Take the labels of a built-in question: continent-or-ocean, continent or country."""
    model: str | None = None
    """Whose rows to take, where the column `model` names several."""
    step: float | None = None
    """The cell size in degrees, for points too sparse to show it."""
    bbox: str | None = None
    """West,south,east,north of the whole grid, for points that cover only part of it."""
    region: str | None = None
    """Where the model was asked: land, a continent, an ocean, a country or a file of polygons."""


def import_(
    source: str,
    /,
    *,
    name: str,
    title: str | None = None,
    group: str | None = None,
    note: str | None = None,
    reading: SourceFlags = SourceFlags(),
    replace: bool = False,
    flags: AtlasFlags = AtlasFlags(),
) -> None:
    """Turn a table of points, an array or a GeoTIFF into a map.

    Args:
        source: A file or a URL: CSV, JSON, JSON Lines, Parquet, .npz or a GeoTIFF.
        name: The map's file name.
        title: What pictures call the map.
        group: Maps of one group are shown together.
        note: Shown with the map: a good place for its credit and licence.
        replace: Replace a different import of the same name. A drawn map is never replaced.
    """
    from blind_earth.commands import manage
    from blind_earth.importing.options import Options

    options, texts = (
        Options.checked(**asdict(reading)),
        {"title": title, "group": group, "note": note},
    )
    done = manage.import_(source, name, options, flags.target, replace, **texts)
    say(f"{done.path}: {done.grid}, {done.answered:,} of {done.grid.size:,} cells answered")
