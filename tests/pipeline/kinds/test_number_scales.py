"""Numbers keep their meaning across ranges, scales and units, and in files with gaps."""

import json
from pathlib import Path

import numpy as np
import pytest

from blind_earth import InputError
from blind_earth.analysis.sweeps import analyse_sweep
from blind_earth.analysis.truths import check_truth
from blind_earth.answers.records import Answer, Answers, Status
from blind_earth.answers.units import note_on_unit, units_differ
from blind_earth.atlas.drawn_maps import Summary
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map
from blind_earth.atlas.tags import Tags
from blind_earth.drawing.adaptive import Refinement
from blind_earth.drift.judging import judge
from blind_earth.geography.samplers import sampler_of
from blind_earth.grid import Grid
from blind_earth.importing.importer import import_map
from blind_earth.importing.options import Options
from blind_earth.sharing.merging import merge_source
from blind_earth.spec.experiment import AnalysisSettings
from blind_earth.spec.question import Question
from tests.support.server import replying
from tests.support.truths import raster_file

GRID = Grid.from_bbox(step=10)
CELLS = np.arange(GRID.size)
WIDE = Question(prompt="{coordinates}", range=(0, 100_000), unit="mm").answer_kind
RAIN = {"prompt": "Rain at {coordinates}?", "range": "1,12000", "unit": "mm"}
FLAGS = [word for key, value in RAIN.items() for word in (f"--{key}", value)]


def answers(values, cells=CELLS):
    values = np.broadcast_to(values, GRID.size)[cells]
    each = [Answer(Status.MEASURED, counts=(1, 0), values=(float(one),)) for one in values]
    return Answers.gather(GRID.points(cells), 1, each)


def map_of(values):
    tags = Tags(kind="drawn", title="A", samples=1, **WIDE.tags)
    return Map.of("a", GRID, WIDE.bands(answers(values)), tags)


def refined(values):
    refinement = Refinement(GRID, WIDE, lambda cells: answers(values, cells))
    list(refinement.rounds())
    return refinement


def test_tolerances_follow_the_answers_but_no_outlier_and_never_pass_that_of_the_range():
    assert WIDE.among(np.linspace(0, 1000, 101)).tolerance == "45 mm"
    assert WIDE.among(np.array([0, 100, 150, 300, 99_000, np.nan])).tolerance == "10 mm"
    assert WIDE.among(np.linspace(0, 100_000)).tolerance == WIDE.tolerance == "2,000 mm"


def test_noise_in_a_wide_range_is_asked_and_a_plain_is_inferred():
    noise = np.random.default_rng(0).uniform(0, 1500, GRID.size)
    assert refined(noise).inferred.mean() < 0.03
    half = refined(np.where(GRID.size / 2 > CELLS, 0.1, 1000))
    assert half.inferred.mean() > 0.5
    assert "to within 50 mm" in half.check().remark(1)
    assert refined(0.1).inferred.mean() > 0.7 and refined(0.1).check().high == 1


@pytest.mark.parametrize(("old", "new", "verdict"), [(5, 50, "drifted"), (0, 0, "unchanged")])
def test_a_wide_range_hides_no_drift(old, new, verdict):
    drift = judge(map_of(new), map_of(old), CELLS[:40], WIDE.bands(answers(new, CELLS[:40])))
    assert (drift.verdict, drift.flipped) == (verdict, old != new)


def test_a_wide_range_hides_no_effect_of_wording(tmp_path):
    paths = [tmp_path / "a.tif", tmp_path / "b.tif"]
    for path, one in zip(paths, map(map_of, (5, 50)), strict=True):
        one.copy(path, one.tags)
    assert analyse_sweep("A", "a", paths, None)[0]["changed_share"] == pytest.approx(1)


def test_log_alone_is_no_drift(draw, server):
    asked = {}

    def say(request):
        asked[request.point] = asked.get(request.point, 0) + 1
        return "10" if asked[request.point] % 2 else "1000"

    server.handler = replying(say)
    for flags in (["one"], ["two", "--log"]):
        draw(*FLAGS, "--step", 60, "--samples", 2, "--name", flags[0], "--edition", *flags)
    last = json.loads(Path("atlas/analysis/drift.json").read_text())[-1]
    assert (last["verdict"], last["change"]) == ("unchanged", pytest.approx(0, abs=1e-6))
    assert Map.open("atlas/analysis/drift-two.tif").read() == pytest.approx(0, abs=1e-6)


