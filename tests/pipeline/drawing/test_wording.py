import pytest

from benchmarks.replay import Replay
from blind_earth import Experiment
from blind_earth.drawing.planning import make_plan
from blind_earth.ledger.ledger import Ledger


@pytest.mark.parametrize(
    ("question", "is_doubted"),
    [
        ({"prompt": "How high is this island? {coordinates}"}, True),
        ({"prompt": "{coordinates}", "system": "Say LAND or not."}, False),
        ({"prompt": "{coordinates}", "form": "completion"}, False),
        ({"prompt": "{coordinates}是陆地吗", "labels": "陆地,水"}, False),
        ({"prompt": "{coordinates}", "labels": "Hot,Mild,Cold"}, True),
        ({"prompt": "{coordinates}", "labels": [f"Zone {n}" for n in range(10, 40)]}, False),
        ({"prompt": "{coordinates}", "use": "continent-or-ocean", "form": "chat"}, False),
    ],
)
def test_a_prompt_that_names_no_label_is_doubted(tmp_path, question, is_doubted):
    experiment = Experiment(out=tmp_path, models="hf:x", questions=question)
    with Ledger(tmp_path / "answers.sqlite") as ledger:
        (one,) = make_plan(experiment, ledger, Replay().opener).maps
    assert ("names none of the labels" in str(one.doubts)) == is_doubted
