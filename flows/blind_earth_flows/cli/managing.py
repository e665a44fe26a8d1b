"""The commands that keep an atlas: list, info, edit, remove, merge, publish and describe."""

from __future__ import annotations

import math
import sys
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from blind_earth.errors import InputError
from blind_earth.spec.batches import Batch
from blind_earth.spec.spending import dollars
from blind_earth_flows.cli.flags import AtlasFlags, StoreFlag
from blind_earth_flows.cli.formats import Format, check_format, say_formatted
from blind_earth_flows.console import complain, say, say_json, say_table

if TYPE_CHECKING:
    from blind_earth.commands.manage import Loss
    from blind_earth.scoring.rows import Measure


def list_(atlas: str = "atlas", /, *, json: bool = False, format: Format | None = None) -> None:
    """List an atlas's maps, with their cells, score and cost, and all that it has cost.

    Args:
        atlas: The atlas's folder, or the URL of a published one.
        json: Print a list with one object per map.
        format: Print the table for a paper, or its rows for a spreadsheet.
    """
    from blind_earth.commands.inspection import list_atlas
    from blind_earth.scoring.rows import TextTable

    check_format(format, json)
    listing = list_atlas(atlas)
    for warning in listing.warnings:
        complain(f"Warning: {warning}")
    header = ("Map", "Title", "Group", "Grid", "Cells", "Score", "Cost")
    lines = [_line(row, listing.measures.get(row["name"])) for row in listing.rows]
    if json:
        say_json(listing.rows)
    elif format:
        say_formatted(format, [TextTable(header, lines, (0, 1, 2))], listing.rows)
    elif lines:
        say_table(header, lines, (0, 1, 2))
    spent, count = listing.spent, len(listing.rows)
    more = f", and {spent.unpriced:,} requests at an unknown price" if spent.unpriced else ""
    total = f"{count:,} map{'s' * (count != 1)}. The atlas has cost {dollars(spent.cost)}{more}."
    if (
        sum(row["cost"] or 0 for row in listing.rows if row["kind"] == "drawn") > spent.cost + 1e-9
        and not listing.batches
    ):
        total += " Its maps add up to more, as some were drawn elsewhere, or by an earlier release."
    for line in (*map(_about_batch, listing.batches), total):
        (complain if json or format else say)(line)


def _about_batch(batch: Batch) -> str:
    sent = datetime.fromtimestamp(batch.sent, UTC)
    most = "" if batch.worst is None else f", for at most {dollars(batch.claim.cost)} more"
    return f"Open {batch}: {batch.cells:,} cells, sent on {sent:%Y-%m-%d at %H:%M} UTC{most}."


def _line(row: dict[str, Any], measure: Measure | None) -> list[str]:
    cells = f"{row['done']:,}" + f" of {row['cells']:,}" * (row["done"] != row["cells"])
    score = ""
    if measure and row["score"] is not None:
        score = (measure.phrase or f"{measure.heading} {{}}").format(measure.text(row["score"]))
    cost = dollars(row["cost"]) if row["kind"] == "drawn" else row["kind"]
    grid = row["points"] if row["step"] is None else f"{row['step']:g}°"
    return [row["name"], row["title"], row["group"] or "", grid, cells, score, cost]


def info(
    map: str,
    /,
    *,
    at: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    json: bool = False,
) -> None:
    """Show how a map was made, or one cell's prompt and replies.

    Args:
        map: A map, or an atlas for all its maps, by path, name or URL.
        at: LAT,LON: show the cell there, or the nearest of its places. Or a place's name.
        json: Print JSON.
    """
    from blind_earth.commands import inspection

    found = inspection.info(map, at)
    if json:
        say_json(found)
    else:
        say("\n\n".join(_text(one) for one in (found if isinstance(found, list) else [found])))


def _text(value: Any) -> str:
    """Nested facts as indented lines, without the empty ones."""
    if isinstance(value, float):
        return "nodata" if math.isnan(value) else f"{value:.9g}"
    if isinstance(value, dict):
        lines = []
        for key, item in value.items():
            if item not in (None, "", {}, []):
                text = _text(item)
                nested = "\n" in text or isinstance(item, dict)
                lines.append(f"{key}:\n{indent(text, '  ')}" if nested else f"{key}: {text}")
        return "\n".join(lines)
    if isinstance(value, list):
        if any(isinstance(item, dict) for item in value):
            return "\n".join(f"- {indent(_text(item), '  ').lstrip()}" for item in value)
        return ", ".join(f"{i[0]!r} {i[1]:.3f}" if _is_token(i) else _text(i) for i in value)
    return str(value)


