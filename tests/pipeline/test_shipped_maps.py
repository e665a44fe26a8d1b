"""The maps in data/maps, and the experiments that draw them again."""

import pytest

from blind_earth.atlas.maps import Map
from blind_earth.drawing.planning import make_plan
from blind_earth.ledger.ledger import Ledger
from blind_earth.spec.experiment_file import load_experiment
from tests.support.programs import ROOT

FOLDER = ROOT / "data/maps"


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.tif")), ids=lambda path: path.stem)
def test_each_is_whole_says_that_it_is_old_and_has_its_experiment(path, tmp_path):
    (file,) = (one for one in FOLDER.glob("*.yaml") if path.name.startswith(one.stem))
    with Ledger(tmp_path / "none.sqlite") as ledger:
        plans = make_plan(load_experiment(file, {"out": tmp_path}), ledger).maps
    (plan,) = (one for one in plans if one.name == path.stem)
    shipped = Map.open(path)
    assert (shipped.tags.fingerprint, shipped.grid) == (plan.method.fingerprint, plan.grid)
    assert shipped.tags.cells["measured"] == plan.size and "earlier" in shipped.tags.note
