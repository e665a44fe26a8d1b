"""What the rest of the pipeline knows of a model. It never asks which kind it has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from blind_earth.answers.records import Answers
from blind_earth.errors import ModelError
from blind_earth.grid import Integers, Point, Points
from blind_earth.models.batching import BatchSender
from blind_earth.models.context import Slot, TaskContext
from blind_earth.spec.experiment import Limits
from blind_earth.spec.method import Method, Pins
from blind_earth.spec.question import Question

Activation = Literal["states", "routing"]
RecordedAt = Literal["answer", "coordinates"]
Arrays = dict[str, NDArray[np.float32]]
"""By name, each as (layer, cell) or (layer, cell, unit)."""


@dataclass(frozen=True)
class RecordingSpec:
    """What to record. Layers count from 0, as in the model's own list."""

    kind: Activation
    at: RecordedAt = "answer"
    layers: tuple[int, ...] = ()
    random_seed: int | None = None
    """If set, the network has random weights in place of its own."""


@dataclass(frozen=True)
class RecordableLayers:
    layers: tuple[int, ...]
    """Those that can be recorded."""
    width: int
    """The hidden units or the experts of each."""


@dataclass(frozen=True)
class Quote:
    """What one cell will take. Costs are USD, and None where the price is unknown."""

    mode: str
    requests: int = 0
    """Per cell, with all its samples; 0 for a local model."""
    cost: float | None = 0.0
    """Expected, per cell."""
    worst: float | None = 0.0
    """The most that one request can cost."""
    seconds: float | None = None
    """Per request, as the preflight measured."""
    attempts: int = 1
    """How often one request may be sent."""
    discount: float = 1.0
    """What the tier has made of `cost`. `worst` is always that of the standard tier."""
    cheaper_tiers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Traits:
    billed: bool
    """Whether asking takes requests, which count against the budget and --max-requests."""
    waits: bool
    """Whether a tile mostly waits for the network. If not, it computes."""
    order: Literal["rows", "rows, coarse to fine", "coarse to fine"]
    """The order of cells that suits it."""
    packages: tuple[str, ...] = ()
    """The libraries whose versions are stored with its answers."""
    keys: tuple[str, ...] = ()
    """The environment variables that a worker reads for it."""
    batched: bool = False
    """Whether its cells go out in batches, from the driver, and not in tiles."""


@dataclass(frozen=True)
class Outcome:
    """A tile's result. After an error it still holds every answer received."""

    answers: Answers
    error: ModelError | None = None
    notes: tuple[str, ...] = ()
    activations: Arrays = field(default_factory=dict)
    """What was recorded inside the model, if anything. NaN where there is no answer."""
    pins: Pins | None = None
    """The method's pins, if the replies have added to them. See `Model.join_pins`."""


class Workers(Protocol):
    """The worker pool, as a model sees it while it divides its work."""

    def hosts(self) -> Mapping[str, str]:
        """The machine of each live worker, by the worker's address."""

    def grow(self, wanted: int) -> int:
        """Start more workers, where that is ours to decide. Returns how many are ours."""


Call = Callable[[str, Callable[[], Any]], Any]
"""Runs a function on the worker at an address."""


class Slots(Protocol):
    """How a model's work is divided among workers."""

    tile_cells: int

    def window(self, slot: Slot) -> int:
        """How many tiles a slot may have in flight."""

    def fill(self, taken: dict[Slot, str], hosts: Mapping[str, str], call: Call) -> None:
        """Give free slots to the workers in `hosts`, by adding their addresses to `taken`."""


class Model(ABC):
    """Settings only, so it pickles. Weights and clients are opened in the worker, once.

    Failures are an InputError where the user must change something, and else a ModelError.
    """

    traits: Traits

    @abstractmethod
    def identify(self, method: Method) -> Method:
        """On the driver: add digests, and drop local paths. Quick; asks and loads no model."""

    def expected_question(self, question: Question) -> Question:
        """On the driver: how it will be asked, as far as that is known before the preflight."""
        return question

    def check_pins(self, pins: Pins) -> None:  # noqa: B027  (optional)
        """On the driver: raise ModelError if they show that the map would be misnamed."""

    def advise(self, method: Method, pins: Pins | None, cells: int) -> list[str]:
        """Where it is to run: what the user should know before so many cells are asked."""
        return []

    @abstractmethod
    def quote(self, method: Method, pins: Pins | None, samples: int) -> list[Quote]:
        """On the driver, with no key: one quote per mode that may still be chosen."""

    @abstractmethod
    def divide(self, method: Method, pins: Pins | None, limits: Limits, workers: Workers) -> Slots:
        """On the driver: how the workers are to share the asking."""

    @abstractmethod
    def check(self) -> None:
        """On a worker: raise InputError if an extra or a key is missing. Quick; no request."""

    @abstractmethod
    def preflight(self, method: Method, context: TaskContext, places: Sequence[Point] = ()) -> Pins:
        """On a worker, once in a method's life: find out how it will be asked.

        `places` are a few of the map's own, for a prompt that names them, or that has no answer
        elsewhere.
        """

    def join_pins(self, stored: Pins, found: Pins) -> Pins:
        """On the driver: add what a tile found. ModelError if its answers cannot join the rest."""
        return stored

    def confirm(self, method: Method, pins: Pins) -> None:  # noqa: B027  (optional)
        """Before a run spends, with no key: raise ModelError if what was pinned is withdrawn."""

    @abstractmethod
    def ask(
        self, method: Method, pins: Pins, points: Points, draws: Integers, context: TaskContext
    ) -> Outcome:
        """On a worker: answer the points, taking `draws` samples of each if sampling.

        Points that the signal or the allowance cut off stay NOT_ASKED, or get fewer samples.
        """

    @abstractmethod
    def release(self) -> None:
        """On a worker: free the weights or close the client."""

    def batch_sender(self) -> BatchSender:
        """On the driver, with the key in its environment, for a model that is `batched`."""
        raise NotImplementedError

    def files_to_fetch(self, pins: Pins) -> list[str]:
        """On a worker: the paths of the weights that asking would download to its machine."""
        return []

    def delete_fetched(self, paths: list[str]) -> int:
        """On the same worker, after `release`: delete those files. Returns the bytes freed."""
        return 0


class RecordableModel(Model):
    """A model whose routing and hidden states can be seen."""

    @abstractmethod
    def layers(self, method: Method, pins: Pins | None, kind: Activation) -> RecordableLayers:
        """On a worker, without loading any weights."""

    @abstractmethod
    def record(
        self,
        method: Method,
        pins: Pins,
        spec: RecordingSpec,
        points: Points,
        context: TaskContext,
    ) -> Outcome:
        """On a worker: answer the points, and return activations too."""
