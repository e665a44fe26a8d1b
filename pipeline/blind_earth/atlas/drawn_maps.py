"""Writing a drawn map from the ledger. That takes no experiment, and no request."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blind_earth.answers.labels import listed
from blind_earth.answers.records import Answers, Status, named_counts
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.map_files import row_windows, write_windows
from blind_earth.atlas.maps import Map, readable
from blind_earth.atlas.own_files import is_own
from blind_earth.atlas.tags import Tags, answered_in
from blind_earth.grid import Bands, Floats, Integers
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.ledger.ledger import Ledger, StoredMethod
from blind_earth.ledger.schema import awaits_rereading
from blind_earth.places import Layout, Places
from blind_earth.progress import Progress
from blind_earth.text import counted

_LABELLED = (Status.MEASURED, Status.BOUNDED)
_CHECK = "inference_check"

Backdrop = Callable[[range], Bands]
"""What some rows show where nothing is answered, such as cells that are inferred or outside."""


@dataclass
class Summary:
    """What a map holds, gathered as it is written."""

    kind: AnswerKind
    site: str = "cell"
    is_completion: bool = False
    has_server: bool = True
    counts: Integers = field(default_factory=lambda: np.zeros(len(Status), np.int64))
    low: float = np.inf
    high: float = -np.inf
    mass: float = 0.0
    weighed: int = 0
    kept: int = 0
    """The answers that the map on disk had, and the ledger lacks."""
    is_changed: bool = False
    """Whether any cell differs from the map on disk, in the bands that were read."""
    notes: tuple[str, ...] = ()

    @property
    def cells(self) -> dict[str, int]:
        return named_counts(self.counts.tolist())

    def add(self, bands: dict[str, Floats]) -> None:
        self.counts += np.bincount(bands["status"].astype(int), minlength=len(Status))
        first = bands[self.kind.band_names[0]]
        self.low = float(np.nanmin(first, initial=self.low))
        self.high = float(np.nanmax(first, initial=self.high))
        self.mass += float(np.nansum(bands["answer_mass"]))
        self.weighed += int(np.isfinite(bands["answer_mass"]).sum())

    def remarks(self) -> Iterator[str]:
        """What a reader should know before believing the map."""
        if self.kept:
            yield (
                f"The map on disk holds {counted(self.kept, 'answer')} that the ledger lacks, and "
                "keeps them. If it came from another atlas, copy that atlas's answers.sqlite here."
            )
        labelled = self.counts[Status.MEASURED] + self.counts[Status.BOUNDED]
        if (neither := self.counts[Status.NEITHER]) > labelled:
            fixes = [f"Have the prompt ask for just a {self.kind.wanted_reply}"]
            fixes += ["widen --range if they lie outside it"] * bool(self.kind.colour_key().range)
            fixes += ["mend the server and draw with --edition LABEL"] * self.has_server
            yield (
                f"{counted(int(neither), self.site)} got no {self.kind.wanted_answer}. `info --at` "
                f"shows what the model said. {', or '.join(fixes)}."
            )
        elif self.weighed:
            mean_mass = self.mass / self.weighed
            other = "other examples" if self.is_completion else "--form completion"
            fix = f"Try {other}, or another prompt."
            yield from self.kind.remarks(self.low, self.high, mean_mass, self.weighed, fix)
        yield from self.notes


@dataclass(frozen=True)
class MapWriter:
    """A cell shows the ledger's answer, else one that only the map on disk has, else the backdrop.

    An answer that the ledger has withdrawn goes from the map too.
    """

    ledger: Ledger
    entry: StoredMethod
    path: Path
    grid: Layout
    before: Map | None
    only_if_changed: bool = False
    """Whether to leave the file alone, tags and all, unless some cell has changed."""

    def write(self, tags: Tags, backdrop: Backdrop) -> Summary:
        """`tags` gain what the ledger knows: dates, pins and cost."""
        before, pins = self.before, self.entry.pins
        # One map never mixes pins or scales, so the fuller of the two stays.
        is_other = self.has_other_pins or bool(before and before.answer_kind != tags.answer_kind)
        old = None if is_other else before
        summary = Summary(
            tags.answer_kind,
            "place" if isinstance(self.grid, Places) else "cell",
            is_completion=(pins or self.entry.method).question.form == "completion",
            has_server=bool(pins and pins.request),
            is_changed=old is None,
        )

        def final_tags() -> Tags:
            if not summary.is_changed and (self.only_if_changed or summary.kept):
                raise _LeftAsItIsError
            if before and is_other and before.tags.answered > answered_in(summary.cells):
                summary.kept = before.tags.answered
                raise _LeftAsItIsError
            return tags.model_copy(update=self._known(tags, summary))

        names = summary.kind.band_names
        windows = (
            (rows, self._bands(rows, old, backdrop(rows), summary))
            for rows in row_windows(self.grid, len(names))
        )
        with suppress(_LeftAsItIsError):
            write_windows(self.path, self.grid, names, windows, final_tags)
        return summary

    @property
    def has_other_pins(self) -> bool:
        pins = self.before.tags.pins if self.before else None
        return bool(pins and pins.conflicts(self.entry.pins))

    def count_withdrawn(self, old: Map) -> int:
        """How many of the labels that a map shows the ledger has taken back."""
        count = 0
        for rows in row_windows(self.grid, len(old.bands)):
            is_labelled = np.isin(old.read("status", rows).ravel(), _LABELLED)
            count += int(self._withdrawn(self._read(rows), is_labelled).sum())
        return count

    def _read(self, rows: range) -> Answers:
        return self.ledger.read(self.entry.id, self.grid.points(self.grid.cells_of(rows)))

    def _bands(self, rows: range, old: Map | None, backdrop: Bands, summary: Summary) -> Bands:
        answers = self._read(rows)
        bands, is_open = summary.kind.bands(answers), ~answers.answered
        shown = backdrop["status"]
        _fill(bands, backdrop, (shown == Status.OUTSIDE) | (is_open & (shown == Status.INFERRED)))
        if old:
            stored = _flat(old, ["status"], rows)
            kept = is_open & np.isin(stored["status"], (*_LABELLED, Status.NEITHER))
            kept &= ~(withdrawn := self._withdrawn(answers, kept))
            if kept.any() or self.only_if_changed:
                stored = _flat(old, old.bands, rows)
            # What rests on answers that the ledger lacks cannot be inferred again.
            lasting = [Status.FAILED, *[Status.INFERRED] * bool(kept.any() and not withdrawn.any())]
            is_unknown = bands["status"] == Status.NOT_ASKED
            _fill(bands, stored, kept | (is_unknown & np.isin(stored["status"], lasting)))
            summary.kept += int(kept.sum())
            summary.is_changed |= not all(
                np.array_equal(bands[name].astype(np.float32), values, equal_nan=True)
                for name, values in stored.items()
            )
        summary.add(bands)
        return bands

    def _withdrawn(self, answers: Answers, among: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Where a reply has proved to hold no label. A request that failed disproves nothing."""
        found = among & (answers.shown_status == Status.NEITHER)
        for at in np.flatnonzero(among & (answers.status == Status.FAILED)).tolist():
            replies = self.ledger.replies(self.entry.id, answers.points[at : at + 1])
            found[at] = any(reply.error is None for reply in replies)
        return np.asarray(found)

    def _known(self, tags: Tags, summary: Summary) -> dict[str, Any]:
        entry, spent = self.entry, self.ledger.spent(self.entry.id, self.path.stem)
        pins = entry.pins or (self.before and self.before.tags.pins)
        known: dict[str, Any] = {"cells": summary.cells, "pins": pins}
        known |= {"created": entry.created, "updated": entry.updated}
        if spent.requests or not tags.requests:
            tokens = {"input_tokens": spent.input_tokens, "output_tokens": spent.output_tokens}
            known |= {"requests": spent.requests, "cost": spent.known_cost, **tokens}
        if self.before and not summary.is_changed and self.before.tags.requests == spent.requests:
            # Or asking for another map of the method would change this file.
            known["updated"] = self.before.tags.updated
        return known


