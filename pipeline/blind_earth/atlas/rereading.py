"""Reading the cells that an earlier release stored as "neither" again, from their replies."""

import json
import sqlite3
from itertools import groupby
from typing import Any

import numpy as np

from blind_earth.answers.kind import AnswerKind
from blind_earth.answers.records import Answer, Answers, Status
from blind_earth.answers.registry import answer_kind
from blind_earth.answers.wrappers import split_thinking
from blind_earth.atlas.answer_tables import fail_neither, store_answers
from blind_earth.grid import Points

_NEITHER = f"""
    SELECT method, lat, lon, count_neither, replies
    FROM replies JOIN answers USING (method, lat, lon)
    WHERE status = {Status.NEITHER:d} ORDER BY method, lat, lon
"""
_LABELS = "SELECT method FROM methods WHERE id = ?"


def reread_neither(db: sqlite3.Connection) -> None:
    """Within a transaction. What cannot be mended from the replies is left to be asked again."""
    rows = db.execute(_NEITHER).fetchall()
    try:
        for method, of_method in groupby(rows, key=lambda row: row[0]):
            (stored,) = db.execute(_LABELS, (method,)).fetchone()
            kind = answer_kind(json.loads(stored)["question"]["labels"])
            for (lat, lon, samples), asked in groupby(of_method, key=lambda row: row[1:4]):
                replies = [reply for row in asked for reply in json.loads(row[4])]
                if answer := _reread(kind, samples, replies):
                    point = Points(np.array([lat]), np.array([lon]))
                    fail_neither(db, method, point)
                    store_answers(db, method, Answers.gather(point, 2, [answer]))
    except (ValueError, KeyError, TypeError) as error:
        raise sqlite3.DatabaseError("a stored reply cannot be read") from error


def _reread(kind: AnswerKind, samples: int, replies: list[dict[str, Any]]) -> Answer | None:
    """None if the cell stays as it is."""
    texts = [reply["text"] for reply in replies if "text" in reply]
    places = [kind.read_text(split_thinking(text)[1]) for text in texts]
    first, second = places.count(0), places.count(1)
    if not samples:
        # The top list that was kept is a wrapper's, and the label's own is lost.
        return Answer(Status.FAILED) if first or second else None
    if first or second:
        return Answer(Status.MEASURED, counts=(first, second, max(0, samples - first - second)))
    # The label may have been in a reasoning field, which was not kept.
    return None if "".join(texts).strip() else Answer(Status.FAILED)
