"""What a drawn map is called, and when it may take another's place."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from blind_earth.atlas.folder import map_files
from blind_earth.atlas.maps import Map, layout_id, readable
from blind_earth.atlas.own_files import is_own
from blind_earth.atlas.tags import Tags
from blind_earth.errors import InputError
from blind_earth.geography.regions import Region
from blind_earth.grid import GLOBE, Grid
from blind_earth.places import EVEN, TOWNS, Layout, Places
from blind_earth.spec.experiment import DEFAULT_STEP
from blind_earth.spec.method import Method
from blind_earth.spec.question import WITHOUT_EFFECT, Question
from blind_earth.system.digests import digest
from blind_earth.text import slug

_LONGEST = 120


def default_name(method: Method, grid: Layout, region: Region | None = None) -> str:
    """The model and what departs from the defaults, with a hash of all that words do not tell."""
    shown = method.shareable().model
    provider, _, model = shown.partition(":")
    owner, _, rest = model.rpartition("/") if model.count("/") == 1 else ("", "", model)
    notation = method.question.notation
    built_in = method.question.answer_kind.built_in
    is_usual_region = region is None or (built_in and region.key == built_in.region)
    sites, tell_all = _words_for_sites(grid, region, built_in.points if built_in else None)
    words = [
        "" if provider == "hf" else provider,
        "" if slug(rest).startswith(slug(owner)) else owner,
        rest,
        built_in.name if built_in else "",
        region.name.partition(" within ")[0] if region and not is_usual_region else "",
        sites,
        "" if notation == Question().notation else notation,
        method.edition or "",
    ]
    name = slug(" ".join(words))
    question = Question(use=built_in.name if built_in else None, notation=notation)
    told = Method(model=shown, question=question, edition=method.edition)
    if (
        told.asked() != method.asked()
        or not tell_all
        or slug(method.edition or "") != (method.edition or "")
        or len(name.encode()) > _LONGEST
    ):
        short = name.encode()[:_LONGEST].decode(errors="ignore")
        where = [layout_id(grid)] if isinstance(grid, Places) else [grid.bounds, grid.shape]
        identity = [method.asked(), *where, *([region.key] if region else [])]
        name = f"{short}-{digest(identity)[:6]}"
    return name


def _words_for_sites(grid: Layout, region: Region | None, usual: str | None) -> tuple[str, bool]:
    """With whether they and the region's name leave no doubt of the sites."""
    if isinstance(grid, Grid):
        words, is_whole = f"{grid.step:g}deg" * (grid.step != DEFAULT_STEP), grid.bounds == GLOBE
    elif grid.source.startswith((EVEN, TOWNS)):
        words, is_whole = (
            grid.source * (grid.source != usual),
            grid.source.endswith(f":{grid.size}"),
        )
    else:
        return Path(grid.source).stem, False
    return words, region.key == region.name if region else is_whole


def question_suffix(question: Question) -> str:
    """Tells apart the maps that one named model gets from several questions."""
    fields = question.model_dump(mode="json", exclude_none=True, exclude=WITHOUT_EFFECT)
    return f"{question.notation}-{digest(fields)[:6]}"


def default_title(method: Method) -> str:
    provider, _, name = method.shareable().model.partition(":")
    # A revision, such as refs/pr/1, may have slashes of its own.
    name, at, revision = name.partition("@") if provider == "hf" else (name, "", "")
    return name.rpartition("/")[2] + at + revision or method.model


def followed(
    path: Path, renamed: Sequence[Map], method: Method, grid: Layout, region: Region | None
) -> Path:
    """Where a map lies now, if `edit` has moved it away from this path."""
    wanted = method.fingerprint, layout_id(grid), region.key if region else None
    moved = [
        one.path
        for one in renamed
        if path.stem in (one.tags.former_names or ()) and identity_of(one) == wanted
    ]
    is_back = moved and any(identity_of(one) == wanted for one in readable([path]))
    return moved[0] if moved and not is_back else path


def identity_of(drawn: Map) -> tuple[str | None, dict[str, Any], str | None]:
    return drawn.tags.fingerprint, layout_id(drawn.grid), drawn.tags.region_id


def kept_title(planned: str, method: Method, before: Tags | None) -> str:
    """For a map that is given no title. One that a user gave it earlier stays."""
    plain = " · ".join(filter(None, [default_title(method), method.edition]))
    if before is None or before.title == plain:
        return planned
    names_wording = planned != plain and before.title.startswith(f"{plain} · ")
    return planned if names_wording else before.title


def check_replaceable(
    path: Path, method: Method, grid: Layout, region: Region | None = None
) -> Map | None:
    """Refuse to draw over any map but one of the same method and cells, which is returned."""
    # Compared without case, as atlases get copied to systems that ignore it.
    twins = [p for p in map_files(path.parent) if p.stem.casefold() == path.stem.casefold()]
    if not twins:
        return None
    there = Map.open(twins[0])
    if there.tags.method is None:
        cause = f"it was {there.tags.kind}, not drawn"
    elif there.tags.fingerprint != method.fingerprint or layout_id(there.grid) != layout_id(grid):
        cause = differences(there.tags.method, there.grid, method.shareable(), grid)
    elif there.tags.region_id != (region.key if region else None):
        cause = f"it has another region ({there.tags.region or 'none'})"
    elif twins[0].name != path.name:
        cause = "the names differ only in case"
    elif not is_own(path):
        raise InputError(
            f"The map {path} has been changed since Blind Earth wrote it, so it is not replaced. "
            "Move it out of the atlas, or choose another --name. Its answers stay in the ledger."
        )
    else:
        return there
    raise InputError(
        f"The map {twins[0]} exists and is another map: {cause}. "
        "Choose another --name, or remove that map with `blind-earth remove`."
    )


def differences(old: Method, old_grid: Layout, new: Method, new_grid: Layout) -> str:
    before, after = _fields(old, old_grid), _fields(new, new_grid)
    changed = [
        f"{key} is {before.get(key, 'unset')} there and {after.get(key, 'unset')} here"
        for key in {**before, **after}
        if before.get(key) != after.get(key)
    ]
    if not changed and isinstance(old_grid, Places) and layout_id(old_grid) != layout_id(new_grid):
        return f"the places of {old_grid.source}, or their order, have changed"
    return "; ".join(changed) or "their addresses, paths, regions, samples or adaptivity differ"


def _fields(method: Method, grid: Layout) -> dict[str, Any]:
    fields = method.asked()
    fields |= fields.pop("question")
    return {key: repr(value) for key, value in fields.items()} | {"grid": str(grid)}


def map_id(raster: Map) -> str:
    """Equal for two states of one drawn map, and for two imports of the same values."""
    if raster.tags.kind == "drawn" and raster.tags.fingerprint:
        return digest(identity_of(raster))
    # No probability or label is -1, but a number or a coordinate can be.
    bands, gap = (
        (raster.bands[:1], -1) if raster.tags.labels else (raster.answer_kind.value_bands, np.inf)
    )
    found = raster.read_bands(bands).values()
    values = b"".join(np.nan_to_num(one, nan=gap).tobytes() for one in found)
    return digest(
        [hashlib.sha256(values).hexdigest(), layout_id(raster.grid), raster.tags.answers_id]
    )


def names_of_map(raster: Map) -> set[str]:
    return {raster.name, *(raster.tags.former_names or ())}
