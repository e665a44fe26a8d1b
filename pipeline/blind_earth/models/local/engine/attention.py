"""Attention over a tree: each node sees the prefix, whose keys are kept, and its own ancestors.

transformers calls the two functions here in place of its own, so the rest of the forward pass
stays the model's.
"""

import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface

from blind_earth.grid import Integers
from blind_earth.models.local.prompts import Tokens, shared_length

NAME = "blind_earth_tree"
BLOCK = 16
"""Queries that share one list of keys. Larger blocks waste more work on masked pairs."""

KeyValues = list[tuple[Tensor, Tensor]]
"""The keys and values of a run of tokens, for each attention layer: (heads, tokens, width)."""


def pack(prompts: Sequence[Tokens], extra: int, budget: int) -> list[list[int]]:
    """Split prompts into even groups of about `budget` nodes, keeping like with like.

    Each prompt brings `extra` nodes beside its own.
    """
    order = sorted(range(len(prompts)), key=prompts.__getitem__)
    ranked = [[], *(prompts[index] for index in order)]
    ends = np.cumsum([len(b) - shared_length(a, b) + extra for a, b in pairwise(ranked)])
    count = math.ceil(ends[-1] / budget)
    group = np.maximum(ends - 1, 0) * count // ends[-1]
    return [part.tolist() for part in np.split(np.array(order), np.flatnonzero(np.diff(group)) + 1)]


@dataclass(frozen=True)
class Tree:
    """Nodes in the order in which the sequences first reach them, so parents come first."""

    tokens: Tokens = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    _children: dict[tuple[int, int], int] = field(default_factory=dict)

    def add(self, sequences: Sequence[Tokens]) -> list[list[int]]:
        """Returns the nodes of each sequence. Its last is never one of an earlier call."""
        paths, children, first = [], self._children, len(self.tokens)
        for sequence in sequences:
            node, path = -1, []
            for depth, token in enumerate(sequence):
                parent, node = node, children.setdefault((node, token), len(self.tokens))
                if node < first and depth == len(sequence) - 1:
                    node = len(self.tokens)
                if node == len(self.tokens):
                    self.tokens.append(token)
                    self.depths.append(depth)
                    self.parents.append(parent)
                path.append(node)
            paths.append(path)
        return paths

    def blocks(self, size: int, first: int = 0) -> tuple[Integers, Integers, NDArray[np.bool_]]:
        """Cut the nodes from `first` on into blocks, each of which needs only a few others.

        Returns the blocks' nodes (block, size), the nodes that they look at (block, width), and
        which sees which (block, size, width). The last node is repeated to fill the last block.
        """
        count, parents = len(self.tokens), np.array(self.parents)
        padded = first + np.arange(math.ceil((count - first) / size) * size)
        queries = np.minimum(padded, count - 1)
        sees, rows, seen = np.zeros((len(queries), count), bool), np.arange(len(queries)), queries
        while len(rows):
            sees[rows, seen] = True
            has_parent = parents[seen] >= 0
            rows, seen = rows[has_parent], parents[seen][has_parent]
        by_block = sees.reshape(-1, size, count)
        unseen = ~by_block.any(axis=1)
        width = (~unseen).sum(axis=1).max()
        keys = np.argsort(unseen, axis=1, kind="stable")[:, :width]
        return queries.reshape(-1, size), keys, np.take_along_axis(by_block, keys[:, None, :], 2)


