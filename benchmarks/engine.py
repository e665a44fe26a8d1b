"""The local engine against the machine's limit, transformers and llama-server.

    python -m benchmarks.engine [--model hf:HuggingFaceTB/SmolLM3-3B] [--rounds 5]

All use every core, on rows of the 2° globe. They take turns, and each round gives its own ratios,
of which the median is shown. llama-server and the examples are timed with the default model only.
"""

import argparse
import contextlib
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForCausalLM

from benchmarks import limit, llama_server
from benchmarks.bare_engine import (
    Processes,
    ask,
    local_model,
    log_odds,
    processes,
    row,
    settled,
    spread_rows,
)
from benchmarks.llama_server import Server
from benchmarks.processor import processor
from blind_earth.models.context import TaskContext
from blind_earth.models.local.engine.attention import Tree
from blind_earth.models.local.machine import cores
from blind_earth.models.local.prompts import Prompts, Tokens, find_labels, shared_length
from blind_earth.spec.experiment import DEFAULT_MODEL
from blind_earth.spec.question import Question

CHAT = Question()
EIGHT_EXAMPLES = Question(form="completion")
NO_EXAMPLES = Question(form="completion", examples=())
PLAIN_CELLS, SERVER_CELLS, LIMIT_TOKENS = 6, 64, 800
SERVER_SETTINGS = ((8, ""), (8, "--kv-unified"), (32, ""), (32, "--kv-unified"))
"""Slots and flags to choose among. One slot, and attention other than flash, are far slower."""
OURS, OURS_HALF, PLAIN = "Blind Earth, float32", "Blind Earth, bfloat16", "transformers, float32"


class Rivals:
    def __init__(self, name: str) -> None:
        method, pins = settled(CHAT, name)
        checkpoint = local_model(name).checkpoint(method, pins)
        self.name = name
        self.prompts = Prompts(checkpoint.tokenizer(), pins.question)
        paths = find_labels(self.prompts)
        self.labels = [[path[0] for path in paths if paths[path] == label] for label in (0, 1)]
        folder = checkpoint.model.fetch_weights(checkpoint.commit, TaskContext())[0].parent
        self.network = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        torch.set_num_threads(cores())
        self.one_at_a_time(self.prompts.tokens(row(0)[:1].each()))

    @torch.inference_mode()
    def one_at_a_time(self, prompts: list[Tokens]) -> list[float]:
        found = []
        for prompt in prompts:
            logits = self.network(torch.tensor([prompt]), use_cache=False, logits_to_keep=1).logits
            first, second = (logits[0, -1, label].logsumexp(0) for label in self.labels)
            found.append(float(first - second))
        return found

    def layer_shapes(self) -> list[tuple[int, ...]]:
        parts = self.network.model.layers[0].modules()
        return [tuple(part.weight.shape) for part in parts if isinstance(part, torch.nn.Linear)]

    def operations_per_cell(self, rows: list[int]) -> float:
        """Every distinct prefix through every layer's matrices, and each prompt's end to logits.

        The beginning that all prompts share is not counted, as it is computed once in a run.
        """
        prompts = [prompt for number in rows for prompt in self.prompts.tokens(row(number).each())]
        shared = shared_length(min(prompts), max(prompts))
        nodes = {node for path in Tree().add(prompts) for node in path}
        tokens_per_cell = (len(nodes) - shared) / len(prompts)
        per_layer = sum(2 * outputs * inputs for outputs, inputs in self.layer_shapes())
        per_token = per_layer * len(self.network.model.layers)
        return tokens_per_cell * per_token + 2 * self.network.lm_head.weight.numel()

    def served(self, server: Server, number: int) -> tuple[float, Any]:
        """Its slots see the row's beginning before the clock starts."""
        prompts = self.prompts.tokens(row(number).each())
        server.ask(prompts[-server.slots :], self.labels)
        return timed(lambda some: server.ask(some, self.labels), prompts[:SERVER_CELLS])

    @contextlib.contextmanager
    def servers(self) -> Iterator[dict[str, Server]]:
        """One for each format, with the settings that suit it best."""
        if not (program := llama_server.find()):
            sys.exit("llama-server is neither on PATH nor in .tools/llama/bin. Install llama.cpp.")
        with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
            files = llama_server.convert(program, self.name.removeprefix("hf:"), Path(scratch))
            running = {}
            for name, gguf in files.items():
                rates = {}
                for settings in SERVER_SETTINGS:
                    with llama_server.serve(program, gguf, *settings) as server:
                        rates[settings] = self.served(server, 3)[0]
                slots, flags = max(rates, key=rates.__getitem__)
                print(f"llama-server, {name}, is fastest with {slots} slots {flags}")
                server = stack.enter_context(llama_server.serve(program, gguf, slots, flags))
                running[f"llama-server, {name}"] = server
            yield running


