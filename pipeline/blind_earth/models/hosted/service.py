"""What a provider adds to OpenAI's protocol. One with a catalogue of its own has a subclass."""

import asyncio
import json
import os
import shlex
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from typing import Any, ClassVar

from blind_earth.errors import InputError, ModelError
from blind_earth.models.hosted.checks import check_settings
from blind_earth.models.hosted.json_fields import as_dict, as_list, as_text
from blind_earth.models.hosted.prices import FREE, USUAL_WRITE, Price, published_price, tier_factor
from blind_earth.models.hosted.request import Mode, RequestSpec, first_spec
from blind_earth.models.hosted.served import Served, is_like, newcomer
from blind_earth.spec.batches import DISCOUNT
from blind_earth.spec.experiment import ModelSettings
from blind_earth.spec.keys import address, key_name, read_key
from blind_earth.spec.method import Method, Pins
from blind_earth.spec.providers import PROVIDERS, Fields, Provider

CATALOGUE_DEADLINE = 20.0
FRESH_SECONDS = 300
NOTICE = timedelta(days=366)
"""A model that is retired later than this is not warned of."""

_entries: dict[tuple[str, str], tuple[float, Fields]] = {}
_fetching = threading.Lock()


@dataclass(frozen=True)
class Service:
    settings: ModelSettings

    routes: ClassVar[bool] = False
    """Whether it passes requests on to one of several upstream hosts."""

    @property
    def provider(self) -> Provider:
        return PROVIDERS[self.settings.provider]

    def identify(self, method: Method) -> Method:
        if self.settings.upstream and not self.routes:
            raise InputError(
                f"{self.settings.id}: upstream chooses among OpenRouter's hosts, and has no "
                "effect here. Remove it."
            )
        check_settings(self.settings, method)
        return method

    def modes(self, method: Method) -> list[Mode]:
        """Those that may be chosen, the better first."""
        if method.mode:
            return [method.mode]
        has_lists = self.provider.logprobs and method.question.answer_kind.reads_top_lists
        return ["logprobs", "sample"] if has_lists else ["sample"]

    def expected_specs(self, method: Method) -> list[RequestSpec]:
        """For a quote before the preflight: the likely request of each mode."""
        return [first_spec(self.provider, method, mode) for mode in self.modes(method)]

    def trial_specs(self, method: Method) -> list[RequestSpec]:
        """For the preflight: every request that is worth trying, in order."""
        return self.expected_specs(method)

    def pinned_spec(self, pins: Pins) -> RequestSpec:
        """For a quote after the preflight."""
        return RequestSpec.from_pins(pins)

    def sent_spec(self, pins: Pins) -> RequestSpec:
        """For a tile."""
        return RequestSpec.from_pins(pins)

    def pin_upstream(self, spec: RequestSpec, upstream: str) -> RequestSpec:
        """The request, once a reply has named the host that served it."""
        return spec

    def confirm(self, method: Method, pins: Pins) -> None:
        """Without a catalogue, only the first request can tell that a model is gone."""

    def advise(self, pins: Pins) -> list[str]:
        advice = []
        given, price = self.settings.price, self.price(RequestSpec.from_pins(pins))
        if given and price and price.of(1e6, 1e6) > 1.001 * sum(given):
            advice.append("the known price counts, as it is above the one given.")
        if (day := self._last_day()) and day - datetime.now(UTC).date() < NOTICE:
            advice.append(f"it is retired on {day}. After that, its maps cannot be added to.")
        return [f"{self.settings.id}: {one}" for one in advice]

    def _last_day(self) -> date | None:
        field = self.provider.last_day
        try:
            return date.fromisoformat(as_text(field and self.entry().get(field))[:10])
        except ValueError:
            return None

    def entry(self) -> Fields:
        """What the provider's list says of the model, or last said. Empty if that is unknown."""
        page, model = f"{address(self.settings)}/models", self.settings.model
        # A router's list is public. Planning needs no key, and then goes without the others.
        has_key = os.environ.get(key_name(self.settings) or "", "").strip()
        if not (self.routes or has_key):
            return {}
        with _fetching:
            fetched, entry = _entries.get((page, model), (None, {}))
            if fetched is None or time.monotonic() - fetched > FRESH_SECONDS:
                _, body = get_json(page, None if self.routes else read_key(self.settings))
                listed = [as_dict(one) for one in as_list(as_dict(body).get("data"))]
                # A router lists only some variants, and takes a model's dated name too.
                names = model, model.partition(":")[0]
                found = (
                    one
                    for field in ("id", "canonical_slug")
                    for name in names
                    for one in listed
                    if one.get(field) == name
                )
                entry = next(found, entry)
                _entries[page, model] = time.monotonic(), entry
        return entry

    def are_one_model(self, one: str, other: str) -> bool:
        """Whether the provider says so of two names."""
        return False

    def renamed(self, served: Served, name: str | None) -> Served:
        """Under `name`, if that is another name of its model."""
        is_other = name and served.model and served.model != name
        is_same = is_other and self.are_one_model(str(name), str(served.model))
        return replace(served, model=name) if is_same else served

    def check_name(self, served: Served) -> None:
        """Raise ModelError if the answers would go under another model's name."""
        name = self.settings.served_model or self.settings.model
        if served.model and not (
            is_like(name, served.model) or self.are_one_model(name, served.model)
        ):
            raise ModelError(
                f"The replies name the model {served.model!r}, and not {name!r}. If that is the "
                f"one that you mean, add --served-model {shlex.quote(served.model)}, and the map "
                "gets that name. If not, mend the name or the server."
            )

    def check_first_reply(self, spec: RequestSpec, reply: Served) -> None:
        """For pins that name nobody yet: raise ModelError if it is not who was asked."""
        if not spec.served.model:
            self.check_name(reply)
        host = spec.upstream_name
        if host and not spec.served.host and not is_like(host, reply.host or host):
            raise newcomer("host", host, str(reply.host))

    def in_flex(self, spec: RequestSpec, body: Fields) -> Fields:
        """A request for the flex tier, which is no part of what is pinned."""
        return body | {"service_tier": "flex"}

    def cheaper_tiers(self, spec: RequestSpec) -> tuple[str, ...]:
        return self.provider.cheaper_tiers(self.settings.model)

    def discount(self, spec: RequestSpec) -> float:
        """What the chosen tier should cost, against `price`."""
        return DISCOUNT if self.settings.tier in ("flex", "batch") else 1.0

    def tier_factor(self, replied: str) -> float:
        """What the tier that replied costs, against `price`."""
        own = (self.settings.request or {}).get("service_tier")
        if not (own and self.settings.price):
            return tier_factor(replied)
        # The user's price is that of the user's tier, whichever the account makes of `auto`.
        return tier_factor(replied) / tier_factor(own) if replied and own != "auto" else 1.0

    def price(self, spec: RequestSpec) -> Price | None:
        """A given price never lowers a known one, so no shared file or slip can lift a budget."""
        known = self._known_price(spec)
        if not self.settings.price:
            return known
        given = Price.per_million(*self.settings.price)
        own = None if self.routes else (self.settings.request or {}).get("service_tier")
        if not known or known == FREE:
            return replace(given, write=USUAL_WRITE)
        return given.at_least(known.times(tier_factor(own)))

    def _known_price(self, spec: RequestSpec) -> Price | None:
        if not self.provider.prices:
            # Whoever asks for a key may well send a bill.
            return None if key_name(self.settings) else FREE
        if spec.listed_price:
            return spec.listed_price
        asked, served = self.settings.model, spec.served.model or ""
        # A retired name may be redirected, and is then billed as the model that answers.
        redirected = served and not is_like(asked, served)
        price = published_price(self.provider.prices, served) if redirected else None
        return price or published_price(self.provider.prices, asked)


def get_json(url: str, key: str | None = None) -> tuple[int, Any]:
    """The status and JSON of a free page, such as a list of models. 0 if no server answers."""
    # On a thread of its own, as a notebook's is running an event loop already.
    with ThreadPoolExecutor(1) as thread:
        status, content = thread.submit(asyncio.run, _get(url, key)).result()
    try:
        return status, json.loads(content)
    except (ValueError, RecursionError):
        return status, None


async def _get(url: str, key: str | None) -> tuple[int, bytes]:
    import httpx2

    from blind_earth.models.hosted.http_client import BoundedClient

    headers = {"Authorization": f"Bearer {key}"} if key else {}
    client = BoundedClient(url)
    try:
        async with client, asyncio.timeout(CATALOGUE_DEADLINE):
            response = await client.get(url, headers=headers)
    except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError):
        return 0, b""
    return response.status_code, response.content
