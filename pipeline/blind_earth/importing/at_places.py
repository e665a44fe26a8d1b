"""Whether the rows of a table are places, or the cells of a grid."""

from dataclasses import replace

from blind_earth.geography.built_in_places import recognised
from blind_earth.geography.grid_fitting import MIN_FILL, Axis
from blind_earth.geography.place_files import places_at
from blind_earth.grid import Floats, Integers
from blind_earth.importing.options import Options
from blind_earth.kinds.interface.importer import Importer
from blind_earth.places import MAX_PLACES, Places
from blind_earth.tabular.positions import (
    NAME_COLUMNS,
)
from blind_earth.tabular.table import Table


def as_places(
    lat: Floats,
    lon: Floats,
    lines: Integers,
    table: Table,
    options: Options,
    importer: Importer,
    source: str,
) -> tuple[Places | None, bool]:
    """The rows if they may be places, and whether they are so even if they fit a grid."""
    asks_for_places = bool(importer.kind.position_bands)
    if are_places := bool(options.points or asks_for_places):
        options.refuse("places", "step", "bbox", meant_for="grids")
    is_ours = is_exported(table) and bool(table.called(NAME_COLUMNS["name"]))
    may_be = options.step is None and options.bbox is None and len(lines) <= MAX_PLACES
    if not (are_places or (may_be and (is_ours or _are_scattered(lat, lon)))):
        return None, False
    named = replace(table, roles=dict(table.roles))
    # A map keeps countries only if its prompts held them.
    for role in NAME_COLUMNS if asks_for_places else ["name"]:
        named.find(role, NAME_COLUMNS[role])
    places = recognised(places_at(lat, lon, named.rows().only(lines), source))
    names = set(places.names) - {""}
    if is_ours:
        # Exported beside places, a grid has their column too, and no names in it.
        return places, bool(are_places or names or options.model is None)
    return places, are_places or len(names) > 1


def _are_scattered(lat: Floats, lon: Floats) -> bool:
    """Even with some slips, a grid's points share coordinates and fill much of what they span."""
    down, across = Axis.of(lat), Axis.of(lon)
    is_alone = (down.counts[down.inverse] == 1) & (across.counts[across.inverse] == 1)
    spanned = len(down.values) * len(across.values)
    return bool(len(lat) > 1 and (is_alone.mean() > 0.5 or len(lat) < MIN_FILL * spanned))


def is_exported(table: Table) -> bool:
    return {"map", "answer_mass", "samples", "status"} <= set(table.header)
