"""A model's whole distribution over the numbers of a range, from a bounded number of readings.

The tree of tokens is read a level at a time. What ends at a run that was read is counted exactly.
Of the runs that go on, the likely ones are read, and one from each stretch of the others. The rest
keep their own digits and their probability, and borrow only how that one continues. If neighbours
continue too differently for that, twice as many are read.
"""

from __future__ import annotations

import math
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from blind_earth.answers.records import Answer, Status
from blind_earth.grid import Floats, Integers, Mask, Values
from blind_earth.models.local.engine.reading import Path, Walk, Walks
from blind_earth.models.local.numerals import Numerals, Shapes
from blind_earth.models.local.prompts import Prompts

RUNS, ENOUGH_RUNS, MOST_DOUBLINGS = 8, 250, 6
"""A run's claim to be read is its share times `RUNS`, or more where it moves the mean. A level's
readings are doubled until one of the other two is reached."""
OWN_CLAIM, FAMILY_CLAIM = 0.5, 0.2
"""From these on, a run is read itself, and siblings borrow only from each other."""
FIRST_ERROR, STANDARD_ERROR = 0.045, 0.02
"""Of the share that ends or grows at one level, above which more of it is read. At first, few
siblings are read, and the differences between cousins overstate it."""
MEAN_STAKE = 6.5
"""The mean must be so much nearer, as a share of the range, than a quantile's level."""
LAST_DIGIT_EFFORT = 0.25
"""A number with no room for another digit can only stay or leave, so fewer are read at first."""
FAR_EFFORT = 0.3
"""For the geometric mean of a run's share and its relative distance from the one before."""
MEMBERS = 16
"""The equally likely texts that a run stands for."""
RARE_SHAPE = 0.005
"""Shapes with a smaller share are sampled together."""
FINE, LIGHT, MOST_DIGITS = 0.002, 0.02, 1e7
"""Decimals are left unread once they span this share of the range and of the probability, or at
the digits that a map's float32 holds."""
NEGLIGIBLE, MOST_TOKENS = 0.004, 32
"""Once a kind has only this share, or after so many tokens, numbers end where they stand."""
VALUES = 64
GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Runs:
    """Each stands for some texts of one shape."""

    paths: list[Path]
    shapes: list[str]
    digits: Floats
    """(run, member)"""
    weights: Floats
    borrowed: Floats
    """The part of each weight that is not the run's own."""


@dataclass(frozen=True)
class Children:
    """What follows some runs: a row for each run and token, and a column for each member."""

    parents: Integers
    tokens: Integers
    shapes: Integers
    digits: Floats
    weights: Floats
    """0 for a member that can no longer end in the range."""
    values: Floats
    """If it ends here. NaN if that is no number of the range."""
    is_fine: Mask
    """For each row: whether the rest of it hardly matters."""
    is_exact: Mask
    effort: Floats
    """For each row: how densely it is to be read, for its probability."""

    @property
    def kinds(self) -> Integers:
        """Their shapes, with leading zeros apart, which go on as no other digits do."""
        return np.asarray(self.shapes * 2 + ~self.digits.any(axis=1))

    def __getitem__(self, rows: Values) -> Children:
        return Children(*(column[rows] for column in vars(self).values()))


@dataclass(frozen=True)
class Level:
    """What reading some runs has shown."""

    runs: Runs
    values: Floats
    weights: Floats
    """Of the numbers that have ended."""
    children: Children
    shapes: list[str]
    doubt: float
    """The standard error that borrowing causes, as a probability."""

    @property
    def mass(self) -> float:
        return float(self.weights.sum() + self.children.weights.sum())


