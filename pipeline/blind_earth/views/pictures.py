"""The atlas's PNG files. Each holds a digest of what it shows, and is redrawn when that changes."""

from __future__ import annotations

from collections.abc import Callable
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
from blind_earth.views.definitions import PLAIN, VIEWS, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWS, _COASTLINE, _PLACE = (f"Blind Earth {key}" for key in ("digest", "coastline", "place"))
_PICTURE_CELLS = 1800 * 900
_DPI = 300
_SHEET_LIMIT = 60

_Picture = tuple[list[Item], Callable[[bool], "Figure"]]
"""The rasters that it shows, and how to draw it with a coastline or without."""


def sheet_path(atlas: Atlas, view: View = PLAIN, page: int = 1) -> Path:
    ending = ("" if view is PLAIN else f"-{view.name}") + (f"-{page}" if page > 1 else "")
    return atlas.root / "pictures" / f"contact-sheet{ending}.png"


def had_coastline(atlas: Atlas) -> bool:
    return _texts(sheet_path(atlas)).get(_COASTLINE) == "True"


def charts(atlas: Atlas) -> list[Path]:
    """The analysis's pictures that are not the report's own."""
    paths = sorted(atlas.analysis.glob("**/[!.]*.png"))
    return [path for path in paths if (texts := _texts(path)) and _SHOWS not in texts]


def save_picture(path: Path, figure: Figure, texts: dict[str, str] | None = None) -> None:
    """Not by `savefig`, which keeps an alpha channel and takes 300 dpi to mean more pixels."""
    from blind_earth.views.figures import render

    info = PngInfo()
    for key, text in (texts or {}).items():
        info.add_text(key, text)
    with replacing(path) as scratch:
        picture = Image.fromarray(render(figure)).convert("RGB")
        picture.save(scratch, "PNG", pnginfo=info, dpi=(_DPI, _DPI), compress_level=4)


def write_pictures(
    atlas: Atlas, contents: Contents, coastline: bool
) -> tuple[list[Path], list[str]]:
    """Draw what is new or changed. Return those paths, and warnings."""
    wanted = _wanted(atlas, contents)
    for chart in charts(atlas):
        wanted.pop(chart, None)

    written, missing = [], set()
    for path, (items, draw) in wanted.items():
        shows = digest([__version__, coastline, [(one.sha256, one.title) for one in items]])
        if _texts(path).get(_SHOWS) != shows:
            from blind_earth.views.fonts import missing_letters

            figure = draw(coastline)
            missing |= (lacking := missing_letters(figure))
            # A picture that lacks letters is tried again, in case a font was installed since.
            texts = {_SHOWS: "" if lacking else shows, _COASTLINE: str(coastline)}
            save_picture(path, figure, {**texts, _PLACE: _place(atlas, path)})
            written.append(path)
    _remove_outdated(atlas, set(wanted))
    if not missing:
        return written, []
    return written, [
        f"No installed font has {' '.join(sorted(missing)[:8])}, so the pictures show boxes there. "
        "Install one that has, such as Noto Sans for that script, and run `blind-earth report`."
    ]


def _wanted(atlas: Atlas, contents: Contents) -> dict[Path, _Picture]:
    wanted: dict[Path, _Picture] = {
        item.raster.path.with_suffix(".png"): ([item], partial(_picture, item, item, PLAIN))
        for item in [*contents.maps, *contents.shared_layers]
    }
    for view in filter(lambda view: view.pictures, VIEWS):
        pairs = [(one, source) for one in contents.maps if (source := view.source(contents, one))]
        for item, source in pairs if view is not PLAIN else ():
            path = atlas.root / "pictures" / view.name / f"{item.raster.name}.png"
            wanted[path] = [source], partial(_picture, item, source, view)
        for page, start in enumerate(range(0, len(pairs), _SHEET_LIMIT), 1):
            shown = pairs[start : start + _SHEET_LIMIT]
            sources = [source for _, source in shown]
            truth, path = _truth(contents, sources), sheet_path(atlas, view, page)
            wanted[path] = sources + truth, partial(_sheet, shown, truth, view)
    return wanted


def _picture(item: Item, source: Item, view: View, coastline: bool) -> Figure:
    from blind_earth.views.figures import Panel, draw_picture

    panel = Panel(*view.read(source, _PICTURE_CELLS), source.title, subtitle=origin(item.raster))
    return draw_picture(panel, coastline)


def _sheet(maps: list[tuple[Item, Item]], truth: list[Item], view: View, coastline: bool) -> Figure:
    from blind_earth.views.figures import Panel, draw_sheet

    grouped = any(item.group for item, _ in maps)
    panels = [
        Panel(*view.read(source), source.title, item.group or "Other maps" * grouped)
        for item, source in maps
    ]
    panels += [Panel(*PLAIN.read(one), one.title, "Truth" * grouped) for one in truth]
    return draw_sheet(panels, coastline)


def _truth(contents: Contents, maps: list[Item]) -> list[Item]:
    """The truth that most maps were scored against, on the grid that most of them use."""
    grids = [item.raster.grid for item in maps]
    used = [score.get("truth") for score in contents.scores.values()]

    def fitness(layer: Item) -> tuple[int, int]:
        return used.count(layer.raster.tags.details.get("truth")), grids.count(layer.raster.grid)

    truths = [one for one in contents.layers if one.raster.tags.role == "truth"]
    layers = [one for one in truths if one.raster.grid in grids]
    return [max(layers, key=fitness)] if layers else []


def _remove_outdated(atlas: Atlas, wanted: set[Path]) -> None:
    """Pictures of rasters that are gone. One that a user made, copied or renamed stays."""
    for folder in (atlas.maps, atlas.analysis, atlas.root / "pictures"):
        for path in folder.glob("**/*.png"):
            if path not in wanted and _texts(path).get(_PLACE) == _place(atlas, path):
                path.unlink()


def _place(atlas: Atlas, path: Path) -> str:
    return path.relative_to(atlas.root).as_posix()


def _texts(path: Path) -> dict[Any, Any]:
    """What a PNG says of itself: nothing, if it is missing or damaged."""
    try:
        with Image.open(path, formats=["PNG"]) as picture:
            picture.verify()
            return {"size": picture.size, **picture.info}
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return {}
