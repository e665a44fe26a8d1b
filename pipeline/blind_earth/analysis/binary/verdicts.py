"""A map's scores in plain words. docs/scoring.md lists them."""

from collections.abc import Iterable, Sequence

from blind_earth.analysis.binary.baselines import Baseline
from blind_earth.analysis.bootstrap import Estimate, interval
from blind_earth.analysis.metrics import Mask
from blind_earth.analysis.ranking import MIN_COVERAGE, is_partial
from blind_earth.answers.subjects import Labels

LEAN, STRONG_LEAN = 0.05, 0.2
"""How far the share that a map gives a label may lie from the true share."""
BALANCED = "balanced"
_CLOSE = 1e-9


def why_no_verdict(truth: Mask, coverage: float) -> str | None:
    if not len(truth):
        return "no answers"
    if is_partial(coverage):
        return f"no verdict under {MIN_COVERAGE:.0%} coverage"
    return "the truth has one answer here" if truth.all() or not truth.any() else None


def on_accuracy(accuracy: Estimate, auc: Estimate, baselines: Sequence[Baseline]) -> str:
    ranks_well = all(auc.value > one.auc.value + _CLOSE for one in baselines)
    for one in baselines:
        if accuracy.value <= one.accuracy.value + _CLOSE:
            return f"no better than {one.name}" + ", but ahead on AUC" * ranks_well
    if not ranks_well:
        return "beats the baselines by accuracy only"
    sure = _clearly_above(accuracy, (one.accuracy for one in baselines))
    return "beats the baselines" if sure else "not clearly above the baselines"


def on_shape(auc: Estimate, baselines: Sequence[Baseline]) -> str:
    """By AUC alone, which no lean changes."""
    chance, *others = baselines
    if not _clearly_above(auc, [chance.auc]):
        return "no better than chance"
    for one in sorted(others, key=lambda one: one.auc.value):
        if auc.value <= one.auc.value + _CLOSE:
            return f"no better than {one.name}"
    sure = _clearly_above(auc, (one.auc for one in others))
    return "above the baselines" if sure else "not clearly above the baselines"


def on_lean(share: float, true_share: float, labels: Labels) -> str:
    """From the share of the area that the map gives its first label."""
    label, lean = labels[share < true_share], abs(share - true_share)
    if min(share, 1 - share) < _CLOSE:
        return f"always says {label}"
    if lean < LEAN:
        return BALANCED
    return f"leans {'strongly ' * (lean >= STRONG_LEAN)}to {label}"


def _clearly_above(score: Estimate, others: Iterable[Estimate]) -> bool:
    return all(interval((score - other).resampled)[0] > _CLOSE for other in others)
