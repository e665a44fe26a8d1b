"""Reading one position from a reply, as a person would."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from blind_earth.answers.statements import LONGEST, OTHER_SCRIPT, is_denied, without_markup

Position = tuple[float, float]

ALIKE_DEGREES = 0.06
"""A position may be given again in another form, and rounded to a tenth."""

_SIDE = r"(?:north|south|east|west|[nsew])"
_DEGREE = r"(?: ?(?:°|deg(?:rees?)?\b\.?))"
_PART = r"\d\d?(?:\.\d+)?"
_ANGLE = (
    rf"(?P<sign>[-+] ?)?(?<![\d.])(?P<degrees>\d+(?:\.\d+|,\d+(?={_DEGREE}| ?{_SIDE}\b))?)"
    rf"(?:(?:(?:{_DEGREE},?|d) ?(?P<minutes>{_PART}) ?(?:'(?!')|min(?:utes?)?\b)"
    rf"(?:,? ?(?P<seconds>{_PART}) ?(?:\"|''|sec(?:onds?)?\b))?"
    rf"|[ :](?P<minutes2>{_PART})(?:[ :](?P<seconds2>{_PART}))?(?= ?{_SIDE}\b))"
    rf"|(?P<mark>{_DEGREE}))?"
)
_SIDE_LAST = re.compile(rf"{_ANGLE}(?: ?\(?(?P<side>{_SIDE})(?![^\W\d]|-[a-z])\)?)?", re.I)
_SIDE_FIRST = re.compile(rf"(?:(?<![^\W\d])(?<!\w')(?P<side>{_SIDE}):? ?)?{_ANGLE}", re.I)
_LEADING_SIDE = re.compile(rf"\D*?(?<![\w'.]){_SIDE}:? ?\d", re.I)
_AXIS = r"\b(?:lat(?:itude)?|lo?ng|lon(?:gitude)?)\b"
_AXIS_BEFORE = re.compile(rf"({_AXIS})(?:[ .:=~\"']|\b(?:is|of|about|approximately)\b)*$", re.I)
_AXIS_AFTER = re.compile(rf" \(?({_AXIS})", re.I)
_GAP = re.compile(
    rf"(?:[\s,;:=~/|.()\"'-]|{_AXIS}|\b(?:and|an?|its|the|is|of|about|approximately)\b)*", re.I
)
_THOUSANDS = re.compile(rf"(?<![\d.])\d{{1,3}}(?:,\d{{3}})+(?!\d|\.\d|{_DEGREE}| ?{_SIDE}\b)", re.I)
_ASIDE = re.compile(
    rf"\b(?:{_SIDE}(?:east|west)? of|from|to|or|than|negative)\W+\d|[±<>]"
    rf"|\b(?:{_SIDE}(?:east|west)? of|near|from|close to|outside) [^.,;(]{{1,40}}\(\W?\d"
    r"|\b(?:minus|geojson|point ?\()|\"point\"",
    re.I,
)
"""What makes it a range or another place, or a format that has the longitude first."""
_UNSIGNED_SIDE = re.compile(
    rf"\b(?:negative|[Ss]outh|[Ww]est)(?:ern)?\b(?! (?!Hemi|Lat|Lon)[A-Z])|\b[SW]\b|{OTHER_SCRIPT}"
)
_OPENS = re.compile(
    r"(?:^|[^\w ]|\b(?:at|for|is|are|coordinates|location|point|position)) ?$", re.I
)
"""What may come before two bare whole numbers. "May 5, 20" is no position."""
_NAMES_THE_SITE = re.compile(
    r"(?:\(|\b(?:at|for|coordinates?|location|point|position):? [(\[]?)$", re.I
)


class _Angle(NamedTuple):
    degrees: float
    """With its sign. NaN if it cannot be one."""
    side: str
    """n, s, e or w, if it is given."""
    axes: tuple[str, str]
    """la or lo, as the words before it and after it have it."""
    found: re.Match[str]

    @property
    def is_marked(self) -> bool:
        return bool(self.side or self.found["mark"] or self.found["minutes"] or any(self.axes))


@lru_cache(maxsize=1024)
def read_position(answer: str) -> Position | None:
    """The latitude and the longitude, or None unless the reply gives one position."""
    if len(answer) > LONGEST:
        return None
    said = _THOUSANDS.sub("many", without_markup(answer))
    if is_denied(said) or _ASIDE.search(said):
        return None
    angles, positions = _angles(said), []
    while angles:
        first, *angles = angles
        if angles and _are_a_pair(first, angles[0]):
            positions.append(_position(first, angles.pop(0), said))
        elif first.is_marked or (angles and not re.search(r"[^\W\d]{2}", _gap(first, angles[0]))):
            # Only a number that has nothing to do with the position may stand beside it.
            return None
    if len(known := [one for one in positions if one]) < max(1, len(positions)):
        return None
    apart = (abs(a - b) for one in known for a, b in zip(one, known[0], strict=True))
    return known[0] if max(apart) <= ALIKE_DEGREES else None


def without_coordinates(said: str) -> str:
    """For a reply that repeats where it was asked. The text has no markup."""
    spans: list[tuple[int, int]] = []
    for first, second in pairwise(angles := _angles(said)):
        is_named = _NAMES_THE_SITE.search(said[: first.found.start()][-20:])
        is_labelled = any(all(axes) for axes in zip(first.axes, second.axes, strict=True))
        is_free = not spans or spans[-1][1] <= first.found.start()
        if is_free and (first.side or is_labelled or is_named) and _are_a_pair(first, second):
            spans.append((first.found.start(), second.found.end()))
    for found in (
        one.found for one in angles if one.side and (one.found["mark"] or one.found["minutes"])
    ):
        spans.append(found.span())
    for start, end in spans:
        said = said[:start] + "\0" * (end - start) + said[end:]
    return re.sub("\0+", ";", said)


def _angles(said: str) -> list[_Angle]:
    last = list(map(_angle, _SIDE_LAST.finditer(said)))
    if not _LEADING_SIDE.match(said) or all(one.side for one in last):
        return last
    return list(map(_angle, _SIDE_FIRST.finditer(said)))


def _angle(found: re.Match[str]) -> _Angle:
    before, side = found.string[: found.start()], (found["side"] or "")[:1].lower()
    parts = [
        found["degrees"],
        found["minutes"] or found["minutes2"],
        found["seconds"] or found["seconds2"],
    ]
    sizes = [float(part.replace(",", ".")) for part in parts if part]
    is_sound = all(size < 60 for size in sizes[1:]) and all(size % 1 == 0 for size in sizes[:-1])
    size = round(sum(size / 60**at for at, size in enumerate(sizes)), 6)
    sign = found["sign"] or ""
    # Such a dash may be a bullet, or join two words.
    if sign == "- " or (sign == "-" and re.match(r"[\w°]", before[-1:])):
        is_sound, sign = is_sound and bool(side), ""
    is_sound &= not (sign == "-" and side in ("n", "e"))
    is_negative = sign == "-" or side in ("s", "w")
    labels = _AXIS_BEFORE.search(before[-40:]), _AXIS_AFTER.match(found.string, found.end())
    axis_before, axis_after = (_axis(one[1]) if one else "" for one in labels)
    degrees = (0 - size if is_negative else size) if is_sound else float("nan")
    return _Angle(degrees, side, (axis_before, axis_after), found)


def _axis(word: str) -> str:
    return "la" if word.lower().startswith("la") else "lo"


def _gap(first: _Angle, second: _Angle) -> str:
    return first.found.string[first.found.end() : second.found.start()]


def _are_a_pair(first: _Angle, second: _Angle) -> bool:
    gap = _gap(first, second)
    if bool(first.side) != bool(second.side) or not _GAP.fullmatch(gap):
        return False
    after = second.found.string[second.found.end() :]
    # Such digits may be its minutes, and such a word its hemisphere.
    if second.found["mark"] and after[:1].isdigit():
        return False
    if not first.side and re.match(
        rf" ?(?!{_AXIS}|(?:the|it|is|in|on|has|and)\b)[\w%]", after, re.I
    ):
        return False
    if first.side or re.search(_AXIS, gap, re.I):
        return True
    if re.match(r"[,/] ?-?\d", after):
        return False
    if not (
        first.is_marked
        or "." in first.found[0]
        or _OPENS.search(first.found.string[: first.found.start()][-20:])
    ):
        return False
    are_decimal = all("." in one.found["degrees"] or one.is_marked for one in (first, second))
    return bool(
        re.fullmatch(r"[\"']?\s?[,;]?\s?[\"']?", gap) and gap and (are_decimal or ", " in gap)
    )


def _position(first: _Angle, second: _Angle, said: str) -> Position | None:
    if first.side:
        orders = {tuple("la" if one.side in "ns" else "lo" for one in (first, second))}
    elif min(first.degrees, second.degrees) >= 0 and _UNSIGNED_SIDE.search(said):
        return None
    else:
        orders = {axes for axes in zip(first.axes, second.axes, strict=True) if all(axes)}
        # As in "longitude, latitude: 10, 20".
        named = tuple(dict.fromkeys(map(_axis, re.findall(_AXIS, said, re.I))))
        orders = orders or {named or ("la", "lo")}
    if orders not in ({("la", "lo")}, {("lo", "la")}):
        return None
    lat, lon = (first, second) if orders == {("la", "lo")} else (second, first)
    is_possible = abs(lat.degrees) <= 90 and abs(lon.degrees) <= 180
    return (lat.degrees, lon.degrees) if is_possible else None
