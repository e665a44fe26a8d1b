"""Which truth each map is set against: the one chosen, the one it keeps, or Natural Earth."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from blind_earth.analysis.score_rows import stored_scores
from blind_earth.analysis.stored_layers import truth_name
from blind_earth.analysis.truth_sources import chosen_source, truth_source
from blind_earth.answers.labels import listed
from blind_earth.answers.units import units_differ
from blind_earth.atlas.folder import Atlas, map_files
from blind_earth.atlas.maps import Map, readable
from blind_earth.atlas.table_files import is_of
from blind_earth.errors import InputError, nearest
from blind_earth.grid import Values
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.kinds.interface.scorer import scorer_of
from blind_earth.places import Layout
from blind_earth.scoring.rows import ScoreRow
from blind_earth.scoring.truth import Truth, TruthSource, notes_on_values
from blind_earth.spec.experiment import AnalysisSettings
from blind_earth.spec.question import Question

if TYPE_CHECKING:
    from blind_earth.geography.samplers import Sampler

__all__ = ["check_fits", "check_truth", "chosen_source", "truth_source", "truths_of", "usual_truth"]


def truths_of(maps: Sequence[Map], settings: AnalysisSettings) -> list[Truth]:
    """Where none is chosen that fits its answers, a map keeps its own, or has Natural Earth's."""
    chosen = chosen_source(settings, [one.grid for one in maps])
    for one in maps:
        if chosen and not one.is_of_an_atlas:
            chosen.check_suits(one.grid)
    kept = _kept_truths(maps, chosen)
    if chosen and (chosen.fits_any_two or not chosen.is_natural_earth):
        check_fits(chosen, [one.answer_kind for one in maps])
        _check_meant_for_all(maps, kept, chosen)
    return [
        (chosen and _truth_from(chosen, one.answer_kind)) or own or usual_truth(one.answer_kind)
        for one, own in zip(maps, kept, strict=True)
    ]


def usual_truth(kind: AnswerKind, source: TruthSource | None = None) -> Truth:
    return _truth_from(source or TruthSource.land(), kind) or Truth.missing(kind.labels)


def _truth_from(source: TruthSource, kind: AnswerKind) -> Truth | None:
    if source.sampler and (key := kind.colour_key()).range:
        if _why_no_numbers(source.sampler, key.unit):
            return None
        source = replace(source, numbers=partial(source.sampler.numbers, unit=key.unit))
    return scorer_of(kind).truth_from(source)


def _why_no_numbers(sampler: Sampler, unit: str) -> str | None:
    if units_differ(sampler.unit, unit):
        return (
            f"The truth {sampler.name} is in {sampler.unit!r}, and the question in {unit!r}. "
            "Convert the file, or ask with its unit."
        )
    if (text := sampler.no_number(unit)) is None:
        return None
    if sampler.is_classified:
        return "--truth-classes makes labels of the truth, and these are numbers. Leave it out."
    return (
        f"The truth {sampler.name} holds {text[:40]!r}, which is no plain number"
        f"{unit and f' in {unit}'}. Correct it, or name a column of numbers."
    )


def _takes_on_trust(source: TruthSource, kind: AnswerKind) -> bool:
    return scorer_of(kind).takes_on_trust(source) and _truth_from(source, kind) is not None


def check_truth(
    settings: AnalysisSettings, questions: Sequence[Question], grids: Sequence[Layout] = ()
) -> None:
    """Refuse bad settings, and a truth that is wanted but does not fit, before asking."""
    source = truth_source(settings, grids)
    if settings.is_wanted:
        for grid in grids:
            source.check_suits(grid)
        check_fits(source, [question.answer_kind for question in questions])


def check_fits(source: TruthSource, kinds: Sequence[AnswerKind]) -> None:
    """Refuse a truth that could score none of some questions, or would be taken for several."""
    trusting = [kind for kind in kinds if _takes_on_trust(source, kind)]
    if len(firsts := {kind.topic: kind.description for kind in trusting}) > 1:
        raise InputError(
            f"The truth {source.description} answers one question, and these maps have "
            f"{' and '.join(list(firsts.values())[:2])}. Name only the maps that it is meant for."
        )
    if not kinds or any(_truth_from(source, kind) for kind in kinds):
        return
    raise InputError(_why_unfit(source, kinds[0]))


