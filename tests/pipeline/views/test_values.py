"""Numbers and places in figures and in the terminal."""

import numpy as np
import pytest
from matplotlib.text import Text
from PIL.ImageColor import getrgb

from blind_earth.analysis.writing import score_atlas
from blind_earth.errors import InputError
from blind_earth.geography.built_in_places import built_in_places
from blind_earth.grid import MICRO, to_micro
from blind_earth.kinds.registry import fields_of
from blind_earth.places import Places
from blind_earth.spec.experiment import AnalysisSettings
from blind_earth.spec.question import Question
from blind_earth.views.colours import GROUND, RAMPS, Scale, label_colours
from blind_earth.views.contents import Item, read_contents
from blind_earth.views.definitions import DEBIASED, ERROR, PLAIN, SPREAD
from blind_earth.views.figures.style import render
from blind_earth.views.plot import draw_figure
from blind_earth.views.round_numbers import round_between, round_ends
from blind_earth.views.terminal import terminal_picture
from tests.support.painted import COARSE, noise, paint_values

ELEVATION, WHERE = (Question(**fields_of(name)) for name in ("elevation", "where"))
PEOPLE = Question(prompt="People at {coordinates}?", range=(1, 4e7), unit="people", log=True)
LIMA_SUVA_OSLO = Places(
    to_micro([-12, -18, 60]), to_micro([-77, 178, 11]), np.array(list("abc"), object), "mine.csv"
)


def heights(atlas, name, values, question=ELEVATION, **tags):
    bands = {"mean": values, "spread": abs(values) / 10}
    return paint_values(atlas, name, question, COARSE, bands, **tags)


def positions(lat, lon, places=LIMA_SUVA_OSLO, **tags):
    bands = {"answer_lat": np.array(lat, float), "answer_lon": np.array(lon, float)}
    return paint_values(None, "where", WHERE, places, bands, **tags)


def figure_of(*maps, **look):
    return draw_figure(maps, AnalysisSettings(), **look)[0]


def texts(figure):
    return [one.get_text() for one in figure.findobj(Text) if one.get_text()]


def colours(figure, *points):
    pixels = render(figure)
    places = figure.axes[0].transData.transform(points).astype(int)
    return [tuple(pixels[-y, x, :3].tolist()) for x, y in places]


def test_round_ends_hold_the_values_and_waste_little():
    for low, high in np.sort(10 ** np.random.default_rng(0).uniform(-6, 9, (200, 2))):
        first, last = round_ends(-low, high, False)
        assert (
            first <= -low + high / 1e6
            and high <= last * (1 + 1e-6)
            and last - first < 1.4 * (high + low)
        )
        assert all(first < one < last for one in round_between(first, last, False))
        first, last = round_ends(low, high, True)
        assert low / 2.5 <= first <= low < high <= last <= high * 2.5
    assert [round_ends(-5812, 4310, False), round_ends(0, 0, False)] == [(-6000, 5000), (0, 1)]


@pytest.mark.parametrize("ends", [(-6000, 5000), (-300, 7000), (20, 900), (-5000, -100)])
def test_relief_breaks_at_sea_level_however_it_is_stretched(ends):
    scale = Scale.of(heights(None, "any", noise()).tags)
    values = np.linspace(*ends)
    for one in (scale, scale.stretch(values), scale.fitted([values])):
        sea, land = (tuple(pixel[:3]) for pixel in one.paint(np.array([-0.01, 0])).tolist())
        assert sea[2] > sea[1] > sea[0] and land == getrgb(RAMPS["land"][0])
        assert np.diff([value for value, _ in one.ramp]).min() > 0


def test_equal_ratios_get_equal_steps_of_colour():
    raster = heights(None, "people", 10 ** (2.01 + 3.98 * noise()), PEOPLE)
    scale = PLAIN.read(Item.of(raster))[1]
    assert (scale.label, scale.ends) == ("Geometric mean (people)", ("100", "1,000,000"))
    painted = scale.paint(np.array([0, 1e3, 1e4, 1e5, 1e6]))[:, :3]
    assert list(map(tuple, painted.tolist())) == list(map(getrgb, RAMPS["sequential"]))


def test_maps_of_a_question_share_each_scale_with_their_truth(atlas):
    heights(atlas, "flat", 100 * noise())
    heights(atlas, "steep", 7900 * noise())
    heights(atlas, "people", 1 + 9 * noise(), PEOPLE)
    score_atlas(atlas, AnalysisSettings(), ["flat", "steep"])
    contents = read_contents(atlas)
    flat, people, steep = contents.maps

    def ramp(view, item):
        return view.scale_of(view.source(contents, item), contents).ramp

    truth = contents.truth_of(flat)
    assert ramp(PLAIN, flat) == ramp(PLAIN, steep) == ramp(DEBIASED, flat) == ramp(PLAIN, truth)
    assert -8000 < ramp(PLAIN, flat)[0][0] < -5000 and ramp(PLAIN, flat)[-1][0] == 8000
    assert (
        ramp(ERROR, flat) == ramp(ERROR, steep) != ERROR.scale_of(ERROR.source(contents, flat)).ramp
    )
    assert (ramp(SPREAD, flat)[-1][0], ramp(PLAIN, people)[-1][0]) == (800, 10)


