import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import rasterio
from affine import Affine
from rio_cogeo.cogeo import cog_validate

from blind_earth import InputError
from blind_earth.analysis.writing import score_atlas
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map
from blind_earth.atlas.tags import EDITABLE
from blind_earth.importing.importer import import_map
from blind_earth.importing.options import Options
from blind_earth.importing.sources import public_name
from blind_earth.kinds.binary.kind import BANDS
from blind_earth.spec.experiment import AnalysisSettings
from tests.support.painted import COARSE, noise, paint_map

TABLE = b"lat,lon,p_land\n5,5,0\n5,15,1\n5,35,0.5\n"
VALUES = noise().astype("f4")


@pytest.fixture
def atlas(tmp_path):
    return Atlas(tmp_path / "atlas")


@pytest.fixture
def table(tmp_path):
    (tmp_path / "points.csv").write_bytes(TABLE)
    return tmp_path / "points.csv"


@pytest.fixture
def geotiff(tmp_path):
    def write(values, transform=COARSE.transform, crs="EPSG:4326", scale=1, **profile):
        path, (height, width) = tmp_path / "other.tif", values.shape
        with rasterio.open(
            path, "w", "GTiff", width, height, 1, crs, transform, values.dtype, **profile
        ) as file:
            file.write(values, 1)
            file.scales = [scale]
        return path

    return write


