"""Numbers and positions in batches, at places that the ledger knows only by their keys."""

from collections import Counter
from pathlib import Path

import pytest

from blind_earth import open_map
from tests.support.server import replying

NAMES = ["Lima", "Lima", *(f"Town {'é' * size}" for size in range(1, 8))]


@pytest.mark.parametrize(
    ("provider", "flags", "band", "frame"),
    [
        ("openai", ["--range", "0,99", "--unit", "m"], "mean", "About {} m."),
        ("anthropic", ["--position"], "answer_lat", "{}° N, 5° W"),
    ],
)
def test_each_name_is_paid_for_once_and_gets_its_own_value(
    draw, server, provider, flags, band, frame
):
    rows = (f"{name},{at},{at}\n" for at, name in enumerate(NAMES))
    Path("towns.csv").write_text("name,lat,lon\n" + "".join(rows), encoding="utf-8")
    server.handler = replying(lambda request: frame.format(len(request.prompt)))
    flags = [*flags, "--prompt", "{place}", "--points", "towns.csv", "--name", "m", "--samples", 2]
    flags += ["--tier", "batch", "--price", "1,1"]

    server.paused = True
    for _ in range(2):
        assert draw(*flags, "--no-wait", models=[f"{provider}:m"]).status == 3
    server.paused = False
    assert draw(*flags, models=[f"{provider}:m"]).status == 0

    drawn = open_map("m")
    assert drawn[band].values.tolist() == list(map(len, NAMES))
    assert (drawn.samples == 2).all()
    asked = [one.prompt for one in server.billed for _ in range(one.body.get("n", 1))]
    assert Counter(asked) == dict.fromkeys(NAMES, 2)
