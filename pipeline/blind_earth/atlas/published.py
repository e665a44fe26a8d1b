"""Reading a published atlas by its URL. Its files are copied here, for as long as we run."""

import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Annotated
from urllib.parse import unquote

from pydantic import AfterValidator, BaseModel, Field

from blind_earth.atlas.own_files import MAP_SUFFIXES
from blind_earth.errors import InputError, nearest
from blind_earth.system import urls

INDEX = "files.json"
"""What `publish` has put there, as a web server lists no folder."""
_ENDING = "|".join(map(re.escape, MAP_SUFFIXES))
_MAP = re.compile(rf"maps/[^./\\:][^/\\:]*({_ENDING})")
_TRUTHS = re.compile(rf"analysis/(scores\.json|(truth|land-fraction)-[\w.-]+({_ENDING}))")
_MOST_FILES, _INDEX_BYTES = 200_000, 64 << 20


def _within(name: str) -> str:
    if re.search(r"(^|/)(\.|/|$)|[\\:\0]", name):
        raise ValueError("it leads out of the site")
    return name


class Index(BaseModel):
    blind_earth_files: list[Annotated[str, AfterValidator(_within)]] = Field(max_length=_MOST_FILES)
    sha256: dict[str, list[str]] = {}
    """Of each file. One that is being replaced has two."""

    @property
    def maps(self) -> list[str]:
        return list(filter(_MAP.fullmatch, self.blind_earth_files))


def read_index(url: str) -> Index:
    """Raises MissingError if no atlas is published there."""
    path = new_folder() / INDEX
    try:
        urls.download(urls.below(_root(url), INDEX), path)
    except urls.MissingError:
        raise urls.MissingError(
            f"No atlas is published at {urls.shown(url)}: it has no {INDEX}. Name the folder "
            "that `blind-earth publish` wrote, or one map's file. To look into a store, fetch it "
            "with `blind-earth merge`."
        ) from None
    try:
        with path.open("rb") as file:
            return Index.model_validate_json(file.read(_INDEX_BYTES))
    except ValueError:
        raise InputError(
            f"The {INDEX} at {urls.shown(url)} is damaged, or lists over {_MOST_FILES:,} files. "
            "If the site is yours, delete its files and publish the atlas again."
        ) from None


def fetch(url: str) -> Path:
    """A local copy of one map, or of an atlas's maps with the truths that scored them."""
    folder, name = new_folder(), unquote(re.split(r"[/\\]", urls.shown(url))[-1])
    if name.lower().endswith((*MAP_SUFFIXES, ".tiff")):
        urls.download(url, path := folder / Path(name).name)
        return path
    root, atlas = _root(url), folder / "published"
    index = read_index(url)
    wanted = [*index.maps, *filter(_TRUTHS.fullmatch, index.blind_earth_files)]
    (atlas / "maps").mkdir(parents=True)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda one: urls.download(urls.below(root, one), atlas / one), wanted))
    return atlas


def map_url(url: str, name: str) -> str:
    """The URL itself, or if it is a published atlas's, that of its map of this name."""
    if _root(url) == url and Path(urls.shown(url).partition("://")[2].partition("/")[2]).suffix:
        return url
    try:
        files = {Path(one).stem: one for one in read_index(url).maps}
    except InputError:
        return url
    if name not in files and len(files) != 1:
        raise InputError(f"{urls.shown(url)} has no map {name!r}. {nearest(name, files)}")
    return urls.below(_root(url), files.get(name) or next(iter(files.values())))


def _root(url: str) -> str:
    """People copy the address of the gallery, or of the catalogue."""
    return re.sub(r"/(index\.html|catalog\.json)(?=$|[?#])", "/", url, count=1)


def is_download(path: Path) -> bool:
    return bool(_downloads.cache_info().currsize) and path.is_relative_to(_downloads().name)


def new_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=_downloads().name))


@cache
def _downloads() -> tempfile.TemporaryDirectory[str]:
    """A lazy stack reads its files long after it was opened."""
    return tempfile.TemporaryDirectory(prefix="blind-earth-")
