"""Figures of the maps that a user names. Nothing here writes a file."""

from __future__ import annotations

import os
import warnings
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from blind_earth.analysis.truth import Truth, chosen_truth
from blind_earth.errors import InputError, nearest
from blind_earth.notation import box_text
from blind_earth.series import Against
from blind_earth.views.captions import score_line
from blind_earth.views.contents import PICTURE_CELLS, Contents, Item
from blind_earth.views.definitions import DEBIASED, LOG_ODDS, PLAIN, STRETCHED, View, view_named
from blind_earth.views.difference import difference_of
from blind_earth.views.figures.charts import draw_chart
from blind_earth.views.figures.fonts import font_warning, missing_letters
from blind_earth.views.figures.maps import MapStyle, graticule_step
from blind_earth.views.figures.sheets import Panel, draw_sheet
from blind_earth.views.projections import EQUIRECTANGULAR, projection_named
from blind_earth.views.selection import Selection
from blind_earth.views.series import AXES, scope_of, series_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PANELS, MOST_COLUMNS = 60, 12


def plot(
    *maps: Any,
    view: str = PLAIN.name,
    columns: int | None = None,
    with_truth: bool = False,
    difference: bool = False,
    projection: str = EQUIRECTANGULAR.name,
    coastline: bool = False,
    graticule: bool = False,
    scores: bool = False,
    against: str | None = None,
    title: str | None = None,
    truth: str | os.PathLike[str] | None = None,
    lakes_as_water: bool = False,
    ice_as_land: bool = False,
    majority: bool = False,
    natural_earth: bool = False,
) -> Figure:
    """Draw maps side by side in the order given, or chart their scores.

    >>> plot("atlas/maps/a.tif", "atlas/maps/b.tif", view="debiased").savefig("ladder.pdf")
    >>> plot("atlas", against="params")

    Parameters
    ----------
    maps
        Paths, names, atlases or xarray objects, as for `score`. They need not have been scored.
    view
        probability, debiased, log-odds, stretched, error, outcomes, mass or status.
    difference
        For two maps: add a panel of the second minus the first.
    projection
        equirectangular or equal-earth.
    against
        params or checkpoint: in place of the maps, a chart with a line for each group.
    truth, lakes_as_water, ice_as_land, majority, natural_earth
        As for `score`.

    Returns
    -------
    A matplotlib Figure, whose `axes` are the panels in order. `savefig` keeps text as text.
    """
    chosen = chosen_truth(
        truth,
        lakes_as_water=lakes_as_water,
        ice_as_land=ice_as_land,
        majority=majority,
        natural_earth=natural_earth,
    )
    look = MapStyle(coastline, graticule, projection_named(projection))
    sheet = _Sheet(view_named(view), look, columns, with_truth, difference, scores)
    if against is None:
        figure, notes = sheet.draw(Selection.of(maps, chosen, sheet.view, scores), title or "")
    elif against not in AXES:
        raise InputError(f"A chart cannot be against {against!r}. {nearest(against, AXES)}")
    elif replace(sheet, scores=False) != _Sheet():
        raise InputError(
            f"A chart against {against} shows no map, so it takes no view, columns, truth panel, "
            "difference, projection, coastline or graticule. Leave those out."
        )
    else:
        figure, notes = _chart(maps, chosen, against, title or "")
    if letters := missing_letters(figure):
        notes.append(font_warning(letters))
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return figure


@dataclass(frozen=True)
class _Sheet:
    view: View = PLAIN
    look: MapStyle = MapStyle()
    columns: int | None = None
    with_truth: bool = False
    difference: bool = False
    scores: bool = False

    def __post_init__(self) -> None:
        if self.columns is not None and self.columns not in range(1, MOST_COLUMNS + 1):
            raise InputError(f"A figure has 1 to {MOST_COLUMNS} columns, not {self.columns!r}.")

    def draw(self, selection: Selection, title: str) -> tuple[Figure, list[str]]:
        contents, notes = selection.contents, list[str]()
        if len(contents.maps) > MOST_PANELS:
            raise InputError(
                f"A figure shows up to {MOST_PANELS} maps, not {len(contents.maps)}. Name fewer."
            )
        panels = [self._panel(contents, item) for item in contents.maps]
        if self.difference:
            item, notes = difference_of(selection, self.view)
            read = (STRETCHED if self.view in (STRETCHED, LOG_ODDS) else PLAIN).read
            subtitle = " minus ".join(panel.title for panel in panels[::-1])
            panels.append(Panel(*read(item), item.title, subtitle=subtitle))
        for item in selection.truth_items() if self.with_truth else ():
            region = "" if item.raster.grid.is_global else box_text(item.raster.grid.bounds)
            subtitle = " · ".join(filter(None, [item.raster.tags.title, region]))
            # The maps' own legend serves it too.
            is_plain = self.view in (PLAIN, DEBIASED) and item.raster.tags.labels[0] == "Land"
            panels.append(Panel(*PLAIN.read(item), "Truth", "", subtitle, has_legend=not is_plain))
        foot = self._foot(selection, panels)
        # Five in a row would be too small for a page.
        columns = int(self.columns) if self.columns else 3 if len(panels) == 5 else None
        return draw_sheet(panels, self.look, columns, foot, title), notes

    def _panel(self, contents: Contents, item: Item) -> Panel:
        row = contents.scores.get(item.raster.name)
        line = score_line(row) if row else ""
        source = self.view.source_or_refuse(contents, item)
        return Panel(*self.view.read(source, PICTURE_CELLS), item.title, "", item.subtitle, line)

    def _foot(self, selection: Selection, panels: list[Panel]) -> list[str]:
        look, notes = self.look, [self.view.note]
        if used := set(selection.contents.truths.values()):
            notes += ["Scores are by area."] * self.scores
            notes += [f"Truth: {used.pop()}."] if len(used) == 1 else []
        notes += [f"{look.projection.title} projection."] * (look.projection != EQUIRECTANGULAR)
        if look.graticule:
            frames = (look.projection.frame(panel.surface.raster.grid) for panel in panels)
            steps = " or ".join(f"{step:g}°" for step in dict.fromkeys(map(graticule_step, frames)))
            notes.append(f"Lines every {steps}.")
        return notes


def _chart(
    maps: Any, chosen: Truth | None, against: Against, title: str
) -> tuple[Figure, list[str]]:
    contents = Selection.of(maps, chosen, PLAIN, with_scores=True).contents
    left_out: dict[str, list[str]] = {}
    usable = []
    for item in contents.maps:
        row = contents.scores[item.raster.name]
        if row[against] is None:
            reason = f"it has no `{against}`, which an experiment's model or `import` can be given"
        else:
            reason = row["unranked"] or ("its truth has one answer" if row["auc"] is None else "")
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
    return draw_chart(series, contents.scores, title), notes
