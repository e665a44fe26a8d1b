"""What an answer is stored by: that which its prompt held of the site.

Coordinates are their own key. A prompt with a place's name is stored at a point beyond the pole,
which is a hash, so that the same columns hold both.
"""

import hashlib

import numpy as np

from blind_earth.grid import Integers, Points, Values
from blind_earth.spec.question import Question

NAMED_LATS = (2**30, 2**31 - 1)
NAMED_LONS = (-(2**31), 2**31 - 1)


def keyed(question: Question, points: Points) -> Points:
    """Where the ledger has their answers. Points without names are keys already."""
    if points.place is None or not question.names_places:
        return points
    held = points.place.tolist()
    if question.gives_coordinates:
        sites = zip(points.lat.tolist(), points.lon.tolist(), held, strict=True)
        held = [f"{lat} {lon} {text}" for lat, lon, text in sites]
    digests = (hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:8] for text in held)
    lat, lon = np.frombuffer(b"".join(digests), "<i4").reshape(-1, 2).T.astype(np.int64)
    return Points(NAMED_LATS[0] + lat % 2**30, lon)


def keys_of(question: Question, points: Points) -> Integers:
    """One number for each point, equal where points share their answer."""
    at = keyed(question, points)
    return joined(at.lat, at.lon)


def joined(lat: Values, lon: Values) -> Integers:
    """It rises with the latitude, and then with the longitude."""
    return np.asarray(lat.astype(np.int64) * 2**32 + lon.astype(np.int64))
