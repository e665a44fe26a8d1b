"""The local engine against transformers and llama-server, on rows of the 2° globe.

    python -m benchmarks.engine [--rounds 5]

All three run SmolLM2-135M-Instruct in float32 on all cores, in turns, and medians are compared.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForCausalLM

from benchmarks import llama_server
from benchmarks.bare_engine import MODEL, Processes, ask, processes, row, settled, spread_rows
from blind_earth.models.local.engine.passes import CPU_TOKENS
from blind_earth.models.local.engine.tree import Tree
from blind_earth.models.local.labels import find_labels
from blind_earth.models.local.machine import cores, keep_freed_memory
from blind_earth.models.local.prompts import Prompts
from blind_earth.question import Question

CHAT = Question()
EIGHT_EXAMPLES = Question(form="completion")
NO_EXAMPLES = Question(form="completion", examples=())
PLAIN_CELLS, SERVER_CELLS = 12, 64
SERVER_SETTINGS = ((8, ""), (8, "--kv-unified"), (32, ""), (32, "--kv-unified"))
"""Slots and flags to choose among. One slot, and attention other than flash, are far slower."""


class Rivals:
    def __init__(self) -> None:
        method, pins = settled(CHAT)
        checkpoint = MODEL.checkpoint(method, pins)
        self.prompts = Prompts(checkpoint.tokenizer(), pins.question)
        self.labels = find_labels(self.prompts)
        folder = checkpoint.model.fetch(checkpoint.commit, weights=True)
        self.network = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        torch.set_num_threads(cores())

    @torch.inference_mode()
    def one_at_a_time(self, prompts: list[list[int]]) -> list[float]:
        found = []
        for prompt in prompts:
            logits = self.network(torch.tensor([prompt]), use_cache=False, logits_to_keep=1).logits
            first, second = (logits[0, -1].softmax(-1)[label.first].sum() for label in self.labels)
            found.append(float(first / (first + second)))
        return found

    def shapes(self) -> list[tuple[int, ...]]:
        layers = self.network.model.modules()
        return [tuple(part.weight.shape) for part in layers if isinstance(part, torch.nn.Linear)]

    def operations_per_cell(self, rows: list[int]) -> float:
        """Every distinct prefix through every layer's matrices, and each prompt's end to logits."""
        prompts = [prompt for number in rows for prompt in self.prompts.tokens(row(number))]
        per_token = sum(2 * outputs * inputs for outputs, inputs in self.shapes())
        tokens_per_cell = len(Tree.grow(prompts).tokens) / len(prompts)
        return tokens_per_cell * per_token + 2 * self.network.lm_head.weight.numel()

    def best_settings(self, program: str, gguf: Path) -> tuple[int, str]:
        rates = {}
        for slots, flags in SERVER_SETTINGS:
            with llama_server.serve(program, gguf, slots, flags) as server:
                rates[slots, flags] = self.served(server, 3)[0]
            print(f"  llama-server, {slots:2} slots {flags:13}{rates[slots, flags]:6.1f} cells/s")
        return max(rates, key=rates.__getitem__)

    def served(self, server: llama_server.Server, number: int) -> tuple[float, Any]:
        """Its slots see the row's beginning before the clock starts."""
        prompts = self.prompts.tokens(row(number))
        server.ask(prompts[-server.slots :], self.labels)
        return timed(lambda some: server.ask(some, self.labels), prompts[:SERVER_CELLS])


