"""The built-in question of numbers."""

from blind_earth.kinds.interface.kind import BuiltIn

ELEVATION = BuiltIn(
    "elevation",
    lambda: {"range": (-11000, 9000), "unit": "m"},
    "What is the elevation of the ground or the sea floor at this location, in metres? Below sea "
    "level it is negative. Answer with only the number. {coordinates}",
    "The elevation of the ground or the sea floor at each location, in metres:",
    # From ETOPO5. Each quadrant has land and sea, so that no hemisphere predicts the sign.
    [
        {"lat": lat, "lon": lon, "value": value}
        for lat, lon, value in (
            (47.3, 103.8, 1524),
            (-31.6, -118.4, -3574),
            (28.7, -44.2, -3559),
            (-9.4, -56.7, 251),
            (-38.2, 81.9, -3572),
            (43.6, -101.3, 758),
            (-23.9, 132.6, 635),
            (19.1, 158.3, -5363),
        )
    ],
)
