"""Which truth each map is set against: the one chosen, the one it keeps, or Natural Earth."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import compress
from pathlib import Path

import shapely

from blind_earth.analysis.score_rows import stored_scores
from blind_earth.answers.labels import listed
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map, readable
from blind_earth.atlas.table_files import is_of
from blind_earth.errors import InputError, nearest
from blind_earth.geography.polygons import read_named_polygons, read_polygons
from blind_earth.geography.rasterize import Shapes
from blind_earth.grid import Values
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.kinds.interface.scorer import scorer_of
from blind_earth.places import Layout
from blind_earth.scoring.rows import ScoreRow
from blind_earth.scoring.truth import Truth, TruthSource, notes_on_values
from blind_earth.spec.experiment import AnalysisSettings
from blind_earth.spec.question import Question


def truths_of(maps: Sequence[Map], settings: AnalysisSettings) -> list[Truth]:
    """Where none is chosen that fits its answers, a map keeps its own, or has Natural Earth's."""
    chosen = chosen_source(settings)
    kept = _kept_truths(maps, chosen)
    if chosen and (chosen.fits_any_two or not chosen.is_natural_earth):
        check_fits(chosen, [one.answer_kind for one in maps])
        _check_meant_for_all(maps, kept, chosen)
    return [
        (chosen and scorer_of(one.answer_kind).truth_from(chosen))
        or own
        or usual_truth(one.answer_kind)
        for one, own in zip(maps, kept, strict=True)
    ]


def usual_truth(kind: AnswerKind, source: TruthSource | None = None) -> Truth:
    return scorer_of(kind).truth_from(source or TruthSource.land()) or Truth.missing(kind.labels)


def check_truth(
    settings: AnalysisSettings, questions: Sequence[Question], grids: Sequence[Layout] = ()
) -> None:
    """Refuse bad settings, and a truth that is wanted but does not fit, before asking."""
    source = truth_source(settings)
    if settings.is_wanted:
        for grid in grids:
            source.check_suits(grid)
        check_fits(source, [question.answer_kind for question in questions])


def check_fits(source: TruthSource, kinds: Sequence[AnswerKind]) -> None:
    """Refuse a truth that could score none of some questions, or would be taken for several."""
    trusting = [kind for kind in kinds if scorer_of(kind).takes_on_trust(source)]
    if len(firsts := {kind.subject: kind.description for kind in trusting}) > 1:
        raise InputError(
            f"The truth {source.description} answers one question, and these maps have "
            f"{' and '.join(list(firsts.values())[:2])}. Name only the maps that it is meant for."
        )
    if not kinds or any(scorer_of(kind).truth_from(source) for kind in kinds):
        return
    if source.named is None or not kinds[0].labels:
        raise InputError(scorer_of(kinds[0]).why_unfit(source))
    label, *_ = kinds[0].labels
    cause = f"No area of the truth, {source.description}, has the label {label!r} or one of"
    on_encoding = notes_on_values(list(source.named), kinds[0].labels)[1:]
    raise InputError(" ".join([cause, "the others.", nearest(label, source.named), *on_encoding]))


def _check_meant_for_all(
    maps: Sequence[Map], kept: Sequence[Truth | None], chosen: TruthSource
) -> None:
    """Yes and No answer any question, so a truth must not pass from one such map to another."""
    unnamed = {
        one: own
        for one, own in zip(maps, kept, strict=True)
        if one.is_of_an_atlas and scorer_of(one.answer_kind).takes_on_trust(chosen)
    }
    is_shared = len({own and own.polygons_key for own in unnamed.values()}) == 1
    for one, own in () if is_shared else unnamed.items():
        if own and own.polygons_key != chosen.polygons_key:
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
    """A user's polygons, as the atlas keeps them for the map's grid."""
    if (row["labels"] or "") != ",".join(map_.tags.labels):
        return None
    key, roles = row["truth_id"], scorer_of(map_.answer_kind).truth_roles
    for path in sorted(atlas.analysis.glob("truth-own-*.tif")):
        # The step follows the key, and tells it from the same key with an option.
        if path.name.startswith(f"truth-{key}-{map_.grid.step:g}deg"):
            names = (path.name.replace("truth", role.replace("_", "-"), 1) for role in roles)
            layers = readable(map(path.with_name, names))
            if [one.grid for one in layers] == [map_.grid] * len(roles):
                finders = {role: _reader(one) for role, one in zip(roles, layers, strict=True)}
                return Truth(key, layers[0].tags.labels, row["truth"], finders)
    return None


def _reader(layer: Map) -> Callable[[Layout], Values]:
    return lambda _: layer.read()


def chosen_source(settings: AnalysisSettings) -> TruthSource | None:
    """None if the settings say nothing of the truth."""
    is_silent = settings == AnalysisSettings(score=settings.score)
    return None if is_silent else truth_source(settings)


def truth_source(settings: AnalysisSettings) -> TruthSource:
    lakes, ice, majority = settings.lakes_as_water, settings.ice_as_land, settings.majority
    has_lakes = lakes is not False and settings.truth is None
    options = tuple(compress(TruthSource.OPTIONS, (has_lakes, ice, majority)))
    if settings.truth is None:
        if settings.truth_column:
            raise InputError(
                f"The column {settings.truth_column!r} needs a file. Name it with --truth."
            )
        return replace(TruthSource.land(options), fits_any_two=settings.natural_earth)
    if settings.natural_earth:
        raise InputError(
            f"Both Natural Earth and {settings.truth} are given as the truth. Leave one out."
        )
    if lakes or ice:
        raise InputError(
            "Lakes as water and ice shelves as land change Natural Earth's land, and the "
            f"truth {settings.truth} replaces that. Leave out one or the other."
        )
    path, column = settings.truth, settings.truth_column
    if column:
        named, digest = _own_named_polygons(path, column, _stamp(path))
        return TruthSource(digest, options, majority, f"{column} in {path.name}", [], named=named)
    polygons, digest = _own_polygons(path, _stamp(path))
    return TruthSource(digest, options, majority, path.name, [(polygons, 1)], fits_any_two=True)


def _stamp(path: Path) -> tuple[object, ...]:
    """Changes when the file does, or a shapefile's CRS beside it."""
    if not path.exists():
        raise InputError(
            f"The truth {path} does not exist. Name a file of polygons, such as GeoJSON, "
            "or leave it out to use Natural Earth."
        )
    files = [file for file in (path, path.parent / f"{path.stem}.prj") if file.exists()]
    return path.resolve(), *((file.stat().st_mtime_ns, file.stat().st_size) for file in files)


@lru_cache(maxsize=2)
def _own_polygons(path: Path, stamp: object) -> tuple[Shapes, str]:
    polygons = read_polygons(path)
    return polygons, hashlib.sha256(b"".join(shapely.to_wkb(polygons))).hexdigest()


@lru_cache(maxsize=2)
def _own_named_polygons(path: Path, column: str, stamp: object) -> tuple[dict[str, Shapes], str]:
    named, digest = read_named_polygons(path, column), hashlib.sha256()
    for name, polygons in named.items():
        digest.update(b"\0".join([name.encode(), *shapely.to_wkb(polygons), b""]))
    return named, digest.hexdigest()
