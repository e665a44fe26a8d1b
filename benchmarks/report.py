"""How long the report and a figure take, and how large the gallery's page is.

    python -m benchmarks.report

The maps are pure noise, which compresses worst, and all are scored. They form ten series.
Times are of whole commands.
"""

import tempfile
import time
from itertools import product
from pathlib import Path

from benchmarks.processor import processor
from blind_earth.atlas.folder import Atlas
from blind_earth.grid import Grid
from tests.support.painted import noise, paint_map
from tests.support.programs import blind_earth

MAPS = 50
USUAL, FINE = Grid.from_bbox(step=2), Grid.from_bbox(step=0.1)


def timed(*arguments: object) -> float:
    start = time.perf_counter()
    blind_earth(*arguments).check_returncode()
    return time.perf_counter() - start


def report(atlas: Atlas) -> tuple[float, float, list[str]]:
    """Seconds, the page's megabytes, and the pictures that were drawn."""
    before = {path: path.stat().st_mtime_ns for path in atlas.root.rglob("*.png")}
    seconds = timed("report", atlas.root)
    drawn = [
        path.relative_to(atlas.root).as_posix()
        for path in sorted(atlas.root.rglob("*.png"))
        if before.get(path) != path.stat().st_mtime_ns
    ]
    return seconds, atlas.gallery.stat().st_size / 1e6, drawn


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        atlas = Atlas(Path(folder))
        names = [f"model-{number}" for number in range(MAPS)]
        for number, name in enumerate(names):
            paint_map(
                atlas,
                name,
                noise(USUAL, number),
                USUAL,
                position=number,
                group=f"Family {number // 5}",
                params=10**9 * 2 ** (number % 5),
            )
        blind_earth("score", atlas.root, "--no-report").check_returncode()
        print(processor())

        eight = [atlas.map_path(name) for name in names[:8]]
        everything = "--view debiased --with-truth --scores --coastline --projection equal-earth"
        for ending, flags in product(("png", "svg", "pdf"), ("", everything)):
            seconds = timed("figure", *eight, "-o", f"{folder}/figure.{ending}", *flags.split())
            print(f"A figure of 8 maps as {ending}: {seconds:.1f} s {flags}")

        seconds, size, drawn = report(atlas)
        print(f"{MAPS} maps at 2°: {seconds:.1f} s for {len(drawn)} pictures")
        print(f"  page: {size:.1f} MB")
        seconds, _, drawn = report(atlas)
        print(f"Nothing changed: {seconds:.1f} s, {len(drawn)} pictures drawn")

        paint_map(atlas, "one-more", noise(USUAL, MAPS), USUAL, position=MAPS)
        seconds, size, drawn = report(atlas)
        print(f"One more map: {seconds:.1f} s")
        print(f"  drawn: {', '.join(drawn)}")

        fine = paint_map(atlas, "fine", noise(FINE), FINE, position=MAPS + 1)
        seconds, larger, _ = report(atlas)
        print(
            f"A map at 0.1°, {fine.path.stat().st_size / 1e6:.0f} MB as a GeoTIFF: {seconds:.1f} s"
        )
        print(f"  page: {larger:.1f} MB, {larger - size:.1f} MB more")


if __name__ == "__main__":
    main()
