"""How some maps were asked and scored, in prose. It says only what their tags and scores do."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from blind_earth._version import __version__
from blind_earth.analysis.ranking import MIN_CELLS
from blind_earth.analysis.scope import truth_text
from blind_earth.analysis.score import inferred, mode_of
from blind_earth.atlas.maps import Map
from blind_earth.atlas.tags import Tags
from blind_earth.atlas.titles import distinct_titles
from blind_earth.geography.natural_earth import LAND_TRUTH, NATURAL_EARTH
from blind_earth.geography.notation import box_text
from blind_earth.geography.regions import region_named
from blind_earth.grid import Grid
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.kinds.registry import all_tables
from blind_earth.paper.experiments import has_built_in_region, region_name
from blind_earth.paper.tables import markdown_text
from blind_earth.places import EVEN, TOWNS
from blind_earth.scoring.bootstrap import RESAMPLES
from blind_earth.scoring.rows import ScoreRow
from blind_earth.scoring.sites import BLOCKS
from blind_earth.scoring.truth import NO_TRUTH
from blind_earth.scoring.verdicts import MIN_COVERAGE
from blind_earth.spec.providers import PROVIDERS
from blind_earth.spec.question import Question
from blind_earth.text import counted, printable

UNKNOWN = "is not recorded"


def methods_text(maps: Sequence[Map], scores: Mapping[str, ScoreRow]) -> str:
    """`scores` has the rows that still hold, by the maps' names."""
    questions = list(dict.fromkeys(filter(None, (one.tags.question for one in maps))))
    parts = [
        "# Methods",
        f"This text was written by Blind Earth {__version__} from the tags of "
        f"{counted(len(maps), 'map')}. `references.bib` cites the tool and the data.",
    ]
    for number, question in enumerate(questions, 1):
        example = next(one.tags.prompt for one in maps if one.tags.question == question)
        parts += [f"## Question {number}", *_of_question(question, example)]
    parts.append("## Maps")
    for one, title in zip(maps, distinct_titles(maps), strict=True):
        asked = questions.index(one.tags.question) + 1 if one.tags.question else None
        sentences = [*_of_origin(one, asked), *_of_cells(one), _of_score(scores.get(one.name))]
        parts += [f"### {markdown_text(title)}", markdown_text(" ".join(sentences))]
    if rows := [row for row in scores.values() if row["truth"] != NO_TRUTH]:
        parts += ["## Scores", *_of_scoring(rows)]
    return "\n\n".join(parts) + "\n"


