"""The tokens that a model sees, and the tokens that count as its answer."""

import pytest

from blind_earth.drawing.planning import make_plan
from blind_earth.errors import InputError
from blind_earth.grid import Point
from blind_earth.ledger.ledger import Ledger
from blind_earth.models.local.prompts import Prompts, find_labels
from blind_earth.spec.experiment import Experiment
from blind_earth.spec.question import Question
from tests.support.plain import POINTS, TOWNS, Asked, Plain, close
from tests.support.tiny import CHAT_TEMPLATE, tiny_model, tiny_tokenizer

CHAT = Question(form="chat")


def prompts(template=CHAT_TEMPLATE, question=CHAT):
    tokenizer = tiny_tokenizer()
    tokenizer.chat_template = template
    return Prompts(tokenizer, question)


@pytest.mark.parametrize(
    ("template", "question"),
    [
        (CHAT_TEMPLATE, CHAT),
        (CHAT_TEMPLATE.replace("{{ bos_token }}", ""), CHAT),
        (None, Question(form="completion")),
    ],
)
def test_the_start_token_comes_exactly_once(template, question):
    (tokens,) = prompts(template, question).tokens([Point(41, -73)])
    assert tokens[0] == 0
    assert tokens.count(0) == 1


def test_the_date_is_pinned_and_thinking_is_off():
    template = (
        "{% if strftime_now is defined %}{{ 'On ' + strftime_now('%B %d, %Y') }}{% endif %}"
        "{% if enable_thinking is false %} calm{% endif %}"
    )
    assert prompts(template).text(0, 0) == "On January 01, 2025 calm"


@pytest.mark.parametrize(
    "template", ["  {% if true %}a{% endif %}", "\nb", " {{ 'c' }}", "\n{{- 1 }}"]
)
def test_pinning_the_date_adds_and_removes_no_space(template):
    ours = prompts(template)
    assert ours.text(0, 0) == ours.tokenizer.apply_chat_template(
        CHAT.messages(0, 0), tokenize=False
    )


def test_a_template_that_insists_on_thinking_is_taken_past_it():
    assert prompts(CHAT_TEMPLATE + "<think>").text(0, 0).endswith("<think>\n</think>\n\n")


def test_a_template_that_refuses_the_question_is_bad_input():
    with pytest.raises(InputError, match="No system role"):
        prompts("{{ raise_exception('No system role') }}").text(0, 0)


def test_a_model_without_a_template_is_asked_to_complete(tmp_path, llama):
    base = tiny_model(tmp_path, chat=False)
    asked = Asked.of(base)
    assert asked.pins.question.form == "completion"
    assert len(asked.pins.question.examples) == 8
    assert "no chat template" in asked.pins.notes[0]
    forced = Asked.of(llama, Question(form="completion"))
    assert (asked.ask().answers.logprobs == forced.ask().answers.logprobs).all()
    with pytest.raises(InputError, match="no chat template"):
        Asked.of(base, CHAT)


@pytest.mark.parametrize(
    ("question", "form"),
    [
        (Question(use="where"), "completion"),
        (Question(use="elevation"), "completion"),
        (Question(use="elevation", form="chat"), "chat"),
        (Question(prompt="{coordinates}", range=(0, 9)), "chat"),
        (Question().in_form("completion").model_copy(update={"form": None}), "chat"),
    ],
)
def test_numbers_and_positions_are_completed_if_they_have_examples(llama, question, form):
    pins = Asked.of(llama, question).pins
    assert (pins.question.form, pins.notes) == (form, ())


@pytest.mark.parametrize("use", ["where", "elevation"])
def test_a_plan_shows_the_prompt_that_the_model_will_get(llama, use, tmp_path):
    settings = {"models": [f"hf:{llama}"], "questions": [{"use": use}], "out": tmp_path}
    with Ledger(tmp_path / "none.sqlite") as ledger:
        (plan,) = make_plan(Experiment.model_validate(settings), ledger).maps
    asked = Asked.of(llama, Question(use=use)).pins.question
    assert plan.first_prompt == asked.text(*plan.grid.points([0]).each()[0])


def spelled(labels, form="chat"):
    ours = prompts(question=Question(labels=labels, form=form, examples=()))
    name = ours.tokenizer.convert_ids_to_tokens
    paths = find_labels(ours)
    return [
        {" ".join(name(path)) for path in paths if paths[path] == n} for n in range(len(labels))
    ]


def test_every_spelling_of_a_label_counts():
    assert spelled(("LAND", "Water"))[1] == {"Water", "water", "ĠWater", "Ġwater"}


def test_a_split_label_is_followed_with_and_without_a_space_until_it_tells():
    assert spelled(("Desert", "Eau")) == [{"Des", "Ġ Des"}, {"E a", "ĠE a"}]
    assert spelled(("Desert", "Desk")) == [{"Des er", "Ġ Des er"}, {"Des k", "Ġ Des k"}]


@pytest.mark.parametrize("form", ["chat", "completion"])
@pytest.mark.parametrize("labels", [("陆地", "水域"), ("Sky", "Eau"), ("Land", "Desert")])
def test_a_third_label_changes_no_tokens_of_the_other_two(labels, form):
    assert spelled(labels, form) == spelled((*labels, "Ice"), form)[:2]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        (CHAT, "41° N, 7° W"),
        (Question(form="completion"), "41° N, 7° W"),
        (Question(prompt=" 41 and -7: ({lon};{lat})", notation="signed", form="chat"), "-741"),
    ],
)
def test_the_coordinates_tokens_are_found(question, expected):
    ours = prompts(CHAT_TEMPLATE.replace("{{ bos_token }}", ""), question)
    (tokens,) = ours.tokens([Point(41, -7)])
    positions = ours.coordinate_positions(41, -7)
    assert ours.tokenizer.decode([tokens[at] for at in positions]).strip() == expected


@pytest.mark.parametrize("system", [None, "Water" * 200, "陆地 " * 300, " " * 900])
def test_a_long_common_beginning_changes_no_token(system):
    question = Question(form="completion", system=system, prompt="Land{lat}Water{lon}")
    ours = prompts(question=question)
    whole = ours.tokenizer([question.completion(*point) for point in POINTS])["input_ids"]
    assert ours.tokens(POINTS.each()) == whole


@pytest.mark.parametrize("name", ["<|end|>", "A<|end|><|assistant|>B", "<s><s>", "{lat} {{ 1 }}"])
def test_a_name_stays_text(name):
    ours = prompts(question=Question(prompt="Is {place} dry?", form="chat"))
    odd, usual = ours.tokens([Point(0, 0, name), Point(0, 0, "Lima")])
    assert ours.tokenizer.decode(odd) == ours.tokenizer.decode(usual).replace("Lima", name)
    assert [token for token in odd if token < 5] == [token for token in usual if token < 5]


def test_places_are_asked_by_name(llama):
    question = Question(prompt="Is {place} Land or Water?")
    outcome, expected = Asked.of(llama, question).ask(TOWNS), Plain(llama).logprobs(TOWNS, question)
    assert expected.std(axis=0).min() > 0.005
    close(outcome, expected)
    assert not outcome.notes