def _why_unfit(source: TruthSource, kind: AnswerKind) -> str:
    sampler, key = source.sampler, kind.colour_key()
    if sampler and key.range and (why := _why_no_numbers(sampler, key.unit)):
        return why
    if sampler is None or not kind.labels:
        return scorer_of(kind).why_unfit(source)
    label, *_ = kind.labels
    if sampler.no_number() is None:
        return (
            f"The truth {sampler.name} holds numbers, and the question has {kind.description}. "
            f"Say what its values mean, as in --truth-classes 1={label}."
        )
    named = sampler.names
    part = "class" if sampler.is_classified else "area" if sampler.polygons else "row"
    cause = f"No {part} of the truth, {source.description}, has the label {label!r} or one of"
    on_encoding = notes_on_values(named, kind.labels)[1:] if sampler.polygons else []
    return " ".join([cause, "the others.", nearest(label, named), *on_encoding])


def _check_meant_for_all(
    maps: Sequence[Map], kept: Sequence[Truth | None], chosen: TruthSource
) -> None:
    """Yes and No answer any question, so a truth must not pass from one such map to another."""
    unnamed = {
        one: own
        for one, own in zip(maps, kept, strict=True)
        if one.is_of_an_atlas and _takes_on_trust(chosen, one.answer_kind)
    }
    is_shared = len({own and own.data_key for own in unnamed.values()}) == 1
    for one, own in () if is_shared else unnamed.items():
        if own and own.data_key != chosen.data_key:
            raise InputError(
                f"{one.name} has the truth {own.description}, which other maps of its atlas do "
                f"not share. Name the maps that {chosen.description} is meant for."
            )
    prompts = {
        question.prompt: one.name
        for one in unnamed
        if one.answer_kind.fits_any_question and (question := one.tags.question)
    }
    if len(prompts) > 1 and not (is_shared and any(unnamed.values())):
        raise InputError(
            f"{listed(list(prompts.values()))} were asked different prompts, which one truth may "
            f"not answer. Name the maps that {chosen.description} is meant for."
        )


def _kept_truths(maps: Sequence[Map], chosen: TruthSource | None) -> list[Truth | None]:
    """A map of land and water keeps none, as Natural Earth is always its truth."""
    tables: dict[Atlas, dict[str, ScoreRow]] = {}

    def kept(one: Map) -> Truth | None:
        atlas = Atlas.holding(one.path) if one.is_saved else None
        if atlas is None or one.answer_kind.is_land_or_water:
            return None
        if atlas not in tables:
            tables[atlas] = {row["name"]: row for row in stored_scores(atlas)}
        if not ((row := tables[atlas].get(one.path.stem)) and is_of(row, one)):
            return None
        if row["truth_id"].startswith("own-"):
            return _read_back(atlas, row, one)
        # Whoever had it scored so has said that its first label means land.
        land = chosen if chosen and chosen.is_natural_earth else TruthSource.land()
        return scorer_of(one.answer_kind).truth_from(replace(land, fits_any_two=True))

    return list(map(kept, maps))


def _read_back(atlas: Atlas, row: ScoreRow, map_: Map) -> Truth | None:
    """A user's truth, as the atlas keeps them for the map's grid."""
    if (row["labels"] or "") != ",".join(map_.tags.labels):
        return None
    key, roles = row["truth_id"], scorer_of(map_.answer_kind).truth_roles
    # Without the hash at its end, which an earlier release may have made in another way.
    name = truth_name(key, map_.grid).rpartition("-")[0]
    for path in map_files(atlas.analysis, f"truth-{name}*"):
        names = (path.name.replace("truth", role.replace("_", "-"), 1) for role in roles)
        found = readable(filter(Path.exists, map(path.with_name, names)))
        layers = {one.tags.role or "": one for one in found if one.grid == map_.grid}
        if "truth" in layers:
            finders = {role: _reader(one) for role, one in layers.items()}
            return Truth(key, layers["truth"].tags.labels, row["truth"], finders)
    return None


def _reader(layer: Map) -> Callable[[Layout], Values]:
    return lambda _: layer.read()
