"""The bands of two labels from a probability, an answer, and the columns that describe them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from blind_earth.answers.labels import fold
from blind_earth.errors import InputError
from blind_earth.grid import Bands, Floats, Mask, Values
from blind_earth.kinds.binary.kind import LOG_FLOOR, Binary
from blind_earth.kinds.interface.importer import (
    ANSWER_COLUMNS,
    FOR_NUMBERS,
    SAMPLES_COLUMNS,
    TIE,
    Agreement,
    Importer,
    commonest,
    mass_and_samples,
)
from blind_earth.kinds.interface.kind import Labels
from blind_earth.tabular.cells import column_key, read_each, text, word
from blind_earth.tabular.table import NO_SHARE, Rows, Table, is_no_share

_COLUMNS = {
    # Beside p_land_vs_water, p_land is the raw probability of a token, and not the answer.
    "value": ("p_land_vs_water", "p_land", "probability", "prob_land", "land_probability", "prob"),
    "answer": ANSWER_COLUMNS,
    "p_water": ("p_water",),
    "log_odds": ("log_odds",),
    "logp_land": ("logp_land",),
    "logp_water": ("logp_water",),
    "mass": ("mass_land_water", "answer_mass", "validity_mass", "mass"),
    "samples": SAMPLES_COLUMNS,
}
"""Each role, with the names that fill it, the best first."""
_NO_VALUE = "is neither a probability nor a label. Correct it, or name the words with --labels."


@dataclass
class BinaryImporter(Importer):
    array_names = ("land_probs", *_COLUMNS["value"])

    def __post_init__(self) -> None:
        key = column_key(self.value_column)
        if self.is_assumed and ("water" in key or "ocean" in key) and "land" not in key:
            self.kind = Binary(("Water", "Land"))
            self.notes.append(
                f"{self.value_column} was read as P(Water). If it is not, give --labels."
            )

    def find_columns(self, table: Table) -> list[str]:
        if self.value_column and table.roles["value"] not in table.called(_COLUMNS["value"])[:1]:
            # The others may be another run's. Its answer only shows what the value is.
            table.find("witness", ANSWER_COLUMNS)
        else:
            for role, names in _COLUMNS.items():
                table.find(role, names)
        # Beside an answer, a bare p may be that answer's probability, whichever it is.
        if "answer" not in table.roles:
            table.find("value", ["p"])
        value, (first, second) = table.name("value"), self.kind.labels
        if column_key(value) != "pland":
            table.roles.pop("p_water", None)
        if word(second) == "land" and "land" in column_key(value) and not self.value_column:
            raise InputError(
                f"{value!r} is the probability of {second}, which must then be the first label. "
                f"Give --labels {second},{first}."
            )
        return [table.name(role) for role in ("value", "answer") if role in table.roles]

    def from_rows(self, rows: Rows, table: Table) -> Bands:
        first, second = labels = self.kind.labels
        value, answer = table.name("value"), table.name("answer") or table.name("witness")
        bands = rows.in_chunks((reading := _Reading(labels)).bands)
        if value and answer and self._is_confidence(reading, value, answer):
            self.notes.append(f"{value} was read as the confidence in {answer}.")
            bands = rows.in_chunks((reading := _Reading(labels, is_confidence=True)).bands)
        if value and not (answer or _names_label(value, first)):
            self._check_is_no_confidence(table, bands["probability"])
        if reading.unknown_answers:
            self.notes.append(
                f"Answers that are neither {first} nor {second} are nodata: "
                f"{commonest(reading.unknown_answers)}. If that is one of the two answers, give "
                "--labels."
            )
        if "p_water" in rows:
            self.notes.append(f"{value} and {table.name('p_water')} were scaled to sum to 1.")
        return bands

    def from_array(self, values: Values, place: Callable[[int], str], further: Bands) -> Bands:
        if (outside := is_no_share(values)).any():
            at = int(outside.argmax())
            raise InputError(
                f"{place(at)} holds {values[at]:g}, which is outside 0-1. Give probabilities as "
                f"fractions, and mark gaps as nodata. {FOR_NUMBERS}"
            )
        np.clip(values, 0, 1, out=values)
        return {"probability": values, "log_odds": _log_odds_of(values)}

    def _is_confidence(self, reading: "_Reading", value: str, answer: str) -> bool:
        """Whether the value is the confidence in the answer, not the first label's probability."""
        first, is_chosen = self.kind.labels[0], bool(self.value_column)
        against = reading.agreement.against
        like_confidence = reading.other_answers and not reading.below_half
        if _names_label(value, first):
            are_samples = reading.agreement.may_be_samples and not like_confidence
            fits = not against or is_chosen or are_samples
        elif like_confidence:
            return True
        else:
            fits = not against or (is_chosen and against < reading.below_half)
        if fits:
            return False
        fix = "remove the answers" if is_chosen else f"add --value-column {value!r}"
        raise InputError(
            f"The columns {value!r} and {answer!r} disagree in {reading.agreement.rows}. "
            f"If {value!r} is the probability of {first}, {fix}. "
            f"To read the answers alone, give --value-column {answer!r}."
        )

    def _check_is_no_confidence(self, table: Table, probability: Values) -> None:
        """Labels under an unknown name may be the truth, so they are not taken for the answers."""
        if (probability < 0.5).any():
            return
        others = table.unused()
        for at, (_, cells) in zip(others, table.read(others).items(), strict=True):
            if word(self.kind.labels[1]) in read_each(cells, word):
                raise InputError(
                    f"{table.name('value')!r} is never below 0.5, so it may be the confidence in "
                    f"the labels of {table.header[at]!r}. If so, rename that column to answer. "
                    "If not, remove it."
                )


