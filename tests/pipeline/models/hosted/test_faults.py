"""What goes wrong in the middle of a run."""

import gzip
import json
import pickle
import time
from email.utils import formatdate

import pytest

from blind_earth.answers.records import Status
from blind_earth.models.context import Slot
from blind_earth.models.hosted import transport
from blind_earth.models.hosted.faults import Cause, find_fault
from tests.support.hosted import Trial, p_land
from tests.support.server import Response, Script, Server, StandIn, position, refusal, reply

GOOD = StandIn()


def padded(request):
    return json.dumps(GOOD(request)).encode() + b" " * 5_000_000


@pytest.mark.parametrize(
    "bad",
    [
        pytest.param({"error": {"code": 429, "message": "host is full"}}, id="error inside a 200"),
        pytest.param(
            {"choices": [{"finish_reason": "error", "error": {"code": 502, "message": "lost"}}]},
            id="error inside a choice",
        ),
        pytest.param({"choices": []}, id="no choices"),
        pytest.param({"choices": [None]}, id="a null choice"),
        pytest.param(Response(b"\n\n"), id="blank lines"),
        pytest.param(Response(b"<h1>Wi-Fi</h1>", 200, {"Content-Type": "text/html"}), id="html"),
        pytest.param(Response(b"\xff\xfe", 502), id="not text"),
        pytest.param(Response(b"junk", 200, {"Content-Encoding": "gzip"}), id="bad compression"),
        pytest.param(Response(None), id="hung up"),
        pytest.param(lambda r: Response(padded(r)), id="too large"),
        pytest.param(
            lambda r: Response(gzip.compress(padded(r), 1), 200, {"Content-Encoding": "gzip"}),
            id="too large once unpacked",
        ),
        pytest.param(
            lambda r: GOOD(r) | {"usage": {"prompt_tokens": 10**30, "completion_tokens": 1}},
            id="absurd tokens",
        ),
        pytest.param(StandIn(cost=1e30), id="absurd cost"),
        pytest.param(refusal(503, "restarting"), id="503"),
        pytest.param(reply("Water"), id="logprobs dropped"),
        pytest.param(
            refusal(
                402,
                "too much in flight",
                {"Retry-After": "0"},
                metadata={"limit_source": "openrouter_in_flight_budget"},
            ),
            id="402 for money in flight",
        ),
    ],
)
def test_a_passing_fault_is_retried(ready, server, bad):
    trial = ready(Script(bad, GOOD))
    outcome = trial.ask()
    assert p_land(outcome) == [pytest.approx(0.9)]
    assert outcome.error is None
    assert len(server.requests) == trial.spent.requests == 2


def test_blank_lines_before_the_json_are_accepted(ready, server):
    outcome = ready(lambda request: Response(GOOD(request), stall=0.06)).ask()
    assert p_land(outcome) == [pytest.approx(0.9)]
    assert len(server.requests) == 1


def test_a_compressed_reply_is_read(ready):
    headers = {"Content-Encoding": "gzip"}
    trial = ready(lambda r: Response(gzip.compress(json.dumps(GOOD(r)).encode()), 200, headers))
    assert p_land(trial.ask()) == [pytest.approx(0.9)]


def test_a_trickle_cannot_outlast_the_deadline(ready, monkeypatch):
    trial = ready(lambda request: Response(GOOD(request), stall=20), price=(1, 1))
    monkeypatch.setattr(transport, "DEADLINE", 0.05)
    monkeypatch.setattr(transport, "DEADLINE_PER_TOKEN", 0)
    outcome = trial.ask()
    assert "no reply within" in outcome.answers.replies[0][0].error
    assert trial.spent.cost == pytest.approx(transport.ATTEMPTS * trial.quotes()["logprobs"].worst)


UNRELATED = position("ing", {"ing": 1, "ed": 1e-8}) | {"token": "Land", "logprob": -9999.0}


@pytest.mark.parametrize(
    ("bad", "reason"),
    [(reply("Land"), "no logprobs"), (reply("Land", UNRELATED), "gives that no probability")],
    ids=["logprobs dropped", "sentinel among unrelated tokens"],
)
def test_text_without_a_probability_is_asked_once_more_and_then_nodata(ready, server, bad, reason):
    answers = ready(lambda _: bad).ask().answers
    assert answers.status.tolist() == [Status.FAILED]
    assert reason in answers.replies[0][0].error
    assert len(server.requests) == 2


def test_a_cell_that_always_breaks_the_server_fails_alone(ready, server):
    broken = refusal(500, "cannot write nan as JSON")
    outcome = ready(lambda r: broken if r.point == (10, 1) else GOOD(r)).ask(3)
    assert outcome.answers.status.tolist() == [Status.MEASURED, Status.FAILED, Status.MEASURED]
    assert "nan as JSON" in outcome.answers.replies[1][0].error
    assert outcome.error is None
    assert len(server.requests) == 2 + transport.ATTEMPTS


