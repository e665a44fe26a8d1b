"""Reading one number from a reply, as a person would.

Only known words may stand right before and after a number. Any other may be a unit, a bound or a
sign in another language.
"""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from blind_earth.answers.positions import without_coordinates
from blind_earth.answers.statements import LONGEST, OTHER_SCRIPT, is_denied, without_markup
from blind_earth.answers.units import (
    ABOVE_THE_SEA,
    SEA_LEVEL,
    WORD_END,
    Unit,
    are_alike,
    leading_unit,
    names_another,
    names_another_period,
    rival_names,
    unit_of,
)

_NUMBER = re.compile(
    r"(?<![A-Za-z\d^])(?<![A-Za-z]\d[.,])(?<!\^-)"
    r"(?:10\^(?P<power>-?\d+)|(?P<digits>(?:(?<![\w.])\.)?\d+(?:[.,']\d+| \d{3}(?!\d))*)"
    r"(?:(?:[eE]| ?x ?10\^)(?P<exponent>[+-]?\d+))?)"
)
_SPELLINGS = [
    (re.compile(pattern), point)
    for pattern, point in (
        # Half the world writes thousands as 4.200, and 200 300 may be two numbers.
        (r"[1-9]\d{0,2}\.\d00|\d{3} \d{3}", None),
        (r"\d+|\d*\.\d+|[1-9]\d{0,2}([,' ])\d{3}(?:\1\d{3})*(?:\.\d+)?", "."),
        (r"[1-9]\d?(?:,\d\d)+,\d{3}", "."),
        (r"0,\d+|\d+,\d\d?|[1-9]\d{0,2}(?:[. ]\d{3})+(?:,\d\d?)?", ","),
    )
]
_POWERS = {"hundred": 2, "thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9}
_POWERS |= {"trillion": 12, "k": 3, "m": 6, "mn": 6, "b": 9, "bn": 9}
_SCALE_WORDS = "|".join(name for name in _POWERS if len(name) > 1)
_SCALE = re.compile(rf"(?i: ?({_SCALE_WORDS})s?|(k))\b|([MB])\b")
# Mn is manganese.
_SCALE_OF_UNIT = re.compile(rf"\(?(?:in )?\b(?!Mn)((?i:{_SCALE_WORDS}))s?\b(?: of\b|\))?")
_YEAR = r"(?:1[5-9]|20)\d\d"
_DATES = re.compile(
    rf"\b(?:in|as of|since|for|year|census(?: of)?|january|july)\W{{1,3}}{_YEAR}(?:-{_YEAR})?"
    r"(?=$|\W\W|[^\w ](?!\d)| (?:the|it|is|was)\b)"
    rf"|\({_YEAR}(?:-{_YEAR})?\)|\b{_YEAR} (?=census|estimate|data|population)"
    rf"|\b{_YEAR}-{_YEAR} (?=average|mean|normal|period|climate)",
    re.I,
)

_SIGN = re.compile(
    r"(?:(?<![\w%°-])(?P<sign>[-+])|\b(?P<word>minus|negative) )?(?P<money>(?:us)?[$€£])?$", re.I
)
_ROUGHLY = re.compile(
    r"(?:(?:~|\b(?:about|approx\w*\.?|a?round|roughly|nearly|almost|close to|some|circa|ca?\."
    r"|(?:an )?estimated|exactly|just|only|(?:most )?likely|probably|typically)) ?){1,4}$",
    re.I,
)
_LEADS = re.compile(
    r"(?:^|[\n:=,.;!(\[{\"'|•]|\w — |'s|\b(?:is|are|was|be|of|at|has|have|had|gets|receives"
    r"|lies|sits|stands|averag\w+|equals|say|so|or|home to|answer|estimate|guess|elevation"
    r"|altitude|height|depth|population|temperature|rainfall|precipitation)) ?$",
    re.I,
)
_DEPTH = re.compile(
    r"\bdepth\b(?: (?:here|there|of|is|would|be|\(?in \w+\)?|\(?m\)?))*[ :=\"']*$", re.I
)
_BELOW = re.compile(
    rf"\)? ?\(?(?:(?:below|under|beneath) (?:{SEA_LEVEL}|zero|the (?:sea|ocean)(?:'s)? surface)"
    r"|\.?b\.?m?\.?s\.?l\b\.?|underwater\b)\)?",
    re.I,
)
_DEEP = re.compile(r"\)? (?:deep|(?:in |of )?depth)\b(?! (?:in|inside|within)\b)", re.I)
_ABOVE = re.compile(rf"\)? ?\(?(?:{ABOVE_THE_SEA}|above zero)\)?", re.I)
_FOLLOWS = re.compile(
    r" ?(?:$|[\n.,;:!()\[\]}|=~]|[-—] [^\W\d])| (?:or (?:so\b|(?:about |roughly )?[-\d])"
    r"|(?:in|at|on|as of|is|here|there|high|tall|elevation|altitude|approximately|lives?"
    r"|because|according|based"
    r"|of (?:rain\w*|precipitation|snow\w*|elevation|altitude|the (?:land|area)))\b)",
    re.I,
)
_ASIDE = re.compile(
    r"[±<>≤≥]|(?-i:\([kKMB]\))|;.*\b(?:but|however|whereas)\b|\b(?:than|least|at most|excess"
    r"|or (?:more|less|\w+er|above|below)|max|min|(?:maxim|minim)um(?: of|(?! [a-z]))|upwards?"
    r"|short of|rang(?:es|ing)|range of|var(?:y|ies|ying)|near(?:est|by)|closest|away|half|twice"
    r"|null|nan|n/a|(?<=: )none|deeper|shallower"
    r"|hundreds?|thousands?|[mb]illions?)\b|\b(?:north|south|east|west) of ;",
    re.I,
)
"""What makes a number a bound, a part, or that of another place. Numbers are a `;` here."""
_MAY_LOWER = re.compile(
    r"\b(?:below|beneath|under\w*|depths?|deep|negative|minus|sub-?zero|b\.?s\.?l|bathymetr\w+"
    r"|(?:sea|ocean) ?(?:floor|bed)|(?:ocean|sea|water) (?:here )?is|prof[ou]nd\w*|\w*tiefe?)\b"
    rf"|{OTHER_SCRIPT}",
    re.I,
)
"""With one of these elsewhere in the reply, a number without a sign may still be negative."""
_AT_SEA = re.compile(
    r"\b(?:ocean\w*|seas?(?![ -]?level)|trench\w*|subm[ea]r\w+|abyss\w*|seamounts?|offshore|marine"
    r"|pacific|atlantic|mediterranean|gulf|open water|continental (?:shelf|slope))\b",
    re.I,
)
"""The same, for a height."""
_UNDER_THE_SURFACE = re.compile(r"(?:floor|bed|bottom|\bdeep|\bdepths?)\b", re.I)
"""Beside it, a height of 0 is only that of the water."""
_HAS_OWN_DEPTH = re.compile(
    r"\b(?:ice|glacier|snow\w*|permafrost|lake|river|reservoir|soil|sediment|sand|crust|aquifer"
    r"|groundwater|canyon|gorge|valley|crater|cave|mine|borehole|thick\w*)s?\b",
    re.I,
)
"""The depth of such a thing is not counted from sea level."""
_NAMED_AS = r"s?\b(?: (?:here|there|date|year|code|level|score|is|was|of|in|would|be))*[ :=\"']*$"
_OF_THE_MODEL = re.compile(
    rf"\b(?:error|status|code|http|cut-?off|training(?: data)?|last update|version){_NAMED_AS}",
    re.I,
)
_OTHER_QUANTITIES = {
    "angle": re.compile(rf"\b(?:lat(?:itude)?|lon(?:g|gitude)?|lng|coordinate){_NAMED_AS}", re.I),
    "share": re.compile(rf"\b(?:confidence|certainty|probability|likelihood){_NAMED_AS}", re.I),
}
_KEY = re.compile(r"\b[A-Za-z]+(?=[\"']? ?[:=])")
_SHALLOW = ("mm", "cm", "in")
"""A depth in these is that of snow or rain, and lies above the ground."""
_OF_HEIGHTS = ("m", "ft", "yd", "fathoms")


class _Amount(NamedTuple):
    size: float
    unit: Unit
    sign: int
    """-1 or 1 if it is written, and else 0."""
    side: int
    """Likewise, by such words as "below sea level"."""


class _UnclearError(Exception):
    """A person could not be sure what a number stands for."""


def unit_key(unit: str) -> str:
    """Equal for two names of one unit."""
    return "/".join(filter(None, unit_of(unit))) if unit_of(unit).name else unit.strip()


@lru_cache(maxsize=1024)
def read_number(answer: str, unit: str) -> float | None:
    """None unless the reply gives one number, in this unit or in none."""
    if len(answer) > LONGEST:
        return None
    (word, rest), said = _scaled_unit(unit), without_coordinates(without_markup(answer))
    scale, asked = _POWERS.get(word, 0), unit_of(rest)
    said = said.replace(unit, f"{word} {rest}".strip()) if word else said
    said = _KEY.sub(lambda key: re.sub("(?<=[a-z]{3})(?=[A-Z])", " ", key[0]), said)
    if not re.fullmatch("years?|ad|ce", unit, re.I):
        said = _DATES.sub(";", said)
    try:
        amounts, words = _amounts(said, asked, scale)
    except _UnclearError:
        return None
    own = [one for one in amounts if _is_in(one.unit, asked)]
    if not own or is_denied(said) or _ASIDE.search(words):
        return None
    if not any(one.unit.name == asked.name for one in own) and names_another(words, asked):
        return None
    period = asked.per or "year" * (asked.name in _SHALLOW)
    if not any(one.unit.per for one in own) and names_another_period(words, period):
        return None
    # In "4,200 m (13,780 ft) below sea level", the words are for both.
    sides = {one.side for one in amounts} - {0}
    if len(sides) > 1 or (-1 in sides and any(one.sign > 0 for one in amounts)):
        return None
    if not (sides or own[0].sign) and _may_be_lower(own[0].size, words, asked):
        return None
    values = [-one.size if -1 in (one.sign, *sides) else one.size for one in amounts]
    value = values[amounts.index(own[0])] + 0
    agree = (
        other == value if one in own else _converts(value, asked, other, one)
        for one, other in zip(amounts, values, strict=True)
    )
    return value if all(agree) else None


def spoilers(unit: str) -> Callable[[str], bool]:
    """A test for what, right after a number, makes it another: a scale, a rival unit or a range."""
    word, rest = _scaled_unit(unit)
    scale, asked = _POWERS.get(word, 0), unit_of(rest)
    rival = re.compile(rf"(?i) ?(?!in$)(?:{rival_names(asked)}|[–—]|to)")
    return lambda text: (
        not unit.startswith(text.strip())
        and bool(
            rival.fullmatch(text)
            or (_SCALE.fullmatch(text) and _scale(text, asked)[0] not in (0, scale))
        )
    )


def _scaled_unit(unit: str) -> tuple[str, str]:
    """From "millions of people", "million" and "people". "per million" has no scale."""
    if not (found := _SCALE_OF_UNIT.search(re.split(r"(?i)\bper\b|/", unit)[0])):
        return "", unit
    return found[1].lower(), unit.replace(found[0], "", 1).strip()


def _may_be_lower(size: float, words: str, asked: Unit) -> bool:
    """For a number that has no sign."""
    is_height = asked.name in _OF_HEIGHTS
    if size == 0:
        return bool(is_height and _UNDER_THE_SURFACE.search(words))
    return asked.name not in _SHALLOW and bool(
        _MAY_LOWER.search(words) or (is_height and _AT_SEA.search(words))
    )


def _is_of_another_thing(before: str, unit: Unit, after: str, asked: Unit) -> bool:
    """Whether the words before a number make it a latitude, an error's code or the like."""
    if _OF_THE_MODEL.search(before := before[-50:]):
        return True
    if unit.name and unit.name == asked.name:
        return False
    if re.search(r"\bat $", before, re.I) and (unit.name == "°" or re.match(r", \w", after)):
        return True
    # A question with no unit may well ask for a probability.
    own = asked.quantity if asked.name else "share"
    return any(named.search(before) for key, named in _OTHER_QUANTITIES.items() if key != own)


def _is_in(unit: Unit, asked: Unit) -> bool:
    names = {"", asked.name} | {"°"} if asked.quantity == "temperature" else {"", asked.name}
    if not asked.name:
        names.add("people")
    if unit.per == asked.per or not any(unit):
        return unit.name in names
    # Rain is in mm and in mm a year alike.
    return unit.name in names and {unit.per, asked.per} == {"", "year"}


def _converts(value: float, asked: Unit, other: float, written: _Amount) -> bool:
    """A conversion of a length may leave out the minus."""
    is_unsigned = asked.quantity == "length" and not written.sign
    return are_alike(abs(value) if is_unsigned and other > 0 else value, asked, other, written.unit)


def _amounts(said: str, asked: Unit, scale: int) -> tuple[list[_Amount], str]:
    """Each number with what belongs to it, and all the other words."""
    amounts, words = list[_Amount](), []
    while found := _NUMBER.search(said):
        before, after = said[: found.start()], said[found.end() :]
        if found[0] == "1" and not before.strip() and re.match(r"[.)] \w", after):
            raise _UnclearError  # It begins a list.
        power, after = _scale(after, asked)
        unit, after = _unit(after, asked)
        signed = _SIGN.search(before[-12:])
        before = _ROUGHLY.sub("", before.removesuffix(signed[0] if signed else ""))
        sign = 0
        if signed and (signed["sign"] or signed["word"]):
            sign = 1 if signed["sign"] == "+" else -1
        if signed and signed["money"]:
            unit = unit._replace(name=leading_unit(signed["money"])[0].name)
        # To a question in millions, 9.7 is as good as 9.7 million, but 9.7 people is not.
        if (scale and any(unit) and not power) or _is_of_another_thing(before, unit, after, asked):
            raise _UnclearError
        side, after = _side(before, after, asked)
        words.append(before)
        # Without an opening one, a quotation mark is for feet or inches.
        is_quoted = after[:1] in ("'", '"') and re.search(rf"(?<!\w){after[0]}", " ".join(words))
        is_alternative = not amounts and re.search(r"\bor $", before, re.I)
        if is_alternative or not (
            _LEADS.search(before[-20:]) and (is_quoted or _FOLLOWS.match(after))
        ):
            raise _UnclearError
        amounts.append(_Amount(_size(found, power and power - scale), unit, sign, side))
        said = after
    return amounts, " ; ".join([*words, said])


def _size(found: re.Match[str], power: int) -> float:
    digits = found["digits"] or "1"
    point = next((point for pattern, point in _SPELLINGS if pattern.fullmatch(digits)), None)
    if point is None:
        raise _UnclearError
    plain = re.sub(rf"[^\d{point}]", "", digits).replace(point, ".")
    size = float(f"{plain}e{power + int(found['exponent'] or found['power'] or 0)}")
    if not math.isfinite(size):
        raise _UnclearError
    return size


def _scale(after: str, asked: Unit) -> tuple[int, str]:
    """The power of ten of such a word as "million", and what follows it."""
    if not (found := _SCALE.match(after)):
        return 0, after
    name = (found[1] or found[2] or found[3]).lower()
    is_unit = name == asked.name.lower() or (name, asked.quantity) in (
        ("k", "temperature"),
        ("m", "length"),
    )
    return (0, after) if is_unit else (_POWERS[name], after[found.end() :])


def _unit(after: str, asked: Unit) -> tuple[Unit, str]:
    text = re.sub(r"^(?: |-(?=[a-z]{3}))", "", after)
    if asked.name and not asked.quantity:
        name = re.escape(without_markup(asked.name).removesuffix("s"))
        if found := re.match(rf"{name}s?{WORD_END}", text, re.I):
            return asked, text[found.end() :]
    unit, rest = leading_unit(text)
    if any(unit):
        return unit, rest
    # A question with no unit may count anything.
    counted = not asked.name and re.match(r" (?![mb]il|dozen|plus|less|times)[a-z]{3,}s\b", after)
    return unit, after[counted.end() if counted else 0 :]


def _side(before: str, after: str, asked: Unit) -> tuple[int, str]:
    """Whether words put it below or above zero, and what follows them."""
    has_depth = asked.quantity == "length" and asked.name not in _SHALLOW
    if found := _BELOW.match(after):
        return -1, after[found.end() :]
    if found := _ABOVE.match(after):
        return 1, after[found.end() :]
    if found := _DEEP.match(after):
        if not (has_depth or asked.name in _SHALLOW):
            raise _UnclearError
        after = after[found.end() :]
    is_depth = has_depth and bool(found or _DEPTH.search(before[-40:]))
    if is_depth and _HAS_OWN_DEPTH.search(f"{before} {after}"):
        raise _UnclearError
    return -is_depth, after
