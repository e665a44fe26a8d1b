"""How the providers differ. These are starting points: the preflight finds what a model does."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Fields = dict[str, Any]
"""Part of a request's or a reply's JSON."""

_NO_EFFORT: Fields = {"reasoning_effort": "none"}
_DISABLED: Fields = {"thinking": {"type": "disabled"}}
_TEMPLATE: Fields = {"chat_template_kwargs": {"enable_thinking": False, "thinking": False}}
_PLAIN: Fields = {"temperature": 1, "top_p": 1}
_UNFILTERED: Fields = {**_PLAIN, "top_k": 0, "min_p": 0, "repetition_penalty": 1}


@dataclass(frozen=True)
class Provider:
    url: str | None
    key: str | None = None
    """The variable that holds its key."""
    prices: str | None = None
    """Its name in genai-prices. None for a server of the user's own, which is free."""
    logprobs: bool = True
    """False where no model gives them, so that they are tried only on demand."""
    top_cap: int | None = 20
    counted_logprobs: bool = False
    """Chat takes `logprobs: N`, not `logprobs: true` with `top_logprobs: N`."""
    n: bool | None = None
    """Whether one request can give several samples. None: it depends on the model."""
    length: str = "max_tokens"
    sampler: Fields = field(default_factory=_PLAIN.copy)
    """The fields that make a sample follow the model's own probabilities."""
    quiet: tuple[Fields, ...] = (_NO_EFFORT,)
    """Ways to turn thinking off, in the order to try them."""
    quiet_first: bool = False
    """Send the first of them before any thinking is seen."""
    completions: bool = False
    """Whether /completions takes a bare prompt."""
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def paid(self) -> bool:
        return self.prices is not None


PROVIDERS = {
    "openai": Provider(
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
        "openai",
        length="max_completion_tokens",
        sampler={"temperature": 1},
        quiet_first=True,
        completions=True,
    ),
    "openrouter": Provider(
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        "openrouter",
        n=False,
        sampler=_UNFILTERED,
        quiet=({"reasoning": {"effort": "none"}},),
        # A preset can turn on a cache, which would make all samples of a cell the same.
        headers={"X-OpenRouter-Cache": "false"},
    ),
    "anthropic": Provider(
        "https://api.anthropic.com/v1",
        "ANTHROPIC_API_KEY",
        "anthropic",
        logprobs=False,
        n=False,
        sampler={},
        quiet=(_DISABLED,),
    ),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        "google",
        logprobs=False,
        quiet_first=True,
    ),
    "xai": Provider("https://api.x.ai/v1", "XAI_API_KEY", "x-ai", top_cap=8),
    "deepseek": Provider(
        "https://api.deepseek.com",
        "DEEPSEEK_API_KEY",
        "deepseek",
        n=False,
        quiet=(_DISABLED,),
        quiet_first=True,
    ),
    "mistral": Provider(
        "https://api.mistral.ai/v1", "MISTRAL_API_KEY", "mistral", logprobs=False, n=True
    ),
    "together": Provider(
        "https://api.together.ai/v1",
        "TOGETHER_API_KEY",
        "together",
        counted_logprobs=True,
        n=True,
        sampler=_UNFILTERED,
        quiet=({"reasoning": {"enabled": False}}, _TEMPLATE),
        completions=True,
    ),
    "ollama": Provider("http://localhost:11434/v1", n=False, quiet_first=True, completions=True),
    "compatible": Provider(
        None,
        top_cap=None,
        sampler={**_UNFILTERED, "repeat_penalty": 1},
        quiet=(_TEMPLATE, _NO_EFFORT, _DISABLED),
        completions=True,
    ),
}
