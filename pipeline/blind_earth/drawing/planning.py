"""From an experiment to the plans of its maps. Planning asks no model."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain

import numpy as np

from blind_earth.atlas import naming
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map, readable
from blind_earth.drawing.adaptive import MAX_CELLS
from blind_earth.drawing.map_settings import area_of, entries_of, title_among
from blind_earth.drawing.plan import MapPlan, Plan, shown_method
from blind_earth.errors import InputError, ModelError
from blind_earth.grid import GLOBE, Grid, Mask
from blind_earth.ledger.keys import keys_of
from blind_earth.ledger.ledger import Ledger, StoredMethod
from blind_earth.models.protocol import Model
from blind_earth.models.registry import ModelOpener, open_model
from blind_earth.places import Places
from blind_earth.spec.experiment import Experiment, ModelSettings
from blind_earth.spec.method import Method
from blind_earth.spec.question import WITHOUT_EFFECT, Question
from blind_earth.text import slug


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
    atlas, shown = Atlas(experiment.out), shown_method(method, settings)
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
