"""The request that a method sends, and what it can cost. Nothing here sends or waits."""

from __future__ import annotations

import json
import math
import secrets
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Literal

from pydantic import TypeAdapter

from blind_earth.grid import Point
from blind_earth.models.hosted.prices import Price
from blind_earth.models.hosted.served import Served
from blind_earth.models.protocol import Quote
from blind_earth.places import MAX_PLACE_BYTES
from blind_earth.spec.method import Method, Pins
from blind_earth.spec.providers import Fields, Provider
from blind_earth.spec.question import PLACEHOLDER, Question

Mode = Literal["logprobs", "sample"]

ANSWER_TOKENS = 16
"""Room for formatting and a word, and the least that some services accept."""
THINKING_TOKENS = 4096
TOP_LOGPROBS = 20
TEMPLATE_TOKENS = 256
"""For a chat template and the service's own system prompt, until they are measured."""
CACHED_TOKENS = 1024
"""No shorter prompt is written to a provider's cache unasked."""
LONGEST_POINT = Point(-77.777777, -177.777777, "\0" * MAX_PLACE_BYTES)
"""In bytes, and also as JSON."""
USUAL_POINT = Point(41, -73, "Springfield, United States")
USUAL_ANSWER_TOKENS, USUAL_POSITION_TOKENS = 3, 14
_DETAILS = (
    *("n", "input_per_sample", "upstream_name", "listed_price", "measured"),
    *("asks_tier", "varied_field", "as_messages"),
)
ATTEMPTS = 4
"""For a request that fails in a way that may pass."""


@dataclass(frozen=True)
class Measured:
    """What the preflight's requests for one sample took."""

    seconds: float
    input: float | None = None
    output: float | None = None
    most_input: int | None = None
    most_output: int | None = None
    cost: float | None = None
    """As the replies reported it."""


@dataclass(frozen=True)
class RequestSpec:
    mode: Mode
    question: Question
    request: Fields
    """All but the model, the prompt and `n`."""
    n: int = 1
    """The most samples to ask of one request."""
    input_per_sample: bool = True
    """Whether the prompt is billed again for each of them."""
    upstream: str | None = None
    upstream_name: str | None = None
    """What replies call the upstream."""
    listed_price: Price | None = None
    measured: Measured | None = None
    served: Served = Served()
    asks_tier: bool | None = None
    """Whether the server takes `service_tier`. Without it, an account's dearer tier may apply."""
    varied_field: str | None = None
    """A field that differs in each request, to get past a cache of replies."""
    as_messages: bool | None = None
    """Whether it goes to Anthropic's Messages API."""

    @classmethod
    def from_pins(cls, pins: Pins) -> RequestSpec:
        given = {"request": pins.request or {}, "served": Served.from_pins(pins)}
        return _SPECS.validate_python({**dict(pins), **given, **pins.details})

    def to_pins(self, revision: str | None, notes: list[str]) -> Pins:
        details = {k: v for k, v in asdict(self).items() if k in _DETAILS and v is not None}
        return Pins(
            mode=self.mode,
            question=self.question,
            revision=revision,
            upstream=self.upstream,
            served_model=self.served.model,
            served_host=self.served.host,
            served_path=self.served.path,
            request=self.request,
            details=details,
            notes=tuple(dict.fromkeys(notes)),
        )

    def changed(self, without: tuple[str, ...] = (), /, **fields: Any) -> RequestSpec:
        kept = {name: value for name, value in self.request.items() if name not in without}
        return replace(self, request=kept | fields)

    @property
    def path(self) -> str:
        if self.as_messages:
            return "/messages"
        return "/completions" if self.question.form == "completion" else "/chat/completions"

    @property
    def length_field(self) -> str:
        return "max_tokens" if "max_tokens" in self.request else "max_completion_tokens"

    @property
    def max_tokens(self) -> int:
        return int(self.request[self.length_field])

    @property
    def top(self) -> int:
        return int(self.request.get("top_logprobs") or self.request.get("logprobs") or 0)

    def body(self, model: str, point: Point, n: int) -> Fields:
        body = {"model": model, **self.request}
        if self.question.form == "completion":
            body["prompt"] = self.question.completion(*point)
            if not self.question.answer_kind.reads_top_lists:
                # Or it would go on to other sites, at the user's cost.
                body.setdefault("stop", ["\n"])
        else:
            body["messages"] = self.question.messages(*point)
        if self.asks_tier:
            body["service_tier"] = "default"
        if self.varied_field:
            number = secrets.choice(range(1, 2**31))
            # The Messages API has no seed.
            is_users = self.request.keys() & {"user", "metadata"}
            name = "user" if self.as_messages and not is_users else self.varied_field
            body[name] = number if name == "seed" else str(number)
        # Some models refuse even n=1.
        return body | {"n": n} if n > 1 else body

    def worst(self, price: Price | None, n: int) -> float | None:
        """The most that one request for `n` samples can cost."""
        most_input, most_output = self._most_tokens
        fields = json.dumps(self.request)
        is_cached = most_input >= CACHED_TOKENS or '"cache_control":' in fields
        most_input, most_output = most_input * (n if self.input_per_sample else 1), most_output * n
        written = most_input * is_cached
        for_an_hour = written * ('"ttl": "1h"' in fields)
        listed = price.of(most_input, most_output, written, for_an_hour) if price else None
        seen = self.measured
        if not (seen and seen.cost is not None):
            return listed
        if price and (expected := price.of(*self.usual_tokens)):
            return (listed or 0) * max(1, seen.cost / expected)
        # With no price, this holds whichever way the reported cost divides between in and out.
        usual_input, usual_output = (seen.input or 1, seen.output or 1)
        return seen.cost * max(most_input / usual_input, most_output / usual_output)

    def quote(self, price: Price | None, samples: int) -> Quote:
        draws = samples if self.mode == "sample" else 1
        requests = math.ceil(draws / self.n)
        usual_input, usual_output = self.usual_tokens
        tokens = usual_input * (draws if self.input_per_sample else requests), usual_output * draws
        cost = price.of(*tokens) + price.request * (requests - 1) if price else None
        seen = self.measured
        if seen and seen.cost is not None:
            expected = price.of(usual_input, usual_output) if price else 0
            cost = seen.cost * (cost / expected if cost and expected else draws)
        worst = self.worst(price, min(draws, self.n))
        return Quote(self.mode, requests, cost, worst, seen.seconds if seen else None, ATTEMPTS)

    def reply_limit(self, n: int) -> int:
        """The most bytes that a reply may have: far more than its tokens and their lists need."""
        return min(2**22 + n * self.max_tokens * (self.top + 1) * 200, 2**26)

    def _prompt_bytes(self, point: Point) -> int:
        system = self.question.system if self.question.form != "completion" else None
        return len((self.question.text(*point) + (system or "")).encode())

    @cached_property
    def _most_tokens(self) -> tuple[int, int]:
        """No token is shorter than a byte, and only the site differs between prompts."""
        seen = self.measured
        if not (seen and seen.most_input and seen.most_output is not None):
            return self._prompt_bytes(LONGEST_POINT) + TEMPLATE_TOKENS, self.max_tokens
        fixed = PLACEHOLDER.sub("", self.question.prompt)
        site = len(self.question.render(*LONGEST_POINT).encode()) - len(fixed.encode())
        obeyed = seen.most_output <= self.max_tokens
        return seen.most_input + site, self.max_tokens if obeyed else 4 * seen.most_output

    @cached_property
    def usual_tokens(self) -> tuple[float, float]:
        seen = self.measured
        if seen and seen.input and seen.output is not None:
            return seen.input, seen.output
        if seen and seen.cost is None:
            # Replies that report no usage are counted at their worst.
            return self._most_tokens
        thinks = self.max_tokens > 8 * ANSWER_TOKENS
        answer = (
            USUAL_POSITION_TOKENS
            if self.question.answer_kind.position_bands
            else USUAL_ANSWER_TOKENS
        )
        output = self.max_tokens / 4 if thinks else min(answer, self.max_tokens)
        return self._prompt_bytes(USUAL_POINT) / 3.5 + 12, output


