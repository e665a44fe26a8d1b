"""llama.cpp's server as a rival: the same weights, asked the same tokens."""

from __future__ import annotations

import contextlib
import json
import math
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from blind_earth.models.local.machine import cores

ROOT = Path(__file__).parents[1]
TOP = 200
"""The small model's "Water" is far down the list."""
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def find() -> str | None:
    return shutil.which("llama-server") or shutil.which(
        "llama-server", path=ROOT / ".tools/llama/bin"
    )


def convert(program: str, model: str, folder: Path) -> dict[str, Path]:
    """A SmolLM2 model as GGUF files, by their format."""
    files = {name: folder / f"{name}.gguf" for name in ("float32", "Q8_0")}
    for command in (
        [sys.executable, ROOT / "tools/smollm_to_gguf.py", model, files["float32"]],
        [Path(program).with_name("llama-quantize"), *files.values(), "Q8_0"],
    ):
        subprocess.run(command, check=True, capture_output=True)
    return files


@dataclass(frozen=True)
class Server:
    url: str
    slots: int

    def ask(self, prompts: list[list[int]], labels: list[list[int]]) -> list[float]:
        """The log-odds for each prompt, with every slot kept busy. A label is a list of tokens."""
        with ThreadPoolExecutor(2 * self.slots) as pool:
            return list(pool.map(lambda prompt: self._ask(prompt, labels), prompts))

    def _ask(self, prompt: list[int], labels: list[list[int]]) -> float:
        body = {"prompt": prompt, "n_predict": 1, "n_probs": TOP, "temperature": 0}
        with DIRECT.open(f"{self.url}/completion", json.dumps(body).encode(), 120) as reply:
            top = json.load(reply)["completion_probabilities"][0]["top_logprobs"]
        first, second = (
            sum(math.exp(entry["logprob"]) for entry in top if entry["id"] in label)
            for label in labels
        )
        return math.log(first / second)


@contextlib.contextmanager
def serve(program: str, gguf: Path, slots: int, flags: str) -> Iterator[Server]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    fixed = f"--host 127.0.0.1 --port {port} -t {cores()} -np {slots} -c {256 * slots} -cram 0"
    process = subprocess.Popen(
        [program, "-m", gguf, *fixed.split(), *flags.split()],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={name: value for name, value in os.environ.items() if "_NUM_THREADS" not in name},
    )
    try:
        server = Server(f"http://127.0.0.1:{port}", slots)
        while True:
            if process.poll() is not None:
                raise RuntimeError(f"llama-server ended with status {process.returncode}")
            with contextlib.suppress(OSError), DIRECT.open(f"{server.url}/health", timeout=5):
                break
            time.sleep(0.1)
        yield server
    finally:
        process.kill()
        process.wait()
