"""Scores by zone: which site lies where, the figures, and the rows that an atlas keeps."""

import csv
import io
import json
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely

import blind_earth
from blind_earth.analysis.layers import layers_of
from blind_earth.analysis.score import score_map
from blind_earth.analysis.truths import usual_truth
from blind_earth.analysis.writing import score_atlas
from blind_earth.analysis.zone_rows import stored_zones
from blind_earth.analysis.zones import Zoning
from blind_earth.atlas.folder import Atlas
from blind_earth.commands import analyse
from blind_earth.errors import InputError
from blind_earth.geography.natural_earth import country_middles
from blind_earth.geography.place_files import places_named
from blind_earth.geography.regions import region_named
from blind_earth.grid import Grid
from blind_earth.scoring.bootstrap import TAIL, Bootstrap
from blind_earth.scoring.sites import Sites
from blind_earth.scoring.truth import TruthSource
from blind_earth.spec.experiment import AnalysisSettings
from blind_earth.views.definitions import PLAIN
from blind_earth.views.gallery.tables import zone_tables
from blind_earth.views.selection import Selection
from blind_earth.views.zones import ZoneScores
from tests.support.painted import COARSE, HOSTILE, noise, paint_map
from tests.support.truths import places_at, raster_file

GLOBE = [Sites.of(COARSE)]


def named(grid, by, column=None, bins=None):
    zones = Zoning.of(by, column, bins).zones([Sites.of(grid)])
    return np.array(["", *zones.names])[zones.find(grid, TruthSource.land())]


def polygons(path, **boxes):
    shapes = [shapely.box(*one) for one in boxes.values()]
    geopandas.GeoDataFrame({"part": list(boxes)}, geometry=shapes, crs=4326).to_file(path)
    return path


@pytest.fixture
def leaning(atlas, earth):
    """It says Land everywhere, and its order has the southern hemisphere inside out."""
    shape = np.where(COARSE.lats[:, None] > 0, earth, 1 - earth)
    return paint_map(atlas, "leaning", 0.6 + 0.2 * shape + 0.1 * noise())


def test_a_map_is_debiased_once_over_all_its_sites(leaning, earth):
    rows = blind_earth.score(leaning.path, by="continent").set_index("zone")
    assert (rows.accuracy == 1).all() and rows.auc.isna().all()
    assert rows.cells.sum() == earth.sum()
    values, weights = leaning.read().ravel(), COARSE.weights.ravel()
    order = np.argsort(-values)
    called = np.empty(COARSE.size)
    left = weights @ earth.ravel() - (np.cumsum(weights[order]) - weights[order])
    called[order] = (left / weights[order]).clip(0, 1)
    whole = score_map(leaning, truth := usual_truth(leaning.answer_kind))
    for zone, row in rows.iterrows():
        inside = named(COARSE, "continent").ravel() == zone
        expected = pytest.approx(np.average(called[inside], weights=weights[inside]), abs=1e-5)
        assert row.accuracy_debiased == expected
        assert whole[f"accuracy_debiased_{zone.lower().replace(' ', '_')}"] == expected
    (layer,) = (one for one in layers_of(leaning, truth) if one.name == "outcomes")
    assert set(layer.read().ravel()) == {1, 3}
    assert np.array_equal(np.isin(layer.read("debiased_outcomes"), (1, 3)).ravel(), called > 0.5)


def test_few_blocks_get_a_wider_interval_or_none(leaning, tmp_path):
    path = polygons(tmp_path / "z.gpkg", four=(0, 0, 60, 60), five=(0, -30, 150, 0))
    rows = blind_earth.score(leaning.path, by=path, by_column="part").set_index("zone")
    assert rows.cells.to_dict() == {"five": 45, "four": 36}
    assert rows.accuracy_low.isna().to_dict() == {"five": False, "four": True}
    land = blind_earth.score(leaning.path, by="continent").set_index("zone").loc["Africa"]
    assert land.accuracy == 1 and np.isnan(land.accuracy_low) and land.accuracy_debiased_low >= 0
    few, many, uneven = (
        Bootstrap.of(np.arange(len(one)), np.array(one)).expanded_tail
        for one in ([1.0] * 5, [1.0] * 72, [9.0] + [1.0] * 4)
    )
    assert uneven < few == pytest.approx(0.0954, abs=1e-3) and 2 < many < TAIL


def test_towns_on_a_coast_keep_their_country_and_continent():
    towns = places_named("towns:3000")
    assert not TruthSource.land().mask(towns).all()
    assert all(named(towns, "continent")) and all(named(towns, "country"))
    assert not any(named(towns, "ocean"))
    # Off Lisbon, in Madrid, and in mid-Atlantic.
    places = places_at((38.66, -9.35), (40.4, -3.7), (30, -40))
    assert list(named(places, "country")) == ["Portugal", "Spain", ""]
    assert list(named(places, "ocean")) == ["", "", "Atlantic Ocean"]
    assert list(named(places, "coast")) == ["Coast", "Interior", "Open water"]
    ends = places_at((90, 0), (0, 0), (-1, 0), (-90, 0))
    assert list(named(ends, "latitude")) == ["75° to 90° N", *["0° to 15° S"] * 2, "75° to 90° S"]


