"""Tables as Markdown or LaTeX. Whatever a cell holds stays text."""

import re
import unicodedata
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
    escaped = latex_text if markup == "latex" else markdown_text
    header, *lines = ([escaped(cell) for cell in line] for line in (table.header, *table.lines))
    frame = pd.DataFrame(lines, columns=range(len(header)), dtype=object)
    sides = ["left" if at in table.left else "right" for at in range(len(header))]
    if markup == "latex":
        styled = frame.style.hide(axis="index").relabel_index(
            [_literal(one) for one in header], axis=1
        )
        columns = "".join(side[0] for side in sides)
        return styled.to_latex(
            column_format=columns, hrules=True, caption=escaped(table.foot) or None
        )
    text = frame.to_markdown(index=False, headers=header, colalign=sides, disable_numparse=True)
    return f"{text}\n" + f"\n{escaped(table.foot)}\n" * bool(table.foot)


def _literal(label: str) -> str:
    """pandas takes a label for a template."""
    return label.replace("{", "{{").replace("}", "}}")
