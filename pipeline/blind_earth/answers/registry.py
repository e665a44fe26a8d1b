"""Which kind of answer a question has."""

from collections.abc import Sequence

from blind_earth.answers.binary import Binary
from blind_earth.answers.kind import AnswerKind
from blind_earth.errors import InputError


def answer_kind(labels: Sequence[str]) -> AnswerKind:
    if len(labels) == 2:
        return Binary((labels[0], labels[1]))
    raise InputError(f"{','.join(labels)!r} is not two labels. Give them as in Land,Water.")
