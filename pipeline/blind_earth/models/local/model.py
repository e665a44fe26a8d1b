"""The survey's view of a local model."""

from __future__ import annotations

from importlib.util import find_spec
from typing import TYPE_CHECKING

from blind_earth.answers.records import Answers
from blind_earth.errors import InputError, ModelError
from blind_earth.experiment import ModelSettings
from blind_earth.grid import Integers, Points
from blind_earth.method import Method, Pins
from blind_earth.models.local import machine, resident
from blind_earth.models.local.checkpoint import Checkpoint, quieten
from blind_earth.models.local.labels import find_labels
from blind_earth.models.local.prompts import TEMPLATE_DATE, Prompts, settle_form
from blind_earth.models.local.source import Source
from blind_earth.models.protocol import Outcome, Quote, Room, Terms

if TYPE_CHECKING:
    from blind_earth.models.local.engine import Recorder


def require_extra(purpose: str, *packages: str) -> None:
    if missing := [name for name in packages if find_spec(name) is None]:
        raise InputError(
            f"{purpose} needs {' and '.join(missing)}, which the extra `local` brings. "
            "Install it: pip install 'blind-earth[local]'."
        )


class LocalModel:
    """A causal language model that transformers loads, with a LoRA adapter if one is set."""

    def __init__(self, settings: ModelSettings, trust_remote_code: bool = False) -> None:
        self.settings = settings
        self.trust_remote_code = trust_remote_code
        self._model = Source.named(settings.model, "config.json")
        self._adapter = (
            Source.named(settings.adapter, "adapter_config.json") if settings.adapter else None
        )

    def identify(self, method: Method) -> Method:
        if self.settings.device and not machine.DEVICE.fullmatch(self.settings.device):
            raise InputError(
                f"{self.settings.device!r} is no device. Use cpu, cuda, cuda:N or mps."
            )
        changes = {}
        if (files := self._model.identity()) and self._model.folder:
            changes = {"model": f"hf:{self._model.folder.name}", "folder": files}
        if self._adapter and (files := self._adapter.identity()):
            changes["adapter"] = files
        return method.model_copy(update=changes)

    def quote(self, method: Method, pins: Pins | None, samples: int) -> list[Quote]:
        return [Quote("logprobs")]

    def key_names(self) -> list[str]:
        return [] if self._model.folder and not self._adapter else ["HF_TOKEN"]

    def check(self) -> None:
        more = ["peft"] if self._adapter else []
        require_extra(self.settings.id, "torch", "transformers", *more)

    def room(self, method: Method, pins: Pins | None) -> Room:
        checkpoint = self.checkpoint(method, pins)
        return resident.room(checkpoint, machine.choose_device(self.settings.device))

    def preflight(self, method: Method, terms: Terms) -> Pins:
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

    def confirm(self, method: Method, pins: Pins) -> None:
        """Nothing is spent on a local model, and `room` has fetched the pinned revision."""

    def ask(
        self, method: Method, pins: Pins, points: Points, draws: Integers, terms: Terms
    ) -> Outcome:
        return self.run(self.checkpoint(method, pins), pins, points, terms)

    def run(
        self,
        checkpoint: Checkpoint,
        pins: Pins,
        points: Points,
        terms: Terms,
        recorder: Recorder | None = None,
    ) -> Outcome:
        if terms.signal.stopped:
            return Outcome(Answers.unasked(points))
        import torch

        device = machine.choose_device(self.settings.device)
        date = str(pins.details.get("template_date", TEMPLATE_DATE))
        try:
            with resident.engine(checkpoint, device, terms.seat) as engine:
                answers, notes = engine.ask(pins.question, date, points, terms.signal, recorder)
        except ModelError as error:
            return Outcome(Answers.unasked(points), error)
        except (MemoryError, torch.OutOfMemoryError):
            message = f"{self.settings.id} ran out of memory. Free some, or use fewer --workers."
            return Outcome(Answers.unasked(points), ModelError(message))
        return Outcome(answers, notes=notes)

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
