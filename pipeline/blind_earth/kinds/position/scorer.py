"""Scoring a map of positions."""

import numpy as np

from blind_earth.geography import natural_earth
from blind_earth.geography.sphere import great_circle_km
from blind_earth.grid import MICRO, Bands, Floats
from blind_earth.kinds.interface.scorer import Scorer, SiteScores
from blind_earth.kinds.interface.tables import baseline_key
from blind_earth.kinds.position.kind import LAT, LON, Position
from blind_earth.places import Places
from blind_earth.scoring import verdicts
from blind_earth.scoring.bootstrap import SEED, Bootstrap, Estimate
from blind_earth.scoring.layers import Layer, Legend
from blind_earth.scoring.rows import Row
from blind_earth.scoring.sites import Sites
from blind_earth.scoring.truth import Truth, TruthSource
from blind_earth.text import counted

MEDIAN = "distance_km_median"
FAR_KM = 5000
"""Where the colours of distances end."""


class PositionScorer(Scorer[Position]):
    """The places are their own truth. Its layer holds their continents, which colour the map."""

    def truth_from(self, source: TruthSource) -> Truth | None:
        finders = {"truth": natural_earth.continents}
        return (
            Truth("places", (), "the true positions", finders) if source.is_natural_earth else None
        )

    def why_unfit(self, source: TruthSource) -> str:
        return (
            f"Positions are scored against those of --points, and not {source.description}. "
            "Give --score in place of --truth."
        )

    def notes_on(self, truth: Truth) -> list[str]:
        return []

    def truth_layers(self, truth: Truth, sites: Sites) -> list[Layer]:
        points = sites.points
        own = {LAT: points.lat / MICRO, LON: points.lon / MICRO}
        return [Layer("truth", truth.on(sites), Legend(), self.kind.tags, more_bands=own)]

    def score(self, bands: Bands, truth: Truth, sites: Sites, coverage: float) -> Row:
        if not (known := ~np.isnan(bands[LAT])).any():
            return {"verdict_shape": "no answers", "unranked": "it has no answers"}
        sites, lat, lon = sites[known], bands[LAT][known], bands[LON][known]
        km, row = km_off(lat, lon, sites), Row()
        ours = estimates(km, sites.bootstrap)
        mixed = np.random.default_rng(SEED).permutation(len(lat))
        rivals = {"chance": -sites.bootstrap.median(km_off(lat[mixed], lon[mixed], sites))}
        for key, estimate in ours.items():
            row |= estimate.fields(key)
        has_country = ~np.isnan(from_middles := _km_from_middles(sites))
        if has_country.any():
            # The others count as the map has them, so that both are judged on the same places.
            country = estimates(np.where(has_country, from_middles, km), sites.bootstrap)
            row |= {baseline_key("country", key): one.value for key, one in country.items()}
            rivals["the country alone"] = -country[MEDIAN]
        if lacking := int((~has_country).sum()):
            count = counted(lacking, "place")
            row["notes"] = f"No country is known for {count}, where the baseline ties with the map."
        no_verdict = verdicts.why_no_verdict(coverage, len(lat) > 1)
        return row | {"verdict_shape": no_verdict or verdicts.on_shape(-ours[MEDIAN], rivals)}

    def site_scores(self, bands: Bands, truth: Truth, sites: Sites) -> SiteScores:
        known = ~np.isnan(bands[LAT])
        km = km_off(bands[LAT][known], bands[LON][known], sites[known])
        return SiteScores(known, lambda at, bootstrap: estimates(km[at], bootstrap))

    def layers(self, bands: Bands, truth: Truth, sites: Sites) -> list[Layer]:
        legend = Legend(ramp="sequential", label="Distance from the truth (km)", high=FAR_KM)
        km, answers = km_off(bands[LAT], bands[LON], sites), {LAT: bands[LAT], LON: bands[LON]}
        return [Layer("error", km, legend, self.kind.tags, more_bands=answers)]


PROVIDES = PositionScorer


def km_off(lat: Floats, lon: Floats, sites: Sites) -> Floats:
    points = sites.points
    return great_circle_km(lat, lon, points.lat / MICRO, points.lon / MICRO)


def estimates(km: Floats, bootstrap: Bootstrap) -> dict[str, Estimate]:
    return {
        MEDIAN: bootstrap.median(km),
        "distance_km": bootstrap.mean(km),
        "within_100_km": bootstrap.mean(km <= 100),
        "within_1000_km": bootstrap.mean(km <= 1000),
    }


def _km_from_middles(sites: Sites) -> Floats:
    if not isinstance(sites.grid, Places):
        return np.full(len(sites), np.nan)
    return km_off(*natural_earth.country_middles(sites.grid[sites.cells]), sites)
