"""Build the truth of the question `elevation` from ETOPO5.

Run it as `python data/etopo5/build.py etopo5.cdf`. README.md says where to get that file.
"""

import sys
from pathlib import Path

import rasterio
from affine import Affine
from scipy.io import netcdf_file

STEP = 0.25
CREDIT = "ETOPO5: NOAA National Geophysical Data Center, 1988. Every third point."


def main(source):
    with netcdf_file(source, mmap=False) as file:
        # From 90° S and 0° E. The stored longitudes drift from their multiples of 1/12°.
        metres = file.variables["ROSE"][::-3, ::3]
    rows, cols = metres.shape
    with rasterio.open(
        Path(__file__).with_name("elevation.tif"),
        "w",
        width=cols,
        height=rows,
        count=1,
        dtype="int16",
        crs="EPSG:4326",
        # Each point is the centre of its pixel.
        transform=Affine(STEP, 0, -STEP / 2, 0, -STEP, 90 + STEP / 2),
        tiled=True,
        compress="deflate",
        predictor=2,
        zlevel=9,
    ) as raster:
        raster.write(metres.astype("int16"), 1)
        raster.units, raster.descriptions = ["m"], ["elevation"]
        raster.update_tags(TIFFTAG_COPYRIGHT=CREDIT)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
