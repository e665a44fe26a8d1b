"""Running many prompts through a network as a tree or a plain batch, and whether the two agree."""

import contextlib
import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from blind_earth.grid import Point
from blind_earth.models.local.engine import attention
from blind_earth.models.local.engine.attention import Tree, pack
from blind_earth.models.local.machine import is_out_of_memory
from blind_earth.models.local.memory import LARGE_PASS_TOKENS
from blind_earth.models.local.prompts import Tokens, shared_length

PREFIX_TOKENS = 256
GROWN_BYTES = 400e6
"""The keys and values of a growing tree that are planned for. It is full at half as much again."""

TokenPlace = tuple[int, int]
"""A sequence of a pass, and a position in it."""
CHECKED_POINTS = (
    Point(41.0, -73.0, "Vila Nova"),
    Point(41.0, -7.0, "Vila Real, Portugal"),
    Point(-8.0, 115.0, "Singaraja, Indonesia"),
)
"""Two begin alike and one does not, so that the tree branches early and late."""
TOLERANCE = 1e-4
"""The mean change of a token's log-probability that float32's rounding can explain."""
NOISE_FACTOR = 5
"""A right tree has differed by up to three times the noise, in one trial of it."""


@dataclass(frozen=True)
class PassOutput:
    """What one pass computed."""

    logits: Tensor
    """One row for each place that was read."""
    rows: Tensor
    """Where the watched places are among all the pass's tokens, laid end to end."""
    output: Any


def decoder_layers(network: Any) -> list[nn.Module]:
    count = getattr(network.config.get_text_config(), "num_hidden_layers", None)
    lists = (part for part in network.get_decoder().modules() if isinstance(part, nn.ModuleList))
    return next((list(layers) for layers in lists if len(layers) == count), [])


