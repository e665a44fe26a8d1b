"""Getting a batch to its provider once: uploads, full queues, and creations in doubt."""

import itertools
import signal

import pytest

from blind_earth.drawing import submitting
from blind_earth.ledger.ledger import Ledger, total_spent
from blind_earth.models.hosted.batch import openai
from blind_earth.models.hosted.batch.openai import OpenAiBatches
from blind_earth.spec.batches import Batch, State
from tests.support.batches import (
    CELLS,
    LEDGER,
    assert_whole_and_paid_once,
    both,
)
from tests.support.server import Response, refusal


@pytest.mark.parametrize("states", [["pending", "running", "processed"], ["uploaded"]])
def test_a_batch_is_made_once_its_upload_is_ready(batch, server, states):
    server.file_states = states
    batch("--no-wait", status=3)
    assert len(server.batches) == server.calls.count("POST batches") == 1


@pytest.mark.parametrize(
    ("states", "seconds", "message"),
    [(["pending", "error"], 900, "names no deployment"), (["pending"], 0, "still pending")],
)
def test_an_upload_that_is_never_ready_stops_the_run_and_is_deleted(
    batch, server, monkeypatch, states, seconds, message
):
    monkeypatch.setattr(openai, "PROCESSED_WITHIN", seconds)
    server.file_states = states
    assert message in batch(status=3).err
    assert "POST batches" not in server.calls and server.files == {}


