"""The atlas's PNG files. Each holds a digest of what it shows, and is redrawn when that changes."""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from blind_earth._version import __version__
from blind_earth.analysis.ranking import shape_of, why_unranked
from blind_earth.analysis.score import score_map
from blind_earth.analysis.truths import truths_of
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.marks import PICTURE_PLACE
from blind_earth.atlas.own_files import free_path, is_free, is_own, writing
from blind_earth.atlas.titles import numbered
from blind_earth.progress import Progress
from blind_earth.scoring.rows import ScoreRow
from blind_earth.scoring.truth import TRUTH_ROLES
from blind_earth.spec.experiment import AnalysisSettings
from blind_earth.system.digests import digest
from blind_earth.text import slug
from blind_earth.views.captions import origin
from blind_earth.views.colours import Scale
from blind_earth.views.contents import PICTURE_CELLS, Contents, Item
from blind_earth.views.definitions import PLAIN, STRETCHED, VIEWS, View
from blind_earth.views.series import AXES, Series, scope_of, series_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWS, _COASTLINE, _STRIPS = "Blind Earth digest", "Blind Earth coastline", "Blind Earth strips"
_LAYOUT = 4
"""Raise it when pictures are to be drawn again although their maps are unchanged."""
_SHEET_LIMIT = 60
_MOST_PROCESSES, _PICTURES_PER_PROCESS = 8, 16
"""A process takes as long to start as about so many pictures do to draw."""

_Strips = list[tuple[object, Callable[[], "Figure"]]]
"""A picture's parts from top to bottom: all that each shows, and how to draw it."""
_Picture = tuple[list[object], Callable[[], _Strips]]
"""All that it shows, as far as that is known without reading cells, and its parts."""


def sheet_path(atlas: Atlas, view: View = PLAIN, page: int = 1) -> Path:
    ending = ("" if view is PLAIN else f"-{view.name}") + (f"-{page}" if page > 1 else "")
    return free_path(atlas.root / "pictures" / f"contact-sheet{ending}.png")


def had_coastline(atlas: Atlas) -> bool:
    return _texts(sheet_path(atlas)).get(_COASTLINE) == "True"


def charts(atlas: Atlas) -> list[Path]:
    """The analysis's pictures that are not the report's own."""
    paths = sorted(atlas.analysis.glob("**/[!.]*.png"))
    return [path for path in paths if (texts := _texts(path)) and _SHOWS not in texts]


def series_charts(atlas: Atlas, contents: Contents) -> dict[Path, list[Series]]:
    """A chart for each group that has a series. It shows the maps that can be ranked."""
    maps = [item for item in contents.maps if _can_be_charted(contents, item)]
    charts: dict[tuple[str, ...], list[Series]] = {}
    for one in (
        one for against in AXES for one in series_of(replace(contents, maps=maps), against)
    ):
        charts.setdefault((one.group, one.against, *scope_of(contents, one.maps[0])), []).append(
            one
        )
    charts = {key: lines for key, lines in charts.items() if any(one.is_ladder for one in lines)}
    names = numbered(
        [f"{slug(group)[:40]}-by-{against}".lstrip("-") for group, against, *_ in charts]
    )
    folder = atlas.root / "pictures" / "series"
    return {
        folder / f"{slug(name)}.png": lines
        for name, lines in zip(names, charts.values(), strict=True)
    }


def save_picture(path: Path, figure: Figure) -> Path:
    from blind_earth.views.figures.style import render

    _save(path := free_path(path), render(figure), {})
    return path


def write_pictures(
    atlas: Atlas, contents: Contents, coastline: bool, progress: Progress
) -> tuple[list[Path], list[str]]:
    """Draw what is new or changed. Return those paths, and warnings."""
    wanted = _wanted(atlas, contents, coastline)
    kept = [path for path in wanted if not is_free(path)]
    for path in (*kept, *charts(atlas)):
        wanted.pop(path, None)

    jobs: dict[Path, dict[str, str]] = {}
    for path, (shown, _) in wanted.items():
        shows = digest([__version__, _LAYOUT, coastline, shown])
        if _texts(path).get(_SHOWS) != shows:
            jobs[path] = {
                _SHOWS: shows,
                _COASTLINE: str(coastline),
                PICTURE_PLACE: _place(atlas, path),
            }
    # Those of many maps first, as they take longest.
    paths = sorted(jobs, key=lambda path: -len(wanted[path][0]))
    work = [(path.absolute(), wanted[path][1], jobs[path]) for path in paths]
    warnings = _draw_all(work, progress)
    for outdated in _drawn_here(atlas) - set(wanted):
        if is_own(outdated):
            outdated.unlink()
            if outdated.parent.parent == atlas.root / "pictures":
                with suppress(OSError):
                    outdated.parent.rmdir()
    warnings += [f"{path} is not as Blind Earth drew it, so it is kept." for path in kept]
    return list(jobs), warnings