class Files(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response({"/absent": 404, "/moved": 302}.get(self.path, 200))
        self.send_header("Location", "/points.csv")
        if self.path != "/endless":
            self.send_header("Content-Length", str(len(TABLE) + 9 * (self.path == "/cut")))
        self.end_headers()
        self.wfile.write(TABLE)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def address(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Files) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_an_import_is_a_whole_map(atlas, table, tmp_path):
    raster = Map.open(import_map(table, atlas, "a", title="A", group="G", note="CC BY").path)
    assert raster.bands == BANDS and cog_validate(raster.path, strict=True)[0]
    assert np.array_equal(np.isfinite(raster.read("log_odds")), [[True, True, False, True]])
    tags = raster.tags
    assert (tags.kind, tags.source, tags.title, tags.group) == ("imported", "points.csv", "A", "G")
    assert (tags.cells["measured"], tags.cells["not_asked"]) == (3, 1)
    assert str(tmp_path).encode() not in raster.path.read_bytes()


def test_no_map_is_lost(atlas, table):
    paint_map(atlas, "drawn", noise())
    first = import_map(table, atlas, "a", title="Kept").path.read_bytes()
    assert import_map(table, atlas, "a").path.read_bytes() == first
    table.write_bytes(TABLE.replace(b"0.5", b"0.6"))
    for name, replace, cause in [
        ("a", False, "--replace"),
        ("A", True, "only by case"),
        ("drawn", True, "never replaces"),
        ("../a", True, "cannot name"),
    ]:
        with pytest.raises(InputError, match=cause):
            import_map(table, atlas, name, replace=replace)
    assert atlas.map_path("a").read_bytes() == first
    assert Map.open(import_map(table, atlas, "a", replace=True).path).read()[0, 3] == np.float32(
        0.6
    )


def test_a_corrected_source_keeps_what_was_said_of_its_map(atlas, table):
    said = {"title": "T", "group": "G", "note": "CC BY"}
    import_map(table, atlas, "a", Options(params="7B", checkpoint=0), **said)
    table.write_bytes(TABLE.replace(b"0.5", b"0.6"))
    tags = import_map(table, atlas, "a", group="H", replace=True).tags
    assert [getattr(tags, key) for key in EDITABLE] == ["T", "H", "CC BY", 7 * 10**9, 0]
    theirs = paint_map(atlas, "theirs", noise(), title="Theirs", note="Theirs").path
    assert import_map(theirs, atlas, "a", replace=True).tags.note == "CC BY"


def test_importing_again_keeps_the_labels_unless_it_names_others(atlas, table):
    import_map(table, atlas, "a", Options(labels=("Hot", "Cold")))
    assert import_map(table, atlas, "a", title="New").tags.labels == ("Hot", "Cold")
    with pytest.raises(InputError, match="--replace"):
        import_map(table, atlas, "a", Options(labels=("Land", "Water")))


def test_geotiffs_south_up_from_0_to_360_and_scaled(atlas, geotiff):
    stored = (VALUES * 250).astype("u1")
    stored[0, 0] = 255
    path = geotiff(
        np.roll(stored, 18, 1)[::-1], Affine(10, 0, 0, 0, 10, -90), scale=0.004, nodata=255
    )
    raster = Map.open(import_map(path, atlas, "a").path)
    assert raster.grid == COARSE and raster.read("status")[0, :2].tolist() == [0, 1]
    expected = np.where(stored == 255, np.nan, stored / 250)
    assert raster.read() == pytest.approx(expected, abs=1e-6, nan_ok=True)


@pytest.mark.parametrize(("kind", "becomes"), [("drawn", "imported"), ("fitted", "fitted")])
def test_our_own_maps_keep_their_bands_and_method(atlas, tmp_path, kind, becomes):
    theirs = paint_map(Atlas(tmp_path / "theirs"), "a", VALUES, kind=kind, status=VALUES * 0 + 2)
    ours = Map.open(import_map(theirs.path, atlas, "b").path)
    assert (ours.tags.kind, ours.tags.method) == (becomes, theirs.tags.method)
    assert all(np.array_equal(ours.read(band), theirs.read(band)) for band in BANDS)


def test_geotiffs_that_are_no_maps(atlas, geotiff):
    for values, profile, cause in [
        (np.where(VALUES[2, 4] == VALUES, 7, VALUES), {}, "Row 3, column 5 holds 7"),
        (VALUES, {"crs": "EPSG:3857"}, "projected"),
        (VALUES, {"transform": Affine(10, 0, -180, 0, -5, 90)}, "squares"),
        (VALUES, {"transform": Affine(1e3, 0, 0, 0, -1e3, 0), "crs": None}, "beyond the globe"),
        (VALUES * np.nan, {}, "No cell has an answer"),
    ]:
        with pytest.raises(InputError, match=cause):
            import_map(geotiff(values, **profile), atlas, "a")
    assert not atlas.root.exists()


def test_from_a_url(atlas, address):
    done = import_map(f"{address}/my points.csv?token=secret", atlas, "a")
    assert (done.answered, done.tags.source) == (3, "my points.csv")
    assert import_map(f"{address}/moved", atlas, "b").answered == 3


def test_downloads_that_fail(atlas, address, monkeypatch):
    for url, cause in [
        (f"{address}/absent", "404"),
        (f"{address}/cut", "closed early"),
        (address.replace("//", "//me:secret@"), "holds a user or password"),
        (address.replace("http", "htp"), "no usable address"),
    ]:
        with pytest.raises(InputError, match=cause) as caught:
            import_map(url, atlas, "a")
        assert "secret" not in str(caught.value)
    monkeypatch.setattr("blind_earth.system.urls.MAX_BYTES", 10)
    for path in ("points.csv", "endless"):
        with pytest.raises(InputError, match="the most that is downloaded"):
            import_map(f"{address}/{path}", atlas, "a")
    assert not atlas.root.exists()


def test_only_public_addresses_are_recorded():
    """`public_name` reads the text alone, and connects to nothing."""
    public = "https://example.org/runs/a.csv"
    assert public_name(f"{public}?token=secret#top") == public
    for host in ("localhost:8000", "[::1]", "192.0.2.7", "nas", "files.internal"):
        assert public_name(f"http://{host}/runs/a.csv") == "a.csv"


def test_the_truth_imported_is_a_map_that_scores_1(atlas, tmp_path):
    first = Atlas(tmp_path / "first")
    paint_map(first, "any", VALUES)
    score_atlas(first, AnalysisSettings())
    import_map(next(first.analysis.glob("truth-*.tif")), atlas, "perfect")
    (row,) = score_atlas(atlas, AnalysisSettings())
    assert (row["accuracy"], row["auc"]) == pytest.approx((1, 1))


def test_probabilities_of_water_keep_their_labels(atlas, table):
    table.write_bytes(TABLE.replace(b"p_land", b"p_water"))
    done = import_map(table, atlas, "wet", Options(value_column="p_water"))
    assert Map.open(done.path).tags.labels == ("Water", "Land")
    np.savez(arrays := table.with_suffix(".npz"), p_water=[[0, 1]], lat=[5], lon=[5, 15])
    done = import_map(arrays, atlas, "wet-too", Options(value_column="p_water"))
    assert done.tags.labels == ("Water", "Land")


def test_an_unknown_status_is_named_as_the_cause_of_no_answers(atlas, table):
    table.write_text("lat,lon,p_land,status\n5,5,0,fine\n5,15,1,fine\n")
    with pytest.raises(InputError, match=r"unknown status.*'fine'"):
        import_map(table, atlas, "none")


def test_one_of_several_bands_must_be_chosen(atlas, tmp_path):
    shape = {"width": 2, "height": 1, "count": 2, "dtype": "float32", "crs": "EPSG:4326"}
    with rasterio.open(path := tmp_path / "two.tif", "w", transform=COARSE.transform, **shape) as f:
        f.write(np.array([[[0.25, 1]], [[0.75, 0]]], "f4"))
    with pytest.raises(InputError, match="--value-column: 1, 2"):
        import_map(path, atlas, "a")
    done = import_map(path, atlas, "a", Options(value_column="2"))
    assert Map.open(done.path).read().tolist() == [[0.75, 0]]


def test_a_geotiff_past_the_limit_is_refused(atlas, geotiff, monkeypatch):
    monkeypatch.setattr("blind_earth.system.limits.MAX_CELLS", 5)
    with pytest.raises(InputError, match="over 5 cells"):
        import_map(geotiff(np.zeros((2, 3), "f4")), atlas, "a")
