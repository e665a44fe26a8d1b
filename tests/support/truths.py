import geopandas

from blind_earth.analysis.truth import Truth
from tests.support.programs import ROOT


def truth_mask(grid, settings):
    return Truth.of(settings).mask(grid)


def land_fraction(grid, settings):
    return Truth.of(settings).fraction(grid)


def natural_earth_layer(name):
    return geopandas.read_parquet(ROOT / f"data/natural-earth/{name}.parquet")
