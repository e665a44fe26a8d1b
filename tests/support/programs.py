import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BLIND_EARTH = str(Path(sys.executable).with_name("blind-earth"))


def needs(present, reason):
    """Skip where a real program is absent, but never in CI."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def blind_earth(*arguments, cwd=None, env=None, timeout=300):
    """Run the installed command as a user would."""
    return subprocess.run(
        [BLIND_EARTH, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=timeout,
    )
