"""Starting real programs, and watching what they leave behind."""

import os
import signal
import socket
import subprocess
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.programs import BLIND_EARTH

BIN = Path(BLIND_EARTH).parent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, seconds=180, every=0.02):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{condition} never held"
        time.sleep(every)
    return value


@contextmanager
def started(*command, cwd, env=None):
    """A process in a group of its own. Its `survivors()` lists it and all that it started."""
    mark = uuid.uuid4().hex
    log = Path(cwd) / f"{mark}.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [str(part) for part in command],
            cwd=cwd,
            env={**os.environ, **(env or {}), "STARTED_BY_TEST": mark},
            stdout=output,
            stderr=output,
            start_new_session=True,
            # A shell's background job ignores Ctrl-C, and would pass that on.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def survivors():
        found = []
        for other in psutil.process_iter():
            with suppress(psutil.Error):
                if other.environ().get("STARTED_BY_TEST") == mark:
                    found.append(other)
        return found

    process.survivors, process.output = survivors, log.read_text
    try:
        yield process
    finally:
        for survivor in survivors():
            with suppress(psutil.Error):
                survivor.kill()
        process.wait()


def files_holding(secret, *folders):
    files = [path for folder in folders for path in Path(folder).rglob("*") if path.is_file()]
    assert files
    return [path for path in files if secret.encode() in path.read_bytes()]