class Numbers(Walks):
    later_tokens = 56

    def __init__(self, prompts: Prompts) -> None:
        self._numerals = Numerals(prompts)
        self._tokens = torch.tensor(self._numerals.tokens, dtype=torch.long)
        self._not_ends = torch.tensor(self._numerals.tokens + self._numerals.spoilers).long()
        self._low, self._high = prompts.question.answer_kind.number_range
        self._largest = max(-self._low, self._high)
        # The errors of the levels add up, so long numbers need more care at each.
        self._care = min(4, max(1, math.log10(self._largest) - 4))

    def rows(self, logits: Tensor) -> Values:
        """The probability of each numeral, and last that of all tokens that end a number."""
        # A few rows at a time stay in the processor's cache.
        return torch.cat(list(map(self._shares, logits.split(16)))).cpu().double().numpy()

    def _shares(self, logits: Tensor) -> Tensor:
        shares = logits.float().softmax(-1)
        numerals = shares[:, self._tokens.to(logits.device)]
        # Summed, since one minus the numerals would be rounding error where a model goes on.
        ends = shares.index_fill_(1, self._not_ends.to(logits.device), 0).sum(-1)
        return torch.column_stack([numerals, ends])

    def walk(self, first: Values) -> Walk:
        root = Runs([()], [""], np.zeros((1, MEMBERS)), np.ones(1), np.zeros(1))
        level = self._level(root, first[None])
        values, weights, ended = [], [], 0.0
        for length in range(1, MOST_TOKENS + 1):
            if math.isnan(level.doubt):
                return Answer(Status.FAILED)
            children = level.children
            stop = _can_stop(children, ended + level.weights.sum()) | (length == MOST_TOKENS)
            counts = stop[:, None] & ~np.isnan(children.values)
            values += [level.values, children.values[counts]]
            weights += [level.weights, children.weights[counts]]
            ended += weights[-2].sum() + weights[-1].sum()
            if stop.all():
                break
            level = yield from self._next_level(level, children[~stop], ended)
        if not ended:
            return Answer(Status.NEITHER, (-np.inf,))
        parts = equal_parts(np.concatenate(values), np.concatenate(weights))
        return Answer(Status.MEASURED, (min(0.0, math.log(ended)),), values=tuple(parts.tolist()))

    def _next_level(
        self, last: Level, children: Children, ended: float
    ) -> Generator[list[Path], Values, Level]:
        read: dict[Path, Values] = {}
        for doublings in range(MOST_DOUBLINGS + 1):
            runs = _chosen(last, children, ended + children.weights.sum(), doublings)
            if unread := [path for path in runs.paths if path not in read]:
                read.update(zip(unread, (yield unread), strict=True))
            level = self._level(runs, np.array([read[path] for path in runs.paths]))
            error = STANDARD_ERROR if doublings else FIRST_ERROR
            allowed = error / self._care * (ended + level.mass)
            if len(read) >= ENOUGH_RUNS or not level.doubt > allowed:
                break
        return level

    def _level(self, runs: Runs, shares: Floats) -> Level:
        step = self._numerals.after(runs.shapes)
        known = self._numerals.describe(step.shapes)
        counts = (known.is_open + known.is_number > 0)[step.which] & (shares[:, :-1] > 0)
        parents, tokens = at = np.nonzero(counts)
        shape = Shapes(*(column[step.which[at], None] for column in known))
        digits = runs.digits[parents] * step.factor[at][:, None] + step.added[at][:, None]
        weights = np.repeat((runs.weights[parents] * shares[at] / MEMBERS)[:, None], MEMBERS, 1)
        values, is_open = self._values(shape, digits), shape.is_open[:, 0] > 0
        weights *= np.where(shape.is_open, self._can_count(shape, digits), ~np.isnan(values))
        is_inside = ~np.isnan(values + self._values(shape, digits + 1))
        can_stop = (is_inside | (weights == 0)).all(axis=1) & (shape.has_point[:, 0] > 0)
        effort = np.maximum(self._care, self._stakes(shape, digits, 1))
        can_grow = self._can_count(shape, digits * 10).any(axis=1)
        children = Children(
            parents,
            np.array(self._numerals.tokens, np.int64)[tokens],
            step.which[at],
            digits,
            weights,
            values,
            can_stop & (shape.divisor[:, 0] * FINE * (self._high - self._low) >= 1),
            can_stop & (digits.min(axis=1) >= MOST_DIGITS),
            effort * np.where(can_grow, 1, LAST_DIGIT_EFFORT),
        )

        before = Shapes(*(column[:, None] for column in self._numerals.describe(runs.shapes)))
        own = self._values(before, runs.digits)
        own_weights = ~np.isnan(own) * (runs.weights * shares[:, -1] / MEMBERS)[:, None]
        totals, has_grown = weights.sum(axis=1), (shape.has_point[:, 0] == 0) & is_open
        stays, grows = (
            np.bincount(parents, totals * which, len(own)) for which in (~has_grown, has_grown)
        )
        outcomes = np.stack([stays + own_weights.sum(axis=1), grows]) / runs.weights
        doubt = _doubt(runs, outcomes, self._stakes(before, runs.digits, 0.5))
        all_values = np.concatenate([own, values[~is_open]])
        all_weights = np.concatenate([own_weights, weights[~is_open]])
        return Level(
            runs,
            all_values[all_weights > 0],
            all_weights[all_weights > 0],
            children[is_open & (totals > 0)],
            step.shapes,
            math.nan if np.isnan(shares).any() else doubt,
        )

    def _stakes(self, shape: Shapes, digits: Floats, onward: float) -> Floats:
        """For each row: what another digit does to the mean, against what it does to a level.

        A short number is taken to grow as long as it can with the probability `onward`.
        """
        size = digits.mean(axis=1) * (shape.has_point[:, 0] == 0)
        room = _room(size.clip(min=1), self._largest)
        shift = size * np.maximum(np.minimum(room, 9), onward * room) / (self._high - self._low)
        return np.asarray(MEAN_STAKE * np.minimum(shift, 1))

    def _values(self, shape: Shapes, digits: Floats) -> Floats:
        values = shape.sign * digits / shape.divisor + 0.0
        counts = (shape.is_number > 0) & (self._low <= values) & (values <= self._high)
        return np.where(counts, values, np.nan)

    def _can_count(self, shape: Shapes, digits: Floats) -> Mask:
        """Whether more tokens could make it a number of the range."""
        least = np.where(shape.sign < 0, -self._high, self._low)
        most = np.where(shape.sign < 0, -self._low, self._high)
        reach = (digits + 1) * np.where(shape.has_point, 1 / shape.divisor, _room(digits, most))
        fits = (digits * shape.lacking / shape.divisor <= most) & (reach > least)
        return np.asarray(fits | (shape.sign == 0))


