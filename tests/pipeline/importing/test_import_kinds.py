"""What importing promises for every kind of answer."""

import numpy as np
import pandas as pd
import pytest
import rasterio
from affine import Affine

import blind_earth
from blind_earth import InputError, StoppedError
from blind_earth.answers.records import Answers, Status
from blind_earth.atlas.folder import Atlas, suffix_of
from blind_earth.atlas.history import History
from blind_earth.atlas.maps import Map
from blind_earth.atlas.tags import Tags
from blind_earth.commands.export import export
from blind_earth.grid import Grid
from blind_earth.importing.importer import import_map
from blind_earth.importing.options import Options
from blind_earth.kinds.registry import KINDS, answer_kind
from blind_earth.places import Places

GRID = Grid.from_bbox(step=45)
PLACES = Places(
    *np.random.default_rng(0).integers(-80e6, 80e6, (2, GRID.size)),
    np.array(["007", "NA", "=1+1", "", *(f'"{at}", a' for at in range(28))], object),
    "theirs.csv",
)
FIELDS = {
    "binary": {"labels": ("Hot", "Cold")},
    "choice": {"labels": ("Hot", "Mild", "Cold")},
    "number": {"range": (-50, 5000), "unit": "mm"},
    "position": {"position": True},
}
EVERY = [(one.name, sites) for one in KINDS for sites in ("grid", "places")]
EVERY.remove(("position", "grid"))


def on(*sites, kinds=tuple(FIELDS)):
    cases = [one for one in EVERY if one[0] in kinds and one[1] in sites]
    return pytest.mark.parametrize("drawn", cases, ids="-".join, indirect=True)


@pytest.fixture
def drawn(request, tmp_path):
    """A map in a file, with a site that was not asked, one that failed and one without answer."""
    name, sites = request.param
    kind, grid = answer_kind(**FIELDS[name]), GRID if sites == "grid" else PLACES
    answers, random = (
        Answers.unasked(grid.points(np.arange(32)), kind.width),
        np.random.default_rng(0),
    )
    answers.status[:] = [Status.NOT_ASKED, Status.FAILED, Status.NEITHER] + [Status.MEASURED] * 29
    answers.logprobs[3:] = np.log(random.dirichlet([1] * kind.width, 29))
    if not kind.labels:
        answers.values.update(enumerate(map(tuple, random.uniform(-50, 80, (29, 4))), 3))
    tags = Tags(kind="drawn", title="Theirs", **kind.tags)
    Map.of("theirs", grid, kind.bands(answers), tags).checked().copy(
        path := tmp_path / f"theirs{suffix_of(grid)}", tags
    )
    return Map.open(path)


@pytest.fixture
def imported(drawn, tmp_path):
    def run(source, fields=FIELDS[drawn.answer_kind.name], **flags):
        if isinstance(source, pd.DataFrame):
            source.to_csv(source := tmp_path / "t.csv", index=False)
        with (atlas := Atlas(tmp_path / "atlas")).lock():
            done = import_map(source, atlas, "a", Options(**fields), **flags)
        return Map.open(done.path)

    return run


def nudged(drawn):
    """Its table, with other values in the last row, and the same label."""
    table, bands = blind_earth.to_table(drawn.path), list(drawn.answer_kind.value_bands)
    last = table.index[-1]
    table.loc[last, bands] = 0.99 * table.loc[last, bands] + 0.01 / drawn.answer_kind.width
    return table


@on("grid")
def test_a_map_comes_back_from_its_geotiff_whichever_way_up(drawn, imported, tmp_path):
    with rasterio.open(drawn.path) as file:
        profile = file.profile | {"transform": Affine(45, 0, -180, 0, 45, -90)}
        with rasterio.open(flipped := tmp_path / "flipped.tif", "w", **profile) as copy:
            copy.write(file.read()[:, ::-1])
            copy.descriptions = file.descriptions
            copy.update_tags(**file.tags())
    for source in (drawn.path, flipped):
        back = imported(source, {})
        assert (back.grid, back.bands, back.answer_kind) == (GRID, drawn.bands, drawn.answer_kind)
        np.testing.assert_equal(back.flat(), drawn.flat())


