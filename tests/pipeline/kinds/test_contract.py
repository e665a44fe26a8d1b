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
from blind_earth.analysis.ranking import ranked
from blind_earth.analysis.score import score_map
from blind_earth.analysis.score_rows import blank_row, checked_row
from blind_earth.analysis.truths import usual_truth
from blind_earth.analysis.zone_scores import score_zones
from blind_earth.analysis.zones import Zones
from blind_earth.answers.records import Answers, Status
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map
from blind_earth.atlas.tags import Tags
from blind_earth.geography.place_files import places_named
from blind_earth.kinds.interface.comparer import Side, comparer_of
from blind_earth.kinds.interface.scorer import scorer_of
from blind_earth.kinds.registry import KINDS, all_tables, answer_kind, tables_of
from blind_earth.ledger.ledger import Ledger
from blind_earth.scoring.sites import Sites
from blind_earth.scoring.truth import Truth, TruthSource
from blind_earth.spec.method import Method
from blind_earth.spec.question import Question
from blind_earth.views.contents import Item
from blind_earth.views.definitions import PLAIN
from tests.support.geographer import WORLD
from tests.support.painted import COARSE
from tests.support.programs import ROOT

GAP = 7
"""The first sites are left unasked."""
TOWNS = places_named("towns:700")


def labelled(outcomes):
    def fill(found, kind, sites, skill, random):
        truth = np.eye(kind.width)[outcomes(sites.grid).ravel()]
        mixed = skill * truth + (1 - skill) * random.random(truth.shape) + 1e-3
        found.logprobs[:] = np.log(0.9 * mixed / mixed.sum(axis=1, keepdims=True))

    return fill


def numbers(found, kind, sites, skill, random):
    said = skill * usual_truth(kind).on(sites) + (1 - skill) * random.uniform(-6e3, 6e3, len(sites))
    found.values.update(enumerate(said[:, None] + [-8.0, 8.0]))


def positions(found, kind, sites, skill, random):
    true = np.array(list(sites.points))
    found.values.update(enumerate(skill * true + (1 - skill) * random.permutation(true)))


def continents_and_oceans(grid):
    truth = usual_truth(WORLD.answer_kind)
    return np.array([WORLD.labels.index(one) for one in truth.labels])[truth.on(Sites.of(grid)) - 1]


# A new kind adds a question that has a built-in truth, a reply, and how to mix truth and noise.
EXAMPLES = {
    "binary": (Question(), "Land", labelled(lambda grid: 1 - TruthSource.land().mask(grid))),
    "choice": (WORLD, WORLD.labels[0], labelled(continents_and_oceans)),
    "number": (Question(use="elevation"), "-4,200 m", numbers),
    "position": (Question(use="where"), "12.0° S, 77.0° W", positions),
}
CASES = [
    pytest.param((kind, grid), id=f"{kind.name} on {name}")
    for kind in KINDS
    for name, grid in (("a grid", COARSE), ("places", places_named("even:700")))
    if not kind.position_bands
] + [pytest.param((kind, TOWNS), id=kind.name) for kind in KINDS if kind.position_bands]


@pytest.fixture(params=CASES)
def case(request):
    return request.param


@pytest.fixture
def question(case):
    question = EXAMPLES[case[0].name][0]
    assert type(question.answer_kind) is case[0]
    return question


@pytest.fixture
def kind(question):
    return question.answer_kind


@pytest.fixture
def sites(case):
    return Sites.of(case[1])


def answers(kind, sites, skill=1.0):
    """The truth under noise, as a local model gives it."""
    found = Answers.unasked(sites.points, kind.width)
    found.logprobs[:] = math.log(0.9)
    EXAMPLES[kind.name][2](found, kind, sites, skill, np.random.default_rng(0))
    found.status[GAP:], found.logprobs[:GAP] = Status.MEASURED, np.nan
    for at in range(GAP):
        found.values.pop(at, None)
    return found


def map_of(kind, sites, skill=1.0):
    tags = Tags(kind="drawn", title="A", **kind.tags)
    assert tags.answer_kind == kind
    return Map.of("a", sites.grid, kind.bands(answers(kind, sites, skill)), tags)


def merit(row):
    ranking = tables_of(row).measures(row)[0]
    return ranking.merit(row[ranking.key])


def test_each_outcome_is_read_and_anything_else_is_none(kind):
    assert kind.read_text(EXAMPLES[kind.name][1]) == 0
    assert [kind.read_text(label) for label in kind.labels] == list(range(len(kind.labels)))
    assert {kind.read_text(text) for text in ("", "I cannot say.")} == {kind.width}


