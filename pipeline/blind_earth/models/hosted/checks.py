"""Settings that would spoil a map, escape the budget or store a key, and slips in an address."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from blind_earth.errors import InputError
from blind_earth.spec.experiment import ModelSettings
from blind_earth.spec.keys import KEY_SHAPE, address, key_name
from blind_earth.spec.method import Method
from blind_earth.spec.providers import PROVIDERS, Fields

_RESERVED = {
    "model models route": "The model's id chooses the model",
    "messages prompt input suffix": "The question makes the prompt",
    "stream stream_options echo post_sampling_probs": "Replies could not be read with it",
    "n n_cmpl best_of": "Set `samples` instead",
    "logprobs top_logprobs n_probs": "Set `mode` or `top_logprobs` instead",
    "max_tokens max_completion_tokens max_output_tokens max_new_tokens n_predict": (
        "Set the model's `max_tokens` instead, which the budget takes into account"
    ),
    "tools functions plugins web_search_options search_parameters prediction audio": (
        "Its cost has no bound, and a map is of what the model knows unaided"
    ),
}
_SECRET_NAME = re.compile(
    r"api[-_]?key|authorization|secret|password|credential|headers|^(access_|auth_|api_)?token$|^key$",
    re.I,
)


def check_settings(settings: ModelSettings, method: Method) -> None:
    provider = PROVIDERS[settings.provider]
    address(settings)
    problem, kind = None, method.question.answer_kind
    if not kind.reads_top_lists and (settings.top_logprobs or settings.mode == "logprobs"):
        given = "--mode logprobs" if settings.mode == "logprobs" else "--top-logprobs"
        problem = f"a hosted model's {kind.noun} are read from samples. Leave out {given}."
    elif settings.top_logprobs and settings.mode == "sample":
        problem = "top_logprobs has no effect with mode: sample. Remove one of them."
    elif settings.top_logprobs == 1:
        problem = "a top_logprobs of 1 can never list both labels. Use 2 or more."
    elif provider.top_cap and (settings.top_logprobs or 0) > provider.top_cap:
        problem = (
            f"top_logprobs is {settings.top_logprobs}, and this provider lists at most "
            f"{provider.top_cap}. Lower it."
        )
    elif method.question.form == "completion" and not provider.completions:
        problem = (
            "this provider cannot continue a bare prompt, as the completion form needs. Use the "
            "chat form, or serve the model yourself and name it compatible:NAME."
        )
    elif (
        provider.messages
        and settings.reasoning_effort not in (None, "none")
        and provider.effort in (settings.request or {})
    ):
        problem = (
            f"`request.{provider.effort}` would replace reasoning_effort. Put `effort` in it, or "
            "remove it."
        )
    if (
        problem := problem
        or _tier_problem(settings)
        or _request_problem(settings, settings.request or {})
    ):
        raise InputError(f"{settings.id}: {problem}")


def _tier_problem(settings: ModelSettings) -> str | None:
    offered = PROVIDERS[settings.provider].cheaper_tiers(settings.model)
    if settings.tier in (None, "standard"):
        return None
    if settings.tier not in offered:
        instead = [f"Use --tier {one}, which also halves the price." for one in offered]
        fix = instead[0] if instead else "It has only the standard tier: leave out --tier."
        return f"Blind Earth has no {settings.tier} tier for this model. {fix}"
    if "service_tier" in (settings.request or {}):
        return "`tier` and `request.service_tier` both choose a tier. Remove one of them."
    return None


def _request_problem(settings: ModelSettings, request: Fields) -> str | None:
    if _holds_key(settings, request):
        return (
            "`request` seems to hold a key, and is stored in the ledger. Remove the key, and name "
            "its variable with api_key_env."
        )
    for names, reason in _RESERVED.items():
        if taken := sorted(request.keys() & names.split()):
            return f"`request` cannot set {taken[0]!r}. {reason}."
    if (seeds := sorted(request.keys() & {"seed", "random_seed"})) and settings.mode != "logprobs":
        return f"{seeds[0]!r} would make a cell's samples alike. Remove it, or set mode: logprobs."
    if request.get("service_tier") not in (None, "default", "flex") and not settings.price:
        return "service_tier changes what tokens cost. Give that tier's price with --price IN,OUT."
    try:
        json.dumps(request, allow_nan=False)
    except ValueError:
        return "`request` holds a number that is not finite, which JSON cannot carry. Change it."
    return None


def _holds_key(settings: ModelSettings, request: Fields) -> bool:
    names = [key_name(settings), *(provider.key for provider in PROVIDERS.values())]
    keys = [key for name in names if name and len(key := os.environ.get(name, "").strip()) >= 12]
    written = json.dumps(request)
    return (
        any(map(_SECRET_NAME.search, _names(request)))
        or bool(KEY_SHAPE.search(written))
        or any(key in written for key in keys)
    )


def _names(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    for inner in value if isinstance(value, list) else ():
        yield from _names(inner)


def address_hint(settings: ModelSettings) -> str:
    """A sentence to end the error of a server that has never answered, or nothing."""
    if not (given := settings.base_url):
        return ""
    url = urlsplit(given)
    is_azure = str(url.hostname).endswith(".azure.com") or "/openai/deployments/" in url.path
    if is_azure and url.path != "/openai/v1":
        return (
            f" For Azure, give --base-url {url.scheme}://{url.netloc}/openai/v1, and the "
            "deployment's name as the model's."
        )
    better = re.sub(r"((/chat)?/completions|/messages)$", "", given)
    if better == given and not re.search(r"/v\d", url.path):
        better += "/v1"
    return f" The address may be wrong: try --base-url {better}." if better != given else ""