@dataclass
class _Reading:
    """One pass over the rows, which counts how their values fit their answers."""

    labels: Labels
    is_confidence: bool = False
    agreement: Agreement = field(default_factory=Agreement)
    """If the value is the first label's probability."""
    below_half: int = 0
    """The values that cannot be a confidence, as the other answer would then have been given."""
    other_answers: int = 0
    """The rows where the two readings differ."""
    unknown_answers: Counter[str] = field(default_factory=Counter)

    def bands(self, rows: Rows) -> Bands:
        probability, in_words = self._probabilities(rows)
        mass, samples = mass_and_samples(rows).values()
        if "p_water" in rows:
            total = probability + rows.shares("p_water")
            scale = ~in_words & (total > 0)
            mass = np.where(np.isnan(mass) & scale & (total < 0.999), total, mass)
            probability = np.where(total == 0, np.nan, probability / np.where(scale, total, 1))
        for role in ("answer", "witness"):
            if role in rows and "value" in rows:
                probability = self._by_answer(rows, role, probability)
        # One reply with an answer mass was read from its logprobs, and is no sample.
        samples[(samples == 1) & ~np.isnan(mass) & ~in_words] = 0
        samples[in_words & np.isnan(samples)] = 1
        with np.errstate(invalid="ignore"):
            logged = rows.numbers("logp_land") - rows.numbers("logp_water")
        samples[np.isfinite(logged) & np.isnan(samples)] = 0
        stated = rows.numbers("log_odds")
        log_odds = _best_log_odds(probability, samples, np.where(np.isnan(stated), logged, stated))
        bands = {"probability": probability, "log_odds": log_odds, "answer_mass": mass}
        return {name: one.astype(np.float32) for name, one in {**bands, "samples": samples}.items()}

    def _probabilities(self, rows: Rows) -> tuple[Floats, Mask]:
        """From the value, or else the answer. Also says where that was a word."""
        probability, in_words = np.full(len(rows), np.nan), np.zeros(len(rows), bool)
        for role in ("value", "answer"):
            wanted = np.isnan(probability)
            values, unread = rows.parse(role)
            if (unread & wanted).any():
                words = self._meanings(rows, role)
                worded = unread & wanted & ~np.isnan(words)
                # Among answers in words, any other word is the model saying neither.
                others = unread & wanted & ~worded
                if role == "value" and worded.sum() <= (wanted & ~np.isnan(values)).sum():
                    rows.refuse(role, others, _NO_VALUE)
                self.unknown_answers.update(rows.texts(role, others))
                values[worded] = words[worded]
                in_words |= worded
            rows.refuse(role, wanted & is_no_share(values), f"{NO_SHARE} {FOR_NUMBERS}")
            if role == "answer":
                in_words |= wanted & np.isin(values, (0, 1))
            probability[wanted] = np.clip(values[wanted], 0, 1)
        return probability, in_words

    def _meanings(self, rows: Rows, role: str) -> Floats:
        """1 for the first label, 0 for the second, and NaN for all else."""
        first, second = (fold(text(label)) for label in self.labels)
        meanings = {"true": 1.0, "false": 0.0, first: 1.0, second: 0.0}

        def meaning(cell: Any) -> float:
            return meanings.get(fold(text(cell).strip(".。!*'\" ")), np.nan)

        return read_each(rows.cells[role], meaning).astype(float)

    def _by_answer(self, rows: Rows, role: str, probability: Floats) -> Floats:
        """Count how the values fit the answers. A confidence becomes the first label's share."""
        value = np.where(np.isnan(rows.parse("value")[0]), np.nan, probability)
        said, unread = rows.parse(role)
        if unread.any():
            said = np.where(unread, self._meanings(rows, role), said)
        is_other = unread & np.isnan(said) & ~np.isnan(value)
        both = np.isin(said, (0, 1)) & ~np.isnan(value)
        of_answer = np.where(said == 1, value, 1 - value)[both]
        self.agreement.add(rows.lines[both], of_answer, np.maximum(of_answer, 1 - of_answer))
        self.below_half += int((value < 0.5 - TIE).sum())
        self.other_answers += int((both & (said == 0) | is_other).sum())
        if not self.is_confidence:
            return probability
        self.unknown_answers.update(rows.texts(role, is_other))
        return np.select(
            [np.isnan(value) | (said == 1), said == 0], [probability, 1 - value], np.nan
        )


def _names_label(column: str, label: str) -> bool:
    """Whether a column's name tells whose probability it holds."""
    key, own = column_key(column), column_key(label)
    return key in (own, f"p{own}", f"prob{own}") or any(
        word in key for word in ("land", "water", "ocean")
    )


def _best_log_odds(probability: Floats, samples: Floats, stated: Floats) -> Floats:
    first = probability * samples
    counted = (samples > 0) & (np.abs(first - np.rint(first)) < 0.05)
    log_odds = np.where(
        counted, np.log((first + 0.5) / (samples - first + 0.5)), _log_odds_of(probability)
    )
    # Stated log-odds are finer than a rounded probability, if they are of the same thing.
    agrees = np.abs((1 + np.tanh(stated / 2)) / 2 - probability) < 0.006
    return np.where(agrees & np.isfinite(stated) & ~counted, stated, log_odds)


def _log_odds_of(probability: Values) -> Floats:
    with np.errstate(divide="ignore"):
        both = np.log(probability, dtype=float), np.log1p(-probability, dtype=float)
    return np.asarray(np.maximum(both[0], LOG_FLOOR) - np.maximum(both[1], LOG_FLOOR))


PROVIDES = BinaryImporter
