"""Keys: where they are read, where they may go, and how they are kept out of all else."""

import os
import re
from urllib.parse import urlsplit

from blind_earth.errors import InputError
from blind_earth.experiment import ModelSettings
from blind_earth.providers import PROVIDERS

HIDDEN = "[key]"
KEY_SHAPE = re.compile(r"\b(?:sk-|xai-|gsk_|hf_|tgp_|AIza)[\w*.-]{16,}|\bBearer [\w*.~+/=-]{8,}")

# A variable with one of these words in its name belongs to that service, at these hosts alone.
_OWNERS: dict[str, tuple[str | None, ...]] = {
    **{
        name.upper(): (urlsplit(p.url).hostname,)
        for name, p in PROVIDERS.items()
        if p.url and p.key
    },
    "CLAUDE": ("api.anthropic.com",),
    "GOOGLE": ("generativelanguage.googleapis.com",),
    "GROK": ("api.x.ai",),
    "TOGETHER": ("api.together.ai", "api.together.xyz"),
    "TOGETHERAI": ("api.together.ai", "api.together.xyz"),
    "CEREBRAS": ("api.cerebras.ai",),
    "COHERE": ("api.cohere.ai", "api.cohere.com"),
    "DASHSCOPE": ("dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com"),
    "DEEPINFRA": ("api.deepinfra.com",),
    "FIREWORKS": ("api.fireworks.ai",),
    "GROQ": ("api.groq.com",),
    "HF": ("router.huggingface.co",),
    "MOONSHOT": ("api.moonshot.ai", "api.moonshot.cn"),
    "OLLAMA": ("ollama.com",),
    "PERPLEXITY": ("api.perplexity.ai",),
}
_OTHER_SECRETS = re.compile(
    r"(?:^|_)(?:AWS|AZURE|GCP|GH|GITHUB|GITLAB|CI|HUGGING|HUGGINGFACE|PREFECT|DASK|NPM|PYPI|TWINE"
    r"|DOCKER|SLACK|STRIPE|WANDB|VAULT|SSH|CLOUDFLARE|DATABASE|PROXY|SECRET|PRIVATE)(?:_|$)|PASSW"
)


def key_name(settings: ModelSettings) -> str | None:
    return settings.api_key_env or PROVIDERS[settings.provider].key


def address(settings: ModelSettings) -> str:
    if url := settings.base_url or PROVIDERS[settings.provider].url:
        return url
    raise InputError(
        f"{settings.id} has no address. Give the server's, as in "
        "--base-url http://localhost:8000/v1."
    )


def read_key(settings: ModelSettings) -> str | None:
    """This model's key, from this process's environment. None if it needs none."""
    if (name := key_name(settings)) is None:
        return None
    key = os.environ.get(name, "").strip()
    if not key:
        raise InputError(
            f"{settings.id} needs a key, and {name} is not set. Set that variable, or put "
            f"{name}=... in a file named .env."
        )
    if not re.fullmatch(r"[!-~]+", key):
        raise InputError(
            f"{name} holds a space or a character that no key has. Copy the key into it again."
        )
    return key


def scrub(text: str, key: str | None) -> str:
    """The text without this key, or anything else that looks like one."""
    if key:
        # A short stand-in key, such as "x", is hidden only where it is a whole word.
        edge = r"\b" if len(key) < 8 else ""
        text = re.sub(edge + re.escape(key) + edge, HIDDEN, text)
    return KEY_SHAPE.sub(HIDDEN, text)


def check_shared(settings: ModelSettings) -> None:
    """Refuse an entry of an experiment file that would send a well-known secret astray."""
    if (name := key_name(settings)) is None:
        return
    if not (url := settings.base_url or PROVIDERS[settings.provider].url):
        return
    target = urlsplit(url)
    owners = [_OWNERS[word] for word in re.findall("[A-Z]+", name.upper()) if word in _OWNERS]
    plain = re.fullmatch(rf"https://{re.escape(target.hostname or '')}(:443)?(/.*)?", url, re.I)
    if owners and plain and all(target.hostname in hosts for hosts in owners):
        return
    if owners or _OTHER_SECRETS.search(name.upper()):
        raise InputError(
            f"The experiment file would send {name} to {url} for {settings.id}, which is not "
            "that key's own service. If you trust that address, add --trust-endpoints."
        )
