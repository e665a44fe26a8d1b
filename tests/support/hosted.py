"""Asking a hosted model as the survey does, but without Dask or a ledger."""

import numpy as np

from blind_earth.grid import Points
from blind_earth.models.context import TaskContext
from blind_earth.models.registry import open_model
from blind_earth.spec.experiment import ModelSettings
from blind_earth.spec.method import Method
from blind_earth.spec.question import Question

KEY = "planted-0123456789-secret"


class Trial:
    """One model at a loopback address, with its method and, after the preflight, its pins."""

    def __init__(self, url, id="compatible:test", question=None, **settings):
        assert url.startswith("http://127.0.0.1:")
        given = ModelSettings(id=id, base_url=url, **settings)
        shared = ("upstream", "top_logprobs", "request", "reasoning_effort", "max_tokens")
        method = Method(
            model=id,
            endpoint=url,
            question=question or Question(),
            mode=None if given.mode == "auto" else given.mode,
            **{name: getattr(given, name) for name in shared},
        )
        self.model = open_model(given)
        self.method = self.model.identify(method)
        self.pins = None

    def preflight(self, places=(), **context):
        self.context = TaskContext(**context)
        self.pins = self.model.preflight(self.method, self.context, places)
        return self.pins

    def quotes(self, samples=4):
        return {quote.mode: quote for quote in self.model.quote(self.method, self.pins, samples)}

    def ask(self, points=1, draws=1, **context):
        """Ask the points, or that many along 10° N."""
        if isinstance(points, int):
            points = Points.from_degrees([10] * points, np.arange(points))
        self.context = given = TaskContext(**context)
        return self.model.ask(self.method, self.pins, points, np.full(len(points), draws), given)

    @property
    def spent(self):
        """By the last preflight or tile."""
        return self.context.allowance.spent


def bands(outcome):
    return Question().answer_kind.bands(outcome.answers)


def p_land(outcome):
    return bands(outcome)["probability"].tolist()


def openrouter_hosts(model, *hosts):
    """Pages that list a model's hosts, each as (tag, USD per million tokens, takes logprobs)."""
    endpoints = [
        {
            "tag": tag,
            "provider_name": tag.partition("/")[0].title(),
            "pricing": {"prompt": f"{price / 1e6:.9f}", "completion": f"{price / 1e6:.9f}"},
            "supported_parameters": ["max_tokens", "temperature", "top_p", "top_k"]
            + ["logprobs", "top_logprobs"] * logprobs,
        }
        for tag, price, logprobs in hosts
    ]
    return {f"/v1/models/{model}/endpoints": {"data": {"endpoints": endpoints}}}
