"""Rasters, polygons and tables as the truth of each kind of answer."""

import re

import geopandas
import numpy as np
import pytest
import scipy.stats
import shapely
from affine import Affine
from sklearn.metrics import roc_auc_score

from blind_earth.analysis.compare import compare_maps
from blind_earth.analysis.layers import layers_of
from blind_earth.analysis.score import score_map
from blind_earth.analysis.truths import check_truth, truths_of
from blind_earth.analysis.writing import score_atlas
from blind_earth.atlas.map_files import write_windows
from blind_earth.atlas.maps import Map
from blind_earth.atlas.tags import Tags
from blind_earth.errors import InputError
from blind_earth.geography.samplers import read_classes, sampler_of
from blind_earth.grid import Grid
from blind_earth.kinds.choice.kind import answer_bands
from blind_earth.scoring.sites import Sites
from blind_earth.spec.experiment import AnalysisSettings
from blind_earth.spec.question import Question
from tests.support.truths import centres_of, places_at, raster_file

GRID = Grid.from_bbox(step=30)
CODES = np.random.default_rng(0).integers(1, 4, GRID.shape, "uint8")
NAMES = np.array(["", "Desert", "Forest", "Ice"])
CLASSES = "1=Desert,2=Forest,3=Ice"
TWO, THREE = Question(labels=("Desert", "Other")), Question(labels=("Forest", "Ice", "Desert"))
RAIN = Question(prompt="Rain at {coordinates}?", range=(0, 9000), unit="mm")
HEAT = Question(prompt="Heat at {coordinates}?", range=(0, 400), unit="K")


def guessed(question, grid=GRID, seed=0):
    kind = question.answer_kind
    noise = np.random.default_rng(seed).random((3, grid.size), "float32")
    bands = {kind.band_names[0]: noise[0]}
    if question is THREE:
        bands = answer_bands(kind.labels, noise / noise.sum(axis=0))
    return Map.of(f"map{seed}", grid, bands, Tags(kind="imported", title="A", **kind.tags))


def settings(path, column=None, classes=None, **more):
    return AnalysisSettings(truth=path, truth_column=column, truth_classes=classes, **more)


def scores(map_, given):
    """Less what names the truth, and what only polygons have."""
    row = score_map(map_, truths_of([map_], given)[0])
    own = re.compile("^(truth|notes)|_(coast|interior|open_water)$")
    return {key: value for key, value in row.items() if not own.search(key)}


def true_values(question, given, grid=GRID):
    return truths_of([guessed(question, grid)], given)[0].on(Sites.of(grid))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """One truth as a raster, as polygons and as a table."""
    folder, places = tmp_path_factory.mktemp("truths"), centres_of(GRID)
    lat, lon = places.lat / 1e6, places.lon / 1e6
    columns = {"code": CODES.ravel(), "biome": NAMES[CODES.ravel()], "dry": CODES.ravel() == 1}
    boxes = shapely.box(lon - 15, lat - 15, lon + 15, lat + 15)
    frame = geopandas.GeoDataFrame(columns, geometry=boxes, crs=4326)
    frame.to_file(folder / "a.gpkg")
    frame.set_geometry(shapely.points(lon, lat), crs=4326).to_file(folder / "a.geojson")
    frame.drop(columns="geometry").assign(lat=lat, lon=lon)[::-1].to_csv(folder / "a.csv")
    raster_file(folder / "a.tif", CODES, change=lambda file: file.set_band_unit(1, "millimetres"))
    raster_file(folder / "mask.tif", np.uint8(CODES == 1))
    raster_file(folder / "gaps.tif", CODES, nodata=3)
    return folder


@pytest.mark.parametrize("grid", [GRID, centres_of(GRID)], ids=["grid", "places"])
@pytest.mark.parametrize("question", [TWO, THREE, RAIN], ids=["two", "three", "number"])
def test_a_raster_polygons_and_points_give_the_same_scores(files, question, grid):
    column, classes = ("code", None) if question is RAIN else ("biome", CLASSES)
    map_ = guessed(question, grid)
    expected = scores(map_, settings(files / "a.gpkg", column))
    assert expected["verdict_shape"] and expected["unranked"] is None
    assert scores(map_, settings(files / "a.tif", None, classes)) == expected
    assert scores(map_, settings(files / "a.csv", column)) == expected
    assert scores(map_, settings(files / "a.geojson", "code", classes)) == expected


