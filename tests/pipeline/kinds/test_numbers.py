"""Maps of numbers: their bands, and their scores against scipy and known figures."""

import numpy as np
import pytest
from scipy import stats

from blind_earth import InputError
from blind_earth.analysis.score import score_map
from blind_earth.analysis.truths import usual_truth
from blind_earth.answers.records import Answer, Answers, Status
from blind_earth.atlas.maps import Map
from blind_earth.atlas.tags import Tags
from blind_earth.geography.place_files import places_named
from blind_earth.grid import Grid, Points
from blind_earth.scoring.sites import Sites
from blind_earth.scoring.truth import Truth
from blind_earth.spec.experiment import Experiment
from blind_earth.spec.method import Method
from blind_earth.spec.question import Question

ELEVATION = Question(use="elevation").answer_kind
PEOPLE = {"prompt": "How many live at {coordinates}?", "range": "1,4e7"}
PLACES = places_named("even:300")


def sampled(kind, *values, none=0):
    answer = Answer(Status.MEASURED, counts=(len(values), none), values=values)
    bands = kind.bands(Answers.gather(Points.from_degrees(0, 0), 1, [answer]))
    return {name: one[0] for name, one in bands.items()}


def scored(kind, real, grid=PLACES, **bands):
    # Truths of one key share their values.
    truth = Truth(
        f"own-{hash(real.tobytes())}", (), "a", {"truth": lambda _: real.reshape(grid.shape)}
    )
    return score_map(Map.of("a", grid, bands, Tags(kind="drawn", title="A", **kind.tags)), truth)


def test_samples_make_the_bands_in_their_documented_order():
    assert sampled(ELEVATION, 100, 400, 300, 200, none=1) == {
        "mean": 250,
        "spread": pytest.approx(np.std([100, 200, 300, 400])),
        "answer_mass": 0.8,
        "samples": 4,
        "status": 1,
        "q10": 100,
        "median": 250,
        "q90": 400,
    }
    assert " ".join(ELEVATION.band_names) == "mean spread answer_mass samples status q10 median q90"


def test_one_sample_claims_no_certainty_and_an_outvoted_one_is_no_answer():
    alone = sampled(ELEVATION, 7)
    assert alone["mean"] == 7 and np.isnan([alone["spread"], alone["q10"], alone["q90"]]).all()
    outvoted = sampled(ELEVATION, 7, none=3)
    assert np.isnan(outvoted["mean"]) and outvoted["status"] == Status.NEITHER


def test_log_takes_the_geometric_mean_and_asks_nothing_anew():
    plain, log = Question(**PEOPLE), Question(**PEOPLE, log=True)
    assert sampled(log.answer_kind, 10, 1000)["mean"] == pytest.approx(100)
    assert (
        Method(model="a:b", question=plain).fingerprint
        == Method(model="a:b", question=log).fingerprint
    )


def test_scores_agree_with_scipy():
    random = np.random.default_rng(1)
    real = random.normal(0, 2000, PLACES.size).round(-2)
    said = (0.4 * real + random.normal(300, 900, PLACES.size)).round(3)
    row = scored(ELEVATION, real, mean=said, q10=said - 1000, q90=said + 1000)
    matched = np.sort(real)[stats.rankdata(said).astype(int) - 1]
    bands = Sites.of(PLACES).rows
    by_latitude = np.array([np.median(real[bands == band]) for band in bands])
    expected = {
        "rank_correlation": stats.spearmanr(said, real).statistic,
        "mae": abs(said - real).mean(),
        "rmse": np.sqrt(((said - real) ** 2).mean()),
        "bias": (said - real).mean(),
        "mae_debiased": abs(matched - real).mean(),
        "within_q10_q90": (abs(said - real) <= 1000).mean(),
        "baseline_constant_mae": abs(np.median(real) - real).mean(),
        "baseline_latitude_mae": abs(by_latitude - real).mean(),
        "baseline_latitude_rank_correlation": stats.spearmanr(by_latitude, real).statistic,
    }
    assert {key: row[key] for key in expected} == pytest.approx(expected)
    for key in list(expected)[:6]:
        assert row[f"{key}_low"] < row[key] < row[f"{key}_high"]


def test_cells_count_by_their_area_and_gaps_in_the_truth_do_not_count():
    grid = Grid.from_bbox((0, 0, 60, 90), 30)
    real = np.array([0, 0, 0, 0, 0, np.nan])
    row = scored(ELEVATION, real, grid, mean=np.array([100.0, 100, 0, 0, 0, 9000]))
    north = 2 * (1 - np.sin(np.pi / 3))
    assert row["mae"] == pytest.approx(100 * north / 1.5)
    assert "no value at 1 cell" in row["notes"]


def test_log_scores_are_in_powers_of_ten():
    real = 10 ** np.random.default_rng(2).uniform(1, 6, PLACES.size)
    row = scored(Question(**PEOPLE, log=True).answer_kind, real, mean=real * 10)
    assert (row["mae"], row["bias"], row["mae_debiased"]) == pytest.approx((1, 1, 0))
    assert (row["unit"], row["verdict_lean"]) == ("powers of ten", "10.0 times too high")


def test_the_baselines_of_elevation_and_the_verdicts_against_them():
    grid, truth = Grid.from_bbox(), usual_truth(ELEVATION)
    real = truth.on(Sites.of(grid)).reshape(grid.shape)

    def row_of(said):
        tags = Tags(kind="drawn", title="A", **ELEVATION.tags)
        return score_map(Map.of("a", grid, {"mean": said}, tags), truth)

    flat = row_of(np.full(grid.shape, 500.0))
    assert (round(flat["baseline_constant_mae"]), round(flat["baseline_latitude_mae"])) == (
        2183,
        1727,
    )
    assert flat["rank_correlation"] is None and flat["verdict_shape"] == "no better than chance"
    assert flat["verdict_lean"].endswith("m too high, further off than a constant")
    banded = row_of(np.median(real, axis=1, keepdims=True) + 0 * real)
    assert banded["verdict_shape"] == "no better than latitude alone"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"range": "0,10"}, "usual prompt asks for Land or Water"),
        (PEOPLE | {"range": "5"}, "is not 2 numbers"),
        (PEOPLE | {"range": "10,0"}, "does not rise"),
        (PEOPLE | {"range": "0,nan"}, "finite"),
        (PEOPLE | {"range": "0,10", "log": True}, "has no logarithm"),
        (PEOPLE | {"labels": "A,B"}, "both labels and a range"),
        ({"use": "elevation", "labels": "A,B"}, "both labels and a range"),
        ({"unit": "mm"}, "Give their range too"),
        (PEOPLE | {"form": "completion"}, "each with lat, lon and value"),
        (PEOPLE | {"examples": [{"lat": 0, "lon": 0, "value": 0}]}, "the value 0"),
        (PEOPLE | {"examples": [{"lat": 0, "lon": 0, "label": "5"}]}, "has no value"),
        ({"prompt": "Where is {place}, {coordinates}?", "position": True}, "give the answer away"),
    ],
)
def test_bad_questions_are_refused(fields, message):
    with pytest.raises(InputError, match=message):
        Experiment(questions=[fields], grid={"points": "towns:5"})