@on("places")
def test_a_map_comes_back_from_its_geopackage(drawn, imported):
    back = imported(drawn.path, {})
    assert (back.grid, back.bands, back.answer_kind) == (PLACES, drawn.bands, drawn.answer_kind)
    np.testing.assert_equal(back.flat(), drawn.flat())
    with pytest.raises(InputError, match="of its own"):
        imported(drawn.path, {"range": (0, 1)})


@on("grid", "places")
def test_a_map_comes_back_from_its_table(drawn, imported, tmp_path):
    export(drawn.path, table := tmp_path / "exported.csv")
    back, kind = imported(table), drawn.answer_kind
    assert (back.grid, back.bands, back.answer_kind) == (drawn.grid, drawn.bands, kind)
    for band in {kind.band_names[0], *kind.value_bands, "status", *kind.inferable_bands}:
        np.testing.assert_allclose(back.read(band), drawn.read(band), atol=1e-6)


@on("grid")
def test_one_array_is_a_map_only_of_a_kind_with_one_band(drawn, imported, tmp_path):
    arrays = {drawn.bands[0]: drawn.read(), "lats": GRID.lats, "lons": GRID.lons}
    np.savez(path := tmp_path / "a.npz", **arrays)
    if drawn.answer_kind.is_one_band:
        np.testing.assert_array_equal(imported(path).read(), drawn.read())
    else:
        with pytest.raises(InputError, match="One array cannot hold"):
            imported(path)


@on("grid")
def test_a_difference_in_any_band_or_label_needs_replace(drawn, imported):
    table = blind_earth.to_table(drawn.path)
    first = imported(drawn.path).path.read_bytes()
    own = FIELDS[drawn.answer_kind.name]
    other = own | ({"labels": own["labels"][::-1]} if "labels" in own else {"unit": "in"})
    for source, fields in [(nudged(drawn), own), (table, other)]:
        with pytest.raises(InputError, match="--replace"):
            imported(source, fields)
    with rasterio.open(drawn.path, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as file:
        file.write(drawn.read("answer_mass") / 2, drawn.bands.index("answer_mass") + 1)
    with pytest.raises(InputError, match="--replace"):
        imported(drawn.path)
    assert drawn.path.with_name("atlas").joinpath("maps/a.tif").read_bytes() == first
    np.testing.assert_equal(imported(drawn.path, replace=True).flat(), drawn.flat())


@on("grid", "places")
def test_a_changed_map_is_neither_replaced_nor_noted_as_removed(drawn, imported):
    old = imported(drawn.path)
    with old.path.open("ab") as file:
        file.write(b"edited")
    with pytest.raises(StoppedError, match="not as Blind Earth wrote it"):
        imported(nudged(drawn), replace=True)
    assert not History.of(Atlas(old.path.parents[1])).has_removed(old)


@on("grid")
def test_rows_for_one_cell_must_agree_in_every_probability(drawn, imported):
    table = blind_earth.to_table(drawn.path)
    assert imported(pd.concat([table, table[-1:]])).grid == GRID
    with pytest.raises(InputError, match="duplicates conflict"):
        imported(pd.concat([table, nudged(drawn)[-1:]]), replace=True)


@on("grid")
def test_an_answer_needs_a_place_and_a_failed_row_no_answer(drawn, imported):
    answers = ["Hot", "7", "Cold"] if drawn.tags.labels else ["3", "Hot", "4"]
    rows = {"lat": [5, 5, ""], "lon": [5, 15, ""], "answer": answers}
    table = pd.DataFrame({**rows, "status": ["ok", "error", "ok"]})
    assert imported(table[:2]).read("status").tolist() == [[Status.MEASURED, Status.FAILED]]
    with pytest.raises(InputError, match="Row 4: '' in 'lat' is no coordinate"):
        imported(table, replace=True)
