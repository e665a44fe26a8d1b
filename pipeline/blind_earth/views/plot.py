"""Figures of the maps that a user names. Nothing here writes a file."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from blind_earth.analysis.ranking import shape_of
from blind_earth.analysis.zone_rows import note_on_intervals
from blind_earth.analysis.zones import Zoning
from blind_earth.atlas.maps import Map
from blind_earth.errors import InputError, nearest
from blind_earth.geography.notation import box_text
from blind_earth.grid import Grid, checked_bounds
from blind_earth.spec.experiment import AnalysisSettings
from blind_earth.spec.series import Against
from blind_earth.views.captions import score_line, weighting
from blind_earth.views.coast import Bounds
from blind_earth.views.contents import PICTURE_CELLS, Item
from blind_earth.views.definitions import DEBIASED, LOG_ODDS, PLAIN, STRETCHED, View
from blind_earth.views.figures.charts import draw_chart
from blind_earth.views.figures.fonts import font_warning, missing_letters
from blind_earth.views.figures.maps import MapStyle, graticule_step
from blind_earth.views.figures.sheets import Panel, draw_sheet
from blind_earth.views.figures.style import DPI
from blind_earth.views.figures.zone_charts import draw_zone_chart
from blind_earth.views.projections import EQUIRECTANGULAR, projection_named
from blind_earth.views.selection import Selection, difference_of, selected
from blind_earth.views.series import AXES, scope_of, series_of
from blind_earth.views.zones import ZONES_VIEW, ZoneScores

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PANELS, MOST_COLUMNS = 60, 12
_MM = {"": 1, "mm": 1, "cm": 10, "in": 25.4, "pt": 25.4 / 72}
_NARROWEST_MM, _WIDEST_MM = 50, 600


def draw_figure(
    maps: Sequence[Map],
    settings: AnalysisSettings,
    *,
    view: str = PLAIN.name,
    label: str | None = None,
    columns: int | None = None,
    with_truth: bool = False,
    difference: bool = False,
    projection: str = EQUIRECTANGULAR.name,
    coastline: bool = False,
    graticule: bool = False,
    scores: bool = False,
    against: str | None = None,
    by: str | os.PathLike[str] | None = None,
    by_column: str | None = None,
    bins: int | None = None,
    title: str | None = None,
    width: float | str | None = None,
    bbox: Sequence[float] | str | None = None,
) -> tuple[Figure, list[str]]:
    """With warnings. `blind_earth.plot` explains the options."""
    look = MapStyle(coastline, graticule, projection_named(projection))
    sheet = _Sheet(look, columns, with_truth, difference, scores)
    pixels, box = None if width is None else _pixels(width), None if bbox is None else _box(bbox)
    if zoning := Zoning.of(by, by_column, bins):
        if (
            against
            or label
            or with_truth
            or difference
            or scores
            or view not in (PLAIN.name, ZONES_VIEW)
        ):
            raise InputError(
                "A figure by zone takes no --against, --label, --with-truth, --difference or "
                f"--scores, and no view but {ZONES_VIEW}. Leave those out."
            )
        if view != ZONES_VIEW and (sheet != _Sheet() or box):
            raise InputError(
                "A chart by zone shows no map, so it takes no columns, projection, box, coastline "
                f"or graticule. Leave those out, or shade the zones with --view {ZONES_VIEW}."
            )
        found = ZoneScores.of(Selection.of(maps, settings, [PLAIN], True, box=box), zoning)
        draw = sheet.draw_zones if view == ZONES_VIEW else _zone_chart
        figure, notes = draw(found, title or "", pixels), found.notes
    elif view == ZONES_VIEW:
        raise InputError(f"The view {ZONES_VIEW} needs zones. Name them, as with --by country.")
    elif against is None:
        chosen = selected(maps, settings, view, label, scores, with_truth, box)
        figure, notes = sheet.draw(*chosen, title or "", pixels)
    elif against not in AXES:
        raise InputError(f"A chart cannot be against {against!r}. {nearest(against, AXES)}")
    elif replace(sheet, scores=False) != _Sheet() or view != PLAIN.name or label or box:
        raise InputError(
            f"A chart against {against} shows no map, so it takes no view, columns, truth panel, "
            "difference, projection, box, coastline or graticule. Leave those out."
        )
    else:
        figure, notes = _chart(maps, settings, against, title or "", pixels)
    if letters := missing_letters(figure):
        notes.append(font_warning(letters))
    return figure, notes


def _pixels(width: float | str) -> int:
    match = re.fullmatch(r"(\d+\.?\d*) ?(|mm|cm|in|pt)", str(width).strip().lower())
    mm = float(match[1]) * _MM[match[2]] if match else 0
    if not _NARROWEST_MM <= mm <= _WIDEST_MM:
        raise InputError(
            f"{width!r} is no width from {_NARROWEST_MM} to {_WIDEST_MM} mm. Give millimetres, or "
            "a unit: 89, 8.9cm, 3.5in or 252pt."
        )
    return round(mm / 25.4 * DPI)


def _box(bbox: Sequence[float] | str) -> Bounds:
    try:
        edges = list(map(float, bbox.split(",") if isinstance(bbox, str) else bbox))
    except (TypeError, ValueError):
        raise InputError(
            f"The box {bbox!r} is not four numbers. Give west,south,east,north."
        ) from None
    return checked_bounds(edges)


@dataclass(frozen=True)
class _Sheet:
    look: MapStyle = MapStyle()
    columns: int | None = None
    with_truth: bool = False
    difference: bool = False
    scores: bool = False

    def __post_init__(self) -> None:
        if self.columns is not None and self.columns not in range(1, MOST_COLUMNS + 1):
            raise InputError(f"A figure has 1 to {MOST_COLUMNS} columns, not {self.columns!r}.")

    def draw(
        self, selection: Selection, views: list[View], title: str, width: int | None
    ) -> tuple[Figure, list[str]]:
        _check_panels(len(selection.maps) * len(views))
        panels, notes = list[Panel](), list[str]()
        for view in views:
            row, warned = self._row(selection, view, len(views) > 1)
            notes += warned
            heading = "As answered" if view is PLAIN else view.button or view.noun.capitalize()
            panels += [replace(one, group=heading * (len(views) > 1)) for one in row]
        # Five in a row would be too small for a page.
        usual = 3 if len(panels) == 5 else len(row) if len(views) > 1 and len(row) < 7 else None
        columns = int(self.columns) if self.columns else None if width else usual
        foot = self._foot(selection, views, panels)
        return draw_sheet(panels, self.look, columns, foot, title, width), notes

    def draw_zones(self, found: ZoneScores, title: str, width: int | None) -> Figure:
        _check_panels(len(found.rows))
        foot = [found.caption, *self._on_look(panels := found.panels())]
        return draw_sheet(panels, self.look, self.columns, foot, title, width)

    def _row(
        self, selection: Selection, view: View, is_one_of_several: bool
    ) -> tuple[list[Panel], list[str]]:
        contents, notes = selection.contents, list[str]()
        maps, is_debiased = (
            selection.having(view),
            view.name.startswith(DEBIASED.name) if is_one_of_several else None,
        )
        if lacking := [item.title for item in contents.maps if item not in maps]:
            notes.append(f"Left out, as it has no {view.noun}: {', '.join(lacking)}.")
        panels = [self._panel(selection, item, view, is_debiased) for item in maps]
        if self.difference:
            item, unlike = difference_of(selection, view)
            notes += unlike
            read = (STRETCHED if view in (STRETCHED, LOG_ODDS) else PLAIN).read
            panels.append(Panel(*read(item), item.title, subtitle=item.subtitle))
        panels += [_truth_panel(selection, item, view) for item in contents.shared_layers]
        return panels, notes

    def _panel(
        self, selection: Selection, item: Item, view: View, is_debiased: bool | None
    ) -> Panel:
        row = selection.contents.scores.get(item.raster.name)
        line = score_line(row, is_debiased) if row else ""
        read = view.read(selection.source(view, item), PICTURE_CELLS, selection.contents)
        return Panel(*read, item.title, "", item.subtitle, line)

    def _foot(self, selection: Selection, views: list[View], panels: list[Panel]) -> list[str]:
        maps = selection.contents.maps
        notes = [
            view.words(one.raster.answer_kind).note
            for view in views
            for one in selection.having(view)
        ]
        shown = {truth.description for truth in selection.truths if self.with_truth}
        if used := shown | set(selection.contents.truths.values()):
            whole = " of the whole maps" * bool(maps[0].box)
            weights = dict.fromkeys(weighting(row) for row in selection.contents.scores.values())
            notes += [f"Scores{whole} are {' or '.join(weights)}."] * self.scores
            notes += [f"Truth: {used.pop()}."] if len(used) == 1 else []
        return notes + self._on_look(panels)

    def _on_look(self, panels: list[Panel]) -> list[str]:
        look = self.look
        notes = [f"{look.projection.title} projection."] * (look.projection != EQUIRECTANGULAR)
        if look.graticule:
            frames = (look.projection.frame(panel.surface) for panel in panels)
            steps = " or ".join(f"{step:g}°" for step in dict.fromkeys(map(graticule_step, frames)))
            notes.append(f"Lines every {steps}.")
        return notes


def _check_panels(count: int) -> None:
    if count > MOST_PANELS:
        raise InputError(f"A figure shows up to {MOST_PANELS} maps, not {count}. Name fewer.")


def _zone_chart(found: ZoneScores, title: str, width: int | None) -> Figure:
    maps = [(item.title, own) for item, own in found.rows.items()]
    lacking = note_on_intervals(found.rows.values(), *found.measures[:2])
    note = f"{found.caption} Lines are 95% intervals. {lacking}".strip()
    return draw_zone_chart(maps, found.measures, found.zones.is_ordered, note, title, width)


def _truth_panel(selection: Selection, item: Item, view: View) -> Panel:
    grid, tags = item.raster.grid, item.raster.tags
    has_classes = bool(tags.answer_kind.colour_key().classes)
    # The foot names a truth that all the maps share, and that of many labels has a long name.
    source = "" if has_classes and len(set(selection.truths)) == 1 else tags.title
    is_box = isinstance(grid, Grid) and not (grid.is_global or item.box)
    subtitle = " · ".join(filter(None, [source, box_text(grid.bounds) * is_box]))
    shares_legend = view in (PLAIN, DEBIASED) and (has_classes or tags.labels[:1] == ("Land",))
    read = PLAIN.read(item, PICTURE_CELLS, selection.contents)
    return Panel(*read, "Truth", "", subtitle, has_legend=not shares_legend)


def _chart(
    maps: Sequence[Map], settings: AnalysisSettings, against: Against, title: str, width: int | None
) -> tuple[Figure, list[str]]:
    contents = Selection.of(maps, settings, [PLAIN], with_scores=True).contents
    left_out: dict[str, list[str]] = {}
    usable = []
    for item in contents.maps:
        row = contents.scores[item.raster.name]
        if row[against] is None:
            reason = f"it has no `{against}`, which an experiment's model or `import` can be given"
        else:
            reason = row["unranked"] or (
                "its truth has one answer" if shape_of(row) is None else ""
            )
        if reason:
            left_out.setdefault(reason, []).append(item.title)
        else:
            usable.append(item)
    scopes = [scope_of(contents, item) for item in usable]
    for item, scope in list(zip(usable, scopes, strict=True)):
        if scope != max(scopes, key=scopes.count):
            left_out.setdefault("it has another truth, region or label", []).append(item.title)
            usable.remove(item)
    notes = [f"Left out, as {why}: {', '.join(titles)}." for why, titles in left_out.items()]
    if not usable:
        raise InputError(" ".join([f"No map can be charted against {against}.", *notes]))
    series = series_of(replace(contents, maps=usable), against)
    notes += [
        f"The maps of {one.title} were not all asked alike, which may bend its line."
        for one in series
        if any(one.departures)
    ]
    return draw_chart(series, contents.scores, title, width), notes
