"""Whether a model's answers changed between two editions by more than they vary anyway."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import bdtr

from blind_earth.answers.records import Status
from blind_earth.atlas.maps import Map
from blind_earth.grid import Bands, Floats, Integers

FALSE_ALARMS = 0.001
_SHUFFLES = 9999
_READ = (Status.MEASURED, Status.BOUNDED)

Verdict = Literal["first edition", "unchanged", "drifted", "moved", "gone", "incomplete", "waiting"]


@dataclass(frozen=True)
class Drift:
    """One map against its edition before. Change and noise are means of `AnswerKind.distance`."""

    name: str
    verdict: Verdict
    before: str | None = None
    detail: str = ""
    change: float | None = None
    noise: float | None = None
    flipped: float | None = None
    """The share of cells whose answer changed."""
    experiment: str | None = None
    edition: str | None = None
    """These two are given while it waits for batches, so that a schedule can take it up again."""

    @property
    def has_drifted(self) -> bool:
        """Also at another host."""
        is_moved = self.verdict == "moved"
        return self.verdict == "drifted" or (is_moved and ", answers drifted." in self.detail)


def comparable_cells(new: Map, old: Map) -> Integers:
    """The cells that the model itself answered in both editions."""
    read = [np.isin(one.read("status"), _READ) for one in (new, old)]
    return np.flatnonzero(read[0] & read[1])


def estimates_of(raster: Map) -> Floats:
    bands = raster.read_bands(raster.tags.answer_kind.inferable_bands)
    return np.stack([values.ravel() for values in bands.values()])


def judge(new: Map, old: Map, repeated: Integers, again: Bands) -> Drift:
    """`again` holds the bands that the new edition gave when asked those cells a second time."""
    is_by_neither, detail = _neither_changed(new, old)
    drifted = is_by_neither
    kind = new.tags.answer_kind
    second = np.stack([again[band] for band in kind.inferable_bands])
    valid = ~np.isnan(second[0])
    if not (drifted or valid.any()):
        return Drift(new.name, "incomplete", old.name, "No cell was answered all three times.")
    mean_change = mean_noise = flipped = None
    if valid.any():
        now, before = map(estimates_of, (new, old))
        cells, twice = comparable_cells(new, old), repeated[valid]
        kind = kind.among(np.concatenate([now[0, cells], before[0, cells]]))
        change = kind.distance(now, before)
        noise = kind.distance(now[:, twice], second[:, valid])
        exact, little = new.tags.samples is None and noise.max() <= kind.negligible, kind.negligible
        drifted |= _exceeds(change[twice], noise, little)
        drifted |= _has_outliers(change[cells], noise, exact, little)
        flipped = float(np.mean(~kind.agree(now[:, cells], before[:, cells])))
        mean_change, mean_noise = float(change[cells].mean()), float(noise.mean())
        change_text = (
            f"{kind.distance_name} changed by {mean_change:.3f} on average, against "
            f"{mean_noise:.3f} when {len(twice)} cells were asked twice; {flipped:.1%} of "
            f"{'labels flipped' if kind.labels else 'answers changed'}."
        )
        # The cause comes first.
        detail = f"{detail} {change_text}" if is_by_neither else f"{change_text} {detail}".strip()
    verdict: Verdict = "drifted" if drifted else "unchanged"
    was, host = (one.tags.pins.upstream if one.tags.pins else None for one in (old, new))
    if was != host:
        verdict, detail = "moved", f"From {was} to {host}, answers {verdict}. {detail}"
    return Drift(new.name, verdict, old.name, detail, mean_change, mean_noise, flipped)


def _neither_changed(new: Map, old: Map) -> tuple[bool, str]:
    """Whether the model says neither label more often, or less. Chance would go both ways."""
    now, before = new.read("status"), old.read("status")
    became_neither = int(((now == Status.NEITHER) & np.isin(before, _READ)).sum())
    became_label = int(((before == Status.NEITHER) & np.isin(now, _READ)).sum())
    if not (changed := became_neither + became_label):
        return False, ""
    none = new.answer_kind.no_answer
    detail = f"{became_neither:,} cells now get {none}, and {became_label:,} no longer do."
    return bool(2 * bdtr(min(became_neither, became_label), changed, 0.5) < FALSE_ALARMS), detail


def _exceeds(change: Floats, noise: Floats, negligible: float) -> bool:
    """A sign-flip test: with no drift, the old answer is just one more repeat."""
    excess = change - noise
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_SHUFFLES, len(excess)))
    chance = (1 + np.sum(signs @ excess >= excess.sum() - 1e-9)) / (_SHUFFLES + 1)
    return bool(excess.mean() > negligible and chance < FALSE_ALARMS)


def _has_outliers(change: Floats, noise: Floats, exact: bool, negligible: float) -> bool:
    """Finds a change in one region, which the repeated cells may have missed."""
    beyond = float(np.mean(change > noise.max() + 5 * negligible))
    # By chance, a share x of all cells exceeds the largest of n repeats with probability (1-x)^n.
    return beyond > 0 if exact else (1 - beyond) ** len(noise) < FALSE_ALARMS