def _room(digits: Floats, most: Floats | float) -> Floats:
    """The largest power of ten by which they can be multiplied, and at least 1."""
    with np.errstate(all="ignore"):
        return np.asarray(10 ** np.floor(np.log10(np.fmax(most / digits, 1)) + 1e-9))


def _can_stop(children: Children, ended: float) -> Mask:
    """Which are counted as they stand."""
    weights, is_number = children.weights.sum(axis=1), ~np.isnan(children.values)
    # A sign alone may yet lead nowhere, so nothing is small for being smaller than that.
    total = ended + children.weights[is_number].sum()
    is_rare = np.bincount(children.kinds, weights)[children.kinds] < NEGLIGIBLE * total
    return np.asarray(
        children.is_exact
        | (children.is_fine & (weights < LIGHT * total))
        | (is_rare & (is_number | (children.weights == 0)).all(axis=1))
        | (weights.sum() < NEGLIGIBLE * ended)
    )


def _chosen(last: Level, children: Children, total: float, doublings: int) -> Runs:
    """The children to read. Those of fewer doublings are among them."""
    children = children[np.lexsort((children.digits.mean(axis=1), children.shapes))]
    weights, shapes = children.weights.sum(axis=1), children.shapes
    # A run that lies far from its neighbour would borrow badly, so it counts for more.
    sizes, shares = children.digits.mean(axis=1) + 1, weights / total
    gaps = np.append(0, np.diff(sizes) * (np.diff(shapes) == 0)) / sizes
    claims = np.maximum(shares, np.sqrt(shares * gaps.clip(min=0)) * FAR_EFFORT)
    claims *= children.effort * RUNS
    light = np.flatnonzero(claims < OWN_CLAIM)
    kinds = children.kinds[light]
    kinds[np.bincount(kinds, shares[light])[kinds] < RARE_SHAPE] = -1
    stretches = _stretches(claims[light], kinds, children.parents[light])
    lenders, count = np.arange(len(weights)), 2**doublings
    # How a number goes on depends on its last digit too, so the stretches take turns among those.
    for turn, stretch in enumerate(np.unique(stretches), len(last.runs.paths[0])):
        rows = light[stretches == stretch]
        rows = rows[np.argsort(children.digits[rows, 0] % 10, kind="stable")]
        lenders[rows] = rows[_picked(claims[rows], count, (0.5 + GOLDEN * turn) * count % 1)]
    read, lender = np.unique(lenders, return_inverse=True)

    # A rare shape that was not picked gives its weight to the one that was.
    counts = (children.weights > 0) & (shapes == shapes[lenders])[:, None]
    owners, digits = lender[np.nonzero(counts)[0]], children.digits[counts]
    shares = children.weights[counts] / np.bincount(owners, children.weights[counts])[owners]
    order = np.lexsort((digits, owners))
    spots = (np.arange(len(read) * MEMBERS) + 0.5) / MEMBERS
    members = digits[order][np.searchsorted(np.cumsum(shares[order]), spots)]
    summed, chosen = np.bincount(lender, weights).astype(float), children[read]
    steps = zip(chosen.parents.tolist(), chosen.tokens.tolist(), strict=True)
    return Runs(
        [(*last.runs.paths[parent], token) for parent, token in steps],
        [last.shapes[shape] for shape in chosen.shapes],
        members.reshape(-1, MEMBERS),
        summed,
        summed - weights[read],
    )