@pytest.mark.parametrize(("region", "by"), [("Norway", "country"), ("Africa", "continent")])
def test_a_region_has_the_towns_of_its_zone(region, by):
    towns = places_named("towns:2000")
    inside = region_named(region).mask(towns)
    assert np.array_equal(inside, named(towns, by) == region)
    assert {"Tromsø", "Lagos"} & set(towns.names[inside])
    assert region_named("land").mask(towns).all()


def test_equal_places_keep_their_own_countries():
    plain, claimed = (places_at((40.4, -3.7), countries=one) for one in (None, ["Peru"]))
    assert plain == claimed
    assert [named(one, "country")[0] for one in (plain, claimed)] == ["Spain", "Peru"]
    buoy = places_at((30, -45), countries=["Norway"])
    assert named(buoy, "ocean")[0] == "Atlantic Ocean" and not region_named("land").mask(buoy)
    assert [country_middles(one)[0][0] > 0 for one in (plain, claimed)] == [True, False]


def test_bins_have_equal_areas_and_keep_equal_values_together(tmp_path):
    found = named(COARSE, raster_file(tmp_path / "a.tif", noise()), bins=4)
    areas = [COARSE.weights[found == one].sum() / COARSE.weights.sum() for one in np.unique(found)]
    assert areas == pytest.approx([0.25] * 4, abs=0.003)
    sparse = raster_file(tmp_path / "b.tif", np.where(noise() < 0.7, 0, noise()))
    zones = Zoning(sparse, bins=5).zones(GLOBE)
    assert zones.names[0] == "0" and "5 bins became 3" in zones.note
    assert zones.title == "b.tif, in 5 bins"


def test_a_map_has_the_same_bins_in_any_company(atlas, tmp_path):
    north = Grid.from_bbox((-180, 30, 180, 90), 10)
    maps = [paint_map(atlas, "all", noise()), paint_map(atlas, "n", noise(north), north)]
    paths = [one.path for one in maps]
    zoning = Zoning(raster_file(tmp_path / "a.tif", np.indices(COARSE.shape)[0] + noise()), bins=3)
    both = analyse.score(paths, AnalysisSettings(), zoning=zoning).zone_rows
    alone = analyse.score(paths[1:], AnalysisSettings(), zoning=zoning).zone_rows
    assert len(alone) == 3 and [row for row in both if row["name"] == "n"] == alone
    found = ZoneScores.of(Selection.of(maps, AnalysisSettings(), [PLAIN], True), zoning)
    assert "cut for each region" in found.caption and "30° N to 90° N for n" in found.caption
    assert all(len(np.unique(one.surface.values.round(6))) > 2 for one in found.panels())


def test_the_gallery_keeps_zones_of_one_title_apart_and_names_gaps(atlas, leaning, tmp_path):
    paint_map(atlas, "part", np.where(COARSE.lats[:, None] > 0, noise(), np.nan))
    scores, path = {}, tmp_path / "z.geojson"
    for name, east in (("leaning", 0), ("part", 90)):
        zones = Zoning(polygons(path, west=(-180, -90, east, 90)), "part").zones(GLOBE)
        (scores[name],) = score_atlas(atlas, AnalysisSettings(), [name], zones=zones)
    tables = zone_tables(scores, stored_zones(atlas), [{"id": one, "title": one} for one in scores])
    assert [len(one["columns"]) for one in tables] == [1, 1]
    assert ["Incomplete: part (50.0% answered)." in one["note"] for one in tables] == [False, True]


def test_classes_and_a_column_of_places(tmp_path):
    codes = np.array([[10, 2], [0, 2]], "uint8")
    found = named(COARSE, raster_file(tmp_path / "a.tif", codes, nodata=0))
    assert found[::17, ::35].tolist() == [["10", "2"], ["", "2"]]
    (table := tmp_path / "a.csv").write_text(
        "lat,lon,kind,people\n1,2,port,90\n3,4,,5\n5,6,fort,7\n"
    )
    places = places_at((5, 6), (3, 4), (1, 2), (7, 8))
    assert list(named(places, table, "kind")) == ["fort", "", "port", ""]
    assert list(named(places, table, "people", 2)) == ["7 to 90", "5", "7 to 90", ""]


def test_bad_zones_are_refused_with_the_fix(tmp_path):
    many = raster_file(tmp_path / "many.tif", noise())
    away = polygons(tmp_path / "away.gpkg", speck=(0, 0, 1, 1))
    whole = polygons(tmp_path / "whole.gpkg", north=(-180, 0, 180, 90))
    for arguments, words in (
        ((many, None, None), "648 different values.*--bins"),
        ((many, None, 1), "from 2 to 100"),
        ((away, "part", None), "hold no site"),
        ((whole, None, None), "--by-column"),
        ((whole, "part", 3), "--bins takes numbers"),
        (("contry", None, None), "country"),
        (("country", "name", None), r"\./country"),
        ((None, None, 3), "with --by"),
    ):
        with pytest.raises(InputError, match=words):
            Zoning.of(*arguments).zones(GLOBE)