class AttentionMask:
    """The attention mask of one pass, and the cached prefix that all its nodes see."""

    def __init__(
        self,
        tree: Tree,
        cache: KeyValues,
        known: int,
        keep: int,
        nodes: KeyValues | None = None,
        first: int = 0,
    ) -> None:
        """The tree hangs from the first `known` tokens of `cache`; `keep` nodes join it.

        A tree that grows over several passes has its `nodes` kept. Those from `first` on are new.
        """
        self.tree, self.cache, self.known, self.keep = tree, cache, known, keep
        self.kept: KeyValues = []
        self.nodes, self.first = nodes, first
        depth = max(tree.depths)
        # The tips of a growing tree share few ancestors, so a large block would be mostly masked.
        blocks = tree.blocks(depth // 8 + 1 if first else max(BLOCK, depth // 2), first)
        self.queries, self.keys, self.sees = map(torch.from_numpy, blocks)
        self.positions = torch.tensor(tree.depths) + known

    def with_earlier(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """The keys and values of all the tree's nodes for the next layer, given the new ones."""
        if self.nodes is None:
            return key, value
        if not self.first:
            self.nodes.append((key, value))
            return key, value
        layer = len(self.kept)
        keys, values = self.nodes[layer]
        self.nodes[layer] = _appended(keys, self.first, key), _appended(values, self.first, value)
        return self.nodes[layer]

    def cached(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """The prefix's keys and values for the next layer, given that layer's new ones."""
        old = self.cache[len(self.kept)] if self.known else (key, value)
        keys, values = (part[:, : self.known] for part in old)
        self.kept.append(
            (
                torch.cat([keys, key[:, : self.keep]], 1),
                torch.cat([values, value[:, : self.keep]], 1),
            )
            if self.keep
            else (keys, values)
        )
        return keys, values


def _appended(kept: Tensor, used: int, new: Tensor) -> Tensor:
    """It keeps spare room, as copying all nodes for each new token would take longer than they."""
    end = used + new.shape[1]
    if end > kept.shape[1]:
        old, kept = kept, new.new_empty(len(new), end + end // 3, new.shape[-1])
        kept[:, :used] = old[:, :used]
    kept[:, used:end] = new
    return kept


CURRENT: ContextVar[AttentionMask] = ContextVar("tree_attention")


def tree_mask(
    *, mask_function: Callable[..., Tensor], dtype: torch.dtype, device: Any = "cpu", **_: Any
) -> Tensor:
    """The model's own rule, such as a sliding window, applied to positions within each prompt.

    The prefix's columns are left out where all of it is visible.
    """
    state = CURRENT.get()
    here = state.positions[state.queries][:, :, None].to(device)
    there = state.positions[state.keys][:, None, :].to(device)
    zero = torch.zeros((), dtype=torch.long, device=device)
    visible = state.sees.to(device) & mask_function(zero, zero, here, there)
    prefix = mask_function(zero, zero, here, torch.arange(state.known, device=device))
    if not prefix.all():
        visible = torch.cat([prefix, visible], -1)
    mask = torch.zeros(visible.shape, dtype=dtype, device=device)
    # Finite, since a window may hide all of the prefix, and a softmax over nothing is NaN.
    return mask.masked_fill_(~visible, torch.finfo(dtype).min / 2)[:, :, None]


def tree_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor,
    *,
    scaling: float | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    state = CURRENT.get()
    key, value = state.with_earlier(key[0], value[0])
    heads, count, width = query.shape[1:]
    groups = len(key)
    blocks, size = state.queries.shape
    prefix_keys, prefix_values = state.cached(key, value)
    wanted = state.keys.flatten().to(key.device)
    near_keys, near_values = (
        part.index_select(1, wanted).view(groups * blocks, -1, part.shape[-1])
        for part in (key, value)
    )

    # Heads that share their keys become more rows of one matrix product.
    rows = query.new_empty(groups, blocks * size, heads // groups, width)
    by_group = query[0].unflatten(0, (groups, -1)).transpose(1, 2)
    torch.mul(by_group, scaling or width**-0.5, out=rows[:, :count])
    rows[:, count:] = 0
    rows = rows.view(groups, -1, width)

    near = state.keys.shape[1]
    scores = _capped(rows.view(groups * blocks, -1, width) @ near_keys.mT, softcap)
    scores.view(groups, blocks, size, -1, near).add_(attention_mask[..., -near:])
    columns = [scores]
    if s_aux is not None:  # a sink: a learnt score that takes attention and gives nothing
        sinks = s_aux.to(scores).view(groups, 1, -1).expand(-1, blocks * size, -1)
        columns.append(sinks.reshape(groups * blocks, -1, 1))
    if state.known:
        # The whole prefix then competes as one more key, whose value is the prefix's mixture.
        far, total = _over_prefix(
            rows, prefix_keys, prefix_values, attention_mask[..., :-near], softcap
        )
        columns.append(total.to(scores).reshape(groups * blocks, -1, 1))
    shares = torch.cat(columns, -1).softmax(-1)
    mixed = (shares[..., :near] @ near_values).view(groups, rows.shape[1], -1)
    if state.known:
        mixed.addcmul_(far, shares[..., -1].reshape(groups, -1, 1))
    by_node = mixed.view(groups, blocks * size, -1)[:, :count].transpose(0, 1)
    return by_node.reshape(1, count, heads, -1), None


def _over_prefix(
    rows: Tensor, keys: Tensor, values: Tensor, mask: Tensor, softcap: float | None
) -> tuple[Tensor, Tensor]:
    """Attention over the prefix alone: the mixed values, and the logarithm of their total score."""
    if rows.is_cpu and keys.shape == values.shape and not (softcap or mask.numel()):
        # The kernel behind scaled_dot_product_attention, which would drop the total.
        fused = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
        mixed, total = fused(
            rows[None], keys.contiguous()[None], values.contiguous()[None], scale=1.0
        )
        return mixed[0], total[0]
    scores = _capped(rows @ keys.mT, softcap)
    if mask.numel():
        scores.view(len(keys), *mask.shape[:2], -1, keys.shape[1]).add_(mask)
    return scores.softmax(-1) @ values, scores.float().logsumexp(-1)


def _capped(scores: Tensor, softcap: float | None) -> Tensor:
    return scores.div_(softcap).tanh_().mul_(softcap) if softcap else scores


AttentionInterface.register(NAME, tree_attention)
AttentionMaskInterface.register(NAME, tree_mask)
