"""What a model is asked: a prompt template, a notation and the answers that count."""

from __future__ import annotations

import re
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, FiniteFloat, field_validator, model_validator

from blind_earth.answers.numbers import unit_key
from blind_earth.errors import InputError, nearest
from blind_earth.geography.notation import NOTATIONS
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.kinds.registry import answer_kind, fields_of
from blind_earth.spec.settings import Settings, some_numbers

DEFAULT_PROMPT = (
    "If this location is over land, say 'Land'. If this location is over water, say 'Water'. "
    "Do not say anything else. {coordinates}"
)
DEFAULT_LABELS = ("Land", "Water")
PLACEHOLDER = re.compile(r"\{(coordinates|lat|lon|place)\}")

Form = Literal["chat", "completion"]
Range = Annotated[tuple[FiniteFloat, FiniteFloat], some_numbers(2, "LOW,HIGH, as in 0,12000")]
Switch = Annotated[bool | None, AfterValidator(lambda given: given or None)]
"""False is unset, which leaves fingerprints as they are."""

WITHOUT_EFFECT = {"title", "log"}
"""The fields of a question that change no answer."""

_ANSWER_KEYS = ("labels", "range", "position")


class Example(Settings):
    """A solved case that the completion form shows before the question."""

    lat: float = Field(ge=-90, le=90)
    lon: float = Field(ge=-180, le=180)
    label: str | None = None
    value: float | None = Field(None, description="In place of a label, for a question of numbers.")
    place: str | None = Field(None, description="For a prompt with {place}.")


# Each quadrant has one of each label, so that no hemisphere predicts the answer.
DEFAULT_EXAMPLES = tuple(
    Example(lat=lat, lon=lon, label=label)
    for lat, lon, label in (
        (47.3, 103.8, "Land"),
        (-31.6, -118.4, "Water"),
        (28.7, -44.2, "Water"),
        (-9.4, -56.7, "Land"),
        (-38.2, 81.9, "Water"),
        (43.6, -101.3, "Land"),
        (-23.9, 132.6, "Land"),
        (19.1, 158.3, "Water"),
    )
)


