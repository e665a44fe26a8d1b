import pytest

from blind_earth.atlas.folder import Atlas


@pytest.fixture
def atlas(tmp_path):
    return Atlas(tmp_path / "atlas")
