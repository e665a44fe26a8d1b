"""Reading and writing Cloud Optimized GeoTIFFs, and checking their headers."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
import rasterio.warp
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from blind_earth.atlas.own_files import writing
from blind_earth.atlas.tags import MAX_VALUES, TAG, Tags
from blind_earth.errors import InputError
from blind_earth.geography.gdal import GDAL_ERRORS, gdal_settings, offline_rasters
from blind_earth.grid import MAX_CELLS, Bands, Grid, Values
from blind_earth.system.digests import file_digest
from blind_earth.system.files import disk_full

_COMPRESSION = {"compress": "deflate", "predictor": "yes"}
_LAYOUT = {"overview_resampling": "nearest", "bigtiff": "if_safer"}
_LARGE, _TILED = 1_000_000, {"tiled": True, "interleave": "band"}
"""Past so many cells, tiles and lighter compression write 3 times as fast, for 2% more bytes."""
_ALONE = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"}
"""Or GDAL would take an .aux.xml or a summary.txt in the folder for a part of the map."""
_MANY_BANDS = 32
_SMALL_BYTES = 1 << 20


def read_header(path: Path) -> tuple[Grid, Tags, tuple[str, ...]]:
    """With the names of its bands."""
    # A command opens a map many times, and a small file's digest is quicker than its header.
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= _SMALL_BYTES:
            return _known_header(path, file_digest(path))
    return _header(path)


@lru_cache(maxsize=1024)
def _known_header(path: Path, _digest: str) -> tuple[Grid, Tags, tuple[str, ...]]:
    return _header(path)


def _header(path: Path) -> tuple[Grid, Tags, tuple[str, ...]]:
    with _reading(path) as file:
        if cause := why_too_large(file, file.count):
            raise InputError(f"{path} {cause}. Move it out of the atlas, or resample it.")
        tags = tags_of(path, file)
        return checked_grid(path, file, tags), tags, tuple(file.descriptions)


def read_rows(path: Path, grid: Grid, places: Iterable[int], rows: range) -> list[Values]:
    """Bands by their places from 0, at one opening: they share their compressed blocks."""
    with _reading(path) as file:
        indexes = [place + 1 for place in places]
        return list(file.read(indexes, window=_window(grid, rows))) if indexes else []


def write_raster(path: Path, grid: Grid, bands: Bands, tags: Tags) -> None:
    """Write bands that are in memory whole."""
    write_windows(path, grid, list(bands), [(range(grid.rows), bands)], lambda: tags)


def write_windows(
    path: Path,
    grid: Grid,
    names: Sequence[str],
    windows: Iterable[tuple[range, Bands]],
    tags: Callable[[], Tags],
) -> None:
    profile = {"driver": "GTiff", "dtype": "float32", "nodata": math.nan, "crs": "EPSG:4326"}
    size = {"width": grid.cols, "height": grid.rows, "count": len(names)}
    level, layout = (1, _TILED) if grid.size > _LARGE else (4, {})
    # A block holds all bands and its padding, and must be unpacked whole to read one.
    is_small = len(names) > _MANY_BANDS or max(grid.shape) <= 128
    blocks = {"blocksize": 128 if is_small else 256}
    with (
        writing(path) as scratch,
        gdal_settings(GDAL_CACHEMAX=64 << 20, GDAL_PAM_ENABLED="NO", **_ALONE),
    ):
        # The COG driver can only copy a finished raster, which must not have to fit in memory.
        plain = scratch.with_name(f"{scratch.name}.rows")
        try:
            with _open(plain, "w", transform=grid.transform, **profile, **size, **layout) as file:
                for rows, bands in windows:
                    block = np.stack([bands[name] for name in names], dtype=np.float32)
                    file.write(block.reshape(-1, len(rows), grid.cols), window=_window(grid, rows))
                file.descriptions = tuple(names)
                file.update_tags(AREA_OR_POINT="Area", **{TAG: tags().text()})
            rasterio.shutil.copy(
                plain, scratch, driver="COG", level=level, **_COMPRESSION, **_LAYOUT | blocks
            )
            _read_back(scratch)
        except GDAL_ERRORS as error:
            if "Permission denied" in str(error):
                raise PermissionError(str(error)) from error
            raise disk_full(path) from error
        finally:
            plain.unlink(missing_ok=True)


def _read_back(path: Path) -> None:
    """GDAL only logs a write that fails on closing, so prove that every block is there."""
    with rasterio.open(path) as file:
        for _, window in file.block_windows(1):
            file.read(1, window=window)
        if TAG not in file.tags():
            raise RasterioError(f"{path} lost its tags")


def _open(path: Path, mode: str, **options: Any) -> Any:
    # A 1° grid whose corner is 0°, 0° looks like no transform at all to rasterio.
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return rasterio.open(path, mode, **options)


def _window(grid: Grid, rows: range) -> Window:
    return Window(0, rows.start, grid.cols, len(rows))


@contextmanager
def open_geotiff(path: Path, damaged: str, **settings: str) -> Iterator[Any]:
    """Anyone's GeoTIFF, as a rasterio dataset. `damaged` is the message if it cannot be read."""
    try:
        with offline_rasters(**settings), _open(path.absolute(), "r", driver="GTiff") as file:
            yield file
    except GDAL_ERRORS as error:
        raise InputError(damaged) from error


