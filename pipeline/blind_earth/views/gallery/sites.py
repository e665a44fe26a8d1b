"""Where a map's cells or places lie, and what was asked there, for the gallery's script."""

import math
from typing import Any

import numpy as np

from blind_earth.geography.notation import NOTATIONS
from blind_earth.grid import MICRO, Floats
from blind_earth.places import Layout, Places
from blind_earth.spec.question import PLACEHOLDER, Question
from blind_earth.views.coast import Bounds, coast_within, is_region
from blind_earth.views.gallery.pool import Pool
from blind_earth.views.surface import Surface, picks

_USUAL = "hemisphere"
_STEP_OF_PLACES = 0.002
"""In degrees. The viewer zooms no closer than on a grid of this step."""


class SiteWriter:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._written: dict[tuple[Layout, int, str], str] = {}

    def of(self, surface: Surface) -> dict[str, Any]:
        raster, grid = surface.raster, surface.raster.grid
        question, bands = raster.tags.question, raster.answer_kind.position_bands
        found: dict[str, Any] = {
            "bounds": surface.bounds,
            "stride": surface.stride,
            "places": self._coordinates(surface, _USUAL),
            "prompt": question and self._prompt(surface, question),
            "coast": self.coast(surface.bounds, True) if is_region(surface.bounds) else None,
        }
        if not isinstance(grid, Places):
            rows, cols = surface.values.shape
            return found | {"step": grid.step * surface.stride, "rows": rows, "cols": cols}
        if bands and raster.bands[0] in bands:
            # Further decimals would only show how a float is rounded.
            lon, lat = surface.positions.round(4).T
            found["answers"] = self._texts(lat, lon, _USUAL)
        return found | {
            "step": _STEP_OF_PLACES,
            "dots": self.dots(np.column_stack([grid.lon, grid.lat]) / MICRO),
            "names": self._pool.json(grid.texts.tolist()),
        }

    def dots(self, lon_lat: Floats) -> list[str]:
        """Latitudes, then longitudes."""
        return [self._pool.floats(one) for one in lon_lat.T[::-1]]

    def coast(self, bounds: Bounds, fine: bool) -> str:
        """Longitude and latitude in turn, with NaN after each line."""
        lifted = np.full((1, 2), np.nan)
        lines = [part for line in coast_within(bounds, fine) for part in (line, lifted)]
        return self._pool.floats(np.concatenate([lifted, *lines]))

    def _coordinates(self, surface: Surface, notation: str) -> str:
        """Each row's latitude and each column's longitude. A place is both a row and a column."""
        grid = surface.raster.grid
        if (key := (grid, surface.stride, notation)) not in self._written:
            if isinstance(grid, Places):
                lat, lon = grid.lat / MICRO, grid.lon / MICRO
            else:
                rows, cols = (picks(length, surface.stride) for length in grid.shape)
                lat, lon = grid.lats[rows], grid.lons[cols]
            self._written[key] = self._texts(lat, lon, notation)
        return self._written[key]

    def _texts(self, lat: Floats, lon: Floats, notation: str) -> str:
        """The script writes no coordinate, so that a prompt is shown as it was sent."""
        write = NOTATIONS[notation].write
        lats = ["" if math.isnan(one) else write(one, 0)["lat"] for one in lat.tolist()]
        lons = ["" if math.isnan(one) else write(0, one)["lon"] for one in lon.tolist()]
        return self._pool.json({"lat": lats, "lon": lons})

    def _prompt(self, surface: Surface, question: Question) -> dict[str, Any]:
        """Text at the even places of `parts`, and 'lat', 'lon' or 'place' at the odd ones."""
        pair = "{lon}, {lat}" if NOTATIONS[question.notation].longitude_first else "{lat}, {lon}"
        parts = PLACEHOLDER.split(question.template.replace("{coordinates}", pair))
        point = 0, 0, "\0"
        before, _, after = question.text(*point).rpartition(question.asked_at(*point))
        parts[0], parts[-1] = before + parts[0], parts[-1] + after
        notation = question.notation if question.gives_coordinates else _USUAL
        return {
            "parts": parts,
            "system": None if question.form == "completion" else question.system,
            "places": self._coordinates(surface, notation),
        }
