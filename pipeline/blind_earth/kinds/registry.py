"""Which kind of answer a question has. No other module counts labels to find that out."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from blind_earth.answers.labels import listed
from blind_earth.errors import InputError, nearest
from blind_earth.kinds.binary.kind import Binary
from blind_earth.kinds.choice.kind import MOST_LABELS, Choice
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.kinds.interface.tables import ScoreTables
from blind_earth.kinds.number.kind import Number
from blind_earth.kinds.position.kind import Position
from blind_earth.scoring.rows import ScoreRow

KINDS: tuple[type[AnswerKind], ...] = (Binary, Choice, Number, Position)
LAND_QUESTION = "land"


def answer_kind(
    labels: Sequence[str] = (),
    range: tuple[float, float] | None = None,
    unit: str | None = None,
    log: bool | None = None,
    position: bool | None = None,
) -> AnswerKind:
    """From the fields of a question."""
    given = [
        name
        for name, one in (("labels", labels), ("a range", range), ("position", position))
        if one
    ]
    if len(given) > 1:
        raise InputError(f"A question cannot have both {given[0]} and {given[1]}. Leave one out.")
    if range:
        return Number(low=range[0], high=range[1], unit=unit or "", log=bool(log))
    if unit or log:
        raise InputError(
            "A unit and log are for numbers. Give their range too, with --range LOW,HIGH."
        )
    if position:
        return Position()
    if not 2 <= len(labels) <= MOST_LABELS:
        raise InputError(
            f"{listed(labels)!r} is not two labels or more, up to {MOST_LABELS}. "
            "Give them as in Land,Water."
        )
    return (Binary if len(labels) == 2 else Choice)(tuple(labels))


def kind_of_tags(answer: str | None, **fields: Any) -> AnswerKind:
    """The other way from `AnswerKind.tags`."""
    return answer_kind(**fields, position=answer == Position.name)


def fields_of(name: str) -> dict[str, Any]:
    """Those of a built-in `Question`. Land or Water is its default, and so has none."""
    if name == LAND_QUESTION:
        return {}
    known = {one.name: one for kind in KINDS for one in kind.questions}
    if name not in known:
        names = [LAND_QUESTION, *known]
        raise InputError(f"{name!r} is no built-in question. {nearest(name, names)}")
    return known[name].fields()


def usual_answer_set(kinds: Iterable[AnswerKind]) -> frozenset[str] | None:
    """What stands for an atlas of several questions: Land or Water, or its commonest two labels."""
    pairs = Counter((one.is_land_or_water, one.answer_set) for one in kinds if type(one) is Binary)
    return max(pairs, key=lambda one: (one[0], pairs[one]), default=(False, None))[1]


@cache
def all_tables() -> dict[str, ScoreTables]:
    """By the kinds' names, which rows of scores have as `answer`."""
    return {kind.name: kind.part("tables")() for kind in KINDS}


def tables_of(row: ScoreRow) -> ScoreTables:
    return all_tables()[row["answer"]]
