"""What knowing almost nothing would score on the same cells."""

import math

import numpy as np

from blind_earth.analysis.bootstrap import Bootstrap, interval
from blind_earth.analysis.metrics import Mask, Values, auc_of_levels, by_class, levels, mean
from blind_earth.grid import Floats, Grid, Integers

_CLOSE = 1e-9


def quadrants(grid: Grid) -> Integers:
    """Each cell's pair of hemispheres, from 0 to 3. Zero is north and east, as prompts have it."""
    west = grid.lons % 360 > 180
    return np.asarray(np.add.outer(2 * (grid.lats < 0), west), np.int64)


def against_baselines(
    grid: Grid,
    known: Mask,
    truth: Mask,
    bootstrap: Bootstrap,
    earned: Values,
    auc: float,
    outside: str,
) -> dict[str, float | str]:
    """The baselines and a verdict, for a map that `earned` this credit on its known cells.

    Each baseline is the best that its knowledge allows, being fitted to the truth itself.
    """
    weights = bootstrap.weights
    by_hemisphere = _best_guess(quadrants(grid)[known], truth, weights)
    by_latitude = _best_guess(np.repeat(np.arange(grid.rows), known.sum(axis=1)), truth, weights)
    rivals = {
        f"always {outside}": (~truth, 0.5),
        "hemispheres": by_hemisphere,
        "latitude alone": by_latitude,
    }
    accuracies = {name: mean(right, weights) for name, (right, _) in rivals.items()}
    unbeaten = [name for name in rivals if mean(earned, weights) <= accuracies[name] + _CLOSE]
    ranks_well = auc > max(by_hemisphere[1], by_latitude[1]) + _CLOSE
    if not len(truth):
        verdict = "no answers"
    elif truth.all() or not truth.any():
        verdict = "the truth has one answer here"
    elif unbeaten:
        verdict = f"no better than {unbeaten[0]}" + (", but ahead on AUC" * ranks_well)
    elif not ranks_well:
        verdict = "beats the baselines by accuracy only"
    else:
        leads = (
            interval(bootstrap.mean(earned - right).resampled)[0] for right, _ in rivals.values()
        )
        sure = all(lead > 0 for lead in leads)
        verdict = "beats the baselines" if sure else "not clearly above the baselines"
    constant, hemispheres, latitude = accuracies.values()
    return {
        "verdict": verdict,
        "baseline_always_water": constant,
        "baseline_hemispheres": hemispheres,
        "baseline_hemispheres_auc": by_hemisphere[1],
        "baseline_latitude": latitude,
        "baseline_latitude_auc": by_latitude[1],
    }


def _best_guess(groups: Integers, truth: Mask, weights: Floats) -> tuple[Mask, float]:
    """Where the commoner answer of each group is right, and the AUC of the groups' shares."""
    if not len(groups):
        return truth, math.nan
    true, false = by_class(groups, truth, weights)
    share = np.divide(true, true + false, out=np.zeros_like(true), where=true > 0).round(12)
    places = levels(share)
    auc = auc_of_levels(np.bincount(places, true), np.bincount(places, false))
    return (share > 0.5)[groups] == truth, auc
