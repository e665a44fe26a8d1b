"""Reading the two labels' probabilities from a reply's top lists."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

from blind_earth.answers.labels import fold
from blind_earth.answers.records import Status
from blind_earth.models.hosted import loose
from blind_earth.models.hosted.samples import (
    NEITHER,
    THINKING_ENDS,
    Said,
    read_label,
)
from blind_earth.providers import Fields

SENTINEL = -9999.0
ROUNDING = 1e-7
"""What a list that sums to 1 in float32 may still leave out."""
_MARKERS = str.maketrans("Ġ▁Ċ", "  \n")
_fold = lru_cache(maxsize=8192)(fold)

Listed = list[tuple[str, float]]


class UnreadableError(Exception):
    """The reply's logprobs are missing, or are no probabilities."""


class Position(NamedTuple):
    token: str
    raw: bytes
    logprob: Any
    top: Any
    """As it came: only the positions that are read get parsed."""


@dataclass(frozen=True)
class Reading:
    status: Status
    logprobs: tuple[float, float]
    top: tuple[tuple[str, float], ...]
    collided: bool = False
    """Two tokens shared one key in the list, so that a value was lost."""
    pieced: str | None = None
    """A label whose first piece does not identify it. It is known only where the model said it."""


def read_logprobs(choice: Fields, said: Said, labels: tuple[str, str], asked: int) -> Reading:
    """Read the first word of the answer. `asked` is the length of the top list requested."""
    positions = _after_thinking(_positions(choice.get("logprobs")), said)
    if not positions:
        raise UnreadableError("the reply has no logprobs")
    words = (_fold(labels[0]), _fold(labels[1]))
    for index, position in enumerate(positions):
        if index and not position.top:
            raise UnreadableError(
                "the reply lists no alternatives after the first token. If the server uses "
                "speculative decoding, turn that off"
            )
        listed, lowest, collided = _candidates(position, asked)
        likeliest = max(listed, key=lambda entry: entry[1], default=(position.token, 0))[0]
        # Formatting that was merely the luck of the draw must not change what is measured.
        if not (_is_formatting(position.token, words) and _is_formatting(likeliest, words)):
            break

    found = [_total(listed, labels[0], words[1]), _total(listed, labels[1], words[0])]
    spoken = read_label(said.answer, labels)
    pieced = None
    if spoken != NEITHER and not _shows(listed, position.token, labels[spoken], words[1 - spoken]):
        spelt = _spelt_out(positions[index:], labels, spoken)
        if spelt is not None:
            found[spoken] = _sum([spelt, found[spoken]])
            pieced = labels[spoken]

    top = tuple((token[:40], round(value, 4)) for token, value in listed)
    if max(found) == -math.inf:
        if spoken != NEITHER:
            raise UnreadableError(
                f"the reply says {labels[spoken]!r}, but gives that no probability"
            )
        if len(listed) < 2 and not position.top:
            raise UnreadableError("the reply lists no alternatives")
        return Reading(Status.NEITHER, (math.nan, math.nan), top, collided)
    status = Status.MEASURED
    if min(found) == -math.inf:
        remainder = max(1 - sum(math.exp(value) for _, value in listed), ROUNDING)
        found[found.index(-math.inf)] = min(lowest, math.log(remainder))
        status = Status.BOUNDED
    return Reading(status, (found[0], found[1]), top, collided, pieced)


def _positions(logprobs: Any) -> list[Position]:
    """Either shape, from either endpoint."""
    given = loose.fields(logprobs)
    if content := loose.items(given.get("content")):
        entries = map(loose.fields, content)
        return [Position(*_token(e), e.get("logprob"), e.get("top_logprobs")) for e in entries]
    tokens = [loose.text(token) for token in loose.items(given.get("tokens"))]
    values, tops = (
        loose.items(given.get(name)) + [None] * len(tokens)
        for name in ("token_logprobs", "top_logprobs")
    )
    return [
        Position(*_token({"token": token}), value, top)
        for token, value, top in zip(tokens, values, tops, strict=False)
    ]


def _token(entry: Fields) -> tuple[str, bytes]:
    """A token's text and bytes. Part of a character is written with escapes."""
    token = loose.text(entry.get("token"))
    if token.startswith("<0x") and re.fullmatch(r"<0x[0-9A-F]{2}>", token):
        raw = bytes.fromhex(token[3:5])
    elif entry.get("bytes") and (not token or "\ufffd" in token or "\\x" in token):
        raw = bytes(b for b in loose.items(entry["bytes"]) if isinstance(b, int) and 0 <= b < 256)
    else:
        token = token if token.isascii() else token.translate(_MARKERS)
        return token, token.encode()
    return raw.decode(errors="backslashreplace"), raw


