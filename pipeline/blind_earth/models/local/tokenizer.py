"""A model's tokenizer, with the chat template and the start token that it was trained with."""

import json
from pathlib import Path
from typing import Any

WRONG_SPLITS = (
    "transformers warns that this tokenizer's pattern splits some text otherwise than Mistral's "
    "own. If the model has a tekken.json, draw a copy of its folder without tokenizer.json."
)
_MISTRAL_TEMPLATE = (
    "<s>{% for m in messages %}"
    "{% if m.role == 'system' %}[SYSTEM_PROMPT]{{ m.content }}[/SYSTEM_PROMPT]"
    "{% elif m.role == 'user' %}[INST]{{ m.content }}[/INST]"
    "{% else %}{{ m.content }}</s>{% endif %}{% endfor %}"
)


def load_tokenizer(folder: Path, model_folder: Path, trust_remote_code: bool) -> Any:
    """`folder` is the model's, or that of an adapter with a tokenizer of its own."""
    from transformers import AutoTokenizer

    if (folder / "tekken.json").is_file() and not (folder / "tokenizer.json").is_file():
        tokenizer = _from_tekken(folder / "tekken.json")
    else:
        # Mistral's own back end has no chat template.
        tokenizer = AutoTokenizer.from_pretrained(
            folder, trust_remote_code=trust_remote_code, mistral_format=False
        )
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise ValueError("it has no vocabulary")
    # A multimodal model keeps the template with its processor.
    for place in (folder, model_folder):
        for name in ("chat_template.json", "processor_config.json"):
            if not tokenizer.chat_template:
                tokenizer.chat_template = _settings(place / name).get("chat_template")
    return tokenizer


def _from_tekken(file: Path) -> Any:
    """Mistral's own file, which holds no template. Since its version 7 they are all alike."""
    from transformers.integrations.mistral import convert_tekken_tokenizer

    version = int(_settings(file)["config"]["version"].removeprefix("v"))
    needs_ours = version >= 7 and not any(file.parent.glob("chat_template.*"))
    return convert_tekken_tokenizer(str(file), _MISTRAL_TEMPLATE if needs_ours else None)


def splits_wrongly(tokenizer: Any) -> bool:
    """transformers leaves this mark when it warns, which a worker's log would hide."""
    backend = getattr(tokenizer, "backend_tokenizer", None)
    return getattr(backend, "fix_mistral_regex", None) is False


def lacks_start_token(tokenizer: Any, config: Any, folder: Path) -> bool:
    """Whether the model was trained with a start token that its tokenizer does not add."""
    wanted = (
        "gemma" in config.model_type
        or (folder / "tekken.json").is_file()
        # transformers drops this setting where there is a tokenizer.json.
        or _settings(folder / "tokenizer_config.json").get("add_bos_token")
    )
    start = tokenizer.bos_token_id
    return bool(wanted) and start is not None and start not in tokenizer("a")["input_ids"]


def _settings(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}
