"""What each map of an experiment needs asked, given what the ledger holds."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from blind_earth.answers.labels import fold, listed
from blind_earth.answers.records import Answers, Status
from blind_earth.atlas.folder import Atlas
from blind_earth.drawing.adaptive import Refinement
from blind_earth.drawing.map_settings import hides_labels
from blind_earth.drawing.tiles import by_rows
from blind_earth.errors import InputError, ModelError
from blind_earth.geography.regions import Region
from blind_earth.grid import Grid, Integers, Mask
from blind_earth.ledger.ledger import Ledger, StoredMethod
from blind_earth.models.protocol import Model, Quote
from blind_earth.places import Layout, Places
from blind_earth.spec.experiment import Experiment, ModelSettings
from blind_earth.spec.method import Method, Pins
from blind_earth.spec.question import DEFAULT_LABELS, DEFAULT_PROMPT, Question
from blind_earth.spec.spending import Spending


@dataclass(frozen=True)
class MapPlan:
    """One map of an experiment, and what the ledger held for it when the plan was made."""

    settings: ModelSettings
    model: Model
    method: Method
    grid: Layout
    path: Path
    title: str
    position: int
    adaptive: bool
    error: ModelError | InputError | None = None
    """Why it cannot be drawn."""
    region: Region | None = None
    leaves_answers: bool = False
    """Whether its address has answers of its own, which its server's name passes over."""

    is_repeat: Mask = field(default_factory=lambda: np.zeros(0, bool), repr=False, compare=False)
    """For each place, whether an earlier one gets the same prompt, and so shares its answer."""
    bbox: tuple[float, ...] | None = None
    """The box that chose among the places, if any did."""
    entry: StoredMethod | None = None
    pins_before: Pins | None = None
    """Those of the latest other edition."""
    quotes: tuple[Quote, ...] = ()
    spent: Spending = field(default_factory=Spending)
    known: int = 0
    """Cells that need nothing more, repeats included."""
    lacking: float = 0
    """What is left to ask, in whole cells' worth of samples. For an adaptive map, the most."""
    held: int = 0
    """The cells among those that open batches hold."""

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def shown(self) -> Method:
        return shown_method(self.method, self.settings)

    @property
    def size(self) -> int:
        """The cells to be asked in all."""
        if self.region and isinstance(self.grid, Grid):
            return int(self.region.mask(self.grid).sum())
        return self.grid.size

    @property
    def repeats(self) -> int:
        return int(self.is_repeat.sum())

    @property
    def first_prompt(self) -> str:
        return self.question.text(*self.grid.points([0]).each()[0])

    @property
    def doubts(self) -> list[str]:
        """What may be a slip in the experiment, but does not keep the map from being drawn."""
        found, question = [], self.method.question
        is_its_own = set(map(fold, question.labels)) == set(map(fold, DEFAULT_LABELS))
        if question.prompt == DEFAULT_PROMPT and not is_its_own:
            found.append(
                "The prompt still asks for Land or Water. Give a --prompt that names your labels."
            )
        elif hides_labels(self.question):
            found.append(
                f"The prompt names none of the labels, {listed(question.labels)}, and only they "
                "count as answers. Name them in --prompt, or give your own with --labels."
            )
        if self.leaves_answers:
            found.append(
                f"The server {self.settings.server_name!r} was first at another address, so the "
                "answers that this address got without a name are not used. To use them, leave "
                "out --server-name, or give a new one."
            )
        if (revisions := self.settings.revisions) and self.settings.checkpoint is None:
            found.append(
                f"The revision {revisions[0].revision} has no number, so charts will leave it out. "
                f"List it as {{revision: {revisions[0].revision}, checkpoint: NUMBER}}."
            )
        return found

    def is_inside(self, cells: Integers) -> NDArray[np.bool_]:
        if self.region is None or isinstance(self.grid, Places):
            return np.ones(len(cells), bool)
        return np.asarray(self.region.mask(self.grid).ravel()[cells])

    def askable(self, cells: Integers) -> Integers:
        """Those inside the region. Of places that get the same prompt, only the first is asked."""
        if isinstance(self.grid, Grid):
            return cells[self.is_inside(cells)]
        return cells[~self.is_repeat[cells]]

    def stored(self, ledger: Ledger, cells: Integers) -> Answers:
        """Outside the region there is nothing, whatever other maps have asked there."""
        points = self.grid.points(cells)
        if self.entry is None:
            answers = Answers.unasked(points, self.question.answer_kind.width)
        else:
            answers = ledger.read(self.entry.id, points)
        outside = ~self.is_inside(cells)
        answers.status[outside], answers.logprobs[outside] = Status.OUTSIDE, np.nan
        answers.counts[outside] = 0
        return answers

    @property
    def pins(self) -> Pins | None:
        return self.entry.pins if self.entry else None

    @property
    def method_id(self) -> int | None:
        return self.entry.id if self.entry else None

    @property
    def pinned(self) -> tuple[int, Pins]:
        """The method's id and pins, for what comes after the preflight."""
        if not (self.entry and self.entry.pins):
            raise ModelError(f"{self.name} has had no preflight.")
        return self.entry.id, self.entry.pins

    @property
    def question(self) -> Question:
        """As it is asked. `log` changes no answer, so it is not pinned."""
        own = self.method.question
        if self.pins:
            return self.pins.question.model_copy(update={"log": own.log})
        return self.model.expected_question(own)

    def updated(self, ledger: Ledger) -> MapPlan:
        """This plan as the ledger now stands."""
        return self.counted(ledger).quoted()

    def counted(self, ledger: Ledger) -> MapPlan:
        plan = replace(self, entry=ledger.find(self.method.fingerprint))
        known, lacking = 0, float(self.size - self.repeats)
        if plan.entry:
            known, draws = plan._count(ledger, by_rows(self.grid))
            lacking = draws / self.settings.samples
            if self.adaptive and lacking and plan._is_refined(ledger):
                lacking = 0
        return replace(
            plan,
            spent=plan.spending(ledger),
            known=known + self.repeats,
            lacking=lacking,
            held=plan._held(ledger),
        )

    def quoted(self) -> MapPlan:
        if not (self.lacking or self.spent.unpriced):
            return self
        quotes = self.model.quote(self.method, self.pins, self.settings.samples)
        return replace(self, quotes=tuple(quotes))

    def spending(self, ledger: Ledger) -> Spending:
        """All that the method has cost, with its open batches and the cells asked twice."""
        repeat = ledger.find(self.method.repeated().fingerprint)
        spent = ledger.spent(self.method_id) + ledger.spent(repeat.id if repeat else None)
        return sum((one.claim for one in ledger.open_batches(self.method_id)), spent)

    def refinement(self, ledger: Ledger) -> Refinement:
        if not isinstance(self.grid, Grid):
            raise TypeError("Only a grid is refined.")
        inside = self.region.mask(self.grid) if self.region else None
        return Refinement(
            self.grid, self.question.answer_kind, partial(self.stored, ledger), inside
        )

    def _held(self, ledger: Ledger) -> int:
        if not (held := ledger.held(self.method_id)):
            return 0
        own = (self.askable(cells) for cells in by_rows(self.grid))
        return sum(int(held.among(self.grid.points(cells)).sum()) for cells in own)

    def _is_refined(self, ledger: Ledger) -> bool:
        refinement = self.refinement(ledger)
        if any(self._count(ledger, [cells])[1] for cells in refinement.rounds()):
            return False
        return not self._count(ledger, [refinement.sample()])[1]

    def _count(self, ledger: Ledger, blocks: Iterable[Integers]) -> tuple[int, int]:
        known = draws = 0
        for cells in blocks:
            answers = self.stored(ledger, self.askable(cells))
            lacking = answers.lacking(self.settings.samples)
            known += int((lacking == 0).sum())
            draws += int(lacking.sum())
        return known, draws


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    atlas: Atlas
    maps: tuple[MapPlan, ...]

    @property
    def pending(self) -> list[MapPlan]:
        """The maps that lack answers and can be asked."""
        return [one for one in self.maps if one.lacking and not one.error]


def shown_method(method: Method, settings: ModelSettings) -> Method:
    """As a map names it: after the model that answers, and not after an alias."""
    if not settings.served_model:
        return method
    return method.model_copy(update={"model": f"{settings.provider}:{settings.served_model}"})
