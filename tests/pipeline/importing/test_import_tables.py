import gzip
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from blind_earth import InputError
from blind_earth.geography.grid_fitting import fit_grid
from blind_earth.grid import Grid
from blind_earth.importing.from_table import read_table
from blind_earth.importing.options import Options
from blind_earth.importing.sources import fetched
from blind_earth.tabular.cells import number
from tests.support.painted import noise

GRID = Grid.from_bbox(step=22.5)
VALUES = noise(GRID).round(4)
NAN = np.nan


def points(grid=GRID, values=VALUES):
    lons, lats = np.meshgrid(grid.lons, grid.lats)
    return pd.DataFrame({"lat": lats.ravel(), "lon": lons.ravel(), "p_land": values.ravel()})


TABLE = points()
CLEAN = TABLE.to_csv(index=False)
EUROPEAN = TABLE.to_csv(index=False, sep=";", decimal=",")
ROWS = CLEAN.partition("\n")[2]
LINES = TABLE.to_json(orient="records", lines=True)
LETTERS = TABLE.assign(
    lat=[f"{abs(lat)}° {'NS'[lat < 0]}" for lat in TABLE.lat],
    lon=[f"{'EW'[lon < 0]} {abs(lon)}" for lon in TABLE.lon],
).to_csv(index=False)

SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "Excel's hint": "sep=;\n" + EUROPEAN,
    "byte-order mark": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "UTF-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows text": ("Modèle été\n" + LETTERS).encode("cp1252"),
    "Japanese Windows title": ("陸地、水面\n" + CLEAN).encode("shift_jis"),
    "Windows text added to UTF-8": LETTERS.encode("utf-8-sig") + "Modèle".encode("cp1252"),
    "a delimiter after each row": "lat,lon,p_land\n" + ROWS.replace("\n", ",\n"),
    "aligned": TABLE.to_string(index=False),
    "other names": "Latitude (°), LNG ,P(Land)\n" + ROWS,
    "title": "P(Land) by lat and lon, Model X\n,,\n\n" + CLEAN,
    "empty rows and notes": CLEAN.replace("\n", "\n,,\n\n") + "# end\nTotal,,64.2\nBy me\n",
    "joined files": CLEAN + CLEAN,
    "shuffled with an index": TABLE.sample(frac=1, random_state=0).iloc[:, ::-1].to_csv(),
    "0 to 360": TABLE.assign(lon=TABLE.lon % 360).to_csv(index=False),
    "typeset minus": CLEAN.replace("-", "−"),
    "percentages": TABLE.assign(p_land=TABLE.p_land.map("{:.2%}".format)).to_csv(index=False),
    "hemisphere letters": LETTERS,
    "JSON Lines from the south": "\n".join(reversed(LINES.splitlines())),
    "fenced JSON Lines": f"```json\n{LINES}```",
    "JSON list": json.dumps(TABLE.to_dict("records"), indent=1),
    "Parquet": TABLE.astype("f4").to_parquet(),
    "Parquet with string views": TABLE.astype(str).to_parquet(
        schema=pa.schema([(name, pa.string_view()) for name in TABLE])
    ),
    "control characters in a note": TABLE.assign(note="\x01\x02").to_csv(index=False),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.fixture
def notes():
    """Those on the table that was read last."""
    return []


@pytest.fixture
def read(tmp_path, notes):
    def content(saved, **options):
        path = tmp_path / "table"
        path.write_bytes(saved if isinstance(saved, bytes) else saved.encode())
        with fetched(str(path)) as file:
            found, notes[:] = read_table(file, Options.checked(**options))
        return found

    return content


def band(content, name):
    return pytest.approx(content.read(name).ravel().tolist(), abs=1e-5, nan_ok=True)


@pytest.mark.parametrize("way", SAVED)
def test_tables_as_people_save_them(read, way):
    content = read(SAVED[way])
    assert content.grid == GRID
    assert np.array_equal(content.read("probability"), VALUES.astype("f4"))


def test_raw_token_probabilities_are_not_the_answer(read):
    found = read(
        "row,col,lat,lon,p_land,p_water,p_land_vs_water,mass_land_water,logp_land,logp_water\n"
        "0,0,5,5,0.1,0.3,0.25,0.4,-2.302585,-1.203973\n"
        "0,1,5,15,0.5,1e-9,1.000000,0.5,-0.7,-20.7\n"
    )
    assert band(found, "probability") == [0.25, 1]
    assert band(found, "log_odds") == [-np.log(3), 20]
    assert band(found, "answer_mass") == [0.4, 0.5] and band(found, "samples") == [0, 0]
    scaled = read("lat,lon,p_land,p_water\n5,5,0.1,0.3\n5,15,0,0\n")
    assert band(scaled, "probability") == [0.25, NAN]


