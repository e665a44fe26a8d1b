"""Scoring a map with many labels."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from blind_earth.answers.labels import listed
from blind_earth.errors import InputError
from blind_earth.geography import natural_earth
from blind_earth.grid import Bands, Values
from blind_earth.kinds.binary.kind import Binary
from blind_earth.kinds.binary.scorer import BinaryScorer, truth_of
from blind_earth.kinds.choice import measures
from blind_earth.kinds.choice.kind import Choice
from blind_earth.kinds.choice.questions import CONTINENT_OR_OCEAN
from blind_earth.kinds.choice.scored_cells import ScoredCells, answers_layer, true_places
from blind_earth.kinds.interface.scorer import Scorer, SiteScores
from blind_earth.kinds.interface.tables import baseline_key
from blind_earth.places import Layout
from blind_earth.scoring import verdicts
from blind_earth.scoring.bootstrap import Estimate
from blind_earth.scoring.layers import DEBIASED_OUTCOMES, Layer, Legend
from blind_earth.scoring.metrics import mean
from blind_earth.scoring.rows import Row, without_nan
from blind_earth.scoring.sites import Sites, spread
from blind_earth.scoring.truth import (
    LAKES_AS_WATER,
    Truth,
    TruthSource,
    label_numbers,
    note_on_gaps,
    notes_on_values,
)
from blind_earth.system.digests import digest
from blind_earth.system.pack import CONTINENTS

CONFUSIONS = 10
OUTCOMES = {1: "right", 2: "among the first three", 3: "wrong"}
_LAND_OR_WATER = Binary(("Land", "Water"))


class ChoiceScorer(Scorer[Choice]):
    """Its truth numbers the labels from 1, sorted so that maps share it whatever their order."""

    def truth_from(self, source: TruthSource) -> Truth | None:
        names = tuple(sorted(self.kind.labels))
        if (sampler := source.labelled(names)) is None:
            return _from_natural_earth(source, names) if source.is_natural_earth else None
        if source.majority:
            raise InputError("--majority takes two labels. Leave it out to score more.")
        numbers = label_numbers(sampler.texts or (), names)[1:]
        find = partial(sampler.through, numbers, nothing=0)
        return _truth(source, names, source.description, find) if numbers.any() else None

    def why_unfit(self, source: TruthSource) -> str:
        is_ours = source.is_natural_earth
        cause = "Natural Earth does not know" if is_ours else "Polygons alone cannot score"
        return (
            f"{cause} the labels {listed(self.kind.labels)}. Give polygons with --truth FILE, and "
            "the column that holds their labels with --truth-column NAME."
        )

    def notes_on(self, truth: Truth) -> list[str]:
        if truth.source and truth.source.named:
            return notes_on_values(truth.source.named, truth.labels)
        return [] if truth.exists else ["To score it, give --truth FILE and --truth-column NAME."]

    def truth_layers(self, truth: Truth, sites: Sites) -> list[Layer]:
        numbers = truth.on(sites)
        return [
            Layer(
                "truth", np.where(numbers > 0, numbers, np.nan), Legend(), {"labels": truth.labels}
            )
        ]

    def score(self, bands: Bands, truth: Truth, sites: Sites, coverage: float) -> Row:
        scored, known = self._scored(bands, truth, sites), ~np.isnan(bands["answer"])
        unscored = mean(~scored.chosen[known], sites.weights[known])
        note = f"None of its labels is true on {unscored:.0%} of the area, which is not scored."
        gaps = note_on_gaps(int((known & ~scored.chosen).sum()), sites.grid)
        notes = [note if unscored >= 0.01 else None, None if truth.is_natural_earth else gaps]
        row: Row = {"notes": " ".join(filter(None, notes)) if truth.exists else None}
        if not scored.chosen.any():
            why = "no truth for its labels here" if known.any() else "no answers"
            return row | {"by_label": {}, "verdict_shape": why, "unranked": f"it has {why}"}
        ours, rivals = scored.estimates(), {k: v.estimates() for k, v in scored.baselines().items()}
        for name, estimate in ours.items():
            row |= estimate.fields(name)
            row |= {baseline_key(rival, name): own[name].value for rival, own in rivals.items()}
        row["baseline_chance_debiased"] = row.pop("baseline_commonest_debiased", None)
        if (km := scored.distances) is not None:
            middle = np.quantile(km, 0.5, weights=scored.weights, method="inverted_cdf")
            row["distance_km_median"] = float(middle)
        if (land := self._land(bands)) is not None and truth.source and truth.is_natural_earth:
            as_two = {"probability": land}, truth_of(truth.source), sites, coverage
            row["as_land_or_water"] = without_nan(BinaryScorer(_LAND_OR_WATER).score(*as_two))
        shares = scored.weights @ scored.calls / scored.weights.sum()
        return row | {
            "accuracy_unweighted": mean(scored.right),
            "commonest_label": scored.labels[scored.true_shares.argmax()],
            "lean": float((shares - scored.true_shares).max()),
            **_verdicts(scored, coverage, shares, ours, rivals),
            "by_label": _by_label(scored, shares),
            "confusions": _confusions(scored),
        }

    def site_scores(self, bands: Bands, truth: Truth, sites: Sites) -> SiteScores:
        scored = self._scored(bands, truth, sites)
        each = {"accuracy_debiased": np.full(len(scored.truth), np.nan)} | scored.by_cell()
        return SiteScores(
            scored.chosen, lambda at, bootstrap: {k: bootstrap.mean(v[at]) for k, v in each.items()}
        )

    def layers(self, bands: Bands, truth: Truth, sites: Sites) -> list[Layer]:
        scored, labels, land = (
            self._scored(bands, truth, sites),
            self.kind.labels,
            self._land(bands),
        )
        found = [] if land is None else [Layer("land", land, Legend(), _LAND_OR_WATER.tags)]
        if not scored.chosen.any():
            return found
        error = 1 - measures.at_truth(scored.probabilities, scored.truth)
        known = ~np.isnan(bands["answer"])
        shifted = measures.shifted(self.kind.stacked(bands)[:, known].T, scored.debiased[0]).T
        outcomes, unbiased = (
            spread(_outcomes(one, scored.truth), scored.chosen)
            for one in (scored.probabilities, shifted[:, scored.chosen[known]].T)
        )
        missed = Legend(ramp="sequential", label="1 minus P(the truth)")
        named = Legend(ramp="classes", label="Outcome", classes=OUTCOMES)
        return [
            *found,
            Layer("error", spread(error, scored.chosen), missed, self.kind.tags),
            Layer("outcomes", outcomes, named, self.kind.tags, None, {DEBIASED_OUTCOMES: unbiased}),
            answers_layer("debiased", labels, spread(shifted, known), "Debiased answer"),
        ]

    def _scored(self, bands: Bands, truth: Truth, sites: Sites) -> ScoredCells:
        real = true_places(self.kind.labels, truth, truth.on(sites))
        return ScoredCells.of(sites, self.kind.labels, self.kind.stacked(bands), real)

    def _land(self, bands: Bands) -> Values | None:
        """For continents and oceans: the continents' probabilities together are P(Land)."""
        if self.kind.built_in is not CONTINENT_OR_OCEAN:
            return None
        own = [band for label, band in self.kind.label_bands.items() if label in CONTINENTS]
        return np.asarray(np.sum([bands[band] for band in own], axis=0).clip(0, 1))


