"""The local engine as the survey calls it, and a plain pass of transformers to hold it against."""

import json
from dataclasses import dataclass, replace

import numpy as np

from blind_earth.answers.records import Status
from blind_earth.grid import Points
from blind_earth.models.context import Slot, TaskContext
from blind_earth.models.local.model import LocalModel
from blind_earth.spec.experiment import ModelSettings
from blind_earth.spec.method import Method, Pins
from blind_earth.spec.question import Question

# Two rows, with prompts of several lengths, and more tokens than one block of attention holds.
POINTS = Points.from_degrees(
    [41] * 6 + [-7.5] * 4, [-173, -17, -73, 3, 73, 170.25, -73, 1, 11, 111]
)
TOWNS = replace(
    POINTS[:5],
    place=np.array(["Lima, Peru", "Limoges", "Łódź, Poland", "Lima, Peru", "Ur"], object),
)
FIRST_PINS = ("template_date", "adapter_revision")


def identified(name, **settings):
    settings = ModelSettings(id=f"hf:{name}", **{"device": "cpu", **settings})
    model = LocalModel(settings)
    method = Method(model=settings.id, adapter=settings.adapter, dtype=settings.dtype)
    return model, model.identify(method)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@dataclass
class Asked:
    model: LocalModel
    method: Method
    pins: Pins

    @classmethod
    def of(cls, name, question=None, trust=False, **settings):
        settings = ModelSettings(id=f"hf:{name}", **{"device": "cpu", **settings})
        model = LocalModel(settings, trust)
        method = model.identify(
            Method(
                model=settings.id,
                question=question or Question(),
                adapter=settings.adapter,
                dtype=settings.dtype,
            )
        )
        return cls(model, method, model.preflight(method, TaskContext()))

    def ask(self, points=POINTS, **context):
        draws = np.ones(len(points), np.int64)
        return self.model.ask(
            self.method, self.pins, points, draws, TaskContext(Slot(threads=1), **context)
        )

    def as_first_released(self):
        """With none of the pins that later releases add."""
        details = {key: value for key, value in self.pins.details.items() if key in FIRST_PINS}
        return replace(self, pins=self.pins.model_copy(update={"details": details}))


def close(outcome, expected, within=1e-4):
    assert outcome.error is None
    assert (outcome.answers.status == Status.MEASURED).all()
    np.testing.assert_allclose(outcome.answers.logprobs, expected, atol=within, rtol=0)


class Plain:
    """One prompt at a time, with none of the engine's code."""

    def __init__(self, folder, kind="AutoModelForCausalLM", dtype="float32"):
        import torch
        import transformers

        torch.set_num_threads(1)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.network = getattr(transformers, kind).from_pretrained(
            folder, attn_implementation="eager", dtype=dtype
        )
        self.network.requires_grad_(False)

    def tokens(self, lat, lon, question=None, place=""):
        question = question or Question()
        if question.form == "completion":
            return self.tokenizer(question.completion(lat, lon, place))["input_ids"]
        messages = question.messages(lat, lon, place)
        return self.tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]

    def run(self, tokens, **outputs):
        import torch

        return self.network(torch.tensor([tokens]), use_cache=False, **outputs)

    def probability(self, tokens, continuation):
        shares = self.run(tokens + continuation).logits[0, len(tokens) - 1 :].softmax(-1)
        return np.prod([float(shares[at, token]) for at, token in enumerate(continuation)])

    def logprobs(self, points=POINTS, question=None):
        """For the labels Land and Water, by every spelling that the tiny tokenizer has."""
        vocabulary = self.tokenizer.get_vocab()
        spellings = [
            [token for text, token in vocabulary.items() if text.lstrip("Ġ").lower() == word]
            for word in ("land", "water")
        ]
        found = []
        for lat, lon, place in points.each():
            shares = (
                self.run(self.tokens(lat, lon, question, place)).logits[0, -1].float().softmax(-1)
            )
            found.append([float(shares[tokens].sum()) for tokens in spellings])
        return np.log(found)