def test_predictions_stand_in_for_missing_probabilities(read):
    table = (
        "model,lat,lon,truth,pred,p_land,mass,source\n"
        "a,5,5,0,1,0.8,0.9,logprobs\na,5,15,1,0.0,,,text\na,5,25,0,1,,,text\na,5,35,0,,,,\n"
        "b,5,5,0,0,0.1,1,logprobs\n"
    )
    found = read(table, model="a")
    assert band(found, "probability") == [0.8, 0, 1, NAN]
    assert band(found, "samples") == [NAN, 1, 1, NAN] and band(found, "status") == [1, 1, 1, 4]
    with pytest.raises(InputError, match=r"'a' from row 2, 'b' from row 6.*--model"):
        read(table)
    with pytest.raises(InputError, match="No row has the model 'c'"):
        read(table, model="c")


def test_counts_invalid_answers_and_a_subset(read):
    found = read(
        "lat,lon,p_land,n_valid,validity_mass\n1,1,0.75,4,\n1,3,,0,0\n1,5,0.9,1,0.7\n1,9,1,3,\n"
    )
    assert band(found, "probability") == [0.75, NAN, 0.9, NAN, 1]
    assert band(found, "log_odds") == np.log([3.5 / 1.5, NAN, 9, NAN, 7]).tolist()
    assert band(found, "samples") == [4, 0, 0, NAN, 3]
    assert band(found, "status") == [1, 4, 1, 0, 1]


def test_words_with_a_status(read):
    found = read(
        "longitude,latitude,answer,status\n0,50,Land,ok\n2,50,water.,OK.\n4,50,Land,error\n"
        '6,50,"I cannot,\nsorry",ok\n8,50,,timeout\n8,50,**Land**,ok\n'
    )
    assert found.grid == Grid(-1, 51, 2, 1, 5)
    assert band(found, "probability") == [1, 0, NAN, NAN, 1]
    assert band(found, "status") == [1, 1, 5, 4, 1]


