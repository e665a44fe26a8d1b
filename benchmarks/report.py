"""What the views cost in a growing atlas, against one `import --no-report` of a 2° map.

    python -m benchmarks.report [--maps 50] [--places 100000] [--labels 200]

The maps are pure noise, which compresses worst. They form series of five. Times are of whole
commands, start-up included.
"""

import argparse
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.processor import processor
from blind_earth.atlas.folder import Atlas
from blind_earth.geography import natural_earth
from blind_earth.geography.built_in_places import built_in_places
from blind_earth.grid import MICRO, Grid
from blind_earth.kinds.choice.kind import answer_bands
from blind_earth.kinds.registry import fields_of
from blind_earth.spec.question import Question
from tests.support.painted import noise, paint_map, paint_values
from tests.support.programs import blind_earth

USUAL = Grid.from_bbox(step=2)
TRIES = 7


def timed(*arguments: object) -> float:
    start = time.perf_counter()
    blind_earth(*arguments).check_returncode()
    return time.perf_counter() - start


def imported(folder: Path, number: int, atlas: Path, *flags: str) -> float:
    lat, lon = np.meshgrid(USUAL.lats, USUAL.lons, indexing="ij")
    table = np.column_stack([lat.ravel(), lon.ravel(), noise(USUAL, 1000 + number).ravel()])
    path = folder / f"table-{number}.csv"
    np.savetxt(path, table, "%g", ",", header="lat,lon,probability", comments="")
    return timed("import", path, "--name", f"imported-{number}", "--out", atlas, *flags)


def grids(folder: Path, maps: int) -> None:
    def beside_unit(work: Callable[[int], float], tries: int = 1) -> tuple[float, float]:
        """Medians of the work and of the unit, which take turns as the machine's speed drifts."""
        units, seconds = [], []
        for at in range(max(tries, 2) + 1):
            units.append(imported(folder, at, Path(tempfile.mkdtemp(dir=folder)), "--no-report"))
            seconds += [work(at)] if at < tries else []
        return statistics.median(seconds), statistics.median(units)

    def tell(what: str, work: Callable[[int], float], target: float = 0, tries: int = 1) -> None:
        seconds, unit = beside_unit(work, tries)
        ratio = f"{seconds / unit:.1f} times an import --no-report of {unit:.2f} s"
        print(f"{what}: {seconds:.1f} s, {ratio}" + f" (target: {target})" * bool(target))

    atlas = Atlas(folder / "atlas")
    for number in range(maps):
        series = {"group": f"Family {number // 5}", "params": 10**9 * 2 ** (number % 5)}
        paint_map(atlas, f"model-{number}", noise(USUAL, number), USUAL, position=number, **series)
    tell(f"Scoring {maps} new maps, with the views", lambda _: timed("score", atlas.root), 15)
    pictures, page = len(list(atlas.root.rglob("*.png"))), atlas.gallery.stat().st_size / 1e6
    print(f"  {pictures} pictures, and a page of {page:.1f} MB")
    tell("The report, with nothing changed", lambda _: timed("report", atlas.root))
    tell("One more map, with the views", lambda at: imported(folder, at, atlas.root), 2.5, TRIES)

    everything = "--view debiased --with-truth --scores --coastline --projection equal-earth"
    some, pdf = atlas.map_paths()[-8:], folder / "figure.pdf"
    tell(
        f"A PDF of {len(some)} maps, with {everything}",
        lambda _: timed("figure", *some, "-o", pdf, *everything.split()),
    )


def places(folder: Path, count: int) -> None:
    atlas, asked = Atlas(folder / f"places-{count}"), built_in_places(f"even:{count}")
    lat, lon = np.array([asked.lat, asked.lon]) / MICRO + np.random.default_rng(0).normal(
        0, 5, (2, count)
    )
    bands = {"answer_lat": lat.clip(-90, 90), "answer_lon": lon}
    paint_values(atlas, "where", Question(**fields_of("where")), asked, bands)
    scoring = timed("score", atlas.root)
    figure = timed(
        "figure", atlas.root, "--view", "answer,error", "--with-truth", "-o", atlas.root / "f.png"
    )
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3
    print(
        f"{count:,} positions: {scoring:.1f} s to score with the views, {figure:.1f} s for a figure"
    )
    print(f"  the largest process so far: {peak:.0f} MB")


def paint_countries(atlas: Atlas, count: int) -> None:
    """A map at 4° whose labels are the largest countries. It knows them a little."""
    grid, names = Grid.from_bbox(step=4), natural_earth.names("countries")
    true = natural_earth.countries(grid, natural_earth.land(grid)).ravel().astype(int) - 1
    largest = np.argsort(-np.bincount(true[true >= 0], minlength=len(names)), kind="stable")[:count]
    odds = np.exp(
        np.random.default_rng(0).normal(0, 2, (count, grid.size)) + 4 * (largest[:, None] == true)
    )
    question = Question(
        prompt="Which country is at {coordinates}?", labels=[names[at] for at in largest]
    )
    bands = answer_bands(question.labels, odds / odds.sum(axis=0))
    paint_values(
        atlas, "countries", question, grid, {k: v.reshape(grid.shape) for k, v in bands.items()}
    )


def labels(folder: Path, count: int) -> None:
    seconds = []
    for some in (count // 10, count):
        paint_countries(atlas := Atlas(folder / f"labels-{some}"), some)
        seconds.append(timed("score", atlas.root))
        print(f"Scoring {some} labels, with the views: {seconds[-1]:.1f} s")
    print(f"  {seconds[1] / seconds[0]:.1f} times (target: 10)")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--maps", type=int, default=50)
    parser.add_argument("--places", type=int, default=100_000)
    parser.add_argument("--labels", type=int, default=200)
    sizes = parser.parse_args()
    print(processor())
    with tempfile.TemporaryDirectory() as folder:
        for count in (sizes.places // 10, sizes.places) if sizes.places else ():
            places(Path(folder), count)
        if sizes.labels:
            labels(Path(folder), sizes.labels)
        if sizes.maps:
            grids(Path(folder), sizes.maps)


if __name__ == "__main__":
    main()