def test_projected_polygons_keep_their_numbers(files, tmp_path):
    frame = geopandas.read_file(files / "a.gpkg").assign(code=np.arange(GRID.size) + 0.125)
    frame[12:-12].to_crs(3857).to_file(path := tmp_path / "a.gpkg")
    found = true_values(RAIN, settings(path, "code"))
    np.testing.assert_array_equal(found, frame.code[12:-12].reindex(frame.index))


def test_a_mask_has_the_first_label_where_it_is_one(files):
    for given in (("mask.tif", None), ("a.csv", "dry"), ("a.gpkg", "dry")):
        found = true_values(TWO, settings(files / given[0], given[1]))
        assert np.array_equal(found, CODES.ravel() == 1)


@pytest.mark.parametrize(
    ("labels", "classes", "expected"),
    [
        ("Desert,Other", "1=Desert,3=desert", [1, 0, 1]),
        ("Other,Desert", "1=Desert", [0, 1, 1]),
        ("Desert,Forest", "1=Desert, 2.0 = Forest", [1, 0, np.nan]),
        ("Desert,Forest,Ice", "1=Desert,3=Ice", [1, 0, 3]),
        ("3,1", None, [0, np.nan, 1]),
    ],
)
def test_an_unlisted_value_is_the_other_of_two_labels_or_no_truth(files, labels, classes, expected):
    question = Question(labels=labels.split(","))
    map_ = Map.of("a", GRID, {}, Tags(kind="imported", title="A", labels=question.labels))
    truth = truths_of([map_], settings(files / "a.tif", None, classes))[0]
    np.testing.assert_array_equal(truth.on(Sites.of(GRID)), np.array(expected)[CODES.ravel() - 1])


def test_nodata_is_scored_for_no_kind(files):
    path, has_truth = files / "gaps.tif", CODES.ravel() != 3
    real, weights = CODES.ravel()[has_truth], GRID.weights.ravel()[has_truth]
    for question, classes in ((THREE, CLASSES), (RAIN, None), (TWO, "1=Desert")):
        map_, given = guessed(question), settings(path, None, classes)
        row = score_map(map_, truth := truths_of([map_], given)[0])
        assert f" {(~has_truth).sum()} " in row["notes"]
        error = next(one for one in layers_of(map_, truth) if one.name == "error")
        assert np.array_equal(~np.isnan(error.read().ravel()), has_truth)
    other = guessed(TWO, seed=1)
    ours, theirs = (
        roc_auc_score(real == 1, one.read().ravel()[has_truth], sample_weight=weights)
        for one in (map_, other)
    )
    assert (row["auc"], row["accuracy_coast"]) == (pytest.approx(ours), None)
    pair = compare_maps([map_, other], given).pairs[0]
    assert (pair["cells"], pair["auc_difference"]) == (GRID.size, pytest.approx(ours - theirs))
    map_ = guessed(RAIN, centres_of(GRID))
    expected = scipy.stats.spearmanr(map_.read()[has_truth], real).statistic
    assert scores(map_, settings(path))["rank_correlation"] == pytest.approx(expected)


@pytest.mark.parametrize("grid", [GRID, centres_of(GRID)], ids=["grid", "places"])
@pytest.mark.parametrize(("question", "classes"), [(TWO, "1=Desert"), (RAIN, None)])
def test_an_atlas_keeps_the_truth_with_its_gaps(atlas, files, question, classes, grid):
    map_ = guessed(question, grid)
    whole = [(range(grid.rows), map_.flat())]
    write_windows(atlas.map_path("a", grid), grid, map_.bands, whole, lambda: map_.tags)
    first = score_atlas(atlas, settings(files / "gaps.tif", None, classes))
    assert first[0]["truth"].endswith("gaps.tif")
    assert score_atlas(atlas, AnalysisSettings()) == first


def test_a_raster_scores_only_the_maps_that_it_fits(files):
    maps = [guessed(one) for one in (RAIN, Question(), HEAT)]
    found = [one.description for one in truths_of(maps, settings(files / "a.tif"))]
    assert found == ["a.tif", "Natural Earth 1:10m land, lakes as water", "no truth"]


