"""Keys: where they are read, where they may go, and how they are kept out of all else."""

import os
import re
from collections.abc import Collection
from urllib.parse import urlsplit

from blind_earth.errors import InputError
from blind_earth.spec.experiment import ModelSettings
from blind_earth.spec.providers import PROVIDERS

HIDDEN = "[key]"
KEY_SHAPE = re.compile(r"\b(?:sk-|xai-|gsk_|hf_|tgp_|AIza)[\w*.-]{16,}|\bBearer [\w*.~+/=-]{8,}")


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
    if not (key := _read(name, "key")):
        raise InputError(
            f"{settings.id} needs a key, and {name} is not set. Set that variable, or put "
            f"{name}=... in a file named .env. A deployment can also name it in `secrets`."
        )
    return key


def account_variables(url: str | None) -> dict[str, str]:
    """By header. They are for a provider's own address alone."""
    owners = [provider for provider in PROVIDERS.values() if provider.url == url]
    return {header: name for provider in owners for header, name in provider.account.items()}


def account_headers(url: str) -> dict[str, str]:
    named = account_variables(url).items()
    return {header: value for header, name in named if (value := _read(name, "id"))}


def _read(name: str, what: str) -> str:
    value = os.environ.get(name, "").strip()
    if not re.fullmatch(r"[!-~]*", value):
        raise InputError(
            f"{name} holds a space or a character that no {what} has. Copy the {what} into it "
            "again."
        )
    return value


def scrub(text: str, key: str | None) -> str:
    """The text without this key, or anything else that looks like one."""
    if key:
        # A short stand-in key, such as "x", is hidden only where it is a whole word.
        edge = r"\b" if len(key) < 8 else ""
        text = re.sub(edge + re.escape(key) + edge, HIDDEN, text)
    return KEY_SHAPE.sub(HIDDEN, text)


def check_shared(settings: ModelSettings, given: Collection[str] = ()) -> None:
    """Refuse settings from someone else that choose a key's variable, or where the key goes.

    `given` names those of the settings that the user gave.
    """
    provider = PROVIDERS[settings.provider]
    name, url = key_name(settings), settings.base_url or provider.url
    if not (name and url):
        return
    is_own_key = "api_key_env" in given or name == provider.key
    is_own_address = "base_url" in given or urlsplit(url)[:2] == urlsplit(provider.url or "")[:2]
    if not (is_own_key and is_own_address):
        raise InputError(
            f"The experiment file would send {name} to {url} for {settings.id}. A file alone "
            "sends only a provider's own key, to that provider. If you mean it, add "
            "--trust-endpoints."
        )
