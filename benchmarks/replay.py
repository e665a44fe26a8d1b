"""A stand-in model that answers at once, from a function of the place."""

from dataclasses import dataclass

import numpy as np

from blind_earth.answers.records import Answers, Status
from blind_earth.grid import MICRO
from blind_earth.method import Pins
from blind_earth.models.protocol import Outcome, Quote, Room


def answers_at(points, probability):
    answers = Answers.unasked(points)
    answers.status[:] = Status.MEASURED
    with np.errstate(divide="ignore"):
        answers.logprobs[:] = np.log(np.column_stack([probability, 1 - probability]))
    return answers


def island(lat, lon):
    """One round continent, which lies across the antimeridian."""
    distance = np.hypot(lat - 10, (lon - 170 + 180) % 360 - 180)
    return 1 / (1 + np.exp((distance - 45) / 2))


@dataclass
class Replay:
    p_land: object = island
    tile_cells: int = 4000

    def opener(self, settings, trust_remote_code):
        return self

    def identify(self, method):
        return method

    def quote(self, method, pins, samples):
        return [Quote("logprobs")]

    def key_names(self):
        return []

    def check(self):
        pass

    def room(self, method, pins):
        return Room(copies=2, cores=2, tile_cells=self.tile_cells)

    def preflight(self, method, terms):
        return Pins(mode="logprobs", question=method.question.in_form("chat"))

    def confirm(self, method, pins):
        pass

    def ask(self, method, pins, points, draws, terms):
        return Outcome(answers_at(points, self.p_land(points.lat / MICRO, points.lon / MICRO)))

    def release(self):
        pass
