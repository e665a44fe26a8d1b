"""Running in a locale that knows only ASCII, as some batch systems and containers have."""

import os
import sys


def restart_in_utf8_mode() -> None:
    """There, Python turns other letters of paths and arguments into text that no library takes."""
    if sys.getfilesystemencoding() != "ascii" or os.environ.get("PYTHONUTF8") == "1":
        return
    # The terminal still gets only what it can show.
    variables = {"PYTHONIOENCODING": "ascii:replace", **os.environ, "PYTHONUTF8": "1"}
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], variables)