def timed(job: Callable[[list[Any]], list[float]], prompts: list[Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    found = job(prompts)
    return len(prompts) / (time.perf_counter() - start), np.array(found)


def multiply(shapes: list[tuple[int, ...]]) -> float:
    """Operations a second in the model's own matrix products, with nothing between them."""
    keep_freed_memory()
    pairs = [(torch.rand(CPU_TOKENS, rows), torch.rand(rows, cols)) for cols, rows in shapes[:7]]
    operations = sum(2 * CPU_TOKENS * weight.numel() for _, weight in pairs)
    start = time.perf_counter()
    for _ in range(20):
        for states, weight in pairs:
            states @ weight
    return 20 * operations / (time.perf_counter() - start)


def race(
    ours: Processes, rivals: Rivals, server: llama_server.Server, rounds: int
) -> dict[str, list[float]]:
    seen = defaultdict(list)
    rows = spread_rows(rounds * len(ours))
    for turn in range(rounds):
        numbers = rows[turn * len(ours) : (turn + 1) * len(ours)]
        tiles = [row(number) for number in numbers]
        timings = ours.run(ask, tiles, CHAT)
        seen["ours"].append(sum(len(answers.points) / seconds for seconds, answers in timings))
        answers = Question().answer_kind.bands(timings[0][1])["probability"]
        speed = sum(rate for _, rate in ours.run(multiply, [rivals.shapes()] * len(ours)))
        seen["limit"].append(speed / rivals.operations_per_cell(numbers))
        seen["speed"].append(speed)

        every = len(answers) // PLAIN_CELLS
        rate, plain = timed(rivals.one_at_a_time, rivals.prompts.tokens(tiles[0])[::every])
        seen["transformers"].append(rate)
        seen["our change"].append(np.abs(answers[::every] - plain).max())

        rate, served = rivals.served(server, numbers[0])
        seen["llama-server"].append(rate)
        seen["their change"].append(np.abs(answers[:SERVER_CELLS] - served).max())
    return seen


def examples_slowdown(ours: Processes, rounds: int) -> float:
    """How much longer the completion form takes with eight examples than with none."""
    seen: dict[Question, list[float]] = {NO_EXAMPLES: [], EIGHT_EXAMPLES: []}
    for question in seen:
        ours.warm(ask, question)
    rows = iter(spread_rows(rounds * len(ours)))
    for _ in range(rounds):
        tiles = [row(next(rows)) for _ in range(len(ours))]
        for question, rates in seen.items():
            rates.append(ours.rate(ask, tiles, question))
    return median(seen[NO_EXAMPLES]) / median(seen[EIGHT_EXAMPLES]) - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    if not (program := llama_server.find()):
        sys.exit("llama-server is neither on PATH nor in .tools/llama/bin. Install llama.cpp.")
    rivals = Rivals()
    rivals.one_at_a_time(rivals.prompts.tokens(row(0)[:2]))
    print(f"{MODEL.settings.model}, float32, {cores()} cores, medians of {rounds} rounds")
    with tempfile.TemporaryDirectory() as scratch, processes() as ours:
        gguf = Path(scratch, "model.gguf")
        converter = llama_server.ROOT / "tools/smollm_to_gguf.py"
        command = [sys.executable, str(converter), MODEL.settings.model, str(gguf)]
        subprocess.run(command, check=True, capture_output=True)
        ours.warm(ask, CHAT)
        slots, flags = rivals.best_settings(program, gguf)
        with llama_server.serve(program, gguf, slots, flags) as server:
            seen = race(ours, rivals, server, rounds)
        slowdown = examples_slowdown(ours, rounds)

    rate = {name: median(values) for name, values in seen.items()}
    for name, how in (
        ("ours", "one process a core"),
        ("transformers", "one prompt at a time, a thread a core"),
        ("llama-server", f"{slots} slots {flags}"),
        ("limit", f"{rate['speed'] / 1e9:.0f} GFLOP/s of matrix multiplication"),
    ):
        spread = f"({min(seen[name]):.1f} to {max(seen[name]):.1f})"
        print(f"{name:14}{rate[name]:6.1f} cells/s {spread:17} {how}")
    print(f"against transformers   {rate['ours'] / rate['transformers']:7.1f}×  target 15×")
    print(f"against llama-server   {rate['ours'] / rate['llama-server']:7.1f}×  target 5×")
    print(f"share of the limit     {rate['ours'] / rate['limit']:8.0%}  target 81%, then 90%")
    print(f"largest change of P    {max(seen['our change']):8.0e}  target 1e-04, from transformers")
    print(f"llama-server's change  {max(seen['their change']):8.0e}")
    print(f"eight examples add     {slowdown:8.0%}  target under 25%, to the time with none")


if __name__ == "__main__":
    main()
