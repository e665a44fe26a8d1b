"""Results go to stdout; progress and warnings to stderr. No text can steer the terminal."""

import errno
import json
import os
from collections.abc import Iterable, Sequence
from itertools import starmap, zip_longest
from typing import Any

from pydantic_core import to_jsonable_python
from rich.cells import cell_len
from rich.console import Console

from blind_earth.text import one_line, printable


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """The reader left, as `head` does. The work and its exit status do not depend on it."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())

    def __exit__(self, *exception: Any) -> None:
        """Rich writes here. A terminal that was closed must not keep answers from being stored."""
        try:
            super().__exit__(*exception)
        except OSError as error:
            if error.errno != errno.EIO:
                raise
            self.on_broken_pipe()


out = _Console(markup=False, highlight=False, emoji=False)
err = _Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(text: str = "") -> None:
    out.print(printable(text), soft_wrap=True)


def complain(text: str) -> None:
    err.print(printable(text), soft_wrap=True)


def say_json(value: Any) -> None:
    out.out(json.dumps(to_jsonable_python(value, inf_nan_mode="null"), indent=2))


def say_table(header: Sequence[str], rows: Iterable[Sequence[str]], left: Sequence[int]) -> None:
    """The columns at the positions `left` are text; the others are figures.

    Nothing is cut or wrapped, so a pipe gets what a terminal does.
    """
    # Rich's own Table takes half a second for 200 rows.
    lines = [[one_line(cell) for cell in line] for line in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip_longest(*lines, fillvalue="")]

    def padded(at: int, cell: str) -> str:
        gap = " " * (widths[at] - cell_len(cell))
        return cell + gap if at in left else gap + cell

    say("\n".join("  ".join(starmap(padded, enumerate(line))).rstrip() for line in lines))
