"""What a user may say about a source, and what reading one gives."""

from typing import Any, Self

import numpy as np
from pydantic import ValidationError

from blind_earth.atlas.maps import Map
from blind_earth.atlas.tags import Tags
from blind_earth.errors import InputError
from blind_earth.grid import Bands
from blind_earth.kinds.interface.importer import Importer
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.kinds.registry import answer_kind
from blind_earth.places import Layout
from blind_earth.spec.experiment import Bbox, explain
from blind_earth.spec.question import DEFAULT_LABELS, Question, Range, Switch
from blind_earth.spec.series import CheckpointNumber, Params
from blind_earth.spec.settings import Settings

_ANSWER_FIELDS = ("labels", "range", "unit", "log", "position")


class Options(Settings):
    """Whatever is left unset is found out from the source."""

    lat_column: str | None = None
    lon_column: str | None = None
    value_column: str | None = None
    labels: tuple[str, ...] | None = None
    range: Range | None = None
    unit: str | None = None
    log: Switch = None
    position: Switch = None
    points: Switch = None
    """Its rows are places, even if they lie on a grid."""
    model: str | None = None
    """Whose rows to take from a table of several models."""
    step: float | None = None
    bbox: Bbox | None = None
    region: str | None = None
    params: Params | None = None
    checkpoint: CheckpointNumber | None = None

    @classmethod
    def checked(cls, question: str | None = None, **given: Any) -> Self:
        """From what a user typed."""
        said = {key: given.pop(key, None) for key in _ANSWER_FIELDS}
        try:
            if question is not None or any(
                one is not None and one is not False for one in said.values()
            ):
                # This wording suits every kind of answer.
                asked = Question(use=question, prompt="{place}", examples=(), **said)
                given |= asked.model_dump(include=set(said))
            return cls(**given)
        except ValidationError as error:
            raise InputError(explain(error)) from None

    @property
    def kind(self) -> AnswerKind | None:
        """That which the user has named."""
        said = self.model_dump(include=set(_ANSWER_FIELDS), exclude_none=True)
        return answer_kind(**said) if said else None

    def importer(self, own: AnswerKind | None = None) -> Importer:
        """That of the user's kind of answer, or else of the source's own."""
        known = self.kind or own
        kind = known or answer_kind(DEFAULT_LABELS)
        made: Importer = kind.part("importer")(kind, known is None, self.value_column, [])
        return made

    def importer_of_own(self, own: AnswerKind) -> Importer:
        """For one of our maps with all its bands. Only labels that name no band may change."""
        kind = (importer := self.importer(own)).kind
        if set(kind.band_names) != set(own.band_names) or (kind != own and not own.labels):
            raise InputError(
                f"It has {'labels' if own.labels else 'answers'} of its own. Leave out --labels, "
                "--range and --question."
            )
        return importer

    def refuse(self, what: str, *names: str, meant_for: str = "tables") -> None:
        for name in names:
            if getattr(self, name) is not None:
                flag = name.replace("_", "-")
                raise InputError(f"--{flag} is for {meant_for}, not {what}. Remove it.")


def as_map(
    importer: Importer, grid: Layout, bands: Bands, read_from: str, own: Tags | None = None
) -> tuple[Map, list[str]]:
    """What every reader gives: a map with all its kind's bands, and notes for the user."""
    tags, kind = own or Tags(kind="imported", title=""), importer.kind
    details = {**tags.details, "read_from": read_from}
    answers = dict.fromkeys(tags.answer_kind.tags) | kind.tags
    tags = tags.model_copy(update={**answers, "details": details})
    unknown = np.broadcast_to(np.float32("nan"), grid.shape)
    whole = {name: bands.get(name, unknown) for name in kind.band_names}
    return Map.of(read_from, grid, whole, tags), importer.notes
