"""What an experiment says of each map: its model's revision, its cells and its wording."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from blind_earth.answers.labels import is_whole, plain
from blind_earth.errors import InputError, nearest
from blind_earth.geography.regions import Region, region_named
from blind_earth.grid import GLOBE, Grid, checked_bounds, in_box
from blind_earth.kinds.registry import LAND_QUESTION
from blind_earth.places import EVEN, Layout, Places, is_built_in
from blind_earth.spec.experiment import Experiment, ModelSettings, with_home
from blind_earth.spec.providers import PROVIDERS
from blind_earth.spec.question import Question
from blind_earth.spec.series import number_in, step_in
from blind_earth.text import slug

_LISTABLE = 20
"""Nobody lists more labels than this in a prompt."""


def entries_of(settings: ModelSettings) -> list[ModelSettings]:
    """Each is what a user could have written for one revision, and shares its answers with that."""
    if "revisions" not in PROVIDERS[settings.provider].settings:
        return [settings]
    folder = with_home(settings.model)
    is_folder = os.path.isdir(folder)  # noqa: PTH112 (Path.is_dir raises for too long a name)
    name, _, named = (folder.resolve().name, "", "") if is_folder else settings.model.partition("@")
    if not settings.revisions:
        given, found = settings.checkpoint, step_in(name if is_folder else named)
        return [settings.model_copy(update={"checkpoint": found if given is None else given})]
    if named:
        raise InputError(
            f"{settings.id} names a revision, and has `revisions` too. Move {named} into that list."
        )
    name, entries = name.rpartition("/")[2], []
    for one in settings.revisions:
        if is_folder and not (folder / one.revision).is_dir():
            there = nearest(one.revision, sorted(p.name for p in folder.iterdir() if p.is_dir()))
            raise InputError(f"{settings.model} has no subfolder {one.revision}. {there}")
        changes = {
            "id": f"{settings.id}{'/' if is_folder else '@'}{one.revision}",
            "name": settings.name and f"{settings.name}-{slug(one.revision)}",
            "title": f"{settings.title or name}@{one.revision}",
            "group": settings.group or settings.title or name,
            "checkpoint": number_in(one.revision) if one.checkpoint is None else one.checkpoint,
            "revisions": [one],
        }
        entries.append(settings.model_copy(update=changes))
    return entries


def area_of(
    experiment: Experiment, settings: ModelSettings, question: Question
) -> tuple[Layout, Region | None]:
    built_in = question.answer_kind.built_in
    points = experiment.points_for(question)
    # A town on the shore may lie in Natural Earth's sea, and was named to be asked.
    is_everywhere = not points or points.strip().lower().startswith(EVEN)
    name = experiment.grid.region or (built_in.region if built_in and is_everywhere else None)
    region = region_named(str(with_home(name))) if name else None
    if points:
        places, bbox = (
            _places_of(points, experiment.grid.bbox, region, question),
            experiment.grid.bbox,
        )
        return places, region.cut_to(checked_bounds(bbox)) if region and bbox != GLOBE else region
    if region and experiment.grid.bbox == GLOBE:
        grid = region.grid(experiment.step_of(settings))
    else:
        grid = experiment.grid_of(settings)
        region = region.cut_to(grid.bounds) if region else None
    question.answer_kind.check_size(grid.size, str(grid))
    if region and not region.mask(grid).any():
        fix = (
            _finer(region, grid)
            if experiment.grid.bbox == GLOBE
            else "Move the box, or leave it out."
        )
        raise InputError(f"At {grid.step:g}°, no cell has its centre in {region.name}. {fix}")
    return grid, region


def _places_of(
    points: str, bbox: Sequence[float], region: Region | None, question: Question
) -> Places:
    from blind_earth.geography.place_files import places_named

    places = places_named(points if is_built_in(points) else str(with_home(points)))
    places = places if question.names_places else replace(places, countries=None)
    chosen = in_box(places.points(range(places.size)), bbox)
    chosen &= region.mask(places) if region else True
    if not chosen.any():
        where = region.name if region and bbox == GLOBE else "the box"
        raise InputError(
            f"None of the {places} lies in {where}. Choose other places, or leave it out."
        )
    if question.names_places and (unnamed := chosen & (places.names == "")).any():
        lat, lon = next(iter(places.points([unnamed.argmax()])))
        raise InputError(
            f"The prompt has {{place}}, and {unnamed.sum():,} of the {places} have no name, the "
            f"first at {lat:g}, {lon:g}. Give a table with a `name` for each."
        )
    question.answer_kind.check_size(int(chosen.sum()), str(places))
    return places[chosen]


def _finer(region: Region, grid: Grid) -> str:
    for step in (one for one in (5, 2, 1, 0.5, 0.2, 0.1, 0.05, 0.01) if one < grid.step):
        if region.shapes is not None:
            if (finer := region.grid(step)).size > 1_000_000:
                break
            if region.mask(finer).any():
                return f"Try --step {step:g}."
    return "Use a smaller --step, or another region."


def title_among(question: Question, questions: list[Question]) -> str:
    if question.title:
        return question.title
    subjects = [getattr(one.answer_kind.built_in, "name", LAND_QUESTION) for one in questions]
    if len(set(subjects)) == len(questions) and (
        question == Question() or question.answer_kind.built_in
    ):
        return subjects[questions.index(question)]
    if len({one.notation for one in questions}) == len(questions):
        return question.notation
    return f"wording {questions.index(question) + 1}"


def hides_labels(question: Question) -> bool:
    """Whether a model has no way to know the answers that count. Examples would show them."""
    labels = question.labels
    are_known = question.answer_kind.built_in
    if question.form == "completion" or are_known or not 0 < len(labels) <= _LISTABLE:
        return False
    text = plain(f"{question.system or ''} {question.prompt}")
    return not any(
        is_whole(word[0], text[: found.start()][::-1]) and is_whole(word, text[found.end() :])
        for word in map(plain, labels)
        for found in re.finditer(re.escape(word), text)
    )
