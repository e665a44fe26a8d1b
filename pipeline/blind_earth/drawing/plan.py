"""What an experiment needs asked, given what the ledger holds. Planning asks no model."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from blind_earth.answers.labels import fold, listed
from blind_earth.answers.records import Answers, Status
from blind_earth.atlas import naming
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map, readable
from blind_earth.drawing.adaptive import MAX_CELLS, Refinement
from blind_earth.drawing.map_settings import area_of, entries_of, hides_labels, title_among
from blind_earth.drawing.tiles import by_rows
from blind_earth.errors import InputError, ModelError
from blind_earth.geography.regions import Region
from blind_earth.grid import GLOBE, Grid, Integers, Mask
from blind_earth.ledger.keys import keys_of
from blind_earth.ledger.ledger import Ledger, StoredMethod
from blind_earth.models.protocol import Model, Quote
from blind_earth.models.registry import ModelOpener, open_model
from blind_earth.places import Layout, Places
from blind_earth.spec.experiment import Experiment, ModelSettings
from blind_earth.spec.method import Method, Pins
from blind_earth.spec.question import DEFAULT_LABELS, DEFAULT_PROMPT, WITHOUT_EFFECT, Question
from blind_earth.spec.spending import Spending
from blind_earth.text import slug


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
        return _shown(self.method, self.settings)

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
        return self.pins.question.model_copy(update={"log": own.log}) if self.pins else own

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


def make_plan(experiment: Experiment, ledger: Ledger, opener: ModelOpener = open_model) -> Plan:
    """Raises InputError for whatever can be known to be wrong without asking a model."""
    maps: dict[str, MapPlan] = {}
    entries, servers = ledger.entries(), ledger.servers()
    unnamed = {e.method.fingerprint for e in entries if e.method.endpoint not in servers.values()}
    renamed = [one for one in readable(Atlas(experiment.out).map_paths()) if one.tags.former_names]
    for settings in chain.from_iterable(map(entries_of, experiment.models)):
        model = opener(settings, experiment.trust_remote_code)
        endpoint = _endpoint(settings, servers)
        for question in experiment.questions:
            method = _method(settings, question, settings.edition or experiment.edition, endpoint)
            new = _plan_map(experiment, settings, model, question, method, len(maps))
            new = _as_drawn(new, entries, renamed, ledger)
            path = naming.followed(new.path, renamed, new.method, new.grid, new.region)
            here = new.method.model_copy(update={"endpoint": settings.base_url})
            has_left = here != new.method and here.fingerprint in unnamed
            new = replace(new, path=path, leaves_answers=has_left)
            old = maps.setdefault(new.name.casefold(), new)
            if _identity(old) != _identity(new):
                raise InputError(
                    f"Two maps would be called {new.name!r}: "
                    f"{naming.differences(old.method, old.grid, new.method, new.grid)}. "
                    "Give each its own `name`, or leave out --name."
                )
    pinned = {(e.method.lineage, e.method.edition): e.pins for e in entries if e.pins}
    plans = []
    for one in maps.values():
        lineage, edition = one.method.lineage, one.method.edition
        others = [pins for key, pins in pinned.items() if key[0] == lineage and key[1] != edition]
        one = replace(one, pins_before=others[-1] if others else None)
        plans.append(one if one.error else _checked(one, ledger))
    return Plan(experiment, Atlas(experiment.out), tuple(plans))


def _as_drawn(
    plan: MapPlan, entries: list[StoredMethod], renamed: list[Map], ledger: Ledger
) -> MapPlan:
    """A method that spells out what another has pinned takes its answers, and asks nothing anew."""
    maps = readable([plan.path]) if plan.settings.name else []
    maps = [*maps, *(one for one in renamed if plan.name in (one.tags.former_names or ()))]
    shown = {one.tags.fingerprint: one.tags.method for one in reversed(maps)}
    found = (_as_entry(plan, one, shown.get(one.method.fingerprint)) for one in entries)
    if not (others := [one for one in found if one]):
        return plan
    for drawn in maps:
        for one in (plan, *others):
            if one.method.fingerprint == drawn.tags.fingerprint:
                return one
    # In a tie, the plan's own method comes first.
    return min((plan, *others), key=lambda one: (now := one.counted(ledger)).lacking - now.held)


def _as_entry(plan: MapPlan, entry: StoredMethod, shown: Method | None) -> MapPlan | None:
    """With the entry's method, if the plan spells that out, by its name or by the one served."""
    method, pins, wanted = entry.method, entry.pins, plan.method.fingerprint
    if not pins or method.fingerprint == wanted:
        return None
    served = plan.settings.served_model
    names = {method.model: served}
    if pins.served_model:
        names.setdefault(f"{plan.settings.provider}:{pins.served_model}", pins.served_model)
    if shown and shown.model != method.shareable().model:
        names = {shown.model: shown.model.partition(":")[2], method.model: served}
    for name, own in names.items():
        is_same_provider = name.partition(":")[0] == method.model.partition(":")[0]
        pinned = method.model_copy(update={"model": name}).pinned(pins)
        if is_same_provider and pinned.fingerprint == wanted:
            free = plan.method.question.model_dump(include=WITHOUT_EFFECT)
            question = method.question.model_copy(update=free)
            return replace(
                plan,
                method=method.model_copy(update={"question": question}),
                settings=plan.settings.model_copy(update={"served_model": served or own}),
            )
    return None