def test_bands_hold_no_value_where_there_is_no_answer(kind, sites):
    bands = kind.bands(answers(kind, sites))
    assert bands.keys() == set(kind.band_names) >= {"answer_mass", "samples", "status"}
    for band in {kind.band_names[0], *kind.value_bands, *kind.inferable_bands}:
        assert np.array_equal(np.isnan(bands[band]), np.arange(len(sites)) < GAP)
    assert bands["answer_mass"][GAP:] == pytest.approx(0.9)
    with pytest.raises(InputError):
        kind.from_values("a", {band: bands[band] + np.inf for band in kind.value_bands})


def test_the_ledger_gives_back_what_makes_the_same_map(question, kind, sites, tmp_path):
    given = answers(kind, sites, 0.5)
    with Ledger(tmp_path / "answers.sqlite", write=True) as ledger:
        method = ledger.enter(Method(model="hf:a/b", question=question)).id
        ledger.store(method, given)
        stored = kind.bands(ledger.read(method, given.points))
    for band, values in kind.bands(given).items():
        assert stored[band] == pytest.approx(values, abs=1e-3, rel=1e-6, nan_ok=True)


def test_the_order_of_the_answers_changes_no_score(kind, sites):
    one, other = map_of(kind, sites, 0.3), answer_kind(kind.labels[::-1]) if kind.labels else kind
    turned = one.aligned_to(other)
    assert turned.answer_kind == other and other.answer_set == kind.answer_set
    assert turned.aligned_to(kind).read() == pytest.approx(one.read(), abs=1e-6, nan_ok=True)
    ours, theirs = (score_map(map_, usual_truth(map_.answer_kind)) for map_ in (one, turned))
    for measure in tables_of(ours).measures(ours):
        assert theirs[measure.key] == pytest.approx(ours[measure.key])
    assert (ours["subject"], ours["truth_id"]) == (theirs["subject"], theirs["truth_id"])


def test_refining_is_sure_only_where_the_corners_agree(kind, sites):
    bands = kind.bands(answers(kind, sites))
    estimates = np.stack([bands[band][GAP:] for band in kind.inferable_bands])
    other = np.roll(estimates, 100, axis=1)
    other[:, 0] = estimates[:, 0]
    agree = kind.agree(estimates, other)
    sure = kind.is_sure(np.minimum(estimates, other), np.maximum(estimates, other))
    assert np.array_equal(sure, agree) and 0 < agree.mean() < 1
    distance = kind.distance(estimates, other)
    assert distance[agree].max() < distance[~agree].min() > kind.negligible
    again = kind.inferred_bands(estimates, sampled=False)
    assert again[kind.band_names[0]] == pytest.approx(bands[kind.band_names[0]][GAP:])


def test_knowing_more_ranks_higher_and_a_row_can_be_stored_and_shown(kind, sites):
    truth = usual_truth(kind)
    perfect, guessing = rows = [score_map(map_of(kind, sites, skill), truth) for skill in (1, 0)]
    tables = tables_of(perfect)
    ranking = tables.measures(perfect)[0]
    assert perfect[ranking.key] == pytest.approx(int(not ranking.lower_is_better), abs=1e-3)
    assert [row["rank"] for row in ranked(rows)] == [1, 2] and ranked(rows[::-1])[0][
        "verdict_shape"
    ] == perfect["verdict_shape"]
    assert perfect["verdict_shape"] == "above the baselines"
    assert guessing["verdict_shape"].startswith("no better than")
    assert perfect.keys() == blank_row().keys()
    assert checked_row(json.loads(json.dumps(perfect, allow_nan=False))) == perfect
    for baseline in tables.baselines(perfect).values():
        assert ranking.merit(baseline[ranking.key]) < merit(perfect) - 0.1
    for table in tables.details(rows):
        assert {len(line) for line in table.lines} <= {len(table.header)}


def test_any_choice_of_sites_is_scored_by_itself(kind, sites):
    north, bands = sites.points.lat > 0, kind.bands(answers(kind, sites))
    wrong = kind.bands(answers(kind, sites, 0))
    mixed = {band: np.where(north, bands[band], wrong[band]) for band in bands}
    north_row, south_row = (
        scorer_of(kind).score(
            {band: values[half] for band, values in mixed.items()},
            usual_truth(kind),
            sites[half],
            1,
        )
        for half in (north, ~north)
    )
    tables, whole = all_tables()[kind.name], score_map(map_of(kind, sites), usual_truth(kind))
    ranking = tables.measures(whole)[0]
    assert ranking.merit(north_row[ranking.key]) == pytest.approx(merit(whole), abs=1e-3)
    assert ranking.merit(south_row[ranking.key]) < merit(whole) - 0.3


