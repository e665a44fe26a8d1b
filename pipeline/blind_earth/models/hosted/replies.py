"""From the bytes of a reply to answers. Nothing here sends or waits."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from blind_earth.answers.kind import UnreadableError
from blind_earth.answers.records import Answer, Reply, Status
from blind_earth.keys import HIDDEN
from blind_earth.models.hosted.choices import Choice, read_choice
from blind_earth.models.hosted.faults import Fault, find_fault
from blind_earth.models.hosted.json_fields import as_text
from blind_earth.models.hosted.logprobs import read_logprobs
from blind_earth.models.hosted.prices import Usage, read_usage
from blind_earth.models.hosted.request import RequestSpec

KEPT_CHARACTERS = 200


@dataclass(frozen=True)
class Completion:
    """A reply that holds choices to read."""

    choices: list[Choice]
    usage: Usage
    upstream: str | None
    model: str
    seconds: float = 0.0


@dataclass(frozen=True)
class CellReading:
    answer: Answer
    notes: Sequence[str] = ()
    """What the user should know about how it was read."""
    unreadable: bool = False
    """The logprobs were missing or broken, which another request may mend."""


def read_response(
    status: int, headers: Mapping[str, str], raw: bytes, key: str | None
) -> Completion | Fault:
    if key and len(key) >= 12:
        raw = raw.replace(key.encode(), HIDDEN.encode())
    try:
        # A reply may end in the middle of a character.
        body = json.loads(raw.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        body = None
    usage = read_usage(body)
    if fault := find_fault(status, headers, raw, body, key):
        return replace(fault, usage=usage)
    body = body[0] if isinstance(body, list) else body
    upstream, model = (as_text(body.get(name))[:100] for name in ("provider", "model"))
    choices = [read_choice(choice) for choice in body["choices"]]
    return Completion(choices, usage, upstream or None, model)


def read_measured(completion: Completion, spec: RequestSpec) -> CellReading:
    """A cell's answer from one reply's logprobs."""
    choice = completion.choices[0]
    text = choice.answer[:KEPT_CHARACTERS]
    if choice.ran_out_unseen:
        return CellReading(failure(_ran_out(spec), text))
    try:
        reading = read_logprobs(choice, spec.question.answer_kind, spec.top)
    except UnreadableError as error:
        return CellReading(failure(str(error), text), unreadable=True)
    notes = []
    if reading.collided:
        notes.append(
            "the server lists two tokens under one key, so some probabilities are too "
            "low. Upgrade it, or lower --top-logprobs."
        )
    if reading.pieced:
        notes.append(
            f"the first token of {reading.pieced!r} does not identify it, so it is "
            "measured only where the model said it. --mode sample is fairer."
        )
    reply = Reply(text, reading.top, completion.upstream)
    return CellReading(Answer(reading.status, reading.logprobs, replies=(reply,)), notes)


def read_sampled(completions: Sequence[Completion], spec: RequestSpec) -> CellReading:
    """A cell's answer from all the choices of some replies."""
    kind = spec.question.answer_kind
    counts, replies = [0] * (len(kind.labels) + 1), []
    for completion in completions:
        for choice in completion.choices:
            counts[kind.read_text(choice.answer)] += 1
            error = _ran_out(spec) if choice.cut_short else None
            replies.append(Reply(choice.answer[:KEPT_CHARACTERS], (), completion.upstream, error))
    notes = [f"in some replies {reply.error}." for reply in replies if reply.error]
    if len(notes) == len(replies):
        return CellReading(failure(_ran_out(spec)), notes)
    status = Status.MEASURED if any(counts[:-1]) else Status.NEITHER
    return CellReading(Answer(status, counts=tuple(counts), replies=tuple(replies)), notes)


def failure(reason: str, text: str | None = None) -> Answer:
    return Answer(Status.FAILED, replies=(Reply(text, error=reason),))


def _ran_out(spec: RequestSpec) -> str:
    return (
        f"the allowance of {spec.max_tokens} tokens ran out before any answer. Raise --max-tokens"
    )
