"""The names of common units. No answer is converted, but a reply's own conversion is checked."""

import re
from functools import lru_cache
from typing import NamedTuple

from blind_earth.answers.statements import without_markup


class Measure(NamedTuple):
    quantity: str
    names: str
    """A pattern."""
    size: float = 1
    zero: float = 0


def _squared(length: str) -> str:
    return rf"(?:square|sq\.?) ?(?:{length})|(?:{length})(?:\^?2| squared)"


_DEGREES = r"°|deg(?:rees?|\.)?"
_METRE, _KILOMETRE = "m|met(?:re|er)s?", "kms?|kilomet(?:re|er)s?"
_FOOT, _MILE = "ft|feet|foot", "mi|miles?"

# A name comes before those that begin it.
MEASURES = {
    "m²": Measure("area", _squared(_METRE)),
    "km²": Measure("area", _squared(_KILOMETRE), 1e6),
    "ft²": Measure("area", _squared(_FOOT), 0.092903),
    "mi²": Measure("area", _squared(_MILE), 2589988),
    "ha": Measure("area", "ha|hectares?", 1e4),
    "acres": Measure("area", "acres?", 4046.86),
    "mm": Measure("length", "mm|millimet(?:re|er)s?", 0.001),
    "cm": Measure("length", "cm|centimet(?:re|er)s?", 0.01),
    "m": Measure("length", _METRE),
    "km": Measure("length", _KILOMETRE, 1000),
    "in": Measure("length", r"inch(?:es)?|in(?! (?!of\b|per\b|a year|annually|or\b)\w)", 0.0254),
    "ft": Measure("length", _FOOT, 0.3048),
    "yd": Measure("length", "yds?|yards?", 0.9144),
    "fathoms": Measure("length", "fathoms?", 1.8288),
    "mi": Measure("length", _MILE, 1609.344),
    "°C": Measure("temperature", rf"(?:(?:{_DEGREES}) ?)?(?:c|celsius|centigrade)"),
    "°F": Measure("temperature", rf"(?:(?:{_DEGREES}) ?)?(?:f|fahrenheit)", 5 / 9, 32),
    "K": Measure("temperature", rf"(?:(?:{_DEGREES}) ?)?(?:k|kelvins?)", 1, 273.15),
    "°": Measure("angle", _DEGREES),
    "%": Measure("share", "%|per ?cent|pct"),
    "‰": Measure("share", "‰|per ?mille", 0.1),
    "people": Measure("people", "people|persons?|inhabitants?|residents?"),
    "USD": Measure("money", r"(?:us ?)?\$|usd|(?:us )?dollars?"),
    "EUR": Measure("money", "€|eur|euros?"),
    "GBP": Measure("money", "£|gbp"),
}
_PERIODS = {
    "year": "years?|yr|y|annum|a",
    "month": "months?|mo",
    "week": "weeks?|wk",
    "day": "days?|d",
    "h": "hours?|hr|h",
    "s": "seconds?|sec|s",
}
_ADVERBS = {"annually": "year", "yearly": "year", "monthly": "month", "daily": "day"}
WORD_END = r"(?:(?<![^\W\d_])|(?![^\W\d_]))(?![\d^])"
_NAMED = [
    (key, re.compile(rf"(?:{one.names})(?:{WORD_END}|(?<=m)(?=[ab]m?sl\b))", re.I))
    for key, one in MEASURES.items()
]
_NAMED_PERIODS = [(key, re.compile(rf"(?:{names})\b", re.I)) for key, names in _PERIODS.items()]
_PER = re.compile(rf" ?(?:/ ?|per |an? |each )| ({'|'.join(_ADVERBS)})\b", re.I)
_PERIOD_BEGINS = re.compile(rf"/|\b(?:per|an?|each|{'|'.join(_ADVERBS)})\b", re.I)
SEA_LEVEL = r"(?:the )?(?:mean )?(?:sea[ -]?level|msl\b)"
ABOVE_THE_SEA = rf"above {SEA_LEVEL}|a\.?m?\.?s\.?l\b\.?|msl\b"


class Unit(NamedTuple):
    name: str = ""
    """A key of `MEASURES`, or what a user calls another unit."""
    per: str = ""

    @property
    def quantity(self) -> str | None:
        return MEASURES[self.name].quantity if self.name in MEASURES else None


