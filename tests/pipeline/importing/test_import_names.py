"""Other names of countries, gaps among many labels, and an import's region."""

import numpy as np
import pandas as pd
import pytest

from blind_earth import InputError
from blind_earth.analysis.score import coverage
from blind_earth.answers.names import CONGOS, name_key, names_of
from blind_earth.answers.reading import TopList, Written
from blind_earth.answers.records import Status
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map
from blind_earth.geography.regions import region_named
from blind_earth.grid import Grid
from blind_earth.importing.importer import import_map
from blind_earth.importing.options import Options
from blind_earth.kinds.choice.kind import Choice
from blind_earth.kinds.choice.replies import read_along
from blind_earth.scoring.truth import label_numbers
from blind_earth.system.pack import countries
from blind_earth.views.captions import cautions

COUNTRIES = tuple(countries())
REPUBLIC, DEMOCRATIC = CONGOS
PLACES = {"lat": [45, 45, 35, 35], "lon": [85, 95, 85, 95]}


@pytest.fixture
def imported(tmp_path):
    def run(columns, labels=("United States", "Canada", "Mexico"), **flags):
        table = columns if isinstance(columns, pd.DataFrame) else pd.DataFrame(PLACES | columns)
        table.to_csv(source := tmp_path / "t.csv", index=False)
        with (atlas := Atlas(tmp_path / "atlas")).lock():
            done = import_map(source, atlas, "a", Options(labels=labels, **flags), replace=True)
        return Map.open(done.path), " ".join(done.notes)

    return run


def table_of(grid, cells, **columns):
    points = grid.points(np.flatnonzero(cells))
    return pd.DataFrame({"lat": points.lat / 1e6, "lon": points.lon / 1e6, **columns})


@pytest.mark.parametrize(
    ("name", "country"),
    [
        ("Dem. Rep. Congo", DEMOCRATIC),
        ("Congo, The Democratic Republic of the", DEMOCRATIC),
        ("Congo, Rep.", REPUBLIC),
        ("S. Sudan", "South Sudan"),
        ("U.S. Virgin Is.", "United States Virgin Islands"),
        ("Virgin Islands, British", "British Virgin Islands"),
        ("Korea, Republic of", "South Korea"),
        ("Korea (Democratic People's Republic of)", "North Korea"),
        ("Korea (the Democratic People's Republic of)", "North Korea"),
        ("Korea (the Republic of)", "South Korea"),
        ("Congo (the Democratic Republic of the)", DEMOCRATIC),
        ("Saint Martin (Dutch part)", "Sint Maarten"),
    ],
)
def test_natural_earth_and_iso_names_are_answers_regions_and_truths(name, country):
    assert COUNTRIES[names_of(COUNTRIES).read(name)] == country
    assert region_named(name).name == country
    assert COUNTRIES[label_numbers([name], COUNTRIES)[1] - 1] == country


@pytest.mark.parametrize(
    ("answer", "country"),
    [
        ("Sudan, South", "South Sudan"),
        ("**Sudan** (South).", "South Sudan"),
        ("Guinea, Equatorial", "Equatorial Guinea"),
        ("Guinea (Bissau)", "Guinea-Bissau"),
        ("Samoa, American", "American Samoa"),
        ("China, Republic of", "Taiwan"),
        ("Virgin Islands (UK)", None),
        ("Virgin Islands (U.K.)", None),
        ("Saint Martin (Netherlands)", None),
        ("Samoa (Eastern)", None),
        ("Georgia (US)", None),
        ("Sudan (South) or Chad", None),
        ("Republic of the Congo (Brazzaville)", REPUBLIC),
        ("France (Europe)", "France"),
        ("Chad, because it lies in the Sahel.", "Chad"),
        ("Sudan, because it lies on the Nile.", "Sudan"),
        ("Guinea (West Africa)", "Guinea"),
        ("United States (Alaska)", "United States"),
        ("British Virgin Islands (UK)", "British Virgin Islands"),
    ],
)
def test_a_qualifier_never_gives_a_namesake(answer, country):
    assert (*COUNTRIES, None)[names_of(COUNTRIES).read(answer)] == country


@pytest.mark.parametrize(
    ("reply", "countries_read"),
    [
        ("Sudan|,| South", []),
        ("Samoa| (|Eastern|)", []),
        ("Virgin| Islands| (|UK|)", []),
        ("Saint| Martin| (|Dutch| part|)", ["Chad", "Sint Maarten"]),
        ("Korea| (|the| Republic| of|)", ["Chad", "South Korea"]),
    ],
)
def test_a_qualified_reply_gives_its_namesake_no_probability(reply, countries_read):
    first, *others = (token.encode() for token in reply.split("|"))
    written = [Written(first, -0.2, lambda: [(first, -0.2), (b"Chad", -2.0)])]
    written += [Written(one, 0.0, lambda one=one: [(one, 0.0)]) for one in others]
    read = read_along(TopList("", [], -9, written), reply.replace("|", ""), COUNTRIES)
    assert [COUNTRIES[at] for at in np.flatnonzero(np.isfinite(read.logprobs))] == countries_read


@pytest.mark.parametrize(
    ("reply", "country"),
    [
        ("Samoa (Eastern)", None),
        ("Saint Martin (Netherlands)", None),
        ("The answer is Sudan, South.", None),
        ("This point is in Sudan, near the Nile.", "Sudan"),
        ("This point is in France (Europe).", "France"),
    ],
)
def test_a_sentence_never_gives_a_namesake(reply, country):
    assert (*COUNTRIES, None)[Choice(COUNTRIES).read_text(reply)] == country


