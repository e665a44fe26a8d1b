"""A handful of requests that find out how a model can be asked."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import cycle, islice
from statistics import fmean, median

from blind_earth.answers.reading import MOST_LOST, UnreadableError
from blind_earth.answers.records import Status
from blind_earth.errors import InputError, ModelError
from blind_earth.grid import Point
from blind_earth.models.hosted.checks import address_hint
from blind_earth.models.hosted.choices import Choice
from blind_earth.models.hosted.faults import Cause, Fault
from blind_earth.models.hosted.logprobs import MisspeltError, read_logprobs
from blind_earth.models.hosted.repair import Repair
from blind_earth.models.hosted.replies import (
    KEPT_CHARACTERS,
    Completion,
    read_measured,
    readable_text,
)
from blind_earth.models.hosted.request import Measured, RequestSpec
from blind_earth.models.hosted.served import Served
from blind_earth.models.hosted.transport import Transport
from blind_earth.spec.method import Method, Pins
from blind_earth.text import one_line

# Three coasts, where a model should doubt, between a desert and an ocean.
TRIAL_POINTS = (Point(41, -73), Point(23, 13), Point(-31, -141), Point(-5, 119), Point(61, 5))
SAMPLE_TRIALS = 3
SILENT_TRIALS = 10
"""Replies with no answer, after which a method is given up."""
MOST_N = 16


class UnfitError(Exception):
    """This mode does not work at this host, though another may."""

    def __init__(self, reason: str, fault: Fault | None = None) -> None:
        super().__init__(reason)
        self.fault = fault


def samples_per_request(samples: int) -> int:
    return min(max(samples, 2), MOST_N)


class Preflight:
    def __init__(self, transport: Transport, method: Method, places: Sequence[Point] = ()) -> None:
        self._transport, self._service, self._method = transport, transport.service, method
        self._settings, self._provider = self._service.settings, self._service.provider
        self._places = places or TRIAL_POINTS
        tried = self._places if method.question.names_places else TRIAL_POINTS
        self._trials = list(islice(cycle(tried), len(TRIAL_POINTS)))
        self._pins: Pins | None = None

    async def run(self, specs: list[RequestSpec]) -> Pins:
        await self._transport.run([self._search(specs)])
        if self._pins is None:
            raise self._cut_off()
        return self._pins

    async def _search(self, specs: list[RequestSpec]) -> None:
        notes: list[str] = []
        for mode in self._service.modes(self._method):
            unfit = UnfitError("no host offers them")
            outage = None
            for spec in (spec for spec in specs if spec.mode == mode):
                try:
                    self._pins = await self._try(spec, notes.copy())
                    return
                except UnfitError as error:
                    unfit = error
                    if error.fault and error.fault.cause in (Cause.PASSING, Cause.THROTTLED):
                        outage = error.fault
            # An outage must not freeze a method into a dearer mode for good.
            if outage:
                raise self._transport.error(outage)
            cause = "it refuses them" if unfit.fault else str(unfit)
            notes.append(f"logprobs cannot be used ({cause}), so answers are sampled.")
        if unfit.fault and unfit.fault.cause is Cause.GONE:
            raise self._transport.error(unfit.fault, first=True)
        name = self._settings.id
        if mode == "logprobs":
            raise InputError(f"{name} gives no usable logprobs: {unfit}. Use --mode sample.")
        hint = address_hint(self._settings)
        raise InputError(f"{name}: {unfit}. Check the model's settings against that.{hint}")

    async def _try(self, first: RequestSpec, notes: list[str]) -> Pins:
        repair, replies = await self._send_trials(first)
        served = reduce(Served.joined, (reply.served for reply in replies))
        spec, mode = replace(repair.spec, served=served), first.mode
        notes += repair.notes
        if any(map(_thinks, replies)):
            if mode == "logprobs" and not self._method.mode:
                raise UnfitError("it thinks first, and is then always sure")
            notes.append(f"it thinks before it answers, within {spec.max_tokens} tokens a reply.")
        if mode == "logprobs":
            self._judge(spec, replies)
            if spec.top < first.top:
                notes.append(f"it lists at most {spec.top} tokens.")
        await self._check_answers(spec, replies)
        if any(_overran(spec, reply) for reply in replies):
            notes.append("it exceeds its token limit, so a reply may cost more than is set aside.")
        spec = replace(spec, measured=_measure(replies))
        if mode == "sample":
            if self._provider.n is not False:
                spec = await self._try_n(spec)
            spec = await self._get_past_cache(spec, replies)
        is_version = self._provider.paid and served.model != self._settings.model
        return spec.to_pins(served.model if is_version else None, notes)

    async def _send_trials(self, first: RequestSpec) -> tuple[Repair, list[Completion]]:
        """Repair the request until it has been answered, unchanged, at each trial point."""
        repair, mode = Repair(self._provider, self._method, first), first.mode
        replies: list[Completion] = []
        refusals = [Cause.REFUSED]
        while len(replies) < (len(TRIAL_POINTS) if mode == "logprobs" else SAMPLE_TRIALS):
            reply = await self._send(repair.spec, self._trials[len(replies)], 1)
            if isinstance(reply, Fault):
                if not (reply.cause in refusals and repair.after_refusal(reply.detail)):
                    raise self._failure(reply)
                replies = []
                continue
            self._service.check_name(reply.served)
            # A router says that it has no such model when it has none that takes a new field.
            refusals = [Cause.REFUSED, Cause.GONE]
            if self._repair_after(reply, repair):
                replies = []
                continue
            replies.append(reply)
            self._check_token_limit(repair.spec, replies)
            bare = sum(not reply.choices[0].logprobs for reply in replies)
            if mode == "logprobs" and (bare > 1 or (_thinks(reply) and not self._method.mode)):
                break
        return repair, replies

    def _repair_after(self, reply: Completion, repair: Repair) -> bool:
        if reply.served.host:
            before = repair.spec
            repair.spec = self._service.pin_upstream(before, reply.served.host)
            if repair.spec is not before:
                return True
        if _thinks(reply):
            return repair.turn_thinking_off()
        if (
            reply.choices[0].ran_out
            and not _says_answer(repair.spec, reply)
            and repair.try_against_musing()
        ):
            # A chat template may open the thinking itself, so that no tag shows it.
            return True
        return _overran(repair.spec, reply) and repair.swap_length_field()

    async def _check_answers(self, spec: RequestSpec, replies: list[Completion]) -> None:
        """Stop before a map is paid for, unless some reply can be read."""
        replies, places = replies.copy(), cycle(self._places)
        while not any(self._holds_answer(spec, reply) for reply in replies):
            if len(replies) >= SILENT_TRIALS:
                raise self._no_answer(spec, replies[-1].choices[0])
            reply = await self._send(spec, next(places), 1)
            if isinstance(reply, Fault):
                raise self._failure(reply)
            replies.append(reply)

    def _holds_answer(self, spec: RequestSpec, reply: Completion) -> bool:
        if (is_said := _says_answer(spec, reply)) or spec.mode == "sample":
            return is_said
        status = read_measured([reply], spec, self._method.mode).answer.status
        return status in (Status.MEASURED, Status.BOUNDED)

    def _no_answer(self, spec: RequestSpec, last: Choice) -> InputError:
        said = one_line(last.answer or last.thinking)[:KEPT_CHARACTERS]
        more = ", or raise --max-tokens, which cut it short" * last.ran_out
        kind = spec.question.answer_kind
        return InputError(
            f"{self._settings.id} gave none of {SILENT_TRIALS} trial replies a plain "
            f"{kind.wanted_reply} (one of {kind.description}), so its map would be empty. The last "
            f"reply was {repr(said) if said else 'empty'}. Have the prompt ask for just a "
            f"{kind.wanted_reply}{more}."
        )

    async def _get_past_cache(self, spec: RequestSpec, replies: list[Completion]) -> RequestSpec:
        """A cache would answer a cell's requests with copies, and need not show it. So they differ.

        One that overlooks the field which differs is found only if its copies keep their id.
        """
        ids_differ = len({reply.id for reply in replies}) == len(replies)
        # A server might give one seed to all the samples of a request.
        fields = ("seed", "user") if spec.n == 1 else ("user", "seed")
        for field in (*(name for name in fields if name not in spec.request), None):
            varied = replace(spec, varied_field=field)
            again = await self._send(varied, self._trials[0], 1)
            if isinstance(again, Completion):
                if again.id != replies[0].id or not ids_differ:
                    return varied
            elif not (field and again.cause in (Cause.REFUSED, Cause.GONE)):
                raise self._transport.error(again)
        raise InputError(
            f"{self._settings.id} answers a repeated request with a copy of its first reply, so a "
            "cell's samples would all be one. Turn off the cache of the server or its gateway."
        )

    async def _try_n(self, spec: RequestSpec) -> RequestSpec:
        single = spec.measured.most_input if spec.measured else None
        for n in dict.fromkeys((samples_per_request(self._settings.samples), 2)):
            reply = await self._send(spec, self._trials[0], n)
            if isinstance(reply, Completion):
                once = bool(single and reply.usage.input and reply.usage.input < 1.5 * single)
                got = min(len(reply.choices), n)
                return replace(spec, n=got, input_per_sample=got == 1 or not once)
            if reply.cause not in (Cause.REFUSED, Cause.PASSING):
                raise self._transport.error(reply)
        return spec

    async def _send(self, spec: RequestSpec, point: Point, n: int) -> Completion | Fault:
        reply = await self._transport.send(spec, point, n, self._transport.rate_limit.ticket())
        if reply is None:
            raise self._cut_off()
        return reply

    def _judge(self, spec: RequestSpec, replies: list[Completion]) -> None:
        kind, readings, problems = spec.question.answer_kind, [], []
        for choice in (reply.choices[0] for reply in replies):
            try:
                readings.append(read_logprobs(choice, kind, spec.top, self._method.mode))
            except MisspeltError as error:
                raise UnfitError(str(error)) from None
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
        if any(reading.collided for reading in readings) and not self._method.mode:
            raise UnfitError("the server lists two tokens under one key, and loses one")
        lost = fmean(sum(reading.lost.values()) for reading in readings)
        if lost > MOST_LOST and not self._method.mode:
            raise UnfitError(
                f"{lost:.0%} of the probability is in tokens that begin several labels"
            )

    def _check_token_limit(self, spec: RequestSpec, replies: list[Completion]) -> None:
        """Stop if the model keeps using up its tokens before it answers."""
        if sum(reply.choices[0].ran_out_unseen for reply in replies) > 1:
            more = max(2048, 4 * spec.max_tokens)
            raise InputError(
                f"{self._settings.id} used up its {spec.max_tokens} tokens before it answered, "
                f"and its thinking is not off. Give it an allowance, such as --max-tokens {more}. "
                "Thinking is billed as output."
            )

    def _failure(self, fault: Fault) -> Exception:
        of_one_host = fault.cause in (Cause.GONE, Cause.PASSING, Cause.THROTTLED)
        if fault.cause is Cause.REFUSED or (self._service.routes and of_one_host):
            return UnfitError(str(fault), fault)
        return self._transport.error(fault, first=True)

    def _cut_off(self) -> ModelError:
        if self._transport.context.signal.stopped:
            return ModelError("The preflight was stopped. Run the same command again.")
        fault = self._transport.last_fault
        troubled = fault is not None and fault.cause in (Cause.THROTTLED, Cause.PASSING)
        after = f", after {fault}" if troubled else ""
        return ModelError(
            f"The preflight used up what the limits allow it{after}. Run the same "
            "command again, with a higher --budget or --max-requests if either is nearly spent.",
            transient=troubled,
        )


def _thinks(reply: Completion) -> bool:
    choice = reply.choices[0]
    return bool(choice.thinking or choice.ran_out_unseen or reply.usage.thinking > 4)


def _says_answer(spec: RequestSpec, reply: Completion) -> bool:
    kind = spec.question.answer_kind
    return kind.read_text(readable_text(reply.choices[0], reply, spec) or "") < kind.width


def _overran(spec: RequestSpec, reply: Completion) -> bool:
    return (reply.usage.output or 0) > spec.max_tokens + 1


def _measure(replies: list[Completion]) -> Measured:
    usages = [reply.usage for reply in replies]
    costs = [usage.cost for usage in usages if usage.cost is not None]
    inputs = [usage.input for usage in usages if usage.input is not None]
    outputs = [usage.output for usage in usages if usage.output is not None]
    seconds = round(median(reply.seconds for reply in replies), 4)
    cost = fmean(costs) if costs else None
    if not inputs:
        return Measured(seconds, cost=cost)
    return Measured(seconds, fmean(inputs), fmean(outputs), max(inputs), max(outputs), cost)
