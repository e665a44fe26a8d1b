"""The time and memory of scoring a 2° map against a tiled raster of a billion pixels.

    python -m benchmarks.raster_truth [--pixels 1e9]

The raster is ETOPO5 with each pixel repeated, which is quick to write and small on disk. Unpacked,
it has four bytes a pixel, and the map has a cell on nearly every tile.
"""

import argparse
import math
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.analysis import measure
from benchmarks.processor import processor

TILE = 512


def prepare(folder: Path, height: int) -> None:
    import numpy as np
    import rasterio

    from blind_earth.atlas.folder import Atlas
    from blind_earth.atlas.geotiff import write_raster
    from blind_earth.atlas.tags import Tags
    from blind_earth.geography.relief import elevation
    from blind_earth.grid import Grid
    from blind_earth.spec.question import Question

    grid, fine = Grid.from_bbox(step=2), Grid(-180, 90, 180 / height, height, 2 * height)
    metres = elevation(Grid.from_bbox(step=0.5))
    shape = {"height": fine.rows, "width": fine.cols, "count": 1, "dtype": "float32"}
    storage = {"tiled": True, "blockxsize": TILE, "blockysize": TILE, "compress": "zstd"}
    place = {"crs": "EPSG:4326", "transform": fine.transform}
    with rasterio.open(
        folder / "truth.tif", "w", zstd_level=1, **shape, **storage, **place
    ) as file:
        for _, window in file.block_windows():
            rows, cols = (np.arange(*one) * len(metres) // height for one in window.toranges())
            file.write(metres[rows][:, cols], 1, window=window)
    guess = elevation(grid) + np.random.default_rng(0).normal(0, 2000, grid.shape)
    kind = Question(prompt="{coordinates}", range=(-20000, 20000), unit="m").answer_kind
    tags = Tags(kind="imported", title="A guess", **kind.tags)
    write_raster(Atlas(folder / "atlas").map_path("guess"), grid, {"mean": guess.ravel()}, tags)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pixels", type=float, default=1e9)
    height = math.ceil(math.sqrt(parser.parse_args().pixels / 2))
    print(processor())
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # Elsewhere, because a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(prepare, folder, height).result()
        what, truth = f"Score at 2° against {2 * height**2:,} pixels", folder / "truth.tif"
        measure(what, "target: under 1 GB", "score", folder / "atlas", "--truth", truth)


if __name__ == "__main__":
    main()
