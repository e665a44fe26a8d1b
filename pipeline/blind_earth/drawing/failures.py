"""Noticing that a run has begun to pay for nothing: its cells fail, or get no label."""

from collections import deque

import numpy as np

from blind_earth.answers.records import Answers, Status
from blind_earth.drawing import tiles
from blind_earth.drawing.plan import MapPlan
from blind_earth.drawing.tiles import Tile
from blind_earth.errors import ModelError
from blind_earth.ledger.ledger import Ledger
from blind_earth.text import one_line

FAILURE_WINDOW = 40
"""A run stops when most of the last so many cells have failed."""
UNLABELLED_IN_A_ROW = 20
OVERTAKEN_CELLS = 100
"""Tiles come back out of order, so this many cells before such a row are doubted too."""
CONTROL_CELLS = 5
_LABELLED = (Status.MEASURED, Status.BOUNDED)


class Failures:
    def __init__(self) -> None:
        self.count = 0
        self._why = ""
        self._recent: deque[bool] = deque(maxlen=FAILURE_WINDOW)

    def add(self, tile: Tile, answers: Answers) -> ModelError | None:
        """The reason to stop, if there is one now."""
        failed = answers.status == Status.FAILED
        self.count += int(failed.sum())
        if not tile.failed_before:
            self._recent.extend(failed[answers.status != Status.NOT_ASKED].tolist())
        for index in np.flatnonzero(failed):
            for reply in answers.replies.get(int(index), ()):
                if reply.error:
                    self._why = f"The last failure: {reply.error.rstrip('.')}. "
        is_most = sum(self._recent) > FAILURE_WINDOW / 2
        return self.error("Most cells are failing") if is_most else None

    def error(self, what: str) -> ModelError:
        return ModelError(f"{what}. {self._why}The same command asks them again.", True)


class Unlabelled:
    """Many cells in a row with no label are the places' doing, or else the server's.

    A control tells which: cells that got a label before are asked again, and not stored.
    """

    def __init__(self, plan: MapPlan, ledger: Ledger) -> None:
        self._plan, self._ledger = plan, ledger
        self._cells: list[int] = []
        self._in_a_row = 0
        self._patience = UNLABELLED_IN_A_ROW
        self._last_reply = ""
        self._is_controlling = self._is_broken = False

    def add(self, tile: Tile, answers: Answers) -> None:
        for index, status in enumerate(answers.shown_status.tolist()):
            if status == Status.NEITHER:
                self._cells.append(int(tile.cells[index]))
                self._in_a_row += 1
                for reply in answers.replies.get(index, ()):
                    self._last_reply = one_line(reply.text or "")
            elif status in _LABELLED and not (self._is_controlling or self._is_broken):
                self._in_a_row = 0
                del self._cells[:-OVERTAKEN_CELLS]
        self._fail_if_broken()

    def control(self) -> Tile | None:
        """The cells to ask again, if it is time. There are none if no cell has had a label."""
        if self._is_controlling or self._is_broken or self._in_a_row < self._patience:
            return None
        self._is_controlling, found = True, np.empty(0, np.int64)
        for cells in tiles.coarse_to_fine(self._plan.grid):
            labelled = np.isin(self._plan.stored(self._ledger, cells).shown_status, _LABELLED)
            if len(found := np.append(found, cells[labelled])[:CONTROL_CELLS]) == CONTROL_CELLS:
                break
        return Tile(found, np.full(len(found), self._plan.settings.samples), is_control=True)

    def judge(self, status: list[int]) -> ModelError | None:
        """The reason to stop, from how the control's cells came back."""
        self._is_controlling = False
        if set(status) & set(_LABELLED):
            self._cells, self._in_a_row = [], 0
            self._patience *= 2
            return None
        if status and Status.NEITHER not in status:
            return None
        self._is_broken = True
        self._fail_if_broken()
        said = repr(self._last_reply) if self._last_reply else "empty"
        also = ", nor did cells that had one before" if status else ""
        wanted = self._plan.question.answer_kind.wanted_reply
        return ModelError(
            f"{self._patience} cells in a row got no {wanted}{also}. The last reply was {said}. "
            "Check the server. The same command asks those cells again."
        )

    def _fail_if_broken(self) -> None:
        if self._is_broken and self._cells:
            self._ledger.fail_neither(self._plan.pinned[0], self._plan.grid.points(self._cells))
            self._cells.clear()
