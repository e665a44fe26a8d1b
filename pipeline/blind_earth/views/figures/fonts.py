"""Finding fonts for text in any script, and fitting that text to a width in pixels."""

from bisect import bisect
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

from matplotlib import font_manager
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

from blind_earth.views.figures.style import DPI, PIXEL

_FAMILY = "DejaVu Sans"
_LONGEST, _TAIL = 400, 12


def font_for(text: str, size: int, bold: bool = False) -> font_manager.FontProperties:
    """matplotlib falls back only on the families that it is given, so name those that it needs."""
    others = sorted({_family_for(letter) or _FAMILY for letter in text} - {_FAMILY})
    # A font for another script may have no bold face.
    weight = "bold" if bold and not others else "normal"
    return font_manager.FontProperties(family=[_FAMILY, *others], weight=weight, size=size * PIXEL)


def font_warning(letters: set[str]) -> str:
    return (
        f"No installed font has {' '.join(sorted(letters)[:8])}, so the pictures show boxes there. "
        "Install one that has, such as Noto Sans for that script, and run the command again."
    )


def missing_letters(figure: Figure) -> set[str]:
    """The figure's characters that no installed font can draw."""
    # Not the axes as a whole, which would make their ticks to be searched.
    parts = [*figure.artists, *figure.legends, *figure.texts]
    parts += [text for axes in figure.axes for text in axes.texts]
    letters = {
        letter for part in parts for text in part.findobj(Text) for letter in text.get_text()
    }
    return {letter for letter in letters if _family_for(letter) is None}


@lru_cache(4096)
def text_width(text: str, size: int, bold: bool = False) -> float:
    renderer: Any = RendererAgg(1, 1, DPI)  # type: ignore[no-untyped-call]
    return float(renderer.get_text_width_height_descent(text, font_for(text, size, bold), False)[0])


def wrap(text: str, width: float, size: int, limit: int = 1, bold: bool = False) -> list[str]:
    """At most `limit` lines. The last may lose its middle, as titles often differ at the end.

    matplotlib's own wrapping knows only the figure's edge, and cannot break a text without spaces.
    """
    text = text if len(text) <= _LONGEST else f"{text[: _LONGEST - _TAIL]}…{text[-_TAIL:]}"
    if not text or text_width(text, size, bold) <= width:
        return [text] if text else []
    tail = f"…{text[-min(_TAIL, int(width / size / 2) + 1) :]}" if limit == 1 else ""
    ends = range(2, len(text))
    end = 1 + bisect(ends, width, key=lambda end: text_width(text[:end] + tail, size, bold))
    if tail:
        return [text[:end] + tail]
    if (part := text.rfind(" · ", 0, end + 1)) > end / 3:
        return [text[:part], *wrap(text[part + 3 :], width, size, limit - 1, bold)]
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
