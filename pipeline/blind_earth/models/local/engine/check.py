"""Whether a network gives the same answers as a tree as it gives one prompt at a time."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from blind_earth.models.local.engine.passes import Batches, Trees, decoder_layers
from blind_earth.models.local.machine import is_out_of_memory
from blind_earth.models.local.prompts import Tokens

CHECKED_CELLS = ((41.0, -73.0), (41.0, -7.0), (-8.0, 115.0))
"""Two of one row and one of another, so that the tree branches early and late."""
TOLERANCE = 1e-4
"""The mean change of a token's log-probability that float32's rounding can explain."""
NOISE_FACTOR = 5
"""A right tree has differed by up to three times the noise, in one trial of it."""


def tree_fault(network: Any, trees: Trees, prompts: list[Tokens]) -> str | None:
    """Why a tree does not give what a plain pass gives, if it doesn't."""
    expected = _plain(network, prompts)
    ends = [(index, len(prompt) - 1) for index, prompt in enumerate(prompts)]
    try:
        trees.plan(prompts, 0, min(end for _, end in ends))
        change = _change(trees.run(prompts, ends, []).logits, expected)
    except Exception as error:
        if is_out_of_memory(error):
            raise
        return f"its forward pass raised {type(error).__name__}"
    if change <= TOLERANCE:
        return None
    # Rounding in half precision can hide a small fault, so the known cause is ruled out first.
    layers = decoder_layers(network)
    if any(isinstance(part, torch.nn.Conv1d) for layer in layers for part in layer.modules()):
        return "it has convolution layers"
    with _nudged(network):
        noise = _change(_plain(network, prompts), expected)
    is_rounding = change <= NOISE_FACTOR * noise
    return None if is_rounding else f"that moved its log-probabilities by {change:.2g}"


def _plain(network: Any, prompts: list[Tokens]) -> Tensor:
    plain = Batches(network, 0)
    return torch.cat([plain.run([one], [(0, len(one) - 1)], []).logits for one in prompts])


def _change(found: Tensor, expected: Tensor) -> float:
    change = found.float().log_softmax(-1) - expected.float().log_softmax(-1)
    return float(change.abs().nanmean(-1).max())


@contextlib.contextmanager
def _nudged(network: Any) -> Iterator[None]:
    """Move the embeddings by a few of their last digits, so that all later roundings fall anew."""
    random = torch.Generator().manual_seed(0)

    def nudge(module: Any, given: Any, states: Tensor) -> Tensor:
        size = max(torch.finfo(states.dtype).eps, 1e-5)
        return states + states * torch.randn(states.shape, generator=random).to(states) * size

    with network.get_input_embeddings().register_forward_hook(nudge):
        yield