class Batches:
    """Whole prompts of one length side by side. Right for any causal model."""

    is_full = False

    def __init__(self, network: Any, pass_tokens: int) -> None:
        self._network, self._pass_tokens = network, pass_tokens
        self._selects = "logits_to_keep" in inspect.signature(network.forward).parameters

    def plan(
        self, prompts: Sequence[Tokens], extra: int, first: int, later: int = 0
    ) -> list[list[int]]:
        """Group prompts into passes. Each gains `extra` tokens, and is read from `first` on.

        About `later` more tokens follow each in further passes.
        """
        by_length: dict[int, list[int]] = {}
        for index, prompt in enumerate(prompts):
            by_length.setdefault(len(prompt), []).append(index)
        groups = []
        for length, members in by_length.items():
            size = max(1, self._pass_tokens // (length + extra))
            groups += [members[start : start + size] for start in range(0, len(members), size)]
        return groups

    def run(
        self,
        sequences: list[Tokens],
        read: list[TokenPlace],
        watch: list[TokenPlace],
        **outputs: bool,
    ) -> PassOutput:
        length = max(map(len, sequences))
        # Filling on the right needs no mask: nothing that is read comes after it.
        filled = [tokens + tokens[-1:] * (length - len(tokens)) for tokens in sequences]
        tokens = torch.tensor(filled, device=self._network.device)
        which, positions = torch.tensor(read).T
        tail = {"logits_to_keep": length - int(positions.min())} if self._selects else {}
        output = self._network(
            input_ids=tokens,
            attention_mask=torch.ones_like(tokens),
            use_cache=False,
            **tail,
            **outputs,
        )
        rows = torch.tensor([sequence * length + at for sequence, at in watch], dtype=torch.long)
        return PassOutput(output.logits[which, positions - length], rows, output)

    def growing(self) -> contextlib.AbstractContextManager[None]:
        """Within this, `continued` may follow a `run`."""
        return contextlib.nullcontext()

    def forget(self) -> None:
        """Free what was kept for `continued`."""

    def continued(self, sequences: list[Tokens]) -> Tensor:
        """The logits at the ends of sequences that go on from those that were run."""
        groups, parts = self.plan(sequences, 0, 0), []
        for group in groups:
            ends = [(n, len(sequences[at]) - 1) for n, at in enumerate(group)]
            parts.append(self.run([sequences[at] for at in group], ends, []).logits)
        return torch.cat(parts)[torch.tensor([at for group in groups for at in group]).argsort()]


class Trees:
    """Each distinct prefix once. Wrong for layers that mix neighbours outside attention."""

    def __init__(self, network: Any, pass_tokens: int) -> None:
        self._network, self._pass_tokens = network, pass_tokens
        self._prefix: Tokens = []
        """What all prompts of the current plan begin with."""
        self._cached: Tokens = []
        self._cache: attention.KeyValues = []
        self._grows = False
        self._last: attention.AttentionMask | None = None
        """The pass to go on from, with all its nodes' keys and values."""
        last = decoder_layers(network)[-1:]
        self._tokenwise = [
            module
            for layer in last
            for name, module in layer.named_modules()
            if name in ("mlp", "self_attn.q_proj", "self_attn.o_proj")
        ]

    def plan(
        self, prompts: Sequence[Tokens], extra: int, first: int, later: int = 0
    ) -> list[list[int]]:
        shared = min(first, shared_length(min(prompts), max(prompts)))
        self._prefix = prompts[0][:shared]
        own, budget = [prompt[shared:] for prompt in prompts], self._pass_tokens
        if later:
            # A later pass may have just one token of each prompt, so the more prompts the better.
            growth = 1 + later * len(own) / sum(map(len, own))
            budget = round(min(self._room, LARGE_PASS_TOKENS * growth))
        return pack(own, extra + later, budget)

    @property
    def _room(self) -> float:
        """In nodes."""
        parts = (part for layer in self._cache for part in layer)
        node_bytes = sum(len(part) * part.shape[-1] * part.itemsize for part in parts)
        return max(self._pass_tokens, GROWN_BYTES / max(1, node_bytes))

    @property
    def is_full(self) -> bool:
        return bool(self._last and len(self._last.tree.tokens) > 1.5 * self._room)

    def forget(self) -> None:
        self._last = None

    def run(
        self,
        sequences: list[Tokens],
        read: list[TokenPlace],
        watch: list[TokenPlace],
        **outputs: bool,
    ) -> PassOutput:
        known = shared_length(self._prefix, self._cached)
        # A few new tokens of the prefix, such as a row's latitude, ride along with the first pass.
        while len(self._prefix) - known > attention.BLOCK:
            part = self._prefix[: known + PREFIX_TOKENS]
            self._forward([part], known, len(part), [(0, len(part) - 1)], [])
            known = len(part)
        return self._forward(sequences, known, len(self._prefix), read, watch, **outputs)

    @contextlib.contextmanager
    def growing(self) -> Iterator[None]:
        self._grows = True
        try:
            yield
        finally:
            self._grows, self._last = False, None

    def continued(self, sequences: list[Tokens]) -> Tensor:
        """Only the new tokens are computed."""
        if not self._last:
            ends = [(n, len(sequence) - 1) for n, sequence in enumerate(sequences)]
            return self.run(sequences, ends, []).logits
        tree, known, nodes = self._last.tree, self._last.known, self._last.nodes
        first = len(tree.tokens)
        paths = tree.add([sequence[known:] for sequence in sequences])
        state = self._last = attention.AttentionMask(tree, self._cache, known, 0, nodes, first)
        leaves = torch.tensor([path[-1] - state.first for path in paths])
        logits: Tensor = self._compute(state, leaves, leaves).logits[0]
        return logits

    def _forward(
        self,
        sequences: list[Tokens],
        known: int,
        keep: int,
        read: list[TokenPlace],
        watch: list[TokenPlace],
        **outputs: bool,
    ) -> PassOutput:
        tree = Tree()
        paths = tree.add([sequence[known:] for sequence in sequences])
        earlier: attention.KeyValues | None = [] if self._grows else None
        state = attention.AttentionMask(tree, self._cache, known, keep - known, earlier)
        leaves, rows = (
            torch.tensor([paths[which][at - known] for which, at in places], dtype=torch.long)
            for places in (read, watch)
        )
        output = self._compute(state, leaves, torch.cat([leaves, rows]), **outputs)
        self._cached, self._cache = sequences[0][:keep], state.kept
        self._last = state if self._grows else None
        return PassOutput(output.logits[0], rows, output)

    def _compute(
        self, state: attention.AttentionMask, leaves: Tensor, needed: Tensor, **outputs: bool
    ) -> Any:
        tokens = torch.tensor([state.tree.tokens[state.first :]], device=self._network.device)
        # Routers report every token, so none may be skipped while they are watched.
        skipping = [] if outputs.get("output_router_logits") else self._tokenwise
        with self._attending(state), _only_at(skipping, needed.unique()):
            return self._network(
                input_ids=tokens,
                position_ids=state.positions[None, state.first :].to(tokens.device),
                # Without a mask, transformers takes falling positions for packed sequences.
                attention_mask=torch.ones_like(tokens),
                use_cache=False,
                # As a tensor, accelerate would move it to the first GPU, and the last one needs it.
                logits_to_keep=leaves.tolist(),
                **outputs,
            )

    @contextlib.contextmanager
    def _attending(self, state: attention.AttentionMask) -> Iterator[None]:
        config = self._network.config.get_text_config()
        before, config._attn_implementation = config._attn_implementation, attention.NAME
        token = attention.CURRENT.set(state)
        try:
            yield
        finally:
            attention.CURRENT.reset(token)
            config._attn_implementation = before


@contextlib.contextmanager
def _only_at(modules: list[nn.Module], nodes: Tensor) -> Iterator[None]:
    """In the last layer, only keys and values are needed of the nodes that nobody reads."""
    length = 0

    def select(_: nn.Module, given: tuple[Any, ...]) -> tuple[Any, ...]:
        nonlocal length
        length = given[0].shape[1]
        return (given[0][:, nodes], *given[1:])

    def spread(_: nn.Module, given: tuple[Any, ...], result: Any) -> Any:
        part = result[0] if isinstance(result, tuple) else result
        whole = part.new_zeros(1, length, part.shape[-1])
        whole[:, nodes] = part
        return (whole, *result[1:]) if isinstance(result, tuple) else whole

    with contextlib.ExitStack() as hooks:
        for module in modules:
            hooks.enter_context(module.register_forward_pre_hook(select))
            hooks.enter_context(module.register_forward_hook(spread))
        yield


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