def test_a_namesake_need_not_be_a_label_but_must_be_a_country():
    assert names_of(("Sudan", "Egypt")).read("Sudan, South") == 2
    assert names_of(("Georgia", "Alabama")).read("Georgia, USA") == 0


def test_every_other_name_means_one_country():
    names = names_of(COUNTRIES)
    for place, facts in enumerate(countries().values()):
        for name in facts["also"]:
            assert names.read(name) == names.places[name_key(name)] == place, name


def test_congo_is_the_republic_only_beside_its_neighbour(imported):
    labels = (DEMOCRATIC, REPUBLIC, "Gabon")
    assert label_numbers(["Congo", "Dem. Rep. Congo"], labels).tolist() == [0, 2, 1]
    assert label_numbers(labels, ("Congo", "DRC", "Gabon")).tolist() == [0, 2, 1, 3]
    assert label_numbers(["Congo", "Gabon"], labels).tolist() == [0, 0, 3]
    assert label_numbers(["Congo", "Congo-Brazzaville"], labels).tolist() == [0, 0, 2]
    assert names_of(labels).read("Congo") == len(labels)
    with pytest.raises(InputError, match="Two countries are called Congo"):
        region_named("Congo")
    made, _ = imported({"Congo": 0.7, "DRC": 0.2, "Gabon": 0.1}, labels)
    assert made.read(f"p:{REPUBLIC}") == pytest.approx(0.7)


def test_columns_go_by_other_names_and_add_up(imported):
    made, notes = imported({"p_USA": 0.8, "U.S.": 0.1, "Canada": 0.06, "Mexico": 0.04})
    assert made.read("p:United States") == pytest.approx(0.9)
    assert "added up as United States" in notes


def test_unused_columns_of_probabilities_are_named(imported):
    made, notes = imported({"id": 7, "USA": 0.8, "Canada": 0.1, "MEX": 0.1, "remark": "x"})
    assert made.read("answer_mass") == pytest.approx(0.9)
    assert "are not used: 'MEX'." in notes


def test_a_column_that_has_another_name_by_chance_is_not_used(imported):
    made, _ = imported({"Canada": 0.9, "United States": 0.1, "us": [1200, 900, 0, 1]})
    assert made.read("p:United States") == pytest.approx(0.1)
    with pytest.raises(InputError, match="Row 5: '80' in 'USA' is no probability"):
        imported({"Canada": 0.2, "USA": ["0.8", "0.8", "0.8", "80"]})


def test_two_columns_of_one_name_are_refused(imported):
    with pytest.raises(InputError, match="2 columns are called 'Canada'"):
        imported({"USA": 0.5, "Canada": 0.2, "canada": 0.3})


def test_a_gap_is_nodata_only_where_it_could_change_the_answer(imported):
    made, notes = imported(
        {"USA": ["NA", "", 0.8, 0.99], "Canada": [0.02, 0.02, 0.1, 0.01], "Mexico": ""}
    )
    np.testing.assert_equal(made.read("answer").ravel(), [np.nan, np.nan, 1, 1])
    assert "may be the highest: 2 rows, from row 2" in notes
    assert "cannot change the answer: 1 row, from row 4" in notes


@pytest.mark.parametrize("at_sea", [False, True])
def test_a_map_of_continents_has_the_region_of_a_drawn_one(imported, at_sea):
    grid, land = Grid.from_bbox(step=10), region_named("land")
    cells = land.mask(grid).copy()
    cells[9, 3] = at_sea
    labels = Options.checked(question="continent").labels
    made, _ = imported(table_of(grid, cells, answer="Asia"), labels)
    assert (made.grid, made.tags.region_id, coverage(made)) == (grid, land.key, 1)
    np.testing.assert_equal(np.isfinite(made.read()), cells)


def test_chosen_places_get_no_region_from_their_question(imported):
    rows = {"lat": [40.4, 30.1, 48.9], "lon": [-3.7, -40.2, 2.3], "answer": ["Europe", "", "Asia"]}
    made, _ = imported(
        pd.DataFrame(rows), Options.checked(question="continent").labels, points=True
    )
    assert (made.grid.size, made.tags.region) == (3, None)


def test_answers_everywhere_leave_no_outline_to_warn_of(imported):
    grid, labels = Grid.from_bbox(step=10), Options.checked(question="continent").labels
    for cells, count in ((region_named("land").mask(grid), 1), (np.ones(grid.shape, bool), 0)):
        made, _ = imported(table_of(grid, cells, answer="Asia"), labels)
        assert sum("outline" in one for one in cautions(made)) == count


def test_a_named_region_gets_its_own_grid_and_counts_what_is_missing(imported):
    africa, globe = region_named("Africa"), Grid.from_bbox(step=10)
    north = np.broadcast_to(globe.lats[:, None] > 0, globe.shape)
    made, notes = imported(table_of(globe, north, p_land=0.9), None, region="africa")
    assert (made.grid, made.tags.region_id) == (africa.grid(10), africa.key)
    inside, is_north = africa.mask(made.grid), made.grid.lats[:, None] > 0
    expected = np.where(is_north, Status.MEASURED, Status.NOT_ASKED)
    np.testing.assert_equal(made.read("status"), np.where(inside, expected, Status.OUTSIDE))
    assert f"leaves out {north.sum() - (inside & is_north).sum()} answers outside Africa" in notes
    with pytest.raises(InputError, match="None of its answers lies in Australia"):
        imported({"p_land": 0.9}, None, region="Australia")
