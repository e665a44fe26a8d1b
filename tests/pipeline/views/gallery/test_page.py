"""A page takes from the one before what it holds of the maps that have not changed."""

import numpy as np

from blind_earth.analysis.writing import score_atlas
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.maps import Map
from blind_earth.grid import Grid
from blind_earth.spec.experiment import AnalysisSettings
from tests.support.gallery import ELEVATION, paint_numbers, write_page
from tests.support.painted import noise, paint_map

GRID = Grid.from_bbox(step=30)


def test_only_changed_maps_are_read_and_the_page_is_as_if_written_anew(tmp_path, monkeypatch):
    atlas, read, read_bands = Atlas(tmp_path), set(), Map.read_bands
    for seed, name in enumerate(["kept", "redrawn", "scored", "gone"]):
        paint_map(atlas, name, noise(GRID, seed), GRID)
    paint_numbers(atlas, "low", ELEVATION, GRID, 100 * noise(GRID))
    write_page(atlas)
    paint_map(atlas, "redrawn", np.ones(GRID.shape), GRID)
    score_atlas(atlas, AnalysisSettings(), ["scored"])
    atlas.map_path("gone").unlink()
    # This widens the scale of the other map of numbers.
    paint_numbers(atlas, "high", ELEVATION, GRID, 5000 * noise(GRID))

    def noting(raster, *arguments):
        read.add(raster.name)
        return read_bands(raster, *arguments)

    monkeypatch.setattr(Map, "read_bands", noting)
    write_page(atlas)
    assert "redrawn" in read and "kept" not in read
    page = atlas.gallery.read_text()
    atlas.gallery.unlink()
    write_page(atlas)
    assert atlas.gallery.read_text() == page
