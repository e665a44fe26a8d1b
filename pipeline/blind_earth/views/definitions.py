"""The ways to show a map. Figures, pictures, QGIS and the gallery all read this table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from blind_earth.atlas.tags import Tags
from blind_earth.errors import InputError, nearest
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.scoring.layers import DEBIASED_OUTCOMES
from blind_earth.text import one_line
from blind_earth.views.colours import ANSWER_MASS, RAMPS, STATUS, Scale
from blind_earth.views.contents import PREVIEW_CELLS, Contents, Item
from blind_earth.views.surface import Surface, Values


class Words(NamedTuple):
    noun: str
    button: str | None
    note: str = ""


@dataclass(frozen=True)
class View:
    name: str
    """For `figure --view`, the gallery's address and the pictures' paths."""
    noun: str
    """In layers' names, and to say what a map lacks: "No errors"."""
    role: str | None = None
    """The role of the map's analysis layer that holds the values. Unset: the map itself."""
    band: str | None = None
    """Unset: the first."""
    scale: Callable[[Tags], Scale] = Scale.of
    stretch: Literal["never", "if blank", "always"] = "never"
    pictures: bool = False
    """Whether the report draws a contact sheet of it."""
    qgis_group: str | None = None
    button: str | None = None
    """The label of its button in the gallery."""
    note: str = ""
    """What a reader must be told of it."""
    of_numbers: Words | None = None
    of_positions: Words | None = None
    """Where the words above are not true of such answers."""

    def words(self, kind: AnswerKind) -> Words:
        own = (
            self.of_positions
            if kind.position_bands
            else kind.colour_key().range and self.of_numbers
        )
        return own or Words(self.noun, self.button, self.note)

    def source(self, contents: Contents, item: Item) -> Item | None:
        """The raster that holds this view of a map, if any does."""
        found = contents.layer_of(item, self.role) if self.role else item
        if self.stretch == "always" and item.raster.answer_kind.colour_key().classes:
            return None
        return found if found and self.band in (None, *found.raster.bands) else None

    def shows(self, contents: Contents, item: Item) -> bool:
        """Whether a map has values in this view. It reads the band."""
        source = self.source(contents, item)
        return bool(source and not (self.band and np.isnan(self._values(source)).all()))

    def read(
        self, source: Item, cells: int = PREVIEW_CELLS, among: Contents | None = None
    ) -> tuple[Surface, Scale]:
        """The values, thinned to about so many cells, and their colours."""
        return source.surface(cells, self.band), self.scale_of(source, among)

    def scale_of(self, source: Item, among: Contents | None = None) -> Scale:
        """That of a quantity is fitted to all that it is shown `among`, or else to itself."""
        scale = self.scale(source.raster.tags)
        if self.stretch == "always":
            return scale.stretch(self._values(source))
        if scale.quantity and among:
            if scale not in among.fitted:
                peers = (
                    one
                    for one in (*among.maps, *among.layers)
                    if self.band in (None, *one.raster.bands)
                    and self.scale(one.raster.tags).quantity == scale.quantity
                )
                among.fitted[scale] = scale.fitted(map(self._values, peers))
            return among.fitted[scale]
        if scale.quantity:
            return scale.fitted([self._values(source)])
        if self.stretch == "if blank":
            return scale.stretch_if_blank(self._values(source)) or scale
        return scale

    def _values(self, source: Item) -> Values:
        return source.surface(PREVIEW_CELLS, self.band).seen


PLAIN = View(
    "probability",
    "probability",
    pictures=True,
    qgis_group="Models",
    button="Probability",
    of_numbers=Words("mean", "Mean"),
    of_positions=Words(
        "answers",
        "Answer",
        "Each dot is a place, where the model puts it, in the colour of its true continent.",
    ),
)
# No button, as the gallery can stretch any view.
STRETCHED = View("stretched", "stretched", stretch="always", qgis_group="Models, stretched")
DEBIASED = View(
    "debiased",
    "debiased view",
    role="debiased",
    stretch="if blank",
    pictures=True,
    qgis_group="Debiased",
    button="Debiased",
    note="Debiased: one constant is added to a label's log-odds in all cells, so that each label "
    "gets its true share of the area.",
    of_numbers=Words(
        "debiased view",
        "Debiased",
        "Debiased: the values keep their order, and are given the distribution of the truth.",
    ),
)
SPREAD = View(
    "spread",
    "spread",
    band="spread",
    scale=Scale.of_spread,
    qgis_group="Spread",
    button="Spread",
    note="The spread is the standard deviation of the model's answers.",
)
LOG_ODDS = View(
    "log-odds",
    "log-odds",
    band="log_odds",
    scale=Scale.of_log_odds,
    stretch="always",
    qgis_group="Log-odds",
    button="Log-odds",
)
ERROR = View(
    "error",
    "errors",
    role="error",
    qgis_group="Errors",
    button="Error",
    of_positions=Words(
        "errors",
        "Error",
        "An error is a line from a dot at the true position to where the model puts the place.",
    ),
)
VIEWS = (
    PLAIN,
    STRETCHED,
    DEBIASED,
    SPREAD,
    LOG_ODDS,
    ERROR,
    View(
        "outcomes",
        "outcomes",
        role="outcomes",
        qgis_group="Outcomes",
        button="Outcomes",
    ),
    View(
        "debiased-outcomes",
        "debiased outcomes",
        role="outcomes",
        band=DEBIASED_OUTCOMES,
        scale=lambda tags: replace(Scale.of(tags), label="Debiased outcome"),
        qgis_group="Debiased outcomes",
        button="Debiased outcomes",
        note=DEBIASED.note,
    ),
    View(
        "land",
        "P(Land)",
        role="land",
        stretch="if blank",
        qgis_group="Land or water",
        button="Land or water",
        note="P(Land) is the probability of all the continents together.",
    ),
    View(
        "mass",
        "answer mass",
        band="answer_mass",
        scale=lambda _: ANSWER_MASS,
        qgis_group="Answer mass",
        button="Answer mass",
    ),
    View("status", "status", band="status", scale=lambda _: STATUS, qgis_group="Status"),
)


def label_views(kind: AnswerKind) -> dict[str, View]:
    """Where a map puts each of its labels, if those have bands of their own."""
    return {label: _label_view(label, band) for label, band in kind.label_bands.items()}


def _label_view(label: str, band: str) -> View:
    scale = Scale(f"P({one_line(label)})", RAMPS["sequential"])
    return View(
        band, scale.label, band=band, scale=lambda _: scale, stretch="if blank", qgis_group="Labels"
    )


def view_named(name: str) -> View:
    views = {view.name: view for view in VIEWS} | {"answer": PLAIN, "mean": PLAIN}
    if name not in views:
        raise InputError(f"{name!r} is no view. {nearest(name, views)}")
    return views[name]
