"""Getting a source as a plain local file, and naming it in a way that can be shared."""

import gzip
import ipaddress
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from urllib.parse import SplitResult, unquote, urlsplit

from blind_earth._version import __version__
from blind_earth.errors import InputError
from blind_earth.experiment import with_home

MAX_BYTES = 2 << 30
TIMEOUT = 30
_PRIVATE_ENDINGS = (".localhost", ".local", ".internal", ".lan", ".corp", ".home", ".home.arpa")


def public_name(source: str) -> str:
    """A public URL without its query, which may hold a token. Otherwise just the file's name."""
    url = _url(source)
    if url is None:
        return Path(source).name
    if _is_private(url.hostname or ""):
        return PurePosixPath(unquote(url.path)).name or "a private address"
    return url._replace(query="", fragment="").geturl()


@contextmanager
def fetched(source: str) -> Iterator[Path]:
    """The source on this disk, downloaded and unzipped if need be."""
    with tempfile.TemporaryDirectory(prefix="blind-earth-") as scratch:
        if url := _url(source):
            path = Path(scratch, "download")
            _download(url, path)
        else:
            path = with_home(source)
        try:
            if not path.is_file():
                raise InputError(f"{source} is no file. Name a table or a GeoTIFF, or its URL.")
            with path.open("rb") as file:
                zipped = file.read(2) == b"\x1f\x8b"
            if zipped:
                with gzip.open(path) as packed:
                    path = Path(scratch, "unzipped")
                    _save(iter(lambda: packed.read(1 << 20), b""), path, public_name(source))
        except (OSError, EOFError, zlib.error) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(
                f"{public_name(source)} cannot be read: {reason}. Check the file, or get it again."
            ) from error
        yield path


def _url(source: str) -> SplitResult | None:
    if "://" not in source:
        return None
    try:
        url = urlsplit(source.strip())
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    # The address is not repeated, since it may hold a password.
    if not usable or "@" in url.netloc:
        raise InputError(
            "Only plain http and https addresses can be imported, with no user or password. "
            "Download the file, and import that."
        )
    return url


def _is_private(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        name = host.rstrip(".")
        return "." not in name or name.endswith(_PRIVATE_ENDINGS) or not name[-1].isalpha()


def _download(url: SplitResult, path: Path) -> None:
    import httpx2

    shown = url._replace(query="", fragment="").geturl()
    headers = {"User-Agent": f"blind-earth/{__version__}", "Accept-Encoding": "identity"}
    try:
        with httpx2.stream(
            "GET", url.geturl(), headers=headers, timeout=TIMEOUT, follow_redirects=True
        ) as reply:
            if int(reply.headers.get("Content-Length", 0)) > MAX_BYTES:
                raise _too_large(shown)
            if reply.is_success:
                return _save(reply.iter_raw(), path, shown)
            reason = f"the server said {reply.status_code} {reply.reason_phrase}"
    except httpx2.RemoteProtocolError:
        reason = "the connection closed early"
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, UnicodeError) as error:
        reason = str(error)
    raise InputError(
        f"{shown} cannot be downloaded: {reason}. Check the address and your network, "
        "or download the file and import that."
    )


def _save(blocks: Iterable[bytes], path: Path, shown: str) -> None:
    with path.open("wb") as file:
        for block in blocks:
            file.write(block)
            if file.tell() > MAX_BYTES:
                raise _too_large(shown)


def _too_large(shown: str) -> InputError:
    return InputError(
        f"{shown} is over {MAX_BYTES >> 20:,} MB, the most that is downloaded or unzipped. "
        "Make it a plain local file, and import that."
    )
