"""A distribution of numbers, against following every run of tokens."""

import math
import re
import zlib
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from blind_earth.answers.records import Status
from blind_earth.models.local import resident
from blind_earth.models.local.engine import answering, passes
from blind_earth.models.local.engine.numbers import Numbers, equal_parts
from blind_earth.models.local.prompts import Prompts
from blind_earth.spec.question import Question
from tests.pipeline.models.local.test_spellings import sentence_pieces
from tests.support.plain import POINTS, TOWNS, Asked, Plain
from tests.support.tiny import favouring, tiny_model, tiny_tokenizer

DIGITS = list("0123456789")
GROUPS = [*map(str, [*range(10, 100), *range(100, 1000, 5), 234]), "000", "001"]
tokenizer_with = cache(lambda *more: tiny_tokenizer(more=more))


def question_in(low, high, prompt="{coordinates}"):
    return Question(prompt=prompt, range=(low, high), form="chat")


@cache
def reader(tokenizer, low, high, unit=None):
    return Numbers(Prompts(tokenizer, question_in(low, high).model_copy(update={"unit": unit})))


def walked(numbers, shares_after):
    """The answer, and the runs that were read, where a function stands for the network."""

    def rows(runs):
        return numbers.rows(torch.tensor(np.array([shares_after(run) for run in runs])).log())

    walk, read = numbers.walk(rows([()])[0]), []
    try:
        runs = next(walk)
        while True:
            read += runs
            runs = walk.send(rows(runs))
    except StopIteration as end:
        return end.value, read


def saying(replies, low=-1e6, high=1e6, tokenizer=None, unit=None):
    """For a model that gives each of these replies with its probability."""
    tokenizer = tokenizer or tokenizer_with()
    runs = {
        (*tokenizer.encode(text, add_special_tokens=False), 0): p for text, p in replies.items()
    }

    size = len(tokenizer)

    def shares_after(run):
        shares = np.zeros(size)
        for whole, share in runs.items():
            if whole[: len(run)] == run:
                shares[whole[len(run)]] += share
        return shares

    return walked(reader(tokenizer, low, high, unit), shares_after)


def assert_near(found, logprob, values, weights, span):
    """The limits that the manual states."""
    order = np.argsort(values)
    values, shares = np.array(values)[order], np.array(weights)[order] / np.sum(weights)
    assert math.exp(logprob) == pytest.approx(np.sum(weights), rel=0.05)
    assert abs(np.mean(found) - values @ shares) < 0.01 * span
    below = np.append(0, shares.cumsum())
    for level in (0.1, 0.25, 0.5, 0.75, 0.9):
        # It lies between two exact quantiles whose levels are that near.
        least, most = values[np.searchsorted(below, [level - 0.05, level + 0.05]) - 1]
        assert least <= np.quantile(found, level, method="hazen") <= most


@pytest.mark.parametrize("more", [(), (*GROUPS, " -", " −", "−", ",000", "5m", ".\n", " 12")])
@pytest.mark.parametrize(
    ("reply", "value"),
    {
        **{"0": 0, "-0": 0, "007": 7, " 12": 12, "+12": 12, " -4200": -4200, "125m": 125},
        **{"−4,200 m": -4200, " −3": -3, "1,000,000": 1e6, "1,234.5": 1234.5, "-.25": -0.25},
        **{"12,": 12, "12, 13": 12, "12.\n": 12, "1.5.2": 1.5, "3 12": 3, "1,200, or": 1200},
        **dict.fromkeys(["1,2", "1,23", "1,2345", "1234,567", "1,000,0", "1,000,001", "-1000001"]),
        **dict.fromkeys(["", "-", "- 5", "--5", ".", ",5", "\n5", "about 5", "٣", "≈5"]),
    }.items(),
)
def test_a_sure_reply_reads_as_a_person_reads_it(reply, value, more):
    answer, _ = saying({reply: 1}, tokenizer=tokenizer_with(*more))
    expected = (
        (Status.NEITHER, (-np.inf,), ()) if value is None else (Status.MEASURED, (0,), (value,))
    )
    assert (answer.status, answer.logprobs, answer.values) == expected


