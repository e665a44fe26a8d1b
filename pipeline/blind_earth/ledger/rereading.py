"""Reading the cells of an older ledger again from their stored replies, by today's rules."""

import json
import sqlite3
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from itertools import groupby, islice
from typing import Any

import numpy as np

from blind_earth.answers.reading import (
    MOST_LOST,
    USUAL_MASS,
    Reading,
    TopList,
    UnreadableError,
    Written,
    least_mass,
)
from blind_earth.answers.records import Answer, Answers, Status
from blind_earth.answers.wrappers import split_thinking, unwrapped
from blind_earth.grid import Points
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.ledger.answer_tables import read_answers, replace_answers
from blind_earth.spec.method import Method

_METHODS = "SELECT id, method FROM methods WHERE id IN (SELECT method FROM replies)"
_REPLIES = "SELECT lat, lon, replies FROM replies WHERE method = ? ORDER BY lat, lon, rowid"
_CELLS_AT_ONCE = 2000

StoredReply = dict[str, Any]


def reread(db: sqlite3.Connection, doubts_empty: bool) -> None:
    """Within a transaction. A cell whose replies were not kept well enough is asked again."""
    try:
        for method_id, stored in db.execute(_METHODS).fetchall():
            reader = _Reader(Method.model_validate_json(stored), doubts_empty)
            rows = groupby(db.execute(_REPLIES, (method_id,)), key=lambda row: row[:2])
            cells = ((at, [r for row in asked for r in json.loads(row[2])]) for at, asked in rows)
            while some := dict(islice(cells, _CELLS_AT_ONCE)):
                points = Points(*np.array(list(some), np.int64).T)
                old = read_answers(db, method_id, points, reader.kind.width)
                replace_answers(db, method_id, reader.changes(old, list(some.values())))
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise sqlite3.DatabaseError("a stored reply cannot be read") from error


class _Reader:
    def __init__(self, method: Method, doubts_empty: bool) -> None:
        self.kind, self._doubts_empty = method.question.answer_kind, doubts_empty
        self._least, self._neither = least_mass(method.mode), self.kind.width
        self._place: Callable[[str], int] = lru_cache(maxsize=4096)(self.kind.read_text)

    def changes(self, old: Answers, replies: list[list[StoredReply]]) -> Answers:
        new, masses = {}, np.nansum(np.exp(old.logprobs), axis=1)
        for at in np.flatnonzero(old.answered).tolist():
            if not (said := [reply for reply in replies[at] if "text" in reply]):
                continue
            if old.counts[at].any():
                values = tuple(old.values.get(at, ()))
                answer = self._sampled(said, tuple(old.counts[at].tolist()), values)
            else:
                answer = self._measured(said[-1], masses[at], old.status[at] == Status.NEITHER)
            if answer:
                new[at] = answer
        points = old.points[np.fromiter(new, np.int64)]
        return Answers.gather(points, self._neither, list(new.values()))

    def _sampled(
        self, replies: list[StoredReply], old: tuple[int, ...], old_values: tuple[float, ...]
    ) -> Answer | None:
        """None if the cell stays as it is."""
        # Any earlier replies are of a time when the cell failed.
        texts = ["" if "error" in reply else reply["text"] for reply in replies[-sum(old) :]]
        if self._doubts_empty and not any(old[:-1]) and not "".join(texts).strip():
            return Answer(Status.FAILED)
        answers = [split_thinking(text)[1] for text in texts]
        counts = tuple(np.bincount(list(map(self._place, answers)), minlength=len(old)).tolist())
        values = tuple(value for answer in answers for value in self.kind.values_in(answer))
        if (counts, values) == (old, old_values) or len(texts) < sum(old):
            return None
        status = Status.MEASURED if any(counts[:-1]) else Status.NEITHER
        return Answer(status, counts=counts, values=values)

    def _measured(self, reply: StoredReply, mass: float, is_neither: bool) -> Answer | None:
        """Only the first word's top list was kept, so a reading elsewhere takes a new reply."""
        text = split_thinking(reply["text"])[1]
        has_label = self._place(text) != self._neither
        if is_neither:
            return Answer(Status.FAILED) if has_label else None
        if has_label and mass >= 1 - MOST_LOST:
            return None
        if (first := _first_word(self.kind, text, reply.get("top", []), mass)) is None:
            return None
        if first.stands(USUAL_MASS if has_label else self._least):
            return Answer(Status.FAILED) if first.is_partial else None
        return Answer(Status.FAILED if has_label else Status.NEITHER)


def _first_word(
    kind: AnswerKind, text: str, top: list[tuple[str, float]], mass: float
) -> Reading | None:
    """With the mass that the whole reply showed. None if the list does not fit the text."""
    answer = unwrapped(text, kind.labels)
    begins = (entry for entry in top if answer.lstrip(" \n*'\"").startswith(entry[0].strip()))
    if not (entry := max(begins, key=lambda one: (len(one[0].strip()), one[1]), default=None)):
        return None
    (token, value), listed = entry, [(one.encode(), value) for one, value in top]
    written = [Written(token.encode(), value, lambda: listed)]
    try:
        found = kind.read_top_list(TopList(token, top, -np.inf, written), answer)
    except UnreadableError:
        return None
    return found if found.status == Status.NEITHER else replace(found, mass=mass)
