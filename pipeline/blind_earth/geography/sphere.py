"""Distances and means on the globe. All angles are in degrees."""

import numpy as np

from blind_earth.grid import Floats, Values

EARTH_KM = 6371.0


def unit_vectors(lat: Values, lon: Values) -> Floats:
    """Along a last axis of three."""
    lat, lon = np.radians(lat, dtype=float), np.radians(lon, dtype=float)
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


def direction_of(vectors: Floats) -> tuple[Floats, Floats]:
    """Their latitudes and longitudes. They may have any length."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))


def chord_km(chords: Floats) -> Floats:
    """Along a great circle, from the straight distances between unit vectors."""
    return np.asarray(2 * EARTH_KM * np.arcsin(np.minimum(chords / 2, 1)))


def great_circle_km(lat: Values, lon: Values, other_lat: Values, other_lon: Values) -> Floats:
    apart = unit_vectors(lat, lon) - unit_vectors(other_lat, other_lon)
    return chord_km(np.linalg.norm(apart, axis=-1))