def test_a_place_takes_the_row_of_its_position_and_name(tmp_path, caplog):
    rows = ["A;1;2;1.200,5", "B;1;2;7 mm", "C;3;4;8", "C;3;4;8", "D;5;6;n/a", "E;7;190;9"]
    (path := tmp_path / "a.csv").write_text("\n".join(["name;lat;lon;rain", *rows]))
    at = [(1, 2), (1, 2), (1, 2), (3, 4), (5, 6), (7, -170), (7, -170.001)]
    found = true_values(RAIN, settings(path, "rain"), places_at(*at, names=list("BAXYDEE")))
    np.testing.assert_array_equal(found, [7, 1200.5, np.nan, 8, np.nan, 9, np.nan])
    assert "rows that differ at the position of 1 site" in caplog.text


def test_a_change_to_the_band_or_the_classes_makes_another_truth(tmp_path):
    path = raster_file(tmp_path / "a.tif", [CODES, CODES])
    first, second = (sampler_of(path, band, "truth", "") for band in "12")
    each = [first, second, first.classified({"1": "A"}), first.classified({"2": "A"})]
    each.append(sampler_of(raster_file(path, [CODES + 1, CODES]), "1", "truth", ""))
    assert len({one.digest for one in each}) == 5


def test_a_truth_that_does_not_fit_is_refused_before_asking(files, tmp_path):
    afar = raster_file(tmp_path / "afar.tif", CODES, Affine(0.1, 0, 0, 0, -0.1, 0))
    (table := tmp_path / "a.csv").write_text("lat,lon,rain (in),snow\n15,15,3,\n1,1,1,1")
    raster = files / "a.tif"
    for question, given, message in [
        (RAIN, settings(afar), "no value at any site of 30° over the globe"),
        (RAIN, settings(table, "snow"), "a row at each very position"),
        (RAIN, settings(table, "rain (in)"), "is in 'in', and the question in 'mm'"),
        (HEAT, settings(raster), "is in 'millimetres', and the question in 'K'"),
        (
            RAIN,
            settings(files / "a.gpkg", "biome"),
            "holds 'Forest', which is no plain number in mm",
        ),
        (RAIN, settings(raster, None, CLASSES), "--truth-classes makes labels"),
        (RAIN, settings(table), "name the column"),
        (TWO, settings(raster), "holds numbers.*--truth-classes 1=Desert"),
        (THREE, settings(files / "mask.tif"), "holds numbers"),
        (THREE, settings(files / "a.csv", "code"), "holds numbers"),
        (TWO, settings(raster, None, "1=Dessert"), "No class of the truth.*Dessert"),
        (TWO, settings(raster, None, "7=Desert"), "No site has a value.*holds 1, 2, 3"),
        (TWO, settings(raster, None, CLASSES, majority=True), "--majority takes polygons"),
        (TWO, settings(None, None, CLASSES), "needs a file"),
    ]:
        with pytest.raises(InputError, match=message):
            check_truth(given, [question], [GRID])


def test_classes_are_read_as_they_were_written():
    random = np.random.default_rng(0)
    for _ in range(100):
        values = random.choice(["1", "-3", "0.5", "BWh", "200"], random.integers(1, 5), False)
        classes = {one: random.choice(["Korea, South", "Ice", "Zone 2", "Forêt"]) for one in values}
        comma, equals = random.choice([",", ", ", "; "]), random.choice(["=", " = "])
        assert read_classes(comma.join(map(equals.join, classes.items())), "") == classes
    for bad in ("Desert", "1=", "=A", "1,2=A", "1=A,2,3=B", "1=A 2=B", "1=A,1.0=B"):
        with pytest.raises(InputError, match="--truth-classes"):
            read_classes(bad, "--truth-classes")


def test_a_unit_that_is_not_known_gets_a_note(tmp_path):
    path = raster_file(tmp_path / "a.tif", CODES, change=lambda file: file.set_band_unit(1, "pts"))
    map_ = guessed(RAIN)
    assert "the unit 'pts'" in score_map(map_, truths_of([map_], settings(path))[0])["notes"]
