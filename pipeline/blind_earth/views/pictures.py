"""Which pictures an atlas has, and what each shows."""

from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from blind_earth.analysis.ranking import shape_of, why_unranked
from blind_earth.analysis.score import score_map
from blind_earth.analysis.truths import truths_of
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.marks import PICTURE_PLACE
from blind_earth.atlas.own_files import free_path, is_free, is_own
from blind_earth.atlas.titles import numbered
from blind_earth.progress import Progress
from blind_earth.scoring.rows import ScoreRow
from blind_earth.scoring.truth import TRUTH_ROLES
from blind_earth.spec.experiment import AnalysisSettings
from blind_earth.text import slug
from blind_earth.views.captions import origin
from blind_earth.views.colours import Scale
from blind_earth.views.contents import PICTURE_CELLS, Contents, Item
from blind_earth.views.definitions import PLAIN, STRETCHED, VIEWS, View
from blind_earth.views.picture_files import (
    COASTLINE,
    SHOWS,
    Job,
    Strips,
    digest_of,
    draw_and_save,
    drawn_meanwhile,
    texts_of,
)
from blind_earth.views.series import AXES, Series, scope_of, series_of

_SHEET_LIMIT = 60
_SERIES = Path("pictures", "series")

_Picture = tuple[list[object], Callable[[], Strips]]
"""All that it shows, as far as that is known without reading cells, and its parts."""


def sheet_path(atlas: Atlas, view: View = PLAIN, page: int = 1) -> Path:
    ending = ("" if view is PLAIN else f"-{view.name}") + (f"-{page}" if page > 1 else "")
    return free_path(atlas.root / "pictures" / f"contact-sheet{ending}.png")


def had_coastline(atlas: Atlas) -> bool:
    return texts_of(sheet_path(atlas), verify=False).get(COASTLINE) == "True"


def charts(atlas: Atlas) -> list[Path]:
    """The analysis's pictures that are not the report's own."""
    paths = sorted(atlas.analysis.glob("**/[!.]*.png"))
    return [path for path in paths if (texts := texts_of(path)) and SHOWS not in texts]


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
    return {
        atlas.root / _SERIES / f"{slug(name)}.png": lines
        for name, lines in zip(names, charts.values(), strict=True)
    }


@contextmanager
def writing_pictures(
    atlas: Atlas, contents: Contents, coastline: bool, progress: Progress, warnings: list[str]
) -> Iterator[list[Path]]:
    """Yields those that are new or changed. Only the charts are there before the block ends."""
    wanted = _wanted(atlas, contents, coastline)
    kept = [path for path in wanted if not is_free(path)]
    for path in (*kept, *charts(atlas)):
        wanted.pop(path, None)

    jobs: dict[Path, Job] = {}
    # Those of many maps first, as they take longest.
    for path, (shown, strips) in sorted(wanted.items(), key=lambda one: -len(one[1][0])):
        if texts_of(path, verify=False).get(SHOWS) != (shows := digest_of(shown, coastline)):
            texts = {SHOWS: shows, COASTLINE: str(coastline), PICTURE_PLACE: _place(atlas, path)}
            jobs[path] = Job(path.absolute(), strips, texts)
    for outdated in own_pictures(atlas, but=wanted):
        outdated.unlink()
        if outdated.parent.parent == atlas.root / "pictures":
            with suppress(OSError):
                outdated.parent.rmdir()
    first = [job for path, job in jobs.items() if path.parent == atlas.root / _SERIES]
    letters = set[str]()
    with drawn_meanwhile([job for job in jobs.values() if job not in first], letters, progress):
        letters.update(*map(draw_and_save, progress.through(first, len(first), "Drawing charts")))
        yield list(jobs)
    if letters:
        from blind_earth.views.figures.fonts import font_warning

        warnings.append(font_warning(letters))
    warnings += [f"{path} is not as Blind Earth drew it, so it is kept." for path in kept]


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


def _picture(item: Item, coastline: bool) -> Strips:
    from blind_earth.views.figures.maps import MapStyle
    from blind_earth.views.figures.sheets import Panel, draw_picture

    panel = Panel(*PLAIN.read(item, PICTURE_CELLS), item.title, subtitle=origin(item))
    notes = [] if item.raster.tags.role else [PLAIN.words(item.raster.answer_kind).note]
    return [(None, partial(draw_picture, panel, MapStyle(coastline), notes))]


def _sheet(
    maps: list[tuple[Item, Item]], truth: list[Item], view: View, among: Contents, coastline: bool
) -> Strips:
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


def _chart(lines: list[Series], scores: dict[str, ScoreRow]) -> Strips:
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


def own_pictures(atlas: Atlas, but: Container[Path] = ()) -> list[Path]:
    """Those that the report drew. One that a user made, copied or renamed is not among them."""
    folders = atlas.maps, atlas.analysis, atlas.root / "pictures"
    paths = (path for folder in folders for path in folder.glob("**/*.png") if path not in but)
    return sorted(path for path in paths if PICTURE_PLACE in texts_of(path) and is_own(path))


def _place(atlas: Atlas, path: Path) -> str:
    return path.relative_to(atlas.root).as_posix()
