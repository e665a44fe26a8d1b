"""Which pixel of a user's raster a site takes, and which files are refused."""

import h5py
import numpy as np
import pyproj
import pytest
import rasterio
import rasterio.shutil
import xarray as xr
from affine import Affine

from blind_earth.errors import InputError
from blind_earth.geography.samplers import sampler_of
from blind_earth.grid import Grid
from tests.support.truths import places_at, raster_file

GRID = Grid.from_bbox(step=10)
LATS, LONS = np.meshgrid(GRID.lats, GRID.lons, indexing="ij")
NUMBERED = np.arange(GRID.size, dtype="int16").reshape(GRID.shape)
NORTH, EAST = {"units": "degrees_north"}, {"units": "degrees_east"}


def read(path, column=None, grid=GRID):
    return sampler_of(path, column, "truth", "--truth-column").numbers(grid)


def numbered(lon=GRID.lons, lat=GRID.lats):
    return xr.DataArray(NUMBERED, {"lat": lat, "lon": lon}, name="n")


def netcdf_file(path, data):
    data.to_netcdf(path, engine="scipy")
    return path


@pytest.mark.parametrize(
    ("values", "transform"),
    [
        (np.roll(NUMBERED, 18, 1), Affine(10, 0, 0, 0, -10, 90)),
        (np.roll(NUMBERED, 16, 1), Affine(10, 0, 380, 0, -10, 90)),
        (NUMBERED[::-1], Affine(10, 0, -180, 0, 10, -90)),
        (NUMBERED[:, ::-1], Affine(-10, 0, 180, 0, -10, 90)),
        (NUMBERED.T, Affine(0, 10, -180, -10, 0, 90)),
    ],
)
def test_a_raster_may_lie_any_way_round(tmp_path, values, transform):
    path = raster_file(tmp_path / "a b!#?.tif", values, transform)
    assert np.array_equal(read(path), NUMBERED)
    # On an edge a site takes the pixel to its south-east, as in GDAL.
    corners = places_at((0, 0), (90, 180), (-90, 0))
    assert transform.b or read(path, None, corners).tolist() == [342, 0, 630]


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:3857", Affine(3e5, 0, -9e6, 0, -3e5, 8e6)),
        ("EPSG:3031", Affine(1e5, 4e4, -4e6, 4e4, -1e5, 2e6)),
        ("ESRI:54009", Affine(6e5, 0, -1.81e7, 0, -3.7e5, 9.1e6)),
        ("EPSG:32660", Affine(5e4, 0, -1e6, 0, -5e4, 5e6)),
        ("EPSG:4807", Affine(1.3, 0, -40.1, 0, -1.3, 70.1)),
    ],
)
def test_any_crs_agrees_with_pyproj(tmp_path, crs, transform):
    values = np.random.default_rng(0).random((50, 60), "float32")
    tiles = {"tiled": True, "blockxsize": 16, "blockysize": 16}
    path = raster_file(tmp_path / "a.tif", values, transform, crs, **tiles)
    x, y = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(LONS, LATS)
    known = np.isfinite(x)
    points = [x[known], y[known], np.ones(known.sum())]
    col, row, _ = np.floor(np.linalg.solve(np.reshape(transform, (3, 3)), points)).astype(int)
    inside = (row >= 0) & (row < 50) & (col >= 0) & (col < 60)
    expected = np.full(GRID.shape, np.nan)
    expected[known] = np.where(inside, values[row % 50, col % 60], np.nan)
    assert inside.sum() > 5
    np.testing.assert_array_equal(read(path), expected)


def test_a_projected_map_may_run_past_the_antimeridian(tmp_path):
    path = raster_file(tmp_path / "a.tif", [[1.0, 2]], Affine(4e6, 0, 16e6, 0, -2e6, 1e6), 3857)
    np.testing.assert_array_equal(
        read(path, None, places_at((0, 170), (0, -170), (0, 0))), [1, 2, np.nan]
    )


def test_scale_offset_nodata_and_masks_apply(tmp_path):
    def pack(file):
        file.scales, file.offsets = [0.5], [-10]

    path = raster_file(tmp_path / "a.tif", NUMBERED, nodata=7, change=pack)
    np.testing.assert_array_equal(read(path), np.where(NUMBERED == 7, np.nan, NUMBERED / 2 - 10))
    values = np.where(NUMBERED == 200, np.float32(-3.4e38), NUMBERED)
    path = raster_file(tmp_path / "b.tif", values, change=lambda one: one.write_mask(NUMBERED > 99))
    assert np.flatnonzero(np.isnan(read(path))).tolist() == [*range(100), 200]


def test_only_the_tiles_under_sites_are_read(tmp_path):
    tiles = {"tiled": True, "blockxsize": 16, "blockysize": 16, "compress": "deflate"}
    path = raster_file(tmp_path / "a.tif", NUMBERED, **tiles)
    with rasterio.open(path) as file:
        start = int(file.get_tag_item("BLOCK_OFFSET_1_0", "TIFF", 1))
    with path.open("r+b") as file:
        file.seek(start)
        file.write(bytes(20))
    assert read(path, None, places_at((85, -175), (85, 175))).tolist() == [0, 35]
    with pytest.raises(InputError, match=r"a\.tif is damaged"):
        read(path)


def test_a_band_goes_by_its_number_or_description(tmp_path):
    def describe(file):
        file.descriptions = ["Rain", "Snow"]

    path = raster_file(tmp_path / "a.tif", [NUMBERED, -NUMBERED], change=describe)
    assert [read(path, one)[0, 1] for one in ("1", "2", "snow")] == [1, -1, -1]
    for choice in (None, "3", "Hail"):
        with pytest.raises(InputError, match=r"--truth-column: 1 \(Rain\), 2 \(Snow\)"):
            read(path, choice)


