"""Measures of numbers, which are on the scale of their scores and hold no NaN."""

from blind_earth.grid import Floats
from blind_earth.scoring.bootstrap import Bootstrap, Estimate
from blind_earth.scoring.metrics import levels, percentiles, quantiles


def debiased(said: Floats, real: Floats, weights: Floats) -> Floats:
    """The truth's values in the order of the answers. Equal answers get the median of theirs."""
    return quantiles(real, weights, percentiles(levels(said), weights))


def estimates(said: Floats, real: Floats, bootstrap: Bootstrap) -> dict[str, Estimate]:
    """Those by which maps are set against each other and against the baselines."""
    return {
        "rank_correlation": bootstrap.rank_correlation(said, real),
        "mae_debiased": bootstrap.mean(abs(debiased(said, real, bootstrap.weights) - real)),
        "mae": bootstrap.mean(abs(said - real)),
    }
