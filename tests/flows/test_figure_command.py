from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from PIL.ImageColor import getrgb
from pyproj import Proj

import blind_earth
from blind_earth.atlas.folder import Atlas
from blind_earth.spec.experiment import AnalysisSettings
from blind_earth.spec.question import Question
from blind_earth.views.colours import LAND, RAMPS, WATER, label_colours
from blind_earth.views.figures.style import render
from tests.support.geographer import WORLD, knowing, label_at, paint_answers
from tests.support.painted import COARSE, HOSTILE, lattice, noise, north_east, paint_map
from tests.support.truths import truth_mask

EARTH = truth_mask(COARSE, AnalysisSettings())


@pytest.fixture(autouse=True)
def atlas(cli):
    atlas = Atlas(Path("atlas"))
    paint_map(atlas, "parent", north_east(), title="Parent", group="Family", params=10**9)
    paint_map(atlas, "tuned", 0.9 + 0.09 * EARTH, title="Tuned", group="Family", params=8 * 10**9)
    paint_map(atlas, "noise", noise(), title=HOSTILE, group="_$x$", params=10**9, samples=4)
    return atlas


def svg_texts(path="f.svg"):
    return [one.text for one in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


def colours(figure, panel, *points):
    pixels = render(figure)
    places = figure.axes[panel].transData.transform(points).astype(int)
    return [pytest.approx(tuple(pixels[-y, x, :3].tolist()), abs=2) for x, y in places]


def test_maps_come_in_the_order_named_with_real_text_and_the_atlas_is_only_read(cli):
    before = sorted(Path("atlas").rglob("*"))
    flags = "--view", "debiased", "--with-truth", "--scores", "--graticule", "--coastline"
    assert (
        cli("figure", "tuned", "atlas/maps/parent.tif", "noise", *flags, "-o", "f.svg").status == 0
    )
    texts = svg_texts()
    assert texts.index("Tuned") < texts.index("Parent") < texts.index("n=4") < texts.index("Truth")
    assert "Debiased P(Land)" in texts and "</script>" in "".join(texts)
    assert any(text.startswith("AUC 1.000 · 100.0% right debiased") for text in texts)
    assert sorted(Path("atlas").rglob("*")) == before


def test_png_and_pdf(cli):
    for name in ("new/f.PNG", "f.pdf"):
        assert cli("figure", "-o", name).out == f"Figure: {name}\n"
    assert round(Image.open("new/f.PNG").info["dpi"][0]) == 300
    assert b"/FontFile2" in Path("f.pdf").read_bytes()


def test_the_debiased_view_shows_what_the_plain_one_hides(cli):
    sahara, pacific = (15, 25), (-135, -25)
    plain, debiased = (blind_earth.plot("tuned", view=view) for view in ("probability", "debiased"))
    assert sum(colours(plain, 0, pacific)[0].expected) > 550
    land, water = (sum(one.expected) for one in colours(debiased, 0, sahara, pacific))
    assert water < 300 and land > 500
    picture = cli("figure", "tuned", "--view", "debiased", "-o", "-").out
    assert "Tuned: Debiased P(Land)" in picture and len(set(picture.splitlines()[6])) == 2


def test_a_difference_is_the_first_minus_the_second_and_names_both(cli):
    figure = blind_earth.plot("tuned", "parent", difference=True)
    assert [axes.get_label() for axes in figure.axes] == ["Tuned", "Parent", "Difference"]
    assert colours(figure, 2, (-55, -15)) == [getrgb(RAMPS["diverging"][-1])]
    figure.savefig("f.svg")
    assert {"higher in Parent", "higher in Tuned", "Tuned minus Parent"} <= set(svg_texts())


def test_equal_earth_puts_places_where_proj_does_and_keeps_areas(atlas):
    figure, project = blind_earth.plot("parent", projection="equal-earth"), Proj("EPSG:8857")
    unit = np.pi / 180 * 6371007
    points = [np.divide(project(*place), unit) for place in ((170, 60), (-5, 60), (170, -3))]
    assert colours(figure, 0, *points) == [getrgb(LAND), getrgb(WATER), getrgb(WATER)]
    paint_map(atlas, "cap", (COARSE.lats < -60)[:, None] + 0 * noise())
    pixels = render(blind_earth.plot("cap", projection="equal-earth"))[..., :3]
    cap, rest = ((pixels == getrgb(colour)).all(-1).sum() for colour in (LAND, WATER))
    assert cap / (cap + rest) == pytest.approx((1 - np.sin(np.radians(60))) / 2, abs=0.002)


def test_a_zoomed_panel_and_a_cut_array_show_their_own_cells():
    cut = blind_earth.open_map("atlas/maps/parent.tif").sel(lat=slice(30, -30), lon=slice(-40, 40))
    zoomed = blind_earth.plot("parent")
    zoomed.axes[0].set(xlim=(-40, 100), ylim=(-20, 50))
    for figure in (blind_earth.plot(cut), zoomed):
        assert colours(figure, 0, (5, 5), (-5, 5), (5, -5)) == [*map(getrgb, (LAND, WATER, WATER))]


def test_a_chart_has_a_line_for_each_group_with_the_scores_and_baselines(cli, atlas):
    paint_map(atlas, "sizeless", noise())
    scores = blind_earth.score("atlas")
    with pytest.warns(UserWarning, match="no `params`.*sizeless"):
        figure = blind_earth.plot("atlas", against="params")
    for axes, measure in zip(figure.axes, ("auc", "accuracy_debiased"), strict=True):
        lines = [line.get_xydata().tolist() for line in axes.lines]
        first, second = scores.loc[["parent", "tuned"], measure]
        assert [[1e9, first], [8e9, second]] in lines
        assert [[1e9, scores.loc["noise", f"{measure}_{end}"]] for end in ("low", "high")] in lines
    latitude = scores.loc["parent", "baseline_latitude_debiased"]
    assert [[0, latitude], [1, latitude]] in lines
    done = cli("figure", "--against", "params", "-o", "f.svg")
    assert "Warning: Left out" in done.err
    assert {"Family", "_$x$", "Latitude alone", "Chance", "8B"} <= set(svg_texts())


def test_a_chart_joins_only_what_belongs_together_and_says_what_differs(cli, atlas):
    paint_map(atlas, "coder", noise(), title="Coder", group="Family", params=10**9, position=1)
    reversed_ = Question(labels="Water,Land")
    paint_map(atlas, "big", noise(), question=reversed_, group="Family", params=10**11, samples=4)
    done = cli("figure", "--against", "params", "-o", "f.svg")
    assert done.err.startswith("Warning: The maps of Family were not all asked alike")
    assert {"Family", "Coder", "n=4, labels Water/Land"} <= set(svg_texts())


@pytest.mark.parametrize("view", ["debiased", "log-odds", "error", "outcomes"])
def test_every_view_keeps_the_maps_cautions(cli, atlas, view):
    paint_map(atlas, "stopped", lattice(noise(), 3))
    cli("figure", "stopped", "--view", view, "-o", "f.svg")
    fill = ", filled from the nearest answer" * (view == "debiased")
    assert any(text.partition(";")[0] == f"Partial: 89% not asked{fill}" for text in svg_texts())
    assert "89% not asked" in cli("figure", "stopped", "--view", view, "-o", "-").out


def test_many_labels_have_their_colours_and_names_and_are_paler_where_unsure(cli, atlas):
    guess = knowing(WORLD)
    guess[:, 9:] = 0.2 * guess[:, 9:] + 0.8 / 12
    paint_answers(atlas, "world", guess)
    figure, colour = (
        blind_earth.plot("world"),
        dict(zip(WORLD.labels, label_colours(WORLD.labels), strict=True)),
    )
    north, south = (one.expected for one in colours(figure, 0, (-135, 5), (-135, -45)))
    assert north == getrgb(colour["Pacific Ocean"]) and sum(south) > sum(north) + 200
    written = {
        text.get_text().replace("\n", " "): text.get_position() for text in figure.axes[0].texts
    }
    assert len(written) > 8
    assert all(
        label_at(WORLD, lat, lon) == name
        for name, (lon, lat) in written.items()
        if name in ("Asia", "Africa", "Indian Ocean")
    )
    assert "Africa" in "".join(cli("figure", "world", "-o", "-").out.splitlines()[:18])


def test_one_labels_probability_and_a_row_for_each_view(cli, atlas):
    paint_answers(atlas, "world", knowing(WORLD))
    ends = colours(blind_earth.plot("world", label="australia"), 0, (135, -25), (15, 25))
    assert ends == [getrgb(RAMPS["sequential"][end]) for end in (-1, 0)]
    whole = cli("figure", "atlas", "--label", "Asia", "-o", "f.svg")
    assert whole.status == 0 and "Left out, as it has no P(Asia)" in whole.err
    assert "'Asia'" in cli("figure", "world", "--label", "Asai", "-o", "f.svg").err
    assert cli("figure", "world", "--view", "log-odds", "-o", "f.svg").status == 2
    cli("figure", "world", "--view", "answer,debiased", "--with-truth", "--scores", "-o", "f.svg")
    counts = Counter(svg_texts())
    assert [counts[text] for text in ("As answered", "Debiased", "Truth")] == [1, 1, 2]
    assert counts["100.0% right debiased"] == 1


def test_several_views_share_a_bar_and_all_give_the_ranking_score(cli):
    cli("figure", "tuned", "--view", "probability,debiased", "--scores", "-o", "f.svg")
    texts = svg_texts()
    assert (texts.count("0 Water"), sum(text.startswith("AUC 1.000") for text in texts)) == (1, 2)


def test_a_figure_has_the_width_and_the_box_that_are_asked_for(cli):
    flags = "--width", "3.5in", "--bbox", "-20,35,40,70"
    assert cli("figure", "parent", "tuned", *flags, "-o", "f.png").status == 0
    assert Image.open("f.png").width == 1050
    figure = blind_earth.plot("parent", bbox=(170, -20, -170, 20))
    assert figure.axes[0].get_xlim() == (170, 190)
    assert colours(figure, 0, (175, 5), (185, 5), (175, -5)) == [*map(getrgb, (LAND, WATER, WATER))]


def test_ties_at_the_cut_are_named(cli):
    cli("figure", "parent", "--view", "debiased", "-o", "f.svg")
    assert any(text.startswith("75% ties at the cut") for text in svg_texts())


def test_values_that_are_no_probabilities_are_refused():
    with pytest.raises(blind_earth.InputError, match="from 0 to 1"):
        blind_earth.plot(blind_earth.open_map("atlas/maps/noise.tif").log_odds)


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("parnet -o f.png", "parent"),
        ("--view debaised -o f.png", "debiased"),
        ("--projection equalearth -o f.png", "equal-earth"),
        ("-o f.pgn", ".png"),
        ("-o f", ".svg"),
        ("--against param -o f.png", "params"),
        ("--against checkpoint -o f.png", "no `checkpoint`"),
        ("--against params --view error -o f.png", "Leave those out"),
        ("--difference -o f.png", "two maps, not 3"),
        ("--scores --with-truth -o -", "--with-truth, --scores"),
        ("--width 3 -o f.png", "3.5in"),
        ("--width 60 --columns 3 -o f.png", "fewer --columns"),
        ("--bbox 0,0,x -o f.png", "west,south,east,north"),
        ("--columns 0 -o f.png", "1 to 12"),
        ("-o atlas/maps/parent.tif/f.png", "under a file"),
    ],
)
def test_bad_input_names_the_fix_and_writes_nothing(cli, arguments, hint):
    done = cli("figure", *arguments.split())
    assert done.status == 2 and hint in done.err
    assert [path.name for path in Path().iterdir()] == ["atlas"]
