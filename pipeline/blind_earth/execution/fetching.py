"""Bringing a Dask task's result to the driver, which may give up on it at any moment."""

import asyncio
import concurrent.futures
from typing import Any

from distributed import Future, KilledWorker

from blind_earth.errors import ModelError
from blind_earth.execution.worker import TaskResult


async def result_of(future: "Future[Any]") -> Any:
    """None if it was lost. Await it on the client's loop."""
    try:
        # Dask gathers several results in one request, which cancelling would end for them all.
        return await asyncio.shield(_awaited(future))
    except asyncio.CancelledError:
        # Not at once: Dask may be starting to gather it, and would log a traceback.
        asyncio.get_running_loop().call_later(1, future.release)
        raise


async def _awaited(future: "Future[Any]") -> Any:
    try:
        return await future
    except (KilledWorker, concurrent.futures.CancelledError, OSError):
        return None
    except Exception as error:
        return TaskResult(error=ModelError(f"Dask could not run a tile: {error!r}"))
