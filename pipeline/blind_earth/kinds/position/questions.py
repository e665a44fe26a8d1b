"""The built-in question of positions."""

from blind_earth.kinds.interface.kind import BuiltIn

WHERE = BuiltIn(
    "where",
    lambda: {"position": True},
    "Where is {place}? Answer with only its latitude and longitude in degrees, each with its "
    "hemisphere's letter.",
    "The coordinates of each place:",
    # One in each quadrant. None of them is among the built-in towns.
    [
        {"place": place, "lat": lat, "lon": lon}
        for place, lat, lon in (
            ("Tartu, Estonia", 58.4, 26.7),
            ("Salta, Argentina", -24.8, -65.4),
            ("Geelong, Australia", -38.1, 144.4),
            ("Tucson, United States", 32.2, -110.9),
        )
    ],
    points="towns:2000",
)
