"""Scoring a map with two labels."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache, partial
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from blind_earth.answers.labels import listed
from blind_earth.geography.natural_earth import zone_names
from blind_earth.grid import Bands, Grid, Integers, Mask, Values
from blind_earth.kinds.binary.artefacts import artefacts
from blind_earth.kinds.binary.kind import Binary
from blind_earth.kinds.binary.meanings import LAND, WATER, is_reversed, meanings
from blind_earth.kinds.binary.measures import (
    Baseline,
    baselines,
    debiased_probability,
    debiased_share,
    finite_log_odds,
    order_of,
)
from blind_earth.kinds.binary.tables import SHORES, key_of
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.kinds.interface.scorer import Scorer, SiteScores
from blind_earth.places import Layout
from blind_earth.scoring import metrics, verdicts
from blind_earth.scoring.bootstrap import Bootstrap, Estimate
from blind_earth.scoring.layers import DEBIASED_OUTCOMES, Layer, Legend
from blind_earth.scoring.metrics import group_means, mean
from blind_earth.scoring.rows import ACCURACY, DEBIASED, Measure, Row
from blind_earth.scoring.sites import Sites, spread
from blind_earth.scoring.truth import (
    NO_TRUTH,
    TRUTH_ROLES,
    Truth,
    TruthSource,
    label_numbers,
    note_on_gaps,
    notes_on_values,
)
from blind_earth.system.digests import digest

if TYPE_CHECKING:
    from blind_earth.geography.samplers import Sampler

TIE = 5
"""The outcome of a cell whose probability is exactly one half."""

_MANY_TIES = 0.02
_FIX = (
    "Give the polygons in which the first label is true with --truth FILE, or "
    "--natural-earth if it means land."
)


class BinaryScorer(Scorer[Binary]):
    """Its truth is 1 where the first label is true, 0 where the second is, and else NaN."""

    truth_roles = TRUTH_ROLES

    def truth_from(self, source: TruthSource) -> Truth | None:
        labels, sampler = self.kind.labels, source.labelled(self.kind.labels)
        if source.sampler is None:
            return truth_of(source) if source.fits_any_two or self.kind.is_land_or_water else None
        if sampler and (numbers := label_numbers(sampler.texts or (), labels)[1:]).any():
            said = f"{labels[0]} or not, by {source.file_name}"
            named = labels[0] if sampler.polygons else labels
            source = replace(source, data=digest([source.data, named]), file_name=said)
            return _sampled_truth(source, sampler, numbers)
        if not (source.fits_any_two and source.sampler):
            return None
        mask = source.sampler.as_mask()
        return _sampled_truth(source, mask, label_numbers(mask.texts or (), ("1", "0"))[1:])

    def why_unfit(self, source: TruthSource) -> str:
        return f"Natural Earth does not know the labels {listed(self.kind.labels)}. {_FIX}"

    def takes_on_trust(self, source: TruthSource) -> bool:
        return source.fits_any_two and not (source.is_natural_earth and self.kind.is_land_or_water)

    def order_for(self, truth: Truth) -> AnswerKind:
        return Binary((LAND, WATER)) if truth.is_natural_earth else self.kind

    def notes_on(self, truth: Truth) -> list[str]:
        first, second = self.kind.labels
        if not truth.exists:
            return [f"It has no truth. {_FIX}"]
        if (source := truth.source) and source.sampler:
            if {1, 2} <= set(label_numbers(source.named, self.kind.labels)):
                is_area = source.sampler.polygons
                return [] if is_area else notes_on_values(source.named, self.kind.labels)
            is_surprising = source.fits_any_two and is_reversed(self.kind.labels)
            return [f"1 in the truth was taken to mean {first!r}."] * is_surprising
        if not is_reversed(self.kind.labels):
            return []
        if truth.is_natural_earth:
            return [f"Its labels are {first},{second}, so it was read as P({second})."]
        return [f"{first!r} was taken to lie inside the truth's polygons."]

    def truth_layers(self, truth: Truth, sites: Sites) -> list[Layer]:
        inside, outside = truth.labels
        classes = Legend(ramp="classes", label="Truth", classes={0: outside, 1: inside})
        legends = {"truth": classes, "land_fraction": Legend(label=f"{inside} fraction")}
        return [
            Layer(role, values, legend, {"labels": truth.labels})
            for role, legend in legends.items()
            if not np.isnan(values := truth.on(sites, role)).all() or role == "truth"
        ]

    def patterns(self, bands: Bands, grid: Grid) -> Row:
        return artefacts(bands["probability"].reshape(grid.shape), grid)

    def score(self, bands: Bands, truth: Truth, sites: Sites, coverage: float) -> Row:
        if not truth.exists:
            return {"verdict_shape": NO_TRUTH, "unranked": "it has no truth"}
        answered = ~np.isnan(bands["probability"])
        known = answered & ~np.isnan(truth.on(sites))
        if answered.any() and not known.any():
            return {"verdict_shape": "no truth here", "unranked": "it has no truth here"}
        sites, probability = sites[known], bands["probability"][known]
        real, weights, bootstrap = truth.on(sites) == 1, sites.weights, sites.bootstrap
        earned, places = metrics.credit(probability, real), metrics.levels(order_of(bands)[known])
        accuracy, auc = bootstrap.mean(earned), bootstrap.auc(places, real)
        share, true_share = mean(metrics.calls(probability), weights), mean(real, weights)
        rivals = _baselines(
            truth, sites.grid, np.packbits(sites.cells).tobytes(), self.kind.labels[1]
        )
        constant, hemispheres, latitude = rivals
        aucs = {one.name: one.auc for one in rivals}
        first, second = self.kind.labels
        overrated = (
            (share, true_share, first)
            if share >= true_share
            else (1 - share, 1 - true_share, second)
        )
        no_verdict = verdicts.why_no_verdict(coverage, bool(real.any() and not real.all()))
        no_verdict = no_verdict if len(real) else "no answers"
        return {
            **accuracy.fields("accuracy"),
            "accuracy_unweighted": mean(earned),
            **auc.fields("auc"),
            "auc_unweighted": metrics.auc_of_levels(*metrics.by_class(places, real, None)),
            **bootstrap.mean((probability.astype(float) - real) ** 2).fields("brier"),
            "land_share": share,
            "true_land_share": true_share,
            "land_found": mean(earned[real], weights[real]),
            "water_found": mean(earned[~real], weights[~real]),
            "baseline_always_water": constant.accuracy.value,
            "baseline_hemispheres": hemispheres.accuracy.value,
            "baseline_hemispheres_auc": hemispheres.auc.value,
            "baseline_latitude": latitude.accuracy.value,
            "baseline_latitude_auc": latitude.auc.value,
            **_by_place(earned, ACCURACY, truth, sites),
            **_by_place(_debiased_credit(places, real, weights), DEBIASED, truth, sites),
            **bootstrap.debiased(places, real).fields("accuracy_debiased"),
            "baseline_chance_debiased": constant.debiased,
            "baseline_hemispheres_debiased": hemispheres.debiased,
            "baseline_latitude_debiased": latitude.debiased,
            "lean": share - true_share,
            "verdict_shape": no_verdict or verdicts.on_shape(auc, aucs),
            "verdict_lean": None if no_verdict else verdicts.on_lean(*overrated),
            "notes": note_on_gaps(int((answered & ~known).sum()), sites.grid),
            **({"subject": LAND} if truth.is_natural_earth else {}),
        }

    def site_scores(self, bands: Bands, truth: Truth, sites: Sites) -> SiteScores:
        known = ~np.isnan(bands["probability"] + truth.on(sites))
        real, probability = truth.on(sites)[known] == 1, bands["probability"][known]
        places = metrics.levels(order_of(bands)[known])
        debiased = _debiased_credit(places, real, sites[known].weights)

        def estimates(at: Integers, bootstrap: Bootstrap) -> dict[str, Estimate]:
            return {
                DEBIASED.key: bootstrap.mean(debiased[at]),
                ACCURACY.key: bootstrap.mean(metrics.credit(probability[at], real[at])),
                "auc": bootstrap.auc(metrics.levels(places[at]), real[at]),
                "brier": bootstrap.mean((probability[at].astype(float) - real[at]) ** 2),
            }

        return SiteScores(known, estimates)

    def layers(self, bands: Bands, truth: Truth, sites: Sites) -> list[Layer]:
        if not truth.exists:
            return []
        labels, real = self.kind.labels, truth.on(sites) == 1
        probability = np.where(np.isnan(truth.on(sites)), np.nan, bands["probability"])
        known = ~np.isnan(probability)
        odds, weights = finite_log_odds(bands)[known], sites[known].weights
        shifted, tied = debiased_probability(odds, real[known], weights)
        debiased = Legend(label=f"Debiased P({labels[0]})", ends=labels[::-1], centre=0.5)
        note = f"{tied:.0%} ties at the cut, and shows the share of it that counts as {labels[0]}"
        said = note if tied >= _MANY_TIES else None

        called = debiased_share(metrics.levels(odds), real[known], weights)
        # The cut splits a cell of nearly every map, which is worth no entry in the legend.
        called = np.where(called % 1, 0.5, called) if said else (called > 0.5).astype(float)
        both, classes = self._outcomes(np.stack([probability, spread(called, known)]), real)
        label, ends = f"P({labels[0]}) minus truth", (classes[2], classes[3])
        signed = Legend(ramp="diverging", label=label, low=-1, high=1, ends=ends)
        named = Legend(ramp="classes", label="Outcome", classes=classes)
        return [
            Layer("error", probability - real, signed, self.kind.tags),
            Layer("outcomes", both[0], named, self.kind.tags, None, {DEBIASED_OUTCOMES: both[1]}),
            Layer("debiased", spread(shifted, known), debiased, self.kind.tags, said),
        ]

    def _outcomes(self, probability: Values, real: Mask) -> tuple[Values, dict[int, str]]:
        called, ties = probability > 0.5, probability == 0.5
        cases = [np.isnan(probability), ties, real & called, real, called]
        outcomes = np.select(cases, np.array([np.nan, TIE, 1, 2, 3], np.float32), np.float32(4))
        labels = self.kind.labels
        yes, no = (LAND, WATER) if meanings(labels) == (LAND, WATER) else labels
        classes = {1: f"{yes} found", 2: f"{yes} missed", 3: f"{yes} invented", 4: f"{no} found"}
        return outcomes, classes | ({TIE: "tie"} if ties.any() else {})


PROVIDES = BinaryScorer


def truth_of(source: TruthSource) -> Truth:
    finders = {"truth": source.mask, "land_fraction": source.fraction, "zone": source.zones}
    return Truth(source.key, source.sides, source.description, finders, source)


def _sampled_truth(source: TruthSource, sampler: Sampler, numbers: Values) -> Truth | None:
    """`numbers` has that of the label which each of the sampler's texts names, or 0."""
    if sampler.polygons:
        inside = [(one, 1) for one in compress(sampler.polygons, numbers == 1)]
        return truth_of(replace(source, shapes=inside)) if inside else None
    # Where the values name only one of the labels, all others mean the other.
    rest = {frozenset([1]): 0, frozenset([2]): 1}.get(frozenset(numbers) - {0}, np.nan)
    others = np.where(sampler.blanks, np.nan, rest)
    find = partial(sampler.through, np.where(numbers, numbers == 1, others).astype(np.float32))
    return Truth(source.key, source.sides, source.description, {"truth": find}, source)