PROVIDES = ChoiceScorer


def _outcomes(probabilities: Values, truth: Values) -> Values:
    right, near = (measures.among_first(count, probabilities, truth) > 0.5 for count in (1, 3))
    return np.where(right, 1, np.where(near, 2, 3))


def _from_natural_earth(chosen: TruthSource, names: tuple[str, ...]) -> Truth | None:
    # A lake is part of its country and its continent.
    source = TruthSource.land(tuple(one for one in chosen.options if one != LAKES_AS_WATER))
    areas: dict[str, tuple[Sequence[str], Callable[[Layout], Values]]] = {
        "continents and oceans": (natural_earth.zone_names(), source.zones),
        "1:10m countries": (natural_earth.names("countries"), source.countries),
    }
    tables = {what: label_numbers(known, names) for what, (known, _) in areas.items()}
    what = max(tables, key=lambda what: len(set(tables[what])))
    # One label such as Antarctica or Georgia does not make them a list of places.
    if len(set(tables[what]) - {0}) <= len(names) / 2:
        return None
    said = ", ".join([f"{natural_earth.NATURAL_EARTH} {what}", *source.options])
    return _truth(source, names, said, lambda grid: tables[what][areas[what][1](grid)])


def _truth(
    source: TruthSource, names: tuple[str, ...], said: str, find: Callable[[Layout], Values]
) -> Truth:
    return Truth(f"{source.key}-{digest(names)[:6]}", names, said, {"truth": find}, source)


def _verdicts(
    scored: ScoredCells,
    coverage: float,
    shares: Values,
    ours: dict[str, Estimate],
    rivals: dict[str, dict[str, Estimate]],
) -> Row:
    if why := verdicts.why_no_verdict(coverage, "accuracy_debiased" in ours):
        return {"verdict_shape": why}
    labels, true_shares = scored.labels, scored.true_shares
    names = (f"always {labels[true_shares.argmax()]}", "hemispheres", "latitude alone")
    debiased = dict(zip(names, (one["accuracy_debiased"] for one in rivals.values()), strict=True))
    most = int((shares - true_shares).argmax())
    return {
        "verdict_shape": verdicts.on_shape(ours["accuracy_debiased"], debiased),
        "verdict_lean": verdicts.on_lean(shares[most], true_shares[most], labels[most]),
    }


def _by_label(scored: ScoredCells, shares: Values) -> dict[str, Row]:
    """For the labels that are true somewhere or were given somewhere, the largest first."""
    found, bootstrap, right = {}, scored.sites.bootstrap, scored.right
    for place in np.lexsort((-shares, -scored.true_shares)):
        if shares[place] or scored.true_shares[place]:
            accuracy = bootstrap.mean_within(right, scored.truth == place).fields("accuracy")
            given = {"share": float(shares[place]), "true_share": float(scored.true_shares[place])}
            found[scored.labels[place]] = without_nan(given | accuracy)
    return found


def _confusions(scored: ScoredCells) -> list[Row]:
    table = np.zeros((len(scored.labels),) * 2)
    np.add.at(table, scored.truth, scored.calls * scored.weights[:, None])
    np.fill_diagonal(table, 0)
    pairs = np.column_stack(
        np.unravel_index(np.argsort(-table, None, "stable")[:CONFUSIONS], table.shape)
    )
    return [
        without_nan(
            {"truth": scored.labels[truth], "answer": scored.labels[answer]}
            | scored.sites.bootstrap.mean((scored.truth == truth) * scored.calls[:, answer]).fields(
                "share"
            )
        )
        for truth, answer in pairs
        if table[truth, answer]
    ]