def test_a_refused_request_is_not_sent_again_and_shows_the_nested_reason(ready, server):
    nested = {"raw": '{"error": {"message": "the prompt was flagged"}}'}
    answers = (
        ready(lambda _: refusal(400, "Provider returned error", metadata=nested)).ask().answers
    )
    assert "the prompt was flagged" in answers.replies[0][0].error
    assert len(server.requests) == 1


DAILY = {"headers": {"X-RateLimit-Reset": "1893499200000"}}
PER_DAY = [{"violations": [{"quotaId": "RequestsPerDayPerModel"}]}, {"retryDelay": "9s"}]
NO_LOGPROBS = {"error": {"code": 400, "message": "This model has logprobs switched off"}}


@pytest.mark.parametrize(
    ("bad", "says"),
    [
        pytest.param(
            {"error": {"code": 429, "message": "free-models-per-day", "metadata": DAILY}},
            "resets at 2030-01-01 12:00 UTC",
            id="daily cap inside a 200",
        ),
        pytest.param(
            refusal(429, "empty", type="insufficient_quota"), "billing", id="credit as 429"
        ),
        pytest.param(
            Response({"code": "blocked", "error": "Your team ran out of credits"}, 403),
            "billing",
            id="credit as 403",
        ),
        pytest.param(refusal(400, "Your credit balance is too low"), "billing", id="credit as 400"),
        pytest.param(refusal(402, "pay up", {"Retry-After": "1"}), "billing", id="402"),
        pytest.param(refusal(429, "Over quota, limit: 0. Please retry in 2s."), "quota", id="zero"),
        pytest.param(refusal(429, "Over quota", details=PER_DAY), "quota", id="per day"),
        pytest.param(
            refusal(429, "no", {"x-ratelimit-limit-req-minute": "0"}), "quota", id="zero a minute"
        ),
        pytest.param(refusal(429, "later", {"Retry-After": "7200"}), "resets at", id="hours"),
        pytest.param(refusal(401, "who?"), "Check OPENAI_API_KEY", id="bad key"),
        pytest.param(
            refusal(400, "API key not valid"), "Check OPENAI_API_KEY", id="bad key as 400"
        ),
        pytest.param(Response(NO_LOGPROBS, 400), "cannot mix methods", id="logprobs refused"),
        pytest.param(Response([NO_LOGPROBS], 400), "switched off", id="the same in an array"),
        pytest.param(refusal(404, "The model `x` does not exist"), "retired", id="retired"),
    ],
)
def test_a_fatal_reply_stops_at_once_and_keeps_the_answers(ready, server, bad, says):
    trial = ready(Script(GOOD, GOOD, bad), "openai:test")
    outcome = trial.ask(6)
    assert outcome.answers.status.tolist() == [Status.MEASURED] * 2 + [Status.NOT_ASKED] * 4
    assert says in str(outcome.error)
    assert trial.context.signal.stopped
    assert (outcome.error.transient, outcome.error.gone) == (False, says == "retired")
    assert len(server.requests) == 3


def test_errors_cross_processes_as_plain_values(ready):
    outcome = ready(lambda _: refusal(429, "not so fast", code="rate_limit_exceeded")).ask(2)
    pickled = pickle.dumps(outcome)
    error = pickle.loads(pickled).error
    assert b"openai" not in pickled
    assert "not so fast" in str(error)
    assert error.transient


def test_a_server_that_went_down_stops_the_tile_and_costs_nothing():
    with Server() as server:
        trial = Trial(server.url, price=(1, 1))
        trial.preflight()
        trial.model.release()
    outcome = trial.ask(3, slot=Slot(concurrency=3))
    assert outcome.error.transient
    assert server.url in str(outcome.error)
    assert not outcome.answers.status.any()
    assert trial.spent.cost == 0


@pytest.mark.parametrize(
    ("headers", "message", "seconds"),
    [
        ({"retry-after-ms": "250", "retry-after": "9"}, "", 0.25),
        ({"retry-after": "1.5"}, "", 1.5),
        ({"retry-after": "soon"}, "", None),
        ({"retry-after": "-3"}, "", None),
        ({}, "Check your plan and billing details. limit: 15. Please retry in 12.5s.", 12.5),
        ({}, {"details": [{"retryDelay": "45s"}]}, 45),
    ],
)
def test_throttling_says_how_long_to_wait(headers, message, seconds):
    fault = find_fault(429, headers, b"", [{"error": {"message": message}}], None)
    assert (fault.cause, fault.wait) == (Cause.THROTTLED, seconds)


def test_retry_after_may_be_a_date():
    headers = {"retry-after": formatdate(time.time() + 100, usegmt=True)}
    assert 60 < find_fault(429, headers, b"", None, None).wait <= 100


@pytest.mark.parametrize("message", [{"detail": [{"loc": ["odd"]}]}, ["odd"], "odd\x1b[2J\n"])
def test_an_error_of_any_type_becomes_one_printable_line(message):
    said = str(find_fault(422, {}, b"", {"object": "error", "message": message}, None))
    assert "odd" in said
    assert said.isprintable()
