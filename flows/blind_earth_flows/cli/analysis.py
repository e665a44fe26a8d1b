"""The commands that make something of maps: score, compare, report, figure and export."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from blind_earth.errors import InputError
from blind_earth_flows.cli.flags import AtlasFlags, StoreFlag, TruthFlags
from blind_earth_flows.cli.formats import Format, check_format, say_formatted
from blind_earth_flows.console import complain, say, say_json


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ZoneFlags:
    by: str | None = None
    """Score each zone: continent, ocean, country, latitude, coast, or a file of polygons, a raster
    or a table of places."""
    by_column: str | None = None
    """The column, band or variable of that file which holds the zones."""
    bins: int | None = None
    """Cut its numbers into so many bins of equal area."""


def score(
    *maps: str,
    json: bool = False,
    format: Format | None = None,
    details: bool = False,
    zones: ZoneFlags = ZoneFlags(),
    truth: TruthFlags = TruthFlags(),
    flags: AtlasFlags = AtlasFlags(),
) -> None:
    """Score maps against Natural Earth, and add the scores and error layers to their atlas.

    Args:
        maps: Maps or atlases, by path, name or URL. Default: atlas.
        json: Print a list with one object per map, or per map and zone.
        format: Print only the tables, for a paper. csv has the unrounded rows.
        details: For many maps or zones: print all the tables, with the intervals.
    """
    from blind_earth.analysis.zones import Zoning
    from blind_earth.commands import analyse
    from blind_earth_flows.cli import score_tables, zone_tables

    check_format(format, json)
    zoning = Zoning.of(zones.by, zones.by_column, zones.bins)
    scored = analyse.score(maps, truth.settings, flags.target, zoning)
    rows, notes = scored.zone_rows if zoning else scored.rows, scored.zone_notes
    files = {one.name: one.path for one in scored.maps}
    if json:
        say_json(rows)
    elif not (format or zoning):
        score_tables.print_scores(rows, files, details or len(rows) == 1)
    else:
        groups = score_tables.titled_contests(scored.rows, files)
        notes += [note for group in groups for note in score_tables.notes_on(group)]
        if not format:
            zone_tables.print_zones(groups, rows, details)
        elif zoning:
            say_formatted(format, zone_tables.paper_tables(groups, rows), rows)
        else:
            say_formatted(format, score_tables.paper_tables(groups, details), rows)
    for note in notes:
        complain(f"Note: {note}")
    for path in scored.outside:
        complain(f"Note: {path} is not among an atlas's maps, so nothing was written for it.")
    for path in scored.tables:
        complain(f"{'Scores:':<15}{path}")


def compare(
    *maps: str,
    json: bool = False,
    format: Format | None = None,
    like: str | None = None,
    truth: TruthFlags = TruthFlags(),
    flags: AtlasFlags = AtlasFlags(),
) -> None:
    """Compare two maps, or find what many share, and add the layers to their atlas or to --out.

    Args:
        maps: Two maps or more, or an atlas, by path, name or URL. Default: atlas.
        json: Print one object, with every pair of maps.
        format: Print only the tables, for a paper. csv has an unrounded row for each pair.
        like: One of the maps. Those that are not on its grid are left out.
    """
    from blind_earth.commands import analyse
    from blind_earth_flows.cli.comparison_tables import paper_tables, print_pair, print_similarity

    check_format(format, json)
    found, written = analyse.compare(maps, truth.settings, like, flags.target)
    for note in found.notes:
        complain(f"Warning: {note}")
    if json:
        say_json({**found.summary(), "files": written or []})
    elif format:
        say_formatted(format, paper_tables(found), found.pairs)
    else:
        (print_pair if len(found.maps) == 2 else print_similarity)(found)
    for path in written or ():
        complain(f"{'Written:':<15}{path}")
    if written is None:
        complain("Note: the maps are in no atlas, so no layer was written. Name one with --out.")


def report(
    atlas: Path = Path("atlas"),
    /,
    *,
    coastline: Annotated[bool | None, Parameter(negative="--no-coastline")] = None,
    flags: StoreFlag = StoreFlag(),
) -> None:
    """Rebuild an atlas's pictures, QGIS project and gallery. No map is changed or deleted.

    Args:
        atlas: The atlas's folder.
        coastline: Draw the true coastline on the pictures, or leave it off.
            The atlas remembers the choice.
    """
    from blind_earth.commands import analyse

    for what, path in analyse.report(flags.target_at(atlas), coastline).items():
        say(f"{what + ':':<15}{path}")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class LookFlags:
    columns: int | None = None
    """How many panels stand in a row."""
    with_truth: bool = False
    """Add a panel of the truth."""
    difference: bool = False
    """For two maps: add the first minus the second, as `compare` does."""
    projection: str | None = None
    """equirectangular, the default, or equal-earth."""
    coastline: bool = False
    """Draw the true coastline over the maps."""
    graticule: bool = False
    """Draw lines of latitude and longitude."""
    scores: bool = False
    """Write each map's scores under it."""
    against: str | None = None
    """params or checkpoint. In place of the maps, chart their scores, a line per group."""
    title: str | None = None
    """A heading for the whole figure."""
    width: str | None = None
    """Of the whole figure, for print: 89mm, 8.9cm, 3.5in or 252pt."""
    bbox: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """W,S,E,N: show only this box."""


def figure(
    *maps: str,
    output: Annotated[Path, Parameter(name=["--output", "-o"], allow_leading_hyphen=True)],
    view: str = "probability",
    label: str | None = None,
    flags: LookFlags = LookFlags(),
    zones: ZoneFlags = ZoneFlags(),
    truth: TruthFlags = TruthFlags(),
) -> None:
    """Draw maps side by side in the order given, or chart their scores. The atlas is only read.

    Args:
        maps: Maps or atlases, by path, name or URL. Default: atlas.
        output: The file to write: .png, .svg or .pdf. With -, the maps are shown in the terminal.
        view: probability or mean, debiased, spread, log-odds, stretched, error, outcomes,
            debiased-outcomes, land, mass or status. Several, with commas between them, make a row
            each. With --by, zones shades each zone by its score, in place of the chart.
        label: For maps with many labels: show this one's probability.
    """
    maps = maps or ("atlas",)
    look = {
        name: one
        for name, one in (asdict(flags) | asdict(zones)).items()
        if one is not None and one is not False
    }
    if str(output) != "-":
        from blind_earth.commands import export

        _, notes = export.figure(maps, truth.settings, output, view=view, label=label, **look)
        for note in notes:
            complain(f"Warning: {note}")
        say(f"Figure: {output}")
    elif others := [name for name in look if name != "coastline"]:
        named = ", ".join(f"--{name.replace('_', '-')}" for name in others)
        raise InputError(f"The terminal cannot show {named}. Give -o a file, such as a.png.")
    else:
        from blind_earth_flows.cli.drawing_text import show_maps

        show_maps(maps, view, label, truth.settings, flags.coastline)


def export(
    *maps: str,
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    replies: bool = False,
) -> None:
    """Write a row for each cell: map, lat, lon and the bands, and the truth if it was scored.

    Args:
        maps: Maps or atlases, by path, name or URL. Default: atlas.
        output: The file to write: .csv or .parquet.
        replies: Add what a hosted model sent for each cell, as JSON.
    """
    from blind_earth.commands.export import export

    say(f"{output}: {export(maps or 'atlas', output, replies):,} rows")