def test_zones_add_up_to_the_whole_map(kind, sites):
    one, truth = map_of(kind, sites, 0.4), usual_truth(kind)
    whole, east = score_map(one, truth), (sites.points.lon > 0).reshape(sites.grid.shape)
    (row,) = score_zones(one, truth, whole, Zones("", ["all"], lambda *_: 1 + 0 * east))
    measures = tables_of(whole).zone_measures(whole)
    assert row["cells"] == whole["answered"]
    for key in (measure.key for measure in measures):
        assert row[f"{key}_low"] <= row[key] == pytest.approx(whole[key], abs=1e-5)
    halves = score_zones(one, truth, whole, Zones("", ["west", "east"], lambda *_: 1 + east))
    low, high = sorted(half[measures[0].key] for half in halves)
    assert low < row[measures[0].key] < high


@pytest.mark.parametrize("case", CASES[:4:2], indirect=True)
def test_the_debiased_outcomes_are_those_of_the_debiased_score(kind, sites):
    one, truth = map_of(kind, sites, 0.2), usual_truth(kind)
    (layer,) = (layer for layer in layers_of(one, truth) if layer.name == "outcomes")
    right = [value for value, name in layer.tags.legend.classes.items() if "found" in name] or [1]
    is_right = np.isin(layer.read("debiased_outcomes").ravel(), right)[GAP:]
    share, row = np.average(is_right, weights=sites.weights[GAP:]), score_map(one, truth)
    assert abs(share - row["accuracy_debiased"]) < 0.01 < abs(share - row["accuracy"])


@pytest.mark.parametrize("case", CASES[:-1], indirect=True)
def test_without_a_truth_there_is_no_score_and_no_error_layer(kind, sites):
    one, missing = map_of(kind, sites), Truth.missing(kind.labels)
    row = score_map(one, missing)
    assert row["unranked"] and "--truth" in row["notes"]
    assert {row[measure.key] for measure in tables_of(row).measures(row)} == {None}
    assert "error" not in [layer.name for layer in layers_of(one, missing)]


def test_layers_have_colours_and_a_perfect_map_has_no_error(kind, sites):
    truth = usual_truth(kind)
    layers = {one.name: one for one in layers_of(map_of(kind, sites), truth)}
    assert {"error"} <= layers.keys() <= PER_MAP_ROLES.keys()
    assert np.nanmax(abs(layers["error"].read())) < 0.02
    truths = truth_layers(truth, kind, sites.grid)
    assert truths[0].name == "truth" and {one.name for one in truths} <= set(
        scorer_of(kind).truth_roles
    )
    for one in (map_of(kind, sites), *layers.values(), *truths):
        surface, scale = PLAIN.read(Item.of(one))
        assert np.array_equal(scale.paint(surface.values)[..., 3] == 255, ~np.isnan(one.read()))


def test_a_map_equals_itself_and_leads_a_worse_one(kind, sites):
    truth, comparer = usual_truth(kind), comparer_of(kind)
    good, bad = (Side(map_of(kind, sites, skill).flat(), truth.on(sites)) for skill in (1, 0))
    same, unlike, _ = comparer.pairs([good, good, bad], truth, sites)
    assert [same[key] for key in comparer.similarities] == pytest.approx(
        [1] * len(comparer.similarities)
    )
    for key in comparer.leads:
        assert same[f"{key}_difference"] == 0
        for end in ("low", "high"):
            assert comparer.lead(key).merit(unlike[f"{key}_difference_{end}"]) > 0
    assert not comparer.difference(good.bands, good.bands, "ab").values[GAP:].any()
    _, disagreement = comparer.consensus([good.bands] * 3, sites)
    assert disagreement.values[GAP:] == pytest.approx(0, abs=1e-3)
    assert np.isnan(disagreement.values[:GAP]).all()


def test_a_file_a_dataset_and_a_table_hold_the_same_map(kind, sites, tmp_path):
    one = map_of(kind, sites, 0.3)
    one.copy(path := Atlas(tmp_path).map_path("a", sites.grid), one.tags)
    of_file, of_dataset = (blind_earth.score(it) for it in (path, blind_earth.open_map(path)))
    ranking = tables_of(of_file).measures(of_file)[0].key
    assert of_file[ranking] == pytest.approx(of_dataset[ranking]) and not math.isnan(
        of_file[ranking]
    )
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
