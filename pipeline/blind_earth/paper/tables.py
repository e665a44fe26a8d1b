"""Tables as Markdown or LaTeX. Whatever a cell holds stays text."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Literal

import pandas as pd

from blind_earth.scoring.rows import TextTable
from blind_earth.text import one_line

Markup = Literal["markdown", "latex"]

_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    # After a row's end, these two would be read as its options.
    **{sign: f"{{{sign}}}" for sign in "[*"},
    **{
        sign: f"\\text{name}{{}}"
        for sign, name in zip(
            "\\~^<>|",
            ("backslash", "asciitilde", "asciicircum", "less", "greater", "bar"),
            strict=True,
        )
    },
}
_IN_EVERY_ENGINE = re.compile(
    "[ -~°·±×µ–—‘’“”…ßæÆøØœŒłŁ]|[a-zA-Z][\u0300-\u0304\u0307\u0308\u030a\u030c\u0327]"
)
_MOST_LINES = 40
_SIZES = {"small": 0.93, "footnotesize": 0.85, "scriptsize": 0.8}
"""With the width of their letters, as a share of the usual."""
_TEXT_WIDTH, _GAP = 345, 6
"""In points, in LaTeX's class article."""


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", one_line(text))


def latex_text(text: str) -> str:
    """pandas' own escaping leaves brackets, and the letters at which pdfLaTeX stops."""
    return "".join(
        _LATEX.get(one) or _letter(one) for one in unicodedata.normalize("NFC", one_line(text))
    )


def _letter(letter: str) -> str:
    is_latin = letter < "\u0180" or not letter.isalpha()
    if is_latin and _IN_EVERY_ENGINE.fullmatch(unicodedata.normalize("NFD", letter)):
        return letter
    # XeLaTeX and LuaLaTeX set it, and pdfLaTeX shows its number.
    return f"\\ifdefined\\Umathchar {letter}\\else{{[}}U+{ord(letter):04X}]\\fi{{}}"


def marked_up(table: TextTable, markup: Markup) -> str:
    """With its foot as a caption. LaTeX needs the package booktabs."""
    sides = ["left" if at in table.left else "right" for at in range(len(table.header))]
    if markup == "latex":
        return _latex(table, [side[0] for side in sides])
    header, *lines = (list(map(markdown_text, line)) for line in (table.header, *table.lines))
    frame = pd.DataFrame(lines, columns=range(len(header)), dtype=object)
    text = frame.to_markdown(index=False, headers=header, colalign=sides, disable_numparse=True)
    return f"{text}\n" + f"\n{markdown_text(table.foot)}\n" * bool(table.foot)


def _latex(table: TextTable, sides: list[str]) -> str:
    """A long table becomes several, as a float cannot break over pages."""
    cells = [[[cell] for cell in line] for line in (table.header, *table.lines)]
    if not _size(cells):
        columns = map(_narrowed, zip(table.header, *table.lines, strict=True))
        cells = list(map(list, zip(*columns, strict=True)))
    header, *lines = (list(map(_stacked, line, sides)) for line in cells)
    height = max((len(cell) for line in cells[1:] for cell in line), default=1)
    count, parts = max(1, -(-len(lines) // (_MOST_LINES // height))), []
    commands = {_size(cells) or "tiny": "", "setlength": rf"{{\tabcolsep}}{{{_GAP // 2}pt}}"}
    for at in range(count):
        own = lines[len(lines) * at // count : len(lines) * (at + 1) // count]
        styled = pd.DataFrame(own, columns=range(len(header)), dtype=object).style
        styled.hide(axis="index").relabel_index(list(map(_literal, header)), axis=1)
        styled.set_table_styles(
            [{"selector": name, "props": [("", rest)]} for name, rest in commands.items()]
        )
        caption = f"Part {at + 1} of {count}. " * (count > 1) + latex_text(table.foot)
        parts.append(
            styled.to_latex(
                column_format=f"@{{}}{''.join(sides)}@{{}}",
                position="htbp",
                position_float="centering",
                hrules=True,
                caption=caption.strip() or None,
            )
        )
    # LaTeX holds back only so many floats.
    return "\\clearpage\n".join(parts)


def _size(cells: list[list[list[str]]]) -> str | None:
    """The largest type in which they are likely to fit. Each cell is a list of lines."""
    columns = list(zip(*cells, strict=True))
    width = sum(max(_width(text) for cell in one for text in cell) for one in columns)
    room = _TEXT_WIDTH - _GAP * (len(columns) - 1)
    return next((one for one in _SIZES if width * _SIZES[one] <= room), None)


def _width(text: str) -> float:
    """Roughly, in points of Computer Modern at the usual size."""
    return sum(
        3.4 if one in " .,:()-fijlrt" else 7.8 if one.isupper() or one in "%mw" else 5.1
        for one in text
    )


def _narrowed(column: Sequence[str]) -> list[list[str]]:
    """With only those cells on two lines that would make it wider."""
    least = max(_width(half) for text in column for half in _halves(text))
    return [_halves(text) if _width(text) > least else [text] for text in column]


def _halves(text: str) -> list[str]:
    """A figure goes over its interval, and other text breaks near its middle."""
    spaces = [one.start() for one in re.finditer(r" (?=\()" if " (" in text else " ", text)]
    if not spaces:
        return [text]
    at = min(spaces, key=lambda one: abs(2 * one - len(text)))
    return [text[:at], text[at + 1 :]]


def _stacked(lines: list[str], side: str) -> str:
    text = r"\\".join(map(latex_text, lines))
    return rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}" if lines[1:] else text


def _literal(label: str) -> str:
    """pandas takes a label for a template."""
    return label.replace("{", "{{").replace("}", "}}")
