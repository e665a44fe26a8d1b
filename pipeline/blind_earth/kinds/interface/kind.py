"""What a kind of answer provides for asking a model, and for the bands of its map."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar, Literal, Protocol, Self

from blind_earth.answers.labels import listed
from blind_earth.answers.reading import Reading, Spelling, TokenPaths, TopList, label_paths
from blind_earth.answers.records import Answers
from blind_earth.errors import InputError, nearest
from blind_earth.grid import Bands, Floats, Mask, Values

Labels = tuple[str, ...]
Estimates = Values
"""The values of `AnswerKind.inferable_bands`, stacked along the first axis."""


@dataclass(frozen=True)
class BuiltIn:
    """A question that `--question` names. Its text is in fingerprints, so it never changes."""

    name: str
    settings: Callable[[], dict[str, Any]]
    """The fields of a `Question` that say what its answers are."""
    prompt: str
    heading: str
    examples: Sequence[Mapping[str, Any]]
    region: str | None = None
    """The cells to ask, unless the user names a region."""
    points: str | None = None
    """The places to ask, unless the user names some."""

    def fields(self) -> dict[str, Any]:
        wording = {"prompt": self.prompt, "heading": self.heading}
        return {**wording, **self.settings(), "examples": list(self.examples)}


class Solved(Protocol):
    """An example of the completion form."""

    @property
    def label(self) -> str | None: ...

    @property
    def value(self) -> float | None: ...


@dataclass(frozen=True)
class ColourKey:
    """What the colours of a map's first band mean."""

    title: str
    ends: tuple[str, str] = ("", "")
    """What the low and the high end stand for."""
    reversed: bool = False
    """Whether the ramp must be turned round, so that water stays blue."""
    classes: Labels = ()
    """What the values stand for, from 1, if they are no amounts."""
    range: tuple[float, float] | None = None
    """The least and the most that they can be, if they are numbers in a unit."""
    unit: str = ""
    log: bool = False
    is_relief: bool = False
    """Whether they are heights, whose colours break at sea level."""


