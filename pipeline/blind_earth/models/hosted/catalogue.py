"""Fetching what a service lists for free, such as its models."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any

DEADLINE = 20.0


def get_json(url: str, key: str | None = None) -> tuple[int, Any]:
    """The status and JSON of a page. The status is 0 if the server cannot be reached."""
    # On a thread of its own, as a notebook's is running an event loop already.
    with ThreadPoolExecutor(1) as thread:
        status, content = thread.submit(asyncio.run, _get(url, key)).result()
    try:
        return status, json.loads(content)
    except (ValueError, RecursionError):
        return status, None


async def _get(url: str, key: str | None) -> tuple[int, bytes]:
    import httpx2

    from blind_earth.models.hosted.http_client import BoundedClient

    headers = {"Authorization": f"Bearer {key}"} if key else {}
    client = BoundedClient(url)
    try:
        async with client, asyncio.timeout(DEADLINE):
            response = await client.get(url, headers=headers)
    except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError):
        return 0, b""
    return response.status_code, response.content
