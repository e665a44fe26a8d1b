"""A handful of requests that find out how a model can be asked."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from statistics import fmean, median

from blind_earth.answers.records import Status
from blind_earth.errors import InputError, ModelError
from blind_earth.method import Method, Pins
from blind_earth.models.hosted.adapting import Adapter
from blind_earth.models.hosted.catalogue import Host
from blind_earth.models.hosted.faults import Fault, Kind
from blind_earth.models.hosted.line import Line, Received
from blind_earth.models.hosted.logprobs import Reading, UnreadableError, read_logprobs
from blind_earth.models.hosted.prices import Price
from blind_earth.models.hosted.recipe import Measured, Mode, Recipe, first_recipe
from blind_earth.models.hosted.samples import NEITHER, read_choice, read_label
from blind_earth.providers import PROVIDERS, Provider

# Three coasts, where a model should doubt, between a desert and an ocean.
PROBES = ((41.0, -73.0), (23.0, 13.0), (-31.0, -141.0), (-5.0, 119.0), (61.0, 5.0))
SAMPLE_PROBES = 3
MOST_HOSTS = 4
MOST_N = 16


class UnfitError(Exception):
    """This mode does not work at this host, though another may."""

    def __init__(self, reason: str, fault: Fault | None = None) -> None:
        super().__init__(reason)
        self.fault = fault


def modes_for(provider: Provider, method: Method) -> list[Mode]:
    if method.mode:
        return [method.mode]
    return ["logprobs", "sample"] if provider.logprobs else ["sample"]


def hosts_for(mode: Mode, hosts: list[Host]) -> list[Host]:
    """The hosts worth trying, in the order given."""
    return [h for h in hosts if mode == "sample" or "logprobs" in h.parameters][:MOST_HOSTS]


def batch_size(samples: int) -> int:
    return min(max(samples, 2), MOST_N)


class Preflight:
    def __init__(
        self, line: Line, method: Method, price_of: Callable[[Recipe], Price | None]
    ) -> None:
        self._line, self._method, self._price_of = line, method, price_of
        self._id = line.settings.id
        self._provider = PROVIDERS[line.settings.provider]
        self._routed = line.settings.provider == "openrouter"
        self._pins: Pins | None = None

    async def run(self, hosts: list[Host]) -> Pins:
        await self._line.run([self._search(hosts)])
        if self._pins is None:
            raise self._cut_off()
        return self._pins

    async def _search(self, hosts: list[Host]) -> None:
        notes: list[str] = []
        for mode in modes_for(self._provider, self._method):
            unfit = UnfitError("no host offers them")
            outage = None
            candidates: list[Host | None] = [*hosts_for(mode, hosts)] if hosts else [None]
            for host in candidates:
                try:
                    self._pins = await self._try(mode, host, notes.copy())
                    return
                except UnfitError as error:
                    unfit = error
                    if error.fault and error.fault.kind in (Kind.PASSING, Kind.THROTTLED):
                        outage = error.fault
            # An outage must not freeze a method into a dearer mode for good.
            if outage:
                raise self._line.error(outage)
            cause = "it refuses them" if unfit.fault else str(unfit)
            notes.append(f"logprobs cannot be used ({cause}), so answers are sampled.")
        if unfit.fault and unfit.fault.kind is Kind.GONE:
            raise self._line.error(unfit.fault)
        if mode == "logprobs":
            raise InputError(f"{self._id} gives no usable logprobs: {unfit}. Use --mode sample.")
        raise InputError(f"{self._id}: {unfit}. Check the model's settings against that.")

    async def _try(self, mode: Mode, host: Host | None, notes: list[str]) -> Pins:
        adapter, replies = await self._probe(mode, host)
        recipe = adapter.recipe
        notes += adapter.notes
        said = [read_choice(reply.choices[0]) for reply in replies]
        if any(map(_thinks, replies)):
            if mode == "logprobs" and not self._method.mode:
                raise UnfitError("it thinks first, and is then always sure")
            notes.append(f"it thinks before it answers, within {recipe.max_tokens} tokens a reply.")
        if mode == "logprobs":
            readings = self._judge(recipe, replies)
            silent = all(reading.status == Status.NEITHER for reading in readings)
            if recipe.top < first_recipe(self._provider, self._method, mode).top:
                notes.append(f"it lists at most {recipe.top} tokens.")
        else:
            silent = all(read_label(s.answer, recipe.question.labels) == NEITHER for s in said)
        if silent:
            notes.append("no trial reply began with a label, so many cells may stay empty.")
        if any(_overran(recipe, reply) for reply in replies):
            notes.append("it exceeds its token limit, so a reply may cost more than is set aside.")
        recipe = replace(recipe, measured=_measure(replies))
        if mode == "sample" and self._provider.n is not False:
            recipe = await self._probe_n(recipe)
        # A server of the user's own may give a file's path as the model's name.
        served = replies[-1].model if self._provider.paid else ""
        return recipe.freeze(
            served if served not in ("", self._line.settings.model) else None, notes
        )

    async def _probe(self, mode: Mode, host: Host | None) -> tuple[Adapter, list[Received]]:
        """Adapt the request until it has been answered, unchanged, at each probe."""
        adapter = Adapter(self._provider, self._method, mode, host)
        replies: list[Received] = []
        refusals = [Kind.REFUSED]
        while len(replies) < (len(PROBES) if mode == "logprobs" else SAMPLE_PROBES):
            reply = await self._send(adapter.recipe, PROBES[len(replies)], 1)
            if isinstance(reply, Fault):
                if not (reply.kind in refusals and adapter.after_refusal(reply.detail)):
                    raise self._failure(reply)
                replies = []
                continue
            # A router says that it has no such model when it has none that takes a new field.
            refusals = [Kind.REFUSED, Kind.GONE]
            if self._adapt_to(reply, adapter):
                replies = []
                continue
            replies.append(reply)
            self._check_room(adapter.recipe, replies)
            bare = sum(not reply.choices[0].get("logprobs") for reply in replies)
            if mode == "logprobs" and (bare > 1 or (_thinks(reply) and not self._method.mode)):
                break
        return adapter, replies

    def _adapt_to(self, reply: Received, adapter: Adapter) -> bool:
        if self._routed and reply.upstream and not adapter.recipe.upstream:
            adapter.recipe = adapter.recipe.pinned_to(Host(reply.upstream, reply.upstream))
            return True
        if _thinks(reply):
            return adapter.silence()
        return _overran(adapter.recipe, reply) and adapter.swap_length_field()

    async def _probe_n(self, recipe: Recipe) -> Recipe:
        single = recipe.measured.most_input if recipe.measured else None
        for n in dict.fromkeys((batch_size(self._line.settings.samples), 2)):
            reply = await self._send(recipe, PROBES[0], n)
            if isinstance(reply, Received):
                once = bool(single and reply.usage.input and reply.usage.input < 1.5 * single)
                got = min(len(reply.choices), n)
                return replace(recipe, n=got, input_per_sample=got == 1 or not once)
            if reply.kind not in (Kind.REFUSED, Kind.PASSING):
                raise self._line.error(reply)
        return recipe

    async def _send(self, recipe: Recipe, point: tuple[float, float], n: int) -> Received | Fault:
        line = self._line
        reply = await line.send(recipe, self._price_of(recipe), point, n, line.pace.ticket())
        if reply is None:
            raise self._cut_off()
        return reply

    def _judge(self, recipe: Recipe, replies: list[Received]) -> list[Reading]:
        readings, problems = [], []
        for choice in (reply.choices[0] for reply in replies):
            try:
                labels = recipe.question.labels
                readings.append(read_logprobs(choice, read_choice(choice), labels, recipe.top))
            except UnreadableError as error:
                problems.append(str(error))
        if len(problems) > 1:
            raise UnfitError(problems[-1])
        if all(len(reading.top) < 2 and reading.top[0][1] == 0 for reading in readings):
            raise UnfitError("every reply claims certainty and lists no alternative")
        if all(len(reading.top) < 2 for reading in readings):
            raise UnfitError("no reply lists an alternative")
        pieced = next((reading.pieced for reading in readings if reading.pieced), None)
        if pieced and not self._method.mode:
            raise UnfitError(f"the first token of {pieced!r} does not identify it")
        return readings

    def _check_room(self, recipe: Recipe, replies: list[Received]) -> None:
        """Stop if the model keeps using up its tokens before it answers."""
        said = [(read_choice(reply.choices[0]), reply.choices[0]) for reply in replies]
        empty = sum(s.cut_short and bool(s.thinking or not c.get("logprobs")) for s, c in said)
        if empty > 1:
            more = max(2048, 4 * recipe.max_tokens)
            raise InputError(
                f"{self._id} used up its {recipe.max_tokens} tokens before it answered, and its "
                f"thinking is not off. Give it an allowance, such as --max-tokens {more}. "
                "Thinking is billed as output."
            )

    def _failure(self, fault: Fault) -> Exception:
        of_one_host = fault.kind in (Kind.GONE, Kind.PASSING, Kind.THROTTLED)
        if fault.kind is Kind.REFUSED or (self._routed and of_one_host):
            return UnfitError(str(fault), fault)
        return self._line.error(fault)

    def _cut_off(self) -> ModelError:
        if self._line.terms.signal.stopped:
            return ModelError("The preflight was stopped. Run the same command again.")
        fault = self._line.last_fault
        troubled = fault is not None and fault.kind in (Kind.THROTTLED, Kind.PASSING)
        after = f", after {fault}" if troubled else ""
        return ModelError(
            f"The preflight used up what the limits allow it{after}. Run the same "
            "command again, with a higher --budget or --max-requests if either is nearly spent.",
            transient=troubled,
        )


def _thinks(reply: Received) -> bool:
    choice = reply.choices[0]
    said = read_choice(choice)
    unseen = said.cut_short and not choice.get("logprobs")
    return bool(said.thinking or unseen or reply.usage.thinking > 4)


def _overran(recipe: Recipe, reply: Received) -> bool:
    return (reply.usage.output or 0) > recipe.max_tokens + 1


def _measure(replies: list[Received]) -> Measured:
    usages = [reply.usage for reply in replies]
    costs = [usage.cost for usage in usages if usage.cost is not None]
    inputs = [usage.input for usage in usages if usage.input is not None]
    outputs = [usage.output for usage in usages if usage.output is not None]
    seconds = round(median(reply.seconds for reply in replies), 4)
    measured = Measured(seconds, cost=fmean(costs) if costs else None)
    if not inputs:
        return measured
    return replace(
        measured,
        input=fmean(inputs),
        output=fmean(outputs),
        most_input=max(inputs),
        most_output=max(outputs),
    )