class _LeftAsItIsError(Exception):
    pass


def complete_maps(
    paths: Iterable[Path],
    ledger: Ledger,
    fingerprints: Collection[str],
    twins: Mapping[str, Map] | None = None,
) -> list[str]:
    """Those that were drawn with one of these methods. Returns the names of the changed ones.

    `twins` are another atlas's states of some of them, by our names, which give inferred cells.
    """
    changed = []
    for one in readable(paths if fingerprints else ()):
        key = one.tags.fingerprint or ""
        entry = ledger.find(key) if one.tags.kind == "drawn" and key in fingerprints else None
        if not (entry and is_own(one.path)):
            continue
        writer = MapWriter(ledger, entry, one.path, one.grid, one, only_if_changed=True)
        if writer.has_other_pins:
            continue
        # Any inferred cell may rest on a withdrawn answer. The next draw infers them anew.
        inferring = [
            state
            for state in filter(None, (one, (twins or {}).get(one.name)))
            if state.tags.cells.get("inferred")
            and state.answer_kind == one.answer_kind
            and not writer.count_withdrawn(state)
        ]
        details = one.tags.details
        for check in filter(None, (state.tags.details.get(_CHECK) for state in inferring)):
            details = {_CHECK: check} | details
        tags = one.tags.model_copy(update={"details": details})
        if writer.write(tags, partial(_backdrop_of, one, inferring)).is_changed:
            changed.append(one.name)
    return changed


def mend_maps(atlas: Atlas, progress: Progress) -> None:
    """Hold the lock. Migrate an older ledger, and take what that withdraws out of all its maps."""
    if awaits_rereading(atlas.ledger):
        # The maps come first, from a copy in memory, so that after a kill this is done again.
        with Ledger(atlas.ledger) as ledger:
            methods = {entry.method.fingerprint for entry in ledger.entries()}
            if changed := complete_maps(atlas.map_paths(), ledger, methods):
                progress.warn(
                    "This release reads some stored replies differently, which has changed cells "
                    f"of {listed(changed)}. Draw each again: that asks only the cells whose "
                    "replies no longer tell, and `plan` shows the cost."
                )
        with Ledger(atlas.ledger, write=True, verify=False):
            pass


def _backdrop_of(old: Map, inferring: Sequence[Map], rows: range) -> Bands:
    """The first of the maps that has inferred a cell gives it."""
    is_outside = old.read("status", rows).ravel() == Status.OUTSIDE
    bands = {name: np.full(len(is_outside), np.nan) for name in old.bands if inferring}
    bands["status"] = np.where(is_outside, Status.OUTSIDE, Status.NOT_ASKED).astype(float)
    for one in inferring:
        own = _flat(one, one.bands, rows)
        _fill(
            bands, own, (own["status"] == Status.INFERRED) & (bands["status"] == Status.NOT_ASKED)
        )
    return bands


def _flat(old: Map, bands: Iterable[str], rows: range) -> Bands:
    return {name: values.ravel() for name, values in old.read_bands(bands, rows).items()}


def _fill(bands: dict[str, Floats], source: Bands, where: NDArray[np.bool_]) -> None:
    """A band that the source lacks has no value there."""
    if where.any():
        for name, values in bands.items():
            values[where] = source[name][where] if name in source else np.nan
