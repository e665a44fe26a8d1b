"""Measures of two labels: the order of the answers, their baselines, and removing their lean."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from blind_earth.grid import Bands, Floats, Integers, Mask, Values
from blind_earth.scoring.bootstrap import Bootstrap, Estimate
from blind_earth.scoring.metrics import by_class, debiased_accuracy, debiased_calls, levels
from blind_earth.scoring.sites import Sites

_CERTAIN = 7.0
"""How far the log-odds of 0 and 1 are put beyond all others."""


def order_of(bands: Bands) -> Values:
    """Sorts sites as the probability does, and also those that it rounds to 0 or 1."""
    return bands["log_odds" if _has_finer_odds(bands) else "probability"]


def finite_log_odds(bands: Bands) -> Floats:
    """In the same order."""
    odds = order_of(bands).astype(float)
    odds = odds if _has_finer_odds(bands) else logit(odds.clip(0, 1))
    beyond = np.abs(odds[np.isfinite(odds)]).max(initial=0) + _CERTAIN
    return np.asarray(odds.clip(-beyond, beyond))


def _has_finer_odds(bands: Bands) -> bool:
    # A count's log-odds are smoothed, so they would part 3 of 3 from 4 of 4.
    if "log_odds" not in bands or np.nanmax(bands.get("samples", 0), initial=0):
        return False
    # A user may have changed a Dataset's probability, and left its log-odds.
    close = np.abs((1 + np.tanh(bands["log_odds"] / 2)) / 2 - bands["probability"]) < 0.01
    return bool((close | np.isnan(bands["probability"])).all())


def debiased_share(places: Integers, truth: Mask, weights: Floats) -> Floats:
    """How far each site has the first label once the map is debiased, from the scores' `levels`.

    Sites that tie at the cut have it in part.
    """
    return np.asarray(debiased_calls(*by_class(places, truth, weights))[places])


def debiased_probability(log_odds: Floats, truth: Mask, weights: Floats) -> tuple[Floats, float]:
    """With one constant added to all log-odds, so that as much of the weight is above one half
    as is truly inside. Also returns the share of the weight that ties at the cut."""
    if not len(log_odds):
        return log_odds, 0
    odds, places = np.unique(log_odds, return_inverse=True)
    true, false = by_class(places, truth, weights)
    called = debiased_calls(true, false)
    # The highest log-odds that are not called, and the lowest that are. A split score is both.
    below = odds[called < 1].max(initial=-np.inf)
    above = odds[called > 0].min(initial=np.inf)
    probability = expit(odds - (below + above) / 2)
    if below == above:
        # Cells that tie at the cut get the share of them that is called, as far as order allows.
        at = int(np.searchsorted(odds, below))
        low, _, high = np.pad(probability, 1, constant_values=(0, 1))[at : at + 3]
        probability[at] = np.clip(called[at], low, high)
    tied = np.average((called > 0) & (called < 1), weights=true + false)
    return probability[places], float(tied)


@dataclass(frozen=True, eq=False)
class Baseline:
    """The best that some knowledge allows, being fitted to the truth itself."""

    name: str
    accuracy: Estimate
    auc: Estimate
    debiased: float
    """Its accuracy if it too must give each label its true share."""


def baselines(sites: Sites, truth: Mask, outside: str) -> list[Baseline]:
    """Knowing nothing, the hemispheres and the latitude."""
    rows, bootstrap = sites.rows, sites.bootstrap
    constant = _best_guess(f"always {outside}", np.zeros_like(rows), truth, bootstrap)
    return [
        replace(constant, accuracy=bootstrap.mean(~truth)),
        _best_guess("hemispheres", sites.quadrants, truth, bootstrap),
        _best_guess("latitude alone", rows, truth, bootstrap),
    ]


def _best_guess(name: str, groups: Integers, truth: Mask, bootstrap: Bootstrap) -> Baseline:
    """Each group of cells gets its commoner answer, and is ranked by its true share."""
    true, false = by_class(groups, truth, bootstrap.weights)
    share = np.divide(true, true + false, out=np.zeros_like(true), where=true > 0).round(12)
    right, places = (share > 0.5)[groups] == truth, levels(share)
    debiased = float(debiased_accuracy(np.bincount(places, true), np.bincount(places, false)))
    return Baseline(name, bootstrap.mean(right), bootstrap.auc(places[groups], truth), debiased)
