"""Cells that an older ledger holds, as they were read then and are read now."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from blind_earth.answers.records import Answer, Answers, Reply, Status
from blind_earth.grid import Points
from blind_earth.ledger.ledger import Ledger
from blind_earth.spec.method import Method
from blind_earth.spec.question import Question

POINT = Points.from_degrees([10], [20])
PLACES = Question(labels="Africa,South America,Southern Ocean")


def upgraded(tmp_path, answer, **method):
    path = tmp_path / "answers.sqlite"
    with Ledger(path, write=True) as ledger:
        entry = ledger.enter(Method(model="compatible:m", **method))
        labels = len(entry.method.question.labels)
        ledger.store(entry.id, Answers.gather(POINT, labels, [answer]))
    with closing(sqlite3.connect(path)) as db:
        db.executescript("ALTER TABLE choices DROP COLUMN numbers; PRAGMA user_version = 5")
    with Ledger(path) as ledger:
        assert ledger.replies(entry.id, POINT) == list(answer.replies)
        return ledger.read(entry.id, POINT)


@pytest.mark.parametrize(
    ("question", "texts", "old", "new"),
    [
        (Question(), ["Land", "It is over water.", "Sorry"], (1, 0, 2), [1, 1, 1]),
        (Question(), ["Land is unlikely"], (1, 0, 0), [0, 0, 1]),
        (Question(), ["It is water"], (2, 0, 1), [2, 0, 1]),
        (PLACES, ["Africa", "It is in South America."], (1, 0, 0, 1), [1, 1, 0, 0]),
    ],
)
def test_samples_are_counted_again_if_all_were_kept(tmp_path, question, texts, old, new):
    answer = Answer(Status.MEASURED, counts=old, replies=tuple(map(Reply, texts)))
    assert upgraded(tmp_path, answer, question=question).counts.tolist() == [new]


SOUTH = {"South": 0.7, "Africa": 0.3}
LITTLE = {"The": 0.9, "Land": 0.03, "Water": 0.01}


@pytest.mark.parametrize(
    ("method", "text", "top", "old", "status"),
    [
        ({}, "Land", {"Land": 0.2, "Water": 0.1}, (0.2, 0.1), Status.MEASURED),
        ({}, "The sea", {"The": 0.1, "Land": 0.2, "Water": 0.7}, (0.2, 0.7), Status.MEASURED),
        ({}, "The point is water", LITTLE, (0.03, 0.01), Status.FAILED),
        ({}, "The sea", LITTLE, (0.03, 0.01), Status.NEITHER),
        ({"mode": "logprobs"}, "The sea", LITTLE, (0.03, 0.01), Status.MEASURED),
        ({}, "Land or Water?", {"Land": 0.8, "Water": 0.2}, (0.8, 0.2), Status.NEITHER),
        ({"question": PLACES}, "Africa", SOUTH, (0.3, 0, 0), Status.FAILED),
        ({"question": PLACES}, "South America", SOUTH, (0.3, 0.4, 0), Status.MEASURED),
    ],
)
def test_logprobs_stay_only_where_they_tell_what_the_reply_says(
    tmp_path, method, text, top, old, status
):
    listed = tuple((token, float(np.log(p))) for token, p in top.items())
    with np.errstate(divide="ignore"):
        answer = Answer(Status.MEASURED, tuple(np.log(old)), replies=(Reply(text, listed),))
    found = upgraded(tmp_path, answer, **method)
    kept = old if status == Status.MEASURED else [np.nan] * len(old)
    assert found.status[0] == status
    assert np.exp(found.logprobs[0]) == pytest.approx(kept, abs=1e-4, nan_ok=True)
