"""Token sequences merged into a tree, so that what they share is computed once."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from blind_earth.grid import Integers
from blind_earth.models.local.prompts import Tokens, shared_length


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

    tokens: Tokens
    depths: list[int]
    parents: list[int]
    paths: list[list[int]]
    """The nodes of each sequence."""

    @classmethod
    def grow(cls, sequences: Sequence[Tokens]) -> Tree:
        tree = cls([], [], [], [])
        children: dict[tuple[int, int], int] = {}
        for sequence in sequences:
            node, path = -1, []
            for depth, token in enumerate(sequence):
                parent, node = node, children.setdefault((node, token), len(children))
                if node == len(tree.tokens):
                    tree.tokens.append(token)
                    tree.depths.append(depth)
                    tree.parents.append(parent)
                path.append(node)
            tree.paths.append(path)
        return tree

    def blocks(self, size: int) -> tuple[Integers, Integers, NDArray[np.bool_]]:
        """Cut the nodes into blocks, each of which needs only a few others.

        Returns the blocks' nodes (block, size), the nodes that they look at (block, width), and
        which sees which (block, size, width). The last node is repeated to fill the last block.
        """
        count = len(self.tokens)
        sees = np.eye(count, dtype=bool)
        for node, parent in enumerate(self.parents):
            if parent >= 0:
                sees[node] |= sees[parent]
        queries = np.minimum(np.arange(math.ceil(count / size) * size), count - 1).reshape(-1, size)
        unseen = ~sees[queries].any(axis=1)
        width = (~unseen).sum(axis=1).max()
        keys = np.argsort(unseen, axis=1, kind="stable")[:, :width]
        return queries, keys, sees[queries[:, :, None], keys[:, None, :]]
