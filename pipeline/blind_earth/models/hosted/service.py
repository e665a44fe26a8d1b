"""What a provider adds to OpenAI's protocol. One with a catalogue of its own has a subclass."""

from dataclasses import dataclass
from typing import ClassVar

from blind_earth.batches import DISCOUNT
from blind_earth.errors import InputError
from blind_earth.experiment import ModelSettings
from blind_earth.method import Method, Pins
from blind_earth.models.hosted.checks import check_settings
from blind_earth.models.hosted.prices import FREE, Price, published_price, tier_factor
from blind_earth.models.hosted.request import Mode, RequestSpec, first_spec
from blind_earth.models.hosted.served import Served, is_like, newcomer
from blind_earth.providers import PROVIDERS, Fields, Provider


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
        return ["logprobs", "sample"] if self.provider.logprobs else ["sample"]

    def expected_specs(self, method: Method) -> list[RequestSpec]:
        """For a quote before the preflight: the likely request of each mode."""
        return [first_spec(self.provider, method, mode) for mode in self.modes(method)]

    def trial_specs(self, method: Method) -> list[RequestSpec]:
        """For the preflight: every request that is worth trying, in order."""
        return self.expected_specs(method)

    def pinned_spec(self, pins: Pins) -> RequestSpec:
        """For a quote after the preflight."""
        return RequestSpec.from_pins(pins)

    def pin_upstream(self, spec: RequestSpec, upstream: str) -> RequestSpec:
        """The request, once a reply has named the host that served it."""
        return spec

    def confirm(self, method: Method, pins: Pins) -> None:
        """Without a catalogue, only the first request can tell that a model is gone."""

    def advise(self, pins: Pins) -> list[str]:
        name, served = self.settings.model, pins.served_model
        if not served or is_like(name, served):
            return []
        return [
            f"{self.settings.id}: the replies name the model {served!r}. If that is not the one "
            "that you mean, stop, mend the name or the server, and draw with --edition LABEL."
        ]

    def check_first_reply(self, spec: RequestSpec, reply: Served) -> None:
        """For pins that name nobody yet: raise ModelError if they still show a change."""
        name, host = self.settings.model, spec.upstream_name
        # A paid model that gave another name than its own would have had that pinned.
        if self.provider.paid and not spec.served.model and not is_like(name, reply.model or name):
            raise newcomer("model", name, str(reply.model))
        if host and not spec.served.host and not is_like(host, reply.host or host):
            raise newcomer("host", host, str(reply.host))

    def in_flex(self, spec: RequestSpec, body: Fields) -> Fields:
        """A request for the flex tier, which is no part of what is pinned."""
        return body | {"service_tier": "flex"}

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
        if given := self.settings.price:
            return Price(given[0] / 1e6, given[1] / 1e6)
        if not self.provider.prices:
            return FREE
        if spec.listed_price:
            return spec.listed_price
        asked, served = self.settings.model, spec.served.model or ""
        # A retired name may be redirected, and is then billed as the model that answers.
        redirected = served and not is_like(asked, served)
        price = published_price(self.provider.prices, served) if redirected else None
        return price or published_price(self.provider.prices, asked)
