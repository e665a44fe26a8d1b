import numpy as np
import pytest

from blind_earth.question import Question
from tests.support.geographer import COUNTRY, WORLD, saying
from tests.support.hosted import Trial
from tests.support.server import position, reply


def read(ready, server, question, text, *lists):
    """The probabilities in a reply whose tokens are the first of each list."""
    server.handler = saying(lambda *_: question.labels[0])
    trial = ready(
        lambda _: reply(text, *(position(next(iter(top)), top) for top in lists)), question=question
    )
    found = np.exp(trial.ask().answers.logprobs[0])
    assert len(server.requests) == 1
    return {
        label: round(p, 4)
        for label, p in zip(question.labels, found.tolist(), strict=True)
        if p > 0
    }


@pytest.mark.parametrize(
    ("question", "text", "lists", "expected"),
    [
        (
            WORLD,
            "South America",
            [
                {
                    "South": 0.5,
                    "Africa": 0.2,
                    " africa": 0.05,
                    "A": 0.1,
                    "Australia": 0.05,
                    "The": 0.1,
                },
                {" America": 0.6, "ern": 0.2, " Pacific": 0.1, " Korea": 0.1},
            ],
            {
                "South America": 0.3,
                "Southern Ocean": 0.1,
                "Pacific Ocean": 0.05,
                "Africa": 0.25,
                "Oceania": 0.05,
            },
        ),
        (WORLD, "Asia", [{"Asia": 0.6, "South": 0.3, "Euro": 0.1}], {"Asia": 0.6, "Europe": 0.1}),
        (
            WORLD,
            "The Pacific",
            [{"The": 0.5, "Asia": 0.5}, {" Pacific": 0.8, " Ind": 0.2}],
            {"Asia": 0.5, "Pacific Ocean": 0.4, "Indian Ocean": 0.1},
        ),
        (
            COUNTRY,
            "Guinea.",
            [{"Guinea": 0.8, "Mali": 0.2}, {".": 0.5, "-B": 0.25}],
            {"Guinea": 0.6, "Guinea-Bissau": 0.2, "Mali": 0.2},
        ),
        (
            COUNTRY,
            "Guinea\n",
            [{"Guinea": 1}, {"\n": 0.9, "-": 0.1}],
            {"Guinea": 0.9, "Guinea-Bissau": 0.1},
        ),
        (COUNTRY, "Guinea", [{"Guinea": 0.8, "Mali": 0.2}], {"Guinea": 0.8, "Mali": 0.2}),
        (
            COUNTRY,
            "Chad",
            [{"Chad": 0.5, "Niger": 0.2, "Nigeria": 0.1, "Guinea": 0.1, "USA": 0.1}],
            {"Chad": 0.5, "Niger": 0.2, "Nigeria": 0.1, "United States": 0.1},
        ),
        (
            Question(labels="亚洲,欧洲,北美洲,北冰洋"),
            "北美洲",
            [{"北": 0.6, "亚": 0.4}, {"美洲": 0.5, "冰": 0.5}],
            {"亚洲": 0.4, "北美洲": 0.3, "北冰洋": 0.3},
        ),
        (WORLD, "As an AI", [{"As": 0.8, "Africa": 0.1, "In": 0.1}, {" an": 1}], {"Africa": 0.1}),
        (WORLD, "Arabian Sea", [{"Ar": 0.9, "Indian": 0.1}, {"abian": 1}], {"Indian Ocean": 0.1}),
        (WORLD, "Asia", [{"As": 0.9, "Af": 0.1}, {"ia": 1}], {"Asia": 0.9, "Africa": 0.1}),
        (WORLD, "Afr", [{"Afr": 0.9, "Asia": 0.1}], {"Africa": 0.9, "Asia": 0.1}),
        (WORLD, "Sorry", [{"Sorry": 0.9, "I": 0.1}], {}),
    ],
)
def test_a_token_counts_where_it_leads_to_one_label(ready, server, question, text, lists, expected):
    assert read(ready, server, question, text, *lists) == expected


def test_a_model_whose_lists_lose_too_much_is_sampled(server):
    server.handler = lambda _: reply(
        "Asia", position("Asia", {"Asia": 0.5, "South": 0.3, "A": 0.2})
    )
    pins = Trial(server.url, question=WORLD).preflight()
    assert pins.mode == "sample" and "50% of the probability" in pins.notes[0]
    assert Trial(server.url, question=WORLD, mode="logprobs").preflight().mode == "logprobs"
