"""A model asked a question in one way: all that can change an answer."""

from __future__ import annotations

import re
from pathlib import PureWindowsPath
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, JsonValue

from blind_earth.spec.providers import PROVIDERS
from blind_earth.spec.question import WITHOUT_EFFECT, Question
from blind_earth.system.digests import digest

READING_RULE = 1
"""Part of every fingerprint, so raising it has all paid for again. See `ledger/rereading.py`."""
_MERGED = re.compile(r"(^|-)merged-[0-9a-f]{6}$")
_RELATIVE_PATH = re.compile(r"/.*/|\\|/.*\.(?:gguf|bin|safetensors|llamafile)$", re.I)
"""More than the OWNER/NAME of a published model."""
_DETAILS_WITHOUT_EFFECT = frozenset(
    {"n", "input_per_sample", "upstream_name", "listed_price", "measured"}
    | {"asks_tier", "varied_field", "as_messages", "control"}
)
_PUBLIC_FIELDS = frozenset(
    {"temperature", "top_p", "top_k", "min_p", "typical_p", "seed", "random_seed"}
    | {"repetition_penalty", "repeat_penalty", "frequency_penalty", "presence_penalty"}
    | {"max_tokens", "max_completion_tokens", "logprobs", "top_logprobs", "service_tier"}
    | {"reasoning", "reasoning_effort", "effort", "enabled", "exclude", "verbosity"}
    | {"output_config", "display"}
    | {"thinking", "type", "budget_tokens", "chat_template_kwargs", "enable_thinking"}
    | {"extra_body", "google", "thinking_config", "thinking_budget", "thinking_level"}
    | {"provider", "order", "ignore", "allow_fallbacks", "require_parameters", "quantizations"}
)
"""Of a request, at any depth: how a model samples and thinks, and on which of a router's hosts."""
PRIVATE = "(private)"


def _public(value: Any) -> Any:
    """A request's public fields, and one mark in place of all others, names and values."""
    if isinstance(value, list):
        return list(map(_public, value))
    if not isinstance(value, dict):
        return value
    kept = {name: _public(inner) for name, inner in value.items() if name in _PUBLIC_FIELDS}
    return kept if len(kept) == len(value) else kept | {"others": PRIVATE}


def without_folders(name: str) -> str:
    """A model's name, less its folders if it can only be a path."""
    return _last_part(name) if re.match(r"[/\\~.]|[A-Za-z]:[/\\]", name) else name


def _last_part(name: str) -> str:
    return PureWindowsPath(name).name or "model"


class Method(BaseModel):
    """What was asked for. Unset fields stay out of the fingerprint, so new ones orphan nothing."""

    model_config = ConfigDict(frozen=True)

    model: str
    """provider:name, with @revision if one was named. A folder is `hf:` and its last part."""
    question: Question = Question()
    folder: str | None = None
    """The digest of a model folder's files, which then identifies the model in place of a name."""
    weights: str | None = None
    """The digest that a server reports for the name, as Ollama does."""
    adapter: str | None = None
    """REPO[@REVISION], or the digest of an adapter folder's files."""
    dtype: str | None = None
    endpoint: str | None = None
    upstream: str | None = None
    mode: Literal["logprobs", "sample"] | None = None
    top_logprobs: int | None = None
    request: dict[str, JsonValue] | None = None
    reasoning_effort: str | None = None
    max_tokens: int | None = None
    edition: str | None = None
    reading: int = READING_RULE

    def asked(self) -> dict[str, Any]:
        """The fields that the fingerprint covers."""
        fields = self.model_dump(
            mode="json", exclude_none=True, exclude={"question": WITHOUT_EFFECT}
        )
        if self.folder:
            del fields["model"]
        return fields

    @property
    def fingerprint(self) -> str:
        return digest(self.asked())

    def pinned(self, pins: Pins) -> Method:
        """As one would write it to demand all that its first run settled by itself."""
        provider, _, name = self.model.partition(":")
        changes: dict[str, Any] = {"dtype": pins.dtype, "upstream": pins.upstream}
        changes["question"] = pins.question.model_copy(
            update=self.question.model_dump(include=WITHOUT_EFFECT)
        )
        # To demand logprobs would also change how they are read.
        changes["mode"] = "sample" if pins.mode == "sample" else self.mode
        if pins.revision and not (self.folder or pins.upstream or self.weights):
            is_local = provider in PROVIDERS and PROVIDERS[provider].runs == "local"
            name = f"{name.partition('@')[0]}@{pins.revision}" if is_local else pins.revision
        if self.adapter and (commit := pins.details.get("adapter_revision")):
            changes["adapter"] = f"{self.adapter.partition('@')[0]}@{commit}"
        return self.model_copy(update=changes | {"model": f"{provider}:{name}"})

    def repeated(self) -> Method:
        """For asking a point a second time, which the ledger keeps as a method of its own."""
        return self.model_copy(update={"edition": f"{self.edition} (asked again)"})

    def merged(self, pins: Pins) -> Method:
        """The edition for another atlas's answers to this method, which had other pins."""
        words = self.unmerged().edition, "merged", digest(pins.affecting_answers())[:6]
        return self.model_copy(update={"edition": "-".join(filter(None, words))})

    def unmerged(self) -> Method:
        return self.model_copy(update={"edition": _MERGED.sub("", self.edition or "") or None})

    @property
    def is_merged(self) -> bool:
        return bool(_MERGED.search(self.edition or ""))

    def shareable(self) -> Method:
        """For a map's tags and name: without an address, a file's path or a private field."""
        provider, _, name = self.model.partition(":")
        is_path = provider == "compatible" and _RELATIVE_PATH.search(name)
        public = {
            "model": f"{provider}:{_last_part(name) if is_path else without_folders(name)}",
            "endpoint": PRIVATE if self.endpoint else None,
            "request": _public(self.request),
        }
        return self.model_copy(update=public)

    @property
    def lineage(self) -> str:
        """What all editions share. New weights under an old tag are what editions watch for."""
        return self.model_copy(update={"edition": None, "weights": None}).fingerprint


