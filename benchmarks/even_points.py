"""Whether a score from `even:N` lies near the whole map's, and its interval holds what it claims.

    python -m benchmarks.even_points FOLDER [N] [TRIALS]

FOLDER holds complete 2° maps as CSV files with the columns lat, lon and p_land. Each trial turns
the points to a random orientation, and a point takes the answer and the truth of its cell.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from blind_earth.geography.place_files import places_named
from blind_earth.geography.sphere import direction_of, unit_vectors
from blind_earth.grid import MICRO, Grid, Points
from blind_earth.kinds.number.measures import estimates
from blind_earth.places import Places
from blind_earth.scoring import metrics
from blind_earth.scoring.sites import Sites
from blind_earth.scoring.truth import TruthSource

GRID = Grid.from_bbox()


def of_labels(said, real, bootstrap):
    levels = metrics.levels(said)
    return {
        "auc": bootstrap.auc(levels, real),
        "accuracy_debiased": bootstrap.debiased(levels, real),
        "accuracy": bootstrap.mean(metrics.credit(said, real)),
    }


def turned(places, seed):
    vectors = unit_vectors(places.lat / MICRO, places.lon / MICRO)
    at = Points.from_degrees(*direction_of(Rotation.random(None, seed).apply(vectors)))
    return Sites.of(Places(at.lat, at.lon, places.names, places.source))


def report(name, measure, cases, trials):
    errors, held, widths = {}, {}, {}
    for said, real in cases:
        whole = measure(said, real, Sites.of(GRID).bootstrap)
        for sites in trials:
            cells = GRID.cells(sites.points)
            for key, estimate in measure(said[cells], real[cells], sites.bootstrap).items():
                value, low, high = estimate.fields(key).values()
                errors.setdefault(key, []).append(abs(value - whole[key].value))
                held.setdefault(key, []).append(low <= whole[key].value <= high)
                widths.setdefault(key, []).append((high - low) / 2)
    for key, each in errors.items():
        print(
            f"{name}, {key}: within {np.quantile(each, 0.95):.3f} in 95% of {len(each):,} trials; "
            f"the interval, ±{np.mean(widths[key]):.3f}, holds it in {np.mean(held[key]):.1%}"
        )


def main(folder, count=500, trials=200):
    places = places_named(f"even:{count}")
    trials = [turned(places, seed) for seed in range(int(trials))]
    tables = (pd.read_csv(path) for path in sorted(Path(folder).glob("*.csv")))
    maps = [
        one.pivot(index="lat", columns="lon", values="p_land").to_numpy()[::-1] for one in tables
    ]
    land = TruthSource.land().mask(GRID).ravel()
    report(f"{len(maps)} maps", of_labels, [(one.ravel(), land) for one in maps], trials)
    heights = TruthSource.elevation().numbers(GRID).astype(float)
    noise = np.random.default_rng(0).normal(0, 1000, GRID.shape)
    blurred = [gaussian_filter(heights, cells) + noise for cells in (1, 5, 15)]
    cases = [(one.ravel(), heights.ravel()) for one in blurred]
    report("Blurred and noisy heights", estimates, cases, trials)


if __name__ == "__main__":
    main(*sys.argv[1:])
