"""A model whose weights a worker loads."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from blind_earth.answers.records import Answers
from blind_earth.errors import InputError, ModelError, require_extra
from blind_earth.experiment import Limits, ModelSettings
from blind_earth.grid import Integers, Points
from blind_earth.method import Method, Pins
from blind_earth.models.context import TaskContext
from blind_earth.models.local import machine, resident
from blind_earth.models.local.checkpoint import Checkpoint, quieten
from blind_earth.models.local.files import ModelFiles
from blind_earth.models.local.labels import find_labels
from blind_earth.models.local.prompts import TEMPLATE_DATE, Prompts, settle_form
from blind_earth.models.local.slots import Capacity, MachineSlots
from blind_earth.models.protocol import Outcome, Quote, RecordableModel, Slots, Traits, Workers
from blind_earth.models.recording import Activation, RecordableLayers, RecordingSpec

if TYPE_CHECKING:
    from blind_earth.models.local.engine.recorder import Recorder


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
            order="rows",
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
        if (files := self._model.identity()) and self._model.folder:
            changes |= {"model": f"hf:{self._model.folder.name}", "folder": files}
        if self._adapter and (files := self._adapter.identity()):
            changes["adapter"] = files
        return method.model_copy(update=changes)

    def quote(self, method: Method, pins: Pins | None, samples: int) -> list[Quote]:
        return [Quote("logprobs")]

    def divide(self, method: Method, pins: Pins | None, limits: Limits, workers: Workers) -> Slots:
        return MachineSlots(workers, partial(self.capacity, method, pins))

    def check(self) -> None:
        more = ["peft"] if self._adapter else []
        require_extra(self.settings.id, "torch", "transformers", *more)

    def capacity(self, method: Method, pins: Pins | None) -> Capacity:
        """On a worker, before loading: raise InputError if it cannot be had or cannot fit."""
        checkpoint = self.checkpoint(method, pins)
        return resident.capacity(checkpoint, machine.choose_device(self.settings.device))

    def preflight(self, method: Method, context: TaskContext) -> Pins:
        checkpoint = self.checkpoint(method, None)
        tokenizer = checkpoint.tokenizer()
        question = settle_form(method.question, tokenizer, self.settings.id)
        # A template or a label that cannot work is refused before any weights are fetched.
        find_labels(Prompts(tokenizer, question))
        details = {
            "template_date": TEMPLATE_DATE if question.form == "chat" else None,
            "adapter_revision": checkpoint.adapter_commit,
        }
        note = "The model has no chat template, so it is asked in the completion form."
        return Pins(
            mode="logprobs",
            question=question,
            revision=checkpoint.commit,
            dtype=checkpoint.dtype,
            details={key: value for key, value in details.items() if value},
            notes=(note,) if question.form == "completion" and not method.question.form else (),
        )

    def ask(
        self, method: Method, pins: Pins, points: Points, draws: Integers, context: TaskContext
    ) -> Outcome:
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
        unasked = Answers.unasked(points, len(pins.question.labels))
        if context.signal.stopped:
            return Outcome(unasked)
        import torch

        device = machine.choose_device(self.settings.device)
        date = str(pins.details.get("template_date", TEMPLATE_DATE))
        try:
            with resident.engine(checkpoint, device, context.slot) as engine:
                answers, notes = engine.ask(pins.question, date, points, context.signal, recorder)
        except ModelError as error:
            return Outcome(unasked, error)
        except (MemoryError, torch.OutOfMemoryError):
            message = f"{self.settings.id} ran out of memory. Free some, or use fewer --workers."
            return Outcome(unasked, ModelError(message))
        return Outcome(answers, notes=notes, activations=recorder.arrays if recorder else {})

    def release(self) -> None:
        resident.release()

    def checkpoint(self, method: Method, pins: Pins | None) -> Checkpoint:
        """On a worker: the files that were pinned, or those that the names stand for now."""
        quieten()
        if pins:
            commit, adapter_commit = pins.revision, pins.details.get("adapter_revision")
        else:
            commit = self._model.resolve()
            adapter_commit = self._adapter.resolve() if self._adapter else None
        dtype = (pins and pins.dtype) or method.dtype
        return Checkpoint(
            self._model,
            commit,
            self._adapter,
            str(adapter_commit) if adapter_commit else None,
            (method.folder, method.adapter),
            dtype or machine.choose_dtype(machine.choose_device(self.settings.device)),
            self.trust_remote_code,
        )
