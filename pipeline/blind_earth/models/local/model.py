"""A model whose weights a worker loads."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from pydantic import JsonValue

from blind_earth.answers.records import Answers
from blind_earth.errors import BlindEarthError, InputError, ModelError, require_extra
from blind_earth.grid import Integers, Point, Points
from blind_earth.models.context import Stopped, TaskContext
from blind_earth.models.local import hub, machine, memory, resident
from blind_earth.models.local.checkpoint import Checkpoint, configure_libraries
from blind_earth.models.local.files import ModelFiles
from blind_earth.models.local.memory import Capacity, MachineSlots
from blind_earth.models.local.prompts import (
    TEMPLATE_DATE,
    Prompts,
    find_labels,
    pins_spellings,
    prefer_completion,
    settle_form,
)
from blind_earth.models.local.tokenizer import REPAIRS
from blind_earth.models.protocol import (
    Activation,
    Outcome,
    Quote,
    RecordableLayers,
    RecordableModel,
    RecordingSpec,
    Slots,
    Traits,
    Workers,
)
from blind_earth.spec.experiment import Limits, ModelSettings
from blind_earth.spec.method import Method, Pins
from blind_earth.spec.question import Question

if TYPE_CHECKING:
    from blind_earth.models.local.engine.recorder import Recorder

NO_TEMPLATE = "The model has no chat template, so it is asked in the completion form."
LONG_RUN = 8e12
"""Bytes of weights times cells. That takes about five minutes on two cores."""


class LocalModel(RecordableModel):
    """A causal language model that transformers loads, with a LoRA adapter if one is set."""

    def __init__(self, settings: ModelSettings, trust_remote_code: bool = False) -> None:
        self.settings = settings
        self.trust_remote_code = trust_remote_code
        self._model = ModelFiles.named(settings.model, "config.json")
        self._adapter = (
            ModelFiles.named(settings.adapter, "adapter_config.json") if settings.adapter else None
        )
        self.traits = Traits(
            billed=False,
            waits=False,
            # A row's prompts share most of their tokens.
            order="rows, coarse to fine",
            packages=("torch", "transformers"),
            keys=() if self._model.folder and not self._adapter else ("HF_TOKEN",),
        )

    def identify(self, method: Method) -> Method:
        if self.settings.device and not machine.DEVICE.fullmatch(self.settings.device):
            raise InputError(
                f"{self.settings.device!r} is no device. Use cpu, cuda, cuda:N or mps."
            )
        # It has one mode, so naming that asks for nothing new.
        changes: dict[str, str | None] = {"mode": None}
        if (files := self._model.identity) and self._model.folder:
            changes |= {"model": f"hf:{self._model.folder.name}", "folder": files}
        if self._adapter and (files := self._adapter.identity):
            changes["adapter"] = files
        return method.model_copy(update=changes)

    def expected_question(self, question: Question) -> Question:
        return prefer_completion(question)

    def advise(self, method: Method, pins: Pins | None, cells: int) -> list[str]:
        try:
            self.check()
            device = machine.choose_device(self.settings.device)
            weights = self._model.find_weights(pins.revision if pins else self._model.resolve())
        except BlindEarthError as error:
            return [str(error)]
        advice = [str(weights.download)] if weights.download else []
        is_forced = not self.settings.device and machine.lacks_cuda()
        why = ", as this build of torch has no CUDA" if is_forced else ""
        advice.append(f"Local models run on: {_listed(machine.device_names(device))}{why}.")
        is_long = weights.size * cells >= LONG_RUN and not method.dtype
        if is_long and machine.would_gain_from_bfloat16(self.settings.device):
            advice.append(
                "This processor has bfloat16 instructions, so --dtype bfloat16 would be about 1.5 "
                "times as fast. It rounds the answers a little, and counts as another method."
            )
        return advice

    def quote(self, method: Method, pins: Pins | None, samples: int) -> list[Quote]:
        return [Quote("logprobs")]

    def divide(self, method: Method, pins: Pins | None, limits: Limits, workers: Workers) -> Slots:
        return MachineSlots(workers, partial(self.capacity, method, pins), self.gpus)

    def check(self) -> None:
        more = ["peft"] if self._adapter else []
        require_extra(self.settings.id, "torch", "transformers", *more)

    def gpus(self) -> frozenset[str]:
        """On a worker: the UUIDs of those that it may use."""
        return frozenset(machine.gpu_uuids(machine.choose_device(self.settings.device)).values())

    def capacity(self, method: Method, pins: Pins | None) -> Capacity:
        """On a worker, before loading: raise InputError if it cannot be had or cannot fit."""
        checkpoint = self.checkpoint(method, pins)
        return resident.capacity(checkpoint, machine.choose_device(self.settings.device))

    def preflight(self, method: Method, context: TaskContext, places: Sequence[Point] = ()) -> Pins:
        checkpoint = self.checkpoint(method, None)
        tokenizer, repairs = checkpoint.repaired_tokenizer()
        question = settle_form(method.question, tokenizer, self.settings.id)
        # A template or a label that cannot work is refused before any weights are fetched.
        (prompts := Prompts(tokenizer, question)).text(0, 0)
        if question.labels:
            find_labels(prompts)
        arithmetic = "whole" if checkpoint.why_unmappable() else "mixed"
        params = memory.count_parameters(checkpoint.skeleton())
        is_large = params > memory.SMALL_PARAMETERS
        details: dict[str, JsonValue] = {
            "template_date": TEMPLATE_DATE if question.form == "chat" else None,
            "adapter_revision": checkpoint.adapter_commit,
            "adapter": "unmerged" if self._adapter else None,
            "arithmetic": arithmetic if checkpoint.dtype != "float32" else None,
            **dict.fromkeys(repairs, True),
            "both_spellings": pins_spellings(prompts),
            "control": "shared noise" if is_large and arithmetic == "mixed" else None,
        }
        device = machine.choose_device(self.settings.device)
        lacks_template = not (tokenizer.chat_template or method.question.form)
        return Pins(
            mode="logprobs",
            question=question,
            revision=checkpoint.commit,
            dtype=checkpoint.dtype,
            device=_listed(machine.device_names(memory.freest(device))),
            params=params,
            details={key: value for key, value in details.items() if value},
            notes=(NO_TEMPLATE,) if lacks_template else (),
        )

    def join_pins(self, stored: Pins, found: Pins) -> Pins:
        # Where the first cells' device is unknown, naming that of the rest would mislead.
        if not (stored.device and found.device):
            return stored
        names = [*stored.device.split(", "), *found.device.split(", ")]
        return stored.model_copy(update={"device": _listed(names)})

    def confirm(self, method: Method, pins: Pins) -> None:
        """Refuse pins that this version would not choose, as one map never mixes methods."""
        checkpoint, details = self.checkpoint(method, pins), pins.details
        needed = _tokenizer_pins(checkpoint, pins.question)
        ways = [way for name, way in needed.items() if name not in details]
        if checkpoint.dtype == "float32":
            if checkpoint.adapter and "adapter" not in details:
                ways.append("with its adapter merged into the weights")
        elif details.get("arithmetic") != "mixed" and checkpoint.is_mapped():
            ways.append(f"with all arithmetic in {checkpoint.dtype}")
        if ways:
            raise ModelError(
                f"{method.model} was asked {' and '.join(ways)}, which this version no longer "
                "does. New cells would not match the stored ones, which are kept. Add "
                "--edition NAME to ask every cell again."
            )

    def ask(
        self, method: Method, pins: Pins, points: Points, draws: Integers, context: TaskContext
    ) -> Outcome:
        self.confirm(method, pins)
        return self._run(self.checkpoint(method, pins), pins, points, context)

    def layers(self, method: Method, pins: Pins | None, kind: Activation) -> RecordableLayers:
        from blind_earth.models.local.engine.recorder import recordable_layers

        return recordable_layers(self.checkpoint(method, pins).skeleton(), kind, method.model)

    def record(
        self,
        method: Method,
        pins: Pins,
        spec: RecordingSpec,
        points: Points,
        context: TaskContext,
    ) -> Outcome:
        from blind_earth.models.local.engine.recorder import Recorder

        self.confirm(method, pins)
        checkpoint = replace(self.checkpoint(method, pins), random_seed=spec.random_seed)
        recorder = Recorder(spec, len(points), method.model)
        return self._run(checkpoint, pins, points, context, recorder)

    def _run(
        self,
        checkpoint: Checkpoint,
        pins: Pins,
        points: Points,
        context: TaskContext,
        recorder: Recorder | None = None,
    ) -> Outcome:
        unasked = Answers.unasked(points, pins.question.answer_kind.width)
        if context.signal.stopped:
            return Outcome(unasked)
        device = machine.choose_device(self.settings.device)
        date = str(pins.details.get("template_date", TEMPLATE_DATE))
        try:
            with resident.engine(checkpoint, device, context) as engine:
                answers, notes = engine.ask(pins.question, date, points, context, recorder)
                found = pins.model_copy(update={"device": _listed(resident.device_names())})
        except Stopped:
            return Outcome(unasked)
        except ModelError as error:
            return Outcome(unasked, error)
        except Exception as error:
            if not machine.is_out_of_memory(error):
                raise
            message = f"{self.settings.id} ran out of memory. Free some, or use fewer --workers."
            return Outcome(unasked, ModelError(message))
        activations = recorder.arrays if recorder else {}
        return Outcome(answers, notes=notes, activations=activations, pins=found)

    def release(self) -> None:
        resident.release()

    def files_to_fetch(self, pins: Pins) -> list[str]:
        found = [self._model.find_weights(pins.revision)]
        if self._adapter and (commit := pins.details.get("adapter_revision")):
            found.append(self._adapter.find_weights(str(commit)))
        return [str(path) for files in found for path in files.to_fetch]

    def delete_fetched(self, paths: list[str]) -> int:
        return hub.delete(paths)

    def checkpoint(self, method: Method, pins: Pins | None) -> Checkpoint:
        """On a worker: the files that were pinned, or those that the names stand for now."""
        configure_libraries()
        details = pins.details if pins else {}
        if pins:
            commit, adapter_commit = pins.revision, details.get("adapter_revision")
        else:
            commit = self._model.resolve()
            adapter_commit = self._adapter.resolve() if self._adapter else None
        dtype = (pins and pins.dtype) or method.dtype
        checkpoint = Checkpoint(
            self._model,
            commit,
            self._adapter,
            str(adapter_commit) if adapter_commit else None,
            (method.folder, method.adapter),
            dtype or "float32",
            self.trust_remote_code,
            shared_noise="control" in details,
        )
        if dtype:
            return checkpoint
        device = machine.choose_device(self.settings.device)
        return replace(checkpoint, dtype=memory.choose_dtype(checkpoint, device))


def _listed(device_names: Iterable[str]) -> str:
    return ", ".join(sorted(set(device_names)))


@lru_cache(maxsize=8)
def _tokenizer_pins(checkpoint: Checkpoint, question: Question) -> dict[str, str]:
    """The pins that a method needs, each with how one that lacks it was asked.

    Kept, as each tile is checked and a tokenizer takes a second to load.
    """
    tokenizer, repairs = checkpoint.repaired_tokenizer()
    needed = {name: REPAIRS[name] for name in repairs}
    if pins_spellings(Prompts(tokenizer, question)):
        needed["both_spellings"] = "with only one spelling of each label counted"
    return needed
