"""What services list for free: OpenRouter's hosts of a model, and Ollama's digests."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from blind_earth.errors import ModelError
from blind_earth.models.hosted import loose
from blind_earth.models.hosted.prices import Price

LOOPBACK = ("all://localhost", "all://127.0.0.1", "all://[::1]")
"""Never reached through a proxy, which would see the key and miss the server."""
FRESH_SECONDS = 300
USUAL_PARAMETERS = frozenset({"temperature", "top_p", "logprobs"})

_lists: dict[str, tuple[float, list[Host] | None]] = {}


@dataclass(frozen=True)
class Host:
    """One deployment of a model behind OpenRouter."""

    tag: str
    name: str = ""
    price: Price | None = None
    parameters: frozenset[str] = USUAL_PARAMETERS
    """The request fields that it takes."""

    def is_called(self, upstream: str) -> bool:
        return upstream.lower() in (self.tag.lower(), self.tag.partition("/")[0], self.name.lower())


def _get(url: str, key: str | None = None) -> tuple[int, Any]:
    """The status and JSON of a page. The status is 0 if the server cannot be reached."""
    import httpx2

    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        with httpx2.Client(timeout=10, mounts=dict.fromkeys(LOOPBACK)) as client:
            response = client.get(url, headers=headers)
    except (httpx2.HTTPError, httpx2.InvalidURL):
        return 0, None
    try:
        return response.status_code, json.loads(response.content)
    except ValueError:
        return response.status_code, None


def hosts_of(url: str, model: str, fresh: bool = False) -> list[Host] | None:
    """A model's hosts, cheapest first: empty if it is not listed, None if the list is down."""
    page = f"{url}/models/{quote(model, safe='/:')}/endpoints"
    if fresh or page not in _lists or time.monotonic() - _lists[page][0] > FRESH_SECONDS:
        status, body = _get(page)
        listed = loose.fields(loose.fields(body).get("data")).get("endpoints")
        hosts: list[Host] | None = [] if status == 404 else None
        if status == 200 and isinstance(listed, list):
            hosts = [host for entry in listed if (host := _host(entry)).tag]
            hosts.sort(key=lambda h: (not h.price, h.price.of(50, 2) if h.price else 0, h.tag))
        _lists[page] = time.monotonic(), hosts
    return _lists[page][1]


def _host(entry: Any) -> Host:
    given = loose.fields(entry)
    pricing = loose.fields(given.get("pricing"))
    prompt, completion, request, reasoning = (
        loose.amount(pricing.get(name))
        for name in ("prompt", "completion", "request", "internal_reasoning")
    )
    price = None
    if prompt is not None and completion is not None:
        price = Price(prompt, max(completion, reasoning or 0), request or 0)
    name = loose.text(given.get("provider_name"))
    parameters = frozenset(map(loose.text, loose.items(given.get("supported_parameters"))))
    return Host(loose.text(given.get("tag")) or name, name, price, parameters or USUAL_PARAMETERS)


def ollama_digest(url: str, model: str, key: str | None) -> str:
    """What identifies the weights that an Ollama tag names today."""
    status, body = _get(f"{url.removesuffix('/v1')}/api/tags", key)
    listed = loose.fields(body).get("models")
    if status != 200 or not isinstance(listed, list):
        cause = f"gives no list of Ollama's models (HTTP {status})" if status else "does not answer"
        raise ModelError(
            f"ollama:{model}: {url} {cause}. Start it with `ollama serve`, or give its address "
            "with --base-url.",
            transient=status == 0 or status >= 500,
        )
    for entry in map(loose.fields, listed):
        name, digest = loose.text(entry.get("name")).lower(), loose.text(entry.get("digest"))
        if digest and name in (model.lower(), f"{model.lower()}:latest"):
            return digest
    raise ModelError(
        f"Ollama has no model {model!r}. Get it with `ollama pull {model}`.", gone=True
    )