def test_any_layout_by_flags(read):
    table = "Résultats\nnord;est;mot;p_land\n5;5;Terre;0,2\n5;15;eau;0,3\n"
    flags = {"lat_column": "nord", "lon_column": "EST", "value_column": "mot"}
    assert band(read(table, labels="Terre,Eau", **flags), "probability") == [1, 0]
    with pytest.raises(InputError, match=r"Row 3: 'Terre'.*--labels"):
        read(table, **flags)
    with pytest.raises(InputError, match=r"'nord', 'est'.*--lat-column and --lon-column"):
        read(table)


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (CLEAN + "78.75,191.25,0.123\n", "Row 130 gives 0.123 .* row 2 gave 0.637"),
        ("Title\n\n" + CLEAN + "78.75,-160,0.5\n", "Row 132, at 78.75, -160, is not on the grid"),
        (CLEAN + "67.5,0,0.5\n", "Row 130, .* not on the grid of 22.5°"),
        ("lat,lon,p_land\n5,5,1\n5,15,1\n15,5,0\n15,15.7,0\n", r"Row \d.*scattered.*--points"),
        ("lat,lon,p_land\n49,2,1\n50,2,1\n-34,151,0\n41,151,1\n", r"Row \d.*scattered"),
        (CLEAN.replace("0.637", "63.7"), "Row 2: '63.7' in 'p_land' is outside 0-1"),
        (CLEAN.replace("0.637", "-inf"), "Row 2: .* outside 0-1"),
        (CLEAN.replace("0.637", "high"), "Row 2: 'high'"),
        (CLEAN.replace("0.637", "0,637"), "Row 2 has 4 cells"),
        (CLEAN.replace("0.637", '"0.637'), "quotation mark near row 2"),
        (CLEAN + ",,0.5\n", "Row 130: '' in 'lat' is no coordinate"),
        ("lon,lat,answer,status\n#REF!,5,Land,ok\n", "Row 2: '#REF!'"),
        ("lon,lat,p_land\n" + ROWS, "Row 2: .*swapped"),
        ("lat,lon,p_land,p_land\n1,1,0,1\n", "2 columns are called"),
        (LINES + '{"lat": 1', "Row 129 is not valid JSON"),
        (LINES + "[1, 2]", "Row 129 is no JSON object"),
        (TABLE.assign(lat=TABLE.lat * 0.8).to_csv(), "18° apart in latitude and 22.5°"),
        ("lat,lon,p_land\n1,1,0\n", "--step"),
        ("lat,lon,p_land\n", "no rows"),
        ("", "empty"),
        ("<!DOCTYPE html><html>", "web page"),
        (b"PK\x03\x04", "workbook"),
        (SAVED["Parquet"][:-20], "damaged"),
        (SAVED["gzip"][:-20], "cannot be read"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_refusals_name_the_cause(read, saved, cause):
    with pytest.raises(InputError, match=cause):
        read(saved)


def test_a_meridian_asked_twice(read, notes):
    grid = Grid(-195, 105, 30, 7, 13)
    found = read(points(grid, noise(grid)).to_csv())
    assert found.grid == Grid(-195, 105, 30, 7, 12) and "one meridian" in notes[0]
    assert np.array_equal(found.read("probability"), noise(grid)[:, :12].astype("f4"))


def test_a_missing_column_does_not_move_the_map(read):
    grid = Grid.from_bbox(step=10)
    table = points(grid, noise(grid)).query("lon != 5")
    assert read(table.assign(lon=table.lon % 360).to_csv()).grid == grid


def test_the_extent_of_a_subset(read):
    sample = TABLE[(TABLE.lat < 70) & (TABLE.lon > -160)]
    assert read(sample.to_csv()).grid == Grid(-157.5, 67.5, 22.5, 7, 15)
    found = read(sample[1:].to_csv())
    assert found.grid == GRID and found.read("probability")[7, 15] == np.float32(VALUES[7, 15])
    corner = read(TABLE[-1:].to_csv(), step=22.5, bbox="-180,-90,180,90")
    assert corner.grid == GRID and np.flatnonzero(corner.read("status")).tolist() == [127]
    with pytest.raises(InputError, match="Row 2 lies outside --bbox"):
        read(CLEAN, bbox="0,0,90,90")


@given(
    step=st.sampled_from([0.01, 0.1, 0.25, 1 / 3, 0.7, 1, 2, 2.5, 7]),
    west=st.integers(-180, 179),
    north=st.integers(10, 90),
    shape=st.tuples(st.integers(6, 14), st.integers(6, 14)),
    saved=st.sampled_from(["exact", "float32", "rounded", "0 to 360", "gaps"]),
)
def test_any_grid_is_found_again(step, west, north, shape, saved):
    grid = Grid(west, north, step, *shape)
    cells = np.random.default_rng(0).permutation(grid.size)
    if saved == "gaps":
        cells = np.union1d(cells[: grid.size // 2], [0, grid.size - 1])
    lat, lon = np.array(list(grid.points(cells))).T
    if saved == "float32":
        lat, lon = (degrees.astype("f4").astype(float) for degrees in (lat, lon))
    if saved == "rounded":
        lat, lon = lat.round(4), lon.round(4)
    found, rows, cols = fit_grid(lat, lon % 360 if saved == "0 to 360" else lon, str)
    assert found.step == pytest.approx(step, rel=1e-9) and found.shape == shape
    assert (found.north, (found.west - west + 1) % 360) == pytest.approx((north, 1), abs=1e-4)
    assert np.array_equal(rows * grid.cols + cols, cells)


NOISE = ["", ",,", ",,,,,,", "# by me, today", "Total,,12", "lat,lon,p_land,note", '"A\nremark"']
SPELLINGS = ["{}", " {} ", '"{}"', ' "{}"', "{:.3e}", "{:.1%}", '"=""{}"""']
ENDINGS = ["", ",", ",,,", ",é", ',"a, b"', ', "a, b"', ',"two\nlines"', ',5" of rain', ",#1"]


@seed(0)
@given(
    rows=st.lists(
        st.tuples(
            st.lists(st.sampled_from(NOISE), max_size=2),
            st.sampled_from(SPELLINGS),
            st.integers(0, 1000).map(lambda thousandths: thousandths / 1000),
            st.sampled_from(ENDINGS),
        ),
        min_size=2,
        max_size=8,
    ),
    delimiter=st.sampled_from(",;\t|"),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"]),
)
def test_any_untidy_table_gives_its_values_and_names_its_bad_row(
    tmp_path_factory, rows, delimiter, newline, encoding
):
    def read(text):
        path = tmp_path_factory.getbasetemp() / "any.csv"
        path.write_text(text.replace(",", delimiter), encoding, newline=newline)
        return read_table(path, Options())[0]

    text = "A title\nlat,lon,p_land,note\n"
    for at, (above, spelling, value, ending) in enumerate(rows):
        text += "\n".join([*above, f"5,{10 * at + 5},{spelling.format(value)}{ending}\n"])
    found = read(text)
    assert found.grid == Grid(0, 10, 10, 1, len(rows))
    assert band(found, "probability") == [row[2] for row in rows]
    line = text.count("\n") + 1
    with pytest.raises(InputError, match=f"Row {line}: '7' in 'p_land' is outside 0-1"):
        read(text + "5,95,7")


def test_a_table_of_many_chunks(read, monkeypatch):
    monkeypatch.setattr("blind_earth.tabular.table.CHUNK_ROWS", 7)
    both = pd.concat([TABLE.assign(model="a", p_land=0), TABLE.assign(model="b")])
    saved = both.to_csv(index=False)
    assert band(read(saved, model="b"), "probability") == VALUES.ravel().tolist()
    with pytest.raises(InputError, match="'a' from row 2, 'b' from row 130"):
        read(saved)


def test_typed_cells_with_gaps(read):
    table = TABLE[:3].assign(p_land=[True, False, None], status=pd.array([200, None, 500]))
    for saved in (table.to_parquet(), table.to_json(orient="records", lines=True)):
        found = read(saved)
        assert band(found, "probability") == [1, 0, NAN] and band(found, "status") == [1, 1, 5]
    wrapped = [{"lat": 5, "lon": 5, "p_land": [0.2]}, {"lat": 5, "lon": 15, "p_land": [0.7]}]
    assert band(read(json.dumps(wrapped)), "probability") == [0.2, 0.7]


def test_words_match_labels_as_a_models_tokens_do(read):
    found = read(
        "lat,lon,answer\n5,5,ĠÉTÉ\n5,15,▁hiver\n5,25,e\u0301te\u0301\n", labels="Été,Hiver"
    )
    assert band(found, "probability") == [1, 0, 1]


@given(st.floats(-180, 180))
def test_numbers_however_written(value):
    assert number(repr(value).replace(".", ",").replace("-", "−"), "ew") == value


def test_a_column_named_for_water_is_not_read_as_land(read, notes):
    saved = TABLE.rename(columns={"p_land": "P(Water)"}).to_csv(index=False)
    found = read(saved, value_column="p_water")
    assert found.tags.labels == ("Water", "Land") and "P(Water)" in notes[0]
    assert read(saved, value_column="p_water", labels="Wet,Dry").tags.labels == ("Wet", "Dry")
    either = saved.replace("P(Water)", "land_vs_water")
    assert read(either, value_column="land_vs_water").tags.labels == ("Land", "Water")


def test_unknown_answers_and_statuses_are_counted_and_named(read, notes):
    rows = ["Land,ok", "Sea,ok", "Sea,completed", "Hmm,ok", "Land,fine", "Land,error", ",ok"]
    lines = [f"5,{10 * at},{row}" for at, row in enumerate(rows)]
    found = read("\n".join(["lat,lon,answer,status", *lines]))
    np.testing.assert_array_equal(found.read("status"), [[1, 4, 4, 4, 5, 5, 4]])
    answers, statuses = notes
    assert "3, most often 'Sea'" in answers and "--labels" in answers
    assert "1, most often 'fine'" in statuses


def test_one_word_among_probabilities_does_not_excuse_a_mistyped_number(read):
    with pytest.raises(InputError, match=r"Row 4: '0\.5x'"):
        read("lat,lon,p_land\n5,5,Land\n5,15,0.2\n5,25,0.5x\n5,35,0.9\n")


@pytest.mark.parametrize("begun", [TABLE[:70], TABLE[TABLE.lon < 0]], ids=["rows", "columns"])
def test_a_run_that_stopped_early_is_told_of_bbox(read, notes, begun):
    saved = begun.to_csv(index=False)
    assert read(saved).grid != GRID and "--bbox=-180,-90,180,90" in notes[0]
    assert read(saved, bbox="-180,-90,180,90").grid == GRID and not notes
    assert read(CLEAN).grid == GRID and not notes


@pytest.mark.parametrize("orient", ["columns", "split"])
def test_json_by_columns_is_refused_for_what_it_is(read, orient):
    with pytest.raises(InputError, match="whole columns"):
        read(TABLE.to_json(orient=orient))
