"""The batch tier, against a server that follows each API's life cycle."""

import pytest

from blind_earth.drawing import batching, submitting
from blind_earth.models.hosted.batch import api, openai
from tests.support.batch_server import BatchServer
from tests.support.batches import sure
from tests.support.hosted import KEY
from tests.support.server import StandIn


@pytest.fixture
def server(monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, KEY)
    for module, name in (
        (batching, "FIRST_POLL"),
        (batching, "LISTED_WITHIN"),
        (api, "FIRST_DELAY"),
        (openai, "FILE_POLL"),
        (submitting, "FIRST_PAUSE"),
        (submitting, "LONGEST_PAUSE"),
    ):
        monkeypatch.setattr(module, name, 0.001)
    with BatchServer(StandIn(sure, logprobs=False, n=False)) as server:
        yield server


@pytest.fixture
def batch(draw):
    def call(*flags, provider="openai", tier="batch", status=0):
        given = ["--step", 60] * ("--step" not in flags) + ["--name", "m"]
        given += ["--price", "1000,0"] * ("--price" not in flags)
        given += ["--mode", "sample", "--samples", 2] * ("--mode" not in flags) + [
            "--budget",
            500,
        ] * ("--budget" not in flags)
        done = draw(*given, "--tier", tier, *flags, models=[f"{provider}:m"])
        assert done.status == status, done.err
        return done

    return call
