"""Fetching what a service lists for free, such as its models."""

import json
from typing import Any

LOOPBACK = ("all://localhost", "all://127.0.0.1", "all://[::1]")
"""Never reached through a proxy, which would see the key and miss the server."""


def get_json(url: str, key: str | None = None) -> tuple[int, Any]:
    """The status and JSON of a page. The status is 0 if the server cannot be reached."""
    import httpx2

    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        with httpx2.Client(timeout=10, mounts=dict.fromkeys(LOOPBACK)) as client:
            response = client.get(url, headers=headers)
    except (httpx2.HTTPError, httpx2.InvalidURL):
        return 0, None
    try:
        return response.status_code, json.loads(response.content)
    except ValueError:
        return response.status_code, None