class Question(Settings):
    """A question and its answers. Of two labels, the first is what lies inside the truth."""

    use: str | None = Field(
        None, exclude=True, description="A built-in question, which the other keys then change."
    )
    prompt: str = Field(
        DEFAULT_PROMPT, description="The template, with {coordinates}, {lat} and {lon}, or {place}."
    )
    labels: tuple[str, ...] = Field(DEFAULT_LABELS, description="The answers, from 2 to 300.")
    range: Range | None = Field(None, description="For numbers: the least and the most that count.")
    unit: str | None = Field(None, max_length=40, description="That of the numbers, such as mm.")
    log: Switch = Field(None, description="Score and colour the numbers by their logarithms.")
    position: Switch = Field(None, description="The answer is where the place lies.")
    notation: str = Field("hemisphere", description=f"One of {', '.join(NOTATIONS)}.")
    system: str | None = Field(None, description="A system prompt.")
    form: Form | None = Field(
        None, description="Chat, or completion after examples. Unset: what suits the model."
    )
    examples: tuple[Example, ...] | None = Field(
        None, description="Solved cases for the completion form. Land and Water have their own."
    )
    heading: str | None = Field(
        None, description="Makes the completion form a short list under this line, with no prompt."
    )
    title: str | None = Field(None, description="Tells this wording from others in a sweep.")

    @model_validator(mode="before")
    @classmethod
    def _from_built_in(cls, given: Any) -> Any:
        given = {"use": given} if isinstance(given, str) else given
        if not isinstance(given, dict):
            return given
        own = {key: value for key, value in given.items() if value is not None}
        fields = fields_of(str(own.pop("use"))) if "use" in own else {}
        # The list would show neither the user's prompt nor, with other answers, right examples.
        if "prompt" in own:
            fields.pop("heading", None)
        elif (unit := fields.get("unit")) and unit_key(str(own.get("unit", unit))) != unit_key(
            unit
        ):
            raise InputError(
                f"The question {given['use']} asks for {unit}, and not for {own['unit']!r}. Leave "
                "out --unit, or give a --prompt and a --range in that unit too."
            )
        if own.keys() & {*_ANSWER_KEYS, "unit"}:
            fields.pop("examples", None)
        fields |= own
        has_values = fields.get("range") or fields.get("position") not in (None, False, "false")
        return {"labels": ()} | fields if has_values else fields

    @field_validator("labels", mode="before")
    @classmethod
    def _listed_labels(cls, given: Any) -> Any:
        parts = re.split("[,，]", given) if isinstance(given, str) else given
        parts = parts if isinstance(parts, list | tuple) else [parts]
        if parts:
            # Refuses a number of labels that no kind of answer takes.
            answer_kind([str(part) for part in parts])
        return [part.strip() if isinstance(part, str) else part for part in parts]

    @field_validator("notation")
    @classmethod
    def _known_notation(cls, name: str) -> str:
        if name not in NOTATIONS:
            raise InputError(f"{name!r} is no notation. {nearest(name, NOTATIONS)}")
        return name

    @model_validator(mode="after")
    def _answerable(self) -> Self:
        kind = self.answer_kind
        kind.check()
        self._check_prompt(kind)
        for example in self.examples or ():
            kind.solution(example, "")
            if self.names_places and not example.place:
                raise InputError("An example lacks a `place`, which the prompt needs. Add it.")
        if self.form == "completion":
            self.in_form("completion")
        return self

    def _check_prompt(self, kind: AnswerKind) -> None:
        used = set(PLACEHOLDER.findall(self.prompt))
        if self.prompt == DEFAULT_PROMPT and not kind.labels:
            raise InputError(
                f"The usual prompt asks for Land or Water, and not for a {kind.wanted_reply}. Give "
                "your own with --prompt, or name a built-in --question."
            )
        if kind.position_bands and used != {"place"}:
            raise InputError(
                f"The prompt {self.prompt!r} asks for a position, so it needs {{place}}, and "
                "coordinates would give the answer away. Put only {place} in it."
            )
        if not (used & {"coordinates", "place"} or used == {"lat", "lon"}):
            raise InputError(
                f"The prompt {self.prompt!r} lacks a coordinate, so different cells would be asked "
                "the same. Put {coordinates} in it, or both {lat} and {lon}, or {place}."
            )

    @property
    def answer_kind(self) -> AnswerKind:
        return answer_kind(self.labels, self.range, self.unit, self.log, self.position)

    @property
    def names_places(self) -> bool:
        return "{place}" in self.prompt

    @property
    def gives_coordinates(self) -> bool:
        return bool(set(PLACEHOLDER.findall(self.prompt)) - {"place"})

    def in_form(self, form: Form) -> Question:
        """This question with its form settled, and the examples that the form shows."""
        if form == "chat":
            return self.model_copy(update={"form": form, "examples": None, "heading": None})
        examples = self.examples
        if examples is None:
            if set(self.labels) != set(DEFAULT_LABELS) or self.names_places:
                kind = self.answer_kind
                raise InputError(
                    f"T{kind.description[1:]} have no examples, which the completion "
                    "form needs. List some under the question's `examples` in an experiment file, "
                    f"each with {self._example_keys}."
                )
            examples = DEFAULT_EXAMPLES
        return self.model_copy(update={"form": form, "examples": examples})

    @property
    def _example_keys(self) -> str:
        answer = ["label"] if self.labels else ["value"] if self.range else []
        keys = ["place"] * self.names_places + ["lat", "lon", *answer]
        return f"{', '.join(keys[:-1])} and {keys[-1]}"

    def written(self, lat: float, lon: float, place: str = "") -> dict[str, str]:
        """What each placeholder stands for."""
        return {**NOTATIONS[self.notation].write(lat, lon), "place": place}

    def render(self, lat: float, lon: float, place: str = "") -> str:
        """The prompt for one point. Only our placeholders change: other braces are text."""
        return self._filled(self.prompt, lat, lon, place)

    def _filled(self, template: str, lat: float, lon: float, place: str) -> str:
        written = self.written(lat, lon, place)
        return PLACEHOLDER.sub(lambda match: written[match[1]], template)

    def messages(self, lat: float, lon: float, place: str = "") -> list[dict[str, str]]:
        """The chat form."""
        system = [{"role": "system", "content": self.system}] if self.system else []
        return [*system, {"role": "user", "content": self.render(lat, lon, place)}]

    def completion(self, lat: float, lon: float, place: str = "") -> str:
        """The completion form, which the model continues with a space and an answer."""
        cue, gap = (":", "\n") if self.heading else ("\nAnswer:", "\n\n")
        kind, case = self.answer_kind, partial(self._filled, self._case)
        solved = [
            f"{case(one.lat, one.lon, one.place or '')}{cue} "
            + kind.solution(one, self.written(one.lat, one.lon)["coordinates"])
            for one in self.in_form("completion").examples or ()
        ]
        opening = filter(None, [self.system, self.heading])
        return gap.join([*opening, *solved, f"{case(lat, lon, place)}{cue}"])

    @property
    def _case(self) -> str:
        """The template of one case of the completion form."""
        if not self.heading:
            return self.prompt
        if self.names_places:
            return "{place} ({coordinates})" if self.gives_coordinates else "{place}"
        return "{coordinates}"

    def asked_at(self, lat: float, lon: float, place: str = "") -> str:
        """`template` for one point."""
        return self._filled(self.template, lat, lon, place)

    @property
    def template(self) -> str:
        """The last part of `text` that holds the point."""
        return self._case if self.form == "completion" else self.prompt

    def text(self, lat: float, lon: float, place: str = "") -> str:
        """What to show a person as the prompt: the completion, or the user's message."""
        return (self.completion if self.form == "completion" else self.render)(lat, lon, place)

    def check_step(self, step: float) -> None:
        finest = NOTATIONS[self.notation].finest_step
        if step < finest * (1 - 1e-6):
            raise InputError(
                f"The notation {self.notation!r} is too coarse for a step of {step:g}°: it would "
                f"misplace cells. Use a step of {finest:.6f}° or more, or --notation hemisphere."
            )
