"""From what a user gave to maps: a path, a map's name, an atlas, a URL or an xarray object."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from blind_earth.atlas import published
from blind_earth.atlas.folder import Atlas, map_files, without_suffix
from blind_earth.atlas.maps import Map
from blind_earth.atlas.own_files import MAP_SUFFIXES
from blind_earth.errors import InputError, nearest
from blind_earth.spec.experiment import with_home
from blind_earth.system.paths import is_url

USUAL_ATLAS = Path("atlas")


def find_maps(given: Any, home: Path = USUAL_ATLAS) -> Iterator[Map]:
    """Layers too. A bare name is that of a map in the atlas `home`."""
    if isinstance(given, str | os.PathLike):
        place = _located(given)
        for path in _map_files(place, home):
            yield replace(Map.open(path), is_of_an_atlas=place.is_dir())
    elif isinstance(given, list | tuple):
        for one in given:
            yield from find_maps(one, home)
    elif hasattr(given, "dims"):
        from blind_earth.atlas.datasets import from_xarray

        yield from from_xarray(given)
    else:
        raise InputError(f"A {type(given).__name__} is no map. Give a path, or an xarray object.")


def find_map(given: str | os.PathLike[str]) -> Map:
    place = _located(given)
    return Map.open(place if place.is_dir() else _map_files(place, USUAL_ATLAS)[0])


def find_atlas(given: str | os.PathLike[str]) -> Atlas:
    return Atlas.existing(_located(given))


def each_once(maps: Iterable[Map]) -> list[Map]:
    """A file that was named by itself counts so, even if its atlas was named too."""
    found: dict[object, Map] = {}
    for one in maps:
        key = one.path.parent.resolve() / one.path.name if one.is_saved else one
        if key not in found or not one.is_of_an_atlas:
            found[key] = one
    return list(found.values())


def named_apart(maps: Iterable[Map], beside: Iterable[Path] = ()) -> list[Map]:
    """Ready to be scored or shown together, each with its own name. Most layers are refused.

    None takes the name of another file of `beside`.
    """
    found, taken = list(maps), {path.stem: path.resolve() for path in beside}
    uses = Counter(one_map.name for one_map in found)
    by_name: dict[str, Map] = {}
    for one_map in found:
        one_map.check_has_answers()
        name, path = one_map.name, one_map.path.resolve()
        elsewhere = uses[name] > 1 and any(
            one.name == name and one.is_saved and one.path != one_map.path for one in found
        )
        if elsewhere or taken.get(name, path) != path:
            atlas = one_map.is_saved and Atlas.holding(one_map.path)
            name = f"{atlas.root.resolve().name}/{name}" if atlas else name
        stem, count = name, 1
        while name in by_name or taken.get(name, path) != path:
            count += 1
            name = f"{stem} ({count})"
        by_name[name] = replace(one_map, name=name)
    return list(by_name.values())


def home_of(map_: Map) -> Atlas | None:
    """The atlas that a map's results may be written to."""
    is_local = map_.is_saved and not published.is_download(map_.path)
    return Atlas.holding(map_.path) if is_local and map_.path.suffix in MAP_SUFFIXES else None


def atlas_named(given: Sequence[str]) -> Path | None:
    """The first folder that is named as an atlas, or by a path into its maps. It may be empty."""
    for path in (with_home(one) for one in given if not is_url(one)):
        if path.is_dir():
            return path.parent if path.name == "maps" else path
        if path.parent.name == "maps":
            return path.parents[1]
    return None


def atlas_of(given: str, home: Path) -> Atlas:
    """The atlas in which a map is to be changed. A name of `home`'s goes before a path."""
    if is_url(given):
        raise InputError("A map at an address cannot be changed. Name one in your own atlas.")
    path = Path(given)
    if any(given in (one.stem, one.name) for one in Atlas(home).map_paths()):
        return Atlas(home)
    if path.is_dir():
        raise InputError(f"{given} is a folder. Name a map: `blind-earth list` shows them.")
    if Atlas.holding(path):
        return Atlas.existing(path.parent.parent if len(path.parts) > 1 else Path(".."))
    if path.exists():
        raise InputError(f"{path} is not among an atlas's maps. Name one such as maps/NAME.tif.")
    return Atlas.existing(path.parent) if len(path.parts) > 1 else Atlas(home)


def map_in_atlas(given: str, atlas: Atlas) -> Path:
    """Where a map that is to be changed lies, or would lie."""
    if atlas_of(given, atlas.root).root.resolve() != atlas.root.resolve():
        raise InputError(f"{given} is not in {atlas.root}. Change one atlas at a time.")
    name = Path(given).name
    # With its ending, it is that very file.
    return atlas.find(name) if without_suffix(name) == name else atlas.maps / name


def check_exists(path: Path) -> Path:
    if not path.exists():
        names = [one.stem for one in Atlas(path.parents[1]).map_paths()]
        fix = nearest(path.stem, names) if names else "Name the atlas's folder with --out."
        raise InputError(f"The atlas {path.parents[1]} has no map {path.stem!r}. {fix}")
    return path


def _located(given: str | os.PathLike[str]) -> Path:
    """What is at a URL is downloaded."""
    return published.fetch(str(given)) if is_url(given) else with_home(os.fspath(given))


def _map_files(path: Path, home: Path) -> list[Path]:
    """A file itself, all the maps of an atlas, or the map of this name in the atlas `home`."""
    if not path.exists():
        return [_by_name(path, home)]
    if not path.is_dir():
        return [path]
    files = Atlas.existing(path.parent if path.name == "maps" else path).map_paths()
    if not files:
        raise InputError(f"The atlas {path} has no maps yet. Draw or import one first.")
    return files


def _by_name(path: Path, home: Path) -> Path:
    name, is_bare = without_suffix(path.name), len(path.parts) == 1
    folders = [path.parent, (home if is_bare else path.parent) / "maps"]
    files = {file.stem: file for folder in folders for file in map_files(folder)}
    if name in files:
        return files[name]
    fix = nearest(name, files) if files else "Name an atlas, or a map such as atlas/maps/NAME.tif."
    raise InputError(f"{path} does not exist, and is the name of no map. {fix}")