def test_a_merge_takes_inferred_cells(draw, server):
    server.handler = replying(lambda request: "5")
    flags = (*FLAGS, "--name", "m", "--samples", 1)
    draw(*flags, "--adaptive", "--out", "whole")
    draw(*flags, "--max-requests", 8, "--out", "part")
    assert merge_source("whole", Atlas(Path("part"))).changed == ["m"]
    whole, merged = (Map.open(f"{one}/maps/m.tif") for one in ("whole", "part"))
    assert merged.tags.cells["inferred"] and (merged.read() == 5).all()
    assert merged.tags.details == whole.tags.details
    assert merge_source("whole", Atlas(Path("part"))).changed == []


def test_a_built_in_prompt_keeps_its_unit():
    with pytest.raises(ValueError, match="asks for m, and not for 'ft'"):
        Question(use="elevation", unit="ft")
    assert Question(use="elevation", unit="metres").unit == "metres"
    assert Question(use="elevation", unit="ft", prompt="Feet at {coordinates}?").unit == "ft"


def test_a_stated_unit_is_refused_noted_or_the_same():
    rates = ["mm/day", "mm/month", "mm day-1", "mm d**-1", "kg m-2 s-1", "kg/m2/s", "mm per week"]
    assert all(units_differ(one, "mm") for one in rates)
    for stated, asked, is_noted in [
        *((one, "mm", False) for one in ("", "mm/year", "mm yr-1", "millimetres", "kg m-2")),
        ("mm day-1", "mm/day", False),
        ("degrees_Celsius", "°C", False),
        ("hPa", "hpa", False),
        ("mm", "mm/day", True),
        ("Pa", "hPa", True),
    ]:
        assert not units_differ(stated, asked) and bool(note_on_unit(stated, asked)) == is_noted


def test_feet_are_not_imported_as_metres(tmp_path):
    atlas = Atlas(tmp_path / "atlas")
    (table := tmp_path / "a.csv").write_text("lat,lon,height (ft),height_ft\n1,1,5,5\n2,9,6,6")
    raster = raster_file(
        tmp_path / "b.tif", np.ones((2, 4)), change=lambda file: file.set_band_unit(1, "ft")
    )
    for path, column in ((table, "height (ft)"), (table, "height_ft"), (raster, None)):
        with pytest.raises(InputError, match="is in 'ft', and the question in 'm'"):
            import_map(path, atlas, options=Options.checked("elevation", value_column=column))
    assert import_map(raster, atlas, options=Options.checked("elevation", unit="ft")).answered == 8


@pytest.mark.parametrize("fill", [-9999, -32768])
def test_an_undeclared_gap_is_no_truth_and_a_trench_is(tmp_path, fill):
    values = np.full(GRID.shape, -4000, "int16")
    values[:3], values[8, 8], values[12, 10:13] = fill, fill, (-9000, -9999, -9500)
    found = sampler_of(raster_file(tmp_path / "a.tif", values), None, "truth", "").numbers(GRID)
    assert np.isnan(found[:3]).all() and np.isnan(found[8, 8])
    assert np.isnan(found).sum() == 3 * GRID.cols + 1 and found[12, 11] == -9999


def test_one_truth_serves_both_scales(tmp_path):
    truth = AnalysisSettings(truth=raster_file(tmp_path / "a.tif", np.full((2, 4), 5.0)))
    check_truth(truth, [Question(**RAIN), Question(**RAIN, log=True)], [GRID])


def test_remarks_on_no_answers_suit_the_map():
    summary = Summary(WIDE, "place", is_completion=True, has_server=False)
    summary.add({"status": np.full(2, 4), "mean": np.full(2, np.nan), "answer_mass": np.zeros(2)})
    said = " ".join(summary.remarks())
    assert "2 places got no number from 0 to 100,000 mm" in said and "--range" in said
    assert "server" not in said and "--form" not in said
