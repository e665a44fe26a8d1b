"""Numbers and positions in the ledger, and the keys of places with names."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blind_earth.answers.records import Answer, Answers, Reply, Status
from blind_earth.errors import InputError
from blind_earth.grid import Points
from blind_earth.ledger import schema
from blind_earth.ledger.keys import keys_of
from blind_earth.ledger.ledger import Ledger
from blind_earth.ledger.merging import merge_ledger
from blind_earth.ledger.packing import pack_values, unpack_values
from blind_earth.spec.method import Method
from blind_earth.spec.question import Question

PLACES = Points(np.array([1, 2, 2, 1]), np.array([5, 5, 5, 5]), np.array([*"AABA"], object))
SHARING = {"{coordinates}": [0, 1, 1, 0], "{place}": [0, 0, 2, 0], "{place} {lat}": [0, 1, 2, 0]}
"""For each prompt, the first of the places that has each one's answer."""


def method(prompt="{place}"):
    return Method(model="compatible:m", question=Question(prompt=prompt, range=(-9, 9), unit="m"))


def sampled(values):
    valid = tuple(value for value in values if value is not None)
    replies = tuple(Reply(str(value)) for value in values)
    status = Status.MEASURED if valid else Status.NEITHER
    return Answer(status, (), (len(valid), len(values) - len(valid)), replies, valid)


def write(path, *answers):
    with Ledger(path, write=True) as ledger:
        ledger.store(ledger.enter(method()).id, Answers.gather(PLACES[: len(answers)], 1, answers))
    return path


def values_in(ledger):
    return {at: values.tolist() for at, values in ledger.read(1, PLACES).values.items()}


decimals = st.builds(
    lambda whole, digits: whole / 10**digits, st.integers(-(2**32), 2**32), st.integers(0, 7)
)


@given(st.lists(decimals | st.floats(-1e15, 1e15), min_size=1, max_size=3))
def test_values_are_packed_exactly(values):
    assert unpack_values(pack_values(np.array(values))).tolist() == values


def test_heights_and_short_positions_take_two_bytes_each():
    assert (
        len(pack_values(np.array([-10994.0, 8849])))
        == len(pack_values(np.array([58.4, -179.95])))
        == 6
    )


@pytest.mark.parametrize("prompt", SHARING)
def test_places_share_a_key_if_their_prompts_hold_the_same(prompt):
    keys = keys_of(method(prompt).question, PLACES).tolist()
    assert [keys.index(key) for key in keys] == SHARING[prompt]


def test_the_keys_of_names_are_pinned():
    assert [keys_of(method(one).question, PLACES[:1])[0] for one in SHARING] == [
        4294967301,
        5830642359491454082,
        7399941303464290674,
    ]


draws = st.lists(st.none() | st.sampled_from([-9.0, 0.0, 0.1, 1 / 3]), min_size=1, max_size=2)
answers = st.none() | st.just(Answer(Status.FAILED)) | draws.map(sampled)


@settings(max_examples=25)
@given(st.sampled_from(list(SHARING)), st.lists(st.tuples(*[answers] * 4), max_size=3))
def test_values_add_up_wherever_the_prompt_is_the_same(tmp_path_factory, prompt, history):
    with Ledger(tmp_path_factory.mktemp("ledger") / "answers.sqlite", write=True) as ledger:
        number = ledger.enter(method(prompt)).id
        for batch in history:
            ledger.store(number, Answers.gather(PLACES, 1, batch))
        found = ledger.read(number, PLACES)
        for at, key in enumerate(SHARING[prompt]):
            own = [
                one
                for batch in history
                for one, its in zip(batch, SHARING[prompt], strict=True)
                if one and its == key
            ]
            assert list(found.values.get(at, ())) == [value for one in own for value in one.values]
            replies = ledger.replies(number, PLACES[at : at + 1])
            assert replies == [reply for one in own for reply in one.replies]
            assert found.counts[at].sum() == len(replies)


def test_a_local_models_first_values_stand(tmp_path):
    first, second = (Answer(Status.MEASURED, (-0.5,), values=(value, 2.0)) for value in (1.0, 3.0))
    with Ledger(write(write(tmp_path / "a", first), second)) as ledger:
        assert values_in(ledger)[0] == [1, 2]
        assert ledger.read(1, PLACES).logprobs[0, 0] == -0.5


@pytest.mark.parametrize("labels", ["A,B", "A,B,C"])
def test_scattered_points_and_rows_are_read_back_in_any_order(tmp_path, labels):
    random, width = np.random.default_rng(0), labels.count(",") + 1
    lat = np.r_[random.integers(-(10**7), 10**7, 600), np.zeros(700, int)]
    points = Points(lat, (random.permutation(1300) - 650) * 1000)
    stored = Answers.unasked(points, width)
    stored.status[::2], stored.counts[::2, 0] = Status.MEASURED, np.arange(1, 651)
    with Ledger(tmp_path / "a", write=True) as ledger:
        ledger.store(
            ledger.enter(Method(model="hf:m", question=Question(labels=labels))).id, stored
        )
        order = random.permutation(1300)
        np.testing.assert_equal(ledger.read(1, points[order]).counts, stored.counts[order])


def test_a_merge_brings_back_no_forgotten_value_but_takes_another(tmp_path):
    ours, same = (write(tmp_path / name, sampled([1.0])) for name in "ab")
    other = write(tmp_path / "c", sampled([2.0]), None, sampled([3.0, 4.0]))
    with Ledger(ours, write=True) as ledger:
        ledger.forget(1, PLACES[1:2])
        merge_ledger(ledger, same)
        assert values_in(ledger) == {}
        merge_ledger(ledger, other)
        assert values_in(ledger) == {0: [2], 1: [2], 2: [3, 4], 3: [2]}


@pytest.mark.parametrize(
    "change",
    [
        "numbers = x'02'",
        "numbers = x'0200010203'",
        "numbers = x'02000a00'",
        "numbers = x'0800000000000000f87f'",
        "lat = 90000001",
    ],
)
def test_another_ledger_with_an_impossible_value_or_key_is_refused(tmp_path, change):
    theirs = write(tmp_path / "a", sampled([1.0]))
    with closing(sqlite3.connect(theirs)) as db, db:
        db.execute(f"UPDATE choices SET {change}")
    with Ledger(tmp_path / "b", write=True) as ledger, pytest.raises(InputError, match="damaged"):
        merge_ledger(ledger, theirs)


def test_new_rules_read_values_again_but_not_from_a_reply_that_was_cut_off(tmp_path, monkeypatch):
    replies = Reply("5 m below sea level"), Reply("-4", error="cut off"), Reply("**7**")
    path = write(tmp_path / "a", Answer(Status.MEASURED, (), (1, 2), replies, (5.0,)))
    monkeypatch.setattr(schema, "STEPS", (*schema.STEPS, ""))
    monkeypatch.setattr(schema, "REREAD_AT", (*schema.REREAD_AT, len(schema.STEPS)))
    with Ledger(path) as ledger:
        assert values_in(ledger)[0] == [-5, 7]
