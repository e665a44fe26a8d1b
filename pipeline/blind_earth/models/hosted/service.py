"""What a provider adds to OpenAI's protocol. One with a catalogue of its own has a subclass."""

from dataclasses import dataclass
from typing import ClassVar

from blind_earth.errors import InputError
from blind_earth.experiment import ModelSettings
from blind_earth.method import Method, Pins
from blind_earth.models.hosted.checks import check_settings
from blind_earth.models.hosted.prices import FREE, Price, published_price
from blind_earth.models.hosted.request import Mode, RequestSpec, first_spec
from blind_earth.providers import PROVIDERS, Provider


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

    def price(self, spec: RequestSpec) -> Price | None:
        if given := self.settings.price:
            return Price(given[0] / 1e6, given[1] / 1e6)
        if not self.provider.prices:
            return FREE
        return spec.listed_price or published_price(self.provider.prices, self.settings.model)
