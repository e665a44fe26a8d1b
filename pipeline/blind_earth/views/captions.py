"""What the views say about a raster, in the same words everywhere."""

import json

import numpy as np

from blind_earth.atlas.maps import Map
from blind_earth.grid import Grid
from blind_earth.kinds.registry import tables_of
from blind_earth.scoring.rows import ScoreRow
from blind_earth.spec.series import number_text
from blind_earth.text import one_line, printable
from blind_earth.views.contents import Item
from blind_earth.views.surface import MOST_LINES, Surface


def percent(share: float) -> str:
    """Never rounded to none or all."""
    if 0 < share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def origin(item: Item) -> str:
    """A line for under the title: the model or source, how it was asked, and the note."""
    tags = item.raster.tags
    source = tags.method.model if tags.method else tags.source
    return " · ".join(filter(None, (source, with_step(item), tags.note)))


def with_step(item: Item) -> str:
    """Its subtitle, beginning with the grid's step or with its places."""
    grid = item.raster.grid
    step = f"{grid.step:g}° grid" if isinstance(grid, Grid) else str(grid)
    return " · ".join(filter(None, [step, item.subtitle.removesuffix(step).removesuffix(" · ")]))


def score_line(row: ScoreRow, debiased: bool | None = None) -> str:
    """The score that ranks the maps, and the others: all, or the debiased ones, or the rest."""
    return " · ".join(
        one.phrase.format(one.text(row[one.key]))
        for at, one in enumerate(tables_of(row).measures(row))
        if one.phrase and row[one.key] is not None
        if not at or debiased in (None, one.key.endswith("_debiased"))
    )


def weighting(row: ScoreRow) -> str:
    return "by place" if row["step"] is None else "by area"


def cautions(raster: Map, filled: bool = False) -> list[str]:
    """What a reader must know so as not to take the colours for more than they are."""
    tags = raster.tags
    size = max(1, raster.grid.size - tags.cells.get("outside", 0))
    share = {status: count / size for status, count in tags.cells.items() if count}
    notes = (
        [f"only {one_line(tags.region)} was asked: the outline is not the model's"]
        if tags.region and "outside" in share
        else []
    )
    if "not_asked" in share:
        gap = "not asked" if tags.kind == "drawn" else "missing"
        fill = ", filled from the nearest answer" if filled else ""
        notes.append(f"partial: {percent(share['not_asked'])} {gap}{fill}")
    if "failed" in share:
        notes.append(
            f"{'' if 'not_asked' in share else 'partial: '}{percent(share['failed'])} failed"
        )
    if "inferred" in share:
        notes.append(f"{percent(share['inferred'])} inferred from neighbours")
    if "neither" in share:
        notes.append(f"{percent(share['neither'])} answered with {tags.answer_kind.no_answer}")
    if tags.kind == "fitted":
        notes.append("fitted to the truth")
    return notes


def remarks(surface: Surface) -> list[str]:
    """The map's cautions, what a layer of it has to add, and the thinning."""
    stride = surface.stride
    thinned = [f"thinned to 1 cell in {stride}×{stride}"] if stride > 1 else []
    if (
        surface.line_ends is not None
        and (surface.inside & ~np.isnan(surface.values)).sum() > MOST_LINES
    ):
        thinned.append(f"lines from {MOST_LINES:,} of the places, drawn by lot")
    own = surface.raster.tags.note if surface.raster.tags.role == "debiased" else None
    return cautions(surface.origin, surface.filled) + ([own] if own else []) + thinned


def facts(raster: Map) -> list[tuple[str, str]]:
    """How a raster was made, as names and values."""
    tags = raster.tags
    method, pins, question = tags.method, tags.pins, tags.question
    asked = method.model_dump(exclude={"question", "reading"}) if method else {}
    found = pins.model_dump(exclude={"question", "details", "notes", "params"}) if pins else {}
    settings = [*asked.items(), *found.items()]
    counted = [f"{n:,} {status.replace('_', ' ')}" for status, n in tags.cells.items() if n]
    tokens = f"{tags.input_tokens or 0:,} in, {tags.output_tokens or 0:,} out"
    grid, kind = raster.grid, tags.answer_kind
    is_grid = isinstance(grid, Grid)
    rows = {
        "Name": raster.name,
        "Kind": "fitted to the truth" if tags.kind == "fitted" else tags.kind,
        "Source": tags.source,
        "Made from": ", ".join(tags.of),
        **{key.replace("_", " ").capitalize(): value for key, value in settings if value},
        "Parameters": tags.params and number_text("params", tags.params),
        "Checkpoint": tags.checkpoint is not None and number_text("checkpoint", tags.checkpoint),
        "System prompt": question and question.system,
        "Prompt": (question.heading or question.prompt) if question else tags.prompt,
        "For example": question and tags.prompt,
        "Labels": ", ".join(tags.labels) if question else None,
        "Answers": None if tags.labels else kind.description,
        "Notation": question and question.notation,
        "Form": question and question.form,
        "Samples": tags.samples,
        "Grid": is_grid and f"{grid}, {grid.shape[-1]:,} × {grid.rows:,} cells",
        "Points": not is_grid and str(grid),
        "Region": tags.region,
        "Cells" if is_grid else "Places": ", ".join(counted),
        "Requests": tags.requests and f"{tags.requests:,}",
        "Tokens": tags.input_tokens and tokens,
        "Cost": tags.cost and f"${tags.cost:,.{2 if tags.cost >= 0.1 else 4}f}",
        "Created": tags.created,
        "Updated": tags.updated if tags.updated != tags.created else None,
        "Notes": " ".join(pins.notes) if pins else None,
        "Fingerprint": tags.fingerprint,
        "Versions": ", ".join(f"{name} {version}" for name, version in tags.versions.items()),
    }
    return [(name, _text(value)) for name, value in rows.items() if value]


def _text(value: object) -> str:
    return printable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
