"""What the rest of the pipeline counts on, of every kind of answer."""

import ast
import json
import math
import re
import subprocess
import sys

import numpy as np
import pytest

import blind_earth
from blind_earth import InputError
from blind_earth.analysis.layers import PER_MAP_ROLES, layers_of, truth_layers
from blind_earth.analysis.score import score_map
from blind_earth.analysis.score_rows import blank_row, checked_row
from blind_earth.analysis.truths import usual_truth
from blind_earth.answers.records import Answers, Status
from blind_earth.atlas.geotiff import write_raster
from blind_earth.atlas.maps import Map
from blind_earth.atlas.tags import Tags
from blind_earth.kinds.interface.comparer import Side, comparer_of
from blind_earth.kinds.interface.scorer import scorer_of
from blind_earth.kinds.registry import KINDS, answer_kind, tables_of
from blind_earth.ledger.ledger import Ledger
from blind_earth.scoring.sites import Sites
from blind_earth.scoring.truth import Truth, TruthSource
from blind_earth.spec.method import Method
from blind_earth.spec.question import Question
from blind_earth.views.colours import Scale
from tests.support.geographer import WORLD, true_places
from tests.support.painted import COARSE
from tests.support.programs import ROOT

SITES = Sites.of(COARSE)
GAP = 7
"""The first sites are left unasked."""

# A new kind adds a question that Natural Earth answers, and each site's true outcome.
EXAMPLES = {
    "binary": (Question(), lambda: 1 - TruthSource.land().mask(COARSE).ravel()),
    "choice": (WORLD, lambda: true_places(WORLD).ravel()),
}


@pytest.fixture(params=KINDS, ids=lambda kind: kind.name)
def question(request):
    question = EXAMPLES[request.param.name][0]
    assert type(question.answer_kind) is request.param
    return question


@pytest.fixture
def kind(question):
    return question.answer_kind


def answers(kind, skill=1.0, seed=0):
    """The truth under noise, as logprobs."""
    truth = np.eye(kind.width)[EXAMPLES[kind.name][1]()]
    mixed = skill * truth + (1 - skill) * np.random.default_rng(seed).random(truth.shape) + 1e-3
    found = Answers.unasked(SITES.points, kind.width)
    found.status[GAP:] = Status.MEASURED
    found.logprobs[GAP:] = np.log(0.9 * mixed / mixed.sum(axis=1, keepdims=True))[GAP:]
    return found


def map_of(kind, *arguments):
    tags = Tags(kind="drawn", title="A", labels=kind.labels)
    return Map.of("a", COARSE, kind.bands(answers(kind, *arguments)), tags)


def test_each_outcome_is_read_and_anything_else_is_none(kind):
    assert [kind.read_text(label) for label in kind.labels] == list(range(kind.width))
    assert {kind.read_text(text) for text in ("", "I cannot say.")} == {kind.width}


def test_bands_hold_no_value_where_there_is_no_answer(kind):
    bands = kind.bands(answers(kind))
    assert bands.keys() == set(kind.band_names) >= {"answer_mass", "samples", "status"}
    for band in {kind.band_names[0], *kind.value_bands, *kind.inferable_bands}:
        assert np.array_equal(np.isnan(bands[band]), np.arange(len(SITES)) < GAP)
    assert bands["answer_mass"][GAP:] == pytest.approx(0.9)
    with pytest.raises(InputError):
        kind.from_values("a", {band: bands[band] * 1e9 for band in kind.value_bands})


def test_the_ledger_gives_back_what_makes_the_same_map(question, kind, tmp_path):
    given = answers(kind, 0.5)
    with Ledger(tmp_path / "answers.sqlite", write=True) as ledger:
        method = ledger.enter(Method(model="hf:a/b", question=question)).id
        ledger.store(method, given)
        stored = kind.bands(ledger.read(method, given.points))
    for band, values in kind.bands(given).items():
        assert stored[band] == pytest.approx(values, abs=1e-3, nan_ok=True)


def test_the_order_of_the_answers_changes_no_score(kind):
    one, other = map_of(kind, 0.3), answer_kind(kind.labels[::-1])
    turned = one.aligned_to(other)
    assert turned.answer_kind == other and other.answer_set == kind.answer_set
    assert turned.aligned_to(kind).read() == pytest.approx(one.read(), abs=1e-6, nan_ok=True)
    ours, theirs = (score_map(map_, usual_truth(map_.answer_kind)) for map_ in (one, turned))
    for measure in tables_of(ours).measures(ours):
        assert theirs[measure.key] == pytest.approx(ours[measure.key])
    assert (ours["subject"], ours["truth_id"]) == (theirs["subject"], theirs["truth_id"])


def test_refining_is_sure_only_where_the_corners_agree(kind):
    bands = kind.bands(answers(kind))
    estimates = np.stack([bands[band][GAP:] for band in kind.inferable_bands])
    other = np.roll(estimates, 100, axis=1)
    agree = kind.agree(estimates, other)
    sure = kind.is_sure(np.minimum(estimates, other), np.maximum(estimates, other))
    assert np.array_equal(sure, agree) and 0 < agree.mean() < 1
    assert np.array_equal(kind.distance(estimates, other) < 0.01, agree)
    again = kind.inferred_bands(estimates, sampled=False)
    assert again[kind.band_names[0]] == pytest.approx(bands[kind.band_names[0]][GAP:])