@pytest.fixture
def ctrl_c_works():
    """A shell's background job ignores it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("ctrl_c_works")
@pytest.mark.parametrize(
    ("method", "state"), [("_await_processing", State.DROPPED), ("create", State.SUBMITTED)]
)
def test_ctrl_c_waits_only_for_the_call_that_buys_a_batch(
    batch, server, monkeypatch, method, state
):
    real, went_on = getattr(OpenAiBatches, method), []

    def interrupted(*arguments):
        signal.raise_signal(signal.SIGINT)
        went_on.append(True)
        return real(*arguments)

    monkeypatch.setattr(OpenAiBatches, method, interrupted)
    batch("--no-wait", status=130)
    with Ledger(LEDGER) as ledger:
        assert [one.state for one in ledger.batches()] == [state]
    assert len(went_on) == len(server.batches) == len(server.files) == (state == State.SUBMITTED)


def test_a_full_queue_gets_smaller_batches(batch, server):
    server.most_queued = 12
    batch()
    assert_whole_and_paid_once(server)


@pytest.mark.parametrize(
    ("provider", "call", "reply"),
    [
        ("anthropic", "POST batches", refusal(429, "Your key may have 20 requests.")),
        ("openai", "POST files", refusal(413, "No.")),
    ],
)
def test_a_batch_that_is_refused_for_its_size_is_halved(batch, server, provider, call, reply):
    server.hook = lambda now: (
        reply if now == f"before {call}" and server.calls.count(call) == 2 else None
    )
    batch(provider=provider)
    assert_whole_and_paid_once(server)
    assert [one["size"] for one in server.batches.values()] == [10, 12, 14]


@pytest.mark.parametrize("call", ["POST files", "POST batches", None])
@pytest.mark.parametrize(
    ("code", "message", "cause"),
    [
        ("spend_limit_exceeded", "Too many requests.", "out of credit"),
        ("token_limit_exceeded", "Limit: 0 enqueued tokens.", "quota is used up"),
    ],
)
def test_no_credit_or_quota_is_no_full_queue(
    batch, server, monkeypatch, call, code, message, cause
):
    monkeypatch.setattr(submitting, "QUEUE_PATIENCE", 0)
    server.hook = {f"before {call}": refusal(429, message, code=code)}.get
    server.paused = True
    server.overrides = {
        "status": "failed",
        "errors": {"data": [{"code": code, "message": message}]},
    }
    said = " ".join(batch(status=3).err.split())
    assert cause in said and "no room" not in said
    assert server.calls.count("POST files") == 1


def test_a_queue_that_others_have_filled_is_waited_for_and_shrinks_no_later_batch(batch, server):
    server.hook = lambda now: setattr(server, "most_queued", 1 <= len(server.batches) <= 5)
    batch("--max-requests", 80)
    assert_whole_and_paid_once(server)
    assert [one["size"] for one in server.batches.values()] == [10, 26, 12, 10, 10, 10, 10, 16]


def test_no_command_offers_a_batch_before_the_provider_wants_one(batch, server, monkeypatch):
    monkeypatch.setattr(submitting, "LONGEST_PAUSE", 1800)
    server.hook = {"before POST batches": refusal(429, "Busy.", {"Retry-After": "7200"})}.get
    for _ in range(2):
        said = " ".join(batch("--no-wait", status=3).err.split())
        assert "No batch is offered before" in said and "with no batch open" in said
    assert server.calls.count("POST batches") == 1


@pytest.mark.parametrize(("wanted", "pause"), [(1, 15), (600, 600), (2_592_000, 1800)])
def test_a_provider_may_lengthen_a_pause_to_half_an_hour(wanted, pause):
    assert submitting.next_offer([ended(9, sent=100, due=100 + wanted)]) == 100 + pause


def test_a_full_queue_is_not_waited_for_without_end(batch, server, monkeypatch):
    monkeypatch.setattr(submitting, "QUEUE_PATIENCE", 0)
    server.most_queued = 1
    assert "no room for a batch: Enqueued token limit" in batch(status=3).err


def ended(requests, **fields):
    return Batch.model_construct(requests=requests, cells=requests, state=State.CLOSED, **fields)


def test_batches_grow_again_after_one_is_taken():
    history = [ended(640, is_over_quota=True), ended(320, is_over_quota=True), ended(160)]
    assert [submitting.size_limit(history[:count]) for count in (1, 2, 3)] == [320, 160, 640]


def test_pauses_double_up_to_half_an_hour():
    refused = [ended(9, sent=0)]
    for _ in range(10):
        refused.append(ended(9, sent=submitting.next_offer(refused)))
    pauses = [later.sent - one.sent for one, later in itertools.pairwise(refused)]
    assert pauses == [15, 15, 30, 60, 120, 240, 480, 960, 1800, 1800]


@both
@pytest.mark.parametrize("moment", ["before POST batches", "after POST batches"])
@pytest.mark.parametrize("reply", [Response(None), refusal(502, "bad gateway")])
def test_a_creation_in_doubt_is_looked_up_and_never_repeated_blindly(
    batch, server, provider, moment, reply
):
    server.hook = lambda now: (
        reply if now == moment and server.calls.count("POST batches") == 2 else None
    )
    batch(provider=provider)
    assert_whole_and_paid_once(server)
    assert len(server.batches) == 2 and server.files == {}


def test_someone_elses_batch_of_the_same_size_is_never_taken_for_ours(batch, cli, server):
    server.paused = True
    batch("--no-wait", "--out", "theirs", provider="anthropic", status=3)
    server.hook = lambda now: Response(None) if now == "before POST batches" else None
    batch("--no-wait", provider="anthropic", status=3)
    server.hook = lambda now: None
    assert "may be batch_" in batch("--no-wait", provider="anthropic", status=3).err
    assert cli("cancel").status == 3 and "POST batches/id/cancel" not in server.calls
    server.paused = False
    batch(provider="anthropic")
    assert len(server.billed) == 10 + 2 * CELLS


def test_where_it_cannot_be_told_the_run_stops_and_says_what_to_check(batch, cli, server):
    faults = {"after POST batches": Response(None), "before GET batches": refusal(403, "no scope")}
    server.hook = faults.get
    assert "provider's console" in batch(status=3).err
    assert server.calls.count("POST batches") == 1
    with Ledger(LEDGER) as ledger:
        claimed = ledger.spent(1).cost + ledger.open_batches(1)[0].claim.cost
    assert (cli("cancel").status, cli("cancel", "--forget").status) == (3, 0)
    assert total_spent(LEDGER).cost == pytest.approx(claimed)