def _is_token(item: Any) -> bool:
    return isinstance(item, list) and [type(part) for part in item] == [str, float]


def edit(
    map: str,
    /,
    *,
    name: str | None = None,
    title: str | None = None,
    group: str | None = None,
    note: str | None = None,
    params: str | None = None,
    checkpoint: str | None = None,
    flags: AtlasFlags = AtlasFlags(),
) -> None:
    """Rename a map, or change what it is shown with. It keeps its scores and layers.

    Args:
        map: The map's name or path.
        name: Its new file name.
        title: What pictures and tables call it.
        group: Maps of one group are shown together. "" clears this, and each of the next three.
        note: Shown with the map.
        params: The model's size, such as 7B.
        checkpoint: Its step of training.
    """
    from blind_earth.commands import manage

    texts = {"title": title, "group": group, "note": note}
    path = manage.edit(map, flags.target, name, **texts, params=params, checkpoint=checkpoint)
    say(f"Map: {path}")


def remove(
    *maps: str, answers: bool = False, yes: bool = False, flags: AtlasFlags = AtlasFlags()
) -> None:
    """Delete maps with their layers, pictures and scores. Their answers stay, unless you say so.

    Args:
        maps: Each by its name or path.
        answers: Also forget their answers, so that the next `draw` asks and pays for them anew.
        yes: Do not ask before forgetting.
    """
    from blind_earth.commands import manage

    removed, gone = manage.remove(maps, flags.target, partial(_confirm, yes) if answers else None)
    for path in gone:
        fix = " To forget its answers, draw it again first, which is free." * answers
        say(f"{path} was removed earlier.{fix}")
    for path in removed:
        say(f"Removed {path}")


def _described(loss: Loss) -> str:
    text = f"{loss.name}: {loss.answers:,} answers will be forgotten."
    if loss.spent.requests:
        text += (
            f" Its method has cost {dollars(loss.spent.known_cost)} for "
            f"{loss.spent.requests:,} requests, which stays on record."
        )
    for name, count in loss.sharing.items():
        text += f"\n  {name} shares {count:,} of them. It stays, but `draw` will ask those again."
    return text


def _confirm(yes: bool, losses: list[Loss]) -> None:
    for loss in losses:
        say(_described(loss))
    if yes:
        return
    complain("Forget them? Type yes or no.")
    try:
        said = sys.stdin.readline()
    except OSError:
        said = ""
    if said.strip().lower() not in ("y", "yes"):
        raise InputError(
            "Nothing was removed, as the answer was not yes. --yes skips the question."
        )


def merge(source: str, /, *, flags: AtlasFlags = AtlasFlags()) -> None:
    """Take in another atlas's answers and maps. That atlas is only read.

    Args:
        source: Its folder, its store, or the URL where it is published.
    """
    from blind_earth.commands import manage

    merged = manage.merge(source, flags.target)
    say(f"{merged.cells:,} answers were taken in.")
    for what, names in (("Added", merged.added), ("Completed", merged.changed)):
        if names:
            say(f"{what}: {', '.join(names)}")


def publish(atlas: Path, destination: str, /, *, flags: StoreFlag = StoreFlag()) -> None:
    """Copy an atlas's maps, analysis and views, with a STAC catalogue. The ledger stays here.

    Args:
        atlas: The atlas's folder.
        destination: A folder, or a URL such as s3://BUCKET/FOLDER.
    """
    from blind_earth.commands import manage

    count = manage.publish(destination, flags.target_at(atlas))
    say(f"{count:,} map{'s are' if count != 1 else ' is'} published at {destination}")


def describe(
    atlas: str = "atlas", /, *, output: Annotated[Path, Parameter(name=["--output", "-o"])]
) -> None:
    """Write what a paper needs: methods.md, references.bib and experiment.yaml.

    Args:
        atlas: The atlas's folder, or the URL of a published one. It is only read.
        output: The folder to write them in.
    """
    from blind_earth.commands.describe import describe

    paths, notes = describe(atlas, output)
    for path in paths:
        say(f"{'Written:':<15}{path}")
    for note in notes:
        complain(f"Note: {note}")
