"""A file or a URL to import: fetching it, and what may be told of it."""

import gzip
import ipaddress
import re
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from urllib.parse import SplitResult, unquote, urlsplit

from blind_earth.errors import InputError
from blind_earth.spec.experiment import with_home
from blind_earth.system import urls
from blind_earth.system.files import check_name
from blind_earth.system.paths import check_url, is_http, is_url
from blind_earth.text import slug

_PRIVATE_ENDINGS = (".localhost", ".local", ".internal", ".lan", ".corp", ".home", ".home.arpa")


def public_name(source: str) -> str:
    """A public URL without its query, which may hold a token. Otherwise just the file's name."""
    url = _url(source)
    if url is None:
        return Path(source).name
    if not is_http(source.strip()) or _is_private(url.hostname or ""):
        return PurePosixPath(unquote(url.path)).name or "a private address"
    return url._replace(query="", fragment="").geturl()


def map_name(shown: str) -> str:
    """What a map is called after the `public_name` of its source."""
    return _usable(re.sub(r"(?i)(\.[a-z]+)?(\.gz)?$", "", _file_name(shown), count=1))


def _file_name(shown: str) -> str:
    return PurePosixPath(unquote(urlsplit(shown).path)).name if is_url(shown) else shown


def _usable(name: str) -> str:
    try:
        return check_name(name)
    except InputError:
        return f"{slug(name)[:35].strip('-.') or 'imported'}-map"


@contextmanager
def fetched(source: str) -> Iterator[Path]:
    """The source on this disk, downloaded and unzipped if need be. It keeps its file's name."""
    name = _usable(_file_name(public_name(source)))
    with tempfile.TemporaryDirectory(prefix="blind-earth-") as scratch:
        if _url(source):
            path = Path(scratch, name)
            urls.download(source, path)
        else:
            path = with_home(source)
        try:
            if not path.is_file():
                raise InputError(f"{source} is no file. Name a table or a GeoTIFF, or its URL.")
            with path.open("rb") as file:
                zipped = file.read(2) == b"\x1f\x8b"
            if zipped:
                with gzip.open(path) as packed:
                    path = Path(tempfile.mkdtemp(dir=scratch), _usable(name.removesuffix(".gz")))
                    urls.save(iter(lambda: packed.read(1 << 20), b""), path, public_name(source))
        except (OSError, EOFError, zlib.error) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(
                f"{public_name(source)} cannot be read: {reason}. Check the file, or get it again."
            ) from error
        yield path


def _url(source: str) -> SplitResult | None:
    if not is_url(source):
        return None
    checked = check_url(source)
    with suppress(ValueError):
        url = urlsplit(checked)
        if not is_http(checked) or (url.hostname and url.port != 0):
            return url
    raise InputError("The address has no usable host or port. Write it as https://HOST/FILE.")


def _is_private(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        name = host.rstrip(".")
        return "." not in name or name.endswith(_PRIVATE_ENDINGS) or not name[-1].isalpha()
