"""The ways to show a map. The pictures, the QGIS project and the gallery all read this table."""

from dataclasses import dataclass

from blind_earth.views.colours import ANSWER_MASS, Scale
from blind_earth.views.contents import PREVIEW_CELLS, Contents, Item
from blind_earth.views.surface import Surface, read_thinned


@dataclass(frozen=True)
class View:
    name: str
    """In the gallery's address and the pictures' paths."""
    role: str | None = None
    """The role of the map's analysis layer that holds the values. Unset: the map itself."""
    band: str | None = None
    """Unset: the first."""
    scale: Scale | None = None
    """Unset: the one in the raster's tags."""
    stretch: bool = False
    pictures: bool = False
    """Whether each map gets a PNG, and all of them a contact sheet."""
    qgis_group: str | None = None
    """The name of its group. A view of analysis layers needs none: they have their own."""
    button: str | None = None
    """The label of its button in the gallery."""
    noun: str = ""
    """For the gallery to say what a map lacks: "No errors"."""

    def source(self, contents: Contents, item: Item) -> Item | None:
        """The raster that holds this view of a map, if any does."""
        found = contents.layer_of(item, self.role) if self.role else item
        return found if found and self.band in (None, *found.raster.bands) else None

    def read(self, source: Item, cells: int = PREVIEW_CELLS) -> tuple[Surface, Scale]:
        """The values, thinned to about so many cells, and their colours."""
        surface = source.surface(cells)
        if self.band:
            values = read_thinned(source.raster, self.band, surface.stride)
            surface = Surface(source.raster, surface.stride, values, values)
        scale = self.scale or Scale.of(source.raster.tags)
        return surface, scale.stretch(surface.values) if self.stretch else scale


PLAIN = View("value", pictures=True, qgis_group="Models", button="Probability")
# No button, as the gallery can stretch any view.
STRETCHED = View("stretched", stretch=True, pictures=True, qgis_group="Models, stretched")
VIEWS = (
    PLAIN,
    STRETCHED,
    View("error", role="error", button="Error", noun="errors"),
    View("outcomes", role="outcomes", button="Outcomes", noun="outcomes"),
    View("mass", band="answer_mass", scale=ANSWER_MASS, button="Answer mass", noun="answer mass"),
)
