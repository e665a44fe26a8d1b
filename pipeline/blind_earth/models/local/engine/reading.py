"""From the ends of some prompts to their answers, by reading the network along runs of tokens."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence

import numpy as np
from torch import Tensor

from blind_earth.answers.records import Answer
from blind_earth.grid import Values
from blind_earth.models.local.engine.passes import Batches, Trees
from blind_earth.models.local.prompts import Tokens

MOST_BRANCHES = 512
"""In one pass, as each takes the room of the whole vocabulary."""

Path = tuple[int, ...]
Walk = Generator[list[Path], Values, Answer]
"""For one prompt: it yields the runs after which it wants the network read, and gets a row each."""


class Reading(ABC):
    at_once: Sequence[Path] = [()]
    """The runs that ride along with every prompt. The first is the prompt's end."""
    later_tokens = 0
    """About how many more a prompt takes."""
    grows = True
    """Whether it may take any."""

    @abstractmethod
    def answers(
        self, passes: Trees | Batches, prompts: list[Tokens], logits: Tensor
    ) -> list[Answer]:
        """`logits` has a row for each prompt's each run of `at_once`."""


class Walks(Reading):
    """Each prompt goes its own way, and each pass takes all of them a step further."""

    @abstractmethod
    def walk(self, first: Values) -> Walk:
        """Given the row at the prompt's end."""

    @abstractmethod
    def rows(self, logits: Tensor) -> Values:
        """What a walk needs of them."""

    def answers(
        self, passes: Trees | Batches, prompts: list[Tokens], logits: Tensor
    ) -> list[Answer]:
        walks = list(map(self.walk, self.rows(logits)))
        wanted: dict[int, list[Path]] = {}
        found: dict[int, Answer] = {}

        def advance(cell: int, rows: Values | None) -> None:
            try:
                wanted[cell] = next(walks[cell]) if rows is None else walks[cell].send(rows)
            except StopIteration as end:
                found[cell] = end.value

        for cell in range(len(prompts)):
            advance(cell, None)
        groups = [list(wanted)]
        while groups:
            if not (cells := [cell for cell in groups.pop() if cell in wanted]):
                passes.forget()
            elif len(cells) > 1 and passes.is_full:
                # Each half computes anew what it still needs.
                passes.forget()
                groups += [cells[len(cells) // 2 :], cells[: len(cells) // 2]]
            else:
                runs = [wanted.pop(cell) for cell in cells]
                pairs = zip(cells, runs, strict=True)
                sequences = [[*prompts[cell], *run] for cell, some in pairs for run in some]
                rows = [self.rows(passes.continued(sequences[part])) for part in parts(sequences)]
                ends = np.cumsum([len(some) for some in runs])[:-1]
                for cell, own in zip(cells, np.split(np.concatenate(rows), ends), strict=True):
                    advance(cell, own)
                groups.append(cells)
        return [found[cell] for cell in range(len(prompts))]


def parts(branches: Sequence[object] | Values) -> list[slice]:
    """Even ones, of which each fits a pass."""
    count = -(-len(branches) // MOST_BRANCHES)
    return [
        slice(n * len(branches) // count, (n + 1) * len(branches) // count) for n in range(count)
    ]
