import pytest

from blind_earth.models.local import resident
from tests.support.tiny import tiny_model


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("tiny") / "llama")


@pytest.fixture(autouse=True)
def released():
    yield
    resident._resident = None
