"""index.html: one file that holds all it needs, so it works from the disk and from any host."""

import base64
import hashlib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from blind_earth._version import __version__
from blind_earth.analysis.zone_rows import stored_zones, zones_now
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.own_files import found_path, is_own, write_beside
from blind_earth.errors import InputError
from blind_earth.grid import Grid
from blind_earth.scoring.rows import ScoreRow
from blind_earth.spec.series import AXIS_NOUNS, number_text
from blind_earth.text import printable
from blind_earth.views.captions import facts, score_line, with_step
from blind_earth.views.contents import Contents, Item, by_group, edition_of, edition_series
from blind_earth.views.definitions import PLAIN, VIEWS
from blind_earth.views.gallery.payload import Payload
from blind_earth.views.gallery.tables import hints, score_tables, zone_tables
from blind_earth.views.series import ladders
from blind_earth.views.surface import stride_for

_SCRIPTS = ("cells", "dots", "readout", "viewer", "gestures", "finder", "address", "page")
_PAYLOAD = '<script id="payload" type="application/json">'
_PAGE_CELLS = 950_000
"""For all rasters together. A cell of a scored map takes about 8 bytes."""
_CELLS_EACH = (260_000, 65_000, 16_500)
"""The globe at 0.5°, 1° and 2°."""


def write_gallery(
    atlas: Atlas, contents: Contents, charts: Mapping[Path, str]
) -> tuple[Path, list[str]]:
    """Returns the path of the page, and warnings. `charts` are pictures, with their titles."""
    cells = _cells_each(contents.maps + contents.shared_layers)
    payload = Payload(contents, cells, _earlier_payload(atlas))
    warnings = []

    def sections(items: list[Item], others: str) -> list[dict[str, Any]]:
        made = []
        for name, members in by_group(items).items():
            cards = []
            for item in members:
                try:
                    score = contents.scores.get(payload.add(item)["id"])
                    cards.append(_card(item, len(payload.items) - 1, score))
                except InputError as error:
                    warnings.append(f"Left out of the gallery: {error}")
            made.append({"name": name or others, "cards": cards, "hidden": members[0].is_earlier})
        return [section for section in made if section["cards"]]

    grouped = any(one.group for one in contents.maps if not one.is_earlier)
    maps = sections(contents.maps, "Other maps" if grouped else "Maps")
    layers = sections(contents.shared_layers, "Analysis")
    earlier = {one.raster.name for one in contents.maps if one.is_earlier}
    latest = {name: row for name, row in contents.scores.items() if name not in earlier}
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    labels = sorted({k for one in contents.maps for k in one.raster.answer_kind.label_bands})
    firsts = {PLAIN.words(one.raster.answer_kind).button for one in contents.maps}
    jinja = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = jinja.from_string(_asset("index.html")).render(
        maps=maps,
        layers=layers,
        count=sum(item["isMap"] and item["id"] not in earlier for item in payload.items),
        views=[view for view in VIEWS if any(view.name in item["views"] for item in payload.items)],
        first_view=firsts.pop() if len(firsts) == 1 and not labels else "As answered",
        has_places=any("dots" in item for item in payload.items),
        hints=hints(latest.values()),
        tables=score_tables(latest, payload.items),
        zone_tables=zone_tables(
            latest, zones_now(stored_zones(atlas), latest.values()), payload.items
        ),
        ranks_hidden_maps=len(latest) < len(contents.scores),
        labels=labels,
        sliders=_sliders(contents, payload),
        charts=[_chart(path, title) for path, title in charts.items()],
        style=_asset("style.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )
    # The payload is nearly all of the page, and is safe as it is. Without maps there is none.
    head, opening, tail = printable(page).partition(_PAYLOAD)
    values = payload.as_json(labels) if opening else ()
    return write_beside(atlas.gallery, head + opening, *values, tail), warnings


def _earlier_payload(atlas: Atlas) -> bytes:
    page = path.read_bytes() if is_own(path := found_path(atlas.gallery)) else b""
    start = page.find(_PAYLOAD.encode())
    return page[start + len(_PAYLOAD) : page.find(b"</script>", start)] if start >= 0 else b""


def _asset(name: str) -> str:
    return (files("blind_earth.views.gallery") / "assets" / name).read_text(encoding="utf-8")


def _cells_each(items: list[Item]) -> int:
    """As fine as the page can afford. Places are never thinned, as each can be looked for."""
    items = [item for item in items if isinstance(item.raster.grid, Grid)]
    grids = [item.raster.grid for item in items]
    # Most of a label's cells are 0, so eight labels take about the room of one map.
    grids += [item.raster.grid for item in items for _ in range(len(item.raster.bands) // 8)]
    for cells in _CELLS_EACH:
        if sum(grid.size / stride_for(grid, cells) ** 2 for grid in grids) <= _PAGE_CELLS:
            break
    return cells


def _card(item: Item, index: int, score: ScoreRow | None) -> dict[str, Any]:
    tags = item.raster.tags
    is_partial = tags.cells.get("not_asked") or tags.cells.get("failed")
    return {
        "index": index,
        "title": item.title,
        "subtitle": with_step(item),
        "note": tags.note,
        "badge": "fitted" if tags.kind == "fitted" else "partial" if is_partial else None,
        "scores": score_line(score) if score and not score["unranked"] else "",
        "facts": facts(item.raster),
    }


def _sliders(contents: Contents, payload: Payload) -> list[dict[str, Any]]:
    places = {item["id"]: index for index, item in enumerate(payload.items)}
    series = [
        (
            f"{one.title}, by {AXIS_NOUNS[one.against]}",
            {
                item.raster.name: number_text(one.against, number)
                for item, number in zip(one.maps, one.numbers, strict=True)
            },
        )
        for one in ladders(contents)
    ]
    series += [
        ("Editions", {one.name: edition_of(one) or "first" for one in editions})
        for editions in edition_series([item.raster for item in contents.maps])
    ]
    return [
        {
            "title": title,
            "steps": [
                {"index": places[n], "text": text} for n, text in steps.items() if n in places
            ],
        }
        for title, steps in series
    ]


def _chart(path: Path, title: str) -> dict[str, str]:
    return {"title": title, "png": base64.b64encode(path.read_bytes()).decode()}
