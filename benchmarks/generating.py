"""A model as plain transformers loads it."""

from functools import cache
from typing import Any

PLAIN, COPYING = "plain generate (the baseline)", "generate on a copied cache"


@cache
def plain(name: str) -> tuple[Any, Any]:
    """The network in float32, and a tokenizer that pads as `generate` needs."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from blind_earth.models.local.checkpoint import configure_libraries

    configure_libraries()
    repository = name.removeprefix("hf:")
    network = AutoModelForCausalLM.from_pretrained(repository, dtype="float32")
    tokenizer = AutoTokenizer.from_pretrained(repository, padding_side="left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return network.requires_grad_(False), tokenizer


def line_ends(tokenizer: Any) -> list[int]:
    """The tokens at which `generate` may stop."""
    return [tokenizer.eos_token_id, tokenizer.encode("\n")[-1]]