def leading_unit(text: str) -> tuple[Unit, str]:
    """The known unit that a text begins with, which may be empty, and the rest of the text."""
    name, rest = _leading(_NAMED, text)
    if found := _PER.match(rest if name else (rest := f" {text}")):
        after = rest[found.end() :]
        if found[1]:
            return Unit(name, _ADVERBS[found[1].lower()]), after
        per, after = _leading([*_NAMED_PERIODS, *_NAMED], after)
        if per:
            return Unit(name, per), after
    return Unit(name), rest


def _leading(known: list[tuple[str, re.Pattern[str]]], text: str) -> tuple[str, str]:
    found = ((key, text[at.end() :]) for key, names in known if (at := names.match(text)))
    return next(found, ("", text))


@lru_cache(maxsize=64)
def unit_of(given: str) -> Unit:
    """That of a question."""
    unit, rest = leading_unit(without_markup(given))
    is_known = re.fullmatch(rf"\.? ?(?:{ABOVE_THE_SEA})?", rest, re.I)
    return unit if is_known else Unit(" ".join(given.split()))


def unit_in_name(name: str) -> str:
    """What a column or a band states, as in "height (ft)" and height_ft."""
    plain = "ft|feet|inches|mm|cm|met(?:re|er)s|fahrenheit|celsius|kelvin"
    found = re.search(rf"[(\[]([^(\[]+)[)\]]\s*$|[ _]({plain})$", name, re.I)
    return found[1] or found[2] if found else ""


def _of_a_file(given: str) -> Unit:
    """Files of the climate write mm day-1, and a kilogram on a square metre for a mm of water."""
    text = without_markup(given.replace("**", "^"))
    text = re.sub(r"[ .x]?\b([a-z]+)\^?-(?:1|(2))\b", r"/\1\2", text)
    return unit_of(re.sub(r"^kg ?/ ?m\^?2", "mm", text))


def units_differ(stated: str, asked: str) -> bool:
    """Whether a file's is plainly not a question's: both are known, and neither is only degrees."""
    one, other = _of_a_file(stated), _of_a_file(asked)
    if {one.quantity, other.quantity} & {None, "angle"}:
        return False
    return one.name != other.name or one.per not in ("", other.per or "year")


def note_on_unit(stated: str, asked: str) -> str | None:
    """For a file's unit that neither plainly differs from a question's, nor plainly is it."""
    one, other = (_of_a_file(unit) for unit in (stated, asked))
    is_same = one.name.casefold() == other.name.casefold()
    if not (stated and asked) or (is_same and (one.per or "year") == (other.per or "year")):
        return None
    return f"The file states the unit {stated[:40]!r}, and its values were taken to be in {asked}."


def rival_names(unit: Unit) -> str:
    """A pattern for the other units of its quantity. It matches nothing if there are none."""
    rivals = (
        one for key, one in MEASURES.items() if key != unit.name and one.quantity == unit.quantity
    )
    return "|".join(one.names for one in rivals) or "(?!)"


def names_another(said: str, unit: Unit) -> bool:
    """Whether a text names another unit of the same quantity, as "Height (ft): 300" does."""
    return bool(re.search(rf"(?<![\w'])(?:{rival_names(unit)}){WORD_END}", said, re.I))


def names_another_period(said: str, period: str) -> bool:
    """As in "per month" or "monthly", if `period` is one at all."""
    found = {leading_unit(said[at.start() :])[0].per for at in _PERIOD_BEGINS.finditer(said)}
    return period in _PERIODS and bool(found & _PERIODS.keys() - {period})


def are_alike(value: float, unit: Unit, other: float, other_unit: Unit) -> bool:
    """Whether two amounts are one, as far as each may have been rounded."""
    if not (unit.quantity and unit.quantity == other_unit.quantity):
        return False
    own, theirs = MEASURES[unit.name], MEASURES[other_unit.name]
    first, second = (value - own.zero) * own.size, (other - theirs.zero) * theirs.size
    rounding = max(own.size * (value % 1 == 0), theirs.size * (other % 1 == 0))
    return abs(first - second) <= max(0.1 * abs(first), min(rounding, 1))
