"""Reading a published atlas by its URL. Its files are copied here, for as long as we run."""

import json
import re
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from blind_earth import urls
from blind_earth.errors import InputError, nearest

INDEX = "files.json"
"""What `publish` has put there, as a web server lists no folder."""
_MAP = re.compile(r"maps/[^./\\:][^/\\:]*\.tif")
_TRUTHS = re.compile(r"analysis/(scores\.json|(truth|land-fraction)-[\w.-]+\.tif)")
_MOST_FILES = 200_000


def listed_files(url: str) -> list[str]:
    """Raises MissingError if no atlas is published there."""
    path = new_folder() / INDEX
    try:
        urls.download(urls.below(_root(url), INDEX), path)
        names = json.loads(path.read_bytes())["blind_earth_files"]
        if len(names) <= _MOST_FILES and all(_is_within(name) for name in names):
            return list(names)
    except urls.MissingError:
        raise urls.MissingError(
            f"No atlas is published at {urls.shown(url)}: it has no {INDEX}. Name the folder "
            "that `blind-earth publish` wrote, or one map's .tif. To look into a store, fetch it "
            "with `blind-earth merge`."
        ) from None
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    raise InputError(f"The {INDEX} at {urls.shown(url)} is damaged. Publish the atlas again.")


def index_text(names: Iterable[str]) -> str:
    return json.dumps({"blind_earth_files": sorted(names)}, indent=1) + "\n"


def fetch(url: str) -> Path:
    """A local copy of one GeoTIFF, or of an atlas's maps with the truths that scored them."""
    folder, name = new_folder(), unquote(re.split(r"[/\\]", urls.shown(url))[-1])
    if name.lower().endswith((".tif", ".tiff")):
        urls.download(url, path := folder / Path(name).name)
        return path
    root, atlas = _root(url), folder / "published"
    wanted = [one for one in listed_files(url) if _MAP.fullmatch(one) or _TRUTHS.fullmatch(one)]
    (atlas / "maps").mkdir(parents=True)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda one: urls.download(urls.below(root, one), atlas / one), wanted))
    return atlas


def map_url(url: str, name: str) -> str:
    """The URL itself, or if it is a published atlas's, that of its map of this name."""
    if _root(url) == url and Path(urls.shown(url).partition("://")[2].partition("/")[2]).suffix:
        return url
    try:
        names = [Path(one).stem for one in listed_files(url) if _MAP.fullmatch(one)]
    except InputError:
        return url
    if name not in names and len(names) != 1:
        raise InputError(f"{urls.shown(url)} has no map {name!r}. {nearest(name, names)}")
    return urls.below(_root(url), f"maps/{name if name in names else names[0]}.tif")


def _root(url: str) -> str:
    """People copy the address of the gallery, or of the catalogue."""
    return re.sub(r"/(index\.html|catalog\.json)(?=$|[?#])", "/", url, count=1)


def _is_within(name: str) -> bool:
    return not re.search(r"(^|/)(\.|/|$)|[\\:\0]", name)


def new_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=_downloads().name))


@cache
def _downloads() -> tempfile.TemporaryDirectory[str]:
    """A lazy stack reads its files long after it was opened."""
    return tempfile.TemporaryDirectory(prefix="blind-earth-")
