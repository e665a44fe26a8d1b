"""index.html: one file that holds all it needs, so it works from the disk and from any host."""

import base64
import hashlib
import math
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from blind_earth._version import __version__
from blind_earth.atlas.files import write_text
from blind_earth.atlas.folder import Atlas
from blind_earth.errors import InputError
from blind_earth.text import one_line, printable
from blind_earth.views.captions import facts
from blind_earth.views.contents import Contents, Item, by_group
from blind_earth.views.definitions import VIEWS
from blind_earth.views.gallery.payload import Payload
from blind_earth.views.surface import stride_for

_SCRIPTS = ("cells.js", "readout.js", "viewer.js", "page.js")
_PAGE_CELLS = 1_100_000
"""For all rasters together. A cell of a scored map takes about ten bytes."""
_CELLS_EACH = (260_000, 65_000, 16_500)
"""The globe at 0.5°, 1° and 2°."""
_COLUMNS = (
    ("accuracy", "Accuracy", ".1%"),
    ("auc", "AUC", ".3f"),
    ("brier", "Brier", ".3f"),
    ("land_share", "Land share", ".1%"),
    ("coverage", "Coverage", ".1%"),
)
_BASELINES = ("baseline_always_water", "baseline_hemispheres", "baseline_latitude")
_SCOPE = {"truth": "Truth", "region": "Region", "subject": "Subject"}
"""Maps are ranked only against those that share all of these."""


def write_gallery(atlas: Atlas, contents: Contents, charts: Sequence[Path]) -> list[str]:
    """Write the page, and return warnings."""
    payload = Payload(contents, _cells_each(contents.maps + contents.shared_layers))
    warnings = []

    def sections(items: list[Item], others: str) -> list[dict[str, Any]]:
        made = []
        for name, members in by_group(items).items():
            cards = []
            for item in members:
                try:
                    score = contents.scores.get(payload.add(item)["id"], {})
                    cards.append(_card(item, len(payload.items) - 1, score))
                except InputError as error:
                    warnings.append(f"Left out of the gallery: {error}")
            made.append({"name": name or others, "cards": cards})
        return [section for section in made if section["cards"]]

    grouped = any(one.group for one in contents.maps)
    maps = sections(contents.maps, "Other maps" if grouped else "Maps")
    layers = sections(contents.shared_layers, "Analysis")
    script = "\n".join(map(_asset, _SCRIPTS))
    jinja = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = jinja.from_string(_asset("index.html")).render(
        maps=maps,
        layers=layers,
        count=sum(item["isMap"] for item in payload.items),
        views=[view for view in VIEWS if any(view.name in item["views"] for item in payload.items)],
        scores=_score_table(contents, payload.items),
        charts=[_chart(atlas, path) for path in charts],
        payload=payload.as_json(),
        style=_asset("style.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )
    write_text(atlas.gallery, printable(page))
    return warnings


def _asset(name: str) -> str:
    return (files("blind_earth.views.gallery") / "assets" / name).read_text(encoding="utf-8")


def _cells_each(items: list[Item]) -> int:
    """As fine as the page can afford."""
    grids = [item.raster.grid for item in items]
    for cells in _CELLS_EACH:
        if sum(grid.size / stride_for(grid, cells) ** 2 for grid in grids) <= _PAGE_CELLS:
            break
    return cells


def _card(item: Item, index: int, score: dict[str, Any]) -> dict[str, Any]:
    tags = item.raster.tags
    is_partial = tags.cells.get("not_asked") or tags.cells.get("failed")
    return {
        "index": index,
        "title": item.title,
        "note": tags.note,
        "step": f"{item.raster.grid.step:g}°",
        "badge": "fitted" if tags.kind == "fitted" else "partial" if is_partial else None,
        "accuracy": _figure(score, "accuracy", ".1%") if score.get("rank") else "",
        "facts": facts(item.raster),
    }


def _number(score: dict[str, Any], key: str) -> float | None:
    value = score.get(key)
    return value if isinstance(value, int | float) and math.isfinite(value) else None


def _figure(score: dict[str, Any], key: str, form: str) -> str:
    return "" if (value := _number(score, key)) is None else format(value, form)


def _score_table(contents: Contents, described: list[dict[str, Any]]) -> dict[str, Any] | None:
    scored = [
        (index, item, _with_shares(contents.scores[item["id"]]))
        for index, item in enumerate(described)
        if item["id"] in contents.scores
    ]
    if not scored:
        return None
    columns = list(_COLUMNS)
    for key, heading in (("inferred_share", "Inferred"), ("best_baseline", "Best baseline")):
        if any(score[key] for _, _, score in scored):
            columns.append((key, heading, ".1%"))
    scopes = [{key: one_line(str(score.get(key, ""))) for key in _SCOPE} for *_, score in scored]
    differing = [key for key in _SCOPE if len({scope[key] for scope in scopes}) > 1]
    rows = [
        {
            "index": index,
            "title": item["title"],
            "rank": _number(score, "rank"),
            "verdict": score.get("verdict") or "",
            "scope": [scope[key] for key in differing],
            "figures": [
                {
                    "value": _number(score, key),
                    "text": _figure(score, key, form),
                    "interval": [_figure(score, f"{key}_{end}", form) for end in ("low", "high")],
                }
                for key, _, form in columns
            ],
        }
        for (index, item, score), scope in zip(scored, scopes, strict=True)
    ]
    sets = [row["scope"] for row in rows]
    rows.sort(key=lambda row: (-sets.count(row["scope"]), row["scope"], row["rank"] or math.inf))
    return {
        "headings": [heading for _, heading, _ in columns],
        "rows": rows,
        "truth": "" if "truth" in differing else scopes[0]["truth"],
        "differing": [_SCOPE[key] for key in differing],
    }


def _with_shares(score: dict[str, Any]) -> dict[str, Any]:
    inferred, cells = _number(score, "inferred"), _number(score, "cells")
    share = inferred / cells if inferred is not None and cells else None
    baselines = filter(None, (_number(score, key) for key in _BASELINES))
    return {**score, "inferred_share": share, "best_baseline": max(baselines, default=None)}


def _chart(atlas: Atlas, path: Path) -> dict[str, str]:
    title = " / ".join(path.relative_to(atlas.analysis).with_suffix("").parts)
    return {"title": title, "png": base64.b64encode(path.read_bytes()).decode()}
