"""The life of a hosted model's numbers and positions, from the budget to forgetting."""

import itertools
from pathlib import Path

from blind_earth import open_map
from blind_earth.ledger.ledger import total_spent
from tests.support.server import replying


def test_a_budget_stops_numbers_and_more_samples_join_those_that_were_paid_for(draw, server):
    rise = [0]
    server.handler = replying(lambda request: f"{request.point[0] * 10 + rise[0]:,} m")
    flags = "--question", "elevation", "--step", 60, "--name", "m", "--price", "1000,1000"
    assert draw(*flags, "--samples", 1, "--budget", 0.9).status == 3
    assert 0 < open_map("m")["mean"].count() < 18
    assert total_spent(Path("atlas/answers.sqlite")).cost <= 0.9

    assert draw(*flags, "--samples", 1, "--budget", 9).status == 0
    rise[0] = 30
    assert draw(*flags, "--samples", 3, "--budget", 9).status == 0
    drawn = open_map("m")
    assert (drawn["mean"] == drawn.lat * 10 + 20).all() and (drawn.samples == 3).all()


def test_positions_are_merged_and_forgotten_by_their_places_names(draw, cli, server):
    counter = itertools.count()
    server.handler = replying(lambda _: f"{next(counter)}° N, 5° W")
    for out, names in (("atlas", "AB"), ("theirs", "BC"), ("all", "CBA")):
        rows = (f"{name},{at},{len(out)}\n" for at, name in enumerate(names))
        Path(f"{out}.csv").write_text("name,lat,lon\n" + "".join(rows))

    def lats(table, out, samples=1):
        flags = "--points", f"{table}.csv", "--name", table, "--out", out, "--samples", samples
        assert draw("--question", "where", *flags).status == 0
        return open_map(f"{out}/maps/{table}.gpkg").answer_lat.values.tolist()

    (a, _), (b, c) = lats("atlas", "atlas"), lats("theirs", "theirs", samples=2)
    assert cli("merge", "theirs").status == 0
    server.requests.clear()
    assert lats("all", "atlas") == [c, b, a] and not server.requests

    assert cli("remove", "atlas", "theirs", "all", "--answers", "--yes").status == 0
    assert cli("merge", "theirs").status == 0
    assert not {a, b, c} & set(lats("all", "atlas"))
