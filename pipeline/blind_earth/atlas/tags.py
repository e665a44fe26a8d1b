"""What a map says about itself. Maps get shared: no local path, private address or key."""

import json
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, JsonValue

from blind_earth.errors import InputError
from blind_earth.grid import MAX_CELLS
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.kinds.registry import kind_of_tags
from blind_earth.scoring.layers import Legend
from blind_earth.spec.method import Method, Pins
from blind_earth.spec.question import DEFAULT_LABELS, Question

TAG = "BLIND_EARTH"
FORMAT_VERSION = 3
"""Every earlier one can be read too."""
MAX_VALUES = 5 * MAX_CELLS
"""Sites times bands, which the largest map of two labels has."""
EDITABLE = ("title", "group", "note", "params", "checkpoint")


def answered_in(cells: dict[str, int]) -> int:
    return sum(cells.get(status, 0) for status in ("measured", "bounded"))


class Tags(BaseModel):
    """Unknown fields are ignored, so adding one needs no new format version."""

    model_config = ConfigDict(frozen=True)

    format: int = FORMAT_VERSION
    kind: Literal["drawn", "imported", "derived", "fitted"]
    title: str
    group: str | None = None
    note: str | None = None
    params: int | None = None
    """The model's size."""
    checkpoint: int | float | None = None
    """How far it had been trained."""
    position: int = 0
    """The place in its experiment, or in its group of layers."""
    former_names: tuple[str, ...] | None = None
    """What a map was called before `edit`, so that `draw` finds it."""
    edited: str | None = None
    """When `edit` last changed it. Of two copies from one store, the later edit holds."""
    labels: tuple[str, ...] = DEFAULT_LABELS
    answer: Literal["number", "position"] | None = None
    """Unset for labels. The next three are those of a question of numbers."""
    range: tuple[float, float] | None = None
    unit: str | None = None
    log: bool | None = None
    region: str | None = None
    """The name of the outline within which cells were asked."""
    region_id: str | None = None
    """Tells it from another outline of that name."""
    cells: dict[str, int] = {}
    """How many cells have each status, by the status's name in lower case."""
    created: str | None = None
    """ISO 8601 in UTC. For a drawn map: when its method was first asked, and last."""
    updated: str | None = None

    method: Method | None = None
    fingerprint: str | None = None
    pins: Pins | None = None
    prompt: str | None = None
    """One prompt in full."""
    samples: int | None = None
    requests: int | None = None
    """This and the next three count what was asked for this map. Reused answers are free."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    versions: dict[str, str] = {}

    source: str | None = None
    """For an imported map: a public URL, or a file's name."""

    role: str | None = None
    """For a layer: truth, error, difference, consensus and so on."""
    of: tuple[str, ...] = ()
    """The names of the maps that a layer was derived from."""
    legend: Legend = Legend()
    featured: bool = True
    """False keeps a layer out of the QGIS project and the pictures."""
    details: dict[str, JsonValue] = {}

    @classmethod
    def read(cls, text: str, path: Path) -> Self:
        """From the file at `path`. Raises ValueError, KeyError or TypeError if they are damaged."""
        fields = json.loads(text)
        if (version := fields["format"]) > FORMAT_VERSION:
            raise InputError(
                f"{path} has format {version}, and this Blind Earth reads up to {FORMAT_VERSION}. "
                "Upgrade Blind Earth."
            )
        return cls.model_validate(fields).shareable()

    def text(self) -> str:
        """For a file. ASCII-only JSON survives GDAL's XML whatever the prompt holds."""
        fields = self.shareable().model_dump(mode="json", exclude_none=True)
        return json.dumps(fields | {"format": FORMAT_VERSION})

    def shareable(self) -> Self:
        """An earlier release put all of a request into its maps."""
        method, pins = (one and one.shareable() for one in (self.method, self.pins))
        return self.model_copy(update={"method": method, "pins": pins})

    @property
    def answered(self) -> int:
        """The cells where the model itself gave a label."""
        return answered_in(self.cells)

    @property
    def is_foreign(self) -> bool:
        """Whether another tool made its probabilities."""
        return self.kind == "imported" and not (self.method or self.samples)

    @property
    def answer_kind(self) -> AnswerKind:
        return kind_of_tags(
            self.answer, labels=self.labels, range=self.range, unit=self.unit, log=self.log
        )

    @property
    def answers_id(self) -> object:
        """What its values mean, for a digest."""
        return self.labels if self.answer is None else self.answer_kind.tags

    @property
    def question(self) -> Question | None:
        if self.pins:
            # `log` changes no answer, so a later run may have another than the first.
            return self.pins.question.model_copy(update={"log": self.log})
        return self.method.question if self.method else None