_SPECS = TypeAdapter(RequestSpec)


def first_spec(provider: Provider, method: Method, mode: Mode) -> RequestSpec:
    """What to try first, from the provider's table and the user's settings."""
    question = method.question.in_form(method.question.form or "chat")
    chat = question.form == "chat"
    own = method.request or {}
    thinks = method.reasoning_effort not in (None, "none")
    room = max(ANSWER_TOKENS, question.answer_kind.reply_tokens)
    limit = method.max_tokens or (THINKING_TOKENS if thinks else room)
    request: Fields = {provider.length if chat else "max_tokens": limit}
    request |= provider.sampler
    if mode == "logprobs":
        top = method.top_logprobs or min(TOP_LOGPROBS, provider.top_cap or TOP_LOGPROBS)
        counted = provider.counted_logprobs or not chat
        request |= {"logprobs": top} if counted else {"logprobs": True, "top_logprobs": top}
    if thinks:
        request |= provider.at_effort(str(method.reasoning_effort))
        if provider.messages:
            # Some of Claude's models do not think at any effort unless they are told to.
            request["thinking"] = {"type": "adaptive"}
    elif may_turn_thinking_off(method) and (provider.thinking_off_first or method.reasoning_effort):
        request |= provider.thinking_off[0]
    request = {name: value for name, value in (request | own).items() if value is not None}
    asks_tier = provider.account_tier and chat and "service_tier" not in own
    return RequestSpec(
        mode, question, request, asks_tier=asks_tier or None, as_messages=provider.messages or None
    )


def may_turn_thinking_off(method: Method) -> bool:
    """Whether thinking is ours to turn off: the user has not set it, and there is a chat."""
    own = method.request or {}
    switches = {"reasoning", "reasoning_effort", "thinking", "chat_template_kwargs", "extra_body"}
    chat = method.question.form != "completion"
    return chat and method.reasoning_effort in (None, "none") and not switches & own.keys()
