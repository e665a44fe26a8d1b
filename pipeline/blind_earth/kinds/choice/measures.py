"""Measures of many labels. Probabilities are by cell and label, and a truth is a label's place."""

import hashlib

import numpy as np
from scipy.special import softmax

from blind_earth.grid import Floats, Integers, Values

FLOOR = 1e-4
"""For debiasing, a smaller probability counts as this."""
_STAGES, _STEPS, _CLOSE = 9, 100, 1e-4
_SOLVED: dict[bytes, tuple[Floats, float]] = {}
"""By a digest of the problem. A map's scores, layers and zones all pose the same one."""
_MOST_SOLVED = 1000


def calls(probabilities: Values) -> Floats:
    """The likeliest label gets 1. Labels that tie share it."""
    top = probabilities == probabilities.max(axis=1, keepdims=True, initial=0)
    return np.asarray(top / top.sum(axis=1, keepdims=True, dtype=np.float32))


def at_truth(values: Values, truth: Integers) -> Floats:
    return np.asarray(values[np.arange(len(truth)), truth])


def among_first(count: int, probabilities: Values, truth: Integers) -> Floats:
    """Whether the truth is one of the likeliest labels. A tie for the last place counts in part."""
    own = at_truth(probabilities, truth)[:, None]
    above, level = (probabilities > own).sum(axis=1), (probabilities == own).sum(axis=1)
    return np.asarray(((count - above) / level).clip(0, 1))


def debias(probabilities: Values, weights: Values, shares: Floats) -> tuple[Floats, Values]:
    """The constants to add to each label's log-probability so that it wins its share of the weight.

    Also returns the `calls` that follow, in which cells that tie are split in proportion. This is
    optimal transport, by Sinkhorn's scaling of an ever sharper softmax.
    """
    present = shares > 0
    logs = np.log(np.maximum(probabilities[:, present], FLOOR), dtype=float)
    weights, wanted = weights / weights.sum(), shares[present] / shares.sum()
    key = b"".join(hashlib.sha256(one.ravel().data).digest() for one in (logs, weights, wanted))
    if len(_SOLVED) >= _MOST_SOLVED:
        _SOLVED.clear()
    added, temperature = _SOLVED[key] = _SOLVED.get(key) or _solve(logs, weights, wanted)
    constants, called = np.full(len(shares), -np.inf), np.zeros(probabilities.shape, np.float32)
    constants[present], called[:, present] = added, softmax((logs + added) / temperature, axis=1)
    return constants, called


def _solve(logs: Floats, weights: Values, wanted: Floats) -> tuple[Floats, float]:
    """The constants, and the last temperature."""
    added = -(weights @ logs)
    centred = logs + added - (logs + added).mean(axis=1, keepdims=True)
    spread = float(np.sqrt(weights @ centred**2).max())
    spread = spread if spread > 1e-9 else 1
    for temperature in spread / 2.0 ** np.arange(_STAGES):
        kernel, scales = softmax((logs + added) / temperature, axis=1), np.ones_like(added)
        for _ in range(_STEPS):
            won = np.maximum(scales * ((weights / (kernel @ scales)) @ kernel), 1e-30)
            if np.abs(won - wanted).sum() < _CLOSE:
                break
            scales = (scales * wanted / won).clip(1e-30, 1e30)
        added += temperature * np.log(scales)
    return added, float(temperature)


def shifted(probabilities: Values, constants: Floats) -> Floats:
    return np.asarray(softmax(np.log(np.maximum(probabilities, FLOOR)) + constants, axis=1))