def _quoted(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{printable(text)}\n{fence}"


def _answers(kind: AnswerKind) -> str:
    return f"the labels {', '.join(kind.labels)}" if kind.labels else kind.description


def _of_question(question: Question, example: str | None) -> Iterator[str]:
    answers = _answers(question.answer_kind)
    form = {
        "chat": "Each prompt was a chat of its own.",
        "completion": "Each prompt was a text to continue, with solved examples before it.",
        None: f"Whether it was asked as a chat {UNKNOWN}.",
    }[question.form]
    yield markdown_text(f"The answers that counted were {answers}. {form}")
    if question.system and question.form != "completion":
        yield from ("The system prompt was:", _quoted(question.system))
    yield "One prompt in full was:" if example else "The prompt's template was:"
    yield _quoted(example or question.prompt)


def _of_origin(map_: Map, question: int | None) -> Iterator[str]:
    tags = map_.tags
    if tags.kind != "drawn":
        yield f"This map was {tags.kind}" + f" from {tags.source}" * bool(tags.source) + "."
    if not (method := tags.method):
        yield f"Its answers are among {_answers(tags.answer_kind)}."
        yield "Its model, prompt and dates are not recorded."
        yield (
            "Its values are from samples."
            if mode_of(map_) == "sample"
            else f"How its values were read {UNKNOWN}."
        )
        return
    provider, _, name = method.model.partition(":")
    is_local = provider in PROVIDERS and PROVIDERS[provider].runs == "local"
    where = "as a local model" if is_local else f"through {provider}"
    where = "on a server whose address is private" if method.endpoint else where
    version = tags.versions.get("blind-earth")
    yield (
        f"{name} was asked question {question} {where}"
        + f", with Blind Earth {version}" * bool(version)
        + "."
    )
    days = sorted({one[:10] for one in (tags.created, tags.updated) if one})
    yield f"Its answers date from {' to '.join(days)}." if days else f"When it was asked {UNKNOWN}."
    yield from _of_settings(tags, is_local)
    readings = all_tables()[tags.answer_kind.name].readings
    if (mode := mode_of(map_)) == "sample":
        count = f"{counted(tags.samples, 'sample')} or more" if tags.samples else "samples"
        yield f"Each answer is from {count}, of which {readings['sample']}."
    elif mode:
        yield f"Nothing was sampled: {readings['local' if is_local else 'logprobs']}."
    else:
        yield f"How its answers were read {UNKNOWN}."


def _of_settings(tags: Tags, is_local: bool) -> Iterator[str]:
    method, pins = tags.method, tags.pins
    if not (method and pins):
        yield "Its revision and the settings that were used are not recorded."
        return
    if method.folder:
        yield f"Its files were a folder with the digest {method.folder[:16]}."
    elif revision := pins.revision or pins.served_model:
        yield (
            f"Its revision was {revision}."
            if is_local
            else f"Its replies named the model {revision}."
        )
    else:
        yield f"Its revision {UNKNOWN}."
    libraries = (f"{name} {one}" for name, one in tags.versions.items() if name != "blind-earth")
    settings = {
        "adapter": method.adapter,
        "host": pins.upstream,
        "type of the weights": pins.dtype,
        "device": pins.device,
        "request": pins.request and json.dumps(pins.request, ensure_ascii=False),
        "edition": method.edition,
        "software": ", ".join(libraries),
    }
    yield from (f"The {name} was {value}." for name, value in settings.items() if value)


def _of_cells(map_: Map) -> Iterator[str]:
    grid, tags, cells = map_.grid, map_.tags, map_.tags.cells
    size, within = grid.size - cells.get("outside", 0), f" within {tags.region}" * bool(tags.region)
    if tags.kind != "drawn" and has_built_in_region(tags):
        # An import keeps its answers outside its question's region.
        inside = int(region_named(region_name(tags)).mask(grid).sum())
        within = f", {inside:,} of them{within}" if inside < size else within
    if isinstance(grid, Grid):
        whole = "the globe" if grid.is_global else box_text(grid.bounds)
        where = f"of {grid.step:g}°{within or f' over {whole}'}"
        yield f"It covers {counted(size, 'cell')} {where}, each taken at its centre."
    else:
        sources = {
            EVEN: "an even lattice, on which each stands for the same area",
            TOWNS: "GeoNames' towns",
        }
        source = next(
            (said for start, said in sources.items() if grid.source.startswith(start)), grid.source
        )
        box: Any = tags.details.get("bbox")
        if box and not within:
            within = f" within {box_text(box)}"
        yield f"It covers {counted(size, 'place')}{within}, from {source}."
    if count := inferred(map_):
        yield f"It was drawn adaptively: {count:,} of them were not asked, but interpolated."
        if isinstance(check := tags.details.get("inference_check"), dict):
            checked, right = check.get("checked"), check.get("right")
            yield f"Of {checked} more that were then asked as a check, {right} agreed."
    if bounded := cells.get("bounded"):
        yield f"For {bounded:,}, a label was not listed, so its probability is an upper bound."
    if neither := cells.get("neither"):
        yield f"{neither:,} got {tags.answer_kind.no_answer}, and have no value."
    unasked, failed = cells.get("not_asked", 0), cells.get("failed", 0)
    if unasked or failed:
        gaps = {"have no answer": unasked, "had requests that failed": failed}
        yield f"It is incomplete: {' and '.join(f'{n:,} {said}' for said, n in gaps.items() if n)}."
    if not cells:
        yield f"How many of them were answered {UNKNOWN}."


def _of_score(row: ScoreRow | None) -> str:
    if not row or row["truth"] == NO_TRUTH:
        return "It has no score."
    unranked = f" It has no rank, as {row['unranked']}." * bool(row["unranked"])
    truth = truth_text(row["truth"])
    is_of_areas = truth.startswith(NATURAL_EARTH) and not truth.startswith(LAND_TRUTH)
    truth += ", in which a lake counts as the land around it" * is_of_areas
    return f"It was scored against {truth}.{unranked}" + f" {row['notes']}" * bool(row["notes"])


def _of_scoring(rows: Sequence[ScoreRow]) -> Iterator[str]:
    weights = {
        "Cells are weighted by their area." if row["step"] else "Places have equal weight."
        for row in rows
    }
    yield (
        f"{' '.join(sorted(weights))} Those without an answer or a truth are left out. The 95% "
        f"intervals are percentiles of {RESAMPLES:,} resamples of whole blocks, of which a map has "
        f"up to about {BLOCKS}. Maps are ranked among those with the same truth and region, if "
        f"they cover {MIN_COVERAGE:.0%} of it, and a map of under {MIN_CELLS} cells only among "
        "those on the same cells."
    )
    yield from (all_tables()[name].scoring for name in dict.fromkeys(row["answer"] for row in rows))