def _reading(path: Path) -> AbstractContextManager[Any]:
    if not path.is_file():
        raise InputError(f"{path} is no file. Name a map, such as atlas/maps/NAME.tif.")
    fix = "For a table of points, use `blind-earth import`."
    if path.suffix == ".tif":
        fix = "If it was drawn here, delete it and draw again, which asks nothing anew."
    return open_geotiff(path, f"{path} is damaged or is no GeoTIFF. {fix}", **_ALONE)


def tags_of(path: Path, file: Any) -> Tags:
    try:
        return Tags.read(file.tags()[TAG], path)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError):
        # GDAL opens a file that ends within its header, and drops the tags that it cannot read.
        if _is_cut_short(path, file):
            raise RasterioError(f"{path} ends early") from None
        raise InputError(
            f"{path} lacks Blind Earth's tags. Make it a map with "
            f"`blind-earth import {path} --name NAME`."
        ) from None


def _is_cut_short(path: Path, file: Any) -> bool:
    (height, width), size = file.block_shapes[0], path.stat().st_size
    last = f"{(file.width - 1) // width}_{(file.height - 1) // height}"
    start, length = (
        file.get_tag_item(f"BLOCK_{what}_{last}", "TIFF", bidx=1) for what in ("OFFSET", "SIZE")
    )
    return not (start and length) or int(start) + int(length) > size


_SPARE_VALUES = 1 << 26
"""A block is unpacked whole, so this is how far one may outgrow its raster."""


def why_too_large(file: Any, bands: int) -> str | None:
    """A few kilobytes can declare terabytes. `bands` is how many are to be read."""
    cells, block = file.width * file.height, math.prod(file.block_shapes[0])
    if cells > MAX_CELLS:
        return f"has {cells:,} cells, and the limit is {MAX_CELLS:,}"
    if cells * bands > MAX_VALUES:
        return f"has {cells * bands:,} values in {bands:,} bands, and the limit is {MAX_VALUES:,}"
    if (block - cells) * file.count > _SPARE_VALUES and block > 512 * 512:
        return f"has blocks of {block:,} cells, far more than its own {cells:,}"
    return None


def is_in_degrees(crs: Any) -> bool:
    """Whether its coordinates are longitude from Greenwich and latitude. No CRS is taken to be."""
    if not crs or crs == "EPSG:4326":
        return True
    place = [40.0], [50.0]
    return bool(crs.is_geographic) and np.allclose(
        rasterio.warp.transform(crs, "EPSG:4326", *place), place, atol=0.02
    )


def checked_grid(path: Path, file: Any, tags: Tags) -> Grid:
    """A GIS keeps our tags on a copy that it has warped, so they prove nothing of the grid."""
    across, skew_x, west, skew_y, down, north = file.transform[:6]
    grid = Grid(west, north, across, file.height, file.width)
    if not (is_in_degrees(file.crs) and _is_near_globe(grid)):
        cause = "is not in degrees of latitude and longitude: it was reprojected"
    elif skew_x or skew_y or across <= 0 or down >= 0:
        cause = "does not have north up and east to the right: it was flipped or turned"
    elif abs(across + down) * grid.rows > 0.01 * across:
        cause = f"has cells of {across:g}° by {-down:g}°, which are not square: it was resampled"
    elif _was_resampled(grid, tags):
        cause = (
            f"has {grid.size:,} cells where its tags count {sum(tags.cells.values()):,}: "
            "it was resampled"
        )
    else:
        return grid
    raise InputError(
        f"{path} {cause} after Blind Earth wrote it. Keep it out of the atlas, and use the "
        "original. Drawing that again asks nothing anew, and `blind-earth import` takes a copy "
        "with square cells in degrees."
    )


def _is_near_globe(grid: Grid) -> bool:
    west, south, east, north = np.abs(grid.bounds)
    return bool(west <= 720 and east <= 720 and south <= 270 and north <= 270)


def _was_resampled(grid: Grid, tags: Tags) -> bool:
    """Unlike a part that was cut out, whose cells are still the points that were asked."""
    counted = sum(tags.cells.values())
    if counted <= 0 or counted == grid.size:
        return False
    step = grid.step * math.sqrt(grid.size / counted)
    if tags.question and tags.kind == "drawn":
        # The tags hold the first cell's prompt, and so tell the step at which it was asked.
        then, now = (
            tags.question.text(*next(iter(replace(grid, step=one).points([0]))))
            for one in (step, grid.step)
        )
        return then == tags.prompt != now
    return grid.wraps and grid.cols == 2 * grid.rows and math.isclose(180 / step, round(180 / step))
