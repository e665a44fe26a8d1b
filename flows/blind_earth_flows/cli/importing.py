"""The command that makes maps of other people's results."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from blind_earth.grid import Grid
from blind_earth_flows.cli.flags import AtlasFlags
from blind_earth_flows.console import say

if TYPE_CHECKING:
    from blind_earth.importing.importer import Imported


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
    """The column of probabilities, numbers or other answers. For a GeoTIFF, the band."""
    labels: str | None = None
    """The answers, if not Land,Water. Of two, probabilities are those of the first."""
    question: str | None = None
    """The built-in question that was asked, such as country, elevation or where."""
    range: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """LOW,HIGH, if the answers are numbers. Any beyond them are nodata."""
    unit: str | None = None
    """That of the numbers, such as mm."""
    log: bool = False
    """Score and colour the numbers by their logarithms."""
    points: bool = False
    """The rows are places, even if they seem to be the cells of a grid."""
    model: str | None = None
    """Whose rows to take, where the column `model` names several."""
    step: float | None = None
    """The cell size in degrees, for points too sparse to show it."""
    bbox: str | None = None
    """West,south,east,north of the whole grid, for points that cover only part of it."""
    region: str | None = None
    """Where the model was asked: land, a continent, an ocean, a country or a file of polygons."""


def import_(
    *sources: str,
    name: str | None = None,
    title: str | None = None,
    group: str | None = None,
    note: str | None = None,
    reading: SourceFlags = SourceFlags(),
    replace: bool = False,
    flags: AtlasFlags = AtlasFlags(),
) -> None:
    """Turn tables of points, arrays or GeoTIFFs into maps.

    Args:
        sources: Files or URLs: CSV, JSON, JSON Lines, Parquet, .npz, GeoTIFFs or files of points.
        name: The map's file name. If not given: that of its source.
        title: What pictures call the map.
        group: Maps of one group are shown together.
        note: Shown with the map: a good place for its credit and licence.
        replace: Replace a different import of the same name. A drawn map is never replaced.
    """
    from blind_earth.commands import importing
    from blind_earth.importing.options import Options

    options, target = Options.checked(**asdict(reading)), flags.target
    importing.import_(
        sources,
        options,
        target,
        name=name,
        title=title,
        group=group,
        note=note,
        replace=replace,
        show=_show,
    )


def _show(done: Imported, count: str) -> None:
    answered = (
        f"{done.answered:,} of {done.grid.size:,} {'cells ' * isinstance(done.grid, Grid)}answered"
    )
    say(f"{done.path}: {done.grid}, {answered}" + f" ({count})" * bool(count))