def kept(root):
    return {(row["name"], row["by"]) for row in stored_zones(Atlas(Path(root)))}


@pytest.mark.slow
def test_the_rows_follow_their_maps(cli, guess):
    def do(*arguments):
        assert (done := cli(*arguments, "--no-report")).status == 0, done.err

    atlas = Atlas(Path("atlas"))
    for seed, name in enumerate("abcd"):
        paint_map(atlas, name, guess(0.2, seed))
    do("score", "--by", "ocean", "--store", "store")
    do("score", "a", "--by", "coast"), do("score")
    everything = {(name, "ocean") for name in "abcd"}
    assert kept("atlas") == everything | {("a", "coast")}
    do("score", "--store", "store", "--out", "fetched")
    assert kept("fetched") == everything

    do("edit", "a", "--name", "z"), do("remove", "b", "--yes")
    paint_map(atlas, "c", guess(0.3, 9))
    do("score", "d", "--no-lakes-as-water")
    assert kept("atlas") == {("z", "ocean"), ("z", "coast")}
    do("merge", "atlas", "--out", "other")
    assert kept("other") == kept("atlas")


def test_rows_of_someone_elses_that_are_not_sound_are_left_out(atlas, leaning):
    score_atlas(atlas, AnalysisSettings(), zones=Zoning("coast").zones(GLOBE))
    first, *others = stored_zones(atlas)
    bad = [first | change for change in ({"auc": "x"}, {"zone": 1}, {"cells": None}, {"path": 1})]
    (atlas.analysis / "zones.json").write_text(json.dumps([*bad, *others]))
    assert others and stored_zones(atlas) == others


def test_the_printed_tables(cli, guess):
    atlas = Atlas(Path("atlas"))
    paint_map(atlas, "good", guess(0.5)), paint_map(atlas, "poor", guess(0.1), title="=50% & _")
    by = "--by", polygons(Path("z.gpkg"), **{HOSTILE: (-180, 0, 180, 90)}), "--by-column", "part"

    def out(*flags):
        return cli("score", "--no-report", *flags).out

    assert "Baselines" not in out() and "Baselines" in out("good")
    details = out("--details")
    assert details.index("Debiased on land") < details.index("Accuracy on land")
    assert "25 largest" in out("--by", "country") and "Peru" in out("--by", "country", "--details")
    assert "\x1b" not in out(*by) and "100.0%" in out(*by)

    latex = out("--format", "latex")
    assert latex.startswith(r"\begin{table}") and latex.endswith("\\end{table}\n")
    assert (
        r"=50\% \& \_" in latex and latex.count("& baseline &") == 3 and "(1.000 to 1.000)" in latex
    )
    markdown = out(*by, "--format", "markdown")
    assert "100.0%" in markdown and "100.0 to 100.0" not in markdown
    rows = json.loads(out(*by, "--json"))
    parsed = csv.DictReader(io.StringIO(out(*by, "--format", "csv")))
    assert [float(one["auc"]) for one in parsed] == [one["auc"] for one in rows]
    assert cli("compare", "--no-report", "--format", "markdown").out.startswith("|")
    for command in ("score", "compare"):
        assert cli(command, "--json", "--format", "csv").status == 2


@pytest.mark.slow
def test_a_published_gallery_shows_the_table(cli, guess):
    paint_map(Atlas(Path("atlas")), "a", guess(0.2))
    path = polygons(Path("z.gpkg").absolute(), **{HOSTILE: (-180, 0, 180, 90)})
    cli("score", "--by", path, "--by-column", "part", "--no-report")
    assert cli("publish", "atlas", "site").status == 0
    page = Path("site/index.html").read_text()
    assert "Debiased accuracy by part in z.gpkg" in page and "<img src=x" not in page
    assert kept("site") == {("a", "part in z.gpkg")}


def test_figures_hold_the_rows(leaning, tmp_path):
    rows = blind_earth.score(leaning.path, by="latitude")
    axes = blind_earth.plot(leaning.path, by="latitude").axes[0]
    assert [one.get_text() for one in axes.get_yticklabels()] == list(rows.zone)
    assert axes.lines[0].get_xdata() == pytest.approx(rows.accuracy_debiased)
    ends = np.array(axes.collections[0].get_segments())[..., 0]
    expected = rows[["accuracy_debiased_low", "accuracy_debiased_high"]].dropna()
    assert ends == pytest.approx(expected.values)

    path = polygons(tmp_path / "z.gpkg", north=(0, 0, 180, 90), south=(0, -90, 180, 0))
    shaded = blind_earth.plot(leaning.path, by=path, by_column="part", view="zones")
    pixels = shaded.axes[0].images[0].get_array()
    north, south, beside = pixels[99, -99], pixels[-99, -99], pixels[99, 99]
    assert north[:3].sum() > south[:3].sum() and beside[3] == 0
    for options in (
        {"view": "zones"},
        {"by": "ocean", "scores": True},
        {"by": "ocean", "columns": 2},
    ):
        with pytest.raises(InputError, match="zone"):
            blind_earth.plot(leaning.path, **options)
