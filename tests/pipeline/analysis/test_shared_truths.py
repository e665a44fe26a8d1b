import socket
import threading
import zipfile
from contextlib import suppress

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely

from blind_earth import InputError
from blind_earth.atlas.folder import Atlas
from blind_earth.geography.polygons import read_polygons
from blind_earth.geography.rasterize import at_centres
from blind_earth.importing.importer import import_map
from tests.support.painted import COARSE, noise

LON, LAT = np.meshgrid(COARSE.lons, COARSE.lats)
ISLAND, WORLD = shapely.box(170, -10, -170, 10), shapely.box(-180, -90, 180, 90)
ON_ISLAND = (abs(LON) > 170) & (abs(LAT) < 10)


def parallel(lat, lons=range(-180, 181, 30)):
    return [(lon, lat) for lon in lons]


def inside(tmp_path, shape, crs=4326):
    gpd.GeoDataFrame(geometry=[shape], crs=crs).to_parquet(tmp_path / "a.parquet")
    return at_centres([(read_polygons(tmp_path / "a.parquet"), 1)], COARSE) == 1


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        (ISLAND, ON_ISLAND),
        (shapely.box(170, -10, -180, 10), ON_ISLAND & (LON > 0)),
        (shapely.Polygon(WORLD.exterior, [ISLAND.exterior]), ~ON_ISLAND),
        (shapely.box(170, -90, -170, -70), (abs(LON) > 170) & (LAT < -70)),
        (shapely.Polygon(parallel(70, [0, 120, -120])), LAT > 70),
        (shapely.Polygon(parallel(-70)), LAT < -70),
        (shapely.Polygon(parallel(-80), [parallel(-60)]), abs(LAT + 70) < 10),
        (WORLD, LAT < 90),
        (shapely.box(-179, -89, 179, 89), LAT < 90),
        (shapely.box(-180, -30, 180, 30), abs(LAT) < 30),
        (shapely.box(-180, 0, 100, 10), (LON < 100) & (LAT == 5)),
        (shapely.box(-100, 0, 100, 10), (abs(LON) < 100) & (LAT == 5)),
    ],
    ids=lambda value: "",
)
def test_edges_across_the_antimeridian_and_rings_round_a_pole(tmp_path, shape, expected):
    assert np.array_equal(inside(tmp_path, shape), expected)


def test_only_an_edge_that_could_go_either_way_is_warned_of(tmp_path, caplog):
    inside(tmp_path, WORLD)
    assert not caplog.text
    assert np.array_equal(inside(tmp_path, ISLAND, 4269), ON_ISLAND)
    assert "read as going across the antimeridian" in caplog.text


@pytest.mark.parametrize("crs", ["ESRI:54030", "+proj=moll +lon_0=150 +datum=WGS84"])
def test_polygons_that_pass_the_outline_of_a_world_map(tmp_path, crs):
    assert np.array_equal(inside(tmp_path, shapely.box(-19e6, -9.1e6, 19e6, 0), crs), LAT < 0)
    with pytest.raises(InputError, match="Check that CRS"):
        inside(tmp_path, shapely.box(0, 0, 9e8, 9e8), crs)


@pytest.fixture
def unvisited(monkeypatch):
    """An address of our own, at which nothing may arrive."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    visits = []

    def hang_up():
        with suppress(OSError):
            while request := (visitor := listener.accept()[0]).recv(99):
                visits.append(request)
                visitor.close()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=hang_up, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/a"
        socket.create_connection(listener.getsockname()).close()
    assert not visits


def test_a_truth_that_names_an_address_causes_no_request(tmp_path, unvisited):
    source = f"<OGRVRTLayer name='a'><SrcDataSource>{unvisited}</SrcDataSource></OGRVRTLayer>"
    (path := tmp_path / "a.geojson").write_text(f"<OGRVRTDataSource>{source}</OGRVRTDataSource>")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(path, path.name)
    for file in (path, tmp_path / "a.zip"):
        with pytest.raises(InputError, match="never followed"):
            read_polygons(file)
    link = f'{{"crs": {{"type": "link", "properties": {{"href": "{unvisited}"}}}}, '
    path.write_text(link + shapely.to_geojson(WORLD)[1:])
    assert read_polygons(path)[0].equals(WORLD)


def test_nor_does_a_mask_beside_a_geotiff(tmp_path, unvisited):
    path = tmp_path / "a.tif"
    with rasterio.open(
        path, "w", "GTiff", 36, 18, 1, "EPSG:4326", COARSE.transform, "float32"
    ) as file:
        file.write(noise(), 1)
    path.with_suffix(".tif.msk").write_text(
        '<VRTDataset rasterXSize="36" rasterYSize="18"><Metadata><MDI key="INTERNAL_MASK_FLAGS_1">2'
        '</MDI></Metadata><VRTRasterBand dataType="Byte" band="1"><SimpleSource><SourceFilename>'
        f"/vsicurl/{unvisited}</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>"
    )
    with suppress(InputError):
        import_map(path, Atlas(tmp_path / "atlas"), "a")