def test_a_figure_of_numbers_has_one_bar_a_scale_and_units_on_each():
    maps = [heights(None, name, 3000 * noise(seed=seed)) for seed, name in enumerate("ab")]
    written = texts(
        figure_of(*maps, view="mean,debiased,spread,error", with_truth=True, scores=True)
    )
    labels = ["Elevation (m)", "Standard deviation (m)", "Mean minus truth (m)"]
    assert [text for text in written if text.endswith("(m)")] == labels
    assert sum(text.startswith("rank correlation") for text in written) == 8
    assert "log-odds" not in " ".join(written)


def test_a_view_that_cannot_be_made_names_the_step_that_works():
    with pytest.raises(InputError, match=r"no debiased view without a truth.*--truth"):
        figure_of(heights(None, "people", 1 + noise(), PEOPLE), view="debiased")
    with pytest.raises(InputError, match=r"no debiased view.*one of: error, mass, status\.$"):
        figure_of(positions([0, 0, 0], [0, 0, 0]), view="debiased")


def test_a_place_is_drawn_where_it_was_put_in_the_colour_of_its_continent():
    figure = figure_of(positions([40, np.nan, -50], [100, np.nan, -170]))
    wanted = [*label_colours(["South America", "Europe"]), GROUND]
    assert colours(figure, (100, 40), (-170, -50), (-77, -12)) == list(map(getrgb, wanted))
    assert "No value" not in " ".join(texts(figure))


def test_a_map_without_any_answer_is_still_drawn():
    nothing = np.full(3, np.nan)
    for raster in (
        positions(nothing, nothing),
        paint_values(None, "none", PEOPLE, LIMA_SUVA_OSLO, {"mean": nothing}),
    ):
        assert any(text.startswith("100% answered with no") for text in texts(figure_of(raster)))
        assert terminal_picture(Item.of(raster), 80, True).plain


def test_an_error_goes_the_short_way_round():
    figure = figure_of(positions([-12, -18, 60], [-77, -150, 11]), view="error")
    lines = [line[[0, -1], 0].tolist() for line in figure.axes[0].collections[0].get_segments()]
    assert sorted(lines) == [[-182, -150], [-77, -77], [11, 11], [178, 210]]


def test_places_across_the_antimeridian_get_a_box_of_their_own():
    fiji = Places(to_micro([-18, -14]), to_micro([178, -172]), np.array(["", ""], object), "f.csv")
    raster = paint_values(None, "fiji", ELEVATION, fiji, {"mean": np.array([-500.0, 500])})
    figure = figure_of(raster)
    assert np.ptp(figure.axes[0].get_xlim()) < 15
    assert colours(figure, (178, -18), (188, -14)) == [
        getrgb(RAMPS["sea"][0]),
        getrgb(RAMPS["land"][-1]),
    ]


def test_a_chart_of_distances_is_not_cut_off_at_one():
    maps = [
        positions([-12, -18, 60 - off], [-77 + off, 178 - off, 11], params=10**9 // off, group="G")
        for off in (5, 20)
    ]
    maps[1] = type(maps[1]).of("small", maps[1].grid, maps[1].flat(), maps[1].tags)
    figure = figure_of(*maps, against="params", width="89mm")
    assert figure.axes[0].get_ylim()[1] > 2000 and "The country alone" in texts(figure)


@pytest.mark.parametrize("colour", [False, True])
def test_the_terminal_makes_continents_of_towns_and_says_so_in_one_line(colour):
    towns = built_in_places("towns:900")
    raster = positions(towns.lat / MICRO, towns.lon / MICRO, towns)
    *lines, caption = terminal_picture(Item.of(raster), 80, colour).plain.split("\n")
    assert caption.startswith("where: where it puts 900 places") and len(caption) <= 80
    assert {len(line) for line in lines} == {80} and 12 <= len(lines) <= 18
    filled = np.array([list(line) for line in lines]) != " "
    # 20° E runs through Europe and Africa, and 140° W through the Pacific.
    assert filled[:, 44].sum() >= 9 and filled[:, 8].sum() <= 2
    assert "·" not in "".join(lines)
    assert "·" in terminal_picture(Item.of(raster), 80, colour, coastline=True).plain
