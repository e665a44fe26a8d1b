"""Fetching a model from the hub, and what a user is told before it starts."""

import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from blind_earth.errors import InputError, ModelError
from blind_earth.models.context import Signal
from blind_earth.models.local import machine
from blind_earth.models.local.files import ModelFiles
from tests.support.plain import Asked, Plain, close, identified
from tests.support.tiny import tiny_model


def test_a_download_is_reported_as_it_goes_and_takes_one_format(hub, llama):
    hub.files["pytorch_model.bin"] = b"the same weights"
    reports = []
    close(Asked.of("some/model").ask(report=reports.append), Plain(llama).logprobs())
    size = len(hub.files["model.safetensors"])
    sizes = [one.downloaded for one in reports if one.download_size == size]
    assert len(sizes) > 2
    assert sizes == sorted(sizes)
    assert sizes[-1] == size
    assert "pytorch_model.bin" not in hub.downloaded


def test_a_stop_ends_a_download_and_leaves_no_part_of_it(hub, tmp_path):
    asked, signal = Asked.of("some/model"), Signal()
    outcome = asked.ask(signal=signal, report=lambda _: signal.stop())
    assert (outcome.error, outcome.answers.answered.any()) == (None, False)
    assert not [*tmp_path.rglob("*.incomplete"), *tmp_path.rglob("*.safetensors")]
    assert asked.ask().answers.answered.all()


def test_plan_gives_the_download_and_the_free_disk_until_it_is_done(hub, cli):
    assert "is a download of 0.0 GB, and the disk of" in cli("plan", "hf:some/model").out
    assert "model.safetensors" not in hub.downloaded
    Asked.of("some/model").ask()
    assert "download" not in cli("plan", "hf:some/model").out


def test_a_download_that_cannot_fit_is_refused_before_it_starts(hub, cli, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**8))
    assert "0.1 GB free, so it cannot fit" in cli("plan", "hf:some/model").out
    with pytest.raises(InputError, match=r"cannot fit\. .* HF_HOME"):
        Asked.of("some/model").ask()
    assert "model.safetensors" not in hub.downloaded


def test_plan_works_without_the_local_extra(cli, monkeypatch):
    for name in ("torch", "transformers", "huggingface_hub"):
        monkeypatch.setitem(sys.modules, name, None)
    result = cli("plan", "hf:some/model")
    assert result.status == 0
    assert "[local]" in result.out


def test_a_repository_without_weights_says_so(hub):
    hub.files["model.gguf"] = hub.files.pop("model.safetensors")
    assert "GGUF file needs a server" in str(Asked.of("some/model").ask().error)


@pytest.mark.parametrize(
    ("flags", "cells", "dtype", "told"),
    [
        ("avx2 avx512_bf16", 10**9, None, True),
        ("avx2 avx512f", 10**9, None, False),
        ("avx2 avx512_bf16", 10, None, False),
        ("avx2 avx512_bf16", 10**9, "float32", False),
    ],
)
def test_bfloat16_is_suggested_for_a_long_run_where_it_helps(
    llama, tmp_path, monkeypatch, flags, cells, dtype, told
):
    (tmp_path / "cpuinfo").write_text(f"flags : {flags}\n")
    monkeypatch.setattr(machine, "CPU_INFO", tmp_path / "cpuinfo")
    model, method = identified(llama, dtype=dtype)
    assert any("--dtype bfloat16" in text for text in model.advise(method, None, cells)) == told


@pytest.mark.parametrize(("status", "message"), [(404, "has no"), (401, "HF_TOKEN")])
def test_an_unknown_repository_is_bad_input(hub, status, message):
    hub.status = status
    with pytest.raises(InputError, match=message):
        ModelFiles.named("some/model@nope", "config.json").resolve()


def test_offline_a_cached_model_works_and_another_is_an_outage(hub, llama, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    hub.status, cached = 500, tmp_path / "hub/models--some--model"
    with pytest.raises(ModelError, match="not in the cache") as outage:
        Asked.of("some/model")
    assert outage.value.transient

    shutil.copytree(llama, cached / "snapshots" / ("a" * 40))
    tiny_model(cached / "snapshots" / ("b" * 40), seed=1)
    (cached / "refs").mkdir(exist_ok=True)
    (cached / "refs/main").write_text("a" * 40)
    asked = Asked.of("some/model")
    assert asked.pins.revision == "a" * 40
    (cached / "refs/main").write_text("b" * 40)
    np.testing.assert_allclose(asked.ask().answers.logprobs, Plain(llama).logprobs(), atol=1e-4)
    assert Asked.of("some/model").pins.revision == "b" * 40
    assert Asked.of("some/model@" + "a" * 40).pins.revision == "a" * 40
