"""llama.cpp's real server on loopback, with a SmolLM2 checkpoint in float32."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from filelock import FileLock

from benchmarks import llama_server
from tests.support.programs import ROOT, needs


def gguf_of(repo):
    """Converted once, and kept."""
    path = ROOT / ".tools" / f"{repo.partition('/')[2]}.gguf"
    path.parent.mkdir(exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            partial = path.with_suffix(".partial")
            command = [sys.executable, ROOT / "tools/smollm_to_gguf.py", repo, partial]
            done = subprocess.run(command, capture_output=True, text=True)
            needs(done.returncode == 0, f"{repo} could not be converted: {done.stderr[-500:]}")
            partial.rename(path)
    return path


@contextmanager
def llama(repo, slots=2):
    """The server's base URL."""
    program = llama_server.find()
    needs(program, "llama-server is neither on PATH nor in .tools/llama/bin")
    # Flash attention and the default cache work in 16 bits, which moves P(Land) by up to 0.004.
    flags = "-fa off -ctk f32 -ctv f32 -t 1"
    gguf = gguf_of(repo)
    with ExitStack() as stack:
        # Its BLAS threads would spin for minutes on a busy machine.
        with patch.dict(os.environ, OMP_THREAD_LIMIT="1"):
            server = stack.enter_context(llama_server.serve(program, gguf, slots, flags))
        yield f"{server.url}/v1"
