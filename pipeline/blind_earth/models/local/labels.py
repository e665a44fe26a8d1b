"""Which of a tokenizer's tokens count for each label."""

from typing import Any

from blind_earth.answers.kind import LabelTokens
from blind_earth.errors import InputError
from blind_earth.models.local.prompts import Prompts


def find_labels(prompts: Prompts) -> list[LabelTokens]:
    kind = prompts.question.answer_kind
    spellings = [prompts.continuation(label) for label in kind.labels]
    for label, tokens in zip(kind.labels, spellings, strict=True):
        if not tokens or prompts.tokenizer.unk_token_id in tokens:
            raise InputError(
                f"The model's tokenizer cannot write the label {label!r}. Choose another label."
            )
    return kind.label_tokens(_vocabulary(prompts.tokenizer), spellings)


def _vocabulary(tokenizer: Any) -> list[str]:
    """Tokens are decoded first: their stored names spell bytes, not letters."""
    singles = [[token] for token in range(len(tokenizer))]
    if backend := getattr(tokenizer, "backend_tokenizer", None):
        return list(backend.decode_batch(singles, skip_special_tokens=False))
    return list(tokenizer.batch_decode(singles))