def test_knowing_more_ranks_higher_and_a_row_can_be_stored_and_shown(kind):
    truth = usual_truth(kind)
    perfect, guessing = rows = [score_map(map_of(kind, skill), truth) for skill in (1, 0)]
    tables = tables_of(perfect)
    ranking = tables.measures(perfect)[0]
    assert perfect[ranking.key] == pytest.approx(1) and guessing[ranking.key] < 0.6
    assert perfect["verdict_shape"] == "above the baselines"
    assert guessing["verdict_shape"].startswith("no better than")
    assert perfect.keys() == blank_row().keys()
    assert checked_row(json.loads(json.dumps(perfect, allow_nan=False))) == perfect
    for baseline in tables.baselines(perfect).values():
        assert 0 < baseline[ranking.key] < 1
    for table in tables.details(rows):
        assert {len(line) for line in table.lines} == {len(table.header)}


def test_any_choice_of_sites_is_scored_by_itself(kind):
    north, bands = SITES.points.lat > 0, kind.bands(answers(kind))
    wrong = kind.bands(answers(kind, 0))
    mixed = {band: np.where(north, bands[band], wrong[band]) for band in bands}
    north_row, south_row = (
        scorer_of(kind).score(
            {band: values[half] for band, values in mixed.items()},
            usual_truth(kind),
            SITES[half],
            1,
        )
        for half in (north, ~north)
    )
    assert north_row["accuracy"] == 1 and south_row["accuracy"] < 0.7


def test_without_a_truth_there_is_no_score_and_no_error_layer(kind):
    one, missing = map_of(kind), Truth.missing(kind.labels)
    row = score_map(one, missing)
    assert row["unranked"] and "--truth" in row["notes"]
    assert {row[measure.key] for measure in tables_of(row).measures(row)} == {None}
    assert "error" not in [layer.name for layer in layers_of(one, missing)]


def test_layers_have_colours_and_a_perfect_map_has_no_error(kind):
    truth = usual_truth(kind)
    layers = {one.name: one for one in layers_of(map_of(kind), truth)}
    assert {"error", "outcomes", "debiased"} <= layers.keys() <= PER_MAP_ROLES.keys()
    assert np.nanmax(abs(layers["error"].read())) < 0.02
    truths = truth_layers(truth, kind, COARSE)
    assert tuple(one.name for one in truths) == scorer_of(kind).truth_roles
    for one in (map_of(kind), *layers.values(), *truths):
        opaque = Scale.of(one.tags).paint(one.read())[..., 3] == 255
        assert np.array_equal(opaque, ~np.isnan(one.read()))


def test_a_map_equals_itself_and_leads_a_worse_one(kind):
    truth, comparer = usual_truth(kind), comparer_of(kind)
    good, bad = (Side(map_of(kind, skill).flat(), truth.on(SITES)) for skill in (1, 0))
    same, unlike, _ = comparer.pairs([good, good, bad], truth, SITES)
    assert [same[key] for key in comparer.similarities] == pytest.approx(
        [1] * len(comparer.similarities)
    )
    for key in comparer.leads:
        assert same[f"{key}_difference"] == 0 < unlike[f"{key}_difference_low"]
    assert not comparer.difference(good.bands, good.bands, "ab").values[GAP:].any()
    _, disagreement = comparer.consensus([good.bands] * 3, SITES)
    assert disagreement.values[GAP:] == pytest.approx(0, abs=1e-6)
    assert np.isnan(disagreement.values[:GAP]).all()


def test_a_file_a_dataset_and_a_table_hold_the_same_map(kind, tmp_path):
    one, path = map_of(kind, 0.3), tmp_path / "a.tif"
    write_raster(path, COARSE, {band: one.read(band) for band in kind.band_names}, one.tags)
    of_file, of_dataset = (blind_earth.score(it) for it in (path, blind_earth.open_map(path)))
    ranking = tables_of(of_file).measures(of_file)[0].key
    assert of_file[ranking] == of_dataset[ranking] and not math.isnan(of_file[ranking])
    column = blind_earth.to_table(path)[kind.band_names[0]].to_numpy()
    assert column == pytest.approx(one.read().ravel(), nan_ok=True)


def test_a_worker_imports_no_scoring():
    heavy = "{'scipy', 'shapely', 'pandas', 'rasterio'}"
    code = f"import sys, blind_earth.kinds.registry; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_only_the_kinds_count_labels():
    sources = [*ROOT.glob("pipeline/**/*.py"), *ROOT.glob("flows/**/*.py")]
    counting = [
        f"{path.name}: {ast.unparse(node)}"
        for path in sources
        if "kinds" not in path.parts
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Compare)
        and re.fullmatch(r"len\(.*labels.*\) (==|!=|>) 2", ast.unparse(node))
    ]
    assert sources and not counting
