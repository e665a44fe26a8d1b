"""What a batch's results bring, and what they fail to bring."""

import itertools
import json
import random
from pathlib import Path

import pytest

from benchmarks.replay import island
from blind_earth import open_map
from blind_earth.drawing import batching
from blind_earth.ledger.ledger import Ledger, total_spent
from blind_earth.models.hosted.batch.openai import OpenAiBatches
from tests.support.batches import (
    CELLS,
    EACH,
    LEDGER,
    assert_whole_and_paid_once,
    both,
    end_batches,
    sure,
)
from tests.support.hosted import KEY
from tests.support.processes import files_holding
from tests.support.server import Response, StandIn, named, refusal


@pytest.mark.parametrize(
    ("provider", "flags", "handler"),
    [
        ("openai", ["--mode", "logprobs"], StandIn(island)),
        ("compatible", ["--mode", "logprobs", "--form", "completion"], StandIn(island)),
        ("openai", ["--mode", "sample", "--samples", 3], StandIn(sure)),
        (
            "anthropic",
            ["--system", "Be brief.", "--reasoning-effort", "low"],
            StandIn(sure, logprobs=False, n=False),
        ),
    ],
)
def test_a_batch_map_is_the_direct_map_at_half_the_cost(
    batch, server, provider, flags, handler, monkeypatch
):
    monkeypatch.setattr(OpenAiBatches, "most_requests", 7)
    server.handler = handler
    batch(*flags, "--out", "direct", provider=provider, tier="standard")
    direct, server.requests = len(server.requests), []
    assert "18 asked" in batch(*flags, provider=provider).out
    ours, theirs = (open_map(f"{out}/maps/m.tif") for out in ("atlas", "direct"))
    assert ours.equals(theirs)
    assert len({json.loads(one.attrs["tags"])["fingerprint"] for one in (ours, theirs)}) == 1
    preflight = len(server.requests)
    assert len(server.billed) == direct - preflight
    costs = [
        total_spent(Path(out, LEDGER.name)).cost - preflight * EACH for out in ("atlas", "direct")
    ]
    assert costs[0] == pytest.approx(costs[1] / 2)
    sizes = [one["size"] for one in server.batches.values()]
    assert sizes == ([10, 26] if provider == "anthropic" else [5, 7, 6])
    assert not any("service_tier" in one.body for one in server.billed)
    assert server.files == {} and files_holding(KEY, "atlas") == []
    assert "0 asked" in batch(*flags, provider=provider, tier="standard").out


@both
def test_results_that_are_partial_repeated_or_expired_lose_nothing(batch, server, provider):
    good, numbers = server.handler, itertools.count()
    server.handler = lambda r: (
        refusal(500, "oops") if r.path == "batch" and next(numbers) % 7 == 3 else good(r)
    )
    server.share = lambda one: 0.6 if one["size"] > 10 else 1
    stray = [b"", b"{", b'{"custom_id": "other-0-0"}']
    server.mangle = lambda lines: random.Random(1).sample(
        [*lines, *lines, *stray], 2 * len(lines) + 3
    )
    batch(provider=provider)
    assert_whole_and_paid_once(server)
    assert total_spent(LEDGER).cost == pytest.approx(
        EACH * (len(server.requests) + len(server.billed) / 2)
    )


def test_a_line_that_is_missing_is_asked_again_and_counts_as_paid(batch, server, monkeypatch):
    for name in ("LEAST_PATIENCE", "MOST_PATIENCE"):
        monkeypatch.setattr(batching, name, 0.001)
    server.mangle = lambda lines: lines[len(lines) > 5 :]
    assert "never delivered 1 answer" in batch().err
    assert [one["filename"] for one in server.files.values()] == ["results.jsonl"] * 2
    assert (open_map("m").samples == 2).all() and len(server.billed) == 2 * CELLS + 2
    assert total_spent(LEDGER).cost >= EACH * (len(server.requests) + len(server.billed) / 2)


def withhold(server, lines):
    """Each batch's results are cut to so many lines."""

    def hook(moment):
        if moment in ("before GET files/id/content", "before GET batches/id/results"):
            last = [*server.batches.values()][-1]
            whole = last.get("results") or [*server.files.values()][-1]["content"]
            return Response(b"\n".join(whole.splitlines()[:lines]))
        return None

    server.hook = hook


@pytest.mark.parametrize(
    ("provider", "lines", "overrides"),
    [
        ("openai", 10, {"output_file_id": None}),
        ("openai", 10, {"output_file_id": None, "request_counts": None}),
        ("openai", 0, {}),
        ("anthropic", 7, {}),
    ],
)
def test_answers_that_come_late_are_neither_bought_again_nor_deleted(
    batch, server, provider, lines, overrides
):
    batch("--no-wait", provider=provider, status=3)
    end_batches(server)
    withhold(server, lines)
    server.overrides = overrides
    said = batch("--no-wait", provider=provider, status=3).err
    assert f"has not delivered {3 if lines == 7 else 10} answers yet" in said
    assert len(server.batches) == 1 and "DELETE files/id" not in server.calls
    server.hook, server.overrides = lambda moment: None, {}
    batch(provider=provider)
    assert_whole_and_paid_once(server)
    assert server.files == {}


def test_only_forgetting_gives_up_late_answers_and_it_keeps_the_others(batch, cli, server):
    batch("--no-wait", status=3)
    end_batches(server)
    withhold(server, 7)
    assert (cli("cancel").status, cli("cancel", "--forget").status) == (3, 0)
    with Ledger(LEDGER) as ledger:
        assert 4 <= ledger.batches()[0].answered <= 5
    assert total_spent(LEDGER).requests == len(server.requests) + 10
    assert [one["filename"] for one in server.files.values()] == ["results.jsonl"]


def test_a_completed_batch_that_counts_and_delivers_nothing_counts_as_paid(batch, cli, server):
    batch("--no-wait", status=3)
    end_batches(server)
    server.overrides = {"output_file_id": None, "request_counts": {"completed": 0, "failed": 0}}
    before = total_spent(LEDGER).cost
    assert cli("cancel", "--forget").status == 0
    assert total_spent(LEDGER).cost - before >= len(server.billed) * EACH / 2 > 0


@both
@pytest.mark.parametrize(
    ("in_batch", "message"),
    [(lambda _: refusal(400, "no such field"), "no such field"), (named("another"), "'another'")],
)
def test_a_trial_that_fails_keeps_the_rest_back(batch, server, provider, in_batch, message):
    server.handler = lambda r: (in_batch if r.path == "batch" else named("m"))(r)
    assert message in batch(provider=provider, status=3).err
    assert len(server.batches) == 1


def test_batches_that_bring_nothing_are_not_sent_for_ever(batch, server):
    server.share = lambda one: 0
    assert "3 batches in a row" in batch(status=3).err
    assert len(server.batches) == 3


def test_a_changed_model_costs_one_more_trial_and_not_the_map_again(batch, server):
    server.handler = lambda request: named(f"m-202{6 + (len(server.batches) > 1)}")(request)
    for _ in range(2):
        assert "'m-2027'" in batch("--mode", "logprobs", status=3).err
    assert [one["size"] for one in server.batches.values()] == [5, 13, 5]
