import json

import numpy as np
import pytest

from blind_earth.analysis.writing import score_atlas, write_sweep, write_sweep_table
from blind_earth.atlas.maps import Map
from blind_earth.spec.experiment import AnalysisSettings
from blind_earth.spec.question import Question
from blind_earth_flows.cli.comparison_tables import print_sweeps
from tests.support.painted import noise, paint_map


def sweep(atlas, name, *wordings):
    paths = [paint_map(atlas, f"{name}-{at}", one).path for at, one in enumerate(wordings)]
    return write_sweep(atlas, name.title(), name, paths, score_atlas(atlas, AnalysisSettings()))


def test_mean_and_spread_whichever_label_comes_first(atlas, capsys):
    one, other = noise(seed=1), noise(seed=2)
    other[0] = np.nan
    paths = [
        paint_map(atlas, "turned", 1 - other, question=Question(labels="Water,Land")).path,
        paint_map(atlas, "plain", one).path,
        paint_map(atlas, "unasked", one * np.nan).path,
    ]
    row = write_sweep(atlas, "Model", "model", paths, None)
    mean, spread = (Map.open(path) for path in atlas.layer_paths())
    assert (mean.tags.role, spread.tags.role) == ("sweep_mean", "sweep_spread")
    assert mean.tags.labels == ("Land", "Water") and mean.tags.of == ("turned", "plain")
    assert mean.read() == pytest.approx((one + other) / 2, abs=1e-6, nan_ok=True)
    assert spread.read() == pytest.approx(np.abs(one - other), abs=1e-6, nan_ok=True)
    assert row["mean_spread"] == pytest.approx(1 / 3, abs=0.03)
    assert row["changed_share"] == pytest.approx(1 / 2, abs=0.05)
    assert (row["wordings"], row["accuracy_mean"]) == (2, None)
    print_sweeps([row], atlas)
    assert "--score" in capsys.readouterr().out


def test_gaps_between_models_against_gaps_between_wordings(atlas, earth, guess, capsys):
    half = np.where(noise() < 0.5, 1 - earth, np.nan)
    rows = [
        sweep(atlas, "weak", guess(0), guess(0.2)),
        sweep(atlas, "strong", earth, guess(0.48), half),
        sweep(atlas, "middling", guess(0.1), guess(0.15)),
    ]
    strong = rows[1]
    assert (strong["scored"], strong["accuracy_max"], strong["accuracy_best"]) == (2, 1, "strong-0")
    assert 0 < strong["accuracy_range"] == 1 - strong["accuracy_min"] < 0.06
    print_sweeps(rows, atlas)
    clear, unclear = (line for line in capsys.readouterr().out.split("\n") if "Accuracy:" in line)
    assert "Strong leads Middling" in clear and "is larger than" in clear
    assert "Middling leads Weak" in unclear and "is no larger than" in unclear


def test_a_sweep_stopped_after_one_wording(atlas, earth, capsys):
    row = sweep(atlas, "a", earth, earth * np.nan)
    assert (row["wordings"], row["mean_spread"], row["accuracy_range"]) == (1, None, None)
    assert not list(atlas.analysis.glob("sweep-*"))
    print_sweeps([row], atlas)
    assert "a-1 has no answers" in capsys.readouterr().out


def test_other_sweeps_stay_until_their_maps_change(atlas, guess):
    write_sweep_table(atlas, [sweep(atlas, name, guess(0), guess(0.1)) for name in ("a", "b")])
    paint_map(atlas, "b-0", guess(0.3))
    write_sweep_table(atlas, [sweep(atlas, "c", guess(0), guess(0.1))])
    rows = json.loads((atlas.analysis / "sweeps.json").read_text())
    assert [row["name"] for row in rows] == ["c", "a"]
    assert "c-0; c-1" in (atlas.analysis / "sweeps.csv").read_text()


def test_scoring_drops_a_sweep_whose_maps_have_changed(atlas, guess):
    write_sweep_table(atlas, [sweep(atlas, name, guess(0), guess(0.2)) for name in "ab"])
    paint_map(atlas, "a-0", guess(0.3))
    score_atlas(atlas, AnalysisSettings())
    assert [row["name"] for row in json.loads((atlas.analysis / "sweeps.json").read_text())] == [
        "b"
    ]