@pytest.mark.parametrize(
    ("unit", "counting", "spoilt"),
    [
        (
            "m",
            [" m", " in", ".\n"],
            [" million", "k", " ft", " km", "-300", " - 300", "–300", " to"],
        ),
        ("kPa", ["kPa"], ["M"]),
        ("millions", [" million", "M", " m"], [" billion", "k"]),
    ],
)
def test_a_scale_another_unit_or_a_range_makes_a_number_no_answer(unit, counting, spoilt):
    words = " million", " billion", " ft", " km", " m", " in", " to", " -", "–"
    tokenizer = tokenizer_with(*words)
    for ending in (*counting, *spoilt):
        answer, _ = saying({"5": 0.25, f"9.7{ending}": 0.75}, tokenizer=tokenizer, unit=unit)
        assert (max(answer.values), math.exp(*answer.logprobs)) == pytest.approx(
            (5, 0.25) if ending in spoilt else (9.7, 1), rel=1e-5
        ), ending


def test_a_space_that_a_lone_token_does_not_show_ends_a_number():
    tokenizer = sentence_pieces({token: at for at, token in enumerate(["<unk>", *"▁>a-12"])})
    assert saying({"-1 2": 1}, tokenizer=tokenizer)[0].values == (-1,)


def test_only_what_can_count_is_read_and_its_mass_is_exact():
    answer, read = saying(
        {"1950": 1e-6, "2050": 3e-6, "5000": 0.5, "-1950": 0.5 - 4e-6}, 1900, 2100
    )
    assert answer.logprobs[0] == pytest.approx(math.log(4e-6))
    assert answer.values == (1950,) * 16 + (2050,) * 48
    assert {tokenizer_with().decode(run[0]) for run in read} == {"1", "2"}


@pytest.mark.parametrize("digit", "03")
def test_a_number_without_end_is_cut_off(digit):
    answer, read = saying({f"2.{digit * 99}": 1})
    assert answer.values == pytest.approx([float(f"2.{digit * 9}")])
    assert len(read) < 10


def test_an_unlikely_far_number_keeps_its_weight():
    replies = {str(n): 0.94 / 100 for n in range(100, 200)} | {"9000": 0.04, "-7000": 0.02}
    answer, _ = saying(replies, -9000, 9000)
    assert np.mean(answer.values) == pytest.approx(0.94 * 149.5 + 360 - 140, abs=36)


def every_run(tokenizer, shares_after, low, high):
    """Each whole number of the range with its probability, by none of the engine's code.

    The model must write no comma or point, and no zero before a number.
    """
    texts = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
    digits = [token for token, text in enumerate(texts) if re.fullmatch("[0-9]+", text)]
    signs = [token for token, text in enumerate(texts) if text in ("-", " -")]
    by_size = {n: [token for token in digits if len(texts[token]) == n] for n in (1, 2, 3)}
    room, digits = len(str(int(high))), np.array(digits)
    values, weights, level = [], [], {(): ("", 1.0)}
    while level:
        following = {}
        for (run, (text, weight)), shares in zip(
            level.items(), shares_after(list(level)), strict=True
        ):
            if text.strip(" -") and low <= int(text) <= high:
                values.append(int(text))
                weights.append(weight * (1 - shares[digits].sum() - shares[signs].sum()))
            fitting = [
                token
                for size in range(1, room + 1 - len(text.strip(" -")))
                for token in by_size.get(size, ())
            ]
            for token in fitting + signs * (not run):
                if shares[token] and (token in signs or low <= int(text + texts[token]) <= high):
                    following[(*run, token)] = (text + texts[token], weight * shares[token])
        level = following
    return values, weights


@pytest.mark.parametrize(("digits", "high"), [("137", 4e7), ("123456789", 9000)])
def test_an_erratic_model(digits, high):
    """The wide range has only three digits, so that every run can be followed."""
    tokenizer = tokenizer_with()
    tokens = tokenizer.convert_tokens_to_ids([*digits, "m"])

    random, size = np.random.default_rng(0), len(tokenizer)
    ends = [0.2 + 0.05 * (length * len(digits) / 3) ** 2 for length in range(9)]
    drawn = [random.dirichlet([2] * len(digits) + [end], 999) for end in ends]

    def shares_after(run):
        shares = np.zeros(size)
        shares[tokens] = drawn[len(run)][zlib.crc32(bytes(run)) % 999]
        return shares

    answer, read = walked(reader(tokenizer, 1, high), shares_after)
    exact = every_run(tokenizer, lambda runs: map(shares_after, runs), 1, high)
    assert_near(answer.values, *answer.logprobs, *exact, high)
    assert len(read) < len(exact[0]) / 4