def _stretches(claims: Floats, kinds: Integers, parents: Integers) -> Integers:
    """Label neighbours of one kind whose claims add up to about 1: siblings, where they can."""
    families = np.unique(kinds * (parents.max(initial=0) + 1) + parents, return_inverse=True)[1]
    is_large = (np.bincount(families, claims)[families] >= FAMILY_CLAIM) & (kinds >= 0)
    groups, found = np.where(is_large, families, -2 - kinds), np.zeros_like(kinds)
    for group in np.unique(groups):
        own = claims[groups == group]
        middles = (np.cumsum(own) - own / 2) / own.sum()
        found[groups == group] = found.max() + 1 + middles * max(1, round(own.sum()))
    return found


def _picked(claims: Floats, count: int, offset: float) -> Integers:
    """For each, the one that lies at `offset` in its part, of `count` parts with equal claims."""
    widths = claims / claims.sum() * count
    ends = np.cumsum(widths)
    picks = np.searchsorted(ends[:-1], np.arange(count) + offset)
    found = picks[(ends - widths / 2).astype(int).clip(max=count - 1)]
    found[picks] = picks
    return np.asarray(found)


def _doubt(runs: Runs, outcomes: Floats, stakes: Floats) -> float:
    """Neighbours of one shape show how much the `outcomes` (kind, run) vary among borrowers."""
    shapes = np.array(runs.shapes)
    pairs = (shapes[1:] == shapes[:-1]) * np.minimum(runs.weights[1:], runs.weights[:-1])
    variance = (np.diff(outcomes) ** 2 @ pairs).max() / 2 / pairs.sum() if pairs.any() else 0.25
    # Two or three may well be alike by chance.
    variance += (12 * variance + 0.005) / max(1, int(np.count_nonzero(pairs))) ** 2
    exposed = runs.borrowed.clip(min=0) * runs.weights
    return math.sqrt(variance * max(exposed.sum(), exposed @ stakes**2))


def equal_parts(values: Floats, weights: Floats) -> Floats:
    """The means of `VALUES` equal parts of the probability, in order. One, if all are equal."""
    order = np.argsort(values, kind="stable")
    values, shares = values[order], weights[order] / weights.sum()
    ends, cuts = np.cumsum(shares), np.linspace(0, 1, VALUES + 1)
    sums = np.interp(cuts, np.append(0, ends), np.append(0, np.cumsum(shares * values)))
    # A part that holds one value gives just that, with no error of rounding.
    least = values[np.searchsorted(ends[:-1], cuts[:-1] + 1e-6)]
    most = values[np.searchsorted(ends[:-1], cuts[1:] - 1e-6)]
    means = np.clip(np.diff(sums) * VALUES, least, most)
    return np.asarray(means[:1] if means[0] == means[-1] else means)