def _endpoint(settings: ModelSettings, servers: dict[str, str | None]) -> str | None:
    """The address that counts for the method. A new name is added to `servers`."""
    if not (name := settings.server_name):
        return settings.base_url
    # Two names are two servers, also when one has taken over the other's port.
    is_taken = settings.base_url in servers.values()
    return servers.setdefault(
        name, f"{settings.base_url}#{name}" if is_taken else settings.base_url
    )


def _identity(plan: MapPlan) -> tuple[object, ...]:
    return plan.method.fingerprint, plan.grid, plan.region, plan.settings.samples, plan.adaptive


def _checked(plan: MapPlan, ledger: Ledger) -> MapPlan:
    """With what the ledger holds and a quote, or else with the reason why it cannot be drawn."""
    there = naming.check_replaceable(plan.path, plan.method, plan.grid, plan.region)
    if there and not plan.settings.title:
        plan = replace(plan, title=naming.kept_title(plan.title, plan.method, there.tags))
    plan = plan.counted(ledger)
    try:
        if plan.pins:
            plan.model.check_pins(plan.pins)
        try:
            plan = plan.quoted()
        finally:
            unpriced = not plan.quotes or any(quote.worst is None for quote in plan.quotes)
            if plan.lacking and unpriced and plan.pins_before:
                # A retired model has no price either, but it is news, and not the user's mistake.
                plan.model.confirm(plan.method, plan.pins_before)
    except ModelError as error:
        return replace(plan, error=error)
    if there and not plan.entry and any(quote.cost != 0 for quote in plan.quotes):
        raise InputError(
            f"{plan.path} is drawn already, but the ledger lacks its answers, so they would be "
            "paid for again. Bring back that atlas's answers.sqlite, or delete the map."
        )
    return plan


def _plan_map(
    experiment: Experiment,
    settings: ModelSettings,
    model: Model,
    question: Question,
    method: Method,
    position: int,
) -> MapPlan:
    grid, region = area_of(experiment, settings, question)
    is_adaptive = experiment.adaptive if settings.adaptive is None else settings.adaptive
    if is_adaptive and grid.size > MAX_CELLS:
        raise InputError(
            f"--adaptive takes up to {MAX_CELLS:,} cells, and {grid} has {grid.size:,}. "
            "Use a larger --step or a smaller --bbox."
        )
    error = None
    try:
        method = model.identify(method)
    except ModelError as failure:
        error = failure
    atlas, shown = Atlas(experiment.out), _shown(method, settings)
    name = settings.name or naming.default_name(method, grid, region)
    # A map that was drawn under its alias is written anew, and not left beside a second one.
    if settings.served_model and not (settings.name or atlas.map_path(name, grid).exists()):
        name = naming.default_name(shown, grid, region)
    if settings.name and method.edition and not settings.edition:
        # A model keeps its name over the experiment's editions, each of which is a map.
        name = f"{name}-{slug(method.edition)}"
    # A model that has both a title and an edition of its own needs no more words.
    is_told = settings.title and settings.edition and not settings.revisions
    departures = [None if is_told else method.edition]
    if len(experiment.questions) > 1:
        departures.append(title_among(question, experiment.questions))
        if settings.name:
            name = f"{name}-{naming.question_suffix(question)}"
    title = " · ".join(filter(None, [settings.title or naming.default_title(shown), *departures]))
    path = atlas.map_path(name, grid)
    plan = MapPlan(settings, model, method, grid, path, title, position, is_adaptive, error, region)
    if isinstance(grid, Grid):
        return plan
    bbox = None if experiment.grid.bbox == GLOBE else experiment.grid.bbox
    return replace(plan, is_repeat=_repeats(question, grid), bbox=bbox)


def _repeats(question: Question, places: Places) -> Mask:
    found = np.ones(places.size, bool)
    keys = keys_of(question, places.points(range(places.size)))
    found[np.unique(keys, return_index=True)[1]] = False
    return found


def _shown(method: Method, settings: ModelSettings) -> Method:
    """As a map names it: after the model that answers, and not after an alias."""
    if not settings.served_model:
        return method
    return method.model_copy(update={"model": f"{settings.provider}:{settings.served_model}"})


def _method(
    settings: ModelSettings, question: Question, edition: str | None, endpoint: str | None
) -> Method:
    if form := settings.form or question.form:
        question = question.in_form(form)
    return Method(
        model=settings.id,
        question=question,
        adapter=settings.adapter,
        dtype=settings.dtype,
        endpoint=endpoint,
        upstream=settings.upstream,
        mode=None if settings.mode == "auto" else settings.mode,
        top_logprobs=settings.top_logprobs,
        request=settings.request or None,
        reasoning_effort=settings.reasoning_effort,
        max_tokens=settings.max_tokens,
        edition=edition or None,
    )
