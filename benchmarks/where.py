"""Asking where towns lie, against batched `generate` in transformers.

    python -m benchmarks.where [--model hf:NAME] [--towns 96]

Both are in the completion form, with one process for each core. The target's baseline is plain
`generate`, on batches of whole prompts, as a user would call it. Beside it, `generate` runs on
copies of the heading's keys and values.
"""

import argparse

import numpy as np

from benchmarks.bare_engine import ask, processes
from benchmarks.generating import COPYING, PLAIN, line_ends, plain
from benchmarks.processor import processor
from blind_earth.geography.built_in_places import built_in_places
from blind_earth.grid import Points
from blind_earth.models.local.prompts import shared_length
from blind_earth.spec.experiment import DEFAULT_MODEL
from blind_earth.spec.question import Question

WHERE = Question(use="where", form="completion")
BATCH, REPLY_TOKENS = 48, 17


def replies(points: Points, name: str) -> list[str]:
    found = ask(points, WHERE, name).replies
    return [found[at][0].text or "" for at in range(len(points))]


def generated(points: Points, name: str, shares: bool) -> list[str]:
    import torch

    (network, tokenizer), found = plain(name), []
    prompts = tokenizer([WHERE.completion(*point) for point in points.each()]).input_ids
    heading = prompts[0][: shared_length(min(prompts), max(prompts)) - 1] if shares else []
    for start in range(0, len(prompts), BATCH):
        own = [prompt[len(heading) :] for prompt in prompts[start : start + BATCH]]
        padded, cache = tokenizer.pad({"input_ids": own}, return_tensors="pt"), None
        before = torch.tensor([heading] * len(own), dtype=torch.long)
        if shares:
            cache = network(before[:1], logits_to_keep=1).past_key_values
            cache.batch_repeat_interleave(len(own))
        tokens = torch.cat([before, padded.input_ids], 1)
        written = network.generate(
            tokens,
            attention_mask=torch.cat([torch.ones_like(before), padded.attention_mask], 1),
            cache=cache,
            max_new_tokens=REPLY_TOKENS,
            do_sample=False,
            eos_token_id=line_ends(tokenizer),
        )
        found += tokenizer.batch_decode(written[:, tokens.shape[1] :], skip_special_tokens=True)
    return [text.partition("\n")[0].strip() for text in found]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--towns", type=int, default=96, help="for each core")
    given = parser.parse_args()
    print(f"{given.model} on {processor()}")
    with processes() as workers:
        places = built_in_places(f"towns:{given.towns * len(workers)}")
        cells = np.array_split(np.arange(places.size), len(workers))
        tiles = [places.points(some) for some in cells]
        few = [tile[:2] for tile in tiles]
        workers.run(replies, few, given.model)
        workers.run(generated, few, given.model, True)
        results = {
            "Blind Earth": workers.run(replies, tiles, given.model),
            PLAIN: workers.run(generated, tiles, given.model, False),
            COPYING: workers.run(generated, tiles, given.model, True),
        }
    rates = {
        name: sum(len(some) / seconds for seconds, some in each) for name, each in results.items()
    }
    texts = {name: np.concatenate([some for _, some in each]) for name, each in results.items()}
    ours = rates.pop("Blind Earth")
    print(f"Blind Earth: {ours:.1f} towns a second")
    for name, rate in rates.items():
        same = (texts[name] == texts["Blind Earth"]).sum()
        print(f"{name}: {ours / rate:.1f} times as long, {same} of {places.size} replies the same")


if __name__ == "__main__":
    main()