def timed(job: Callable[[list[Any]], list[float]], prompts: list[Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    found = job(prompts)
    return len(prompts) / (time.perf_counter() - start), np.array(found)


class Race:
    """Each round's rates in cells a second, and log-odds less those of Blind Earth in float32."""

    def __init__(self, ours: Processes, half: Processes, rivals: Rivals) -> None:
        self._ours, self._half, self._rivals = ours, half, rivals
        self.rates: dict[str, list[float]] = defaultdict(list)
        self.errors: dict[str, list[float]] = defaultdict(list)
        self.speeds: dict[str, list[float]] = defaultdict(list)
        ours.warm(ask, CHAT, rivals.name)
        half.warm(ask, CHAT, rivals.name, "bfloat16")

    def round(self, numbers: list[int], servers: dict[str, Server]) -> None:
        rivals = self._rivals
        before = self._limit()
        exact = self._engine(OURS, self._ours, numbers, None)
        speed = (before + self._limit()) / 2
        self.rates["the limit"].append(speed / rivals.operations_per_cell(numbers))
        self.errors[OURS_HALF] += list(
            self._engine(OURS_HALF, self._half, numbers, "bfloat16") - exact
        )

        prompts = rivals.prompts.tokens(row(numbers[0]).each())
        some = slice(0, len(prompts), len(prompts) // PLAIN_CELLS)
        rate, found = timed(rivals.one_at_a_time, prompts[some])
        self.rates[PLAIN].append(rate)
        self.errors[PLAIN] += list(found - exact[some])
        for name, server in servers.items():
            rate, found = rivals.served(server, numbers[0])
            self.rates[name].append(rate)
            self.errors[name] += list(found - exact[:SERVER_CELLS])

    def _engine(self, name: str, pool: Processes, numbers: list[int], dtype: str | None) -> Any:
        timings = pool.run(ask, list(map(row, numbers)), CHAT, self._rivals.name, dtype)
        self.rates[name].append(sum(len(answers.points) / seconds for seconds, answers in timings))
        return np.concatenate([log_odds(answers) for _, answers in timings])

    def _limit(self) -> float:
        shapes = [self._rivals.layer_shapes()] * len(self._ours)
        each = [found for _, found in self._ours.run(limit.speeds, shapes, LIMIT_TOKENS)]
        for library in each[0]:
            self.speeds[library].append(sum(found[library] for found in each))
        return max(speeds[-1] for speeds in self.speeds.values())

    def show(self) -> None:
        for library in sorted(self.speeds, key=lambda one: -median(self.speeds[one])):
            print(f"{median(self.speeds[library]) / 1e9:5.0f} GFLOP/s  {library}")
        print(f"{'':22}{'cells/s':>8}{'float32 is':>12}{'(range)':>17}   log-odds differ by")
        for name, rates in self.rates.items():
            ratios = np.array(self.rates[OURS]) / rates
            spread = f"({ratios.min():.2f} to {ratios.max():.2f})"
            line = f"{name:22}{median(rates):8.2f}{median(ratios):11.3f}×{spread:>17}"
            if errors := np.abs(self.errors[name]).tolist():
                line += (
                    f"   {np.sqrt(np.mean(np.square(errors))):.2g} rms, {max(errors):.2g} at most"
                )
            print(line)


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
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a dense model, as hf:NAME")
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    is_default, rivals = given.model == DEFAULT_MODEL, Rivals(given.model)
    print(f"{given.model} on {cores()} cores of {processor()}, {given.rounds} rounds")
    with (
        rivals.servers() if is_default else contextlib.nullcontext({}) as servers,
        processes() as ours,
        processes() as half,
    ):
        race, rows = Race(ours, half, rivals), iter(spread_rows(given.rounds * len(ours)))
        for _ in range(given.rounds):
            race.round([next(rows) for _ in range(len(ours))], servers)
        race.show()
        if is_default:
            print(f"Eight examples add {examples_slowdown(ours, given.rounds):.0%} to the time.")


if __name__ == "__main__":
    main()
