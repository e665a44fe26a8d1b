"""GDAL's errors, and keeping it off the network while it reads someone else's file."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError
from rasterio.session import DummySession

TIFF_HEADS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
GDAL_ERRORS = (RasterioError, CPLE_BaseError)
"""Copying and reprojecting raise GDAL's own errors, whose base class has no public name."""
# GDAL has no offline switch. But all its requests go through curl, which gives up on a proxy of
# an unknown kind before it looks up or connects to anything.
_NO_ROUTE = dict.fromkeys(("GDAL_HTTP_PROXY", "GDAL_HTTPS_PROXY"), "offline://nowhere")
_LOCK = threading.RLock()


def gdal_settings(**options: object) -> rasterio.Env:
    """Where AWS keys are set, rasterio would otherwise start a session with them for each file."""
    return rasterio.Env(DummySession(), **options)


@contextmanager
def offline_rasters(**options: object) -> Iterator[None]:
    with _no_exceptions(), gdal_settings(**options, **_NO_ROUTE):
        yield


@contextmanager
def offline_vectors() -> Iterator[None]:
    """pyogrio may have a GDAL of its own."""
    import pyogrio

    with _no_exceptions():
        before = {name: pyogrio.get_gdal_config_option(name) for name in _NO_ROUTE}
        pyogrio.set_gdal_config_options(_NO_ROUTE)
        try:
            yield
        finally:
            pyogrio.set_gdal_config_options(before)


@contextmanager
def _no_exceptions() -> Iterator[None]:
    """curl skips the proxy for hosts in no_proxy. Python's own clients do not see `putenv`."""
    with _LOCK:
        os.putenv("no_proxy", "nowhere.invalid")
        try:
            yield
        finally:
            if (own := os.environ.get("no_proxy")) is None:
                os.unsetenv("no_proxy")
            else:
                os.putenv("no_proxy", own)
