"""A hosted model's batches. See `BatchSender` for what each method promises."""

import json
import tempfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from blind_earth.answers.records import Answers
from blind_earth.errors import ModelError
from blind_earth.grid import Integers, Point, Points
from blind_earth.models.batching import Collected, Standing
from blind_earth.models.hosted.batch.anthropic import AnthropicBatches
from blind_earth.models.hosted.batch.api import BatchApi, CallError
from blind_earth.models.hosted.batch.openai import OpenAiBatches
from blind_earth.models.hosted.batch.results import Results, custom_ids
from blind_earth.models.hosted.json_fields import as_text
from blind_earth.models.hosted.request import LONGEST_POINT, RequestSpec
from blind_earth.models.hosted.service import Service
from blind_earth.spec.batches import Batch, State
from blind_earth.spec.keys import address, read_key
from blind_earth.spec.method import Pins
from blind_earth.system.digests import digest

APIS: dict[str | None, type[BatchApi]] = {"openai": OpenAiBatches, "anthropic": AnthropicBatches}
_SPARE_BYTES = 100


class HostedBatches:
    def __init__(self, service: Service) -> None:
        settings, self._service = service.settings, service
        self._api = APIS[service.provider.batches](address(settings), read_key(settings))

    @property
    def key_proof(self) -> str:
        return digest([self._api.address, self._api.key])[:16]

    def most_requests(self, pins: Pins) -> int:
        spec = _spec(pins)
        longest = len(self._line(spec, "", LONGEST_POINT, spec.n)) + _SPARE_BYTES
        return min(self._api.most_requests, self._api.most_bytes // longest)

    def requests(self, pins: Pins, draws: Integers) -> Integers:
        return -(-draws // _spec(pins).n) if pins.mode == "sample" else np.ones_like(draws)

    def submit(
        self,
        batch: Batch,
        pins: Pins,
        points: Points,
        draws: Integers,
        record: Callable[[Batch], None],
    ) -> str:
        spec = _spec(pins)
        with tempfile.TemporaryFile() as file:
            try:
                files = self._api.stage(batch, self._lines(batch, spec, points, draws), file)
            except CallError as error:
                raise error.as_refusal() from None
            record(batch := batch.changed(files=files, state=State.SENT))
            if created := as_text(self._api.create(batch, spec.path, file).get("id")):
                return created
        raise ModelError("the reply names no batch.", transient=True)

    def look(self, batch: Batch, others: Collection[str]) -> Standing | None:
        return self._api.standing(batch.id) if batch.id else self._api.find(batch, others)

    def collect(
        self,
        batch: Batch,
        standing: Standing,
        pins: Pins,
        points: Points,
        draws: Integers,
        keep: Callable[[Answers], None],
    ) -> Collected:
        results = Results(self._api, self._service, batch, pins, points, draws, keep)
        with tempfile.TemporaryDirectory(prefix="blind-earth-") as scratch:
            for path in self._api.result_paths(standing):
                self._api.download(path, file := Path(scratch, "results"))
                with file.open("rb") as lines:
                    while line := lines.readline(1 << 26):
                        results.add(line)
        return results.finish(standing)

    def cancel(self, batch_id: str) -> None:
        self._api.cancel(batch_id)

    def delete_files(self, batch: Batch) -> None:
        self._api.delete_files(batch)

    def _lines(
        self, batch: Batch, spec: RequestSpec, points: Points, draws: Integers
    ) -> Iterator[bytes]:
        for cell, (point, count) in enumerate(zip(points.each(), draws.tolist(), strict=True)):
            for name, samples in custom_ids(batch.key, cell, count, spec).items():
                yield self._line(spec, name, point, samples)

    def _line(self, spec: RequestSpec, name: str, point: Point, n: int) -> bytes:
        body = spec.body(self._service.settings.model, point, n)
        return json.dumps(self._api.encode(name, spec.path, body), separators=(",", ":")).encode()


def _spec(pins: Pins) -> RequestSpec:
    """A batch is a tier of its own, so its requests name none."""
    return replace(RequestSpec.from_pins(pins), asks_tier=None)
