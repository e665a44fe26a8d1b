"""Results go to stdout; progress and warnings to stderr. No text can steer the terminal."""

import json
import os
from typing import Any

from pydantic_core import to_jsonable_python
from rich.console import Console

from blind_earth.text import printable


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """The reader left, as `head` does. The work and its exit status do not depend on it."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


out = _Console(markup=False, highlight=False, emoji=False)
err = _Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(text: str = "") -> None:
    out.print(printable(text), soft_wrap=True)


def complain(text: str) -> None:
    err.print(printable(text), soft_wrap=True)


def say_json(value: Any) -> None:
    out.out(json.dumps(to_jsonable_python(value, inf_nan_mode="null"), indent=2))
