import geopandas
import numpy as np
import rasterio
import shapely
from affine import Affine

from blind_earth.analysis.truths import truth_source
from blind_earth.grid import Points
from blind_earth.places import Places
from tests.support.programs import ROOT


def truth_mask(grid, settings):
    return truth_source(settings).mask(grid)


def land_fraction(grid, settings):
    return truth_source(settings).fraction(grid)


def natural_earth_layer(name):
    return geopandas.read_parquet(ROOT / f"data/natural-earth/{name}.parquet")


def box_file(path, *bounds):
    """A truth of the user's own."""
    path.write_text(shapely.to_geojson(shapely.box(*bounds)))
    return path


def places_at(*positions, names=None, countries=None):
    """From pairs of latitude and longitude."""
    points = Points.from_degrees(*np.transpose(positions))
    names = np.array(names or [""] * len(points), object)
    return Places(points.lat, points.lon, names, "a.csv", countries and np.array(countries, object))


def centres_of(grid):
    return places_at(*grid.points(range(grid.size)))


def raster_file(path, values, transform=None, crs="EPSG:4326", *, change=None, **profile):
    """Over the globe, unless a transform says otherwise. `change` gets the open file."""
    bands = np.reshape(values, (-1, *np.shape(values)[-2:]))
    count, height, width = bands.shape
    transform = transform or Affine(360 / width, 0, -180, 0, -180 / height, 90)
    shape = {"count": count, "height": height, "width": width, "dtype": bands.dtype}
    with rasterio.open(
        path, "w", "GTiff", crs=crs, transform=transform, **shape, **profile
    ) as file:
        file.write(bands)
        if change:
            change(file)
    return path
