"""Finding fonts for text in any script, and fitting that text to a width in points."""

from bisect import bisect
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

from matplotlib import font_manager
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

_FAMILY = "DejaVu Sans"


def font_for(text: str, size: int, bold: bool = False) -> font_manager.FontProperties:
    """matplotlib falls back only on the families that it is given, so name those that it needs."""
    others = sorted({_family_for(letter) or _FAMILY for letter in text} - {_FAMILY})
    # A font for another script may have no bold face.
    weight = "bold" if bold and not others else "normal"
    return font_manager.FontProperties(family=[_FAMILY, *others], weight=weight, size=size)


def missing_letters(figure: Figure) -> set[str]:
    """The figure's characters that no installed font can draw."""
    letters = {letter for text in figure.findobj(Text) for letter in text.get_text()}
    return {letter for letter in letters if _family_for(letter) is None}


@lru_cache(1024)
def text_width(text: str, size: int, bold: bool = False) -> float:
    renderer: Any = RendererAgg(1, 1, 72)  # type: ignore[no-untyped-call]
    return float(renderer.get_text_width_height_descent(text, font_for(text, size, bold), False)[0])


def wrap(text: str, width: float, size: int, limit: int = 1, bold: bool = False) -> list[str]:
    """At most `limit` lines, of which the last may end in dots.

    matplotlib's own wrapping knows only the figure's edge, and cannot break a text without spaces.
    """
    text, dots = text[:400], "…" if limit == 1 else ""
    if not text or text_width(text, size, bold) <= width:
        return [text] if text else []
    ends = range(2, len(text))
    end = 1 + bisect(ends, width, key=lambda end: text_width(text[:end] + dots, size, bold))
    if dots:
        return [text[:end] + dots]
    end = space if (space := text.rfind(" ", 0, end + 1)) > 0 else end
    return [text[:end], *wrap(text[end:].lstrip(), width, size, limit - 1, bold)]


@cache
def _family_for(letter: str) -> str | None:
    own = font_manager.findfont(font_manager.FontProperties(family=[_FAMILY]))
    if font_manager.get_font(own).get_char_index(ord(letter)):
        return _FAMILY
    for path in _system_fonts():
        with suppress(OSError, RuntimeError):
            face = font_manager.get_font(path)
            if face.scalable and face.get_char_index(ord(letter)):
                if all(font.fname != path for font in font_manager.fontManager.ttflist):
                    font_manager.fontManager.addfont(path)
                return face.family_name
    return None


@cache
def _system_fonts() -> list[str]:
    """Asked afresh, as matplotlib's own list misses fonts that were installed after it."""
    fonts = [path for path in font_manager.findSystemFonts() if "LastResort" not in path]
    return sorted(fonts, key=lambda path: ("Sans" not in path, "Regular" not in path, path))
