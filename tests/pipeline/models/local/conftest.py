import pytest

from blind_earth.models.local import memory, resident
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