class Pins(BaseModel):
    """What the first use of a method found out. Stored with it, and sent to every worker."""

    model_config = ConfigDict(frozen=True)

    mode: Literal["logprobs", "sample"]
    question: Question
    """With its form and examples settled."""
    revision: str | None = None
    dtype: str | None = None
    device: str | None = None
    """The kinds of device that have answered here, joined by commas. They change only rounding."""
    params: int | None = None
    """The model's size, if it could be counted."""
    upstream: str | None = None
    served_model: str | None = None
    """This and the next are what a hosted model's replies name, if they name any."""
    served_host: str | None = None
    served_path: str | None = None
    """The digest of the path by which they name the model's file."""
    request: dict[str, JsonValue] | None = None
    """A hosted model's frozen request, less the prompt."""
    details: dict[str, JsonValue] = {}
    """Whatever else this kind of model needs to ask in the same way again."""
    notes: tuple[str, ...] = ()
    """What a user should know: an adapted request, a slower path."""

    def shareable(self) -> Pins:
        """For a map's tags. A path could be guessed from its digest, so that goes too."""
        public = {"request": _public(self.request), "served_path": None}
        if not self.upstream:
            # Only a router's names for its hosts and their models are known to be public.
            names = {"served_model": self.served_model, "revision": self.revision}
            public |= {key: _last_part(name) for key, name in names.items() if name}
            public["served_host"] = None
        return self.model_copy(update=public)

    def affecting_answers(self) -> dict[str, Any]:
        fields = self.model_dump(
            mode="json", include={"mode", "dtype", "upstream", "request", "served_host"}
        )
        question = self.question.model_dump(mode="json", exclude_none=True, exclude=WITHOUT_EFFECT)
        details = {k: v for k, v in self.details.items() if k not in _DETAILS_WITHOUT_EFFECT}
        named = self.served_model or self.revision
        path = {"served_path": self.served_path} if self.served_path else {}
        return fields | details | path | {"question": question, "model": named}

    def conflicts(self, other: Pins | None) -> list[str]:
        """What keeps the answers of both out of one map. Who answered may be unknown in one."""
        if other is None:
            return []
        # A map's pins lack the private fields, which are the method's and so the same in both.
        ours, theirs = (
            one.affecting_answers() | {"request": _public(one.request)} for one in (self, other)
        )
        served = ("model", "served_host", "served_path")
        unknown = [key for key in served if not (ours.get(key) and theirs.get(key))]
        short, long = sorted((ours["model"] or "", theirs["model"] or ""), key=len)
        if short == _last_part(long):
            unknown.append("model")
        return [k for k in {**ours, **theirs} if ours.get(k) != theirs.get(k) and k not in unknown]
