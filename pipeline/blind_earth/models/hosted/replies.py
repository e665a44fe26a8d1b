"""From the bytes of a reply to answers. Nothing here sends or waits."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from blind_earth.answers.reading import UnreadableError, joined
from blind_earth.answers.records import Answer, Reply, Status
from blind_earth.answers.statements import LONGEST, ends_mid_answer
from blind_earth.kinds.interface.kind import AnswerKind
from blind_earth.models.hosted.choices import Choice, read_choice
from blind_earth.models.hosted.faults import Cause, Fault, find_fault
from blind_earth.models.hosted.json_fields import as_dict, as_text
from blind_earth.models.hosted.logprobs import read_logprobs
from blind_earth.models.hosted.messages import from_message
from blind_earth.models.hosted.prices import Usage, read_usage
from blind_earth.models.hosted.request import RequestSpec
from blind_earth.models.hosted.served import Served
from blind_earth.spec.keys import HIDDEN
from blind_earth.text import one_line

KEPT_CHARACTERS = 200
MOST_CHOICES = 128
BROKEN_TRIES = 2
PARTIAL_TRIES = 8
_PARTIAL = (
    "much of the probability is in tokens that do not tell which label they begin. Sampling "
    "reads those, with --mode sample"
)


@dataclass(frozen=True)
class Completion:
    """A reply that holds choices to read."""

    choices: list[Choice]
    usage: Usage
    served: Served
    id: str = ""
    tier: str = ""
    """The service tier that it names."""
    seconds: float = 0.0


@dataclass(frozen=True)
class CellReading:
    answer: Answer
    notes: Sequence[str] = ()
    """What the user should know about how it was read."""
    tries: int = 0
    """If another reply may mend it: how many the cell may have in all. Each is paid for."""


def read_response(
    status: int, headers: Mapping[str, str], raw: bytes, key: str | None, kind: AnswerKind
) -> Completion | Fault:
    raw, body = parse(raw, key)
    if as_dict(body).get("type") == "message" and "choices" not in body:
        body = from_message(body)
    return read_body(status, headers, raw, body, key, kind)


def parse(raw: bytes, key: str | None) -> tuple[bytes, Any]:
    """The bytes without the key, and their JSON or None."""
    if key and len(key) >= 12:
        raw = raw.replace(key.encode(), HIDDEN.encode())
    try:
        # A reply may end in the middle of a character.
        return raw, json.loads(raw.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return raw, None


def read_body(
    status: int,
    headers: Mapping[str, str],
    raw: bytes,
    body: Any,
    key: str | None,
    kind: AnswerKind,
) -> Completion | Fault:
    usage = read_usage(body)
    if usage.is_absurd:
        detail = "the reply reports more tokens or a higher cost than any request can have"
        return Fault(Cause.PASSING, detail, billed=True)
    if fault := find_fault(status, headers, raw, body, key):
        return replace(fault, usage=usage)
    body = body[0] if isinstance(body, list) else body
    model, host, number, tier = (
        one_line(as_text(body.get(name))[:1000])
        for name in ("model", "provider", "id", "service_tier")
    )
    choices = [read_choice(choice, kind) for choice in body["choices"][:MOST_CHOICES]]
    return Completion(choices, usage, Served.from_reply(model, host), number, tier)


def read_measured(
    completions: Sequence[Completion], spec: RequestSpec, mode: str | None
) -> CellReading:
    """A cell's answer from the logprobs of its replies. `mode` is the user's own choice."""
    readings, replies = [], []
    for completion in completions:
        choice = completion.choices[0]
        text = choice.answer[:KEPT_CHARACTERS]
        if choice.ran_out_unseen:
            return CellReading(failure(_ran_out(spec), text))
        try:
            readings.append(read_logprobs(choice, spec.question.answer_kind, spec.top, mode))
            replies.append(Reply(text, readings[-1].top, completion.served.host))
        except UnreadableError as error:
            replies.append(Reply(text, error=str(error)))
    if not readings:
        return CellReading(Answer(Status.FAILED, replies=(replies[-1],)), tries=BROKEN_TRIES)
    reading = joined(readings)
    if reading.is_partial:
        replies[-1] = replace(replies[-1], error=_PARTIAL)
        return CellReading(Answer(Status.FAILED, replies=tuple(replies)), tries=PARTIAL_TRIES)
    notes = []
    if reading.collided:
        notes.append(
            "the server lists two tokens under one key, so some probabilities are too "
            "low. Upgrade it, or lower --top-logprobs."
        )
    return CellReading(Answer(reading.status, reading.logprobs, replies=tuple(replies)), notes)


def read_sampled(completions: Sequence[Completion], spec: RequestSpec) -> CellReading:
    """A cell's answer from all the choices of some replies."""
    kind = spec.question.answer_kind
    counts, replies = [0] * (kind.width + 1), []
    values: list[float] = []
    # All of a value's text is kept, as any part of it may have decided the reading.
    kept = KEPT_CHARACTERS if kind.reads_top_lists else LONGEST + 1
    for completion in completions:
        for choice in completion.choices:
            text = readable_text(choice, completion, spec)
            counts[kind.read_text(text or "")] += 1
            values += kind.values_in(text or "")
            error = _ran_out(spec) if text is None else None
            replies.append(Reply((text or choice.answer)[:kept], (), completion.served.host, error))
    notes = [f"in some replies {reply.error}." for reply in replies if reply.error]
    if all(choice.cut_short for completion in completions for choice in completion.choices):
        return CellReading(failure(_ran_out(spec)), notes)
    status = Status.MEASURED if any(counts[:-1]) else Status.NEITHER
    return CellReading(Answer(status, (), tuple(counts), tuple(replies), tuple(values)), notes)


def readable_text(choice: Choice, completion: Completion, spec: RequestSpec) -> str | None:
    """None if it was cut off too soon. Half a value is another value, as half a label is not."""
    if choice.cut_short:
        return None
    if spec.question.answer_kind.reads_top_lists:
        return choice.answer
    line, line_end, _ = choice.answer.lstrip().partition("\n")
    if spec.question.form == "completion" and line_end:
        return line
    # Some servers give the same reason for every end.
    is_cut = choice.is_cut or completion.usage.output == spec.max_tokens * len(completion.choices)
    return None if is_cut and ends_mid_answer(choice.answer) else choice.answer.strip()


def failure(reason: str, text: str | None = None) -> Answer:
    return Answer(Status.FAILED, replies=(Reply(text, error=reason),))


def _ran_out(spec: RequestSpec) -> str:
    return (
        f"the allowance of {spec.max_tokens} tokens ran out before any answer. Raise --max-tokens"
    )
