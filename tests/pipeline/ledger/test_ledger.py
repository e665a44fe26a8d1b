import math
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blind_earth.answers.records import Answer, Answers, Reply, Status
from blind_earth.errors import InputError
from blind_earth.grid import Points
from blind_earth.ledger import schema
from blind_earth.ledger.ledger import Ledger
from blind_earth.spec.method import Method
from blind_earth.spec.question import Question
from blind_earth.spec.spending import Spending

METHOD = Method(model="compatible:'; DROP TABLE answers; --")
PLACES = Points.from_degrees([1, 1, -1, 1], [5, -5, 5, 180])
FAILURE = Answer(Status.FAILED, (math.nan, math.nan), (0, 0, 0))


def sampled(counts):
    return Answer(Status.MEASURED if sum(counts[:2]) else Status.NEITHER, counts=counts)


samples = st.tuples(*[st.integers(0, 2)] * 3).filter(any).map(sampled)
readings = st.floats(-50, 0).map(lambda value: Answer(Status.MEASURED, (value, -math.inf)))


def batches(answers):
    return st.lists(st.lists(st.none() | st.just(FAILURE) | answers, min_size=4, max_size=4))


def stored(folder, history):
    with Ledger(folder.mktemp("ledger") / "answers.sqlite", write=True) as ledger:
        entry, other = ledger.enter(METHOD), ledger.enter(Method(model="hf:other"))
        for batch in history:
            ledger.store(entry.id, Answers.gather(PLACES, 2, batch))
        assert not ledger.read(other.id, PLACES).status.any()
        return ledger.read(entry.id, PLACES)


@given(batches(samples))
def test_samples_add_up_and_failures_take_nothing_away(tmp_path_factory, history):
    found = stored(tmp_path_factory, history)
    for place in range(4):
        given = [batch[place] for batch in history if batch[place]]
        counts = tuple(sum(answer.counts[i] for answer in given) for i in range(3))
        nothing = Status.FAILED if given else Status.NOT_ASKED
        assert tuple(found.counts[place]) == counts
        assert found.status[place] == (sampled(counts).status if any(counts) else nothing)
        assert found.lacking(4)[place] == max(0, 4 - sum(counts))


@given(batches(readings))
def test_the_first_logprobs_stand(tmp_path_factory, history):
    found = stored(tmp_path_factory, history)
    for place in range(4):
        given = [batch[place] for batch in history if batch[place] not in (None, FAILURE)]
        np.testing.assert_equal(found.logprobs[place], (given or [FAILURE])[0].logprobs)


def test_bands_follow_the_format():
    each = [
        Answer(Status.MEASURED, (math.log(0.3), math.log(0.1))),
        Answer(Status.BOUNDED, (0, -math.inf)),
        sampled((3, 0, 1)),
        sampled((0, 0, 4)),
    ]
    bands = Question().answer_kind.bands(Answers.gather(PLACES, 2, each))
    np.testing.assert_allclose(bands["probability"], [0.75, 1, 1, np.nan])
    np.testing.assert_allclose(bands["log_odds"], np.log([3, 1e30, 7, np.nan]))
    np.testing.assert_allclose(bands["answer_mass"], [0.4, 1, 0.75, 0])
    np.testing.assert_equal(bands["samples"], [0, 0, 3, 0])
    np.testing.assert_equal(bands["status"], [1, 2, 1, 4])


def test_replies_and_unsettled_claims_outlast_the_run(tmp_path):
    reply = Reply("陆地\ud800", (("陆", -0.5),), "host")
    with Ledger(tmp_path / "a?b#c.sqlite", write=True) as ledger:
        method = ledger.enter(METHOD).id
        ledger.store(
            method, Answers.gather(PLACES[:1], 2, [Answer(Status.NEITHER, replies=(reply,))])
        )
        ledger.settle(method, ledger.claim(method, Spending(9, cost=9)), Spending(1, cost=1), 1)
        ledger.claim(method, Spending(2, cost=4))
    with Ledger(tmp_path / "a?b#c.sqlite") as ledger:
        assert ledger.spent(method) == Spending(3, cost=5)
        assert ledger.replies(method, PLACES[:1]) == [reply]


def test_a_new_schema_step_keeps_the_answers_and_a_reader_writes_nothing(tmp_path, monkeypatch):
    path = tmp_path / "answers.sqlite"
    with Ledger(path, write=True) as ledger:
        ledger.store(ledger.enter(METHOD).id, Answers.gather(PLACES, 2, [sampled((1, 0, 0))] * 4))
    before = path.read_bytes()
    monkeypatch.setattr(schema, "STEPS", (*schema.STEPS, "CREATE TABLE later (x);"))
    for write in (False, True):
        with Ledger(path, write) as ledger:
            assert ledger.read(1, PLACES).answered.all()
        assert (path.read_bytes() != before) == write


def newer(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")


def foreign(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA application_id = 7")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (newer, "schema 99.*Upgrade"),
        (foreign, "another program's"),
        (lambda path: path.write_text("lat,lon\n" * 99), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-8192] + b"\xff" * 8192), "damaged"),
    ],
)
def test_a_spoilt_ledger_is_refused_and_left_alone(tmp_path, spoil, message):
    path = tmp_path / "answers.sqlite"
    with Ledger(path, write=True) as ledger:
        ledger.enter(METHOD)
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        Ledger(path, write=True)
    assert path.read_bytes() == before


def test_threads_that_open_a_new_ledger_together_all_get_it(tmp_path):
    def opened(path):
        together.wait()
        with Ledger(path, write=True) as ledger:
            return ledger.entries()

    together = Barrier(4)
    with ThreadPoolExecutor(4) as pool:
        for number in range(10):
            assert list(pool.map(opened, [tmp_path / f"{number}.sqlite"] * 4)) == [[]] * 4
