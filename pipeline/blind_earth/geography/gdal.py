"""What rasterio raises when GDAL fails."""

# Copying and reprojecting raise GDAL's own errors, whose base class has no public name.
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

GDAL_ERRORS = (RasterioError, CPLE_BaseError)
