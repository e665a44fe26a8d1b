"""What sets each of some maps apart from the others, in words. Never a hash."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os.path import commonprefix

from blind_earth.answers.labels import listed
from blind_earth.atlas.maps import Map
from blind_earth.atlas.tags import Tags
from blind_earth.geography.natural_earth import LAND_TRUTH, NATURAL_EARTH
from blind_earth.geography.notation import box_text
from blind_earth.geography.relief import ETOPO5
from blind_earth.grid import GLOBE
from blind_earth.places import Layout, Places
from blind_earth.scoring.truth import LAKES_AS_WATER
from blind_earth.spec.method import Method
from blind_earth.spec.question import Question
from blind_earth.spec.series import number_text
from blind_earth.text import one_line

_QUOTED = 44
"""The letters of a prompt that a caption shows."""
_NOT_WORDS = re.compile(r"(-[0-9a-f]{6,8})?( \(\d+\))?$")
_NOTABLE = ("region", "labels", "wording", "system", "notation", "form", "samples", "truth")
"""These are said of any map that departs from the default. The others only part namesakes."""

Traits = dict[str, str]


@dataclass(frozen=True)
class Caption:
    title: str
    """No other of the maps has it."""
    subtitle: str
    """What else a reader should know before comparing."""


def title_of(one: Map) -> str:
    return one_line(one.tags.title) or one.name


def captions(maps: Sequence[Map], truths: Mapping[str, str] | None = None) -> list[Caption]:
    """`truths` says what maps were scored against, by their names."""
    traits = traits_of(maps, truths)
    titles = _told_apart(list(map(title_of, maps)), traits)
    said = _NOTABLE + ("step",) * (len({own["step"] for own in traits}) > 1)
    if len({one.answer_kind for one in maps}) == 1 and maps[0].answer_kind.colour_key().classes:
        # Their legend has the labels, and the form matters only where it differs.
        is_alike = len({own["form"] for own in traits}) == 1
        said = tuple(key for key in said if key != "labels" and not (key == "form" and is_alike))
    return [
        Caption(title, " · ".join(own[key] for key in said if not _says(title, own[key])))
        for title, own in zip(titles, traits, strict=True)
    ]


def distinct_titles(maps: Sequence[Map]) -> list[str]:
    return [caption.title for caption in captions(maps)]


def traits_of(maps: Sequence[Map], truths: Mapping[str, str] | None = None) -> list[Traits]:
    """The same keys for each map, the most telling first. A default is empty."""
    questions = [one.tags.question or Question() for one in maps]
    prompts = {Question().prompt, *(one.prompt for one in questions)}
    systems = {one.system or "" for one in questions}
    return [
        {
            **_of_question(one.tags, question, prompts, systems),
            **_of_sites(one.grid, one.tags.region),
            "truth": _of_truth((truths or {}).get(one.name)) * (not one.answer_kind.position_bands),
            **_of_method(one.tags),
            "name": _own_name(one),
        }
        for one, question in zip(maps, questions, strict=True)
    ]


def telling_keys(groups: Sequence[object], traits: Sequence[Traits]) -> list[str]:
    """Those traits that, in turn, part maps which `groups` and the traits before leave together."""
    keys: list[str] = []
    seen: list[tuple[object, ...]] = [(group,) for group in groups]
    for key in traits[0] if traits else ():
        finer = [(*before, own[key]) for before, own in zip(seen, traits, strict=True)]
        if len(set(finer)) > len(set(seen)):
            keys, seen = [*keys, key], finer
    return keys


def _told_apart(titles: list[str], traits: list[Traits]) -> list[str]:
    longer = list(titles)
    for title in (title for title, count in Counter(titles).items() if count > 1):
        places = [at for at, other in enumerate(titles) if other == title]
        keys = telling_keys([title] * len(places), [traits[at] for at in places])
        for at in places:
            if words := ", ".join(filter(None, (traits[at][key] for key in keys))):
                longer[at] = one_line(f"{title} ({words})")
    return numbered(longer)


def numbered(names: Sequence[str]) -> list[str]:
    """A name that is taken already gets a number."""
    taken: dict[str, None] = {}
    for name in names:
        free, number = name, 1
        while free in taken:
            number += 1
            free = f"{name} ({number})"
        taken[free] = None
    return list(taken)


def _says(title: str, words: str) -> bool:
    return not words or bool(re.search(rf"[(·,] ?{re.escape(words)}( ·|[),]|$)", title))


def _own_name(one: Map) -> str:
    """Without a hash or a count, and empty if the title has said it."""
    name = _NOT_WORDS.sub("", one.name)
    return "" if name in (title_of(one), "probability") else name


def _of_question(tags: Tags, question: Question, prompts: set[str], systems: set[str]) -> Traits:
    kind = tags.answer_kind
    built_in = kind.built_in
    is_usual = question.prompt in (Question().prompt, built_in and built_in.prompt)
    own = f"labels {listed(tags.labels).replace(', ', '/')}" if tags.labels else kind.subject
    labels = built_in.name.replace("-", " ") if built_in else own
    is_map = tags.kind in ("drawn", "imported")
    has_own_labels = is_map and tags.labels != Question().labels
    return {
        "wording": question.title or ("" if is_usual else _quoted(question.prompt, prompts)),
        "labels": labels * has_own_labels,
        "system": f"system {_quoted(question.system, systems)}" if question.system else "",
        "notation": f"{question.notation} notation" * (question.notation != Question().notation),
        "form": "completion form" * (question.form == "completion"),
        "samples": f"n={tags.samples}" if tags.samples else "",
    }


def _of_sites(grid: Layout, region: str | None) -> Traits:
    if isinstance(grid, Places):
        return {"region": f"{region} only" if region else "", "step": str(grid), "shift": ""}
    is_shifted = grid.is_global and grid.bounds != GLOBE
    return {
        "region": f"{region} only" if region else "" if grid.is_global else box_text(grid.bounds),
        "step": f"{grid.step:g}° grid",
        "shift": "shifted grid" * is_shifted,
    }


def _of_truth(truth: str | None) -> str:
    source, *options = (truth or "no truth").split(", ")
    if source == LAND_TRUTH and LAKES_AS_WATER not in options:
        options.insert(0, "lakes as land")
    is_usual = source.startswith((NATURAL_EARTH, ETOPO5)) or source == "no truth"
    other = [source] * (not is_usual) + [one for one in options if one != LAKES_AS_WATER]
    return f"truth: {', '.join(other)}" if other else ""


def _of_method(tags: Tags) -> Traits:
    method, size, step = tags.method or Method(model=""), tags.params, tags.checkpoint
    adapter = method.adapter and re.sub("^[0-9a-f]{32,}$", "from a folder", method.adapter)
    settings = {
        "edition": method.edition,
        "checkpoint": None if step is None else number_text("checkpoint", step),
        "adapter": adapter,
        "host": method.upstream,
        "reasoning effort": method.reasoning_effort,
        "max tokens": method.max_tokens,
        "top logprobs": method.top_logprobs,
        "request": method.request and json.dumps(method.request, ensure_ascii=False)[:_QUOTED],
    }
    return {
        "model": method.model,
        **{key: "" if value is None else f"{key} {value}" for key, value in settings.items()},
        "params": number_text("params", size) if size else "",
        "dtype": method.dtype or "",
        "group": tags.group or "",
    }


def _quoted(text: str, others: set[str]) -> str:
    """From its start, or from where it departs from the most alike of the others."""
    words = text.split()
    starts = (commonprefix([words, one.split()]) for one in others - {text})  # noqa: RUF071 (no paths)
    shared = max(map(len, starts), default=0)
    start = max(0, shared - 1) if len(" ".join(words[: shared + 1])) > _QUOTED else 0
    rest = " ".join(words[start:])
    if len(rest) > _QUOTED:
        rest = rest[: _QUOTED + 1].rsplit(" ", 1)[0] + "…"
    return one_line(f"“{'…' * bool(start)}{rest}”")
