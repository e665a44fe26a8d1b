"""A sheet of pixels with text and lines on it.

This drives matplotlib's renderer without a figure. Cells are then copied, never resampled; text
is never read as mathematics; and no style of the user's applies.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.ft2font import FT2Font
from matplotlib.path import Path as Outline
from matplotlib.transforms import Affine2D
from numpy.typing import NDArray

from blind_earth.grid import Floats

INK, MUTED, RULE = "#1b2430", "#5b6673", "#c4cad2"
_FAMILY = "DejaVu Sans"
_POINT = 72
"""Dots per inch at which a point is a pixel."""


class Canvas:
    """White at first. Places are pixels from the top left; text sits on its baseline."""

    def __init__(self, width: int, height: int) -> None:
        self._renderer = _renderer(width, height)
        self.pixels: NDArray[np.uint8] = np.asarray(self._renderer.buffer_rgba())
        self.pixels[:] = 255
        self.missing: set[str] = set()
        """The characters that no installed font could draw."""

    def paste(self, x: int, y: int, pixels: NDArray[np.uint8]) -> None:
        height, width = pixels.shape[:2]
        self.pixels[y : y + height, x : x + width] = pixels

    def box(self, x: int, y: int, width: int, height: int, colour: str) -> None:
        self.pixels[y : y + height, x : x + width, :3] = list(bytes.fromhex(colour[1:]))

    def text(
        self, x: float, y: float, text: str, size: int, colour: str = INK, bold: bool = False
    ) -> None:
        self.missing.update(letter for letter in text if _family_for(letter) is None)
        if text.strip():
            with warnings.catch_warnings(action="ignore"):
                self._renderer.draw_text(self._pen(colour), x, y, text, _font(text, size, bold), 0)

    def lines(self, lines: Sequence[Floats], colour: str, width: float) -> None:
        if lines:
            pen = self._pen(colour)
            pen.set_linewidth(width)
            pen.set_joinstyle("round")
            pen.set_snap(False)
            outline = Outline.make_compound_path(*map(Outline, lines))
            self._renderer.draw_path(
                pen, outline, Affine2D().scale(1, -1).translate(0, len(self.pixels))
            )

    def _pen(self, colour: str) -> Any:
        pen = self._renderer.new_gc()
        pen.set_foreground(colour)
        return pen


@lru_cache(1024)
def text_width(text: str, size: int, bold: bool = False) -> float:
    if not text:
        return 0
    with warnings.catch_warnings(action="ignore"):
        return float(
            _renderer(1, 1).get_text_width_height_descent(text, _font(text, size, bold), False)[0]
        )


def wrapped(text: str, width: float, size: int, limit: int, bold: bool = False) -> list[str]:
    """Break at spaces, or anywhere in a script without them. The last line may end in dots."""
    lines: list[str] = []
    rest = text[:400]
    while rest and len(lines) < limit:
        last, end = len(lines) == limit - 1, len(rest)
        if (whole := text_width(rest, size, bold)) <= width:
            return [*lines, rest]
        end = min(end - 1, int(end * width / whole) + 4)
        while end > 1 and text_width(rest[:end] + "…" * last, size, bold) > width:
            end -= 1
        if not last and (space := rest.rfind(" ", 0, end + 1)) > 0:
            end = space
        lines.append(rest[: max(end, 1)] + "…" * last)
        rest = rest[max(end, 1) :].lstrip()
    return lines


def _renderer(width: int, height: int) -> Any:
    return RendererAgg(width, height, _POINT)  # type: ignore[no-untyped-call]


def _font(text: str, size: int, bold: bool) -> font_manager.FontProperties:
    others = sorted({_family_for(letter) or _FAMILY for letter in text} - {_FAMILY})
    # A font for another script may have no bold face.
    weight = "bold" if bold and not others else "normal"
    return font_manager.FontProperties(
        [_FAMILY, *others], "normal", "normal", weight, "normal", size
    )


@cache
def _family_for(letter: str) -> str | None:
    own = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    if _face(str(own)).get_char_index(ord(letter)):
        return _FAMILY
    for path in _system_fonts():
        try:
            face = _face(path)
            if face.scalable and face.get_char_index(ord(letter)):
                return _registered(path)
        except (OSError, RuntimeError, NotImplementedError):
            continue
    return None


@cache
def _system_fonts() -> list[str]:
    """Asked afresh, as matplotlib's own list misses fonts that were installed after it."""
    fonts = [path for path in font_manager.findSystemFonts() if "LastResort" not in path]
    return sorted(fonts, key=lambda path: ("Sans" not in path, "Regular" not in path, path))


@cache
def _registered(path: str) -> str:
    font_manager.fontManager.addfont(path)
    return _face(path).family_name


@lru_cache(32)
def _face(path: str) -> FT2Font:
    return FT2Font(path)
