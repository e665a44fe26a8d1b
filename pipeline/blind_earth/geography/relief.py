"""ETOPO5, the heights of the ground and the sea floor that ship with us."""

import rasterio

from blind_earth.geography.gdal import gdal_settings
from blind_earth.geography.pixels import under_sites
from blind_earth.grid import Values
from blind_earth.places import Layout
from blind_earth.system.pack import pack_file

ETOPO5 = "ETOPO5"


def elevation(grid: Layout) -> Values:
    """In metres."""
    with gdal_settings(), rasterio.open(pack_file("etopo5/elevation.tif")) as raster:
        return under_sites(raster, 1, grid).astype("float32")
