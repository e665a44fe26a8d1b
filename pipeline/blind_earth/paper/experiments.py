"""The experiment files that draw some maps again, with all that their first runs pinned.

An experiment asks every model every question on one grid, so each question and grid has a file.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from blind_earth.atlas.maps import Map
from blind_earth.atlas.tags import EDITABLE, Tags
from blind_earth.grid import GLOBE, Grid
from blind_earth.places import is_built_in
from blind_earth.spec.experiment import FORMAT_VERSION
from blind_earth.spec.method import PRIVATE, Method, Pins
from blind_earth.text import one_line

_OF_METHOD = {"adapter", "dtype", "upstream", "mode", "top_logprobs", "request"} | {
    "reasoning_effort",
    "max_tokens",
    "edition",
}


def experiment_texts(maps: Sequence[Map], out: str | None, notes: Sequence[str]) -> list[str]:
    """The one with the most maps first. There is always one, if only to say why it has none."""
    files: dict[tuple[str, str], list[tuple[Map, Method, Pins]]] = {}
    left_out = []
    for one in maps:
        method, pins = one.tags.method, one.tags.pins
        if one.tags.kind != "drawn" or not (method and pins):
            why = "not pinned" if one.tags.kind == "drawn" else one.tags.kind
            left_out.append(f"{one.name} is left out, as it was {why}.")
        elif one.tags.cells.get("not_asked") or one.tags.cells.get("failed"):
            left_out.append(f"{one.name} is left out, as it is incomplete and would be asked on.")
        else:
            question = method.pinned(pins).question.model_dump(mode="json", exclude_none=True)
            question = {
                key: value for key, value in question.items() if (key, value) != ("labels", [])
            }
            shared = json.dumps({"grid": _grid(one), "questions": [question]})
            # Two tables may have one name.
            table = "" if isinstance(one.grid, Grid) else one.grid.digest
            files.setdefault((shared, table), []).append((one, method, pins))
    texts = []
    for (shared, _), own in sorted(files.items(), key=lambda one: -len(one[1])):
        fields = {"version": FORMAT_VERSION, **({"out": out} if out else {}), **json.loads(shared)}
        fields["models"] = [_model(*one) for one in own]
        needs = dict.fromkeys(need for one in own for need in _needs(*one[:2]))
        texts.append(
            _comments([*notes, *needs])
            + yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=100)
        )
    first, *others = texts or [""]
    more = [
        f"experiment-{at}.yaml draws maps of another question or grid."
        for at, _ in enumerate(others, 2)
    ]
    return [_comments([*more, *left_out]) + first, *others]


def _comments(lines: Sequence[str]) -> str:
    return "".join(f"# {one_line(line)}\n" for line in lines)


def has_built_in_region(tags: Tags) -> bool:
    return bool(tags.region and (tags.region_id or "").startswith(region_name(tags)))


def region_name(tags: Tags) -> str:
    return (tags.region or "").partition(" within ")[0]


def _grid(map_: Map) -> dict[str, Any]:
    grid, tags = map_.grid, map_.tags
    fields: dict[str, Any] = {"region": region_name(tags)} if tags.region else {}
    if isinstance(grid, Grid):
        has_box = " within " in tags.region if tags.region else grid.bounds != GLOBE
        return fields | ({"bbox": list(grid.bounds)} if has_box else {})
    box = tags.details.get("bbox")
    return fields | {"points": grid.source} | ({"bbox": box} if box else {})


def _model(map_: Map, method: Method, pins: Pins) -> dict[str, Any]:
    tags, pinned = map_.tags, method.pinned(pins)
    fields = {
        "id": pinned.model.replace(":", ":./", 1) if method.folder else pinned.model,
        "name": map_.name,
    }
    fields |= tags.model_dump(mode="json", include={*EDITABLE, "samples"}, exclude_none=True)
    fields |= pinned.model_dump(mode="json", include=_OF_METHOD, exclude_none=True)
    if PRIVATE in json.dumps(fields.get("request")):
        del fields["request"]
    step = {"step": map_.grid.step} if isinstance(map_.grid, Grid) else {}
    is_adaptive = tags.cells.get("inferred") or "inference_check" in tags.details
    return fields | step | ({"adaptive": True} if is_adaptive else {})


def _needs(map_: Map, method: Method) -> Iterator[str]:
    """What a map's tags do not hold, as it is private."""
    grid, tags = map_.grid, map_.tags
    if not (isinstance(grid, Grid) or is_built_in(grid.source)):
        yield f"Put the places, {grid.source}, beside this file. {grid.size:,} of them were asked."
    if tags.region and not has_built_in_region(tags):
        yield f"Put the region, {region_name(tags)}, beside this file."
    if method.folder:
        yield f"{map_.name}: correct its id to the model's folder, whose path is private."
    if method.adapter and "/" not in method.adapter:
        yield f"{map_.name}: correct its adapter to the folder, whose path is private."
    if method.endpoint:
        yield f"{map_.name}: give its server's address, which is private, with --base-url."
    if PRIVATE in json.dumps(method.request):
        yield f"{map_.name}: add its `request`, some fields of which are private."
    elif not method.endpoint and method.fingerprint != tags.fingerprint:
        yield f"{map_.name}: correct its id to the name that it was asked by, which is private."
