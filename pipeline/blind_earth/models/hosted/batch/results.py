"""From the lines of a batch's results to answers. They come in any order, and may repeat."""

from collections.abc import Callable

from blind_earth.answers.records import Answers, Status
from blind_earth.grid import Integers, Points
from blind_earth.models.batching import Collected, Standing
from blind_earth.models.hosted.batch.api import BatchApi
from blind_earth.models.hosted.collector import Collector, ReplyIds
from blind_earth.models.hosted.faults import Cause, Fault
from blind_earth.models.hosted.json_fields import as_dict, as_text
from blind_earth.models.hosted.prices import spending_of
from blind_earth.models.hosted.replies import (
    parse,
    read_body,
)
from blind_earth.models.hosted.request import RequestSpec
from blind_earth.models.hosted.service import Service
from blind_earth.spec.batches import DISCOUNT, Batch
from blind_earth.spec.method import Pins
from blind_earth.spec.spending import Spending

_KEPT_AT_ONCE = 2000
_FATAL = (Cause.KEY, Cause.CREDIT, Cause.GONE)


def custom_ids(key: str, cell: int, draws: int, spec: RequestSpec) -> dict[str, int]:
    """A cell's requests, each with its number of samples."""
    draws = draws if spec.mode == "sample" else 1
    starts = range(0, draws, spec.n)
    return {f"{key}-{cell}-{start}": min(spec.n, draws - start) for start in starts}


class Results:
    def __init__(
        self,
        api: BatchApi,
        service: Service,
        batch: Batch,
        pins: Pins,
        points: Points,
        draws: Integers,
        keep: Callable[[Answers], None],
    ) -> None:
        self._api, self._batch, self._keep = api, batch, keep
        spec = self._spec = RequestSpec.from_pins(pins)
        self._kind = spec.question.answer_kind
        self._collector = Collector(service, pins, spec, points, ReplyIds())
        self._price = (price := service.price(spec)) and price.times(DISCOUNT)
        self._at_worst = Spending(1, cost=batch.worst or 0, unpriced=int(batch.worst is None))
        self._awaited = {
            name: (cell, samples)
            for cell, count in enumerate(draws.tolist())
            for name, samples in custom_ids(batch.key, cell, count, spec).items()
        }
        self._unseen, self._successes = set(self._awaited), set[str]()
        self._faults: dict[str, Fault] = {}
        self._spent, self._dearest = Spending(), 0.0
        self._answered = self._labelled = self._unusable = 0
        self._failure: str | None = None

    def add(self, raw: bytes) -> None:
        raw, line = parse(raw, self._api.key)
        name = as_text(as_dict(line).get("custom_id"))
        self._unseen.discard(name)
        if name not in self._awaited or (reply := self._api.decode(line)) is None:
            return
        if reply[0] < 300:
            self._successes.add(name)
        result = read_body(reply[0], {}, raw, reply[1], self._api.key, self._kind)
        if isinstance(result, Fault):
            self._faults[name] = result
            return
        cell, samples = self._awaited.pop(name)
        self._faults.pop(name, None)
        self._count(spending_of(result.usage, self._price, self._at_worst))
        if self._collector.add(cell, result, samples) and self._spec.mode != "sample":
            self._collector.read(cell)
            if len(self._collector.answers) >= _KEPT_AT_ONCE:
                self._flush()

    def finish(self, standing: Standing) -> Collected:
        """A cell with no line stays unasked, and one whose lines all failed is stored as failed."""
        # What the provider has answered, and did not deliver, is billed all the same.
        billed = self._spent.requests + sum(fault.billed for fault in self._faults.values())
        undelivered = self._undelivered(standing)
        for _ in range(max(min(standing.succeeded, self._batch.requests) - billed, undelivered)):
            self._spent += self._at_worst
        found = self._collector
        stop = found.error and str(found.error)
        for name, fault in self._faults.items():
            otherwise = self._at_worst if fault.billed else Spending(1)
            self._count(spending_of(fault.usage, self._price, otherwise))
            if fault.cause in _FATAL:
                stop = stop or f"In the batch, {fault}."
            found.fail(self._awaited[name][0], fault)
        # A cell's samples may come in any line, and count even if others of it have failed.
        for cell in list(found.replies) if self._spec.mode == "sample" else ():
            found.read(cell)
        self._flush()
        # A file that may yet hold unread answers is not listed, and so never deleted.
        results = () if undelivered else standing.files
        batch = self._batch.changed(
            answered=self._answered,
            failure=self._failure or standing.failure,
            stop=stop or standing.stop or self._why_trial_failed(standing),
            is_cancelled=standing.is_cancelled or self._batch.is_cancelled,
            is_over_quota=standing.is_over_quota,
            files=tuple(dict.fromkeys((*self._batch.files, *results))),
        )
        return Collected(batch, self._spent, self._dearest, found.pins, undelivered)

    def _undelivered(self, standing: Standing) -> int:
        failed = standing.done - standing.succeeded
        owed = self._batch.requests - failed if standing.is_complete else standing.succeeded
        return max(0, min(owed - len(self._successes), len(self._unseen)))

    def _why_trial_failed(self, standing: Standing) -> str | None:
        if not self._batch.is_trial or standing.is_cancelled or standing.is_over_quota:
            return None
        is_refused = any(fault.cause is Cause.REFUSED for fault in self._faults.values())
        why = self._failure or standing.failure
        if self._answered and not self._labelled:
            why = f"no reply holds a {self._kind.wanted_reply}"
        elif self._answered > self._unusable or not (
            is_refused or self._unusable or standing.failure
        ):
            return None
        return (
            f"The trial batch shows that this request does not work in a batch: "
            f"{(why or 'no reason given').rstrip('.')}. Nothing more was sent. Draw without "
            "--tier batch."
        )

    def _count(self, spent: Spending) -> None:
        self._spent += spent
        self._dearest = max(self._dearest, spent.cost / DISCOUNT)

    def _flush(self) -> None:
        found = self._collector
        cells = list(found.answers)
        for cell, answer in found.answers.items():
            if answer.status == Status.FAILED:
                self._failure = answer.replies[-1].error
                self._unusable += cell in found.replies
            else:
                self._answered += 1
                self._labelled += answer.status != Status.NEITHER
        for start in range(0, len(cells), _KEPT_AT_ONCE):
            self._keep(found.take(cells[start : start + _KEPT_AT_ONCE]))