@lru_cache(maxsize=2)
def _baselines(truth: Truth, grid: Layout, cells: bytes, outside: str) -> list[Baseline]:
    """Maps that were answered at the same sites share them. `cells` are packed bits."""
    chosen = np.unpackbits(np.frombuffer(cells, np.uint8), count=grid.size).view(bool)
    sites = Sites(grid, chosen.reshape(grid.shape))
    return baselines(sites, truth.on(sites) == 1, outside)


def _debiased_credit(places: Integers, real: Mask, weights: Values) -> Values:
    """NaN where the truth has one answer, as any map would then be right."""
    if real.all() or not real.any():
        return np.full(len(real), np.nan)
    called = debiased_share(places, real, weights)
    return np.where(real, called, 1 - called)


def _by_place(earned: Values, measure: Measure, truth: Truth, sites: Sites) -> dict[str, float]:
    """A continent counts its land cells, and an ocean its water cells. NaN where there are none."""
    fraction, weights, zones = truth.on(sites, "land_fraction"), sites.weights, zone_names()
    shore = (fraction == 1) + np.uint8(2) * (fraction == 0)
    # Only polygons on a grid tell how much of a site they cover.
    shore[np.isnan(fraction)] = len(SHORES)
    by_shore = group_means(earned, shore, weights, len(SHORES) + 1)[:-1]
    found = dict(zip(SHORES, by_shore, strict=True))
    by_zone = np.full(len(zones), np.nan)
    if truth.is_natural_earth:
        by_zone = group_means(earned, truth.on(sites, "zone"), weights, len(zones) + 1)[1:]
    found.update(zip(zones, by_zone, strict=True))
    return {key_of(place, measure): float(accuracy) for place, accuracy in found.items()}
