"""Numbers and positions, which a hosted model gives as samples."""

import numpy as np
import pytest

from blind_earth.answers.records import Status
from blind_earth.errors import InputError
from blind_earth.grid import Point, Points
from blind_earth.places import MAX_PLACE_BYTES
from blind_earth.spec.question import Question
from tests.support.hosted import Trial
from tests.support.server import reply, replying

ELEVATION, WHERE = Question(use="elevation"), Question(use="where")


def started(server, question=ELEVATION, answer="120", places=(), **settings):
    server.handler = replying(lambda _: answer)
    trial = Trial(server.url, question=question, **settings)
    trial.preflight(places)
    return trial


def test_values_are_sampled_and_those_out_of_range_count_as_none(server):
    trial = started(server)
    assert not any(one.body.get("logprobs") for one in server.requests)
    texts = iter(["-4,200 m", "12000", "3,000 ft", "5.5"])
    server.handler = replying(lambda _: next(texts))
    answers = trial.ask(draws=4).answers
    assert (answers.values[0].tolist(), answers.counts.tolist()) == ([-4200, 5.5], [[2, 2]])


@pytest.mark.parametrize("setting", [{"mode": "logprobs"}, {"top_logprobs": 5}])
def test_logprobs_are_neither_quoted_nor_taken(server, setting):
    assert list(Trial(server.url, question=WHERE).quotes()) == ["sample"]
    with pytest.raises(InputError, match=r"positions are read from samples. Leave out --"):
        Trial(server.url, question=WHERE, **setting)


@pytest.mark.parametrize(
    ("text", "reason", "tokens", "values"),
    [
        ("-42", "length", 1, []),
        ("-42", "content_filter", 1, []),
        ("-42", "stop", 48, []),
        ("It is 4200 m", "length", 1, []),
        ("It is 120 m. Its summit is at 3", "length", 1, []),
        ("It is 120 m. This region is", "length", 1, [120]),
    ],
)
def test_a_reply_that_was_cut_off_gives_only_what_it_finished(server, text, reason, tokens, values):
    trial, cut = started(server), reply(text)
    cut["choices"][0]["finish_reason"], cut["usage"]["completion_tokens"] = reason, tokens
    server.handler = lambda _: cut
    outcome = trial.ask()
    assert list(outcome.answers.values.get(0, ())) == values
    assert outcome.answers.status[0] == (Status.MEASURED if values else Status.NEITHER)
    assert ("Raise --max-tokens" in "".join(outcome.notes)) == (not values)


def test_a_completion_is_read_to_the_end_of_its_line(server):
    going_on = " 1524\n28.7° N, 44.2° W: -3559\n9.4° S, 56.7° W: 251\n38"
    trial = started(server, ELEVATION.in_form("completion"), going_on)
    assert trial.ask().answers.values[0].tolist() == [1524]


def test_the_stored_reply_has_the_value_however_late_it_comes(server):
    text = "This place lies in the hills. " * 10 + "It is 120 m."
    trial = started(server, answer=text, max_tokens=999)
    answers = trial.ask().answers
    assert (answers.replies[0][0].text, answers.values[0].tolist()) == (text, [120])


def test_the_preflight_asks_at_the_maps_places_and_stops_if_none_gets_a_position(server):
    with pytest.raises(InputError, match=r"a plain position.*'In Peru.'.*just a position"):
        started(server, WHERE, "In Peru.", [Point(0, 0, "Lima"), Point(0, 0, "Cusco")])
    assert {one.prompt.partition("?")[0] for one in server.requests} == {
        "Where is Lima",
        "Where is Cusco",
    }


def test_the_worst_cost_holds_for_the_longest_name_and_the_expected_one_is_far_less(server):
    def by_the_byte(request):
        usage = {"prompt_tokens": len(request.prompt.encode()), "completion_tokens": 14}
        return reply("12° S, 77° W", usage=usage)

    server.handler, trial = by_the_byte, Trial(server.url, question=WHERE, price=(1, 1))
    before = trial.quotes(1)["sample"]
    trial.preflight([Point(0, 0, "A")])
    after = trial.quotes(1)["sample"]
    name = np.array(["é" * (MAX_PLACE_BYTES // 2)], object)
    trial.ask(Points(np.zeros(1, int), np.zeros(1, int), name))
    assert 3 * max(before.cost, after.cost) < trial.spent.cost <= min(before.worst, after.worst)
