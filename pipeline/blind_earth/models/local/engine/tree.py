"""Token sequences merged into a tree, so that what they share is computed once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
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

    tokens: Tokens = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    _children: dict[tuple[int, int], int] = field(default_factory=dict)

    def add(self, sequences: Sequence[Tokens]) -> list[list[int]]:
        """Returns the nodes of each sequence."""
        paths, children = [], self._children
        for sequence in sequences:
            node, path = -1, []
            for depth, token in enumerate(sequence):
                parent, node = node, children.setdefault((node, token), len(children))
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
