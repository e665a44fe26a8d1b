"""A map that takes several batches: budgets, adaptive rounds and failed cells."""

import re
from collections import Counter
from pathlib import Path

from benchmarks.replay import island
from blind_earth import open_map
from blind_earth.ledger.ledger import total_spent
from tests.support.server import StandIn, refusal


def test_the_caps_claim_a_batch_before_it_is_sent(batch, server):
    assert (
        "budget"
        in batch("--step", 45, "--budget", 1.8, "--price", "1000,20000", "--out", "a", status=3).err
    )
    assert 0 < total_spent(Path("a/answers.sqlite")).cost <= 1.8
    assert max(one["size"] for one in server.batches.values()) < 10
    server.requests, server.billed = [], []
    assert "--max-requests" in batch("--max-requests", 21, status=3).err
    assert len(server.requests) + len(server.billed) in (20, 21)


def test_adaptive_goes_a_round_at_a_time_to_the_same_map_even_if_check_cells_fail(batch, server):
    flags = "--step", 15, "--adaptive", "--mode", "logprobs"
    good = server.handler = StandIn(island)
    batch(*flags, "--out", "clean")
    assert len(server.batches) == 4
    doomed = {one.point for one in server.billed[-3:]}
    server.handler = lambda r: refusal(400, "no") if r.point in doomed else good(r)
    for tier in ("batch", "standard"):
        assert "Of 17 more" in batch(*flags, "--out", tier, tier=tier).err
        assert len(server.batches) == 8
        assert "0 asked" in batch(*flags, "--out", tier, tier=tier).out
    ours, theirs = (open_map(f"{out}/maps/m.tif") for out in ("batch", "standard"))
    assert ours.equals(theirs) and (ours.status == 3).any()


def test_a_cell_that_always_fails_holds_up_no_round(batch, server):
    good = StandIn(island)
    server.handler = lambda r: refusal(400, "no") if r.point == (75, 15) else good(r)
    for out, tier in (("atlas", "batch"), ("direct", "standard")):
        batch("--step", 30, "--adaptive", "--mode", "logprobs", "--out", out, tier=tier, status=3)
    ours, theirs = (open_map(f"{out}/maps/m.tif").status for out in ("atlas", "direct"))
    assert (ours.values == theirs.values).all()


def test_a_run_without_a_budget_stops_once_over_all_its_batches(draw, server):
    good = StandIn()
    server.handler = lambda r: good(r) | ({"usage": {"cost": 1.0}} if r.path == "batch" else {})
    done = draw("--step", 60, "--tier", "batch", "--price", "1,1")
    assert (done.status, "Give --budget" in done.err) == (3, True)
    assert len(server.billed) == 9


def test_a_close_budget_tells_its_rounds_and_the_budget_that_needs_none(batch, server):
    flags = "--mode", "logprobs", "--step", 30
    server.handler = StandIn(island)
    said = " ".join(batch(*flags, "--budget", 1.8).err.split())
    assert "Raise --budget" not in said and "have cost" not in said
    rounds, enough = re.search(r"about (\d+) more rounds.*?--budget (\S+) sends", said).groups()
    assert int(rounds) == len(server.batches) - 1 > 1
    server.batches.clear()
    assert "set aside" not in batch(*flags, "--budget", enough, "--out", "other").err
    assert [one["size"] for one in server.batches.values()] == [5, 67]


def test_a_cell_whose_samples_take_two_batches_counts_as_asked_once(batch, server):
    good, seen = server.handler, Counter()

    def second_sample_fails(request):
        seen[request.point] += request.path == "batch"
        return refusal(500, "oops") if seen[request.point] == 2 else good(request)

    server.handler = second_sample_fails
    assert "18 of 18 cells, 18 asked in this run" in batch().out
    assert len(server.batches) == 3