def _after_thinking(positions: list[Position], said: Said) -> list[Position]:
    tokens = [position.token for position in positions]
    whole = "".join(tokens)
    start = max((end.end() for end in THINKING_ENDS.finditer(whole)), default=0)
    answer = said.answer.strip()
    if not start and said.thinking and not whole.lstrip().startswith(answer or "\0"):
        start = whole.rfind(answer) if answer and answer in whole else len(whole)
    elif not start and len(said.thinking) > len(answer) and said.thinking in whole:
        start = whole.index(said.thinking) + len(said.thinking)
    if not start:
        return positions
    ends = accumulate(map(len, tokens))
    return [position for position, end in zip(positions, ends, strict=True) if end > start]


def _value(given: Any) -> float | None:
    """A log-probability, or None for the many ways to write that there is none."""
    if isinstance(given, bool) or not isinstance(given, int | float) or not given > SENTINEL:
        return None
    if given > 1e-3:
        raise UnreadableError(f"the reply gives {given} as a logprob, which cannot be above 0")
    return min(float(given), 0.0)


def _candidates(position: Position, asked: int) -> tuple[Listed, float, bool]:
    """All tokens known here, the most that an unlisted one can have, and whether keys collided."""
    if isinstance(position.top, dict):
        entries = [{"token": token, "logprob": value} for token, value in position.top.items()]
    else:
        entries = [loose.fields(entry) for entry in loose.items(position.top)]
    listed = [
        (_token(entry)[0], value)
        for entry in entries
        if (value := _value(entry.get("logprob"))) is not None
    ]
    # The sampled token may be an extra, from far below the list's end.
    lowest = min(sorted((value for _, value in listed), reverse=True)[:asked], default=0.0)
    collided = False
    if (sampled := _value(position.logprob)) is not None:
        same = [entry for entry in listed if entry[0] == position.token]
        if not same:
            listed.append((position.token, sampled))
        elif sampled > (best := max(same))[1] + 0.01 and isinstance(position.top, dict):
            listed[listed.index(best)] = (position.token, sampled)
            collided = True
    if (total := sum(math.exp(value) for _, value in listed)) > 1.05:
        raise UnreadableError(f"the reply's probabilities add up to {total:.2f}")
    return listed, lowest, collided


def _is_formatting(token: str, words: tuple[str, str]) -> bool:
    folded = _fold(token)
    if folded and any(word.startswith(folded) for word in words):
        return False
    return not any(character.isalnum() or character == "\ufffd" for character in folded)


def _identifies(piece: str, word: str, other: str) -> bool:
    long_enough = len(piece) > 1 or not piece.isascii()
    return piece == word or (long_enough and word.startswith(piece) and not other.startswith(piece))


def _as_written(listed: Listed, label: str) -> bool:
    return any(token.strip() == label for token, _ in listed)


def _total(listed: Listed, label: str, other: str) -> float:
    """All spellings of a label, and its longest first piece if the label itself is not listed."""
    word = _fold(label)
    counted = {word}
    if not _as_written(listed, label):
        pieces = {_fold(token) for token, _ in listed} - counted
        counted.add(max((p for p in pieces if _identifies(p, word, other)), key=len, default=word))
    return _sum([value for token, value in listed if _fold(token) in counted])


def _shows(listed: Listed, sampled: str, label: str, other: str) -> bool:
    """Whether the list accounts for a label that the model went on to say."""
    return _as_written(listed, label) or _identifies(_fold(sampled), _fold(label), other)


def _spelt_out(positions: list[Position], labels: tuple[str, str], spoken: int) -> float | None:
    """The probability of the very tokens with which the model wrote a label."""
    raw, total = b"", 0.0
    for position in positions:
        if (value := _value(position.logprob)) is None:
            return None
        raw, total = raw + position.raw, total + value
        if read_label(raw.decode(errors="ignore"), labels) == spoken:
            return total
    return None


def _sum(values: list[float]) -> float:
    most = max(values, default=-math.inf)
    if most == -math.inf:
        return most
    return min(0.0, most + math.log(sum(math.exp(value - most) for value in values)))
