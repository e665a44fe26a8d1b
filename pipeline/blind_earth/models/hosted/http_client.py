"""An HTTP client for one address, which refuses replies that are too large."""

import ipaddress
from collections.abc import Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import httpx2

from blind_earth.errors import InputError
from blind_earth.system.environment import name_socks_version
from blind_earth.system.urls import tls_context

UNSENT = httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError
"""After these, a request has surely not reached the server."""


class TooLargeError(httpx2.TransportError):
    pass


class BoundedClient(httpx2.AsyncClient):
    """It follows no redirect."""

    limit = 2**24
    """Bytes of one reply, once unpacked."""

    def __init__(self, url: str) -> None:
        with client_options(url) as options:
            super().__init__(timeout=httpx2.Timeout(None, connect=15), **options)

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        content = bytearray()
        options["stream"] = True
        async with aclosing(await super().send(request, **options)) as reply:
            async for part in reply.aiter_bytes():
                content += part
                if len(content) > self.limit:
                    raise TooLargeError(f"the reply is larger than {self.limit / 2**20:.0f} MB")
        reply.headers.pop("content-encoding", None)
        return httpx2.Response(
            reply.status_code, headers=reply.headers, content=bytes(content), request=request
        )


@contextmanager
def client_options(url: str) -> Iterator[dict[str, Any]]:
    """The certificates and proxy of every client. Build the client within the block.

    Loopback gets no proxy, which would see the key and miss it.
    """
    name_socks_version()
    tls = tls_context()
    try:
        yield {"verify": tls, "trust_env": not is_loopback(url)}
    except (ValueError, ImportError):
        raise InputError(
            "A proxy in ALL_PROXY, HTTPS_PROXY or HTTP_PROXY cannot be used. Give its address "
            "as http://, https:// or socks5://, or unset the variable."
        ) from None


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