@pytest.mark.parametrize(
    "data",
    [
        numbered(),
        numbered()[::-1],
        numbered().T,
        numbered(GRID.lons % 360),
        numbered(GRID.lons % 360).sortby("lon"),
        numbered().roll(lon=18, roll_coords=True),
        numbered(lat=GRID.lats + np.sin(GRID.lats) * 2),
        numbered(("lon", GRID.lons, EAST), ("lat", GRID.lats, NORTH)).rename(lat="J", lon="I").T,
    ],
)
def test_a_netcdf_is_read_by_its_axes(tmp_path, data):
    assert np.array_equal(read(netcdf_file(tmp_path / "a.nc", data)), NUMBERED)


def test_a_gap_in_an_axis_has_no_values(tmp_path):
    kept = np.abs(GRID.lons - 40) > 30
    found = read(netcdf_file(tmp_path / "a.nc", numbered()[:9, kept]))
    assert np.array_equal(~np.isnan(found), np.outer(GRID.lats > 0, kept))


def test_a_variable_and_its_month_must_be_named(tmp_path):
    monthly = (xr.DataArray([0.0, 0.5], {"month": [1, 2]}) + numbered()).where(numbered() != 5)
    monthly.encoding = {"dtype": "int16", "scale_factor": 0.5, "add_offset": 9.0, "_FillValue": -99}
    data = xr.Dataset({"T": monthly, "n": numbered(), "lat_bnds": (("lat", "b"), NUMBERED[:, :2])})
    path = netcdf_file(tmp_path / "a.cdf", data)
    np.testing.assert_array_equal(read(path, "t:2"), monthly[1])
    assert np.array_equal(read(path, "n"), NUMBERED)
    for choice, message in [
        (None, "several variables. Name one with --truth-column: T, n."),
        ("rain", "no variable 'rain'"),
        ("T", "2 bands in T, along month. Name one with --truth-column, from T:1 to T:2"),
        ("T:3", "no single band '3'"),
    ]:
        with pytest.raises(InputError, match=message):
            read(path, choice)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
def test_a_netcdf_4_reads_as_the_geotiff_does(tmp_path, crs):
    transform = Affine(3e5, 0, -9e6, 0, -3e5, 8e6) if crs == "EPSG:3857" else None
    path = raster_file(tmp_path / "a.tif", NUMBERED, transform, crs)
    rasterio.shutil.copy(path, tmp_path / "a.nc", driver="netCDF", FORMAT="NC4")
    np.testing.assert_array_equal(read(tmp_path / "a.nc"), read(path))


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_a_netcdf_that_names_another_file_is_refused(tmp_path, way):
    with h5py.File(path := tmp_path / "a.nc", "w") as file:
        if way == "link":
            file["n"] = h5py.ExternalLink("other.nc", "n")
        elif way == "storage":
            file.create_dataset("n", (2, 2), "u1", external=[("other.nc", 0, 4)])
        else:
            layout = h5py.VirtualLayout((2, 2), "u1")
            layout[:] = h5py.VirtualSource("other.nc", "n", (2, 2))
            file.create_virtual_dataset("n", layout)
    with pytest.raises(InputError, match="names another file"):
        read(path)


@pytest.mark.parametrize("name", ["a.vrt", "a.tif", "a.geojson"])
def test_a_vrt_is_refused_under_any_name(tmp_path, name):
    rasterio.shutil.copy(raster_file(tmp_path / "b.tif", NUMBERED), tmp_path / name, driver="VRT")
    with pytest.raises(InputError, match="names another file"):
        read(tmp_path / name)


def test_files_beside_a_raster_are_not_read(tmp_path):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        path = raster_file(tmp_path / "a.tif", NUMBERED, change=lambda one: one.write_mask(False))
    band = '<PAMRasterBand band="1"><Scale>2</Scale></PAMRasterBand>'
    (tmp_path / "a.tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    with rasterio.open(path) as file:
        assert (file.scales, file.read_masks(1).any()) == ((2,), False)
    assert np.array_equal(read(path), NUMBERED)


def test_a_raster_that_cannot_be_used_says_why(tmp_path):
    def cut(path):
        path.write_bytes(path.read_bytes()[:-700])
        return path

    (tmp_path / "empty.tif").touch()
    flat = numbered(("lon", GRID.lons, {"units": "km", "axis": "X"})).rename(lon="x")
    for path, message in [
        (raster_file(tmp_path / "a.tif", NUMBERED, crs=None), "has no CRS"),
        (raster_file(tmp_path / "b.tif", NUMBERED, Affine(9, 0, 5e5, 0, -9, 4e6)), "right CRS"),
        (raster_file(tmp_path / "c.tif", NUMBERED * 1j), "complex"),
        (raster_file(tmp_path / "d.tif", NUMBERED, crs='LOCAL_CS["mine"]'), "not lie on the Earth"),
        (cut(raster_file(tmp_path / "e.tif", NUMBERED)), "damaged"),
        (netcdf_file(tmp_path / "a.nc", flat), "has no CRS"),
        (cut(netcdf_file(tmp_path / "b.nc", numbered())), "damaged"),
        (netcdf_file(tmp_path / "c.nc", numbered()[0]), "no variable with rows"),
        (tmp_path / "empty.tif", "is not a GeoTIFF"),
    ]:
        with pytest.raises(InputError, match=f"{path.name} .*{message}"):
            read(path)