def _draw_all(
    jobs: list[tuple[Path, Callable[[], _Strips], dict[str, str]]], progress: Progress
) -> list[str]:
    done: Iterable[set[str]] = starmap(_draw, jobs)
    if (processes := min(_MOST_PROCESSES, len(jobs) // _PICTURES_PER_PROCESS)) > 1:
        from joblib import Parallel, cpu_count, delayed

        # matplotlib draws in one thread only.
        pool = Parallel(min(cpu_count(), processes), max_nbytes=None, return_as="generator")
        done = pool(delayed(_draw)(*job) for job in jobs)
    if not (letters := set[str]().union(*progress.through(done, len(jobs), "Drawing pictures"))):
        return []
    from blind_earth.views.figures.fonts import font_warning

    return [font_warning(letters)]


def _draw(path: Path, strips: Callable[[], _Strips], texts: dict[str, str]) -> set[str]:
    """Returns the letters that no font has."""
    from blind_earth.views.figures.fonts import missing_letters
    from blind_earth.views.figures.style import render

    parts, keys, lacking = [], [], set[str]()
    earlier = _strips_in(path)
    for facts, draw in strips():
        key = facts and digest([__version__, _LAYOUT, texts[_COASTLINE], facts])[:16]
        if (pixels := earlier.get(key)) is None:
            lacking |= missing_letters(figure := draw())
            pixels = render(figure)[..., :3]
        parts.append(pixels)
        keys.append((key, len(pixels)))
    # A picture that lacks letters is tried again, in case a font was installed since.
    more = {_SHOWS: ""} if lacking else {_STRIPS: json.dumps(keys)} if len(keys) > 1 else {}
    _save(path, np.concatenate(parts), texts | more)
    return lacking


def _strips_in(path: Path) -> dict[object, NDArray[np.uint8]]:
    """Those of a picture that we drew, by their digests."""
    if not (listed := _texts(path).get(_STRIPS)):
        return {}
    keys, heights = zip(*json.loads(listed), strict=True)
    with Image.open(path, formats=["PNG"]) as picture:
        return dict(zip(keys, np.split(np.asarray(picture), np.cumsum(heights)), strict=False))


def _save(path: Path, pixels: NDArray[np.uint8], texts: dict[str, str]) -> None:
    """Not by `savefig`, which keeps an alpha channel."""
    from blind_earth.views.figures.style import DPI

    info = PngInfo()
    for key, text in texts.items():
        info.add_text(key, text)
    with writing(path) as scratch:
        picture = Image.fromarray(pixels[..., :3])
        # Cells are runs of one colour, so this is both the quickest and the smallest.
        picture.save(scratch, "PNG", pnginfo=info, dpi=(DPI, DPI), compress_type=zlib.Z_RLE)


def sheet_views(contents: Contents) -> list[View]:
    """The first is the one to open: the stretched view, if all maps would look blank."""
    blank = all(
        not (scale := Scale.of(one.raster.tags)).quantity
        and scale.stretch_if_blank(one.preview.values)
        for one in contents.maps
    )
    return [STRETCHED] * blank + [view for view in VIEWS if view.pictures]


def _wanted(atlas: Atlas, contents: Contents, coastline: bool) -> dict[Path, _Picture]:
    """The rest is left to `figure`."""
    layers = [one for one in contents.shared_layers if one.raster.tags.role not in TRUTH_ROLES]
    wanted: dict[Path, _Picture] = {
        item.raster.path.with_suffix(".png"): (_facts([item]), partial(_picture, item, coastline))
        for item in [*contents.maps, *layers]
    }
    for view in sheet_views(contents):
        latest = (one for one in contents.maps if not one.is_earlier)
        pairs = [(one, source) for one in latest if (source := view.source(contents, one))]
        for page, start in enumerate(range(0, len(pairs), _SHEET_LIMIT), 1):
            shown = pairs[start : start + _SHEET_LIMIT]
            truth, path = _truth(contents, [one for one, _ in shown]), sheet_path(atlas, view, page)
            # A scale that is shared depends on maps of other pages too.
            asked = {
                one.raster.answer_kind for one, _ in shown if Scale.of(one.raster.tags).quantity
            }
            peers = [one for one in contents.maps if asked and one.raster.answer_kind in asked]
            facts = _facts([*chain.from_iterable(shown), *truth, *peers])
            wanted[path] = facts, partial(_sheet, shown, truth, view, contents, coastline)
    for path, lines in series_charts(atlas, contents).items():
        items = [item for line in lines for item in line.maps]
        scores = [contents.scores.get(one.raster.name, {}).get("truth_id") for one in items]
        wanted[path] = [*_facts(items), scores], partial(_chart, lines, _rows_of(items, contents))
    return wanted


def _facts(items: list[Item]) -> list[object]:
    return [(one.raster.file_sha256, one.title, one.subtitle) for one in items]


def _picture(item: Item, coastline: bool) -> _Strips:
    from blind_earth.views.figures.maps import MapStyle
    from blind_earth.views.figures.sheets import Panel, draw_picture

    panel = Panel(*PLAIN.read(item, PICTURE_CELLS), item.title, subtitle=origin(item))
    notes = [] if item.raster.tags.role else [PLAIN.words(item.raster.answer_kind).note]
    return [(None, partial(draw_picture, panel, MapStyle(coastline), notes))]


def _sheet(
    maps: list[tuple[Item, Item]], truth: list[Item], view: View, among: Contents, coastline: bool
) -> _Strips:
    from blind_earth.views.figures.maps import MapStyle
    from blind_earth.views.figures.sheets import Panel, contact_strips

    grouped = any(item.group for item, _ in maps)
    panels = [
        Panel(
            *view.read(source, among=among),
            one.title,
            one.group or "Other maps" * grouped,
            one.subtitle,
        )
        for one, source in maps
    ]
    panels += [
        Panel(*PLAIN.read(one, among=among), one.title, "Truth" * grouped, one.subtitle)
        for one in truth
    ]
    notes = dict.fromkeys(view.words(item.raster.answer_kind).note for item, _ in maps)
    return contact_strips(panels, MapStyle(coastline), list(notes))


def _can_be_charted(contents: Contents, item: Item) -> bool:
    """A map that was never scored counts if it is surely about land."""
    raster, tags = item.raster, item.raster.tags
    if row := contents.scores.get(raster.name):
        return not row["unranked"] and shape_of(row) is not None
    gaps = sum(tags.cells.get(one, 0) for one in ("not_asked", "failed", "neither", "outside"))
    return (
        raster.grid.is_global
        and raster.answer_kind.is_land_or_water
        and not why_unranked(tags.kind, 1 - gaps / raster.grid.size)
    )


def _rows_of(items: list[Item], contents: Contents) -> dict[str, ScoreRow]:
    rows = (contents.scores.get(one.raster.name) for one in items)
    return {row["name"]: row for row in rows if row and row["verdict_shape"]}


def _chart(lines: list[Series], scores: dict[str, ScoreRow]) -> _Strips:
    from blind_earth.views.figures.charts import draw_chart

    maps = [item.raster for line in lines for item in line.maps if item.raster.name not in scores]
    pairs = zip(maps, truths_of(maps, AnalysisSettings()), strict=True)
    scores = scores | {one.name: score_map(one, truth) for one, truth in pairs}
    return [(None, partial(draw_chart, lines, scores, lines[0].group))]


def _truth(contents: Contents, maps: list[Item]) -> list[Item]:
    """For each question, the truth that most maps were scored against, on their commonest grid."""
    used: list[object] = list(contents.truths.values())
    kinds = [(item.raster.answer_kind.answer_set, item.raster.grid) for item in maps]
    best: dict[frozenset[str], Item] = {}

    def fitness(layer: Item) -> tuple[int, int]:
        tags = layer.raster.tags
        return used.count(tags.details.get("truth")), kinds.count(
            (tags.answer_kind.answer_set, layer.raster.grid)
        )

    truths = [one for one in contents.layers if one.raster.tags.role == "truth" and fitness(one)[1]]
    for layer in sorted(truths, key=fitness, reverse=True):
        best.setdefault(layer.raster.answer_kind.answer_set, layer)
    return list(best.values())


def own_pictures(atlas: Atlas) -> list[Path]:
    """Those that the report drew. One that a user made, copied or renamed is not among them."""
    return sorted(filter(is_own, _drawn_here(atlas)))


def _drawn_here(atlas: Atlas) -> set[Path]:
    folders = atlas.maps, atlas.analysis, atlas.root / "pictures"
    paths = (path for folder in folders for path in folder.glob("**/*.png"))
    return {path for path in paths if PICTURE_PLACE in _texts(path)}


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
