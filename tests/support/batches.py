"""What the tests of the batch tier share."""

from collections import Counter
from pathlib import Path

import pytest

from blind_earth import open_map

LEDGER = Path("atlas/answers.sqlite")
both = pytest.mark.parametrize("provider", ["openai", "anthropic"])
CELLS, EACH = 18, 0.04


def sure(lat, lon):
    return float(lat > 0 or lon == 30)


def assert_whole_and_paid_once(server, out="atlas"):
    drawn = open_map(f"{out}/maps/m.tif")
    assert (drawn.probability == ((drawn.lat > 0) | (drawn.lon == 30))).all()
    assert (drawn.samples == 2).all()
    centres = {(lat, lon) for lat in drawn.lat.values for lon in drawn.lon.values}
    asked = Counter(one.point for one in server.billed + server.requests if one.point in centres)
    assert set(asked.values()) == {2} and len(asked) == CELLS


def end_batches(server):
    for one in server.batches.values():
        one["step"] = 1
