import threading

import pytest

from blind_earth.models.local import memory, resident
from tests.support.hub import Hub
from tests.support.tiny import tiny_model


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("tiny") / "llama")


@pytest.fixture(autouse=True)
def released():
    yield
    resident._resident = None


@pytest.fixture
def large(monkeypatch):
    """Every model counts as too large to keep, and has matrices of several blocks."""
    monkeypatch.setattr(memory, "SMALL_PARAMETERS", 0)
    monkeypatch.setattr("blind_earth.models.local.weights.products.BLOCK_ROWS", 20)


@pytest.fixture
def hub(tmp_path, monkeypatch, llama):
    """An empty cache, and a hub on loopback."""
    from huggingface_hub import constants

    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.hold(llama)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", 50_000)
        yield server
        server.shutdown()
