"""A whole distribution of elevations, against Land or Water and against sampling with `generate`.

    python -m benchmarks.elevation [--model hf:NAME] [--rounds 2] [--cells 90] [--sampled 3]

All are in the completion form, with one process for each core. The target's baseline is plain
`generate`, as a user would call it; it is slow, so it gets one cell a core. Beside it, `generate`
runs on copies of the prompt's keys and values. The exact mean is that of a reading with 40 times
the runs.
"""

import argparse
from statistics import mean, median
from unittest.mock import patch

import numpy as np

from benchmarks.bare_engine import ask, processes, row, spread_rows
from benchmarks.generating import COPYING, PLAIN, line_ends, plain
from benchmarks.processor import processor
from blind_earth.grid import Points
from blind_earth.models.local.engine import numbers
from blind_earth.spec.experiment import DEFAULT_MODEL
from blind_earth.spec.question import Question

LAND, ELEVATION = Question(form="completion"), Question(use="elevation", form="completion")
SAMPLES, SAMPLE_TOKENS = 32, 7


def means(points: Points, name: str, times: int = 1) -> list[float]:
    with patch.object(numbers, "RUNS", numbers.RUNS * times):
        values = ask(points, ELEVATION, name).values
    return [values[cell].mean() for cell in range(len(points))]


def sampled_means(points: Points, name: str, shares: bool) -> list[float]:
    import torch

    (network, tokenizer), found = plain(name), []
    torch.manual_seed(0)
    for point in points:
        prompt = tokenizer(ELEVATION.completion(*point), return_tensors="pt").input_ids
        prompts, cache = prompt.expand(SAMPLES, -1), None
        if shares:
            cache = network(prompt[:, :-1], logits_to_keep=1).past_key_values
            cache.batch_repeat_interleave(SAMPLES)
        written = network.generate(
            prompts,
            attention_mask=torch.ones_like(prompts),
            cache=cache,
            max_new_tokens=SAMPLE_TOKENS,
            eos_token_id=line_ends(tokenizer),
            **{"do_sample": True, "temperature": 1.0, "top_k": 0, "top_p": 1.0},
        )
        texts = tokenizer.batch_decode(written[:, prompt.shape[1] :], skip_special_tokens=True)
        lines = [text.partition("\n")[0] for text in texts]
        values = [value for line in lines for value in ELEVATION.answer_kind.values_in(line)]
        found.append(mean(values or [np.nan]))
    return found


def load(_: Points, name: str) -> None:
    plain(name)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--cells", type=int, default=90, help="of a row, for each core and round")
    parser.add_argument("--sampled", type=int, default=3, help="cells for each core")
    given = parser.parse_args()
    print(f"{given.model} on {processor()}")
    with processes() as workers:
        rows, rates = iter(spread_rows(90)), []
        for question in (LAND, ELEVATION):
            workers.warm(ask, question, given.model)
        for _ in range(given.rounds):
            tiles = [row(next(rows))[: given.cells] for _ in range(len(workers))]
            rates.append([workers.rate(ask, tiles, one, given.model) for one in (LAND, ELEVATION)])
        land, ours = map(median, zip(*rates, strict=True))
        ratio = median(first / second for first, second in rates)
        print(f"Land or Water: {land:.1f} cells a second")
        print(f"Elevation: {ours:.1f} cells a second, {ratio:.1f} times as long", flush=True)

        cells = np.linspace(10, 170, given.sampled).astype(int)
        tiles = [row(next(rows))[cells] for _ in range(len(workers))]
        workers.warm(load, given.model)
        usual = workers.rate(sampled_means, [tile[:1] for tile in tiles], given.model, False)
        sampled = workers.run(sampled_means, tiles, given.model, True)
        read, exact = (workers.run(means, tiles, given.model, times) for times in (1, 40))
    shared = sum(given.sampled / seconds for seconds, _ in sampled)
    for name, rate in ((PLAIN, usual), (COPYING, shared)):
        print(f"{name}: {rate:.2f} cells a second, {ours / rate:.1f} times as long")
    for name, results in (("Blind Earth", read), ("generate", sampled)):
        errors = np.abs(np.subtract(*([one for _, one in each] for each in (results, exact))))
        print(f"{name}: the mean is off by {errors.mean():.0f} m, and {errors.max():.0f} at most")


if __name__ == "__main__":
    main()
