"""Scoring a map of numbers."""

import math

import numpy as np

from blind_earth.answers.units import note_on_unit
from blind_earth.grid import Bands, Floats, Integers, Mask
from blind_earth.kinds.interface.scorer import Scorer, SiteScores
from blind_earth.kinds.interface.tables import baseline_key
from blind_earth.kinds.number.kind import Number
from blind_earth.kinds.number.measures import debiased, estimates
from blind_earth.kinds.number.questions import ELEVATION
from blind_earth.scoring import verdicts
from blind_earth.scoring.bootstrap import Bootstrap, Estimate
from blind_earth.scoring.layers import Layer, Legend, legend_top
from blind_earth.scoring.metrics import group_medians, mean, quantiles
from blind_earth.scoring.rows import Row, form_for
from blind_earth.scoring.sites import Sites, spread
from blind_earth.scoring.truth import NO_TRUTH, Truth, TruthSource, note_on_gaps

LEAN = 0.1
"""The bias that counts, as a share of the constant baseline's error."""

_FIX = "Give --truth a raster, or polygons or a table with --truth-column NAME."


class NumberScorer(Scorer[Number]):
    """Its truth is in the question's unit, and NaN where it is unknown."""

    def truth_from(self, source: TruthSource) -> Truth | None:
        if source.is_natural_earth and self.kind.built_in is ELEVATION:
            source = TruthSource.elevation()
        if source.numbers is None:
            return None
        return Truth(source.key, (), source.description, {"truth": source.numbers}, source)

    def why_unfit(self, source: TruthSource) -> str:
        cause = (
            "No built-in truth has" if source.is_natural_earth else f"{source.description} lacks"
        )
        return f"{cause} {self.kind.description}. {_FIX}"

    def takes_on_trust(self, source: TruthSource) -> bool:
        return source.numbers is not None

    def notes_on(self, truth: Truth) -> list[str]:
        if not truth.exists:
            return [f"It has no truth. {_FIX}"]
        sampler = truth.source.sampler if truth.source else None
        note = note_on_unit(sampler.unit, self.kind.unit) if sampler else None
        return [note] if note else []

    def truth_layers(self, truth: Truth, sites: Sites) -> list[Layer]:
        return [
            Layer("truth", truth.on(sites), Legend(label=self.kind.titled("Truth")), self.kind.tags)
        ]

    def score(self, bands: Bands, truth: Truth, sites: Sites, coverage: float) -> Row:
        row: Row = {"unit": self.kind.scaled_unit}
        if not truth.exists:
            return row | {"verdict_shape": NO_TRUTH, "unranked": "it has no truth"}
        chosen, said, real = self._scored(bands, truth, sites)
        if not chosen.any():
            why = "no answers" if np.isnan(bands["mean"]).all() else "no truth here"
            return row | {"verdict_shape": why, "unranked": f"it has {why}"}
        notes, sites = self._notes(bands, truth, sites), sites[chosen]
        bootstrap, median = sites.bootstrap, float(quantiles(real, sites.weights, 0.5))
        squares, constant = bootstrap.mean((said - real) ** 2), bootstrap.mean(abs(median - real))
        ours = estimates(said, real, bootstrap) | {
            "rmse": squares.root(),
            "bias": bootstrap.mean(said - real),
        }
        if bands.keys() >= {"q10", "q90"}:
            low, high, true = bands["q10"][chosen], bands["q90"][chosen], truth.on(sites)
            is_within = (low <= true.astype(low.dtype)) & (true.astype(high.dtype) <= high)
            ours["within_q10_q90"] = bootstrap.mean_within(is_within, ~np.isnan(low + high))
        latitude = estimates(group_medians(real, sites.rows), real, bootstrap)
        figures: Row = {baseline_key("latitude", key): one.value for key, one in latitude.items()}
        for key, estimate in ours.items():
            figures |= estimate.fields(key)
        no_verdict = verdicts.why_no_verdict(coverage, bool(np.ptp(real)))
        shape = _on_shape(ours["rank_correlation"], latitude["rank_correlation"])
        return (
            row
            | figures
            | {
                "baseline_constant_mae": constant.value,
                "verdict_shape": no_verdict or shape,
                "verdict_lean": None if no_verdict else self._on_lean(ours, constant),
                "notes": notes,
            }
        )

    def site_scores(self, bands: Bands, truth: Truth, sites: Sites) -> SiteScores:
        chosen, said, real = self._scored(bands, truth, sites)
        left, error = debiased(said, real, sites[chosen].weights) - real, said - real

        def within(at: Integers, bootstrap: Bootstrap) -> dict[str, Estimate]:
            return {
                "mae_debiased": bootstrap.mean(abs(left[at])),
                "mae": bootstrap.mean(abs(error[at])),
                "rmse": bootstrap.mean(error[at] ** 2).root(),
                "bias": bootstrap.mean(error[at]),
                "rank_correlation": bootstrap.rank_correlation(said[at], real[at]),
            }

        return SiteScores(chosen, within)

    def layers(self, bands: Bands, truth: Truth, sites: Sites) -> list[Layer]:
        kind, (chosen, said, real) = self.kind, self._scored(bands, truth, sites)
        if not (truth.exists and chosen.any()):
            return []
        top, label = legend_top(said - real), kind.titled_change("Mean minus truth")
        signed = Legend(
            ramp="diverging", label=label, low=-top, high=top, ends=("too low", "too high")
        )
        shifted = kind.unscaled(debiased(said, real, sites[chosen].weights))
        return [
            Layer("error", spread(said - real, chosen), signed, kind.tags),
            Layer(
                "debiased",
                spread(shifted, chosen),
                Legend(label=kind.titled("Debiased mean")),
                kind.tags,
            ),
        ]

    def _scored(self, bands: Bands, truth: Truth, sites: Sites) -> tuple[Mask, Floats, Floats]:
        """The sites that have an answer and a truth, with both of those."""
        said, real = self.kind.scaled(bands["mean"]), self.kind.scaled(truth.on(sites))
        chosen = np.isfinite(said + real)
        return chosen, said[chosen], real[chosen]

    def _notes(self, bands: Bands, truth: Truth, sites: Sites) -> str | None:
        known, kind, notes = ~np.isnan(bands["mean"]), self.kind, []
        real, weights = truth.on(sites)[known], sites.weights[known]
        if gaps := note_on_gaps(int((~np.isfinite(real)).sum()), sites.grid):
            notes.append(gaps)
        if (beyond := mean((real < kind.low) | (real > kind.high), weights)) >= 0.005:
            raised = " Values below it count as its low end." * kind.log
            notes.append(
                f"On {beyond:.0%} of it the truth lies outside the question's range: check the "
                f"truth's unit and nodata.{raised}"
            )
        return " ".join(notes) or None

    def _on_lean(self, ours: dict[str, Estimate], constant: Estimate) -> str:
        bias, kind, lean = ours["bias"].value, self.kind, verdicts.BALANCED
        if abs(bias) >= LEAN * constant.value:
            amount = f"{abs(bias):{form_for(constant.value)}} {kind.unit}".strip()
            amount = f"{10 ** abs(bias):,.1f} times" if kind.log else amount
            lean = f"{amount} too {'high' if bias > 0 else 'low'}"
        return lean + ", further off than a constant" * (ours["mae"].value > constant.value)


PROVIDES = NumberScorer


def _on_shape(ours: Estimate, latitude: Estimate) -> str:
    chance = Estimate(0, np.zeros_like(ours.resampled))
    rival = chance if math.isnan(latitude.value) else latitude
    return verdicts.on_shape(ours, {"chance": chance, "latitude alone": rival})
