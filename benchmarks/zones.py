"""What scores by zone cost, and how often their intervals hold the true value.

    python -m benchmarks.zones [--maps 12] [--trials 1000]

Times are of whole commands without the report, on 2° maps of the truth under noise. In each trial,
every block of the globe has a chance of its own that a cell is right, whose mean is the true value.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.processor import processor
from benchmarks.report import TRIES, USUAL, timed
from blind_earth.analysis.zone_rows import FEWEST_BLOCKS
from blind_earth.analysis.zones import Zoning
from blind_earth.atlas.folder import Atlas
from blind_earth.scoring.bootstrap import TAIL, Bootstrap, interval
from blind_earth.scoring.sites import BLOCKS, blocks_of
from blind_earth.scoring.truth import TruthSource
from tests.support.painted import noise, paint_map


def times(atlas: Atlas, maps: int) -> None:
    land = TruthSource.land().mask(USUAL)
    for number in range(maps):
        paint_map(atlas, f"model-{number}", 0.3 * land + 0.7 * noise(USUAL, number), USUAL)
    plain, zoned = (
        statistics.median(timed("score", atlas.root, "--no-report", *flags) for _ in range(TRIES))
        for flags in ((), ("--by", "country"))
    )
    print(f"{maps} maps: {plain:.1f} s, and {zoned:.1f} s by country")
    print(f"  {zoned / plain:.1f} times (target: 3)")


def coverage(trials: int) -> None:
    random, zones = np.random.default_rng(1), Zoning("continent").zones([])
    numbers = zones.find(USUAL, TruthSource.land())
    print("Intervals that hold the true value: plain, and expanded")
    for number, name in enumerate(zones.names, 1):
        blocks, weights = blocks_of(USUAL)[numbers == number], USUAL.weights[numbers == number]
        bootstrap, held = Bootstrap.of(blocks, weights, FEWEST_BLOCKS), np.zeros(2)
        for _ in range(trials):
            right = random.random(len(blocks)) < random.beta(3.5, 1.5, BLOCKS)[blocks]
            resampled = bootstrap.mean(right).resampled
            ends = (interval(resampled, tail) for tail in (TAIL, bootstrap.expanded_tail))
            held += [low <= 0.7 <= high for low, high in ends]
        plain, expanded = held / trials
        print(f"  {name}, in {len(set(blocks))} blocks: {plain:.0%}, {expanded:.0%}")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--maps", type=int, default=12)
    parser.add_argument("--trials", type=int, default=1000)
    sizes = parser.parse_args()
    print(processor())
    if sizes.maps:
        with tempfile.TemporaryDirectory() as folder:
            times(Atlas(Path(folder) / "atlas"), sizes.maps)
    if sizes.trials:
        coverage(sizes.trials)


if __name__ == "__main__":
    main()
