"""The rows of a table as checked numbers: a place, and the five bands."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blind_earth.answers.binary import LOG_FLOOR
from blind_earth.answers.records import Status
from blind_earth.errors import InputError, nearest
from blind_earth.grid import Floats, Integers
from blind_earth.importing.cells import column_key, number, text, word
from blind_earth.importing.options import Options
from blind_earth.importing.tables import Table
from blind_earth.question import DEFAULT_LABELS

ROUNDING = 1e-6
"""A probability may pass 0 or 1 by this much."""

_FINE = ("ok", "success", "succeeded", "done", "complete", "completed", "finished", "valid", "200")
_STATUSES = {
    **dict.fromkeys(_FINE, Status.MEASURED),
    **dict.fromkeys(("invalid", "unparsed", "refused", "refusal"), Status.NEITHER),
    **dict.fromkeys(("pending", "skipped"), Status.NOT_ASKED),
    **{status.name.lower(): status for status in Status},
}
_PLAIN_FAILURE = re.compile(r"fail|error|time.*out|^[45](\d\d)?(\.0)?$", re.IGNORECASE)


def log_odds_of(probability: NDArray[Any]) -> Floats:
    with np.errstate(divide="ignore"):
        both = np.log(probability, dtype=float), np.log1p(-probability, dtype=float)
    return np.asarray(np.maximum(both[0], LOG_FLOOR) - np.maximum(both[1], LOG_FLOOR))


@dataclass(frozen=True, eq=False)
class Records:
    rows: Integers
    lat: Floats
    lon: Floats
    bands: dict[str, NDArray[np.float32]]
    notes: list[str]


def read_records(table: Table, roles: dict[str, int], options: Options) -> Records:
    headers = {role: table.columns[at] for role, at in roles.items()}
    models: dict[str, int] = {}
    skipped: list[int] = []
    parts: list[dict[str, NDArray[Any]]] = []
    unknown = _Unknown()
    for rows, cells in table.read(list(roles.values())):
        batch = _Batch(rows, dict(zip(roles, cells, strict=True)), headers, options, unknown)
        skipped += batch.drop_what_is_no_point()
        if "model" in roles:
            batch.keep_one_model(models)
        parts.append({"rows": batch.rows, **batch.places(), **batch.bands()})
    _check_models(models, options.model)
    if not any(len(part["rows"]) for part in parts):
        raise InputError("It has a header and no rows. Give one row per point.")
    whole = {key: np.concatenate([part.pop(key) for part in parts]) for key in list(parts[0])}
    notes = unknown.notes(options.labels or DEFAULT_LABELS)
    if skipped:
        notes.append(f"Rows of text were skipped: {len(skipped):,}, from row {skipped[0]}.")
    if "second" in roles:
        notes.append(f"{headers['value']} and {headers['second']} were scaled to sum to 1.")
    return Records(whole.pop("rows"), whole.pop("lat"), whole.pop("lon"), whole, notes)


def _check_models(models: dict[str, int], chosen: str | None) -> None:
    if chosen is not None and models and text(chosen) not in models:
        raise InputError(f"No row has the model {chosen!r}. {nearest(chosen, models)}")
    if chosen is None and len(models) > 1:
        firsts = ", ".join(f"{name!r} from row {row}" for name, row in list(models.items())[:30])
        raise InputError(f"It holds {len(models)} models: {firsts}. Choose one with --model.")


@dataclass
class _Unknown:
    """Words that made a row nodata. They may be a label or a success in other terms."""

    answers: Counter[str] = field(default_factory=Counter)
    statuses: Counter[str] = field(default_factory=Counter)

    def notes(self, labels: tuple[str, str]) -> list[str]:
        def counted(words: Counter[str]) -> str:
            return f"{words.total():,}, most often {words.most_common(1)[0][0]!r}"

        notes = []
        if self.answers:
            notes.append(
                f"Answers that are neither {labels[0]} nor {labels[1]} are nodata: "
                f"{counted(self.answers)}. If that is one of the two answers, give --labels."
            )
        if self.statuses:
            notes.append(
                f"Rows with an unknown status are nodata: {counted(self.statuses)}. "
                "If that means success, change it to ok, or remove the column."
            )
        return notes


@dataclass
class _Batch:
    rows: Integers
    cells: dict[str, Sequence[Any]]
    headers: dict[str, str]
    options: Options
    unknown: _Unknown

    def drop_what_is_no_point(self) -> list[int]:
        """Drop empty rows, a repeated header, and notes. Return the rows of the notes."""
        unplaced = np.ones(len(self.rows), bool)
        for role, hemispheres in (("lat", "ns"), ("lon", "ew")):
            unplaced &= np.isnan(self._parse(role, hemispheres)[0])
        notes = []
        for at in np.flatnonzero(unplaced).tolist():
            row = {role: word(cells[at]) for role, cells in self.cells.items()}
            if not any(row.values()) or column_key(row["lat"]) == column_key(self.headers["lat"]):
                continue
            value = row.get("value") or row.get("answer") or ""
            is_total = any(re.match("(grand )?total|sum|mean|average", c) for c in row.values())
            if re.match(r"\W?\d|land|water", value) and not is_total:
                unplaced[at] = False
            else:
                notes.append(int(self.rows[at]))
        self._keep(~unplaced)
        return notes

    def keep_one_model(self, first_rows: dict[str, int]) -> None:
        names = self._each("model", text)
        for name, row in zip(names.tolist(), self.rows.tolist(), strict=True):
            if name:
                first_rows.setdefault(name, row)
        if self.options.model is not None:
            self._keep(names == text(self.options.model))

    def places(self) -> dict[str, Floats]:
        lat, lon = self._numbers("lat", "ns"), self._numbers("lon", "ew")
        for role, degrees in (("lat", lat), ("lon", lon)):
            self._refuse(
                role, np.isnan(degrees), "is no coordinate. Fill it in, or remove the row."
            )
        swapped = "If the columns are swapped, use --lat-column and --lon-column."
        self._refuse("lat", np.abs(lat) > 90.0001, f"is no latitude within ±90. {swapped}")
        self._refuse("lon", np.abs(lon) > 360.0001, "is no longitude. Give degrees, to ±360.")
        return {"lat": lat, "lon": lon}

    def bands(self) -> dict[str, NDArray[np.float32]]:
        status = self._statuses()
        usable = np.isin(status, (Status.MEASURED, Status.BOUNDED, Status.INFERRED))
        probability, in_words = self._probabilities(usable)
        mass = self._share("mass", usable, slack=0.02)
        samples = self._numbers("samples", where=usable)
        self._refuse("samples", (samples < 0) | (samples % 1 > 0), "is no count. Correct it.")
        if "second" in self.cells:
            total = probability + self._share("second", usable)
            scale = ~in_words & (total > 0)
            mass = np.where(np.isnan(mass) & scale & (total < 0.999), total, mass)
            probability = np.where(total == 0, np.nan, probability / np.where(scale, total, 1))
        known = ~np.isnan(probability)
        # One reply with an answer mass was read from its logprobs, and is no sample.
        samples[(samples == 1) & ~np.isnan(mass) & ~in_words] = 0
        samples[in_words & np.isnan(samples)] = 1
        with np.errstate(invalid="ignore"):
            logged = self._numbers("log_first", where=usable)
            logged -= self._numbers("log_second", where=usable)
        stated = self._numbers("log_odds", where=usable)
        stated = np.where(np.isnan(stated), logged, stated)
        samples[np.isfinite(logged) & np.isnan(samples)] = 0
        first = probability * samples
        counted = (samples > 0) & (np.abs(first - np.rint(first)) < 0.05)
        log_odds = np.where(
            counted, np.log((first + 0.5) / (samples - first + 0.5)), log_odds_of(probability)
        )
        # Stated log-odds are finer than a rounded probability, if they are of the same thing.
        agrees = np.abs((1 + np.tanh(stated / 2)) / 2 - probability) < 0.006
        log_odds = np.where(agrees & np.isfinite(stated) & ~counted, stated, log_odds)
        status[usable & ~known] = Status.NEITHER
        bands = {"probability": probability, "log_odds": log_odds, "answer_mass": mass}
        return {
            name: values.astype(np.float32)
            for name, values in {**bands, "samples": samples, "status": status}.items()
        }

    def _statuses(self) -> NDArray[Any]:
        def status(cell: Any) -> int:
            said = word(cell).removesuffix(".0").rstrip(".!")
            if said in tuple("012345") and "samples" in self.cells:
                return int(said)  # Our own bands, saved as a table.
            return _STATUSES.get(said or "ok", Status.FAILED)

        if "status" not in self.cells:
            return np.full(len(self.rows), Status.MEASURED)
        statuses = self._each("status", status)
        failed = self._texts("status", statuses == Status.FAILED)
        self.unknown.statuses.update(said for said in failed if not _PLAIN_FAILURE.search(said))
        return statuses

    def _probabilities(self, usable: NDArray[np.bool_]) -> tuple[Floats, NDArray[np.bool_]]:
        """From the value, or else the answer. Also says where that was a word."""
        first, second = map(word, self.options.labels or DEFAULT_LABELS)
        meanings = {"true": 1.0, "false": 0.0, first: 1.0, second: 0.0}

        def meaning(cell: Any) -> float:
            return meanings.get(word(cell).strip(".。!*'\" "), np.nan)

        probability = np.full(len(self.rows), np.nan)
        in_words = np.zeros(len(self.rows), bool)
        for role in ("value", "answer"):
            if role not in self.cells:
                continue
            open_ = usable & np.isnan(probability)
            values, unread = self._parse(role)
            if (unread & open_).any():
                words = self._each(role, meaning)
                worded = unread & open_ & ~np.isnan(words)
                # Among answers in words, any other word is the model saying neither.
                others = unread & open_ & ~worded
                if role == "value" and worded.sum() <= (open_ & ~np.isnan(values)).sum():
                    self._refuse(role, others, _NO_VALUE)
                self.unknown.answers.update(self._texts(role, others))
                values[worded] = words[worded]
                in_words |= worded
            self._refuse(role, open_ & _outside(values, ROUNDING), _NO_SHARE)
            if role == "answer":
                in_words |= open_ & np.isin(values, (0, 1))
            probability[open_] = np.clip(values[open_], 0, 1)
        return probability, in_words

    def _share(self, role: str, where: NDArray[np.bool_], slack: float = ROUNDING) -> Floats:
        values = self._numbers(role, where=where)
        self._refuse(role, _outside(values, slack), _NO_SHARE)
        return np.clip(values, 0, 1)

    def _numbers(self, role: str, hemispheres: str = "", where: Any = True) -> Floats:
        values, unread = self._parse(role, hemispheres)
        self._refuse(role, unread & where, "is no number. Correct it, or remove the row.")
        return np.where(where, values, np.nan)

    def _parse(self, role: str, hemispheres: str = "") -> tuple[Floats, NDArray[np.bool_]]:
        """A column's numbers, and where it holds something else. An absent one is all NaN."""
        values, unread = np.full(len(self.rows), np.nan), np.zeros(len(self.rows), bool)
        try:
            if role in self.cells:
                values[:] = np.array(self.cells[role], float).reshape(values.shape)
        except (ValueError, TypeError, OverflowError):
            known: dict[str, float | None] = {}
            for at, cell in enumerate(self.cells[role]):
                if (key := str(cell)) not in known:
                    try:
                        known[key] = number(cell, hemispheres)
                    except ValueError:
                        known[key] = None
                values[at], unread[at] = known[key], known[key] is None
        return values, unread

    def _each(self, role: str, read: Callable[[Any], Any]) -> NDArray[Any]:
        known = {key: read(key) for key in set(map(_key, self.cells[role]))}
        return np.array([known[_key(cell)] for cell in self.cells[role]])

    def _texts(self, role: str, where: NDArray[np.bool_]) -> list[str]:
        return [text(self.cells[role][at])[:40] for at in np.flatnonzero(where).tolist()]

    def _keep(self, kept: NDArray[np.bool_]) -> None:
        if not kept.all():
            places = np.flatnonzero(kept).tolist()
            self.rows = self.rows[places]
            self.cells = {role: [cells[at] for at in places] for role, cells in self.cells.items()}

    def _refuse(self, role: str, wrong: NDArray[np.bool_], why: str) -> None:
        if wrong.any():
            at = int(wrong.argmax())
            cell = _key(self.cells[role][at])[:60]
            raise InputError(f"Row {self.rows[at]}: {cell!r} in {self.headers[role]!r} {why}")


_NO_SHARE = "is outside 0-1. Give probabilities as fractions, and leave missing ones empty."
_NO_VALUE = "is neither a probability nor a label. Correct it, or name the words with --labels."


def _key(cell: Any) -> str:
    return "" if cell is None else str(cell)


def _outside(values: Floats, slack: float) -> NDArray[np.bool_]:
    return (values < -slack) | (values > 1 + slack)
