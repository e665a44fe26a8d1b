import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blind_earth.answers.records import Answer, Answers, Status
from blind_earth.grid import Points
from blind_earth.ledger.ledger import Ledger
from blind_earth.ledger.packing import (
    pack_counts,
    pack_logprobs,
    unpack_counts,
    unpack_logprobs,
)
from blind_earth.spec.method import Method
from blind_earth.spec.question import Question
from tests.support.geographer import COUNTRY
from tests.support.painted import COARSE

POINT = Points.from_degrees(41, -73)


@given(st.integers(3, 300), st.sampled_from([0.02, 0.3, 50]), st.integers(0, 99))
def test_packed_probabilities_are_close_and_small(labels, evenness, seed):
    shares = np.random.default_rng(seed).dirichlet([evenness] * labels)
    with np.errstate(divide="ignore"):
        packed = pack_logprobs(np.log(shares * 1e-9))
    back = np.exp(unpack_logprobs(packed, labels))
    assert back.sum() == pytest.approx(1e-9, rel=1e-5)
    assert abs(back / back.sum() - shares).max() < (1e-6 if labels <= 12 else 1e-3)
    assert len(packed) <= (140 if labels <= 240 else 170)


@given(st.lists(st.integers(0, 5000), min_size=1, max_size=301))
def test_packed_counts_are_exact(counts):
    assert unpack_counts(pack_counts(np.array(counts)), len(counts)).tolist() == counts


def test_failures_take_nothing_away_logprobs_stay_and_samples_add_up(tmp_path):
    failed = Answer(Status.FAILED)
    first, second = (
        Answer(Status.MEASURED, tuple(np.log(p))) for p in ([0.5, 0.2, 0.1], [0.1] * 3)
    )
    some, none = (
        Answer(Status.MEASURED, counts=(1, 0, 2, 0)),
        Answer(Status.NEITHER, counts=(0, 0, 0, 1)),
    )
    with Ledger(tmp_path / "answers.sqlite", write=True) as ledger:

        def after(name, *answers):
            method = ledger.enter(Method(model=name, question=Question(labels="A,B,C"))).id
            for answer in answers:
                ledger.store(method, Answers.gather(POINT, 3, [answer]))
            return ledger.read(method, POINT)

        read = after("hf:read", failed, first, second, failed)
        sampled = after("hf:sampled", none, some, failed, some, none)
    assert np.exp(read.logprobs[0]) == pytest.approx([0.5, 0.2, 0.1])
    assert sampled.counts[0].tolist() == [2, 0, 4, 2]
    assert read.status[0] == sampled.status[0] == Status.MEASURED


def test_countries_take_under_200_bytes_a_cell(tmp_path):
    points = COARSE.points(np.arange(COARSE.size))
    answers = Answers.unasked(points, len(COUNTRY.labels))
    answers.status[:] = Status.MEASURED
    answers.logprobs[:] = np.log(
        np.random.default_rng(0).dirichlet([5] * len(COUNTRY.labels), len(points))
    )
    with Ledger(path := tmp_path / "answers.sqlite", write=True) as ledger:
        method = ledger.enter(Method(model="hf:a", question=COUNTRY)).id
    empty = path.stat().st_size
    with Ledger(path, write=True) as ledger:
        ledger.store(method, answers)
    assert (path.stat().st_size - empty) / len(points) < 200
