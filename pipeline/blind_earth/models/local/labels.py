"""The reading rule: which tokens count for each label."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from blind_earth.answers.labels import fold
from blind_earth.errors import InputError
from blind_earth.models.local.prompts import Prompts, Tokens


@dataclass(frozen=True)
class Label:
    """Its probability is the sum over `first`, plus that of all of `word` in a row."""

    first: Tokens
    word: Tokens


def folded_vocabulary(tokenizer: Any) -> list[str]:
    """Tokens are decoded first: their stored names spell bytes, not letters."""
    singles = [[token] for token in range(len(tokenizer))]
    backend = getattr(tokenizer, "backend_tokenizer", None)
    texts = (
        backend.decode_batch(singles, skip_special_tokens=False)
        if backend
        else tokenizer.batch_decode(singles)
    )
    return [fold(text) for text in texts]


def find_labels(prompts: Prompts) -> list[Label]:
    vocabulary = folded_vocabulary(prompts.tokenizer)
    names = prompts.question.labels
    labels = []
    for name, other in (names, names[::-1]):
        own = prompts.continuation(name)
        if not own or prompts.tokenizer.unk_token_id in own:
            raise InputError(
                f"The model's tokenizer cannot write the label {name!r}. Choose another label."
            )
        word = fold(name)
        equal = {token for token, text in enumerate(vocabulary) if text == word}
        piece = vocabulary[own[0]]
        # A piece may also be a bare space, or end in the middle of a character's bytes.
        telling = len(piece) > 1 and word.startswith(piece) and not fold(other).startswith(piece)
        if telling or len(own) == 1 or own[0] in equal:
            labels.append(Label(sorted(equal | {own[0]}), []))
        else:
            labels.append(Label(sorted(equal), own))
    return labels
