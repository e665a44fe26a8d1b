"""Following a pass from layer to layer, because a large model takes minutes over one."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from blind_earth.models.context import TaskContext
from blind_earth.models.local.engine.passes import decoder_layers
from blind_earth.progress import Activity

SLOW_SECONDS = 10.0
"""A pass that takes longer is stored as soon as it ends, and reported on while it runs."""


class Pace:
    """A network's speed so far, and how far its current tile has come."""

    def __init__(self, network: Any, pass_tokens: int) -> None:
        self._network, self._pass_tokens = network, pass_tokens
        self._layers = decoder_layers(network)
        self._seconds = self._tokens = 0.0
        self._tokens_a_layer = self._layer_began = 0.0
        self._cells = self._most_cells = 0.0
        self._tokens_a_cell = 1.0

    def expect(self, cells: int) -> None:
        """A pass begins that answers so many more of the tile's cells."""
        self._cells = self._most_cells
        self._most_cells += cells

    @contextlib.contextmanager
    def following(self, context: TaskContext, tokens_a_cell: float) -> Iterator[None]:
        """For one tile. A stop leaves the pass before its next layer."""
        self._cells, self._most_cells, self._tokens_a_cell = 0, 0, tokens_a_cell

        def begin_pass(_: Any, given: tuple[Any, ...]) -> None:
            self._tokens_a_layer = given[0].numel() / max(1, len(self._layers)) if given else 0

        def begin_layer(*_: Any) -> None:
            context.signal.raise_if_stopped()
            self._layer_began = time.monotonic()

        with contextlib.ExitStack() as hooks:
            embeddings = self._network.get_input_embeddings()
            hooks.enter_context(embeddings.register_forward_pre_hook(begin_pass))
            for layer in self._layers:
                hooks.enter_context(layer.register_forward_pre_hook(begin_layer))
                hooks.enter_context(layer.register_forward_hook(lambda *_: self._count(context)))
            yield

    def _count(self, context: TaskContext) -> None:
        self._seconds += time.monotonic() - self._layer_began
        self._tokens += self._tokens_a_layer
        self._cells += self._tokens_a_layer / self._tokens_a_cell
        if self._tokens and self._seconds / self._tokens * self._pass_tokens > SLOW_SECONDS:
            rate = self._tokens / self._tokens_a_cell / self._seconds
            context.report(Activity(cells=min(self._cells, self._most_cells), cells_a_second=rate))
