"""A model behind an API."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass, replace
from importlib import import_module
from typing import TYPE_CHECKING

from blind_earth.errors import InputError, ModelError, nearest
from blind_earth.experiment import ModelSettings
from blind_earth.grid import Integers, Points
from blind_earth.keys import address, key_name, read_key
from blind_earth.method import Method, Pins
from blind_earth.models.hosted.catalogue import Host, hosts_of, ollama_digest
from blind_earth.models.hosted.checks import check_settings
from blind_earth.models.hosted.line import Line
from blind_earth.models.hosted.preflight import Preflight, batch_size, hosts_for, modes_for
from blind_earth.models.hosted.prices import FREE, Price, published_price
from blind_earth.models.hosted.recipe import Recipe, first_recipe
from blind_earth.models.hosted.tile import Tile
from blind_earth.models.protocol import Outcome, Quote, Terms
from blind_earth.providers import PROVIDERS, Provider

if TYPE_CHECKING:
    from blind_earth.models.hosted.connection import Runner

_CONNECTION = "blind_earth.models.hosted.connection"


@dataclass(frozen=True)
class HostedModel:
    """See `Model` for what each method promises."""

    settings: ModelSettings

    def identify(self, method: Method) -> Method:
        check_settings(self.settings, method)
        if self.settings.provider != "ollama":
            return method
        return method.model_copy(update={"weights": self._digest()})

    def quote(self, method: Method, pins: Pins | None, samples: int) -> list[Quote]:
        if pins:
            today = {host.tag: host.price for host in self._hosts() or ()}
            recipe = Recipe.thaw(pins).at_least_priced(today.get(pins.upstream or ""))
            return [recipe.quote(self._price(recipe), samples)]
        hosts = self._chosen(self._hosts() or [])
        quotes = []
        for mode in modes_for(self._provider, method):
            able = hosts_for(mode, hosts)
            if hosts and not able and not method.mode:
                continue
            recipe = first_recipe(self._provider, method, mode, next(iter(able or hosts), None))
            if mode == "sample" and self._provider.n:
                recipe = replace(recipe, n=batch_size(samples), input_per_sample=False)
            quotes.append(recipe.quote(self._price(recipe), samples))
        return quotes

    def key_names(self) -> list[str]:
        return [name] if (name := key_name(self.settings)) else []

    def check(self) -> None:
        read_key(self.settings)

    def room(self, method: Method, pins: Pins | None) -> None:
        # The SDK takes a second to import, during which the seat's share of the pace would idle.
        import_module(_CONNECTION)

    def preflight(self, method: Method, terms: Terms) -> Pins:
        from blind_earth.models.hosted.connection import run

        listed = self._hosts(fresh=True)
        if listed is None:
            raise ModelError(
                f"{self.settings.id}: OpenRouter's list of its hosts cannot be fetched, so none "
                "can be pinned. Check the connection, and run the same command again.",
                transient=True,
            )
        hosts = self._chosen(listed)

        async def work(runner: Runner) -> Pins:
            line = Line(runner, self.settings, terms)
            return await Preflight(line, method, self._price).run(hosts)

        return run(work)

    def confirm(self, method: Method, pins: Pins) -> None:
        if method.weights and self._digest() != method.weights:
            raise ModelError(
                f"{self.settings.id} has other weights here than when the run was planned. Run "
                "the same command again, with a --base-url that is one server for all workers."
            )
        # A host that was never listed is left to the first request, as is a list that is down.
        if not Recipe.thaw(pins).listed_price or (hosts := self._hosts(fresh=True)) is None:
            return
        if not hosts:
            raise ModelError(
                f"{self.settings.id} is no longer offered. Its answers are kept; take it out of "
                "the experiment.",
                gone=True,
            )
        if pins.upstream not in (tags := [host.tag for host in hosts]):
            raise ModelError(
                f"{self.settings.id} is pinned to {pins.upstream}, which no longer serves it, and "
                "one map cannot mix hosts. Draw a new edition with --edition LABEL, or set "
                f"`upstream` to one of: {', '.join(tags)}.",
                gone=True,
            )

    def ask(
        self, method: Method, pins: Pins, points: Points, draws: Integers, terms: Terms
    ) -> Outcome:
        from blind_earth.models.hosted.connection import run

        recipe = Recipe.thaw(pins)
        price = self._price(recipe)

        async def work(runner: Runner) -> Outcome:
            return await Tile(Line(runner, self.settings, terms), recipe, price, points).ask(draws)

        return run(work)

    def release(self) -> None:
        if connection := sys.modules.get(_CONNECTION):
            connection.close_if_idle()

    @property
    def _provider(self) -> Provider:
        return PROVIDERS[self.settings.provider]

    def _price(self, recipe: Recipe) -> Price | None:
        if given := self.settings.price:
            return Price(given[0] / 1e6, given[1] / 1e6)
        if not self._provider.prices:
            return FREE
        return recipe.listed_price or published_price(self._provider.prices, self.settings.model)

    def _hosts(self, fresh: bool = False) -> list[Host] | None:
        if self.settings.provider != "openrouter":
            return []
        return hosts_of(address(self.settings), self.settings.model, fresh)

    def _chosen(self, hosts: list[Host]) -> list[Host]:
        """The hosts that the user's choice leaves."""
        if not (wanted := self.settings.upstream):
            return hosts
        exact = [host for host in hosts if host.tag == wanted]
        if named := exact or [host for host in hosts if host.is_called(wanted)]:
            return named
        if not hosts:
            return [Host(wanted)]
        raise InputError(
            f"{self.settings.id} is not served by the upstream {wanted!r}. "
            f"{nearest(wanted, [host.tag for host in hosts])}"
        )

    def _digest(self) -> str:
        # Planning needs no key, but a server behind one may want it for its list too.
        held = any(os.environ.get(name) for name in self.key_names())
        key = read_key(self.settings) if held else None
        return ollama_digest(address(self.settings), self.settings.model, key)
