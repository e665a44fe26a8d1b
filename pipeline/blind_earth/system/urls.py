"""Reading and writing at a URL: HTTP, or anything that fsspec knows. GDAL is never given one."""

import os
import re
import ssl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from blind_earth._version import __version__
from blind_earth.errors import BlindEarthError, InputError
from blind_earth.system.environment import name_socks_version
from blind_earth.system.paths import SCRATCH, check_url, is_http
from blind_earth.text import one_line

MAX_BYTES = 2 << 30
TIMEOUT = 30


class MissingError(InputError):
    """The server answers, and has no such file."""


def shown(url: str) -> str:
    """Without its query, which may hold a token."""
    return re.split("[?#]", url)[0]


def below(url: str, name: str) -> str:
    """The address of a file in a folder."""
    if not is_http(url):
        return f"{url.rstrip('/')}/{name}"
    parts = urlsplit(url)
    return parts._replace(path=f"{parts.path.rstrip('/')}/{quote(name)}", fragment="").geturl()


def filesystem(url: str) -> tuple[Any, str]:
    """fsspec's file system for a URL or a local path, and the path within it."""
    import fsspec

    try:
        # Others write there too, so no listing may be remembered.
        found: tuple[Any, str] = fsspec.url_to_fs(
            check_url(url), skip_instance_cache=True, use_listings_cache=False
        )
    except InputError:
        raise
    except ImportError as error:
        fix = "pip install 'blind-earth[s3]'" if url.startswith("s3") else error
        raise InputError(f"{url} needs a package that is not installed: {fix}.") from None
    except Exception as error:
        raise InputError(
            f"{url} is no usable address ({one_line(str(error))}). Write it as s3://BUCKET/FOLDER."
        ) from None
    return found


def upload(files: Any, source: Path, target: str) -> None:
    """The file appears whole or not at all. An object store sees to that by itself."""
    folder, _, name = target.rpartition("/")
    make_folder(files, folder)
    unfinished = target if files.async_impl else f"{folder}/{SCRATCH}{name}"
    files.put_file(str(source), unfinished)
    if unfinished != target:
        files.mv(unfinished, target)


def make_folder(files: Any, folder: str) -> None:
    # Object stores, which fsspec drives asynchronously, have no folders: this would make a bucket.
    if not files.async_impl:
        files.makedirs(folder, exist_ok=True)


@contextmanager
def explained(url: str, error_type: type[BlindEarthError], consequence: str = "") -> Iterator[None]:
    """Each back end of fsspec has errors of its own, with no common root."""
    try:
        yield
    except BlindEarthError:
        raise
    except Exception as error:
        cause = one_line(re.sub(r"\?[^\s\"']+", "", str(error))).rstrip(".") or type(error).__name__
        raise error_type(
            f"{shown(url)} cannot be used: {cause}. {consequence}"
            "Check the address, your keys for it and your network."
        ) from None


def download(url: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if is_http(url := check_url(url)):
        return _download_http(url, path)
    files, place = filesystem(url)
    with explained(url, InputError):
        if not files.isfile(place):
            # Unlike `isfile`, this raises if the server cannot be reached.
            files.exists(place)
            raise MissingError(f"{url} is no file. Check the address.")
        with files.open(place) as file:
            return save(iter(lambda: file.read(1 << 20), b""), path, url)


def _download_http(url: str, path: Path) -> None:
    import httpx2

    name_socks_version()
    headers = {"User-Agent": f"blind-earth/{__version__}", "Accept-Encoding": "identity"}
    error_type = InputError
    try:
        with httpx2.stream(
            "GET",
            url,
            headers=headers,
            timeout=TIMEOUT,
            follow_redirects=True,
            verify=tls_context(),
        ) as reply:
            if int(reply.headers.get("Content-Length", 0)) > MAX_BYTES:
                raise _too_large(shown(url))
            if reply.is_success:
                return save(reply.iter_raw(), path, shown(url))
            reason = f"the server said {reply.status_code} {reply.reason_phrase}"
            error_type = MissingError if reply.status_code in (403, 404) else InputError
    except httpx2.RemoteProtocolError:
        reason = "the connection closed early"
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, UnicodeError) as error:
        reason = str(error)
    raise error_type(
        f"{shown(url)} cannot be downloaded: {reason}. Check the address and your network, "
        "or download it and name your copy."
    )


def tls_context() -> ssl.SSLContext:
    """Shared, as reading the certificates takes longer than most requests."""
    return _tls_context(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@cache
def _tls_context(file: str | None, folder: str | None) -> ssl.SSLContext:
    """The library reads both variables itself. As arguments, they make a change count."""
    import httpx2

    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        name, value = ("SSL_CERT_FILE", file) if file else ("SSL_CERT_DIR", folder)
        raise InputError(
            f"{name} is {value!r}, where no certificate can be read: {error.strerror}. Name "
            "certificates in PEM format, or unset the variable."
        ) from None


def save(blocks: Iterable[bytes], path: Path, name: str) -> None:
    with path.open("wb") as file:
        for block in blocks:
            file.write(block)
            if file.tell() > MAX_BYTES:
                raise _too_large(name)


def _too_large(name: str) -> InputError:
    return InputError(
        f"{name} is over {MAX_BYTES >> 20:,} MB, the most that is downloaded or unzipped. "
        "Make it a plain local file, and name that."
    )
