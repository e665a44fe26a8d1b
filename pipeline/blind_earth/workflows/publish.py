"""Copying what may be public of an atlas. Only files that are known to be ours get there."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from blind_earth import urls
from blind_earth.analysis.outputs.upkeep import files_beside
from blind_earth.atlas import published
from blind_earth.atlas.files import copy_file, write_text
from blind_earth.atlas.folder import Atlas
from blind_earth.atlas.geotiff import readable
from blind_earth.atlas.store import Store
from blind_earth.errors import InputError, StoppedError
from blind_earth.experiment import with_home
from blind_earth.paths import is_http, is_url
from blind_earth.views.catalogue import CATALOGUE, write_catalogue
from blind_earth.views.pictures import own_pictures
from blind_earth.views.report import build_report

_TABLES = ("scores.csv", "scores.json", "sweeps.csv", "sweeps.json", "drift.json")
_LAST = (CATALOGUE, "index.html")
"""These name the other files, so they are copied when those are there."""


def publish(atlas: Atlas, destination: str) -> tuple[int, list[str]]:
    """Returns the number of maps, and warnings."""
    if not is_url(destination):
        destination = str(with_home(destination).absolute())
    earlier = _published_earlier(atlas, destination)
    with tempfile.TemporaryDirectory(prefix="blind-earth-") as scratch:
        site = Atlas(Path(scratch))
        with atlas.lock():
            for path in dict.fromkeys(_public_files(atlas)):
                copy_file(path, site.root / path.relative_to(atlas.root))
        if not (maps := readable(site.map_paths())):
            raise InputError(f"The atlas {atlas.root} has no maps yet. Draw or import one first.")
        # Made anew, as a project or a style that QGIS has saved may hold names and paths.
        warnings = [one.replace(scratch, str(atlas.root)) for one in build_report(site).warnings]
        write_catalogue(site, maps)
        _copy(site.root, destination, earlier)
    left_out = {path.name for path in atlas.map_paths()} - {one.path.name for one in maps}
    warnings += [f"{name} is left out: it is damaged or is no map." for name in sorted(left_out)]
    return len(maps), warnings


def _public_files(atlas: Atlas) -> Iterator[Path]:
    yield from (one.path for one in readable(atlas.map_paths()))
    for layer in readable(atlas.layer_paths()):
        yield from (layer.path, *files_beside(atlas, layer))
    yield from (path for name in _TABLES if (path := atlas.analysis / name).is_file())
    yield from own_pictures(atlas)


def _published_earlier(atlas: Atlas, destination: str) -> set[str]:
    if is_http(destination):
        raise InputError("Nothing can be copied to an HTTP address. Give a folder, or s3://...")
    files, root = urls.filesystem(destination)
    if not is_url(destination) and Path(root).resolve().is_relative_to(atlas.root.resolve()):
        raise InputError(f"{destination} lies in the atlas itself. Give another folder.")
    with urls.explained(destination, StoppedError):
        if Store(destination).copies() or files.exists(f"{root}/{atlas.ledger.name}"):
            raise InputError(
                f"{destination} holds a ledger or a store, which are private. Give another place."
            )
    try:
        return set(published.listed_files(destination))
    except urls.MissingError:
        return set()


def _copy(folder: Path, destination: str, earlier: set[str]) -> None:
    files, root = urls.filesystem(destination)
    paths = (path for path in folder.rglob("[!.]*") if path.is_file())
    names = {path.relative_to(folder).as_posix() for path in paths}

    def put_index(listed: set[str]) -> None:
        write_text(index := folder / published.INDEX, published.index_text(listed))
        urls.upload(files, index, f"{root}/{index.name}")

    with urls.explained(destination, StoppedError):
        there = {path.removeprefix(root).lstrip("/") for path in files.find(root)}
        if others := sorted(names & there - earlier):
            raise InputError(
                f"{destination} has a file {others[0]} that was not published from an atlas, "
                "and would be overwritten. Give another folder, or move that file."
            )
        # So that a copy which is cut short can be taken up again.
        put_index(names | earlier)
        for name in sorted(names, key=lambda name: (name in _LAST, name)):
            urls.upload(files, folder / name, f"{root}/{name}")
        for name in (earlier - names) & there:
            files.rm_file(f"{root}/{name}")
        put_index(names)