@dataclass(frozen=True)
class AnswerKind(ABC):
    """One question's possible answers, with the rules for reading and mapping them."""

    labels: Labels
    """Empty where the answers are values."""

    name: ClassVar[str]
    """That of its folder."""
    noun: ClassVar[str]
    """Ends "a map of ..."."""
    no_answer: ClassVar[str]
    """Ends "answered with ..."."""
    prunes: ClassVar[bool] = False
    """Whether a local model may leave out even a label's usual spelling, where it is unlikely."""
    questions: ClassVar[Sequence[BuiltIn]] = ()
    wanted_reply: ClassVar[str] = "label"
    """Ends "ask for just a ..."."""
    local_reading: ClassVar[Literal["labels", "numbers", "likeliest reply"]] = "labels"
    """Which runs of tokens a local model is followed along."""
    reads_top_lists: ClassVar[bool] = True
    """If not, a hosted model is sampled."""
    position_bands: ClassVar[tuple[str, str] | None] = None
    """The latitude and the longitude at which a site is shown, if that is its answer."""

    @classmethod
    def part(cls, module: str) -> Any:
        """The class that another module of its folder names as `PROVIDES`."""
        return import_module(f"{cls.__module__.rpartition('.')[0]}.{module}").PROVIDES

    # The question

    @abstractmethod
    def check(self) -> None:
        """Raise InputError if a reply could not tell the answers apart."""

    @property
    def tags(self) -> dict[str, Any]:
        """The fields of a map's `Tags` that give this kind back."""
        return {"labels": self.labels}

    @property
    def description(self) -> str:
        """Its answers, for a message."""
        return f"the labels {listed(self.labels)}"

    @property
    def wanted_answer(self) -> str:
        """Ends "got no ..."."""
        return self.wanted_reply

    def solution(self, example: Solved, coordinates: str) -> str:
        """An example's answer as the model is to write one. InputError if it has none."""
        if example.label is None or example.value is not None:
            raise InputError("An example has no label, or has a value. Give lat, lon and label.")
        if example.label not in self.labels:
            hint = nearest(example.label, self.labels)
            raise InputError(f"An example has the label {example.label!r}. {hint}")
        return example.label

    def check_size(self, sites: int, where: str) -> None:  # noqa: B027 (most kinds have no limit)
        """Raise InputError if a map of so many sites would not fit in memory."""

    @property
    def built_in(self) -> BuiltIn | None:
        """Any wording with a built-in question's labels gets its truth and its region."""
        alike = (one for one in self.questions if set(one.settings()["labels"]) == set(self.labels))
        return next(alike, None)

    @property
    @abstractmethod
    def subject(self) -> str:
        """Maps are ranked together only if they share it."""

    @property
    def topic(self) -> str:
        """Maps that share it can share a truth."""
        return self.subject

    @property
    @abstractmethod
    def answer_set(self) -> frozenset[str]:
        """Maps that share it give the same answers, in whichever order."""

    @property
    def is_land_or_water(self) -> bool:
        return False

    @property
    def fits_any_question(self) -> bool:
        """Whether the answers say nothing of what was asked, as Yes and No do."""
        return False

    # Reading answers

    @property
    def width(self) -> int:
        """How many outcomes the ledger stores for a site."""
        return len(self.labels)

    @property
    def reply_tokens(self) -> int:
        """Room for the longest plain answer."""
        return max(len(label.encode()) for label in self.labels) + 6

    @property
    def number_range(self) -> tuple[float, float]:
        """For a local model that is read for numbers: the least and the most that count."""
        raise NotImplementedError

    def token_paths(self, spelling: Spelling) -> TokenPaths:
        """For a local model: what counts for each outcome."""
        return label_paths(spelling, self.labels)

    def pins_spellings(self, spelling: Spelling) -> bool:
        """Whether answers from `token_paths` differ from those of a method with no such pin."""
        return False

    def read_top_list(self, top: TopList, answer: str) -> Reading:
        """If it `reads_top_lists`: the outcomes' probabilities, given the answer's text too."""
        raise NotImplementedError

    @abstractmethod
    def read_text(self, answer: str) -> int:
        """For a sample: the place of the outcome that it gives, or `width` for none."""

    def values_in(self, answer: str) -> tuple[float, ...]:
        """What a reply adds to `Answer.values`."""
        return ()

    # Bands

    @property
    @abstractmethod
    def band_names(self) -> tuple[str, ...]:
        """They include answer_mass, samples and status. The first is NaN where no answer is."""

    @property
    def label_bands(self) -> dict[str, str]:
        """By label, if each has a band of its own."""
        return {}

    @property
    def value_bands(self) -> tuple[str, ...]:
        """The bands that hold the answer, and from which the others follow."""
        return tuple(self.label_bands.values()) or self.band_names[:1]

    @property
    def is_one_band(self) -> bool:
        """Whether any single array can stand for a map."""
        return not self.label_bands

    @abstractmethod
    def bands(self, answers: Answers) -> dict[str, Floats]:
        """All of `band_names`."""

    @abstractmethod
    def from_values(self, name: str, bands: Bands) -> Bands:
        """Check the bands of the map `name`, which anyone may have made, and renew what follows."""

    @abstractmethod
    def aligned(self, bands: Bands, other: AnswerKind) -> tuple[AnswerKind, Bands]:
        """With its answers in another's order, as far as they are the same. Arrays may be lazy."""

    @property
    def in_usual_order(self) -> AnswerKind:
        """As tables and stacks give its maps."""
        return self

    # Refining and drift

    @property
    @abstractmethod
    def inferable_bands(self) -> tuple[str, ...]:
        """The bands that `--adaptive` interpolates between asked cells."""

    def among(self, first_band: Values) -> Self:
        """With tolerances that suit these answers, for `is_sure`, `agree` and `negligible`."""
        return self

    @property
    def tolerance(self) -> str:
        """Ends "agree to within ...", if answers need not be equal."""
        return ""

    @abstractmethod
    def is_sure(self, low: Estimates, high: Estimates) -> Mask:
        """Whether a block need not be asked, given the least and the most of its corners."""

    @abstractmethod
    def certainty(self, estimates: Estimates) -> Values:
        """The cells with the least of it are asked first."""

    @abstractmethod
    def agree(self, one: Estimates, other: Estimates) -> Mask:
        """Where both give the same answer. The `value_bands` are enough to tell."""

    @property
    @abstractmethod
    def distance_name(self) -> str:
        """Begins "... changed by"."""

    @property
    def negligible(self) -> float:
        """A `distance` that is next to nothing. In log-odds, this is a quarter of a point."""
        return 0.01

    @abstractmethod
    def distance(self, one: Estimates, other: Estimates) -> Values:
        """How far two answers lie apart, for a drift check."""

    @abstractmethod
    def inferred_bands(self, estimates: Estimates, sampled: bool) -> dict[str, Floats]:
        """The inferable bands of cells that were interpolated, and what follows from them."""

    # Showing

    @abstractmethod
    def colour_key(self) -> ColourKey: ...

    @abstractmethod
    def remarks(self, low: float, high: float, mass: float, cells: int, fix: str) -> Iterator[str]:
        """Warnings, from the first band's range and the mean answer mass of so many cells.

        `fix` is what may raise that mass.
        """

    def remarks_on_foreign(self, first_band: Values) -> list[str]:
        """Warnings of what another tool may have got wrong in a map."""
        return []

    @abstractmethod
    def columns(self, bands: Bands) -> Mapping[str, Any]:
        """For an exported table: the bands in the usual order, and the texts that explain them."""

    @abstractmethod
    def truth_columns(self, truth: Values, labels: Labels) -> Mapping[str, Any]:
        """The same from a layer of truth, which has these labels."""
