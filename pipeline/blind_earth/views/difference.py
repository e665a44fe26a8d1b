"""The third panel of `figure --difference`: the second map minus the first."""

import numpy as np

from blind_earth.analysis.binary.alignment import align, unlike_methods
from blind_earth.analysis.binary.debiasing import debiased_probability
from blind_earth.analysis.binary.maps import BinaryMap
from blind_earth.analysis.layers import Layer, difference_legend
from blind_earth.errors import InputError
from blind_earth.views.contents import Item
from blind_earth.views.definitions import DEBIASED, ERROR, LOG_ODDS, PLAIN, STRETCHED, View
from blind_earth.views.selection import Selection, unsaved

_VIEWS = (PLAIN, STRETCHED, DEBIASED, LOG_ODDS, ERROR)


def difference_of(selection: Selection, view: View) -> tuple[Item, list[str]]:
    """With warnings of whatever else than the model may explain it."""
    if len(selection.inputs) != 2:
        raise InputError(
            f"A difference is of two maps, not {len(selection.inputs)}. Name the parent first, "
            "and then the fine-tune."
        )
    if view not in _VIEWS:
        names = ", ".join(one.name for one in _VIEWS)
        raise InputError(f"The view {view.name!r} has no difference. Use one of: {names}.")
    aligned, notes = align([BinaryMap.read(given) for given in selection.inputs], land_first=True)
    sides = []
    for one, truth in zip(aligned, selection.truths, strict=True):
        values = one.map.log_odds if view is LOG_ODDS else one.map.probability
        if view is DEBIASED:
            values, _ = debiased_probability(one.map, truth.mask(one.map.grid))
        sides.append(np.where(one.known, one.take(values), np.nan))
    label = aligned[0].map.labels[0]
    measure = {LOG_ODDS: f"log-odds of {label}", DEBIASED: f"debiased P({label})"}
    first, second = (item.title for item in selection.contents.maps)
    change, name = sides[1] - sides[0], f"Difference in {measure.get(view, f'P({label})')}"
    legend = difference_legend(name, change, second, first)
    layer = Layer("difference", aligned[0].grid, change, "Difference", legend, {})
    return unsaved(layer), notes + unlike_methods([one.map for one in aligned])
