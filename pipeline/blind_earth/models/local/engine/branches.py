"""Following the runs of tokens that spell the labels, from the end of each prompt."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from blind_earth.answers.reading import TokenPaths
from blind_earth.answers.records import Answer, Status
from blind_earth.grid import Floats, Integers
from blind_earth.models.local.engine.passes import Batches, Trees
from blind_earth.models.local.engine.reading import Reading, parts
from blind_earth.models.local.prompts import Tokens

TOLERANCE = 0.0015
"""The most that the branches left unexplored can change a label's share."""


class Branches(Reading):
    """A branch is a beginning of some path, after which the network must be read again."""

    def __init__(self, paths: TokenPaths, labels: int, followed: Sequence[Sequence[int]]) -> None:
        """The branches along the runs in `followed` are read however unlikely they are."""
        branches = {path[:n] for path in paths for n in range(len(path))}
        sure = {(), *(tuple(run[:n]) for run in followed for n in range(len(run)))} & branches
        self.at_once, self.grows = sorted(sure), sure != branches
        self.paths = sorted(sure) + sorted(branches - sure)
        """After those of `at_once` come those that wait to prove likely."""
        nodes = self.paths + sorted(paths.keys() - set(self.paths))
        places = {node: place for place, node in enumerate(nodes)}
        self.size = len(nodes)
        self._children: list[list[int]] = [[] for _ in self.paths]
        for node in nodes[1:]:
            self._children[places[node[:-1]]].append(places[node])
        self._tokens = [[nodes[child][-1] for child in some] for some in self._children]
        # How each node's probability counts: for its label, and against a label that it continues.
        self._weights = np.zeros((self.size, labels))
        self._leads = np.zeros((len(self.paths), labels))
        for path, label in paths.items():
            self._leads[[places[path[:n]] for n in range(len(path))], label] = 1
            self._weights[places[path], label] += 1
            if shorter := [path[:n] for n in range(len(path)) if path[:n] in paths]:
                self._weights[places[path], paths[shorter[-1]]] -= 1

    def answers(
        self, passes: Trees | Batches, prompts: list[Tokens], logits: Tensor
    ) -> list[Answer]:
        found = self.start(len(prompts))
        cells, branches = np.divmod(np.arange(len(logits)), len(self.at_once))
        self.take(found, cells, branches, logits)
        while self.grows and (wanted := np.argwhere(self.worth_reading(found))).size:
            for part in parts(wanted):
                sequences = [
                    [*prompts[cell], *self.paths[at]] for cell, at in wanted[part].tolist()
                ]
                cells, branches = wanted[part].T
                self.take(found, cells, branches, passes.continued(sequences))
        with np.errstate(divide="ignore"):
            logprobs = np.log(self.probabilities(found))
        return [
            Answer(Status.FAILED) if np.isnan(row).any() else Answer(Status.MEASURED, tuple(row))
            for row in logprobs
        ]

    def start(self, cells: int) -> Floats:
        """The probability of each node for each cell. NaN until its branch has been read."""
        found = np.full((cells, self.size), np.nan)
        found[:, 0] = 1
        return found

    def take(self, found: Floats, cells: Integers, branches: Integers, logits: Tensor) -> None:
        """Fill in the children of some branches. A branch comes after those that lead to it."""
        logprobs = logits.float().log_softmax(-1)
        for branch in np.unique(branches).tolist():
            rows = np.flatnonzero(branches == branch)
            chosen = logprobs[torch.from_numpy(rows)[:, None], torch.tensor(self._tokens[branch])]
            shares = chosen.cpu().double().exp().numpy()
            # Infinity marks a NaN of the network's own.
            reached = np.nan_to_num(found[cells[rows], branch, None] * shares, nan=np.inf)
            found[np.ix_(cells[rows], self._children[branch])] = reached

    def worth_reading(self, found: Floats) -> NDArray[np.bool_]:
        """For each cell, the unread branches without which a share could be off by `TOLERANCE`."""
        unread = np.isnan(found[:, [some[0] for some in self._children]])
        waiting = np.where(unread, np.nan_to_num(found[:, : len(self.paths)], posinf=0), 0)
        labels = np.nan_to_num(self.probabilities(found))
        mass = labels.sum(axis=1, keepdims=True) + waiting.sum(axis=1, keepdims=True)
        # A label has two spellings, so one of its two branches holds half of what it may lack.
        in_doubt = waiting @ self._leads > TOLERANCE * mass
        large = (waiting > TOLERANCE / 2 * mass) & (in_doubt @ self._leads.T > 0)
        # Together the small ones lower the mass, which lifts the likeliest label most.
        small, top = np.where(large, 0, waiting), labels.max(axis=1, keepdims=True)
        order = small.argsort(axis=1)
        summed = np.take_along_axis(np.sort(small, axis=1).cumsum(axis=1), order.argsort(axis=1), 1)
        is_last = ~large.any(axis=1, keepdims=True)
        return np.asarray(large | (is_last & (small > 0) & (summed * top > TOLERANCE * mass**2)))

    def probabilities(self, found: Floats) -> Floats:
        """Of each label. NaN for a cell where the network gave NaN."""
        broken = np.isinf(found).any(axis=1, keepdims=True)
        summed = np.nan_to_num(found, posinf=0) @ self._weights
        return np.where(broken, np.nan, summed.clip(min=0))
