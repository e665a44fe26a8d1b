"""The atlas's PNG files. Each holds a digest of what it shows, and is redrawn when that changes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from blind_earth._version import __version__
from blind_earth.atlas.files import replacing
from blind_earth.atlas.folder import Atlas
from blind_earth.digests import digest
from blind_earth.views.captions import origin
from blind_earth.views.contents import Contents, Item

if TYPE_CHECKING:
    from blind_earth.views.canvas import Canvas

_SHOWS, _COASTLINE, _PLACE = (f"Blind Earth {key}" for key in ("digest", "coastline", "place"))
_PICTURE_CELLS = 1800 * 900
_DPI = 300
_SHEET_LIMIT = 60


def sheet_path(atlas: Atlas, stretch: bool = False, page: int = 1) -> Path:
    ending = ("-stretched" if stretch else "") + (f"-{page}" if page > 1 else "")
    return atlas.root / "pictures" / f"contact-sheet{ending}.png"


def had_coastline(atlas: Atlas) -> bool:
    return _texts(sheet_path(atlas)).get(_COASTLINE) == "True"


def charts(atlas: Atlas) -> list[Path]:
    """The analysis's pictures that are not the report's own."""
    return sorted(filter(_is_chart, atlas.analysis.glob("**/[!.]*.png")))


def save_picture(path: Path, canvas: Canvas, texts: dict[str, str] | None = None) -> None:
    info = PngInfo()
    for key, text in (texts or {}).items():
        info.add_text(key, text)
    with replacing(path) as scratch:
        picture = Image.fromarray(canvas.pixels).convert("RGB")
        picture.save(scratch, "PNG", pnginfo=info, dpi=(_DPI, _DPI), compress_level=4)


def write_pictures(
    atlas: Atlas, contents: Contents, coastline: bool
) -> tuple[list[Path], list[str]]:
    """Draw what is new or changed. Return those paths, and warnings."""
    wanted: dict[Path, tuple[Sequence[Item], Callable[[], Canvas]]] = {}
    for entry in [*contents.maps, *contents.shared_layers]:
        wanted[entry.raster.path.with_suffix(".png")] = (
            [entry],
            partial(_picture, entry, False, coastline),
        )
    for entry in contents.maps:
        path = atlas.root / "pictures" / "stretched" / f"{entry.raster.name}.png"
        wanted[path] = [entry], partial(_picture, entry, True, coastline)
    for page, start in enumerate(range(0, len(contents.maps), _SHEET_LIMIT), 1):
        maps = contents.maps[start : start + _SHEET_LIMIT]
        truth = _truth(contents, maps)
        for stretch in (False, True):
            wanted[sheet_path(atlas, stretch, page)] = (
                maps + truth,
                partial(_sheet, maps, truth, stretch, coastline),
            )

    for chart in charts(atlas):
        wanted.pop(chart, None)

    written, missing = [], set()
    for path, (entries, draw) in wanted.items():
        shows = digest([__version__, coastline, [(one.sha256, one.title) for one in entries]])
        if _texts(path).get(_SHOWS) != shows:
            canvas = draw()
            missing |= canvas.missing
            # A picture that lacks letters is tried again, in case a font was installed since.
            texts = {_SHOWS: "" if canvas.missing else shows, _COASTLINE: str(coastline)}
            save_picture(path, canvas, {**texts, _PLACE: _place(atlas, path)})
            written.append(path)
    _remove_outdated(atlas, set(wanted))
    if not missing:
        return written, []
    return written, [
        f"No installed font has {' '.join(sorted(missing)[:8])}, so the pictures show boxes there. "
        "Install one that has, such as Noto Sans for that script, and run `blind-earth report`."
    ]


def _picture(entry: Item, stretch: bool, coastline: bool) -> Canvas:
    from blind_earth.views.panels import Panel, draw_picture

    panel = Panel.of(
        entry.surface(_PICTURE_CELLS),
        title=entry.title,
        subtitle=origin(entry.raster),
        stretch=stretch,
    )
    return draw_picture(panel, coastline)


def _sheet(maps: list[Item], truth: list[Item], stretch: bool, coastline: bool) -> Canvas:
    from blind_earth.views.panels import Panel, draw_sheet

    grouped = any(entry.group for entry in maps)
    panels = [
        Panel.of(
            entry.preview,
            title=entry.title,
            group=entry.group or "Other maps" * grouped,
            stretch=stretch,
        )
        for entry in maps
    ]
    panels += [Panel.of(one.preview, title=one.title, group="Truth" * grouped) for one in truth]
    return draw_sheet(panels, coastline)


def _truth(contents: Contents, maps: list[Item]) -> list[Item]:
    """The truth that most maps were scored against, on the grid that most of them use."""
    grids = [entry.raster.grid for entry in maps]
    used = [score.get("truth") for score in contents.scores.values()]

    def fitness(layer: Item) -> tuple[int, int]:
        return used.count(layer.raster.tags.details.get("truth")), grids.count(layer.raster.grid)

    layers = [
        one
        for one in contents.layers
        if one.raster.tags.role == "truth" and one.raster.grid in grids
    ]
    return [max(layers, key=fitness)] if layers else []


def _remove_outdated(atlas: Atlas, wanted: set[Path]) -> None:
    """Pictures of rasters that are gone. One that a user made, copied or renamed stays."""
    for folder in (atlas.maps, atlas.analysis, atlas.root / "pictures"):
        for path in folder.glob("**/*.png"):
            if path not in wanted and _texts(path).get(_PLACE) == _place(atlas, path):
                path.unlink()


def _place(atlas: Atlas, path: Path) -> str:
    return path.relative_to(atlas.root).as_posix()


def _is_chart(path: Path) -> bool:
    texts = _texts(path)
    return bool(texts) and _SHOWS not in texts


def _texts(path: Path) -> dict[Any, Any]:
    """What a PNG says of itself: nothing, if it is missing or damaged."""
    try:
        with Image.open(path, formats=["PNG"]) as picture:
            picture.verify()
            return {"size": picture.size, **picture.info}
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return {}
