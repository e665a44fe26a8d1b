"""The only uses of what Dask does not document. Check each one when upgrading Dask."""

import asyncio
import concurrent.futures
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import psutil
from distributed import Client, LocalCluster
from distributed.core import Status


def on_client_loop(
    client: Client, coroutine: Coroutine[Any, Any, Any]
) -> concurrent.futures.Future[Any]:
    """Run a coroutine without waiting. `Future.result` would hang if its worker died."""
    loop: Any = client.loop
    return asyncio.run_coroutine_threadsafe(coroutine, loop.asyncio_loop)


def live_workers(client: Client) -> dict[str, Any]:
    """Raises OSError if the scheduler is gone. `scheduler_info` would return its last list."""
    if client.scheduler is None:
        raise OSError("the connection is closed")
    identity = client.sync(client.scheduler.identity, n_workers=-1, callback_timeout=30)
    return dict(identity["workers"])


def kill_workers(cluster: LocalCluster) -> None:
    """Workers keep nothing, and `close` would wait for a model that is still loading."""
    for nanny in list(cluster.workers.values()):
        if nanny.status == Status.running and nanny.pid:
            # Otherwise the nanny would start the worker again.
            nanny.status = Status.closing_gracefully
            with suppress(psutil.NoSuchProcess):
                psutil.Process(nanny.pid).kill()
