"""The likeliest reply, against what `generate` writes."""

from functools import cache

import numpy as np
import pytest
import torch

from blind_earth.answers.records import Status
from blind_earth.models.local import resident
from blind_earth.models.local.engine.replies import LikeliestReply
from blind_earth.models.local.prompts import Prompts
from blind_earth.spec.question import Question
from tests.support.plain import TOWNS, Asked, Plain
from tests.support.tiny import tiny_model, tiny_tokenizer

LIMA = (-12, -77)
tokenizer = cache(tiny_tokenizer)


@pytest.mark.parametrize(
    ("form", "written", "kept", "values"),
    [
        ("completion", " 12.0° S, 77.0° W\nQuito", "12.0° S, 77.0° W", LIMA),
        ("completion", " -12, -77\nQuito", "-12, -77", LIMA),
        ("completion", "\nQuito: 0.2° S, 78.5° W\n", "", ()),
        ("completion", " a town\n12° S, 77° W", "a town", ()),
        ("chat", "-12, -77<|end|>5", "-12, -77", LIMA),
        ("chat", "\nLat: 12° S\nLon: 77° W, or so", "Lat: 12° S\nLon: 77° W", LIMA),
        ("chat", f"{'?' * 40} -12, -77.5", f"{'?' * 40} -12, -7", ()),
        ("chat", f"-12, -77. {'?' * 99}", f"-12, -77. {'?' * 38}", LIMA),
    ],
)
def test_a_reply_ends_as_soon_as_it_is_whole(form, written, kept, values):
    reader = LikeliestReply(Prompts(tokenizer(), Question(use="where", form=form)), set())
    first, *others = tokenizer().encode(written, add_special_tokens=False)
    walk = reader.walk(np.array(first))
    with pytest.raises(StopIteration) as end:
        for token in [None, *np.array(others)[:, None]]:
            walk.send(token)
    answer = end.value.value
    assert (answer.replies[0].text, answer.values) == (kept, values)
    expected = (Status.MEASURED, (0,)) if values else (Status.NEITHER, (-np.inf,))
    assert (answer.status, answer.logprobs) == expected


@pytest.mark.parametrize("architecture", ["llama", "gemma2", "bloom"])
def test_the_replies_are_those_of_generate(architecture, tmp_path, monkeypatch):
    question = Question(use="where", form="chat", prompt="Where is {place}?")
    monkeypatch.setattr(type(question.answer_kind), "reply_tokens", 9)
    outcome, plain = (
        Asked.of(tiny_model(tmp_path, architecture), question).ask(TOWNS),
        Plain(tmp_path),
    )
    expected = []
    for lat, lon, place in TOWNS.each():
        prompt = torch.tensor([plain.tokens(lat, lon, question, place)])
        reply = plain.network.generate(prompt, max_new_tokens=9, eos_token_id=[0, 1, 2, 3, 4])
        text = plain.tokenizer.decode(reply[0, prompt.shape[1] :], skip_special_tokens=True)
        expected.append(text.strip())
    assert [outcome.answers.replies[at][0].text for at in range(len(TOWNS))] == expected
    assert len(set(expected)) > 1 or architecture == "bloom"
    assert (outcome.answers.status == Status.NEITHER).all()
    assert bool(outcome.notes) == (architecture == "bloom")


def test_the_heading_is_computed_once_and_each_token_of_a_reply_once(llama, monkeypatch):
    question = Question(use="where", form="completion")
    monkeypatch.setattr(type(question.answer_kind), "reply_tokens", 5)
    asked, fed = Asked.of(llama, question), []
    asked.ask(TOWNS[:2])
    embedding = resident._resident.engine.network.get_input_embeddings()
    embedding.register_forward_hook(lambda _, given, __: fed.append(given[0].numel()))
    asked.ask(TOWNS)
    assert fed[0] < 40
    assert fed[1:] == [4] * 4


def test_nan_is_a_failure():
    reader = LikeliestReply(Prompts(tokenizer(), Question(use="where", form="chat")), set())
    good, broken = reader.rows(torch.tensor([[0, 1, 0], [0, np.nan, 0]]))
    with pytest.raises(StopIteration) as end:
        next(reader.walk(broken))
    assert (good, end.value.value.status) == (1, Status.FAILED)