def test_the_vaguest_model_takes_bounded_work():
    tokenizer = tokenizer_with(*GROUPS)
    shares = np.zeros(len(tokenizer))
    shares[tokenizer.convert_tokens_to_ids([*DIGITS, *GROUPS])] = 1
    shares[tokenizer.convert_tokens_to_ids([*",.-m"])] = 100
    answer, read = walked(reader(tokenizer, -1e4, 1e4), lambda _: shares)
    assert len(answer.values) == 64
    assert len(set(read)) == len(read) < 1000


def numeric_model(folder, more=(" -",), **config):
    """It writes whole numbers, which differ from cell to cell."""
    odds = dict.fromkeys(DIGITS, 6) | {"-": 6, " -": 6, "m": 7} | dict.fromkeys(more[1:], 3)
    odds |= {text: -30 for text in odds if text.startswith("0")}
    return favouring(tiny_model(folder, more=more, **config), odds | dict.fromkeys(" +,.", -30))


@pytest.fixture(scope="module")
def numeric(tmp_path_factory):
    return numeric_model(tmp_path_factory.mktemp("numeric"))


@pytest.mark.parametrize("more", [(" -",), (" -", *GROUPS)])
def test_a_tiny_model_matches_following_every_run(more, tmp_path):
    question, points = question_in(-40, 300, "{lat}{lon}"), POINTS[6:7]
    outcome = Asked.of(numeric_model(tmp_path, more), question).ask(points)
    plain, answers = Plain(tmp_path), outcome.answers
    for cell, point in enumerate(points):
        prompt = plain.tokens(*point, question)

        def shares_after(runs, prompt=prompt):
            batch = torch.tensor([[*prompt, *run] for run in runs])
            return plain.network(batch, logits_to_keep=1).logits[:, 0].softmax(-1).double().numpy()

        exact = every_run(plain.tokenizer, shares_after, -40, 300)
        assert_near(answers.values[cell], answers.logprobs[cell, 0], *exact, 340)
        assert answers.values[cell].std() > 30
    assert not outcome.notes


def test_tiles_batches_and_a_full_tree_change_no_answer(numeric, monkeypatch):
    asked = Asked.of(numeric, question_in(-40, 300, "{place}"))
    whole = asked.ask(TOWNS).answers
    assert np.ptp([one.mean() for one in whole.values.values()]) > 0.2

    def same(cells):
        outcome = asked.ask(TOWNS[cells])
        found = [outcome.answers.values[at] for at in range(len(cells))]
        np.testing.assert_allclose(found, [whole.values[at] for at in cells], atol=0.05)
        np.testing.assert_allclose(outcome.answers.logprobs, whole.logprobs[cells], atol=1e-4)
        return outcome

    same(np.array([2]))
    # Two of the towns have one name, and now fall into different passes.
    monkeypatch.setattr("blind_earth.models.local.engine.reading.MOST_BRANCHES", 40)
    same(np.array([3, 0]))
    monkeypatch.setattr(passes.Trees, "is_full", property(lambda trees: bool(trees._last)))
    same(np.array([4, 1, 0]))
    resident.release()
    monkeypatch.setattr(answering, "tree_fault", lambda *_: "for the test")
    assert "batches" in same(np.array([1, 4])).notes[0]


def test_nan_after_a_digit_is_a_failure():
    size = len(tokenizer_with())
    answer, _ = walked(reader(tokenizer_with(), 0, 9), lambda run: [np.nan if run else 1.0] * size)
    assert answer.status == Status.FAILED


@given(st.lists(st.tuples(st.floats(-1e9, 1e9), st.floats(1e-12, 1)), min_size=1, max_size=99))
def test_equal_parts_rise_and_keep_the_mean(pairs):
    values, weights = np.array(pairs).T
    parts = equal_parts(values, weights)
    assert values.min() <= parts[0] <= parts[-1] <= values.max()
    assert (np.diff(parts) >= 0).all()
    assert abs(parts.mean() - np.average(values, weights=weights)) <= 1e-4 * np.ptp(values) + 1e-6
